"""How outputs are named, replaced and owned, and which paths root refuses."""
import gzip
import os
import re
import resource
import shutil
import signal
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BTPROF, Background, Recording, btprof, checked, run, wait_until
from readers import made_up_run

USER, STRANGER = 54321, 54322
SUDO = {"SUDO_UID": str(USER), "SUDO_GID": str(USER)}
HEADER = "function,object,"


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    path = tmp_path_factory.mktemp("capture") / "run.btprof"
    made_up_run(1, "cs", path, steps=30000)
    return path


@pytest.fixture
def export(capture):
    def export(*outputs, env=None, **options):
        return run(BTPROF, "report", capture, "-q", *(f"--output={name}" for name in outputs),
                   env={**os.environ, **(env or {})}, **options)
    return export


@pytest.fixture
def secret():
    """A file of root's that no export may touch, alone in its folder."""
    path = Path("private/secret.csv").resolve()
    path.parent.mkdir()
    path.write_text("secret")
    yield path
    assert (path.read_text(), path.stat().st_uid) == ("secret", 0)
    assert os.listdir(path.parent) == [path.name]


def link_of(owner, name, destination):
    os.symlink(destination, name)
    os.lchown(name, owner, owner)


def test_names_choose_formats_in_any_case(export):
    starts = {"A.CSV": HEADER, "callgrind.out.12": "# callgrind", "b:c.Svg": "<?xml",
              "deep/er/d.HTML": "<!DOCTYPE", "callgrind.out.json": '{"traceEvents"'}
    assert export(*starts, "Callgrind:e.txt", "f.CSV.GZ").returncode == 0
    for name, start in {**starts, "e.txt": "# callgrind"}.items():
        assert Path(name).read_text().startswith(start)
    assert gzip.decompress(Path("f.CSV.GZ").read_bytes()) == Path("A.CSV").read_bytes()


def test_placeholders_cannot_leave_their_folder(export):
    assert export("out/{label}/{PID}-{time}.csv").returncode == 0
    written, = Path().rglob("*.csv")
    assert re.fullmatch(r"out/_\.__i__label__/100-\d{8}T\d{6}\.\d{3}Z\.csv", str(written))


@pytest.mark.parametrize("output, status, cause", [
    ("run.xyz", 2, "unknown format"), ("csv:", 2, "names no file"), ("csv:.", 1, "directory"),
    ("csv:new/", 1, "directory"), ("/dev/null/a.csv", 1, "Not a directory"),
    ("/proc/a.csv", 1, "cannot write"), ("csv:/dev/fd/9", 1, "cannot write"),
    ("run.btprof.gz", 2, "compressed already"), ("n" * 300 + ".csv", 1, "too long")])
def test_a_bad_output_is_refused_before_the_command_runs(output, status, cause):
    done = run(BTPROF, "-o", "folder/good.csv", "-o", output, "--", "touch", "ran")
    assert done.returncode == status and cause in done.stderr and done.stderr.count("\n") == 1
    assert os.listdir() == []


def test_a_file_survives_a_failed_or_killed_run():
    Path("old.json").write_text("old")
    assert run(BTPROF, "-f", "no_such_function", "-o", "old.json", "--", "true").returncode
    with Background("cat") as target, Recording("-p", target.pid, "-o", "old.json") as recording:
        recording.finish(signal.SIGKILL)
    assert (os.listdir(), Path("old.json").read_text()) == (["old.json"], "old")


def test_a_replaced_file_keeps_its_permissions(export):
    Path("mine.csv").touch(0o640)
    assert export("mine.csv", "new.csv", umask=0o022).returncode == 0
    assert [os.stat(name).st_mode & 0o777 for name in ("mine.csv", "new.csv")] == [0o640, 0o644]


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1"])
def test_standard_output_gets_the_export_alone(capture, name):
    btprof("report", capture, "-o", "file.csv")
    assert btprof("report", capture, "-o", f"csv:{name}").stdout == Path("file.csv").read_text()
    Path("log").write_text("before\n")
    with open("log", "a") as log:
        subprocess.run([BTPROF, "report", capture, "-o", f"csv:{name}"], stdout=log, check=True)
    assert Path("log").read_text() == "before\n" + Path("file.csv").read_text()


def test_devices_and_fifos_are_written_in_place(export):
    os.mkfifo("pipe.csv")
    os.mknod("null", stat.S_IFCHR | 0o666, os.stat("/dev/null").st_rdev)
    with Background("cat", "pipe.csv") as reader:
        assert export("pipe.csv", "csv:null").returncode == 0
        assert reader.finish().stdout.startswith(HEADER)
    assert Path("pipe.csv").is_fifo() and Path("null").is_char_device()


