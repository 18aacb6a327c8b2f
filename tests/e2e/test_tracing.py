"""The main job: exact figures for named functions of a running process."""
import os
import re
import signal
from pathlib import Path

import pytest

from harness import BTPROF, PATIENCE, Recording, Service, Table, btprof, checked, run, scaled
from puppet import has_breakpoints
from services import redis as redis_server

FLOOD = "job_flood,branch,leaf"


def counts(*names):
    table = Table("t.csv")
    return [table[name]["calls"] for name in names]


def test_counts_equal_those_of_redis():
    with redis_server() as redis:
        with Recording("-p", redis.pid, "-f", "getCommand,setCommand,processCommand", "-o", "t.csv",
                       "-o", "t.callgrind") as recording:
            checked("redis-benchmark", "-p", redis.port, "-q", "-P", 16, "-n", 50000,
                    "-t", "set,get")
            said = recording.stop()
        statistics = checked("redis-cli", "-p", redis.port, "INFO", "commandstats").stdout
    calls = {name: int(count)
             for name, count in re.findall(r"cmdstat_(\S+):calls=(\d+)", statistics)}
    assert calls["get"] >= 50000
    assert counts("getCommand", "setCommand", "processCommand") == [
        calls["get"], calls["set"], sum(calls.values())]
    assert not re.search(r"[1-9]\d* .*lost", said.stdout)
    table = Table("t.csv")
    outer = table["processCommand"]
    inner = table["getCommand"]["total_ns"] + table["setCommand"]["total_ns"]
    assert abs(outer["total_ns"] - outer["self_ns"] - inner) <= 3
    assert checked("callgrind_annotate", "t.callgrind").stderr == ""


@pytest.mark.arm64
@pytest.mark.parametrize("environment", [{}, {"BTPROF_NO_UPROBE_MULTI": "1"}], ids=["best", "perf"])
def test_every_thread_is_counted(service, environment):
    with Recording("-p", service.pid, "-f", FLOOD, "-o", "t.csv",
                   env={**os.environ, **environment}) as recording:
        service.do("threads 100")
        recording.stop()
    assert counts("job_flood", "branch", "leaf") == [8, 800, 1600]
    row = Table("t.csv")["leaf"]
    assert row["file"].endswith("service.c") and row["line"] > 0
    assert row["min_ns"] <= row["p50_ns"] <= row["p90_ns"] <= row["p99_ns"] <= row["max_ns"]


@pytest.mark.parametrize("flags", [["-no-pie"], ["-static"], ["-static-pie"],
                                   ["-fcf-protection"], ["-O0"]], ids=" ".join)
def test_each_kind_of_executable(build, flags):
    with Service(build("service.c", *flags)) as service:
        with Recording("-p", service.pid, "-f", "job_*, short = service:leaf", "-x", "job_hang",
                       "--budget", "none", "-o", "t.csv") as recording:
            service.do("flood 50")
            recording.stop()
    assert counts("job_flood", "short", "job_sleep") == [1, 100, 0]
    assert not Table("t.csv").named("job_hang")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, "exit", "-d"],
                         ids=str)
def test_every_ending_leaves_whole_files(service, ending):
    duration = ["-d", f"{max(2, PATIENCE)}s"] if ending == "-d" else []
    with Recording("-p", service.pid, "-f", FLOOD, "-o", "t.csv", "-o", "t.json",
                   *duration) as recording:
        service.do("flood 10")
        if ending == "exit":
            service.finish()
        recording.stop(ending if isinstance(ending, signal.Signals) else None)
    assert counts("branch") == [10]
    events = checked("/usr/bin/python3", "-m", "json.tool", "t.json").stdout
    assert events.count('"name": "leaf"') == 20


def test_a_hung_call_is_shown_as_unfinished(service):
    with Recording("-p", service.pid, "-f", "job_hang", "-o", "t.csv") as recording:
        service.send_line("hang 0")
        assert service.read_line() == "hanging\n"
        assert "unfinished" in recording.stop().stdout
    row = Table("t.csv")["job_hang"]
    assert row["calls"] == 1 and row["total_ns"] > 0 and "unfinished" in row["note"]


def test_unforeseen_depth_in_a_command_is_exact(build):
    btprof("-f", "job_descend", "-o", "t.csv", "--", build("service.c"), input="descend 500\n" * 2)
    row = Table("t.csv")["job_descend"]
    assert (row["calls"], row["note"]) == (1000, "")


def test_unforeseen_depth_in_an_attached_process_is_counted(service):
    with Recording("-p", service.pid, "-f", "job_descend", "-o", "t.csv") as recording:
        for _ in range(100):
            service.do("descend 200")
            service.do("sleep 2")
        recording.stop()
    assert counts("job_descend") == [20000]


