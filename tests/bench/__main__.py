"""Runs the benchmarks named, or all but long-run. `make bench` sets up what this needs."""
import argparse
import os
import signal
import sys
import tempfile
import time

import calls
import footprint
import sampling
from figures import Report
from processes import Broken, run
from tools import BTPROF, peer

# A child's peak memory starts from this process's, so the parts that read it come first.
PARTS = {part.__name__.replace("_", "-"): part for part in (
    footprint.start_up, footprint.captures, sampling.first_sample, calls.call_cost,
    calls.real_functions, calls.exit_probes, calls.threads, calls.correction, calls.budget,
    calls.heap, sampling.stacks, sampling.waits, sampling.python, footprint.long_run)}


def run_part(name: str, report: Report) -> bool:
    print(f"\n{name}: {PARTS[name].__doc__}", flush=True)
    report.part = name
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="btprof-bench-") as folder:
        os.chdir(folder)
        try:
            PARTS[name](report)
        except Broken as reason:
            print(f"  BROKEN: {reason}")
            return False
    print(f"  ({time.monotonic() - began:.0f} s)")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench PARTS=", description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--list", action="store_true", help="name the parts")
    arguments = parser.parse_args()
    if arguments.list:
        print("\n".join(f"{name:<15} {part.__doc__}" for name, part in PARTS.items()))
        return 0
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part is named {', '.join(unknown)}: see --list")
    if os.geteuid():
        parser.error("the benchmarks load BPF programs: run them as root")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    for name in ("SUDO_UID", "SUDO_GID"):
        os.environ.pop(name, None)

    tools: list[list[object]] = [[BTPROF], peer("usr/bin/bpftrace"), peer("usr/bin/uftrace"),
                                 ["perf"]]
    versions = (run(*tool, "--version").split(" (")[0].strip() for tool in tools)
    print(f"{', '.join(versions)}; Linux {os.uname().release}, {calls.CORES} cores")
    print("Each figure is a median, with the range of its rounds.")
    report = Report()
    names = arguments.parts or [name for name in PARTS if name != "long-run"]
    broken = [name for name in names if not run_part(name, report)]
    print(f"\n{report.held} targets hold, {len(report.missed)} missed")
    for line in (*report.missed, *(f"{name}: could not be run" for name in broken)):
        print(f"  {line}")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
