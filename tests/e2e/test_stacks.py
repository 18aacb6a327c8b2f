"""Sampled stacks are whole and right, whatever their shape, with no frame pointers to help."""
import os
import re
from pathlib import Path

import pytest

from folded import CUT, Folded
from harness import EMULATED, ENOUGH, RATE, Table, btprof, checked, compile_program

FLAGS = ("-fomit-frame-pointer", "-fno-optimize-sibling-calls")
PLAIN = ("main", "plain", "middle", "inlined", "spin")


@pytest.fixture
def shapes(build):
    return build("stack_shapes.c", *FLAGS)


def sample(*command, options=()):
    btprof("-F", RATE, "--cost", "samples", "-o", "out.folded", "-o", "out.csv", *options, "--",
           *command)
    return Folded("out.folded")


def assert_always_under(stacks, leaf, *chain):
    assert stacks.weight(leaf) >= ENOUGH, stacks
    assert stacks.weight(*chain) == stacks.weight(leaf), stacks
    assert stacks.weight(CUT, "...", leaf) == 0, stacks


@pytest.mark.arm64
@pytest.mark.parametrize("shape, chain", [
    (["plain"], ("_start", "...", *PLAIN)),
    (["signalled"], ("main", "signalled", "...", "handler", "spin")),
])
def test_stack_is_whole(shapes, shape, chain):
    assert_always_under(sample(shapes, *shape), "spin", *chain)


@pytest.mark.arm64
@pytest.mark.parametrize("shape, chain", [
    (["realigned"], ("main", "realigned", "middle", "inlined", "spin")),
    (["sparse"], ("main", "sparse", "middle", "inlined", "spin")),
    (["thread"], ("worker", "spin")),
    (["fiber"], PLAIN[1:]),
    (["jit"], ("main", "jit", "generated", "spin")),
])
def test_unusual_frames(build, shape, chain):
    # Generated code is left by its frame pointer, which on arm64 gives only another one.
    flags = ("-fno-omit-frame-pointer",) if shape == ["jit"] else FLAGS
    assert_always_under(sample(build("stack_shapes.c", *flags), *shape), "spin", *chain)


def test_signal_handler_on_another_stack(shapes):
    """Only one stack is copied while tables are still missing, so the first samples are cut."""
    stacks = sample(shapes, "signalled", "on another stack")
    whole = stacks.weight("_start", "...", "main", "signalled", "...", "handler", "spin")
    assert whole + stacks.weight(CUT, "...", "handler", "spin") == stacks.weight("spin"), stacks
    assert EMULATED or whole > 0.8 * stacks.weight("spin"), stacks


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ("-static",)),
    ("gcc", ("-no-pie", "-fuse-ld=mold")),
    ("clang", ("-fuse-ld=lld",)),
])
def test_other_ways_to_link(build, compiler, flags):
    program = build("stack_shapes.c", *FLAGS, *flags, compiler=compiler)
    assert_always_under(sample(program, "plain"), "spin", "_start", "...", *PLAIN)
    stacks = sample(program, "plt")
    assert_always_under(stacks, "plt", "_start", "...", "main", "plt")
    assert stacks.weight("plt", "strlen@plt") == stacks.weight("strlen@plt"), stacks
    assert EMULATED or (stacks.share("plt") > 0.9 and stacks.share(CUT) < 0.01), stacks


@pytest.mark.arm64
def test_signed_return_addresses_and_stubs(build):
    protection = "-mbranch-protection=standard" if os.uname().machine == "aarch64" \
        else "-fcf-protection"
    program = build("stack_shapes.c", *FLAGS, protection)
    assert_always_under(sample(program, "plain"), "spin", "_start", "...", *PLAIN)
    assert sample(program, "plt").weight(CUT, "...", "plt") == 0


def test_every_instruction_of_a_lazily_bound_call(shapes):
    stacks = sample(shapes, "stepped")
    assert_always_under(stacks, "spin", "_start", "...", "main", "stepped", "...", "handler",
                        "spin")
    assert stacks.weight("stepped", "getppid@plt", "...", "spin") > 0, stacks
    assert stacks.weight("stepped", "...", "_dl_fixup", "...", "spin") > 0, stacks


