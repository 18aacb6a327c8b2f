"""As root, btprof reads no file for a target that the target's own user could not read."""
import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import (BTPROF, PROGRAMS, Background, Recording, Table, btprof, checked,
                     compile_program, run)

NOBODY = pwd.getpwnam("nobody")
SECRET = "TOP-SECRET\n" * 100
SOURCE_TEXT = "sink = factor * value;"


@pytest.fixture(autouse=True)
def folder(monkeypatch):
    """A working folder that every user can enter."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        monkeypatch.chdir(name)
        yield Path(name)


def compile_symbols(output, source_folder, *flags):
    compile_program("symbols.c", output, PROGRAMS / "symbols_twin.c", *flags,
                    f"-fdebug-prefix-map={PROGRAMS}={source_folder}")


@pytest.fixture
def source(folder):
    """The source of ./symbols, which is built here."""
    (folder / "src").mkdir()
    path = Path(shutil.copy(PROGRAMS / "symbols.c", folder / "src"))
    compile_symbols("symbols", path.parent)
    return path


def lines_shown(*options, user="nobody", **more):
    return btprof("--user", user, "--lines", "cloned", "--hits", *options, "--", "./symbols",
                  timeout=10, **more).stdout


def test_a_readable_source_is_shown_and_kept_in_the_capture(source):
    assert SOURCE_TEXT in lines_shown("-o", "run.btprof")
    source.unlink()
    assert SOURCE_TEXT in btprof("report", "run.btprof").stdout


@pytest.mark.parametrize("file_mode, folder_mode", [(0o600, 0o755), (0o640, 0o755), (0o644, 0o700)])
def test_a_source_that_the_target_cannot_read_is_not_shown(source, file_mode, folder_mode):
    source.write_text(SECRET)
    source.chmod(file_mode)
    source.parent.chmod(folder_mode)
    assert "SECRET" not in lines_shown(extra_groups=[0])
    assert "SECRET" in lines_shown(user="root")


def test_a_source_that_the_invoking_user_cannot_read_is_not_shown(source):
    source.write_text(SECRET)
    source.chmod(0o600)
    sudo = {**os.environ, "SUDO_UID": str(NOBODY.pw_uid), "SUDO_GID": str(NOBODY.pw_gid)}
    assert "SECRET" not in lines_shown(user="root", env=sudo)


@pytest.mark.parametrize("kind", ["fifo", "/dev/zero", "/proc/self/status"])
def test_a_source_that_is_no_stored_file_is_not_opened(source, kind):
    source.unlink()
    if kind == "fifo":
        os.mkfifo(source)
    else:
        source.symlink_to(kind)
    shown = lines_shown(user="root")
    assert "cloned" in shown and "kB" not in shown


def test_a_source_map_reads_only_below_its_folder(source, folder):
    moved = source.parent.rename("moved")
    assert SOURCE_TEXT not in lines_shown()
    mapped = ["--source-map", f"{source.parent}/=moved"]
    assert SOURCE_TEXT in lines_shown(*mapped)
    (folder / "secret").write_text(SECRET)
    for target in (folder / "secret", "../secret"):
        (moved / "symbols.c").unlink()
        (moved / "symbols.c").symlink_to(target)
        assert "SECRET" not in lines_shown(*mapped)


def test_paths_stay_inside_the_targets_root(folder):
    (folder / "secret").write_text(SECRET)
    (folder / "jail").mkdir()
    compile_symbols("jail/symbols", "/", "-static")
    command = ["--lines", "symbols:cloned", "--hits", "--", "chroot", "jail", "/symbols"]
    inside = Path(shutil.copy(PROGRAMS / "symbols.c", "jail"))
    assert SOURCE_TEXT in btprof(*command).stdout
    for target in (folder / "secret", "../secret"):
        inside.unlink()
        inside.symlink_to(target)
        assert "SECRET" not in btprof(*command).stdout


@pytest.mark.parametrize("kind", ["private", "fifo"])
def test_a_debug_link_is_guarded_too(source, kind):
    checked("objcopy", "--only-keep-debug", "symbols", "symbols.debug")
    checked("objcopy", "--strip-all", "--add-gnu-debuglink=symbols.debug", "symbols")
    command = [BTPROF, "--user", "nobody", "-f", "cloned", "--", "./symbols"]
    checked(*command)
    if kind == "fifo":
        os.remove("symbols.debug")
        os.mkfifo("symbols.debug")
    else:
        os.chmod("symbols.debug", 0o600)
    assert "stripped" in run(*command, timeout=10).stderr


@pytest.mark.parametrize("owner, believed", [(0, True), (NOBODY.pw_uid, False)])
def test_a_perf_map_must_belong_to_the_process(build, owner, believed):
    with Background(build("jit.c"), "wait") as program:
        planted = Path(f"/tmp/perf-{program.pid}.map")
        try:
            planted.write_text(program.read_line())
            os.chown(planted, owner, -1)
            with Recording("-p", program.pid, "-o", "t.csv") as recording:
                program.send_line()
                assert recording.finish().returncode == 0
        finally:
            planted.unlink()
    assert bool(Table("t.csv").named("planted")) == believed
