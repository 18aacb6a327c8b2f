"""Builds test programs and runs btprof on them."""
import csv
import io
import os
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
import tty
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
BTPROF = Path(os.environ.get("BTPROF", ROOT / "build" / "btprof"))
# In a guest, times and the shares of samples mean little.
EMULATED = "BTPROF_TEST_GUEST" in os.environ
# A fast rate of sampling, and few samples. A guest spends long on each tick, and misses many.
RATE, ENOUGH = (199, 2) if EMULATED else (999, 20)
# Guests are slower by this factor.
PATIENCE = int(os.environ.get("BTPROF_TEST_PATIENCE", "1"))


def scaled(count):
    """Shrinks a heavy load in a guest."""
    return count // PATIENCE


def run(*command, timeout=60, **options):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          errors="replace", timeout=timeout * PATIENCE, **options)


def checked(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, f"{command} exited with {done.returncode}:\n{done.stderr}"
    return done


def btprof(*arguments, **options):
    return checked(BTPROF, *arguments, **options)


def on_host(*command, cwd="."):
    """Runs a slow tool that reads only the checkout and what is installed, and writes to cwd.

    An x86 guest hands it to the host, which runs it at full speed: see tests/kernels/guest.
    """
    if "BTPROF_TEST_HOST" not in os.environ:
        return checked(*command, cwd=cwd, timeout=300)
    with tempfile.TemporaryDirectory(dir="/run/job") as name:
        errand = Path(name)
        (errand / "command").write_text(shlex.join(map(str, command)))
        with open(os.environ["BTPROF_TEST_HOST"], "r+b", buffering=0) as line:
            tty.setraw(line)
            line.write(f"{errand.name}\n".encode())
            status = int(line.readline())
        out, err = ((errand / stream).read_text() for stream in ("stdout", "stderr"))
        assert status == 0, f"{command} exited with {status}:\n{err}"
        for made in (errand / "made").iterdir():
            shutil.move(made, Path(cwd, made.name))
    return subprocess.CompletedProcess(command, status, out, err)


def compile_program(source, output, *flags, compiler=None):
    """Builds a file of tests/programs, at -O2 -g unless flags say otherwise."""
    source, output = PROGRAMS / source, Path(output)
    if source.suffix == ".go":
        command = ["go", "build", *flags, "-o", output.name, source]
    elif source.suffix == ".rs":
        command = ["rustc", "-O", "-g", *flags, "-o", output.name, source]
    else:
        compiler = compiler or ("g++" if source.suffix == ".cc" else "gcc")
        command = [compiler, "-O2", "-g", "-pthread", "-o", output.name, source, *flags]
    on_host(*command, cwd=output.parent)
    return output


class Table:
    """A CSV export. table["name"] is that function's row, with numbers as ints."""

    def __init__(self, path):
        text = Path(path).read_text()
        self.rows = [{column: int(cell) if cell.isdigit() else cell for column, cell in row.items()}
                     for row in csv.DictReader(io.StringIO(text))]

    def named(self, name):
        return [row for row in self.rows
                if row["function"] == name or str(row["function"]).startswith(name + "(")]

    def __getitem__(self, name):
        rows = self.named(name)
        assert len(rows) == 1, f"{len(rows)} rows for {name} in {self.rows[:20]}"
        return rows[0]

    def total(self, name, column):
        return sum(row[column] or 0 for row in self.named(name))


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds * PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01 * PATIENCE)


class Background:
    """A process that a test started; killed by its id when the with block ends."""

    def __init__(self, *command, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                   **options}
        self.process = subprocess.Popen([str(word) for word in command], bufsize=0, **options)
        self.pid = self.process.pid

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.__exit__(*exception)

    def read_line(self, stream=None, seconds=60):
        stream = stream or self.process.stdout
        assert select.select([stream], [], [], seconds * PATIENCE)[0], "no output came"
        return stream.readline().decode(errors="replace")

    def send_line(self, line=""):
        self.process.stdin.write(line.encode() + b"\n")

    def finish(self, signal_number=None, seconds=60):
        if signal_number:
            self.process.send_signal(signal_number)
        out, err = self.process.communicate(timeout=seconds * PATIENCE)
        out, err = ((text or b"").decode(errors="replace") for text in (out, err))
        return subprocess.CompletedProcess(self.process.args, self.process.returncode, out, err)


class Recording(Background):
    """btprof in the background, with its probes live once constructed."""

    def __init__(self, *arguments, **options):
        super().__init__(BTPROF, *arguments, **options)
        self.said = ""
        try:
            while "btprof: tracing" not in self.said and "btprof: sampling" not in self.said:
                line = self.read_line(self.process.stderr)
                assert line, f"btprof ended early:\n{self.said}"
                self.said += line
        except BaseException:
            self.process.kill()
            raise

    def stop(self, signal_number=signal.SIGINT):
        done = self.finish(signal_number)
        done.stderr = self.said + done.stderr
        assert done.returncode == 0, done.stderr
        return done


class Service(Background):
    """A build of tests/programs/service.c that is ready for orders."""

    def __init__(self, *command, **options):
        super().__init__(*command, **options)
        assert self.read_line() == "ready\n"

    def do(self, order):
        self.send_line(order)
        assert self.read_line() == "done\n"
