"""btprof top, driven through tmux."""
import re
import resource
import shlex
from pathlib import Path

import pytest

from harness import BTPROF, Background, Service, Table, btprof, checked, run, wait_until
from puppet import children_of


class Terminal:
    """A tmux server of our own, with a shell in one 80 by 24 window."""

    def __init__(self):
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", "80", "-y", "24", "sh")

    def tmux(self, *arguments):
        return checked("env", "LC_ALL=C.UTF-8", "tmux", "-S", "tmux.socket", *arguments).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def start_top(self, *arguments):
        top = shlex.join(str(word) for word in (BTPROF, "top", *arguments))
        self.press(f"stty -g >before; {top}; echo status $?; stty -g >after", "Enter")

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def expect(self, pattern):
        try:
            wait_until(lambda: re.search(pattern, self.screen(), re.M))
        except AssertionError:
            pytest.fail(f"no {pattern!r} on:\n{self.screen()}")

    def expect_restored(self, status):
        self.expect(f"^status {status}$")
        wait_until(lambda: Path("after").exists() and Path("after").read_text())
        assert Path("after").read_text() == Path("before").read_text()
        assert self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}") == "01\n"


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    terminal.tmux("kill-server")


@pytest.fixture
def busy(build):
    with Background(build("line_split.c"), 1000000, 10000) as program:
        yield program


def test_drilling_down_without_knowing_a_name(terminal, busy):
    terminal.start_top("-p", busy.pid)
    terminal.expect(r"FUNCTION\n.*%.*[▁-▇] +spin_inline")
    terminal.press("Enter")
    terminal.expect(r"from spin  (.*\n)+.* from work  line_split.c:21$")
    terminal.press("/", "wor", "Enter")
    terminal.expect(r"names with 'wor'\n.*\n.* work  line_split.c:18\n")
    terminal.press("t")
    terminal.expect(r"CALLS/S +P50 +P99.*\n.* [mu]s .* work")
    terminal.press("h")
    terminal.expect(r"Durations of work\n(.*\n)+.*█")
    terminal.press("w")
    terminal.expect(r"Saved the last .* in top-")
    terminal.press("t")
    terminal.expect(r"~CPU +LAST 10 S")
    terminal.press("q")
    terminal.expect_restored(0)

    [capture] = Path().glob("top-*.btprof")
    report = btprof("report", capture, "-o", "saved.csv")
    assert report.stderr.count("btprof:") <= 1 and "cut" not in report.stderr
    work = Table("saved.csv")["work"]
    assert work["calls"] > 0 and work["samples"] > 0 and "traced for" in work["note"]
    assert busy.process.poll() is None


def test_a_save_that_fails_loses_nothing(terminal, build):
    with Service(build("service.c")) as service:
        terminal.start_top("-p", service.pid, "-f", "branch")
        terminal.expect(r"\Abtprof top: ")
        floods = []

        def shows_a_rate():
            """A rate is on the screen only briefly, so the calls go on until it is seen."""
            floods.append(service.do("flood 7"))
            return re.search(r"[1-9][\d.]* calls/s", terminal.screen())

        wait_until(shows_a_rate)
        [top] = children_of(int(terminal.tmux("display", "-p", "#{pane_pid}")))
        unlimited = resource.prlimit(top, resource.RLIMIT_FSIZE, (20, resource.RLIM_INFINITY))
        terminal.press("w")
        terminal.expect("File too large")
        resource.prlimit(top, resource.RLIMIT_FSIZE, unlimited)
        terminal.press("w")
        terminal.expect("Saved the last")
    [capture] = Path().glob("top-*.btprof")
    assert btprof("report", capture, "-o", "saved.csv").stderr == ""
    assert Table("saved.csv")["branch"]["calls"] == 7 * len(floods)


def test_sorting_resizing_and_ctrl_c(terminal, busy):
    terminal.start_top("-p", busy.pid, "-f", "work,spin")
    terminal.expect(r"^by self CPU\n.*CALLS/S")
    terminal.press("S")
    terminal.expect(r"^by name\n.*\n.* spin\b.*\n.* work\b")
    for width, height in ((5, 2), (130, 40)):
        terminal.tmux("resize-window", "-x", width, "-y", height)
        terminal.press("Down", "End", "Enter", "Left")
    terminal.expect(r"\A(.*\n){39}enter callers")
    terminal.press("C-c")
    terminal.expect_restored(0)


def test_a_command_prints_after_the_screen_is_given_back(terminal):
    script = "echo $((6 * 7)) said; until [ -e seen ]; do sleep 0.1; done; exit 3"
    terminal.start_top("-q", "--", "sh", "-c", script)
    terminal.expect(r"\Abtprof top: ")
    Path("seen").touch()
    terminal.expect_restored(3)
    terminal.expect(r"^42 said$")


def test_top_needs_a_terminal(busy):
    refused = run(BTPROF, "top", "-p", busy.pid)
    assert refused.returncode == 2 and "needs a terminal" in refused.stderr
