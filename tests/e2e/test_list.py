"""Which functions a pattern finds, and what `btprof list` says of them."""
import re
import shutil

import pytest

from harness import BTPROF, Background, Table, btprof, checked, run


@pytest.fixture
def program(build):
    return build("many_names.cc")


def names(*arguments):
    return btprof("list", "--names", *arguments).stdout.splitlines()


def calls(program, patterns):
    btprof("-F", "0", "-f", patterns, "-o", "table.csv", "--", program)
    return {row["function"]: row["calls"] for row in Table("table.csv").rows}


@pytest.mark.kernel_independent
@pytest.mark.parametrize("pattern, found", [
    ("shop::Cart::add", ["shop::Cart::add(int)", "shop::Cart::add(int, int)"]),
    ("shop::Cart::add(int,int)", ["shop::Cart::add(int, int)"]),
    ("_ZN4shop4Cart3addEi", ["shop::Cart::add(int)"]),
    ("shop::Cart::Cart, shop::Cart::operator<",
     ["shop::Cart::Cart(int)", "shop::Cart::operator<(shop::Cart const&) const"]),
    ("shop::twice", ["shop::twice<double>(double)", "shop::twice<int>(int)"]),
    ("*twice<int>*", ["shop::twice<int>(int)"]),
    ("many_names:orig*", ["original"]),
    ("nothing*", []),
])
def test_patterns_find_names_as_the_source_spells_them(program, pattern, found):
    assert names(program, pattern) == found


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_every_linkers_layout_counts_the_same(build, linker):
    program = build("many_names.cc", f"-fuse-ld={linker}")
    assert calls(program, "shop::Cart::add,other_name,main") == {
        "shop::Cart::add(int)": 2, "shop::Cart::add(int, int)": 1, "other_name": 2, "main": 1}


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_a_tail_call_is_followed_through_every_linkers_plt(build, linker):
    program = build("safety/returns.c", "-DEXITS", f"-fuse-ld={linker}")
    calls(program, "by_plt_call,by_labels")
    for row in Table("table.csv").rows:
        assert (row["calls"], row["note"]) == (12, "") and row["min_ns"] > 900e3


def test_a_function_that_is_also_inlined_says_so(program):
    assert calls(program, "sometimes_inlined") == {"sometimes_inlined": 1}
    assert "inlined into main" in Table("table.csv")["sometimes_inlined"]["note"]


def test_a_stripped_function_is_traced_by_address(program):
    address = int(re.search(r"(\w+) T original", checked("nm", program).stdout)[1], 16)
    checked("strip", "-o", "stripped", program)
    assert calls("./stripped", hex(address)) == {hex(address): 2}
    assert calls("./stripped", f"named=stripped:{address:#X}") == {"named": 2}
    assert f"the one around it is {address:#x}" in run(BTPROF, "list", "stripped",
                                                       hex(address + 1)).stderr
    assert "is stripped: install" in run(BTPROF, "list", "stripped", "original").stderr


@pytest.mark.kernel_independent
@pytest.mark.parametrize("pattern, message", [
    ("orignial", "did you mean original"),
    ("add", "did you mean shop::Cart::add"),
    ("shop::Cart::add(long)", "did you mean shop::Cart::add(int)"),
    ("vanishes", "inlined everywhere, into main"),
    ("libnone:f", "no object named libnone"),
])
def test_a_name_that_matches_nothing_gets_one_helpful_line(program, pattern, message):
    done = run(BTPROF, "list", program, pattern)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.kernel_independent
def test_both_versions_of_a_symbol_are_found():
    libc = re.search(r"=> (\S*/libc\.so\S*)", checked("ldd", BTPROF).stdout)[1]
    versions = set(re.findall(r"(\w+) T realpath@", checked("nm", "-D", libc).stdout))
    assert len(btprof("list", libc, "realpath").stdout.splitlines()) - 1 == len(versions) > 0


def test_redis_keeps_its_uretprobes_although_it_maps_libstdcxx():
    with Background(shutil.which("redis-server"), "--port", "0", "--unixsocket", "redis.socket",
                    "--save", "") as redis:
        while "ready to accept" not in redis.read_line().lower():
            pass
        rows = btprof("list", "-p", redis.pid, "processCommand,getCommand,setCommand").stdout
    # Redis 8 also takes backtraces in a handler that returns, which a uretprobe would cut short.
    if "ThreadsManager_init" in checked("nm", "-D", shutil.which("redis-server")).stdout:
        assert rows.count("the program reads its own stack") == 3
    else:
        methods = [row.split()[2:4] for row in rows.splitlines()[1:]]
        assert methods == [["emulated", "uretprobe"]] * 3


@pytest.mark.kernel_independent
@pytest.mark.parametrize("arguments, status", [([], 2), (["missing"], 1), (["/etc/passwd"], 1),
                                               (["/"], 1), (["-p", "x"], 2)])
def test_bad_input_gets_one_line(arguments, status):
    done = run(BTPROF, "list", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
