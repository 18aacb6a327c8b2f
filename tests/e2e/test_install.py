"""Each way of installing gives a btprof that does its main job away from the checkout."""
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import BTPROF, ROOT, Background, Table, btprof, checked, run, wait_until

NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


def make(*words, folder=ROOT):
    environment = {name: value for name, value in os.environ.items()
                   if not name.startswith(("MAKE", "MFLAGS", "BTPROF"))}
    checked("make", "-C", folder, f"-j{os.cpu_count()}", *words, env=environment, timeout=900)


@pytest.fixture
def service(build):
    with Background(build("bystander.c")) as process:
        process.read_line()
        yield process


def counted_by(service, *command):
    """The calls that this btprof sees when the service makes 1234."""
    with Background(*command, "-p", service.pid, "-f", "counted", "-o", "csv:-") as recording:
        while "btprof: tracing" not in (line := recording.read_line(recording.process.stderr)):
            assert line.startswith("btprof: "), line
        service.send_line("1234")
        service.read_line()
        done = recording.finish(2)
    assert done.returncode == 0, done.stderr
    Path("seen.csv").write_text(done.stdout)
    return Table("seen.csv")["counted"]["calls"]


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """The package's files, as dpkg installs them into an empty root."""
    make("deb", f"BUILD={os.path.relpath(BTPROF.parent, ROOT)}")
    [archive] = BTPROF.parent.glob(f"btprof_{btprof('--version').stdout.split()[1]}_*.deb")
    needs = checked("dpkg-deb", "--field", archive, "Depends").stdout
    assert "libbpf1" in needs and "libzydis" in needs
    root = tmp_path_factory.mktemp("root")
    (root / "var/lib/dpkg").mkdir(parents=True)
    checked("dpkg", f"--root={root}", "--log=/dev/null", "--force-depends", "--install", archive)
    return root


@pytest.mark.kernel_independent
def test_the_package_does_the_main_job(package, service):
    assert counted_by(service, package / "usr/bin/btprof") == 1234


@pytest.mark.kernel_independent
def test_a_clone_installs_and_uninstalls(tmp_path, service):
    origin, clone, staged = tmp_path / "origin", tmp_path / "clone", tmp_path / "a stage"
    shutil.copytree(ROOT, origin, ignore=shutil.ignore_patterns(".git", "build"))
    checked("git", "init", origin)
    checked("git", "-C", origin, "add", ".")
    checked("git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@localhost",
            "commit", "-m", "Copy the checkout")
    checked("git", "clone", f"file://{origin}", clone)
    make("install", f"DESTDIR={staged}", "PREFIX=/opt/tools", "CFLAGS=-O0", folder=clone)
    shutil.rmtree(clone / "build")

    assert counted_by(service, staged / "opt/tools/bin/btprof") == 1234
    make("uninstall", f"DESTDIR={staged}", "PREFIX=/opt/tools", folder=clone)
    assert [path for path in staged.rglob("*") if path.is_file()] == []


@pytest.mark.kernel_independent
def test_the_static_binary_needs_no_other_file(tmp_path, service):
    make("static", f"BUILD={os.path.relpath(BTPROF.parent, ROOT)}")
    root = tmp_path / "empty"
    for name in ("proc", "sys", "dev"):
        (root / name).mkdir(parents=True)
    shutil.copy(BTPROF.parent / "btprof-static", root / "btprof")
    enter = ("unshare", "--mount", "sh", "-ec",
             'for name in proc sys dev; do mount --rbind /$name "$0/$name"; done; '
             'exec chroot "$0" /btprof "$@"', root)
    assert counted_by(service, *enter) == 1234
    assert "FAILED" not in checked(*enter, "doctor").stdout


@pytest.mark.kernel_independent
def test_the_man_page_has_every_option(package):
    page = checked("man", "--warnings", "--local-file", package / "usr/share/man/man1/btprof.1.gz",
                   env={**os.environ, "MANWIDTH": "200", "LC_ALL": "C"})
    assert page.stderr == ""
    for subcommand in ([], ["top"], ["report"], ["compare"], ["list"], ["control"], ["doctor"]):
        options = re.findall(r"^  (?:-., |    )(--[a-z-]+)", btprof(*subcommand, "--help").stdout,
                             re.MULTILINE)
        assert options
        for option in options:
            assert re.search(rf"^ +(-., )?{option}\b", page.stdout, re.MULTILINE), option