def test_a_stopped_btprof_counts_exactly_what_it_lost(service):
    with Recording("-p", service.pid, "-f", FLOOD, "-F", "0", "-o", "t.csv", "--tree") as recording:
        recording.process.send_signal(signal.SIGSTOP)
        service.do("flood 60000")
        recording.process.send_signal(signal.SIGCONT)
        service.do(f"sleep {300 * PATIENCE}")
        service.do("flood 10")
        said = recording.stop().stdout
    table = Table("t.csv")
    for name, made in {"branch": 60010, "leaf": 120020}.items():
        lost = int(re.search(r"(\d+) more calls were lost", table[name]["note"])[1])
        assert lost > 0 and table[name]["calls"] + lost == made
    assert table["job_flood"]["calls"] == 2
    assert "lost" in said


@pytest.mark.timing
def test_probe_cost_is_taken_out_unless_raw(service):
    totals = {}
    for option in ("--quiet", "--raw"):
        with Recording("-p", service.pid, "-f", FLOOD, "-o", "t.csv", option) as recording:
            service.do("flood 2000")
            recording.stop()
        totals[option] = Table("t.csv")["leaf"]["p50_ns"]
    assert totals["--quiet"] < totals["--raw"] / 2


def test_the_budget_takes_out_hot_glob_matches_and_leaves_the_rest_exact(service):
    with Recording("-p", service.pid, "-f", "*", "-o", "t.csv") as recording:
        for _ in range(300):
            service.do("flood 20000")
        service.do("sleep 1")
        recording.stop()
    table = Table("t.csv")
    assert 0 < table["leaf"]["calls"] < 300 * 40000 / 4
    assert "budget" in table["leaf"]["note"]
    assert counts("job_flood", "job_sleep") == [300, 1]


@pytest.mark.parametrize("options, exact", [([], True), (["--budget", "5%"], False)])
def test_named_functions_have_no_budget_unless_asked(service, options, exact):
    with Recording("-p", service.pid, "-f", "leaf", "-o", "t.csv", *options) as recording:
        service.do("flood 200000")
        recording.stop()
    assert (counts("leaf") == [400000]) == exact


def test_a_function_of_a_program_behind_a_shell(build):
    btprof("-f", "branch", "-o", "t.csv", "--", "sh", "-c", f"echo flood 7 | {build('service.c')}")
    assert counts("branch") == [7]


@pytest.mark.parametrize("arguments, status, says", [
    (["-f", "laef"], 1, "leaf"),
    (["-f", "leaf", "-o", "t.xyz"], 2, "format"),
    (["-f", "leaf", "-o", "/proc/t.csv"], 1, "/proc/t.csv"),
    (["-f", "leaf", "branch"], 2, "commas"),
    (["-d", "soon"], 2, "not a duration"),
    (["-F", "fast"], 2, "whole number"),
    (["-F", "0"], 2, "nothing to record"),
    (["-a"], 2, "one target"),
    (["--slow", "1ms"], 2, "add -f"),
    (["--hits", "-f", "leaf"], 2, "--lines"),
    (["--budget", "lots"], 2, "percentage"),
    (["--frobnicate"], 2, "--frobnicate"),
], ids=str)
def test_bad_input_gets_one_line_and_changes_nothing(service, build, arguments, status, says):
    Path("t.csv").write_text("precious")
    done = run(BTPROF, "-p", service.pid, "-o", "t.csv", *arguments)
    assert done.returncode == status
    assert done.stderr.count("\n") == 1 and says in done.stderr and done.stdout == ""
    assert Path("t.csv").read_text() == "precious" and os.listdir() == ["t.csv"]
    assert not has_breakpoints(service.pid, build("service.c"))


def test_a_command_does_not_run_if_its_function_is_missing(build):
    done = run(BTPROF, "-f", "laef", "-o", "t.csv", "--", build("service.c"), input="")
    assert (done.returncode, done.stdout, os.listdir()) == (1, "", [])
    assert done.stderr.count("\n") == 1 and "leaf" in done.stderr


def test_without_privileges():
    with open(BTPROF, "rb") as binary:
        done = run(f"/proc/self/fd/{binary.fileno()}", "--", "true", user=65534, cwd="/",
                   pass_fds=[binary.fileno()])
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1 and "sudo" in done.stderr


def test_an_object_that_never_comes_is_reported(service):
    done = run(BTPROF, "-p", service.pid, "-f", "libnever:work,leaf", "-d", "100ms", "-o", "t.csv")
    assert done.returncode == 1 and "libnever" in done.stderr
    assert counts("leaf") == [0]


def test_a_crowd_of_threads_loses_nothing(build):
    btprof("-f", "work", "-o", "t.csv", "--", build("crowd.c"), 300, scaled(3000), timeout=200)
    row = Table("t.csv")["work"]
    assert (row["calls"], row["note"]) == (300 * scaled(3000), "")


def test_a_new_library_can_throw_across_an_attached_callback(build):
    with Service(build("late_throw_host.c"), build("late_throw.cc", "-shared", "-fPIC")) as host:
        with Recording("-p", host.pid, "-f", "late_throw_host:callback",
                       "-o", "t.csv") as recording:
            host.send_line()
            assert host.finish().stdout == "caught 1\n"
            recording.stop(None)
    assert counts("callback") == [1]
