"""--waits splits time into running, waiting for a CPU, and blocked."""
import os
import time
from pathlib import Path

import pytest

from folded import CUT, Folded
from harness import EMULATED, Background, Recording, Table, btprof, checked
from puppet import cgroup

STEPS = "compute,doze,contend,receive"
KINDS = {"doze": "sleep_ns", "contend": "lock_ns", "receive": "io_ns"}


@pytest.fixture
def program(build):
    return build("known_waits.c", "-fno-optimize-sibling-calls")


def own_clocks(output):
    """The wall and CPU time that the program measured for each step."""
    return {name: (int(wall), int(cpu)) for name, wall, cpu in map(str.split, output.splitlines())}


@pytest.mark.timing
@pytest.mark.parametrize("arguments", [(), ("fork",)])
def test_traced_time_is_split_within_5_percent(program, arguments):
    done = btprof("-q", "--waits", "-f", STEPS, "-o", "out.csv", "--", program, *arguments)
    table, clocks = Table("out.csv"), own_clocks(done.stdout)
    for name, (wall, cpu) in clocks.items():
        row = table[name]
        blocked = row[KINDS[name]] if name in KINDS else 0
        assert blocked + row["runnable_ns"] == pytest.approx(wall - cpu, abs=wall / 20), row
        assert row["running_ns"] == pytest.approx(cpu, abs=wall / 20), row
    assert table["doze"]["sleep_ns"] == pytest.approx(300e6, rel=0.05)


@pytest.mark.timing
def test_waiting_for_a_cpu_is_not_blocking(program):
    one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)))
    with Background(*one_cpu, "sh", "-c", "while :; do :; done"):
        done = btprof("-q", "--waits", "-o", "out.csv", "--", *one_cpu, program)
    wall, cpu = own_clocks(done.stdout)["compute"]
    row = Table("out.csv")["compute"]
    assert wall > 1.3 * cpu
    assert row["runnable_ns"] == pytest.approx(wall - cpu, abs=wall / 20)
    assert row["wait_ns"] - row["runnable_ns"] < wall / 20


@pytest.mark.timing
def test_a_wait_inside_a_brief_call_is_not_probe_cost_too(build):
    one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)))
    program = build("cases/probe_cost.c")
    with Background(*one_cpu, "sh", "-c", "while :; do :; done"):
        btprof("--waits", "-f", f"{program}:parent,{program}:child", "-o", "out.csv", "--",
               *one_cpu, program)
    parent = Table("out.csv")["parent"]
    assert 0 < parent["runnable_ns"] < parent["wait_ns"] < 1.2 * parent["total_ns"]


@pytest.mark.arm64
def test_off_cpu_stacks_and_their_kinds(program):
    btprof("--waits", "-F", 0, "--cost", "wait", "-o", "out.folded", "-o", "out.csv", "--", program)
    stacks, table = Folded("out.folded"), Table("out.csv")
    for name, column in KINDS.items():
        assert stacks.weight("_start", "...", "main", "...", name, "...", "__schedule") > 0, stacks
        assert table[name][column] == max(table[name][other] or 0 for other in KINDS.values()) > 0
    assert stacks.share(CUT) < 0.01, stacks


@pytest.mark.arm64
def test_wait_that_outlasts_the_run_on_both_sides(program):
    with Background(program, "hang") as target:
        target.read_line()
        time.sleep(0.2)
        with Recording("--waits", "--cost", "wait", "-o", "out.folded", "-o", "out.csv", "-p",
                       target.pid, "-d", "1s") as recording:
            began = time.monotonic()
            assert recording.finish().returncode == 0
            elapsed = time.monotonic() - began
    assert 0.95 <= Table("out.csv")["contend"]["lock_ns"] / 1e9 <= elapsed + 0.5
    stacks = Folded("out.folded")
    assert stacks.share("_start", "...", "main", "hang", "contend", "...", "do_futex") == 1, stacks


def test_other_processes_are_left_out(program):
    with Background(program):
        btprof("--waits", "-o", "out.csv", "--", "sleep", 0.5)
    table = Table("out.csv")
    assert not table.named("doze") and max(row["sleep_ns"] or 0 for row in table.rows) > 450e6


def test_process_that_joins_a_cgroup(program):
    with cgroup() as group, Recording("--waits", "--cgroup", group, "-o", "out.csv") as recording:
        member = checked("sh", "-c", f"echo $$ > {group}/cgroup.procs && exec {program}")
        checked(program)
        recording.stop()
    wall, _ = own_clocks(member.stdout)["doze"]
    assert (0 if EMULATED else 0.28e9) < Table("out.csv")["doze"]["sleep_ns"] <= wall


@pytest.mark.timing
def test_each_window_gets_its_part_of_a_long_wait(program):
    with Background(program, "hang") as target:
        target.read_line()
        btprof("--waits", "--every", "500ms", "-d", "1500ms", "-o", "out.csv", "-p", target.pid)
    parts = [Table(path).total("contend", "lock_ns") for path in Path().glob("out*.csv")]
    assert len(parts) >= 2 and all(part < 1.2e9 for part in parts)
    assert sum(parts) == pytest.approx(1.5e9, rel=0.3)


def test_being_held_for_probes_is_no_wait(program):
    btprof("--waits", "-f", STEPS, "--cost", "wait", "-o", "out.folded", "--", program)
    stacks = Folded("out.folded")
    assert stacks.weight("ptrace_stop") == 0 < stacks.weight("doze"), stacks


def test_thread_preempted_inside_a_probe_keeps_its_stack(build):
    one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)))
    program = build("probed_work.c")
    with Background(*one_cpu, "sh", "-c", "while :; do :; done"):
        btprof("--waits", "-f", f"{program}:probed", "--cost", "wait", "-o", "out.folded", "--",
               *one_cpu, program, 40000)
    stacks = Folded("out.folded")
    assert stacks.share(CUT) < 0.03 < stacks.share("main", "probed"), stacks
