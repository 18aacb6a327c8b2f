"""The budget and probes that several functions share."""
import pytest

from harness import PATIENCE, Service, Table, btprof


def test_functions_that_share_a_hot_exit_go_together(build):
    with Service(build("shared_exit.cc")) as service:
        btprof("-p", service.pid, "-f", "ho?,cold_*,apar?", "-d", 1.5 * PATIENCE ** 0.5,
               "-o", "t.csv")
    table = Table("t.csv")
    traced_for = table["hot"]["note"].split(",")[0]
    assert traced_for.startswith("over budget: traced for")
    assert {table[f"cold_{n}"]["note"] for n in range(1, 5)} == {traced_for}
    assert table["apart"]["note"] == ""


@pytest.mark.parametrize("functions", ["cold_*,hot", "hot,cold_*"])
def test_a_probe_that_must_stay_costs_its_sharers_nothing(build, functions):
    with Service(build("shared_exit.cc")) as service:
        btprof("-p", service.pid, "-f", functions, "-d", 0.6 * PATIENCE ** 0.5, "-o", "t.csv")
    table = Table("t.csv")
    assert table["hot"]["calls"] > 0
    assert {table[f"cold_{n}"]["note"] for n in range(1, 5)} == {""}
