"""--memory counts each block once, at its caller, under any allocator."""
import json
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, Recording, Table, btprof, checked
from puppet import Puppet

MEMORY = ("--memory", "-F", "0", "-o", "out.csv", "-o", "table-json:out.json")
PIECE = 1 << 16
LINKED_WITH = {
    "glibc": (),
    "static": ("-static",),
    "jemalloc": ("-Wl,--no-as-needed", "-l:libjemalloc.so.2"),
    "tcmalloc": ("-Wl,--no-as-needed", "-l:libtcmalloc_minimal.so.4"),
}
# Allocations, their bytes, and the bytes left at the end.
EXPECTED = {
    "c_family": (7, 50111139, 0),
    "resized": (5, 43000215, 0),
    "failing": (1, 77, 77),
    "operators": (5, 11364, 0),
    "after_throw": (2, 66, 0),
    "mapped": (1, 10 * PIECE, 7 * PIECE),
    "remapped": (2, 101 * PIECE, 0),
    "leaky": (300, 680100, 180100),
    "forked": (3, 8300, 4300),
}
WAYS = [way.replace("after_throw", "throwing") for way in EXPECTED]


def figures(function):
    table = Table("out.csv")
    return tuple(table.total(function, column)
                 for column in ("alloc_count", "alloc_bytes", "leaked_bytes"))


def totals():
    return json.loads(Path("out.json").read_text())["run"]


@pytest.fixture(params=[pytest.param(name, marks=[pytest.mark.either_kernel] * (name != "glibc"))
                        for name in LINKED_WITH])
def program(request, build):
    return build("allocations.cc", *LINKED_WITH[request.param])


def test_each_block_counts_once(program):
    btprof(*MEMORY, "--", program, *WAYS)
    assert {function: figures(function) for function in EXPECTED} == EXPECTED


@pytest.mark.arm64
def test_block_from_before_the_run_is_unknown(build):
    with Puppet(build("puppet.c")) as puppet:
        puppet.do("allocate 1")
        with Recording("-p", puppet.pid, *MEMORY) as recording:
            puppet.do("allocate 50")
            recording.stop()
    assert figures("allocate") == (100, 50 * 1000100, 1000000)


def test_blocks_passed_between_threads(program):
    btprof(*MEMORY, "--", program, "threads")
    assert figures("shared") == (80000, 40000 * 2024, 0)


def test_planted_leaks_are_found_on_their_lines(program):
    report = btprof("--memory", "-F", "0", "--", program, "leaky").stdout
    leaks = report[report.index("Still live at the end"):]
    for number, line in enumerate((PROGRAMS / "allocations.cc").read_text().splitlines(), 1):
        if "// leaks" in line:
            size = int(line.split()[-1]) / 1024
            assert re.search(rf"{size:.3g} KiB .* 100 .*allocations.cc:{number}\b", leaks), leaks
    assert "5000" not in leaks


def test_peak_of_programs_that_run_in_turn(build):
    program = build("allocations.cc")
    btprof(*MEMORY, "--", "sh", "-c", f"{program} large; {program} large; {program} large")
    assert figures("large") == (3, 30000000, 30000000)
    assert 10000000 < totals()["peak_bytes"] < 11000000


def test_allocators_can_be_traced_as_well(build):
    btprof(*MEMORY, "-f", "leaky,malloc,free", "--", build("allocations.cc"), "leaky")
    assert figures("leaky") == EXPECTED["leaky"]
    assert Table("out.csv").total("malloc", "calls") >= 300


def test_sqlite_agrees_with_heaptrack():
    command = ("sqlite3", "-init", "/dev/null", ":memory:", """
        create table t(a, b);
        with recursive n(i) as (select 1 union all select i + 1 from n where i < 30000)
        insert into t select i * 7919 % 30011, printf('%0200d', i) from n;
        create index by_b on t(b);
        select count(*), length(group_concat(b)) from t;""")
    checked("heaptrack", "-o", "reference", *command)
    summary = checked("heaptrack_print", *Path().glob("reference*")).stdout
    count = int(re.search(r"^calls to allocation functions: (\d+)", summary, re.M)[1])
    peak = float(re.search(r"^peak heap memory consumption: ([\d.]+)M", summary, re.M)[1]) * 1e6
    btprof(*MEMORY, "--", *command)
    assert totals()["alloc_count"] == pytest.approx(count, rel=0.01)
    assert totals()["peak_bytes"] == pytest.approx(peak, rel=0.01)
