"""Whatever the event stream, each export's reader accepts it and finds the table's figures."""
import operator
import pstats
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import Table
from readers import (annotated, annotated_calls, browse, drawn_graph, made_up_run, metrics,
                     pprof_top, quietly, slices, trace_events)

pytestmark = pytest.mark.kernel_independent

FORMATS = ["csv", "callgrind", "json", "prof", "pprof", "folded", "svg", "dot", "prom", "html"]
MARKUP = '</script><img src=x onerror="window.hacked=1">'
AWKWARD = [MARKUP, 'say "hi" \\n \\', "]]><script>window.hacked=1</script>&amp;<!--",
           "\\x1b[31mred\\x1b[0m\\x0d\\x0anext", "bad\\xff\\xc0\\xaf utf8", "(7) numbered",
           "naïve→函数{x}%s%n"]
# Seed, what occurs, steps.
RUNS = [(1, "cswma", 3000), (2, "c", 3000), (3, "s", 3000), (4, "csu", 2000), (5, "swm", 2000),
        (6, "cs", 0), (7, "s", 0), (8, "cswm", 300), (9, "cs", 1)]


class Run:
    def __init__(self, folder, seed, kinds, steps):
        self.folder, self.kinds = folder, kinds
        made_up_run(seed, kinds, *map(self.file, FORMATS), steps=steps)
        self.table = Table(self.file("csv"))

    def file(self, extension):
        return self.folder / f"run.{extension}"

    def column(self, name):
        """The nonzero figures of the functions whose names every reader keeps."""
        return comparable({row["function"]: row[name] for row in self.table.rows})

    def sum(self, name):
        return sum(row[name] or 0 for row in self.table.rows)

    def agrees(self, column, inclusive):
        """Graphs also count the traced callees of a call whose entry was not seen."""
        compare = operator.le if "u" in self.kinds and column == "total_ns" else operator.eq
        return all(compare(value, inclusive[name]) for name, value in self.column(column).items())

    def traced(self, figures):
        return {name: value for name, value in comparable(figures).items()
                if any(row["calls"] != "" for row in self.table.named(name))}


def comparable(figures):
    return {name: value for name, value in figures.items()
            if value and (name in AWKWARD or re.fullmatch(r"module\.function_\d+", str(name)))}


@pytest.fixture(scope="module", params=RUNS, ids=str)
def run(request, tmp_path_factory):
    return Run(tmp_path_factory.mktemp("run"), *request.param)


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return Run(tmp_path_factory.mktemp("run"), *RUNS[0])


def test_callgrind(run):
    path = run.file("callgrind")
    quietly("callgrind_annotate", path)
    assert run.traced(annotated_calls(path)) == run.column("calls")
    if "c" in run.kinds:
        own = annotated(path, "Time")
        assert comparable(own) == run.column("self_ns")
        assert sum(own.values()) == run.sum("self_ns")
        inclusive = annotated(path, "Time", "--inclusive=yes")
        assert run.agrees("total_ns", inclusive)
    for event, column in ("Samples", "self_samples"), ("Allocated", "self_alloc_bytes"):
        if run.sum(column):
            assert comparable(annotated(path, event)) == run.column(column)


def test_trace(run):
    events = slices(trace_events(run.file("json")))
    if "c" in run.kinds:
        assert comparable(Counter(event["name"] for event in events)) == run.column("calls")
        assert len(events) == run.sum("calls")
        unfinished = [event for event in events
                      if event.get("args", {}).get("call end") == "unfinished"]
        assert len(unfinished) == run.sum("unfinished")
    else:
        assert comparable({event["name"]: 1 for event in events}).keys() == \
            run.column("samples").keys()
        assert all(event["cat"] == "estimate" for event in events)


def test_pstats(run):
    stats = pstats.Stats(str(run.file("prof")))
    stats.sort_stats("cumulative").print_stats().print_callers().print_callees()
    assert stats.total_calls == run.sum("calls")
    assert round(stats.total_tt * 1e9) == run.sum("self_ns" if "c" in run.kinds else "self_cpu_ns")
    for primitive, calls, _, cumulative, callers in stats.stats.values():
        assert callers.keys() <= stats.stats.keys()
        if callers:
            sums = [sum(figures) for figures in zip(*callers.values())]
            assert (sums[0], sums[1]) == (calls, primitive)
            assert sums[3] == pytest.approx(cumulative) or "u" in run.kinds


def test_pprof(run):
    path = run.file("pprof")
    kinds = [("calls", "count", "calls", None), ("time", "ns", "self_ns", "total_ns"),
             ("samples", "count", "self_samples", "samples"),
             ("alloc_space", "B", "self_alloc_bytes", "alloc_bytes")]
    measured = [kind for kind in kinds if run.sum(kind[2])]
    assert measured or pprof_top(path, 0) == {}
    for sample_type, unit, own, total in measured:
        top = pprof_top(path, sample_type, unit)
        assert comparable({name: flat for name, (flat, _) in top.items()}) == run.column(own)
        if total:
            assert run.agrees(total, {name: row[1] for name, row in top.items()})


