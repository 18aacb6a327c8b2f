"""Rules for every pytest run: the tools of `make deps` are on PATH, and a skip fails."""
import os
import zlib
from pathlib import Path

import pytest

TOOLS = Path(os.environ.setdefault("BTPROF_TOOLS", str(Path(__file__).parents[1] / "build/tools")))
os.environ["NODE_PATH"] = str(TOOLS / "node/node_modules")
os.environ["PATH"] += f":/usr/sbin:/sbin:{TOOLS}/node/node_modules/.bin:{TOOLS}/viewers/bin"

# Under `sudo make test`, btprof would run commands as a user who cannot enter the tests' folders.
for name in ("SUDO_UID", "SUDO_GID", "SUDO_USER"):
    os.environ.pop(name, None)


def pytest_addoption(parser):
    parser.addoption("--half", type=int, choices=[1, 2],
                     help="run only this half of the tests marked either_kernel")


def pytest_collection_modifyitems(config, items):
    def is_ours(item):
        marker = item.get_closest_marker("either_kernel")
        by_name = zlib.crc32(item.nodeid.encode()) % 2 + 1
        return not marker or marker.kwargs.get("half", by_name) == config.option.half

    if config.option.half:
        config.hook.pytest_deselected(items=[item for item in items if not is_ours(item)])
        items[:] = filter(is_ours, items)


def fail_if_skipped(report):
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"a skip counts as a failure: {report.longrepr}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    fail_if_skipped((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    fail_if_skipped((yield).get_result())
