"""Every function is found and named, wherever its symbols and DWARF are kept."""
import http.server
import os
import re
import shutil
import threading
from pathlib import Path

import pytest

from harness import BTPROF, PROGRAMS, Table, btprof, checked, on_host, run

SOURCE = PROGRAMS / "symbols.c"
TWIN = PROGRAMS / "symbols_twin.c"


def line_of(text, source=SOURCE):
    return next(number for number, line in enumerate(source.read_text().splitlines(), 1)
                if text in line)


def traced(program, functions, **options):
    btprof("-f", functions, "-F", "0", "-o", "t.csv", "--", program, **options)
    return Table("t.csv")


def build_id(program):
    return re.search(r"Build ID: (\w+)", checked("readelf", "-n", program).stdout)[1]


def split_debug_file(program, debug_file="symbols.debug", link=True):
    """Leaves a stripped ./symbols."""
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    checked("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file)
    checked("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug_file}"] * link, program,
            "symbols")
    return Path("symbols").resolve()


def assert_fully_described(program, **options):
    row = traced(program, "cloned", **options)["cloned"]
    assert (row["calls"], row["file"], row["line"]) == (3, str(SOURCE), line_of("void cloned"))


def assert_stripped(program, **options):
    done = run(BTPROF, "-f", "cloned", "--", program, **options)
    assert done.returncode == 1 and "stripped" in done.stderr


@pytest.mark.parametrize("compiler, flags", [
    pytest.param("gcc", "", marks=pytest.mark.arm64),
    ("gcc", "-fuse-ld=gold -gdwarf-4"), ("gcc", "-fuse-ld=mold -gz"), ("gcc", "-static"),
    ("gcc", "-no-pie -ffunction-sections -Wl,--gc-sections"), ("gcc", "-flto"),
    ("clang", "-fuse-ld=lld"), ("clang", "-gdwarf-4 -Os")])
def test_clones_aliases_and_namesakes(build, compiler, flags):
    program = build("symbols.c", TWIN, *flags.split(), compiler=compiler)
    alias = "__internal_name" if "lto" in flags else "public_name"
    table = traced(program, f"twin,cloned,with_cold_part,sometimes,{alias}")
    found = {(row["function"], row["file"], row["line"]): row["calls"] for row in table.rows}
    assert found == {
        ("twin", str(SOURCE), line_of("void twin")): 3,
        ("twin", str(TWIN), line_of("void twin", TWIN)): 5,
        ("cloned", str(SOURCE), line_of("void cloned")): 3,
        ("with_cold_part", str(SOURCE), line_of("void with_cold_part")): 3,
        ("sometimes", str(SOURCE), line_of("void sometimes")): 3,
        (alias, str(SOURCE), line_of("void __internal_name")): 3,
    }
    assert "inlined" in table["sometimes"]["note"]
    assert "inlined" not in table["cloned"]["note"]


@pytest.mark.parametrize("strip", [[], ["--strip-debug"]])
def test_namesakes_stay_apart_without_dwarf(build, strip):
    checked("objcopy", *strip, build("symbols.c", TWIN, "-g0"), "symbols")
    table = traced("./symbols", "twin,cloned")
    assert sorted(row["calls"] for row in table.named("twin")) == [3, 5]
    assert all(re.fullmatch(r"symbols\w*\.c|0x\w+", row["file"]) for row in table.named("twin"))
    assert table["cloned"]["file"] == ""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_function_inlined_everywhere_names_its_hosts(build, compiler):
    done = run(BTPROF, "-f", "everywhere", "--", build("symbols.c", TWIN, compiler=compiler))
    assert done.returncode == 1 and "inlined" in done.stderr and "with_cold_part" in done.stderr


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_target_clones_go_by_their_source_name(build, compiler):
    table = traced(build("target_clones.c", compiler=compiler), "tuned")
    assert table["tuned"]["calls"] == 100


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_samples_name_inlined_frames_and_share_the_traced_row(build, compiler):
    btprof("-f", "shop::close", "-o", "t.csv", "--", build("namespaces.cc", compiler=compiler))
    table = Table("t.csv")
    assert table["shop::close"]["calls"] == 1
    innermost = table["shop::(anonymous namespace)::Till::count"]
    assert innermost["self_samples"] > 10
    assert innermost["line"] == line_of("void count", PROGRAMS / "namespaces.cc")
    for outer in ("shop::total<long>", "shop::close"):
        assert table[outer]["samples"] >= innermost["samples"]


