"""Python frames in samples, waits and allocations, wherever the interpreter is."""
import math
import re
from collections import Counter
from pathlib import Path

import pytest

from folded import CUT, Folded
from harness import PROGRAMS, RATE, Recording, Service, Table, btprof, checked, run, wait_until
from pythons import APP, DEBIAN, TOOLS, conda, line_of, on, on_every_version


def sample(*command, options=()):
    done = btprof("-F", RATE, "-o", "out.folded", "--cost", "samples", *options, "--", *command)
    folded = Folded("out.folded")
    # In the middle of a fault, the page that holds a frame or a name may be out of reach.
    folded.leave_out("handle_mm_fault")
    return folded, done.stdout


def shares_by_line(report):
    return {comment: float(share)
            for share, comment in re.findall(r"([\d.]+)% .*# (\w+)$", report, re.M)}


@on_every_version
@pytest.mark.timing
def test_time_by_line(python):
    _, report = sample(python, APP, "three_lines", options=["--lines", "py:three_lines"])
    assert shares_by_line(report) == pytest.approx({"most": 70, "some": 20, "least": 10}, abs=5)


@on("3.9", "3.12", "3.15")
@pytest.mark.arm64
def test_deep_stack_is_whole_and_the_interpreter_is_folded_away(python):
    folded, _ = sample(python, APP, "deep")
    whole = folded.weight("app.<module>", "app.deep", *["app.descend"] * 301, "app.spin")
    assert whole == folded.weight("app.spin") > 0, folded
    assert all(stack.startswith("app.<module>") for stack in folded.weights if "app.spin" in stack)


def test_frame_out_of_reach_cuts_the_stack():
    folded, _ = sample(DEBIAN, PROGRAMS / "python" / "out_of_reach.py", "frame")
    assert folded.weight(CUT, "...", "out_of_reach.hide",
                         "app.spin") == folded.weight("app.spin") > 0, folded


def test_frame_whose_code_is_out_of_reach_keeps_its_place():
    folded, _ = sample(DEBIAN, PROGRAMS / "python" / "out_of_reach.py", "code")
    assert folded.weight("out_of_reach.code", "[unknown]", "out_of_reach.hide",
                         "app.spin") == folded.weight("app.spin") > 0, folded


@on("3.10", "3.14")
def test_native_frames_lie_between_python_ones(python):
    folded, _ = sample(python, APP, "through_c")
    assert folded.weight("app.through_c", "...", "ffi_call", "...",
                         "app.through_c.<locals>.<lambda>", "app.by_key",
                         "app.spin") == folded.weight("app.spin") > 0, folded


def test_interpreter_frames_can_be_kept():
    folded, _ = sample(DEBIAN, APP, "through_c", options=["--interpreter-frames"])
    assert folded.weight("Py_BytesMain", "...", "_PyEval_EvalFrameDefault", "app.<module>", "...",
                         "app.spin") == folded.weight("app.spin") > 0, folded


def test_traced_function_of_the_interpreter_is_not_folded_away():
    folded, _ = sample(DEBIAN, APP, "through_c", options=["-f", "Py_RunMain"])
    assert folded.weight("Py_RunMain", "app.<module>", "...",
                         "app.spin") == folded.weight("app.spin") > 0


def test_time_in_an_extension_is_under_its_line():
    _, report = sample(DEBIAN, APP, "compress", options=["--lines", "py:app.compress"])
    assert re.search(rf"(9\d|100)\.\d% +{line_of('# in liblzma')} ", report), report
    assert Folded("out.folded").weight("app.compress", "lzma.compress", "...", "lzma_code") > 0


def test_forked_workers_have_python_frames_from_their_start():
    folded, _ = sample(DEBIAN, APP, "short_workers")
    assert folded.weight("app.short_workers", "app.spin") > 0
    assert folded.weight("_PyEval_EvalFrameDefault", "...", "clock_gettime") == 0


