"""The sampling profiler beside perf, and Python beside py-spy."""
import ctypes
import math
import mmap
import os
import re
import statistics
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Callable, Optional

from calls import entries
from figures import Report, Series, in_turn
from processes import PROGRAMS, Broken, Process, Workload, build, run
from servers import Nginx, Redis
from tools import (BTPROF, LIVE, PY_SPY, empty_probes, perf_record, py_spy, read_table, record,
                   trace)

Stacks = Counter[tuple[str, ...]]
Tool = Callable[[Workload], Process]
TURNS = 40
PIDFD_GETFD = 438
RING_BUFFER_TYPE = 27


def read_folded(path: str) -> Stacks:
    stacks: Stacks = Counter()
    for line in Path(path).read_text().splitlines():
        frames, _, count = line.rpartition(" ")
        stacks[tuple(frames.split(";"))] += int(count)
    return stacks


def read_perf() -> Stacks:
    script = run("perf", "script", "-i", "perf.data", "--no-inline", "-F", "ip,sym")
    return Counter(tuple(line.split(maxsplit=1)[-1] for line in lines.splitlines()[::-1] if line)
                   for lines in script.split("\n\n") if lines.strip())


def whole_share(stacks: Stacks) -> float:
    """The percentage of samples that reach the C library's start of the main thread or another."""
    whole = sum(count for stack, count in stacks.items()
                if any("libc_start_main" in frame or "clone" in frame for frame in stack[:3]))
    return 100 * whole / stacks.total()


def disagreement(ours: Stacks, theirs: Stacks, name_of: Callable[[str], str]) -> float:
    """The largest gap, in standard errors, between the self shares of the peer's top functions."""
    def by_leaf(stacks: Stacks) -> Counter[str]:
        leaves: Counter[str] = Counter()
        for stack, count in stacks.items():
            leaves[name_of(stack[-1])] += count
        return leaves

    def gap(name: str) -> float:
        pooled = (left[name] + right[name]) / (ours.total() + theirs.total())
        error = math.sqrt(pooled * (1 - pooled) * (1 / ours.total() + 1 / theirs.total()))
        return abs(left[name] / ours.total() - right[name] / theirs.total()) / error

    left, right = by_leaf(ours), by_leaf(theirs)
    # The tools choose differently among a function's aliases, and in what has no name.
    return max(map(gap, [name for name, _ in right.most_common() if name in left][:5]))


def ring_bytes(btprof: Process) -> int:
    """All that the kernel has written to btprof's rings, from their producer positions."""
    process = os.pidfd_open(btprof.pid)
    positions = {}
    for entry in Path(f"/proc/{btprof.pid}/fdinfo").iterdir():
        facts = dict(re.findall(r"(\w+):\t(.*)", entry.read_text()))
        if facts.get("map_type") == str(RING_BUFFER_TYPE):
            ring = ctypes.CDLL(None).syscall(PIDFD_GETFD, process, int(entry.name), 0)
            with mmap.mmap(ring, mmap.PAGESIZE, prot=mmap.PROT_READ, offset=mmap.PAGESIZE) as page:
                positions[facts["map_id"]] = int.from_bytes(page[:8], "little")
            os.close(ring)
    os.close(process)
    return sum(positions.values())


