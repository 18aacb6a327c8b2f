"""What tracing adds to a call, and how true the times are afterwards."""
import os
import re
import time
from functools import partial
from pathlib import Path

from figures import Report, Series, geometric_mean, in_turn
from processes import Broken, Process, Workload, build, run
from servers import Redis
from tools import (BTPROF, PEER_LIBRARIES, PEER_LOADER, bpftrace_latency, empty_probes, memleak,
                   read_table, record, trace)

CORES = len(os.sched_getaffinity(0))
SAMPLED_FUNCTIONS = 8
MANGLED = r"_Z\w+"


def entries(name: str, count: int, threads: int = 1) -> Workload:
    return Workload(build("entries.c", name, f"-DENTRY={name}"), threads, count=count)


def added_costs(workload: Workload, file: Path, symbol: str, calls: float,
                rounds: int) -> tuple[Series, Series]:
    """ns added to each call by btprof and by bpftrace."""
    plain, ours, theirs = in_turn(
        rounds, workload.cost,
        lambda: workload.cost_under(trace(workload, f"{file}:{symbol}")),
        lambda: workload.cost_under(bpftrace_latency(workload, file, symbol)))
    return (ours - plain) / calls, (theirs - plain) / calls


def call_cost(report: Report) -> None:
    """Cost of a call by the function's first instructions"""
    count = 30_000
    for name in ("push", "endbr64_push", "mov_test_jcc"):
        file = Path(name).resolve()
        with entries(name, count) as workload, entries("nop", count) as nop:
            ours, theirs, empty = (series / count for series in in_turn(
                7, lambda: workload.cost_under(trace(workload, name)),
                lambda: workload.cost_under(bpftrace_latency(workload, file, name)),
                lambda: nop.cost_under(
                    empty_probes(nop, Path("nop").resolve(), "nop", "uprobe", "uretprobe"))))
        report.show(f"{name}: btprof", ours, "ns")
        report.show(f"{name}: bpftrace / btprof", theirs / ours, "x",
                    at_least=None if name == "push" else 2.5)
        report.show(f"{name}: btprof / empty uprobe + uretprobe on a nop", ours / empty, "x",
                    at_most=1.15)


def busy_functions(workload: Workload, file: Path, pattern: str) -> dict[str, int]:
    """Calls by symbol, of the functions called often enough to time, and few enough to be quick."""
    table = run("nm", "--defined-only", *(["-D"] if ".so" in file.name else []), file)
    by_address = dict(re.findall(rf"^(\w+) [TtW] ({pattern})$", table, re.MULTILINE))
    symbols = sorted(by_address.values())
    # Aliases lead from the table's rows back to the symbols, which bpftrace needs.
    options = (f"-fs{index}={file}:{symbol}" for index, symbol in enumerate(symbols))
    record(workload, *options, "-o", "all.csv").during(workload.work)
    rows = read_table("all.csv")
    calls = {symbol: int(rows.get(f"s{index}", {}).get("calls") or 0)
             for index, symbol in enumerate(symbols)}
    return {symbol: count for symbol, count in calls.items()
            if workload.count <= count <= 4 * workload.count}


