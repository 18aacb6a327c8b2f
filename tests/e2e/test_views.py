"""The text views and compare, on real recordings and on their captures."""
import contextlib
import csv
import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from harness import BTPROF, Background, Table, btprof, checked, run

TRACED = ("-f", "handle,parse,look_up")


def section(text, heading):
    """The paragraph of a report that begins with heading."""
    found = [part for part in text.split("\n\n") if part.startswith(heading)]
    assert len(found) == 1, f"{len(found)} sections begin with {heading!r} in:\n{text}"
    return found[0]


@pytest.fixture(scope="module")
def requests(build, tmp_path_factory):
    """A capture of the request server, and what the live run printed."""
    capture = tmp_path_factory.mktemp("requests") / "run.btprof"
    live = btprof(*TRACED, "--slow", "250ms", "--args", "-o", capture, "--", build("requests.c"))
    return capture, live.stdout.removeprefix("served\n")


def test_a_capture_reads_as_the_live_run_did(requests):
    capture, live = requests
    assert btprof("report", capture).stdout == live


@pytest.mark.timing
def test_the_one_request_that_waited_on_a_lock_is_explained(requests):
    slow = section(requests[1], "Slow call: handle")
    assert "arguments: id=613\n" in slow
    assert re.search(r"(2[5-9]|3\d)\d ms waiting on a lock", slow)
    assert re.search(r"called from\n +main  requests.c:52\n", slow)
    assert re.search(r"^ +1 .* look_up$", slow, re.M)
    assert section(requests[1], "Slow call: look_up").endswith("before it on this thread")
    assert re.search(r"on a lock\n(    .*\n)*    look_up  requests.c:29\n", requests[1])


def test_every_view_fits_80_columns(requests):
    text = btprof("report", requests[0], "--tree", "--callers", "--hist", "--per-thread").stdout
    assert max(len(line) for line in text.splitlines()) <= 80
    assert re.search(r"^ 1000 .* from handle  requests.c:37$",
                     section(text, "Callers and callees of parse"), re.M)
    counts = re.findall(r"s +(\d+)(?: |$)(?![mun]?s)", section(text, "Durations of handle"), re.M)
    assert sum(map(int, counts)) == 1000
    assert re.search(r"^== Thread (\d+) \(requests\) of process \1 .*\n\nTraced calls", text, re.M)


def test_sort_and_top_choose_the_rows(requests):
    text = btprof("report", requests[0], "--sort", "Name", "--top", "2").stdout
    rows = section(text, "Traced calls").splitlines()[2:]
    assert [row.split()[-2] for row in rows[:2]] == ["handle", "look_up"]
    assert rows[2].startswith("... and 1 more")
    refused = run(BTPROF, "report", requests[0], "--sort", "speed")
    assert refused.returncode == 2 and "'speed' is not a column" in refused.stderr


def test_json_and_csv_agree_and_self_times_add_up(requests):
    table = json.loads(btprof("report", requests[0], "-o", "table-json:-", "-o", "t.csv").stdout)
    rows = Table("t.csv")
    assert [{key: "" if cell is None else cell for key, cell in row.items()}
            for row in table["functions"]] == rows.rows
    assert sum(row["self_ns"] or 0 for row in rows.rows) == rows["handle"]["total_ns"]
    assert {(site["caller"], site["callee"], site["line"], site["calls"])
            for site in table["call_sites"]} == {
        ("main", "handle", 52, 1000), ("handle", "parse", 37, 1000),
        ("handle", "look_up", 38, 1000)}
    btprof("report", requests[0], "--raw", "-o", "raw.csv")
    taken_out = Table("raw.csv")["handle"]["total_ns"] - rows["handle"]["total_ns"]
    assert taken_out == table["run"]["overhead_ns"] > 0


def test_slow_dir_has_a_file_for_each_call_up_to_the_cap(build):
    text = btprof(*TRACED, "--within", "handle", "--slow", "0", "--slow-dir", "slow/calls",
                  "--slow-limit", "20", "--", build("requests.c")).stdout
    files = sorted(Path("slow/calls").iterdir())
    assert len(files) == 20
    for file in files:
        assert re.fullmatch(r"requests\.handle\.\d{6}ms\.[-\w.]+\.callgrind", file.name)
        assert f"profile: {file}\n" in text
    assert "1000 calls took 0 ns or more" in text and "Only the first 20" in text
    read = checked("callgrind_annotate", "--threshold=100", files[0])
    assert read.stderr == "" and "parse" in read.stdout


