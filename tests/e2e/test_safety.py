"""Programs that a careless tracer harms or miscounts. Each says in its comments what is right.

build:   a shell command that turns $SRC into ./prog, ./prog2...; $CC and $CXX vary
trace:   btprof's options
expect:  FUNCTION COLUMN VALUE, where VALUE is N or LOW..HIGH
timed:   FUNCTION CALLS, ...: each call is seen to end, after at least 1 ms
method:  FUNCTION METHOD, ...: what `btprof list` shows
only:    the compiler or machine that the program needs
"""
import platform
import re
import shlex
from pathlib import Path

import pytest

from harness import BTPROF, PROGRAMS, Table, btprof, on_host, run

X86 = platform.machine() == "x86_64"
COMPILERS = {"gcc": "g++", "clang": "clang++"} if X86 else {"gcc": "g++"}
PROTECTIONS = (["-fcf-protection=none", "-fcf-protection=full"] if X86
               else ["-mbranch-protection=none", "-mbranch-protection=standard"])
BUILDS = [(compiler, f"{level} {protection}") for compiler in COMPILERS
          for level in ("-O0", "-O2", "-Os") for protection in PROTECTIONS]
ON_ARM64 = {"returns", "fibers", "long_jump", "throw", "return_address"}
CASES = sorted((PROGRAMS / "cases").iterdir())


def directives(source, name):
    return re.findall(rf"^// {name}: (.*)$", source.read_text(), re.M)


def pairs(source, name):
    return [item.split() for line in directives(source, name) for item in line.split(", ")]


def variants(source):
    varies = any("$C" in command for command in directives(source, "build"))
    for compiler, flags in BUILDS if varies else [("gcc", "")]:
        if set(directives(source, "only")) <= {compiler, platform.machine()}:
            usual = (compiler, flags) in (("gcc", ""), ("gcc", f"-O2 {PROTECTIONS[1]}"))
            marks = [] if usual else [pytest.mark.either_kernel]
            if source.stem == "everything":  # thousands of probes, too slow on Linux 6.1
                marks.append(pytest.mark.either_kernel(half=2))
            if usual and source.stem in ON_ARM64:
                marks.append(pytest.mark.arm64)
            yield pytest.param(source, compiler, flags, marks=marks,
                               id=f"{source.stem} {compiler} {flags}".strip() if varies
                               else source.stem)


def build_programs(source, compiler="gcc", flags=""):
    on_host("env", f"SRC={source}", f"CC={compiler} -g {flags}",
            f"CXX={COMPILERS[compiler]} -g {flags}",
            "sh", "-c", " && ".join(directives(source, "build")))
    return sorted(Path.cwd().glob("prog*"))


def trace(source, program, *options):
    plain = run(program)
    traced = run(BTPROF, *shlex.split(directives(source, "trace")[0]), *options,
                 "-o", "table.csv", "--", program)
    assert traced.returncode == plain.returncode == 0, traced.stderr
    assert traced.stdout.startswith(plain.stdout)
    return Table("table.csv")


def unmet_expectations(source, table, times):
    for function, column, wanted in map(str.split, directives(source, "expect")):
        low, _, high = wanted.partition("..")
        got = table.total(function, column)
        if column.endswith("_ns") == times and not float(low) <= got <= float(high or low):
            yield f"{function} {column} is {got}, not {wanted}"


@pytest.mark.parametrize("source, compiler, flags", [
    variant for source in CASES + sorted((PROGRAMS / "safety").iterdir())
    if source.suffix != ".h" for variant in variants(source)])
def test_program_is_unharmed_and_counted_right(source, compiler, flags):
    for program in build_programs(source, compiler, flags):
        table = trace(source, program, "-F", "0")
        assert list(unmet_expectations(source, table, times=False)) == [], program.name
        for function, calls in pairs(source, "timed"):
            row = table[function]
            assert row["calls"] == int(calls), (program.name, row)
            assert row["min_ns"] > 900e3, (program.name, row)
            assert not re.search("unfinished|no end seen|cannot", row["note"]), program.name
        for function, method in pairs(source, "method"):
            listing = btprof("list", program, function).stdout.splitlines()[1]
            # Exits are chosen for speed too, where that way no instruction is stepped.
            assert f" {method} " in listing or (method == "uretprobe" and "stepped this" in listing)


@pytest.mark.timing
@pytest.mark.parametrize("source", [case for case in CASES if "_ns" in case.read_text()],
                         ids=lambda source: source.stem)
def test_times_are_right(source):
    program = build_programs(source)[0]
    # Another process can take the CPU during any one run.
    for _ in range(4):
        unmet = list(unmet_expectations(source, trace(source, program), times=True))
        if not unmet:
            break
    assert unmet == []
