"""A capture gives what the live run gave, survives being cut, and can be narrowed."""
import json
import os
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest

from harness import (BTPROF, PROGRAMS, Background, Recording, Table, btprof, checked, run,
                     wait_until)

EXPORTS = ["csv", "callgrind", "json", "folded", "prof", "pprof", "svg", "dot", "prom", "html"]
VIEWS = ["--tree", "--callers", "--hist", "--per-thread"]


def outputs(prefix):
    return [word for kind in EXPORTS for word in ("-o", f"{prefix}.{kind}")]


@pytest.fixture(scope="module")
def live(build, tmp_path_factory):
    """The folder of one run: run.btprof, live.*, and what it printed. The program is gone."""
    folder = tmp_path_factory.mktemp("live")
    program = shutil.copy(build("crew.c"), folder)
    done = btprof("-f", "stride,leaf,late", "--waits", "--memory", *VIEWS, "-o", "run.btprof",
                  *outputs("live"), "--", program, cwd=folder)
    (folder / "printed").write_text(done.stdout)
    os.remove(program)
    return folder


def reported(capture, *options):
    btprof("report", capture, "-o", "t.csv", *options)
    return Table("t.csv")


def calls_in(table):
    return {row["function"]: row["calls"] for row in table.rows if row["calls"]}


def contents(export):
    """The order of a trace's events has no meaning."""
    if export.suffix == ".json":
        return sorted(map(json.dumps, json.loads(export.read_text())["traceEvents"]))
    return export.read_bytes()


def test_a_report_equals_the_live_run(live):
    done = btprof("report", live / "run.btprof", *VIEWS, *outputs("again"))
    assert done.stdout == (live / "printed").read_text()
    for kind in EXPORTS:
        assert contents(Path(f"again.{kind}")) == contents(live / f"live.{kind}"), kind


def test_a_report_needs_no_root_and_reads_a_pipe(live):
    with tempfile.TemporaryDirectory() as folder, open(live / "run.btprof", "rb") as capture:
        os.chmod(folder, 0o755)
        done = checked(shutil.copy(BTPROF, folder), "report", "-", "-o", "csv:-", stdin=capture,
                       user="nobody", cwd=folder)
    assert done.stdout == (live / "live.csv").read_text()


@pytest.mark.parametrize("options, expected", [
    (["-f", "stride"], {"stride": 700}),
    (["-f", "crew:l*, walk=stride"], {"leaf": 700, "late": 1, "walk": 700}),
    (["-x", "stride"], {"leaf": 700, "late": 1}),
    (["--within", "stride"], {"stride": 700, "leaf": 700}),
    (["--thread", "alpha"], {"stride": 100, "leaf": 100}),
    (["--thread", "al*, beta", "-f", "leaf"], {"leaf": 300}),
])
def test_filters(live, options, expected):
    assert calls_in(reported(live / "run.btprof", *options)) == expected


def test_filters_by_process_thread_id_and_time(live):
    events = json.loads((live / "live.json").read_text())["traceEvents"]
    late = next(event for event in events if event["name"] == "late")
    capture = live / "run.btprof"
    assert calls_in(reported(capture, "-p", late["pid"])) == {"stride": 300, "leaf": 300, "late": 1}
    assert calls_in(reported(capture, "--thread", late["tid"])) == {"late": 1}
    pause = f"{late['ts'] - 250000:.0f}us"
    assert calls_in(reported(capture, "--to", pause)) == {"stride": 700, "leaf": 700}
    assert calls_in(reported(capture, "--from", pause)) == {"late": 1}
    inside = reported(capture, "--raw", "--from", f"{late['ts'] + 1000:.0f}us",
                      "--to", f"{late['ts'] + 3000:.0f}us")
    assert inside["late"]["total_ns"] == pytest.approx(2_000_000, abs=1000)


def test_a_narrowed_capture_can_be_saved(live):
    narrowed = reported(live / "run.btprof", "-x", "leaf", "--thread", "beta", "-o", "p.btprof")
    assert reported("p.btprof").rows == narrowed.rows


@pytest.mark.parametrize("options, status, cause", [
    (["-f", "strdie"], 1, "no function 'strdie'; did you mean stride"),
    (["--within", "main"], 1, "no traced function 'main'"),
    (["--thread", "gamma"], 1, "no thread 'gamma'"),
    (["--from", "1h"], 1, "past the end"),
    (["--from", "2s", "--to", "1s"], 2, "--to must be later"),
    (["other.btprof"], 2, "btprof compare"),
    (["--args"], 1, "recorded without --args"),
    (["-o", "-"], 2, "as in csv:-"),
    (["-o", "csv:~/t"], 1, "$HOME"),
])
def test_a_bad_filter_is_named_and_spares_the_output(live, options, status, cause):
    Path("t.csv").write_text("old")
    done = run(BTPROF, "report", live / "run.btprof", "-o", "t.csv", *options)
    assert (done.returncode, done.stdout) == (status, "") and cause in done.stderr
    assert Path("t.csv").read_text() == "old"


