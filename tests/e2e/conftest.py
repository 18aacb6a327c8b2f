import os

import pytest

from harness import Service, compile_program


def pytest_sessionstart(session):
    if os.geteuid() != 0:
        pytest.exit("these tests load BPF programs: run them as root", returncode=1)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """build("spin.c", "-O0") gives the path of that program, compiled once a run."""
    built = {}

    def build_once(source, *flags, compiler=None):
        key = (source, flags, compiler)
        if key not in built:
            output = tmp_path_factory.mktemp("program") / os.path.basename(source).split(".")[0]
            built[key] = compile_program(source, output, *flags, compiler=compiler)
        return built[key]

    return build_once


@pytest.fixture
def service(build):
    """A running tests/programs/service.c."""
    with Service(build("service.c")) as running:
        yield running
