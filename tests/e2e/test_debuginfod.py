"""A slow debuginfod server neither stretches a run nor keeps btprof from ending."""
import http.server
import os
import re
import signal
import threading
from pathlib import Path

import pytest

from harness import BTPROF, Background, Recording, Table, checked
from puppet import Puppet

pytestmark = pytest.mark.kernel_independent


class Server(http.server.ThreadingHTTPServer):
    """Serves the test's folder on loopback, and a file that is there only once .go_on is set."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if Path(self.path[1:]).exists():
                self.server.asked.set()
                self.server.go_on.wait()
            super().do_GET()

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.asked, self.go_on = threading.Event(), threading.Event()
        self.environment = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{self.server_port}",
                            "DEBUGINFOD_CACHE_PATH": os.path.abspath("cache")}


@pytest.fixture
def server():
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.go_on.set()
        running.shutdown()


@pytest.fixture
def stripped(build):
    program = build("puppet.c")
    build_id = re.search(r"Build ID: (\w+)", checked("readelf", "-n", program).stdout)[1]
    os.makedirs(f"buildid/{build_id}")
    checked("objcopy", "--only-keep-debug", program, f"buildid/{build_id}/debuginfo")
    checked("objcopy", "--strip-all", program, "stripped")
    with Puppet("./stripped") as puppet:
        yield puppet


def test_downloads_come_before_the_run(server, stripped):
    server.go_on.set()
    with Recording("-p", stripped.pid, "-o", "out.csv", env=server.environment) as recording:
        assert server.asked.is_set()
        stripped.do("spin 100")
        done = recording.stop()
    assert "asking debuginfod" not in done.stderr.partition("btprof: sampling")[2]
    assert Table("out.csv")["spin"]["samples"] > 0


def test_ctrl_c_ends_a_download(server, stripped):
    with Background(BTPROF, "-p", stripped.pid, env=server.environment) as recording:
        assert server.asked.wait(20)
        assert recording.finish(signal.SIGINT, seconds=20).returncode == 0
    stripped.do("call 1")
