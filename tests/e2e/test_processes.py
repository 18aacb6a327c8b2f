"""Every process of a running target is followed, and no other is touched."""
import os
import resource
import shutil
from pathlib import Path

import pytest

from harness import BTPROF, EMULATED, Recording, Table, checked, run, scaled, wait_until
from puppet import (Puppet, await_probes, cgroup, cgroup_mount, children_of, has_breakpoints, move,
                    settle)

TRACE = ("-f", "work", "-o", "out.csv")
CONTAINER = ("unshare", "--pid", "--mount", "--fork", "--kill-child", "--mount-proc")


@pytest.fixture
def program(build):
    return build("puppet.c")


def calls(name="work"):
    return Table("out.csv").total(name, "calls")


def test_old_and_new_threads(program):
    with Puppet(program) as puppet:
        puppet.do("park 20")
        with Recording("-p", puppet.pid, *TRACE) as recording:
            puppet.do("unpark", "park 30", "unpark")
            recording.stop()
    assert calls() == 50


def test_several_processes(program):
    with Puppet(program) as one, Puppet(program) as other:
        with Recording("-p", f"{one.pid}, {other.pid},{one.pid}", *TRACE) as recording:
            one.do("call 3")
            one.finish()
            other.do("call 40")
            other.finish()
            assert recording.finish().returncode == 0
    assert calls() == 43


@pytest.mark.arm64
def test_forked_child(program):
    with Puppet(program) as puppet, Recording("-p", puppet.pid, *TRACE) as recording:
        puppet.do("call 1", "fork")
        settle()
        puppet.do("call 20", "exit", "call 300")
        recording.stop()
    assert calls() == 321


@pytest.mark.parametrize("order", ["exec", "thread-exec"])
def test_exec(program, order):
    other = Path(shutil.copy(program, "other")).resolve()
    with Puppet(program) as puppet, Recording("-p", puppet.pid, *TRACE) as recording:
        puppet.do("call 1", f"{order} {other}")
        await_probes(puppet.pid, other)
        puppet.do("call 20")
        recording.stop()
    assert {row["object"].split("/")[-1]: row["calls"]
            for row in Table("out.csv").named("work")} == {"puppet": 1, "other": 20}


def test_library_loaded_later(program, build):
    plugin = build("puppet_plugin.c", "-shared", "-fPIC")
    with Puppet(program) as puppet:
        with Recording("-p", puppet.pid, "-f", "puppet_plugin:plugin_work", "-o", "out.csv") as rec:
            puppet.do(f"load {plugin}")
            await_probes(puppet.pid, plugin)
            puppet.do(*["use plugin_work"] * 10)
            rec.stop()
    assert calls("plugin_work") in (10, 11)  # its constructor's call races with the probe


@pytest.mark.parametrize("before", [True, False], ids=["before", "during"])
def test_main_thread_exits_first(program, before):
    with Puppet(program) as puppet:
        puppet.do(*["leave"] * before)
        with Recording("-p", puppet.pid, *TRACE) as recording:
            puppet.do(*["leave"] * (not before))
            settle()
            puppet.do("call 7", "spin 100")
            puppet.finish()
            assert recording.finish().returncode == 0
    assert calls() == 7
    assert Table("out.csv")["spin"]["samples"] > 0


@pytest.mark.parametrize("replaced", [False, True], ids=["deleted", "replaced"])
def test_binary_gone_since_the_start(program, build, replaced):
    copy = Path(shutil.copy(program, "service")).resolve()
    with Puppet(copy) as puppet:
        copy.unlink()
        if replaced:
            shutil.copy(build("puppet.c", "-O0"), copy)
        with Recording("-p", puppet.pid, *TRACE) as recording:
            puppet.do("call 12")
            recording.stop()
    assert calls() == 12
    assert Table("out.csv")["work"]["file"].endswith("puppet.c")