def test_vdso(shapes):
    stacks = sample(shapes, "vdso")
    assert_always_under(stacks, "clock_gettime", "_start", "...", "vdso", "...", "clock_gettime")
    inside = sum(row["self_samples"] for row in Table("out.csv").rows if "vdso" in row["object"])
    assert inside > (0 if EMULATED else stacks.weight() / 2)
    assert EMULATED or stacks.share("vdso") > 0.95, stacks


@pytest.mark.arm64
def test_kernel_frames_follow_the_users(shapes):
    stacks = sample(shapes, "kernel")
    assert stacks.share("main", "kernel", "...", "vm_mmap_pgoff") > (0 if EMULATED else 0.2), stacks


def test_deep_stack_is_whole(shapes):
    stacks = sample(shapes, "deep", 400)
    assert_always_under(stacks, "spin", "_start", "...", "main", "deep", "descend", "...", "spin")


def test_stack_past_the_limit_is_marked(shapes):
    stacks = sample(shapes, "deep", 50000)
    assert stacks.weight(CUT, "descend", "...", "spin") == stacks.weight("spin") > 0


def test_code_that_cannot_be_left_is_marked(shapes):
    stacks = sample(shapes, "jit", "without a frame pointer")
    assert stacks.weight(CUT, "generated", "spin") == stacks.weight("spin") > 0, stacks


def test_library_that_replaces_another(shapes):
    libraries = [compile_program("stack_plugin.c", Path(f"{name}.so").resolve(), "-shared", "-fPIC",
                                 f"-DINNER={name}", f"-DFRAME={frame}", *FLAGS)
                 for name, frame in (("first", 200), ("other", 600))]
    stacks = sample(shapes, "plugins", *libraries, *libraries)
    right = [stacks.weight("main", "plugins", "plugin_run", name, "spin")
             for name in ("first", "other")]
    assert sum(right) + stacks.weight(CUT, "...", "spin") == stacks.weight("spin"), stacks
    assert min(right) > (0 if EMULATED else 0.35 * stacks.weight("spin")), stacks


def test_short_lived_processes(shapes):
    stacks = sample(shapes, "children")
    assert_always_under(stacks, "spin", "_start", "...", "main", "brief", *PLAIN[1:])


@pytest.mark.parametrize("flags", [(), ("-ldflags=-s -w",), ("-buildmode=pie",)])
def test_go(build, flags):
    stacks = sample(build("stack_shapes.go", *flags))
    assert_always_under(stacks, "main.leaf", "runtime.goexit", "...", "main.work", "main.caller",
                        "main.leaf")
    assert EMULATED or stacks.share(CUT) < 0.005, stacks


def test_go_on_its_system_stack(build):
    """Before Go 1.21 nothing tells who switched stacks, and that frame is marked."""
    stacks = sample(build("stack_shapes.go"), "system")
    minor = int(re.search(r"go1\.(\d+)", checked("go", "version").stdout)[1])
    caller = "runtime.ReadMemStats" if minor >= 21 else "[unknown]"
    assert_always_under(stacks, "runtime.ReadMemStats.func1", "runtime.goexit", "...",
                        "main.onSystemStack", caller, "runtime.systemstack",
                        "runtime.ReadMemStats.func1")


@pytest.mark.arm64
def test_frames_under_return_probes(shapes):
    stacks = sample(shapes, "plain", options=("-f", "plain,middle,spin", "--stacks"))
    assert_always_under(stacks, "spin", "_start", "...", *PLAIN)


def test_within_keeps_only_samples_inside(shapes):
    stacks = sample("sh", "-c", f"{shapes} plain; {shapes} thread; {shapes} vdso",
                    options=("--within", f"{shapes}:middle"))
    assert stacks.weight("middle") == stacks.weight() > ENOUGH, stacks