def test_folded_stacks_and_flame_graph(run):
    column = next((name for name in ("self_ns", "self_alloc_bytes") if run.sum(name)),
                  "self_samples")
    leaves = Counter()
    for line in run.file("folded").read_text().splitlines():
        stack, weight = line.rsplit(" ", 1)
        leaves[stack.split(";")[-1]] += int(weight)
    assert comparable({name.replace(":", ";"): weight for name, weight in leaves.items()}) == \
        run.column(column)
    assert sum(leaves.values()) == run.sum(column)
    for frame in ElementTree.parse(run.file("svg")).findall("./{*}g/{*}svg"):
        assert float(frame.get("x")[:-1]) + float(frame.get("width")[:-1]) <= 100.001


def test_call_graph(run):
    nodes, edges = drawn_graph(run.file("dot"))
    counted = {name: int(lines[-1].split()[0]) for name, lines in nodes.items()
               if re.fullmatch(r"\d+ calls?", lines[-1])}
    assert comparable(counted) == run.column("calls")
    assert edges or len(nodes) <= 4


def test_prometheus(run):
    values = metrics(run.file("prom"))

    def total(prefix, part=""):
        return sum(value for series, value in values.items()
                   if series.startswith(f"btprof_function_{prefix}") and part in series)

    assert total("calls_total") == run.sum("calls")
    assert total("self_seconds_total") * 10**9 == run.sum("self_ns")
    assert total("duration_seconds_bucket", '"+Inf"') == total("duration_seconds_count")
    assert total("duration_seconds_count") <= run.sum("calls")
    assert bool(total("sampled_cpu_seconds_total")) == bool(run.sum("samples"))


@pytest.mark.conda
def test_gprof2dot(run):
    for name, extension in ("pstats", "prof"), ("callgrind", "callgrind"):
        graph = quietly("gprof2dot", "-f", name, "-n0", "-e0", run.file(extension))
        assert ("function_17" in graph) >= ("module.function_17" in run.column("calls"))


@pytest.mark.parametrize("seed, kinds, steps", [RUNS[2], RUNS[5]])
def test_html_of_a_run_without_calls(seed, kinds, steps):
    run = Run(Path.cwd(), seed, kinds, steps)
    seen = browse("report", run.file("html"))
    assert seen["sections"] == ["Functions", "Flame graph", "Timeline", "Recording"]
    assert len(seen["names"]) == len(run.table.rows)


def test_names_stay_text_in_html(full):
    seen = browse("report", full.file("html"), "<IMG")
    assert set(AWKWARD) <= set(seen["names"])
    assert seen["found"] == [MARKUP]
    assert seen["title"] == '../<i>"label"\\: ' + MARKUP


def test_names_stay_text_in_a_flame_graph(full):
    seen = browse("flame", full.file("svg"), "<img")
    assert set(seen["marked"]) == {MARKUP}
    assert seen["tabs"] == ["Traced time", "CPU time (estimate)", "Waiting time", "Allocated",
                            "Live at the peak", "Live at the end"]
    assert seen["shown"] == ["none"] * 5 + ["inline"]
    assert [float(width[:-1]) == pytest.approx(100) for width in seen["widths"]] == [False, True]


def test_fibers_arguments_and_memory_in_a_trace(full):
    events = trace_events(full.file("json"))
    threads = [event for event in events if event["name"] == "thread_name"]
    assert len({thread["tid"] for thread in threads}) == 4
    assert sum(thread["args"]["name"].endswith("fiber 1") for thread in threads) == 1
    assert all(event["args"]["text"] == '"</script>"' for event in slices(events))
    assert {event["name"] for event in events if event["ph"] in "Ci"} == \
        {"resident memory", "events lost"}


def test_html_stays_small_with_many_functions_and_calls():
    made_up_run(1, "cs", "big.html", functions=10000, steps=2000000)
    assert Path("big.html").stat().st_size < 30e6
    seen = browse("report", "big.html", "function_99")
    assert int(seen["matches"].split()[0]) > 9000
    assert len(seen["names"]) < seen["rowsAfterScrolling"] < 1000
    assert "are left out" in seen["spans"][0]


@pytest.mark.parametrize("steps, too_large", [(1000, False), (7000000, True)])
def test_a_trace_too_large_for_viewers_says_how_to_narrow_it(steps, too_large):
    said = made_up_run(1, "ca", "json:/dev/null", functions=3, steps=steps).stderr
    assert ("btprof report --from" in said) == too_large
