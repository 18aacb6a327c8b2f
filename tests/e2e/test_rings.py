"""The records of a thread or goroutine stay in order, whichever rings they go through."""
import pytest

from harness import EMULATED, Table, btprof


@pytest.mark.parametrize("options", [[], ["--stacks"], ["--args"]], ids=" ".join)
def test_calls_that_change_cpu_are_paired(build, options):
    btprof("-f", "outer,inner", "--within", "outer", *options, "-o", "t.csv",
           "--", build("wanderers.c"), 1000)
    table = Table("t.csv")
    assert (table["outer"]["calls"], table["outer"]["note"]) == (4000, "")
    assert (table["inner"]["calls"], table["inner"]["note"]) == (8000, "")


def test_calls_that_change_thread_are_paired(build):
    count = 500 if EMULATED else 20000
    btprof("-f", "main.outer,main.inner", "--within", "main.outer", "-o", "t.csv",
           "--", build("wanderers.go"), count)
    table = Table("t.csv")
    assert (table["main.outer"]["calls"], table["main.outer"]["note"]) == (count, "")
    assert (table["main.inner"]["calls"], table["main.inner"]["note"]) == (2 * count, "")
