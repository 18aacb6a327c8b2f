"""Traced Python calls."""
import json
import os
import pstats
import re
import signal
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

from folded import Folded
from harness import (BTPROF, PROGRAMS, Background, Recording, Service, Table, btprof, checked, run,
                     wait_until)
from pythons import APP, DEBIAN, TOOLS, conda, line_of, on, on_every_version
from services import free_port
from test_top import terminal  # noqa: F401 (a fixture)

WORKLOADS = PROGRAMS / "python" / "workloads.py"
MILLISECOND = 10**6
CALLS = {"app.handle": 100, "app.Store.get": 100, "app.Store.get.<locals>.check": 100,
         "app.Store.größe": 100, "app.fibonacci": 1500, "app.squares": 400, "app.leaf": 200,
         "app.calls": 1}


def trace(functions, program, *options, python=DEBIAN):
    btprof("-F", 0, "-f", functions, "-o", "out.csv", "-o", "out.prof", *options,
           "--", python, APP, program)
    return Table("out.csv")


def counts(table):
    return {row["function"]: row["calls"] for row in table.rows if row["calls"]}


def callers_of(name):
    callers, = (entry[4] for key, entry in pstats.Stats("out.prof").stats.items() if key[2] == name)
    return {key[2]: numbers[0] for key, numbers in callers.items()}


@on_every_version
def test_counts_are_cprofiles(python):
    """Also while cProfile runs, when the interpreter takes its instrumented paths."""
    for arguments in (["counts.json"], []):
        btprof("-F", 0, "-f", "py:*", "--within", "py:workloads.measured", "-o", "out.prof",
               "-o", "out.csv", "--", python, WORKLOADS, *arguments,
               env={**os.environ, "PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1"})
        expected = {tuple(key): calls for key, calls in json.loads(Path("counts.json").read_text())}
        found = {key: entry[1] for key, entry in pstats.Stats("out.prof").stats.items() if entry[1]}
        assert len(expected) > 300 and found == expected
        table = Table("out.csv")
        assert table["workloads.fail"]["calls"] == 500
        # 3.11 has no probe where an exception leaves an async for.
        assert {row["function"] for row in table.rows if "no end" in row["note"]} <= {
            "workloads.produce"}
        assert callers_of("fail") == {"run_corners": 100, "fail": 400}


@on("3.9")
@pytest.mark.arm64
def test_names_counts_and_callers(python):
    table = trace("py:app.*", "calls", "-x", "py:app.<module>, py:Store", "--stacks", python=python)
    assert counts(table) == CALLS
    assert (table["app.handle"]["file"], table["app.handle"]["line"]) == (
        str(APP), line_of("def handle"))
    assert callers_of("leaf") == {"check": 100, "größe": 100}


def test_patterns():
    table = trace("py:__main__.handle, py:Store.get, first=py:app.fib*, py:nothing", "calls")
    assert counts(table) == {"app.handle": 100, "app.Store.get": 100, "first": 1500}


@on("3.10", "3.13", "3.14t")
@pytest.mark.parametrize("program, times", [("threads", 4), ("forks", 3)])
def test_threads_and_forked_workers(python, program, times):
    table = trace("py:handle,py:fibonacci", program, python=python)
    assert counts(table) == {"app.handle": 100 * times, "app.fibonacci": 1500 * times}


@on("3.9", "3.14")
def test_running_process_is_traced_and_left_unharmed(python):
    with Service(python, APP, "calls", "--wait") as service:
        service.do("warm up, so that the bytecode is specialised")
        with Recording("-p", service.pid, "-f", "py:app.*", "-o", "out.csv") as recording:
            service.do("")
            said = recording.stop().stderr
        service.do("")
    assert counts(Table("out.csv")) == CALLS
    assert re.search(r"add about [\d.]+ us to every Python call, traced or not", said)


@on("3.10")
def test_recursion_deeper_than_uretprobes_go(python):
    row = trace("py:descend", "deep", python=python)["app.descend"]
    assert row["calls"] == 301 and not row["note"]
    assert row["total_ns"] == row["max_ns"]


@on("3.9", "3.12")
def test_code_objects_that_share_an_address(python):
    assert counts(trace("py:made_*", "generate", python=python)) == {
        f"made.made_{number}": number % 3 + 1 for number in range(200)}


@pytest.mark.conda
def test_counts_hold_while_dead_code_objects_are_forgotten():
    table = trace("py:leaf", "compile_for_ever", python=conda("3.12"))
    assert counts(table) == {"app.leaf": 60000}
    assert callers_of("leaf") == {"<module>": 60000}


def test_python_and_native_calls_form_one_tree():
    table = trace("py:load,decompress=liblzma:lzma_code", "compress", "--within", "py:unpack",
                  "-o", "out.folded")
    assert table["app.load"]["calls"] == 5 and table["decompress"]["calls"] >= 5
    folded = Folded("out.folded")
    assert folded.weight("app.unpack", "app.load", "...", "decompress") == folded.weight(
        "decompress") > 0


@on("3.10")
def test_whole_stacks_pass_through_c(python):
    trace("py:by_key", "through_c", "--stacks", "-o", "out.folded", python=python)
    folded = Folded("out.folded")
    assert folded.share("app.<module>", "app.through_c", "...", "ffi_call", "...",
                        "app.through_c.<locals>.<lambda>", "app.by_key") == 1, folded