SHELLS = {
    "bash": ("bash --norc", ". /usr/share/bash-completion/bash_completion; "
                            ". {usr}/share/bash-completion/completions/btprof"),
    "zsh": ("zsh -f", "fpath+=({usr}/share/zsh/vendor-completions); autoload compinit; "
                      "compinit -uD"),
}


@pytest.mark.kernel_independent
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_and_functions(shell, package, service, tmp_path):
    def tmux(*words):
        return checked("tmux", "-f", "/dev/null", "-S", tmp_path / "tmux", *words).stdout

    def completes(typed, wanted):
        tmux("send-keys", "C-u", typed, "Tab")
        wait_until(lambda: wanted in tmux("capture-pane", "-p"))

    command, set_up = SHELLS[shell]
    tmux("new-session", "-d", "-x", 300, f"HOME={tmp_path} exec {command}")
    try:
        tmux("send-keys", f"PATH={package}/usr/bin:$PATH; {set_up.format(usr=package / 'usr')}; "
             "echo $((6 * 7))", "Enter")
        wait_until(lambda: "\n42\n" in tmux("capture-pane", "-p"))
        completes("btprof doc", "btprof doctor")
        completes("btprof report --per-th", "btprof report --per-thread")
        completes(f"btprof -p {service.pid} -f main,count", "-f main,counted")
        completes(f"btprof -p {service.pid} -f libc:getppi", "-f libc:getppid")
    finally:
        tmux("kill-server")


@pytest.mark.arm64
def test_doctor_finds_that_every_feature_works():
    said = btprof("doctor").stdout
    for feature in ("tracing", "sampling", "--waits", "--stacks", "--args", "--memory"):
        assert re.search(rf"^ok +{feature} ", said, re.MULTILINE), said


@pytest.fixture
def public_btprof():
    """A copy that any user may run."""
    folder = Path(checked("mktemp", "-d").stdout.strip())
    folder.chmod(0o755)
    yield shutil.copy(BTPROF, folder)
    shutil.rmtree(folder)


@pytest.mark.parametrize("wrapper, remedy", [(NOBODY, "sudo"),
                                             (("unshare", "--map-root-user"), "rootless")])
def test_doctor_names_the_fix_for_missing_privileges(public_btprof, wrapper, remedy):
    done = run(*wrapper, public_btprof, "doctor")
    assert done.returncode == 1
    assert re.search(rf"^FAILED +privileges .*\n +fix: .*{remedy}", done.stdout, re.MULTILINE)


def without(folder, *arguments):
    return run("unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs "$0" && exec "$@"', folder,
               BTPROF, *arguments)


def test_missing_btf_is_named():
    done = without("/sys/kernel/btf", "doctor")
    assert done.returncode == 1
    assert re.search(r"^FAILED +BTF .*\n +fix: .*CONFIG_DEBUG_INFO_BTF", done.stdout, re.MULTILINE)
    done = without("/sys/kernel/btf", "--", "true")
    assert done.returncode == 1 and "CONFIG_DEBUG_INFO_BTF" in done.stderr


def test_missing_uprobes_stop_only_tracing(monkeypatch):
    monkeypatch.setenv("BTPROF_NO_UPROBE_MULTI", "1")
    sources = "/sys/bus/event_source/devices"
    done = without(sources, "-f", "libc:getppid", "--", "true")
    assert done.returncode == 1 and "CONFIG_UPROBE_EVENTS" in done.stderr
    assert without(sources, "--waits", "-o", "out.csv", "--", "sleep", "0.2").returncode == 0
    assert any(row["sleep_ns"] for row in Table("out.csv").rows)


def test_three_capabilities_are_enough(public_btprof, service):
    least = "+sys_admin,+sys_ptrace,+dac_read_search"
    command = (*NOBODY, f"--inh-caps={least}", f"--ambient-caps={least}", public_btprof)
    assert counted_by(service, *command) == 1234
