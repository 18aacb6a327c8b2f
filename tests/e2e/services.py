"""Debian's redis and nginx, on loopback and in the current folder."""
import contextlib
import socket
from pathlib import Path

from harness import Background, wait_until
from puppet import children_of

NGINX = """
daemon off; worker_processes 2; pid nginx.pid; error_log nginx.log; user root;
events {{}}
http {{
    access_log off; gzip on; gzip_types *; gzip_min_length 1;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server {{ listen 127.0.0.1:{port} reuseport; root .; }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(port, *command):
    with Background(*command) as server:
        server.port = port
        try:
            wait_until(lambda: listens(port))
            yield server
        finally:
            server.process.terminate()
            server.process.wait()


def redis():
    port = free_port()
    return serving(port, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")


@contextlib.contextmanager
def nginx(page):
    """A master and two workers."""
    port = free_port()
    Path("nginx.conf").write_text(NGINX.format(port=port))
    Path("index.html").write_text(page)
    with serving(port, "nginx", "-p", Path.cwd(), "-c", "nginx.conf", "-e", "stderr") as server:
        wait_until(lambda: len(children_of(server.pid)) == 2)
        yield server