@on("3.9", "3.13")
@pytest.mark.timing
def test_a_call_ends_when_its_exception_leaves_it(python):
    table = trace("py:failing,py:exceptions", "exceptions", python=python)
    assert table["app.failing"]["calls"] == 5
    assert 20 * MILLISECOND <= table["app.failing"]["min_ns"] < 40 * MILLISECOND
    assert table["app.exceptions"]["self_ns"] >= 200 * MILLISECOND


@pytest.mark.timing
def test_cost_of_untraced_calls_is_taken_out():
    corrected = trace("py:chat", "chatty", "-o", "run.btprof")["app.chat"]["p50_ns"]
    btprof("report", "run.btprof", "--raw", "-o", "raw.csv")
    assert corrected < 0.3 * Table("raw.csv")["app.chat"]["p50_ns"]


@pytest.mark.conda
@pytest.mark.timing
def test_greenlets_have_stacks_of_their_own():
    row = trace("py:session,py:pause", "greenlets", python=TOOLS / "gunicorn/bin/python")[
        "app.session"]
    assert row["calls"] == 2 and not row["note"]
    assert row["min_ns"] >= 100 * MILLISECOND and row["max_ns"] >= 300 * MILLISECOND


def test_slow_calls():
    done = btprof("-f", "py:request", "--slow", "140ms", "--slow-dir", "slow", "--waits",
                  "--", DEBIAN, APP, "requests")
    assert f"app.py:{line_of('time.sleep(0.15)')}" in done.stdout
    files = list(Path("slow").glob("*request.*ms.*.callgrind"))
    assert files and "app.request" in checked("callgrind_annotate", files[0]).stdout


def test_an_explicit_budget_takes_the_probes_out():
    done = btprof("-F", 0, "-f", "py:leaf", "--budget", "5%", "--", DEBIAN, APP, "flood")
    assert "more than --budget allows" in done.stdout + done.stderr


def test_top_traces_a_sampled_function(terminal):  # noqa: F811
    with Background(DEBIAN, APP, "busy") as program:
        terminal.start_top("-p", program.pid)
        terminal.expect(r"FUNCTION\n.*%.* app.spin")
        terminal.press("t")
        terminal.expect(r"CALLS/S +P50 +P99.*\n.* [mu]s .* app.spin")
        terminal.press("t")
        terminal.expect(r"~CPU +LAST 10 S")
        terminal.press("q")
        terminal.expect_restored(0)
        assert program.process.poll() is None


def test_compare_and_every_export():
    for program in ("calls", "threads"):
        trace("py:app.*", program, "-o", f"{program}.btprof")
    compared = btprof("compare", "calls.btprof", "threads.btprof").stdout
    assert "app.Store.get" in compared
    for name in ("out.callgrind", "out.json", "out.txt", "out.folded", "out.svg", "out.dot",
                 "out.prom"):
        btprof("report", "calls.btprof", "-o", name)
        assert "app.handle" in Path(name).read_text(), name
    btprof("report", "calls.btprof", "-o", "out.pprof")
    assert "app.handle" in checked("go", "tool", "pprof", "-top", "out.pprof").stdout


def fetch(url):
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read()
    except OSError:
        return None


@pytest.mark.kernel_independent
@pytest.mark.conda
def test_snakeviz_shows_the_file():
    trace("py:app.*", "calls")
    port = free_port()
    with Background(TOOLS / "viewers/bin/snakeviz", "-s", "-H", "127.0.0.1", "-p", port,
                    "out.prof"):
        path = urllib.parse.quote_plus(os.path.abspath("out.prof"))
        url = f"http://127.0.0.1:{port}/snakeviz/{path}"
        wait_until(lambda: fetch(url))
        assert f"app.py:{line_of('def handle')}(handle)".encode() in fetch(url)


@pytest.mark.conda
def test_workers_of_a_running_web_server():
    address = f"127.0.0.1:{free_port()}"
    with Background(TOOLS / "gunicorn/bin/gunicorn", "--workers", 2, "--bind", address,
                    "--pythonpath", APP.parent, "web:application",
                    env={"PYTHONDONTWRITEBYTECODE": "1", "HOME": os.getcwd()}) as server:
        try:
            workers = Path(f"/proc/{server.pid}/task/{server.pid}/children")
            wait_until(lambda: fetch(f"http://{address}/1"))
            wait_until(lambda: len(workers.read_text().split()) == 2)
            with Recording("-p", server.pid, "--children", "-f", "py:web.*",
                           "-o", "out.csv") as tool:
                assert all(fetch(f"http://{address}/{number}") for number in range(40))
                tool.stop()
        finally:
            server.finish(signal.SIGTERM)
    table = Table("out.csv")
    assert [table[f"web.{name}"]["calls"] for name in ("application", "format_order")] == [40, 4000]


@pytest.mark.conda
def test_a_running_jit_is_reported():
    done = btprof("-F", 0, "-f", "py:leaf", "--", conda("3.14"), APP, "chatty",
                  env={**os.environ, "PYTHON_JIT": "1"})
    assert "PYTHON_JIT=0" in done.stderr


@pytest.mark.parametrize("options, command, status, message", [
    (["-f", "py:handel"], [DEBIAN, APP, "calls"], 1, "py:handel; did you mean app.handle?"),
    (["-f", "py:handle"], ["true"], 1, "never ran CPython"),
    (["--lines", "py:handle", "--hits"], [DEBIAN, APP, "calls"], 2, "--hits counts native")])
def test_what_cannot_be_done_is_said(options, command, status, message):
    done = run(BTPROF, *options, "--", *command)
    assert done.returncode == status and message in done.stderr
