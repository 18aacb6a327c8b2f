"""btprof and its peers, each started on one process and returned once it is recording."""
import csv
import os
import time
from pathlib import Path

from processes import Process

BTPROF = Path(os.environ["BTPROF"])
PEERS = Path(os.environ["BTPROF_PEERS"])
PY_SPY = Path(os.environ["BTPROF_TOOLS"]) / "py-spy/bin/py-spy"
PEER_LIBRARIES = PEERS / "usr/lib/x86_64-linux-gnu"
PEER_LOADER = PEER_LIBRARIES / "ld-linux-x86-64.so.2"
LIVE = "btprof: (tracing|sampling)"


def peer(program: str) -> list[object]:
    """Runs a program of the Debian 13 root with no chroot, so that it sees the host's paths."""
    return [PEER_LOADER, "--library-path", PEER_LIBRARIES, PEERS / program]


def record(target: Process, *options: object) -> Process:
    return Process(BTPROF, "-p", target.pid, *options).wait_for(LIVE)


def trace(target: Process, functions: str, *options: object) -> Process:
    return record(target, "-f", functions, *options)


def read_table(path: str) -> dict[str, dict[str, str]]:
    with open(path, newline="") as file:
        return {row["function"]: row for row in csv.DictReader(file)}


def bpftrace(target: Process, script: str) -> Process:
    ready = "__BPFTRACE_NOTIFY_PROBES_ATTACHED"
    settings = {ready: "1", "BPFTRACE_MAX_PROBES": "200000", "BPFTRACE_CPP_DEMANGLE": "0"}
    return Process(*peer("usr/bin/bpftrace"), "-p", target.pid, "-e", script,
                   environment=settings).wait_for(ready)


def bpftrace_latency(target: Process, file: Path, symbol: str) -> Process:
    """The usual script: a start time by thread, and a histogram of durations."""
    return bpftrace(target, f"""
        uprobe:{file}:"{symbol}" {{ @start[tid] = nsecs; }}
        uretprobe:{file}:"{symbol}" /@start[tid]/ {{
            @ns = hist(nsecs - @start[tid]); delete(@start, tid); }}""")


def empty_probes(target: Process, file: Path, symbol: str, *kinds: str) -> Process:
    """What the kernel alone costs."""
    return bpftrace(target, " ".join(f"{kind}:{file}:{symbol} {{}}" for kind in kinds))


def perf_record(target: Process, stacks: bool = True) -> Process:
    data = Path("perf.data" if stacks else "ticks.data")
    data.unlink(missing_ok=True)
    os.mkfifo("control")
    control = os.open("control", os.O_RDWR)
    os.write(control, b"enable\n")
    try:
        return Process("perf", "record", "-e", "cpu-clock", "-F", 999, "-o", data,
                       *(["--call-graph", "dwarf"] if stacks else []), "--no-buildid",
                       "--no-bpf-event", "-p", target.pid, "-D", -1, "--control",
                       "fifo:control").wait_for("Events enabled")
    finally:
        os.close(control)
        os.unlink("control")


def memleak(target: Process) -> Process:
    tool = Process("stdbuf", "-oL", *peer("usr/sbin/memleak-libbpf"), "-p", target.pid, 3600)
    return tool.wait_for("Tracing outstanding")


def py_spy(target: Process, *options: object) -> Process:
    tool = Process(PY_SPY, "record", "-p", target.pid, "-r", 499, "-f", "raw", "--function",
                   "-o", "py-spy.folded", *options).wait_for("Sampling process")
    time.sleep(0.1)  # its Ctrl-C handler comes after that line
    return tool
