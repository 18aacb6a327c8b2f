"""Kernel lockdown. It can only rise, so the order of these tests matters."""
import functools
import re
from pathlib import Path

import pytest

from harness import BTPROF, Table, btprof, checked, compile_program, run


@functools.cache
def lock_down(mode):
    """Leaves securityfs unmounted, as it is in a container."""
    checked("unshare", "--mount", "sh", "-ec", "mount -t securityfs none /sys/kernel/security;"
            f"echo {mode} >/sys/kernel/security/lockdown")


def test_everything_works_in_integrity_mode():
    lock_down("integrity")
    said = btprof("doctor").stdout
    assert re.search("^ok +lockdown ", said, re.M) and said.count("a trial run worked") == 6, said
    btprof("-f", "work", "--stacks", "--waits", "--memory", "-o", "out.csv", "--",
           compile_program("puppet.c", Path("puppet").resolve()), "call 7")
    assert Table("out.csv")["work"]["calls"] == 7


@pytest.mark.parametrize("options", [(), ("-f", "libc:getppid"), ("--waits",), ("--memory",)],
                         ids=str)
def test_confidentiality_mode_is_named_and_the_command_does_not_run(options):
    lock_down("confidentiality")
    done = run(BTPROF, *options, "--", "touch", "ran")
    assert done.returncode == 1 and not Path("ran").exists()
    assert re.fullmatch("btprof: .*lockdown.*boot with lockdown=integrity\n", done.stderr)


def test_doctor_names_confidentiality_mode_and_the_fix():
    lock_down("confidentiality")
    done = run(BTPROF, "doctor")
    assert done.returncode == 1
    assert re.search("^FAILED +lockdown .*\n +fix: boot with lockdown=integrity", done.stdout, re.M)


def test_what_needs_no_bpf_works_in_confidentiality_mode():
    lock_down("confidentiality")
    assert btprof("list", "--names", BTPROF, "main").stdout == "main\n"
