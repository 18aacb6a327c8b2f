"""A thread's records stay in order, whichever rings they go through."""
import pytest

from harness import Table, btprof


@pytest.mark.parametrize("options", [[], ["--stacks"], ["--args"]], ids=" ".join)
def test_calls_that_change_cpu_are_paired(build, options):
    btprof("-f", "outer,inner", "--within", "outer", *options, "-o", "t.csv",
           "--", build("wanderers.c"), 1000)
    table = Table("t.csv")
    assert (table["outer"]["calls"], table["outer"]["note"]) == (4000, "")
    assert (table["inner"]["calls"], table["inner"]["note"]) == (8000, "")
