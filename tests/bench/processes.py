"""The processes that a benchmark starts. Every tool is pointed at one of these, and no other."""
import os
import re
import select
import signal
import subprocess
import time
from pathlib import Path
from typing import Callable, Optional, TypeVar

Self = TypeVar("Self", bound="Process")
PROGRAMS = Path(__file__).resolve().parent / "programs"


class Broken(Exception):
    """A benchmark could not be run."""


def run(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          errors="replace", timeout=600)
    if done.returncode:
        raise Broken(f"{done.args} exited with {done.returncode}: {done.stderr[-1000:]}")
    return done.stdout


def build(source: str, name: str, *flags: str) -> Path:
    """Compiles a file of programs/ into the present folder."""
    output = Path(name).resolve()
    if source.endswith(".go"):
        run("go", "build", "-o", output, PROGRAMS / source)
    else:
        compiler = "g++" if source.endswith(".cc") else "gcc"
        run(compiler, "-O2", "-g", "-pthread", "-o", output, PROGRAMS / source, *flags)
    return output


class Process:
    """Runs in the background, with stderr joined to stdout, until the with block ends."""

    def __init__(self, *command: object, environment: Optional[dict[str, str]] = None) -> None:
        self.began = time.monotonic()
        self.child = subprocess.Popen(
            [str(word) for word in command], env={**os.environ, **(environment or {})}, bufsize=0,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.pid = self.child.pid
        self.said = ""
        self.seconds = self.cpu_seconds = self.peak_megabytes = 0.0

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.child.kill()
        self.child.__exit__(None, None, None)

    def read(self) -> str:
        """What it prints next; empty once it has ended."""
        assert self.child.stdout
        if not select.select([self.child.stdout], [], [], 300)[0]:
            raise Broken(f"{self.child.args!r} hangs: {self.said[-1000:]}")
        text: str = self.child.stdout.read(1 << 16).decode(errors="replace")
        self.said = self.said[-10000:] + text
        return text

    def wait_for(self: Self, pattern: str) -> Self:
        while not re.search(pattern, self.said):
            if not self.read():
                raise Broken(f"{self.child.args!r} ended early: {self.said[-1000:]}")
        return self

    def finish(self: Self) -> Self:
        """Waits for its end, and notes what it used."""
        while self.read():
            pass
        _, status, usage = os.wait4(self.pid, 0)
        self.child.returncode = os.waitstatus_to_exitcode(status)
        self.seconds = time.monotonic() - self.began
        self.cpu_seconds = usage.ru_utime + usage.ru_stime
        self.peak_megabytes = usage.ru_maxrss / 1024
        if self.child.returncode not in (0, -signal.SIGINT):
            raise Broken(f"{self.child.args!r} exited with {self.child.returncode}: "
                         f"{self.said[-1000:]}")
        return self

    def interrupt(self: Self) -> Self:
        os.kill(self.pid, signal.SIGINT)
        return self.finish()

    def during(self, action: Callable[[], float]) -> float:
        """Does the action while this tool records, then lets the tool finish."""
        with self:
            result = action()
            self.interrupt()
        return result

    def cpu_seconds_so_far(self) -> float:
        return time.clock_gettime(~self.pid << 3 | 2)  # as clock_getcpuclockid() makes it

    def resident_megabytes(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


class Workload(Process):
    """A program of programs/: given a count, it works that often and prints the ns that took."""

    def __init__(self, *command: object, count: int = 1,
                 environment: Optional[dict[str, str]] = None) -> None:
        super().__init__(*command, environment=environment)
        self.count = count
        self.work()

    def work(self) -> float:
        assert self.child.stdin
        self.child.stdin.write(b"%d\n" % self.count)
        self.said = ""
        answer = self.wait_for("\n").said.strip()
        if not answer.isdigit():
            raise Broken(f"{self.child.args!r} failed: {answer[:300]}")
        return float(answer)

    def cost(self) -> float:
        """CPU ns for the work, the less of two tries. What a probe costs is all CPU time."""
        def once() -> float:
            before = self.cpu_seconds_so_far()
            self.work()
            return (self.cpu_seconds_so_far() - before) * 1e9

        return min(once(), once())

    def cost_under(self, tool: Process) -> float:
        return tool.during(self.cost)