def test_names_resolve_after_the_target_is_killed(program):
    copy = Path(shutil.copy(program, "service")).resolve()
    with Puppet(copy) as puppet, Recording("-p", puppet.pid, *TRACE) as recording:
        puppet.do("call 5", "spin 200")
        copy.unlink()
        puppet.process.kill()
        assert recording.finish().returncode == 0
    assert calls() == 5
    assert Table("out.csv")["spin"]["samples"] > 0


def test_outside_process_gets_no_breakpoint(program):
    with Puppet(program) as inside, Puppet(program) as outside:
        with Recording("-p", inside.pid, *TRACE) as recording, Puppet(program) as later:
            for puppet in inside, outside, later:
                puppet.do("call 9")
            assert [has_breakpoints(each.pid, program)
                    for each in (inside, outside, later)] == [True, False, False]
            recording.stop()
    assert calls() == 9


@pytest.mark.parametrize("option, expected", [((), 0), (("--children",), 6)])
def test_existing_descendants(program, option, expected):
    with Puppet(program) as puppet:
        puppet.do("fork", "fork")
        with Recording("-p", puppet.pid, *option, *TRACE) as recording:
            puppet.do("call 6")
            recording.stop()
    assert calls() == expected


def test_container_on_overlayfs_from_outside(program):
    for name in "lower", "upper", "scratch", "merged":
        os.mkdir(name)
    shutil.copy(program, "lower/service")
    script = ("mount -t tmpfs none scratch && mkdir scratch/upper scratch/work && "
              "mount -t overlay none -o lowerdir=lower,upperdir=scratch/upper,"
              "workdir=scratch/work merged && exec merged/service")
    with Puppet(*CONTAINER, "sh", "-c", script) as puppet:
        assert puppet.ask("pid") == 1 and not os.path.exists("merged/service")
        with Recording("-p", children_of(puppet.pid)[0], *TRACE) as recording:
            puppet.do("call 15", "spin 100", "fork")
            settle()
            puppet.do("call 100")
            recording.stop()
    assert calls() == 115
    assert Table("out.csv")["spin"]["samples"] > 0


def test_container_with_its_own_root(build):
    os.mkdir("root")
    shutil.copy(build("puppet.c", "-static"), "root/service")
    with Puppet(*CONTAINER, "chroot", "root", "/service") as puppet:
        with Recording("-p", children_of(puppet.pid)[0], *TRACE) as recording:
            puppet.do("call 15", "exec /service")
            settle()
            puppet.do("call 100")
            recording.stop()
    assert calls() == 115


def test_btprof_inside_a_container(program):
    checked(*CONTAINER, BTPROF, *TRACE, "--", program, "call 4", "storm 10", "spin 100")
    assert calls() == 14
    assert Table("out.csv")["spin"]["samples"] > 0


def test_foreign_proc_is_refused(program):
    done = run("unshare", "--pid", "--fork", BTPROF, *TRACE, "--", program, "call 1")
    assert done.returncode == 1 and "PID namespace" in done.stderr and not done.stdout


def test_reused_pid_is_not_traced(program):
    """In a namespace of its own the test can choose the next pid."""
    script = f"""
        mkfifo first said
        sleep 60 & keeper=$!
        {program} <first >/dev/null & traced=$!
        exec 3>first
        until grep -q puppet /proc/$traced/comm; do sleep 0.01; done
        {BTPROF} -p $traced,$keeper {" ".join(TRACE)} 2>said 3>&- >/dev/null & btprof=$!
        exec 4<said
        while read -r line <&4; do case $line in *tracing*) break;; esac; done
        echo call 5 >&3; exec 3>&-; wait $traced
        echo $((traced - 1)) >/proc/sys/kernel/ns_last_pid
        {program} pid 'spin 200' 'call 70'
        echo $traced
        kill $keeper; wait $btprof"""
    answers = checked(*CONTAINER, "bash", "-c", script).stdout.split()
    assert answers[0] == answers[-1]
    assert calls() == 5
    assert not Table("out.csv").named("spin")


