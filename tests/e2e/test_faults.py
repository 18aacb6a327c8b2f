"""Damaged files and scarce resources end in a right result or a clear error, and harm no target."""
import os
import random
import resource
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness import BTPROF, Recording, Table, btprof, checked, run, wait_until
from puppet import Puppet, cgroup, move

MEMORY_CAP = 2 << 30


@pytest.fixture
def program(build):
    return build("puppet.c")


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


def held_by(pid):
    """The names of all that a process has open or mapped."""
    return run("ls", "-l", f"/proc/{pid}/fd").stdout + Path(f"/proc/{pid}/maps").read_text()


@pytest.mark.kernel_independent
def test_more_programs_than_file_descriptors(program):
    copies = [shutil.copy(program, f"copy-{number}") for number in range(250)]
    script = 'for round in 1 2; do for copy; do ./$copy "call 3"; sleep 0.005; done; done'
    btprof("-f", "work", "-F", 0, "-o", "out.csv", "--", "sh", "-c", script, "sh", *copies,
           preexec_fn=limit(resource.RLIMIT_NOFILE, 200))
    assert Table("out.csv").total("work", "calls") == 2 * 250 * 3


def test_deleted_program_is_let_go(program):
    with cgroup() as service, Recording("--cgroup", service, "-o", "out.csv") as recording:
        with Puppet(shutil.copy(program, "./short-lived")) as puppet:
            move(puppet.pid, service)
            puppet.do("spin 200")
            wait_until(lambda: "short-lived" in held_by(recording.pid))
        os.remove("short-lived")
        wait_until(lambda: "short-lived" not in held_by(recording.pid))
        recording.stop()
    assert Table("out.csv")["spin"]["samples"] > 0


def test_ended_container_is_let_go(program):
    os.mkdir("volume")
    script = f"""echo $$ >$0/cgroup.procs && mount -t tmpfs none volume &&
                 cp {program} volume/contained && volume/contained 'spin 200' && sleep 4 &&
                 echo 0 && read line"""
    with cgroup() as service, Recording("--cgroup", service, "-o", "out.csv") as recording:
        with Puppet("unshare", "--mount", "sh", "-c", script, service) as container:
            assert container.read_line() == "0\n"
            assert "contained" in held_by(recording.pid)
        wait_until(lambda: "contained" not in held_by(recording.pid))
        wait_until(lambda: " -> /\n" not in held_by(recording.pid))
        recording.stop()
    assert Table("out.csv")["spin"]["samples"] > 0


def damaged(data, seed, start=0):
    """Cuts the bytes, or overwrites some, at or after start."""
    chance = random.Random(seed)
    if seed % 4 == 0:
        return data[:chance.randrange(start, len(data))]
    data = bytearray(data)
    for _ in range(chance.choice((1, 10, 200))):
        data[chance.randrange(start, len(data))] = chance.choice((0, 255, chance.randrange(256)))
    return data


def assert_result_or_clear_error(*arguments):
    done = run(BTPROF, *arguments, preexec_fn=limit(resource.RLIMIT_AS, MEMORY_CAP), timeout=20)
    assert done.returncode in (0, 1), done.stderr
    assert done.returncode == 0 or done.stderr.splitlines()[-1].startswith("btprof: ")
    return done


@pytest.mark.kernel_independent
def test_damaged_elf_file_is_listed_or_refused(program):
    statuses = set()
    for seed in range(120):
        Path("damaged").write_bytes(damaged(program.read_bytes(), seed))
        statuses.add(assert_result_or_clear_error("list", "damaged").returncode)
    assert statuses == {0, 1}


def end_of_segments(elf):
    table, = struct.unpack_from("<Q", elf, 32)
    count, = struct.unpack_from("<H", elf, 56)
    segments = struct.iter_unpack("<8xQ16xQ16x", elf[table:table + 56 * count])
    return max(offset + size for offset, size in segments)


