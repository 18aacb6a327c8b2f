"""Debian's redis and nginx on loopback, as workloads that count the server's CPU time."""
import socket
import time
from pathlib import Path

from processes import Broken, Process, Workload, run


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Server(Workload):
    port: int

    def load(self) -> None:
        raise NotImplementedError

    def work(self) -> float:
        self.wait_until_listening()
        before = self.cpu_seconds_so_far()
        self.load()
        return (self.cpu_seconds_so_far() - before) * 1e9

    def wait_until_listening(self) -> None:
        for _ in range(500):
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.01)
        raise Broken(f"{self.child.args!r} does not listen")


class Redis(Server):
    """count pipelined SETs, then as many GETs."""
    FILE = Path("/usr/bin/redis-server")

    def __init__(self, count: int) -> None:
        self.port = free_port()
        super().__init__(self.FILE, "--bind", "127.0.0.1", "--port", self.port, "--save", "",
                         "--logfile", "redis.log", count=count)

    def client(self, count: int) -> list[object]:
        return ["redis-benchmark", "-h", "127.0.0.1", "-p", self.port, "-n", count, "-P", 16,
                "-r", 10000, "-t", "set,get", "--csv"]

    def load(self) -> None:
        run(*self.client(self.count))

    def full_load(self) -> Process:
        return Process(*self.client(10**9))

    def requests_a_second(self, seconds: float) -> float:
        def served() -> tuple[int, float]:
            statistics = run("redis-cli", "-h", "127.0.0.1", "-p", self.port, "info", "stats")
            return (int(statistics.split("total_commands_processed:")[1].split()[0]),
                    time.monotonic())

        before, began = served()
        time.sleep(seconds)
        after, ended = served()
        return (after - before) / (ended - began)


class Nginx(Server):
    """count requests for a page that it compresses."""

    def __init__(self, count: int) -> None:
        self.port = free_port()
        folder = Path.cwd()
        Path("index.html").write_text("".join(f"<p>{n * n}</p>\n" for n in range(300)))
        temporary = "".join(f"{kind}_temp_path {folder}/{kind};"
                            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        Path("nginx.conf").write_text(f"""
            daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
            http {{ access_log off; gzip on; {temporary}
                server {{ listen 127.0.0.1:{self.port}; root {folder}; }} }}""")
        super().__init__("/usr/sbin/nginx", "-e", folder / "nginx.log", "-c", folder / "nginx.conf",
                         count=count)

    def load(self) -> None:
        run("ab", "-q", "-k", "-c", 8, "-n", self.count, "-H", "Accept-Encoding: gzip",
            f"http://127.0.0.1:{self.port}/")
