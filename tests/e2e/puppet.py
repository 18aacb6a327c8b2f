"""Drives tests/programs/puppet.c, and gives tests cgroups of their own."""
import contextlib
import os
import tempfile
import time
from pathlib import Path

from harness import PATIENCE, Background, wait_until


class Puppet(Background):
    """A puppet that is ready for orders. The command may start it through other programs."""

    def __init__(self, *command, **options):
        super().__init__(*command, **options)
        assert self.read_line() == "0\n"

    def ask(self, order):
        self.send_line(order)
        return int(self.read_line())

    def do(self, *orders):
        for order in orders:
            assert self.ask(order) == 0, order


def settle():
    """Gives btprof time to probe a process or library that it cannot hold."""
    time.sleep(0.3 * PATIENCE)


def await_probes(pid, file):
    wait_until(lambda: has_breakpoints(pid, file))
    settle()


def has_breakpoints(pid, file):
    """Whether the process's code differs from the mapped file of that base name."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, access, offset, *_, path = line.split()
            if "x" in access and os.path.basename(path) == os.path.basename(file):
                start, end = (int(bound, 16) for bound in span.split("-"))
                expected = Path(path).read_bytes()[int(offset, 16):][:end - start]
                if os.pread(memory.fileno(), len(expected), start) != expected:
                    return True
    return False


def children_of(pid):
    def parent(stat):
        with contextlib.suppress(OSError):
            return int(stat.read_text(errors="replace").rpartition(")")[2].split()[1])

    return [int(stat.parent.name) for stat in Path("/proc").glob("[0-9]*/stat")
            if parent(stat) == pid]


def cgroup_mount():
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    return next(Path(mount[1]) for mount in mounts if mount[2] == "cgroup2")


@contextlib.contextmanager
def cgroup(parent=None):
    directory = Path(tempfile.mkdtemp(prefix="btprof-test-", dir=parent or cgroup_mount()))
    try:
        yield directory
    finally:
        wait_until(lambda: "populated 0" in (directory / "cgroup.events").read_text())
        directory.rmdir()


def move(pid, directory):
    (directory / "cgroup.procs").write_text(str(pid))