@on("3.9", "3.13")
def test_waiting_for_a_lock_is_under_its_line(python):
    report = btprof("--waits", "--", python, APP, "contend").stdout
    assert re.search(rf"on a lock.*\n(    .*\n)*    app.take  app.py:{line_of('# waits here')}\n",
                     report), report


@on("3.13")
def test_waiting_for_the_gil(python):
    btprof("-F", 0, "--waits", "-o", "out.folded", "--", python, APP, "share_gil")
    assert Folded("out.folded").weight("app.rival", "...", "pthread_cond_timedwait") > 0


@on("3.9", "3.14")
def test_thread_that_is_blocked_throughout(python):
    with Service(python, APP, "calls", "--wait") as service:
        wait_until(lambda: " S " in Path(f"/proc/{service.pid}/stat").read_text())
        report = btprof("-p", service.pid, "--waits", "-d", "0.2s").stdout
    assert f"app.serve  app.py:{line_of('# idle')}\n" in report


def test_allocations_by_line():
    report = btprof("--memory", "-o", "out.csv", "--", DEBIAN, APP, "allocate").stdout
    assert re.search(rf"50  app.allocate  app.py:{line_of('# kept')}\n.*# kept", report), report
    assert 5_000_000 <= Table("out.csv")["app.allocate"]["alloc_bytes"] < 5_100_000


def assert_traced_and_sampled(*command):
    folded, _ = sample(*command, "deep", options=["-f", "py:descend", "-o", "out.csv"])
    assert Table("out.csv")["app.descend"]["calls"] == 301
    assert folded.weight("app.descend", "app.spin") > 0
    assert not folded.weight(CUT, "...", "app.spin")
    return folded


def test_application_that_links_to_libpython(build):
    flags = checked("pkgconf", "--cflags", "--libs", "python3-embed").stdout.split()
    folded = assert_traced_and_sampled(build("python_embedded.c", *flags), APP)
    assert folded.weight("main", "run_scripts", "app.<module>") > 0


def test_virtual_environment_behind_a_script():
    checked(DEBIAN, "-m", "venv", "--without-pip", "--copies", "venv")
    assert_traced_and_sampled("sh", "-c", '. venv/bin/activate; exec python "$@"', "sh", APP)


@pytest.mark.conda
def test_container():
    """Neither the interpreter nor the source is at its path outside; 3.9's names need both."""
    Path("inside").mkdir()
    start = """mount -t tmpfs none inside; mkdir inside/python; cp "$2" inside
        mount --bind "$1" inside/python; inside/python/bin/python inside/app.py calls --wait"""
    with Service("unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", start, "sh",
                 conda("3.9").parents[1], APP) as service:
        with Recording("-p", service.pid, "--children", "-f", "py:app.Store.get",
                       "-o", "out.csv") as recording:
            service.do("")
            recording.stop()
    assert Table("out.csv")["app.Store.get"]["calls"] == 100


@pytest.mark.conda
@pytest.mark.timing
def test_shares_agree_with_py_spy():
    """Each function's share of the stacks, callees included."""
    program = [DEBIAN, APP, "compare_texts"]
    ours, _ = sample(*program)
    run(TOOLS / "py-spy/bin/py-spy", "record", "-r", 200, "-f", "raw", "--function",
        "-o", "spy.folded", "--", *program)
    theirs = Counter()
    for stack, weight in Folded("spy.folded").weights.items():
        for name in {frame.split(" (")[0] for frame in stack.split(";")}:
            theirs[name] += weight
    for name in ("ratio", "quick_ratio", "find_longest_match"):
        share = theirs[name] / theirs["compare_texts"]
        # On a busy machine py-spy samples a preempted thread again and again, which adds nothing.
        independent = min(theirs["compare_texts"], 400)
        error = math.sqrt(share * (1 - share) / independent)
        assert ours.weight(f"difflib.SequenceMatcher.{name}") / ours.weight(
            "app.compare_texts") == pytest.approx(share, abs=4 * error + 0.02)
        assert share > 0.05