@pytest.mark.parametrize("flags", [["-ldflags=-s -w"], ["-buildmode=pie", "-ldflags=-s -w"]])
def test_stripped_go_has_names_and_lines(build, flags):
    row = traced(build("arguments.go", *flags), "main.lookup")["main.lookup"]
    source = PROGRAMS / "arguments.go"
    assert (row["calls"], row["file"]) == (1, str(source))
    assert row["line"] - line_of("func lookup", source) in (0, 1)


def test_a_file_without_section_headers(build):
    data = bytearray(build("symbols.c", TWIN, "-rdynamic").read_bytes())
    data[0x28:0x30], data[0x3c:0x40] = bytes(8), bytes(4)
    Path("symbols").write_bytes(data)
    os.chmod("symbols", 0o755)
    assert traced("./symbols", "with_cold_part")["with_cold_part"]["calls"] == 3


@pytest.mark.parametrize("identity", ["-Wl,--build-id", "-Wl,--build-id=none"])
@pytest.mark.parametrize("place", ["symbols.debug", ".debug/symbols.debug"])
def test_debug_link(build, identity, place):
    program = split_debug_file(build("symbols.c", TWIN, identity), place)
    assert_fully_described(program)
    checked("objcopy", "--only-keep-debug", build("symbols.c", TWIN, identity, "-O1"), place)
    assert_stripped(program)


def test_build_id_in_the_targets_own_mounts(build):
    original = build("symbols.c", TWIN)
    identity = build_id(original)
    program = split_debug_file(original, f"lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug",
                               link=False)
    assert_stripped(program)
    script = f"mount --bind lib/debug /usr/lib/debug && exec {program}"
    btprof("-f", "symbols:cloned", "-o", "t.csv", "--", "unshare", "-m", "sh", "-c", script)
    assert Table("t.csv")["cloned"]["line"] == line_of("void cloned")


def test_mini_debug_info(build):
    checked("objcopy", "--only-keep-debug", build("symbols.c", TWIN, "-g0"), "mini")
    checked("xz", "mini")
    checked("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz",
            build("symbols.c", TWIN, "-g0"), "symbols")
    assert traced("./symbols", "cloned")["cloned"]["calls"] == 3


def test_dwz(build):
    for name in ("symbols", "other"):
        shutil.copy(build("symbols.c", TWIN), name)
    checked("dwz", "-m", "shared.debug", "symbols", "other")
    assert_fully_described("./symbols")
    assert "inlined" in traced("./symbols", "sometimes")["sometimes"]["note"]
    os.remove("shared.debug")
    os.mkfifo("shared.debug")
    assert traced("./symbols", "cloned", timeout=10)["cloned"]["calls"] == 3


def test_split_dwarf_gives_lines_and_opens_nothing():
    on_host("gcc", "-O2", "-g", "-gsplit-dwarf", "-o", "symbols", SOURCE, TWIN)
    for part in Path().glob("*.dwo"):
        part.unlink()
        os.mkfifo(part)
    assert traced("./symbols", "cloned", timeout=10)["cloned"]["file"] == str(SOURCE)


@pytest.fixture
def debuginfod():
    """Serves the test's folder on loopback; gives its address and the paths asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_debuginfod_only_when_set_up(build, debuginfod):
    address, asked = debuginfod
    original = build("symbols.c", TWIN)
    path = f"buildid/{build_id(original)}/debuginfo"
    program = split_debug_file(original, path, link=False)
    unset = {"PATH": os.environ["PATH"], "DEBUGINFOD_CACHE_PATH": str(Path("cache").resolve())}
    assert_stripped(program, env=unset)
    assert not asked
    assert_fully_described(program, env={**unset, "DEBUGINFOD_URLS": address})
    assert "/" + path in asked


@pytest.mark.arm64
def test_kernel_frames_are_named():
    btprof("-o", "t.csv", "--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")
    row = Table("t.csv")["vfs_read"]
    assert row["object"] == "[kernel]" and row["samples"] > 10


def test_jit_code_is_named_as_its_map_grows_in_another_namespace(build):
    shutil.copy(build("jit.c"), "jit")
    btprof("-o", "t.csv", "--", "unshare", "-m", "-p", "-f", "sh", "-c",
           "mount -t tmpfs none /tmp && exec ./jit")
    table = Table("t.csv")
    assert table["JS:first app.js:1"]["self_samples"] > 10
    assert table["JS:second app.js:9"]["self_samples"] > 10
