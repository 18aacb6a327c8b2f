"""These tests reach the whole machine, so they run only in a guest."""
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def only_in_a_guest():
    if "btprof_guest" not in Path("/proc/cmdline").read_text().split():
        pytest.fail("this would affect the whole machine: run it with `make test-kernels`")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_collection_modifyitems(items):
    """Nothing undoes a lockdown, so its tests come last."""
    items.sort(key=lambda item: item.path.name == "test_lockdown.py")