def compare_functions(report: Report, title: str, workload: Workload, file: Path,
                      calls: dict[str, int]) -> list[Series]:
    """bpftrace's cost over btprof's, for functions picked evenly from the alphabetical list."""
    if not calls:
        raise Broken(f"{title}: no function to measure")
    symbols = list(calls)
    ratios = []
    for symbol in symbols[::max(1, len(symbols) // SAMPLED_FUNCTIONS)][:SAMPLED_FUNCTIONS]:
        ours, theirs = added_costs(workload, file, symbol, calls[symbol], 3)
        # A round in which noise hid the whole cost says nothing.
        ours, theirs = (Series(value if value > 0 else series.median for value in series.values)
                        for series in (ours, theirs))
        ratios.append(theirs / ours)
        name = run("c++filt", "--no-params", symbol).strip().split(">::")[-1][-28:]
        report.show(f"  {name} ({ours.median:,.0f} ns): bpftrace / btprof", ratios[-1], "x")
    return ratios


def real_functions(report: Report) -> None:
    """Cost of a call over functions of libsqlite3 and redis"""
    debian_13 = [f"-Wl,--dynamic-linker={PEER_LOADER},--disable-new-dtags,-rpath={PEER_LIBRARIES}"]
    builds: dict[str, list[str]] = {"Debian 13's libsqlite3, -fcf-protection": debian_13,
                                    "this machine's libsqlite3": []}
    for title, flags in builds.items():
        with Workload(build("database.c", "database", "-lsqlite3", *flags), count=3000) as workload:
            maps = Path(f"/proc/{workload.pid}/maps").read_text().split()
            file = Path(next(word for word in maps if "libsqlite3" in word))
            calls = busy_functions(workload, file, r"sqlite3\w+")
            ratios = compare_functions(report, title, workload, file, calls)
        report.show(f"{title}: geometric mean", geometric_mean(ratios), "x",
                    at_least=2 if flags else None)
    with Redis(20_000) as redis:
        calls = {"getCommand": 20_000, "processCommand": 40_000, "setCommand": 20_000}
        ratios = compare_functions(report, "redis", redis, Redis.FILE.resolve(), calls)
    report.show("redis: geometric mean", geometric_mean(ratios), "x")


def exit_probes(report: Report) -> None:
    """Cost of a call in C++ and Go, where uretprobes are unsafe"""
    for title, file, pattern, target in (
            ("C++, -fcf-protection", build("words.cc", "guarded", "-fcf-protection"), MANGLED, 1),
            ("C++", build("words.cc", "plain", "-fcf-protection=none"), MANGLED, None),
            ("Go", build("records.go", "records"), r"encoding/json\.\S+", None)):
        with Workload(file, count=3000) as workload:
            calls = busy_functions(workload, file, pattern)
            listed = {symbol: run(BTPROF, "list", "-p", workload.pid, f"{file}:{symbol}")
                      for symbol in calls}
            calls = {symbol: calls[symbol] for symbol in calls if "exit" in listed[symbol]}
            ratios = compare_functions(report, title, workload, file, calls)
        report.show(f"{title}: geometric mean", geometric_mean(ratios), "x")
        report.show(f"{title}: worst function", min(ratios, key=lambda ratio: ratio.median), "x",
                    at_least=target)


def share_of_machine(tool: Process, workload: Workload) -> float:
    before = tool.cpu_seconds_so_far()
    seconds = workload.work() / 1e9
    return 100 * (tool.cpu_seconds_so_far() - before) / seconds / CORES


def flat_out(report: Report, title: str, workload: Workload, function: str) -> None:
    workload.count = 1_000_000 * CORES
    with trace(workload, function, "-o", "threads.csv") as tool:
        workload.work()  # its first samples make btprof read the C library's symbols
        shares = Series(share_of_machine(tool, workload) for _ in range(3))
        tool.interrupt()
    counted = int(read_table("threads.csv")[function]["calls"])
    report.show(f"{title}: calls lost", 4 * workload.count - counted, at_most=0)
    report.show(f"{title}: btprof's share of the machine", shares, "%", at_most=5)


def threads(report: Report) -> None:
    """All cores calling one function flat out, on few threads, on a thousand, and in Go"""
    file = Path("push").resolve()
    for count in (CORES, 1000):
        with entries("push", 100_000 * CORES, count) as workload:
            ours, theirs = added_costs(workload, file, "push", workload.count, 3)
            report.show(f"{count} threads: bpftrace / btprof", theirs / ours, "x")
            flat_out(report, f"{count} threads", workload, "push")
    with Workload(build("goroutines.go", "goroutines")) as workload:
        flat_out(report, f"{CORES} goroutines", workload, "main.push")


def traced_total(workload: Workload) -> float:
    trace(workload, "parent,child", "-o", "nested.csv").during(workload.work)
    return float(read_table("nested.csv")["parent"]["total_ns"])


def correction(report: Report) -> None:
    """Corrected cumulative time against the untraced truth"""
    program = build("nested.c", "nested")
    with Workload(program, 10**7, 1) as probe:
        steps_a_microsecond = 10**7 / (probe.work() / 1000)
    for microseconds, children in ((20, 1), (20, 5), (100, 20), (1000, 500)):
        with Workload(program, round(microseconds * steps_a_microsecond), children,
                      count=100_000 // microseconds) as workload:
            truth, measured = in_turn(5, workload.work, partial(traced_total, workload))
        report.show(f"{microseconds} us with {children} traced children: measured / true",
                    measured / truth, "x", at_least=0.9, at_most=1.1)


def budget(report: Report) -> None:
    """-f '*' on redis at full load, under the default budget"""
    def throughput() -> float:
        return redis.requests_a_second(1.5)

    def traced() -> float:
        tool = trace(redis, "*", "-o", "budget.csv")
        time.sleep(1)
        return tool.during(throughput)

    with Redis(1000) as redis, redis.full_load():
        plain, kept = in_turn(5, throughput, traced)
    report.show("throughput kept after the first second", kept / plain * 100, "%", at_least=85)
    report.show("functions with calls in the table",
                sum(1 for row in read_table("budget.csv").values() if row["calls"] not in "0"))


def heap(report: Report) -> None:
    """Cost of a malloc and free under --memory"""
    with Workload(build("heap.c", "heap"), count=20_000) as workload:
        plain, ours, theirs = in_turn(
            5, workload.cost,
            lambda: workload.cost_under(record(workload, "--memory")),
            lambda: workload.cost_under(memleak(workload)))
    report.show("btprof", (ours - plain) / workload.count, "ns")
    report.show("memleak / btprof", (theirs - plain) / (ours - plain), "x", at_least=2)