@pytest.mark.kernel_independent
def test_program_with_damaged_debug_information_is_counted(program):
    """The symbol table is left alone: the kernel cannot tell a wrong address from a right one."""
    elf = program.read_bytes()
    symbols = int(next(line for line in checked("readelf", "-SW", program).stdout.splitlines()
                       if " .symtab " in line).partition("SYMTAB")[2].split()[1], 16)
    for seed in (1, 2, 3, 5, 6, 7, 9, 10, 11):
        copy = Path(f"damaged-{seed}").resolve()
        copy.write_bytes(damaged(elf[:symbols], seed, end_of_segments(elf)) + elf[symbols:])
        copy.chmod(0o755)
        done = btprof("-f", "work", "--args", "--stacks", "-o", "out.csv", "-o", "out.html", "--",
                      copy, "call 7", "spin 20", preexec_fn=limit(resource.RLIMIT_AS, MEMORY_CAP))
        assert done.stdout.startswith("0\n0\n")
        assert sum(row["calls"] or 0 for row in Table("out.csv").rows) == 7


@pytest.mark.kernel_independent
def test_damaged_capture_never_gives_more_than_was_recorded(program):
    btprof("-f", "work", "-o", "run.btprof", "--", program, "call 5000", "spin 300", "call 5000")
    capture = Path("run.btprof").read_bytes()
    for seed in range(60):
        Path("damaged.btprof").write_bytes(damaged(capture, seed))
        done = assert_result_or_clear_error("report", "damaged.btprof", "-o", "out.csv")
        if done.returncode == 0 and (calls := Table("out.csv").total("work", "calls")) != 10000:
            assert calls < 10000 and ("cut short" in done.stderr or "damaged" in done.stderr)


@pytest.mark.kernel_independent
def test_hostile_names_stay_text_in_a_terminal_and_a_spreadsheet(program):
    name = os.fsdecode(b'=1+"\x1b[2J\xff\r')
    checked("objcopy", "--strip-debug", "--redefine-sym", f"work={name}", program, name)
    views = ("--tree", "--hist", "--per-thread", "--slow", "1ns")
    for arguments in (("-f", "*1+*", *views, "-o", "run.btprof", "-o", "out.csv", "--",
                       f"./{name}", "call 3", "spin 50"),
                      ("report", "run.btprof", *views),
                      ("compare", "run.btprof", "run.btprof"),
                      ("list", f"./{name}")):
        shown = subprocess.run([BTPROF, *arguments], check=True, stdout=subprocess.PIPE,
                               stderr=subprocess.STDOUT).stdout.decode()
        assert '=1+"\\x1b[2J\\xff\\x0d' in shown
        assert shown.replace("\n", "").isprintable()
    row, = (row for row in Table("out.csv").rows if row["calls"] == 3)
    assert row["function"].endswith('=1+"\\x1b[2J\\xff\\x0d')
    assert not any(str(cell).startswith("=") for cell in row.values())


def test_command_goes_on_when_a_stopped_btprof_does(program):
    with Recording("-f", "work", "-o", "out.csv", "--", program) as recording:
        assert recording.read_line() == "0\n"
        recording.process.send_signal(signal.SIGSTOP)
        recording.send_line("call 5")
        assert recording.read_line() == "0\n"
        recording.send_line("storm 20")
        recording.process.send_signal(signal.SIGCONT)
        assert recording.read_line() == "0\n"
        assert recording.finish().returncode == 0
    assert Table("out.csv")["work"]["calls"] == 25


def test_more_threads_than_file_descriptors(program):
    few = limit(resource.RLIMIT_NOFILE, 256)
    with cgroup() as service, Puppet(program) as puppet:
        move(puppet.pid, service)
        puppet.do("park 500")
        done = run(BTPROF, "-p", puppet.pid, "-d", "50ms", preexec_fn=few)
        assert done.returncode == 1 and "use --cgroup" in done.stderr
        with Recording("--cgroup", service, "-f", "work", "-o", "out.csv",
                       preexec_fn=few) as recording:
            puppet.do("unpark")
            recording.stop()
    assert Table("out.csv")["work"]["calls"] == 500
