"""A started command is traced exactly, and cannot tell that it is."""
import os
import pwd
import re
import resource
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness import BTPROF, PATIENCE, Recording, Table, btprof, checked, run, scaled, wait_until
from puppet import children_of

TRACE = ("-f", "work", "-o", "out.csv")
HELD = ("-f", "libc:getppid", "-o", "out.csv")
NOBODY = pwd.getpwnam("nobody")


@pytest.fixture
def program(build):
    return build("puppet.c")


def calls(name="work"):
    return Table("out.csv").total(name, "calls")


def status_of(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(field + ":"))


@pytest.mark.arm64
def test_children_and_threads_are_exact(program):
    btprof(*TRACE, "--", program, "call 1", "storm 20", "park 30", "unpark")
    assert calls() == 51


def test_fork_storm_is_exact(program):
    done = btprof(*TRACE, "--", program, f"storm {scaled(1000)}")
    assert done.stdout.startswith("0\n") and calls() == scaled(1000)


def test_programs_of_a_script_are_exact(program):
    script = f"for i in 1 2 3 4 5; do {program} 'call 10' & done; wait; exec {program} 'call 1'"
    done = btprof("-f", "puppet:work", "-o", "out.csv", "--", "sh", "-c", script)
    assert calls() == 51 and "before their probes" not in done.stdout


def test_library_kept_across_exec_counts_once(program):
    btprof("-f", "libc:pthread_barrier_init", "-o", "out.csv",
           "--", "env", "env", program, "park 0")
    assert calls("pthread_barrier_init") == 1


@pytest.mark.parametrize("orders", [[], ["leave"]], ids=["main-waits", "main-gone"])
def test_exec_by_another_thread(program, orders):
    orders = ["call 1", *orders, f"thread-exec {program}", "call 20", "storm 3", "exit 4"]
    assert run(BTPROF, *TRACE, "--", program, input="\n".join(orders)).returncode == 4
    assert calls() == 24


def test_spawned_programs_are_exact(program):
    Path("Makefile").write_text(f"all: a b c\na b c:\n\t{program} 'call 7'\n")
    btprof("-f", "puppet:work", "-o", "out.csv", "--", "make", "-j3")
    assert calls() == 21


def test_program_rewritten_in_place_is_planned_anew(program, build):
    other = build("puppet.c", "-O0")
    script = f"cp {program} job; ./job 'call 3'; cp {other} job; ./job 'call 40'"
    btprof("-f", "job:work", "-o", "out.csv", "--", "sh", "-c", script)
    assert calls() == 43


def test_constructor_of_a_reloaded_library_is_seen(program, build):
    load = f"load {build('puppet_plugin.c', '-shared', '-fPIC')}"
    btprof("-f", "puppet_plugin:plugin_work", "-o", "out.csv", "--",
           program, load, "use plugin_work", "unload", load)
    assert calls("plugin_work") == 3


@pytest.mark.parametrize("script, status", [("exit 42", 42), ("kill -SEGV $$", 139),
                                            ("trap 'exit 7' USR1; kill -USR1 $$", 7)])
@pytest.mark.parametrize("options", [HELD, ()], ids=["held", "sampled"])
def test_status_and_signals_pass_through(options, script, status):
    assert run(BTPROF, *options, "--", "sh", "-c", script).returncode == status


def test_inherited_state_is_what_btprof_was_given():
    def prepare():
        resource.setrlimit(resource.RLIMIT_NOFILE, (333, 4000))
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    for command in (["grep", "^Sig[BIC]", "/proc/self/status"], ["cat", "/proc/self/limits"],
                    ["ls", "/proc/self/fd"], ["env"]):
        alone = checked(*command, preexec_fn=prepare).stdout
        traced = btprof(*HELD, "--", *command, preexec_fn=prepare).stdout
        assert re.match(re.escape(alone) + r"[\d.]+ \w*s of ", traced)


def test_program_that_blocks_every_signal(program, build):
    """It cannot be held at a library load, so the constructor's call races with the probe."""
    load = f"load {build('puppet_plugin.c', '-shared', '-fPIC')}"
    done = btprof("-f", "puppet:work,puppet_plugin:plugin_work", "-o", "out.csv", "--", "env",
                  "--block-signal", program, load, f"spin {300 * PATIENCE}", "call 1",
                  "use plugin_work")
    assert calls() == 1 and calls("plugin_work") in (1, 2)
    assert "before their probes" in done.stdout


