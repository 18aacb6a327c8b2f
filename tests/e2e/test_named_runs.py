"""--label, --every and --control."""
import os
import re
import signal
import stat
import tempfile
from pathlib import Path

import pytest

from harness import BTPROF, PATIENCE, Background, Recording, Table, btprof, run, wait_until
from puppet import has_breakpoints


class Controlled(Background):
    def __init__(self, *arguments):
        super().__init__(BTPROF, "--control", "socket", *arguments)
        assert "waiting" in self.read_line(self.process.stderr)


def control(*words):
    return btprof("control", "socket", *words).stdout.splitlines()


def test_names_are_filled_in_and_folders_made(service):
    btprof("-p", service.pid, "-f", "leaf", "-d", "10ms", "--label", "before", "-o",
           "runs/{label}/{pid}-{time}.csv")
    [written] = Path("runs/before").iterdir()
    assert written.name.startswith(f"{service.pid}-20")


@pytest.mark.parametrize("name", ["w-{time}.csv", "w-{TIME}.csv", "w.csv"])
def test_no_call_is_lost_between_windows(service, name):
    with Recording("-p", service.pid, "-f", "job_flood,leaf", "--every", "100ms",
                   "-o", name, "-q") as recording:
        floods = 0
        while len(list(Path().glob("w-*.csv"))) < 5:
            service.do("flood 3000")
            floods += 1
        recording.stop()
    windows = [Table(path) for path in Path().glob("w-*.csv")]
    assert sum(window["leaf"]["calls"] for window in windows) == floods * 6000
    assert sum(window["job_flood"]["calls"] for window in windows) == floods


def test_windows_keep_files_of_their_own_under_dev(service):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        with Recording("-p", service.pid, "--every", "100ms", "-o", f"{folder}/w.csv", "-q"):
            wait_until(lambda: len(os.listdir(folder)) > 2)


def test_a_call_that_spans_windows_has_its_whole_duration(service):
    with Recording("-p", service.pid, "-f", "job_sleep", "--every", "100ms", "--slow", "600ms",
                   "-o", "run.prom") as recording:
        service.do(f"sleep {650 * PATIENCE}")
        printed = recording.stop().stdout
    series = 'btprof_function_duration_seconds_%s{run="",function="job_sleep",object="service"%s}'
    lines = Path("run.prom").read_text().splitlines()
    values = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    assert (values[series % ("count", "")], float(values[series % ("sum", "")]) > 0.6) == \
        ("1", True)
    assert values[series % ("bucket", ',le="0.536870911"')] == "0"
    assert re.search(r"Slow call: job_sleep took [\d.]+ m?s\n(.+\n)+.* earlier windows", printed)


def test_start_waits_for_a_server_that_is_starting(service):
    with Background(BTPROF, "control", "socket", "start", "x") as client:
        with Controlled("-p", service.pid, "-o", "csv:-"):
            assert client.finish().returncode == 0
            assert control("stop") == []


def test_control_brackets_regions(service, build):
    with Controlled("-p", service.pid, "-f", "branch", "-o", "{label}.csv", "-q") as server:
        assert stat.S_IMODE(os.stat("socket").st_mode) == 0o600
        assert not has_breakpoints(service.pid, build("service.c"))
        early = run(BTPROF, "control", "socket", "stop")
        assert early.returncode == 1 and "no run" in early.stderr

        assert control("start", "one") == []
        service.do("flood 3")
        assert control("start", "two") == [os.path.abspath("one.csv")]
        service.do("flood 5")
        assert control("stop") == [os.path.abspath("two.csv")]
        assert not has_breakpoints(service.pid, build("service.c"))
        assert server.finish(signal.SIGTERM).returncode == 0
    assert [Table(f"{name}.csv")["branch"]["calls"] for name in ("one", "two")] == [3, 5]
    assert not os.path.exists("socket")


def test_control_of_a_command(build):
    with Controlled("-f", "branch", "-o", "t.csv", "-q", "--", build("service.c")) as server:
        assert server.read_line() == "ready\n"
        for order, before in (("flood 2", []), ("flood 4", ["start", "x"])):
            assert not before or control(*before) == []
            server.send_line(order)
            assert server.read_line() == "done\n"
        assert server.finish().returncode == 0
    assert Table("t.csv")["branch"]["calls"] == 4


def test_a_run_that_ended_by_itself_is_told_at_the_next_stop(service):
    with Controlled("-p", service.pid, "-f", "branch", "-d", "50ms", "-o", "t.csv", "-q"):
        control("start", "x")
        wait_until(Path("t.csv").exists)
        assert control("stop") == [os.path.abspath("t.csv")]


def test_a_failed_start_leaves_the_server_running(service):
    with Controlled("-p", service.pid, "-f", "brnch") as server:
        failed = run(BTPROF, "control", "socket", "start", "x")
        assert failed.returncode == 1 and "branch" in failed.stderr
        assert server.process.poll() is None


def test_only_the_owner_can_use_the_socket(service):
    os.chmod(".", 0o755)
    with Controlled("-p", service.pid, "-f", "branch"), open(BTPROF, "rb") as binary:
        os.chmod("socket", 0o666)
        refused = run(f"/proc/self/fd/{binary.fileno()}", "control", "socket", "start", "x",
                      user=65534, pass_fds=[binary.fileno()])
        assert refused.returncode == 1 and "refused" in refused.stderr
        assert "no run" in run(BTPROF, "control", "socket", "stop").stderr


def test_a_socket_in_use_is_kept_and_a_stale_one_replaced(service):
    with Controlled("-p", service.pid):
        second = run(BTPROF, "--control", "socket", "-p", service.pid)
        assert second.returncode == 1 and "in use" in second.stderr
    with Controlled("-p", service.pid):
        assert control("start", "x") == []
