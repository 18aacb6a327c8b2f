"""However btprof ends, the target runs on and nothing stays behind."""
import contextlib
import http.client
import random
import re
import shutil
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BTPROF, EMULATED, Background, Recording, Table, run, wait_until
from puppet import Puppet, children_of, has_breakpoints, settle
from services import nginx, redis

PAGE = "<p>hello</p>\n" * 50


def kernel_objects(pid):
    """The BPF programs, maps and links that a process holds, as bpftool names them."""
    found = set()
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            found.update(re.findall(r"^(prog|map|link)_id:\s+(\d+)", info.read_text(), re.M))
    return found


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_nothing_stays(build, ending):
    program = build("puppet.c")
    with Puppet(program) as puppet:
        with Recording("-p", puppet.pid, "-f", "work", "--memory", "--waits") as recording:
            puppet.do("call 1", "fork")
            settle()
            child, = children_of(puppet.pid)
            assert has_breakpoints(child, program) and has_breakpoints(child, "libc.so.6")
            held = kernel_objects(recording.pid)
            assert {"prog", "map"} <= {kind for kind, _ in held}
            recording.finish(ending)
        for kind, number in held:
            wait_until(lambda: run("bpftool", kind, "show", "id", number).returncode != 0)
        for pid in puppet.pid, child:
            assert not has_breakpoints(pid, program) and not has_breakpoints(pid, "libc.so.6")
        puppet.do("call 1", "exit", "call 1")


def test_two_runs_at_once(build):
    with Puppet(build("puppet.c")) as puppet:
        trace = ("-p", puppet.pid, "-f", "work", "-o")
        with Recording(*trace, "first.csv") as first:
            puppet.do("call 1")
            with Recording(*trace, "second.csv") as second:
                puppet.do("call 20")
                first.stop()
                puppet.do("call 300")
                second.stop()
    assert Table("first.csv")["work"]["calls"] == 21
    assert Table("second.csv")["work"]["calls"] == 320


def fetch(port):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as client:
        client.request("GET", "/")
        assert client.getresponse().read().decode() == PAGE


def store_and_read(port):
    with socket.create_connection(("127.0.0.1", port), timeout=300) as client:
        client.sendall(b"SET key value\r\nGET key\r\n" * 50 + b"QUIT\r\n")
        assert client.makefile("rb").read() == b"+OK\r\n$5\r\nvalue\r\n" * 50 + b"+OK\r\n"


def test_nginx_workers_old_and_new():
    trace = ("--children", "-f", "ngx_http_process_request", "-o", "out.csv")
    with nginx(PAGE) as server, Recording("-p", server.pid, *trace) as recording:
        for _ in range(100):
            fetch(server.port)
        old = set(children_of(server.pid))
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: not old & set(children_of(server.pid)))
        settle()
        for _ in range(50):
            fetch(server.port)
        recording.stop()
    assert Table("out.csv")["ngx_http_process_request"]["calls"] == 150


def keep_asking(ask, port, enough):
    count = 0
    while not enough.wait(0.001):
        ask(port)
        count += 1
    return count


def test_two_hundred_rounds_under_load():
    """A tenth are killed, at any moment from start-up to the middle of recording."""
    rounds, moments = 10 if EMULATED else 200, random.Random(1)
    enough = threading.Event()
    with redis() as store, nginx(PAGE) as web, ThreadPoolExecutor() as clients:
        loads = [clients.submit(keep_asking, store_and_read, store.port, enough),
                 clients.submit(keep_asking, fetch, web.port, enough)]
        workers = children_of(web.pid)
        trace = ("-p", f"{store.pid},{web.pid}", "--children", "-f",
                 "processCommand,?etCommand,aeProcessEvents,ngx_http_process_request,ngx_palloc")
        try:
            for number in range(rounds):
                began = time.monotonic()
                if number % 10 < 9:
                    assert run(BTPROF, *trace, "-d", "20ms").returncode == 0
                    length = time.monotonic() - began
                    continue
                with Background(BTPROF, *trace):
                    time.sleep(moments.uniform(0, length))
        finally:
            enough.set()
        assert all(load.result() > rounds for load in loads)
        assert children_of(web.pid) == workers
        assert not has_breakpoints(store.pid, Path(shutil.which("redis-server")).resolve().name)
        assert not any(has_breakpoints(worker, "nginx") for worker in workers)
