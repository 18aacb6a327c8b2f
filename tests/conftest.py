"""Rules for every pytest run: the tools of `make deps` are on PATH, and a skip fails."""
import os
from pathlib import Path

import pytest

TOOLS = Path(os.environ.setdefault("BTPROF_TOOLS", str(Path(__file__).parents[1] / "build/tools")))
os.environ["NODE_PATH"] = str(TOOLS / "node/node_modules")
os.environ["PATH"] += f":/usr/sbin:/sbin:{TOOLS}/node/node_modules/.bin:{TOOLS}/viewers/bin"

# Under `sudo make test`, btprof would run commands as a user who cannot enter the tests' folders.
for name in ("SUDO_UID", "SUDO_GID", "SUDO_USER"):
    os.environ.pop(name, None)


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
