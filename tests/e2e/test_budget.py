"""The budget takes a hot probe out in one step, whichever functions share it."""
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