@pytest.mark.parametrize("whole_path", [True, False])
def test_cgroup(program, whole_path):
    with cgroup() as service, cgroup(service) as part, cgroup() as elsewhere:
        with Puppet(program) as member, Puppet(program) as mover:
            move(member.pid, part)
            path = service if whole_path else service.relative_to(cgroup_mount())
            with Recording("--cgroup", path, *TRACE) as recording:
                member.do("call 1", "spin 100")
                mover.do("call 20")
                assert not has_breakpoints(mover.pid, program)
                move(mover.pid, service)
                await_probes(mover.pid, program)
                mover.do("call 300")
                move(mover.pid, elsewhere)
                wait_until(lambda: not has_breakpoints(mover.pid, program))
                mover.do("call 4000")
                recording.stop()
    assert calls() == 301
    assert Table("out.csv")["spin"]["samples"] > 0


def test_short_lived_processes_are_named(program):
    with cgroup() as service, Recording("--cgroup", service, "-F", 2000, "-o", "out.csv") as rec:
        checked("sh", "-c", f"echo $$ >{service}/cgroup.procs; "
                f"for i in $(seq 40); do {program} 'spin 5'; done")
        rec.stop()
    assert Table("out.csv")["spin"]["samples"] > (0 if EMULATED else 40 * 5)


def limit_files(count):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))


def test_ten_thousand_threads(program):
    with cgroup() as service, Puppet(program) as puppet:
        move(puppet.pid, service)
        puppet.do(f"park {scaled(10000)}")
        with Recording("-p", puppet.pid, *TRACE) as recording:
            puppet.do("unpark", "fork")
            settle()
            puppet.do("call 5", "exit")
            recording.stop()
    assert calls() == scaled(10000) + 5


def test_fork_storm_leaves_the_target_unharmed(program):
    with Puppet(program) as puppet:
        with Recording("-p", puppet.pid, *TRACE, preexec_fn=limit_files(256)) as recording:
            puppet.do(f"storm {scaled(3000)}", "call 10000")
            done = recording.stop()
    assert 10000 <= calls() <= 10000 + scaled(3000)
    assert calls() == 10000 + scaled(3000) or "before their probes" in done.stdout


@pytest.mark.parametrize("count", [5, 8, 12, 16, 48, 128])
def test_few_file_descriptors(program, count):
    with Puppet(program) as puppet:
        done = run(BTPROF, "-p", puppet.pid, "-d", "50ms", *TRACE, preexec_fn=limit_files(count))
        assert done.returncode == 0 or count < 128
        if done.returncode:
            assert done.returncode == 1
            assert "Too many open files" in done.stderr or "file descriptors" in done.stderr
        puppet.do("call 1", "probed")


def refusal(*arguments, **options):
    done = run(BTPROF, *arguments, **options)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


def test_wrong_targets_get_one_clear_line(program):
    assert "no such process: 4194303" in refusal("-p", 4194303)
    assert "no such cgroup" in refusal("--cgroup", "no/such.service")
    with Puppet(program) as puppet:
        puppet.do("park 1")
        thread, = set(os.listdir(f"/proc/{puppet.pid}/task")) - {str(puppet.pid)}
        assert f"use -p {puppet.pid}" in refusal("-p", thread)
        assert "sudo" in refusal_without_privileges("-p", puppet.pid)
        puppet.send_line("exit")
        os.waitid(os.P_PID, puppet.pid, os.WEXITED | os.WNOWAIT)
        assert "already exited" in refusal("-p", puppet.pid)


def refusal_without_privileges(*arguments):
    with open(BTPROF, "rb") as binary:
        return refusal(*arguments, executable=f"/proc/self/fd/{binary.fileno()}", user=65534,
                       pass_fds=[binary.fileno()])