@pytest.mark.timing
def test_lines_have_their_shares_through_calls_and_inlining(build):
    live = btprof("--lines", "work", "-o", "lines.btprof", "--", build("line_split.c"), 200, 50000)
    lines = section(live.stdout, "Lines of work")
    shares = re.findall(r"([\d.]+)% +\d+ +spin\w*\((\d+) \* size\);", lines)
    assert [expected for _, expected in shares] == ["70", "20", "10"]
    for share, expected in shares:
        assert abs(float(share) - int(expected)) <= 3, lines
    assert section(btprof("report", "lines.btprof").stdout, "Lines of work") == lines


@pytest.mark.parametrize("environment, coloured", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_is_for_terminals_that_want_it(requests, environment, coloured):
    assert "\033" not in requests[1]
    reader, writer = pty.openpty()
    with subprocess.Popen([BTPROF, "report", requests[0], "--top", "1", "--slow", "1h"],
                          stdout=writer, env={"TERM": "xterm", **environment}):
        os.close(writer)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal ends
            while part := os.read(reader, 4096):
                shown += part
    os.close(reader)
    assert b"Traced calls" in shown and (b"\033[" in shown) == coloured


@pytest.mark.timing
def test_compare_finds_a_regression_across_a_rebuild(build):
    for label, flags, size in (("old", (), 2000), ("new", ("-O1",), 20000)):
        btprof("-f", "work", "--label", label, "-o", "{label}.btprof", "--",
               build("line_split.c", *flags), 200, size)
    worse = run(BTPROF, "compare", "old.btprof", "new.btprof", "-c", "p50", "--fail-over", "50%",
                "-o", "runs.csv", "-o", "runs.svg")
    assert worse.returncode == 1 and "new: p50_ns of work went from" in worse.stderr
    assert re.search(r"old +new +CHANGE +FUNCTION\n.* \+[\d.]+% +work\n", worse.stdout)
    [row] = csv.DictReader(Path("runs.csv").open())
    assert int(row["new"]) > 4 * int(row["old"]) and row["new_within_noise"] == "0"
    assert "work" in Path("runs.svg").read_text()
    btprof("compare", "new.btprof", "old.btprof", "-c", "p50", "--fail-over", "50%")
    same = btprof("compare", "old.btprof", "old.btprof", "--fail-over", "0", "-o", "csv:-")
    assert same.stdout.startswith("function,object,old,old#2,")


@pytest.mark.parametrize("arguments, status, cause", [
    ((), 2, "two captures"),
    (("missing.btprof",), 1, "missing.btprof"),
    (("-", "-o", "runs.html"), 2, ".csv, .txt or .svg"),
    (("-", "-", "-o", "runs.svg"), 2, "exactly two"),
])
def test_compare_names_what_is_wrong(requests, arguments, status, cause):
    refused = run(BTPROF, "compare", requests[0], *arguments, stdin=subprocess.DEVNULL)
    assert refused.returncode == status and cause in refused.stderr


@pytest.mark.kernel_independent
@pytest.mark.parametrize("arguments, cause", [
    (["reprot", "run.btprof"], "neither a program on PATH nor a command"),
    (["run.btprof"], "btprof report run.btprof"),
    (["-p", "nginx"], "$(pidof nginx)"),
    (["list", "1234"], "btprof list -p 1234"),
    (["-F", "99 Hz", "--top", "all", "--cost", "wait", "--", "true"], "with --waits"),
    (["-f", "main", "--slow-dir", "slow", "--", "true"], "needs a threshold"),
])
def test_a_slip_of_the_hand_gets_its_remedy(arguments, cause):
    refused = run(BTPROF, *arguments)
    assert refused.returncode == 2 and cause in refused.stderr


def test_compare_takes_the_cost_that_the_runs_have(build):
    btprof("--memory", "-F", "0", "-o", "heap.btprof", "--", build("orders.c"), "serve", input="\n")
    done = btprof("compare", "heap.btprof", "heap.btprof", "-o", "change.svg")
    assert done.stdout.startswith("alloc_bytes by run")
    assert "Allocated, before" in Path("change.svg").read_text()


def test_process_ids_may_come_as_pidof_prints_them():
    with Background("cat") as one, Background("cat") as other:
        assert "and 1 more" in btprof("-p", one.pid, other.pid, "-d", "10ms").stdout
