"""btprof's own time and memory: starting, running for long, saving and replaying."""
import shutil
import time
from functools import partial
from pathlib import Path
from typing import Callable, Iterable

from calls import CORES, entries
from figures import Report, Series, in_turn
from processes import Process, Workload, build, run
from tools import BTPROF, PEERS, bpftrace, peer, trace

# Longer than the grace periods that follow the closing of a link.
SETTLING = 0.3


def many_functions(count: int) -> Path:
    Path("many.s").write_text('.section .note.GNU-stack, ""\n.text\n' + "".join(
        f".globl f_{n}\n.type f_{n}, @function\nf_{n}: .cfi_startproc; push %rbx; "
        f"lea {n}(%rdi), %eax; pop %rbx; ret; .cfi_endproc\n.size f_{n}, . - f_{n}\n"
        for n in range(count)))
    return build("entries.c", f"many{count}", "many.s")


def whole_run(tool: Process, tracing: float) -> Process:
    """Its .seconds leave out those for which it traced. The kernel is then left to settle."""
    with tool:
        time.sleep(tracing)
        tool.interrupt()
    tool.seconds -= tracing
    time.sleep(SETTLING)
    return tool


def start_up(report: Report) -> None:
    """Start, attach, detach and print, with sampling on"""
    for count, rounds in ((1, 7), (5000, 5), (50_000, 1)):
        file = many_functions(count)
        script = (f"uprobe:{file}:f_* {{ @start[tid] = nsecs; }} uretprobe:{file}:f_* "
                  "/@start[tid]/ { @ns = hist(nsecs - @start[tid]); delete(@start, tid); }")
        with Workload(file) as workload:
            starters = partial(trace, workload, "f_*"), partial(bpftrace, workload, script)
            ours, theirs, ours_at_once, theirs_at_once = zip(*(
                [whole_run(start(), tracing) for tracing in (SETTLING, 0) for start in starters]
                for _ in range(rounds)))
        seconds, their_seconds = (Series(tool.seconds for tool in runs) for runs in (ours, theirs))
        peak, their_peak = (Series(tool.peak_megabytes for tool in runs) for runs in (ours, theirs))
        title = f"{count:,} function{'s' if count > 1 else ''}"
        report.show(f"{title}: btprof", seconds, "s", at_most=0.25 if count == 5000 else None)
        report.show(f"{title}: time, btprof / bpftrace", seconds / their_seconds, "x",
                    at_most=0.5 if count <= 5000 else None)
        at_once = Series(tool.seconds for tool in ours_at_once)
        report.show(f"{title}, ended at once: btprof", at_once, "s")
        report.show(f"{title}, ended at once: time, btprof / bpftrace",
                    at_once / Series(tool.seconds for tool in theirs_at_once), "x")
        report.show(f"{title}: btprof's peak memory", peak, "MB")
        report.show(f"{title}: memory, btprof / bpftrace", peak / their_peak, "x",
                    at_most=0.5 if count == 1 else None)


def completed(*command: object) -> Process:
    with Process(*command) as process:
        return process.finish()


def seconds_of(output: str, *command: object) -> Callable[[], float]:
    """Each run writes a new file: freeing the last one's pages is no part of the work."""
    def measure() -> float:
        Path(output).unlink(missing_ok=True)
        return completed("sh", "-c", 'exec "$@" >"$0"', output, *command).seconds
    return measure


def record_with_uftrace(program: Path, arguments: Iterable[int]) -> Path:
    """uftrace loads its own library into the program, so both run inside the Debian 13 root."""
    inside = PEERS / "tmp" / Path.cwd().name
    inside.mkdir()
    try:
        shutil.copy(program, inside)
        run("unshare", "--mount", "sh", "-c",
            'mount -t proc proc "$0/proc" && mount -t tmpfs tmpfs "$0/dev/shm" && exec "$@"', PEERS,
            "unshare", "--root", PEERS, "--wd", "/" / inside.relative_to(PEERS),
            "uftrace", "record", "--no-libcall", "--no-event", f"./{program.name}", *arguments)
        return Path(shutil.move(inside / "uftrace.data", "uftrace.data"))
    finally:
        shutil.rmtree(inside)


def captures(report: Report) -> None:
    """Size of a capture and speed of its replay, beside uftrace"""
    calls = 2_000_000
    program = build("tree.c", "tree", "-O0")
    small, large = (completed(BTPROF, "-f", "step_*", "-o", name, "--", program, count, CORES)
                    for name, count in (("small.btprof", calls), ("large.btprof", 10 * calls)))
    data = record_with_uftrace(build("tree.c", "tree-pg", "-O0", "-pg"), (calls, CORES))
    report.show("bytes a call", Path("small.btprof").stat().st_size / calls, at_most=8)
    report.show("bytes a call, uftrace",
                sum(file.stat().st_size for file in data.glob("*.dat")) / calls)

    uftrace = peer("usr/bin/uftrace")
    table, their_table, json, their_json = in_turn(
        5, seconds_of("table", BTPROF, "report", "small.btprof"),
        seconds_of("table", *uftrace, "report", "--no-pager"),
        seconds_of("json", BTPROF, "report", "small.btprof", "-o", "json:-"),
        seconds_of("json", *uftrace, "dump", "--chrome", "--no-pager"))
    report.show("report: btprof", table, "s")
    report.show("report: uftrace / btprof", their_table / table, "x", at_least=2)
    report.show("trace JSON: btprof", json, "s")
    report.show("trace JSON: uftrace / btprof", their_json / json, "x", at_least=4)

    short = completed(BTPROF, "report", "small.btprof")
    long = [completed(BTPROF, "report", "large.btprof") for _ in range(3)]
    report.show("replay, million calls a second of CPU",
                Series(10 * calls / replay.cpu_seconds / 1e6 for replay in long), at_least=10)
    completed(BTPROF, "-f", "step_*", "-o", "wide.btprof", "--", build("wide.c", "wide", "-O0"),
              2 * calls)
    report.show("the same, with calls spread over 4,096 functions",
                Series(2 * calls / completed(BTPROF, "report", "wide.btprof").cpu_seconds / 1e6
                       for _ in range(3)), at_least=10)
    report.show("memory for ten times the calls: recording",
                large.peak_megabytes / small.peak_megabytes, "x", at_most=1.05)
    report.show("memory for ten times the calls: report",
                long[0].peak_megabytes / short.peak_megabytes, "x", at_most=1.05)


def long_run(report: Report) -> None:
    """Resident memory over ten minutes of tracing one busy function (not run by default)"""
    def resident_after(seconds: int) -> float:
        while time.monotonic() < tool.began + seconds:
            workload.work()
        return tool.resident_megabytes()

    with entries("push", 100_000) as workload, trace(workload, "push", "-o", "long.btprof") as tool:
        early, late = resident_after(30), resident_after(600)
        tool.interrupt()
    report.show("after 30 s", early, "MB")
    report.show("after 10 min / after 30 s", late / early, "x", at_most=1.05)