def keep_busy(workload: Workload, seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        workload.work()


def times_beside_unwatched(start: Callable[[], Workload], *tools: Tool) -> list[Series]:
    """Time under each tool over time under none.

    The machine drifts by more than sampling costs. So copies of the workload, one under each tool,
    take short turns; and since no two copies are quite as fast, each tool has each copy in a round.
    """
    def one_seating(seated: list[Workload]) -> list[float]:
        with ExitStack() as running:
            started = [running.enter_context(tool(copy)) for tool, copy in zip(tools, seated[1:])]
            in_turn(TURNS // 8, *(copy.work for copy in seated))
            plain, *watched = in_turn(TURNS, *(copy.work for copy in seated))
            for tool in started:
                tool.interrupt()
        return [(times / plain).median for times in watched]

    def one_round() -> list[float]:
        seatings = [one_seating(copies[n:] + copies[:n]) for n in range(len(copies))]
        return [statistics.geometric_mean(ratios) for ratios in zip(*seatings)]

    with ExitStack() as stack:
        copies = [stack.enter_context(start()) for _ in range(len(tools) + 1)]
        rounds = [one_round() for _ in range(3)]
    return [Series(ratios) for ratios in zip(*rounds)]


def show_slowdown(report: Report, title: str, start: Callable[[], Workload], peer_name: str,
                  ours: Tool, theirs: Tool, floor: Optional[Tool] = None) -> None:
    under_ours, under_theirs, *least = times_beside_unwatched(
        start, ours, theirs, *([floor] if floor else []))
    report.show(f"{title}: slowdown", (under_ours - 1) * 100, "%", at_most=2)
    for series in least:
        report.show(f"{title}: slowdown by the timer alone", (series - 1) * 100, "%")
    report.show(f"{title}: slowdown under {peer_name}", (under_theirs - 1) * 100, "%")
    report.show(f"{title}: slowdown less that under {peer_name}", (under_ours - under_theirs) * 100,
                "%", at_most=0)


def beside_perf(report: Report, title: str, workload: Workload) -> None:
    # At once, since a server's profile changes from one second to the next.
    with record(workload, "-F", 999, "-o", "ours.folded") as tool, perf_record(workload) as perf:
        keep_busy(workload, 3)
        written = ring_bytes(tool)
        tool.interrupt()
        perf.interrupt()
    ours, theirs = read_folded("ours.folded"), read_perf()
    report.show(f"{title}: whole stacks", whole_share(ours), "%", at_least=99)
    report.show(f"{title}: whole stacks, perf", whole_share(theirs), "%")
    report.show(f"{title}: top shares against perf's, standard errors",
                disagreement(ours, theirs, lambda name: name.split("(")[0]), at_most=3)
    report.show(f"{title}: bytes a sample, perf / btprof",
                Path("perf.data").stat().st_size / theirs.total() / (written / ours.total()), "x",
                at_least=20)


def stacks(report: Report) -> None:
    """Sampling at 999 Hz beside perf record --call-graph dwarf"""
    database = build("database.c", "database", "-lsqlite3")
    # With DWARF btprof would name inlined functions, which perf is told not to: it is too slow.
    words = build("words.cc", "words", "-g0")
    starters: dict[str, Callable[[], Workload]] = {
        "sqlite3": lambda: Workload(database, count=10_000),
        "redis": lambda: Redis(16_000),
        "nginx": lambda: Nginx(1500),
        "C++": lambda: Workload(words, count=30_000),
    }
    for title, start in starters.items():
        with start() as workload:
            beside_perf(report, title, workload)
        show_slowdown(report, title, start, "perf", lambda copy: record(copy, "-F", 999),
                      perf_record, lambda copy: perf_record(copy, stacks=False))


def show_first_sample(report: Report, title: str, target: Process, limit: float) -> None:
    """A run that samples for 50 ms has had its first sample 50 ms after going live."""
    seconds = []
    for _ in range(3):
        with record(target, "-F", 999, "-d", "50ms", "-o", "first.folded") as tool:
            seconds.append(time.monotonic() - tool.began + 0.05)
            tool.finish()
    first = read_folded("first.folded")
    if not first:
        raise Broken(f"{title} gave no sample")
    report.show(f"{title}: first sample, at the latest", Series(seconds), "s", at_most=limit)
    report.show(f"{title}: whole stacks in the first 50 ms", whole_share(first), "%")


def first_sample(report: Report) -> None:
    """Time to the first sample, and memory with 200 processes"""
    with Redis(1000) as redis, redis.full_load():
        show_first_sample(report, "redis", redis, 0.3)
    Path("large.c").write_text("".join(
        f"int f{n}(int *a, int n) {{ int s = 0; while (n--) s += a[n] * {n}; return s; }}\n"
        for n in range(20_000)))
    with Process("clang", "-O3", "-S", "-o", "/dev/null", "large.c") as clang:
        time.sleep(0.5)
        show_first_sample(report, "clang with libLLVM", clang, 2)

    waiting = (["cat"], ["bash"], ["sqlite3"], ["/usr/bin/python3"], ["perl"],
               ["clang", "-x", "c", "-fsyntax-only", "-"], [build("words.cc", "words")],
               [build("records.go", "records")])
    with ExitStack() as started:
        pids = [started.enter_context(Process(*waiting[n % len(waiting)])).pid for n in range(200)]
        time.sleep(1)
        with Process(BTPROF, "-p", ",".join(map(str, pids))).wait_for(LIVE) as tool:
            time.sleep(1)
            maps = sum(int(line.split()[1]) for entry in Path(f"/proc/{tool.pid}/fdinfo").iterdir()
                       for line in entry.read_text().splitlines() if line.startswith("memlock:"))
            tool.interrupt()
    report.show("200 processes: peak resident memory", tool.peak_megabytes, "MB", at_most=250)
    report.show("200 processes: BPF maps, at most", maps / 2**20, "MB")


def waits(report: Report) -> None:
    """--waits on requests that compute for 5 ms, sleep for 3 and wait 2 for a lock"""
    with Workload(build("phases.c", "phases"), count=100) as workload:
        trace(workload, "request", "--waits", "-o", "waits.csv").during(workload.work)
    row = read_table("waits.csv")["request"]
    report.show("waiting, of a true 50%", 100 * int(row["wait_ns"]) / int(row["total_ns"]), "%",
                at_least=47.5, at_most=52.5)


def interpreter(work: str, count: int) -> Workload:
    return Workload(os.environ.get("PYTHON", "/usr/bin/python3"), PROGRAMS / "interpreted.py", work,
                    count=count)


def python(report: Report) -> None:
    """Python (set PYTHON to choose one): a traced call, and sampling at 499 Hz beside py-spy"""
    count = 50_000
    with interpreter("calls", count) as workload, entries("mov_only", count) as native:
        plain, ours, stepped = in_turn(
            5, workload.cost, lambda: workload.cost_under(trace(workload, "py:leaf")),
            lambda: native.cost_under(
                empty_probes(native, Path("mov_only").resolve(), "mov_only", "uprobe")))
    report.show("a traced call", (ours - plain) / count, "ns")
    report.show("a traced call / two single-stepped probes", (ours - plain) / (stepped * 2), "x",
                at_most=0.5)

    if not PY_SPY.exists():
        raise Broken("py-spy comes from conda-forge: put micromamba or conda on PATH")
    with interpreter("compare", 10) as workload:
        with record(workload, "-F", 499, "-o", "ours.folded") as tool:
            keep_busy(workload, 4)
            tool.interrupt()
        with py_spy(workload) as tool:
            keep_busy(workload, 4)
            tool.interrupt()
        in_python: Stacks = Counter()
        for stack, samples in read_folded("ours.folded").items():
            frames = [name for name in stack if re.match(r"(difflib|random|interpreted)\.", name)]
            in_python[tuple(frames) or stack] += samples
        report.show("top shares against py-spy's, standard errors",
                    disagreement(in_python, read_folded("py-spy.folded"),
                                 lambda name: name.split(" (")[0].split(".")[-1]), at_most=3)
    show_slowdown(report, "sampling", lambda: interpreter("compare", 6), "py-spy --native",
                  lambda copy: record(copy, "-F", 499), lambda copy: py_spy(copy, "--native"))