def test_a_closed_pipe_costs_only_its_own_output(capture):
    with Background(BTPROF, "report", capture, "-o", "json:-", "-o", "kept.csv") as writer:
        writer.read_line()
        writer.process.stdout.close()
        wait_until(lambda: writer.process.poll() is not None)
        assert writer.process.returncode == 1
        assert b"cannot write standard output: Broken pipe" in writer.process.stderr.read()
    assert Path("kept.csv").read_text().startswith(HEADER)


def test_a_full_disk_is_an_error_and_keeps_the_old_file(capture):
    os.mkdir("small")
    script = ('mount -t tmpfs -o size=64k none small; echo old > small/run.json;'
              '"$@" -q -o small/run.json -o kept.csv; echo $?; ls -A small; cat small/run.json')
    done = checked("unshare", "--mount", "sh", "-c", script, "sh", BTPROF, "report", capture)
    assert done.stdout.split() == ["1", "run.json", "old"]
    assert "cannot write small/run.json: No space left" in done.stderr
    assert Path("kept.csv").read_text().startswith(HEADER)


def test_a_file_size_limit_is_an_error(export):
    done = export("run.json",
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)))
    assert (done.returncode, os.listdir()) == (1, []) and "File too large" in done.stderr


def test_under_sudo_what_is_made_belongs_to_the_user(export):
    assert export("a/b/run.csv", env=SUDO).returncode == 0
    owners = [(os.stat(name).st_uid, os.stat(name).st_gid)
              for name in (".", "a", "a/b", "a/b/run.csv")]
    assert owners == [(0, 0)] + [(USER, USER)] * 3


def test_under_sudo_graphviz_is_not_root(export):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        Path(folder, "dot").write_text(f"#!/bin/sh\n{shutil.which('id')}\n")
        Path(folder, "dot").chmod(0o755)
        assert export("graph.png", env={**SUDO, "PATH": folder}).returncode == 0
    assert Path("graph.png").read_text() == f"uid={USER} gid={USER} groups={USER}\n"


@pytest.mark.parametrize("owner", [STRANGER, USER])
@pytest.mark.parametrize("destination, output", [
    ("private/secret.csv", "csv:link"), ("private/new.csv", "csv:link"), ("private", "link/a.csv"),
    ("private", "link/secret.csv"), ("private", "link/sub/a.csv"), ("private", "roots/a.btprof")])
def test_root_is_not_led_by_a_users_link(export, secret, owner, destination, output):
    link_of(owner, "link", destination)
    os.symlink("link", "roots")
    done = export(output, env=SUDO)
    assert done.returncode == 1 and "symbolic link" in done.stderr


def test_links_of_root_and_harmless_ones_of_the_user_are_followed(export):
    os.mkdir("home")
    os.chown("home", USER, USER)
    link_of(USER, "users", "home")
    link_of(0, "roots.csv", "real.csv")
    assert export("users/a.csv", "roots.csv", env=SUDO).returncode == 0
    assert Path("home/a.csv").read_text() == Path("real.csv").read_text() != ""
    assert Path("roots.csv").is_symlink()


def test_a_link_planted_during_the_run_is_replaced_not_followed(secret):
    with Background("cat") as target, Recording("-p", target.pid, "-o", "run.csv") as recording:
        link_of(STRANGER, "run.csv", secret)
        recording.stop()
    assert Path("run.csv").read_text().startswith(HEADER)


@pytest.mark.parametrize("name", ["hard.csv", "hard.btprof"])
def test_a_hard_link_is_replaced_not_written_into(export, secret, name):
    os.link(secret, name)
    assert export(name, env=SUDO).returncode == 0
    assert Path(name).read_bytes() != b"secret"


def test_another_users_fifo_is_refused(export):
    os.mkfifo("trap.csv")
    os.chown("trap.csv", STRANGER, STRANGER)
    done = export("trap.csv")
    assert done.returncode == 1 and "another user's FIFO" in done.stderr


def test_a_wait_for_a_fifos_reader_can_be_ended():
    os.mkfifo("unread.csv")
    with Background("cat") as target, \
            Background(BTPROF, "-p", target.pid, "-o", "unread.csv") as waiting:
        status = Path(f"/proc/{waiting.pid}/status")
        wait_until(lambda: "SigBlk:\t0000000000000000" not in status.read_text())
        assert waiting.finish(signal.SIGTERM, seconds=20).returncode != 0
