"""--hits against gcov."""
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, btprof, on_host

SOURCE = PROGRAMS / "line_counts.c"


def gcov_counts():
    script = """gcc -O0 --coverage -c "$0" -o covered.o; gcc --coverage covered.o -o covered
        ./covered >/dev/null; gcov -t covered.o"""
    lines = re.findall(r"^ *(\d+|#+)\*?: *(\d+):(.*)$", on_host("sh", "-ec", script, SOURCE).stdout,
                       re.M)
    start = next(i for i, line in enumerate(lines) if "int work(" in line[2])
    end = next(i for i, line in enumerate(lines) if "int main(" in line[2])
    # A label has no code of its own to probe.
    return {int(number): (int(count) if count.isdigit() else 0, text)
            for count, number, text in lines[start:end] if not text.endswith(":")}


def hits(program):
    btprof("-F", "0", "--lines", "work", "--hits", "-o", "lines.txt", "--", program)
    table = Path("lines.txt").read_text().partition("HITS")[2]
    return {int(line): int(count) for count, line in re.findall(r"^ *(\d+) +(\d+)  ", table, re.M)}


@pytest.mark.parametrize("compiler", [
    pytest.param("gcc", marks=pytest.mark.arm64), "clang"])
def test_hits_equal_gcovs(build, compiler):
    counted = hits(build(SOURCE.name, "-O0", compiler=compiler))
    expected = {line: count for line, (count, _) in gcov_counts().items()}
    assert len(expected) > 20
    assert {line: counted.get(line, 0) for line in expected} == expected


@pytest.mark.parametrize("level", ["-O2", "-Os"])
def test_statements_that_survive_optimization_count_the_same(build, level):
    counted = hits(build(SOURCE.name, level))
    expected = {line: count for line, (count, text) in gcov_counts().items()
                if "sink" in text and "for" not in text}
    assert len(expected) > 10
    assert {line: counted.get(line, 0) for line in expected} == expected
