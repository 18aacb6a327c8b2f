"""The interpreters that the tests run, and the programs that they run in them."""
import os
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT

TOOLS = Path(os.environ.get("BTPROF_TOOLS", ROOT / "build" / "tools"))
DEBIAN = Path("/usr/bin/python3")
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]
APP = PROGRAMS / "python" / "app.py"


def conda(version):
    return TOOLS / "python" / version / "bin" / "python"


def on(*versions):
    """Runs a test with Debian's stripped python3 and with these from conda-forge."""
    return pytest.mark.parametrize("python", [
        pytest.param(DEBIAN, id="debian"),
        *(pytest.param(conda(version), id=version,
                       marks=[pytest.mark.conda, pytest.mark.either_kernel])
          for version in versions)])


on_every_version = on(*VERSIONS)


def line_of(text):
    """The number of the one line of APP that holds text."""
    number, = (number for number, line in enumerate(APP.read_text().splitlines(), 1)
               if text in line)
    return number