@pytest.mark.parametrize("path, cause", [("missing", "No such file"), (".", "Is a directory"),
                                         (BTPROF, "not a btprof capture")])
def test_what_is_no_capture(path, cause):
    done = run(BTPROF, "report", path)
    assert done.returncode == 1 and cause in done.stderr


def test_all_but_the_last_second_survives_kill_9(build):
    with Background(build("crew.c"), "0") as program:
        with Recording("-p", program.pid, "-f", "stride", "-o", "run.btprof") as recording:
            program.send_line()
            program.read_line()
            time.sleep(1)
            peek = [BTPROF, "report", "run.btprof", "-o", "csv:-"]
            wait_until(lambda: ",1000," in run(*peek).stdout, seconds=1)
            recording.finish(signal.SIGKILL)
    done = btprof("report", "run.btprof", "-o", "t.csv")
    assert "cut short" in done.stdout and "cut short" in done.stderr
    assert Table("t.csv")["stride"]["calls"] == 1000


def test_a_full_disk_leaves_a_readable_start(build):
    os.mkdir("small")
    script = (f'mount -t tmpfs -o size=256k none small; "$0" -f stride -o small/run.btprof -- '
              f"{build('crew.c')} 1000000; status=$?; cp small/run.btprof .; exit $status")
    done = run("unshare", "-m", "sh", "-c", script, BTPROF)
    assert done.returncode == 1 and "No space left" in done.stderr
    assert "cut short" in btprof("report", "run.btprof", "-o", "t.csv").stdout
    assert 0 < Table("t.csv")["stride"]["calls"] < 1000000


def test_a_call_takes_at_most_8_bytes(build):
    btprof("-f", "stride,leaf", "-o", "run.btprof", "--", build("crew.c"), "50000")
    assert calls_in(reported("run.btprof")) == {"stride": 50000, "leaf": 50000}
    assert os.path.getsize("run.btprof") <= 8 * 100000


@pytest.mark.kernel_independent
def test_a_long_replay_shows_progress():
    btprof("-o", "run.btprof", "--", "sleep", "3")  # many chunks of one size
    capture = Path("run.btprof").read_bytes()
    with Background(BTPROF, "report", "-") as report:
        for start in range(0, len(capture), len(capture) // 30):
            report.process.stdin.write(capture[start:start + len(capture) // 30])
            time.sleep(0.1)
        done = report.finish()
    assert done.returncode == 0 and "btprof: reading -" in done.stderr


def test_a_report_takes_the_options_that_the_run_was_recorded_with(live):
    done = btprof("report", live / "run.btprof", *VIEWS, "--waits", "--memory")
    assert done.stdout == (live / "printed").read_text()


def test_within_a_function_that_comes_late():
    Path("late.py").write_text("import time\n"
                               "def early(): time.sleep(0.001)\n"
                               "def late(): early()\n"
                               "for _ in range(3): early()\n"
                               "time.sleep(1)\n"
                               "def outer(): late(); early()\n"
                               "outer()\n")
    command = ("-f", "py:late.early,py:late.late", "--", "/usr/bin/python3", "late.py")
    btprof("--within", "py:late.outer", "-o", "within.btprof", "-o", "live.csv", *command)
    inside_outer = {"late.outer": 1, "late.late": 1, "late.early": 2}
    inside_late = {"late.late": 1, "late.early": 1}
    assert calls_in(Table("live.csv")) == calls_in(reported("within.btprof")) == inside_outer
    assert calls_in(reported("within.btprof", "-f", "late.early")) == \
        {"late.outer": 1, "late.early": 2}
    assert calls_in(reported("within.btprof", "--within", "late.late")) == inside_late
    btprof("-o", "whole.btprof", *command)
    assert calls_in(reported("whole.btprof", "--within", "late.late")) == inside_late


def test_a_report_reads_source_only_through_a_map(build):
    btprof("-F", "2999", "-o", "run.btprof", "--", build("line_split.c"), 20, 50000)
    Path("elsewhere").mkdir()
    shutil.copy(PROGRAMS / "line_split.c", "elsewhere")
    lines = ("report", "run.btprof", "--lines", "work", "--source-map")
    assert "(70 * size);" in btprof(*lines, f"{PROGRAMS}=elsewhere").stdout
    assert "not at hand" in btprof(*lines, "/other=elsewhere").stdout
