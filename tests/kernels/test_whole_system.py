"""-a reaches every process of the machine."""
import time
from pathlib import Path

import pytest

from harness import Background, Recording, Table, btprof, checked, compile_program

pytestmark = pytest.mark.arm64


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program("bystander.c", tmp_path_factory.mktemp("program") / "bystander")


def started(*command):
    process = Background(*command)
    assert process.read_line() == "ready\n"
    return process


def count(process, calls):
    process.send_line(str(calls))
    return int(process.read_line())


def stacks_through(function):
    lines = Path("all.folded").read_text().splitlines()
    return [line for line in lines if function in line.rpartition(" ")[0].split(";")]


def test_sampling_gives_whole_stacks_of_a_process_that_was_not_named(program):
    with started(program, "spin"):
        btprof("-a", "-d", "3s", "-o", "all.folded", "-o", "all.csv")
    assert Table("all.csv")["spin"]["self_samples"] >= 20
    whole = [line for line in stacks_through("spin") if "_start;" in line and ";main;spin" in line]
    assert sum(int(line.split()[-1]) for line in whole) >= 20


def test_sampling_sees_a_process_that_starts_and_ends_meanwhile(program):
    with Recording("-a", "-o", "all.csv") as recording:
        with started(program, "spin"):
            time.sleep(2)
        recording.stop()
    assert Table("all.csv")["spin"]["self_samples"] >= 10


def test_calls_are_counted_in_every_process_old_and_new(program):
    with started(program) as first, started(program) as second:
        with Recording("-a", "-f", f"{program}:counted", "-o", "all.csv") as recording:
            assert (count(first, 300), count(second, 40)) == (300, 40)
            with started(program) as late:
                assert count(late, 5) == 5
            recording.stop()
        assert count(first, 1) == 301
    assert Table("all.csv")["counted"]["calls"] == 345


def test_a_library_is_found_by_its_short_name():
    with Recording("-a", "-F", "0", "-f", "libc:getppid", "-o", "all.csv") as recording:
        checked("python3", "-c", "import os\nfor _ in range(700): os.getppid()")
        recording.stop()
    assert Table("all.csv")["getppid"]["calls"] == 700


def test_waits_show_where_a_process_sleeps(program):
    with started(program, "nap"):
        btprof("-a", "--waits", "-d", "3s", "-o", "all.csv")
    assert 1e9 < Table("all.csv")["nap"]["wait_ns"] < 10e9
