"""Containers made by runc: traced from the host, and with btprof inside one."""
import contextlib
import errno
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import BTPROF, Recording, Table, checked, run
from puppet import Puppet

pytestmark = pytest.mark.kernel_independent

TRACE = ("-f", "work", "-o", "out.csv")
LEAST = ["CAP_SYS_ADMIN", "CAP_SYS_PTRACE", "CAP_DAC_READ_SEARCH"]


def runc(*words):
    return ("runc", "--root", Path("state").resolve(), *words)


def make_bundle(name, program, *arguments, user=0, capabilities=(), pid_namespace_of=None,
                forbidden_call=None):
    """An image of one program and its libraries. Gives the command that runs it."""
    root = Path(name, "rootfs")
    for library in re.findall(r"(/\S+) \(0x", checked("ldd", program).stdout):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    shutil.copy(program, root / name)
    checked("runc", "spec", "--bundle", name)
    spec = json.loads(Path(name, "config.json").read_text())
    spec["process"].update(
        args=[f"/{name}", *arguments], terminal=False, user={"uid": user, "gid": user},
        capabilities={kind: list(capabilities) for kind in ("bounding", "effective", "permitted")})
    spec["linux"]["cgroupsPath"] = f"/btprof-test-{os.getpid()}-{name}"
    del spec["linux"]["resources"]
    if pid_namespace_of:
        namespace, = (each for each in spec["linux"]["namespaces"] if each["type"] == "pid")
        namespace["path"] = f"/proc/{pid_namespace_of}/ns/pid"
    if forbidden_call:
        spec["linux"]["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
            {"names": [forbidden_call], "action": "SCMP_ACT_ERRNO", "errnoRet": errno.ENOSYS}]}
    Path(name, "config.json").write_text(json.dumps(spec))
    return runc("run", "--bundle", name, "--pid-file", Path(f"{name}.pid").resolve(), name)


@contextlib.contextmanager
def container(name, *arguments, **options):
    try:
        yield make_bundle(name, *arguments, **options)
    finally:
        run(*runc("delete", "--force", name))


@pytest.fixture
def service(build):
    """A puppet that is process 1 of a container, as a user with no rights."""
    with container("service", build("puppet.c"), user=4321) as command, Puppet(*command) as puppet:
        puppet.host_pid = json.loads(checked(*runc("state", "service")).stdout)["pid"]
        groups = Path(f"/proc/{puppet.host_pid}/cgroup").read_text()
        puppet.cgroup = re.search(r"^0::(/btprof-test-.*)", groups, re.MULTILINE)[1]
        yield puppet


def assert_traced(service):
    table = Table("out.csv")
    assert table["work"]["calls"] == 15 and table["work"]["object"] == "/service"
    assert table["spin"]["samples"] > 0
    assert service.ask("pid") == 1


@pytest.mark.parametrize("option", ["-p", "--cgroup"])
def test_from_the_host(service, option):
    target = service.host_pid if option == "-p" else service.cgroup
    with Recording(option, target, *TRACE) as recording:
        service.do("call 15", "spin 100")
        recording.stop()
    assert_traced(service)


def test_a_cgroup_out_of_sight_is_refused(service):
    done = run("unshare", "--pid", "--fork", "--mount-proc", BTPROF, "--cgroup", service.cgroup)
    assert done.returncode == 1 and "--pid=host" in done.stderr


def test_from_a_container_with_three_capabilities(service):
    with container("btprof", BTPROF, "-p", "1", "-f", "work", "-o", "csv:-", capabilities=LEAST,
                   pid_namespace_of=service.host_pid) as command:
        with Recording(*command[1:], executable=shutil.which("runc")) as recording:
            service.do("call 15", "spin 100")
            Path("out.csv").write_text(recording.stop().stdout)
    assert_traced(service)


@pytest.mark.parametrize("missing, remedy", zip(LEAST, ["btprof doctor", *LEAST[1:]]))
def test_a_missing_capability_is_named(service, missing, remedy):
    os.chown("service/rootfs/service", 4321, 4321)
    os.chmod("service/rootfs/service", 0o700)
    with container("btprof", BTPROF, "-p", "1", "-f", "work", "-d", "100ms",
                   capabilities=set(LEAST) - {missing},
                   pid_namespace_of=service.host_pid) as command:
        done = run(*command)
    assert done.returncode == 1 and remedy in done.stderr, done.stderr
    service.do("call 1")


def test_podmans_seccomp_filter_is_named(service):
    with container("btprof", BTPROF, "-p", "1", capabilities=LEAST,
                   pid_namespace_of=service.host_pid, forbidden_call="perf_event_open") as command:
        done = run(*command)
    assert done.returncode == 1 and "seccomp" in done.stderr, done.stderr