def test_ignored_signal_interrupts_nothing(program):
    assert btprof(*TRACE, "--", program, "wait").stdout.startswith("0\n")


def test_job_control(program):
    with Recording(*TRACE, "--", program) as recording:
        assert recording.read_line() == "0\n"
        command, = children_of(recording.pid)
        os.kill(command, signal.SIGSTOP)
        wait_until(lambda: status_of(command, "State") in "tT")
        recording.send_line("call 3")
        with pytest.raises(AssertionError):
            recording.read_line(seconds=0.2)
        os.kill(command, signal.SIGCONT)
        assert recording.finish().returncode == 0
    assert calls() == 3


def test_runs_as_the_invoking_user():
    sudo = {**os.environ, "SUDO_UID": str(NOBODY.pw_uid), "SUDO_GID": str(NOBODY.pw_gid)}
    script = "echo $(id -u) $(id -G) $USER $HOME"
    assert btprof("--", "sh", "-c", script, env=sudo).stdout.startswith(
        f"{NOBODY.pw_uid} {NOBODY.pw_gid} nobody {NOBODY.pw_dir}\n")
    assert btprof("--user", "root", "--", "id", "-u", env=sudo).stdout.startswith("0\n")


def test_set_user_id_program_keeps_its_rights_and_is_traced():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o750)
        os.chown(folder, 0, NOBODY.pw_gid)
        privileged = shutil.copy(shutil.which("id"), folder)
        os.chmod(privileged, 0o4755)
        command = ("sh", "-c", f"{privileged} -u; {privileged} -u")
        alone = checked(*command, user=NOBODY.pw_uid, group=NOBODY.pw_gid).stdout
        done = btprof("--user", "nobody", "-f", "libc:getopt_long", "-o", "out.csv", "--", *command)
    assert done.stdout.startswith(alone)
    assert calls("getopt_long") == 4


def test_debugger_still_works():
    done = btprof(*HELD, "--", "sh", "-c", "strace -o log -e trace=write echo hello")
    assert 'write(1, "hello' in Path("log").read_text()
    assert "uses ptrace itself" in done.stdout + done.stderr


def test_leak_sanitizer_still_works(build):
    done = btprof(*TRACE, "--", build("puppet.c", "-fsanitize=address"), "call 8")
    assert "LeakSanitizer" not in done.stderr and calls() == 8


@pytest.mark.parametrize("name, cause", [("no-such-program", "no such command"),
                                         ("./text", "Permission denied"),
                                         ("./script", "interpreter")])
def test_command_that_cannot_run(name, cause):
    Path("text").write_text("words\n")
    Path("script").write_text("#!/no/such/shell\n")
    os.chmod("script", 0o755)
    done = run(BTPROF, "--", name)
    assert done.returncode == 1 and cause in done.stderr and len(done.stderr.splitlines()) == 1


def test_command_does_not_run_if_its_function_is_missing():
    assert run(BTPROF, "-f", "no_such_function", "--", "touch", "ran").returncode == 1
    assert not os.path.exists("ran")


def has_reaped_a_child(pid):
    childrens_page_faults = Path(f"/proc/{pid}/stat").read_text().split()[10]
    return childrens_page_faults != "0"


def test_command_runs_on_after_btprof_is_killed(program):
    with Recording(*TRACE, "--", program) as recording:
        assert recording.read_line() == "0\n"
        command, = children_of(recording.pid)
        recording.send_line(f"storm {scaled(2000)}")
        wait_until(lambda: has_reaped_a_child(command))
        recording.process.kill()
        assert recording.read_line() == "0\n"
        assert status_of(command, "TracerPid") == "0"
        recording.send_line("exit")


def test_32_bit_program_runs_and_is_named(build):
    program = build("thirty_two.c", "-m32", "-nostdlib", "-static")
    for command in [program], ["sh", "-c", f"{program}; true"]:
        report = btprof("--memory", "--", *command).stdout
        assert f"{program} is a 32-bit program" in " ".join(report.split())
