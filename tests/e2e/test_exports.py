"""Exports of real runs, in the viewers that they are for."""
import json
import os
import pstats
import shutil
import subprocess
import urllib.parse
import urllib.request
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from folded import Folded
from harness import (BTPROF, PROGRAMS, RATE, Background, Recording, Table, btprof, run,
                     wait_until)
from readers import (annotated, annotated_calls, browse, drawn_graph, metrics, pprof, pprof_top,
                     quietly, slices, trace_events)
from services import free_port, listens

CALLS = {"handle": 200, "parse": 200, "store": 200, "nest": 1200}
TRACED = ["-f", ",".join(CALLS)]
FORMATS = ["csv", "callgrind", "json", "json.gz", "prof", "pprof", "folded", "svg", "dot", "png",
           "pdf", "prom", "html"]


def record(folder, program, *options):
    outputs = [f"--output={folder}/run.{extension}" for extension in FORMATS + ["btprof"]]
    btprof(*options, *outputs, "--", program)
    return folder


def line_of(text):
    lines = (PROGRAMS / "orders.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


@pytest.fixture(scope="module")
def traced(build, tmp_path_factory):
    return record(tmp_path_factory.mktemp("traced"), build("orders.c"), *TRACED, "-F", 3 * RATE)


@pytest.fixture(scope="module")
def sampled(build, tmp_path_factory):
    return record(tmp_path_factory.mktemp("sampled"), build("orders.c"), "-F", 3 * RATE)


@pytest.fixture(scope="module")
def explained(build, tmp_path_factory):
    return record(tmp_path_factory.mktemp("explained"), build("orders.c"), *TRACED, "--memory",
                  "--waits", "--args", "--slow", "250ms", "--lines", "handle", "--hits")


def test_callgrind_agrees_with_the_table(traced):
    table, path = Table(traced / "run.csv"), traced / "run.callgrind"
    own, inclusive = annotated(path, "Time"), annotated(path, "Time", "--inclusive=yes")
    assert CALLS.items() <= annotated_calls(path).items()
    for name in CALLS:
        assert (own[name], inclusive[name]) == (table[name]["self_ns"], table[name]["total_ns"])
    assert annotated(path, "Samples")["parse"] == table["parse"]["self_samples"] > 0


def test_callgrind_puts_calls_on_their_lines(traced):
    lines = quietly("callgrind_annotate", traced / "run.callgrind", cwd="/usr").splitlines()

    def after(text):
        return next(lines[index + 1] for index, line in enumerate(lines) if text in line)

    assert after("the first call site").endswith(":parse (200x)")
    assert after("nest(4);").endswith(":nest (200x)")
    assert after("nest(depth - 1);").endswith(":nest (800x)")


def test_a_call_begun_before_attaching_is_not_counted_in_callgrind(build):
    with Background(build("orders.c"), "serve") as target:
        target.send_line()
        target.read_line()
        with Recording("-p", target.pid, "-f", "main,handle", "-o", "run.callgrind") as recording:
            target.send_line()
            target.read_line()
            recording.stop()
    calls = annotated_calls("run.callgrind")
    assert (calls["main"], calls["handle"]) == (0, 10)


def test_trace_has_each_call_with_its_arguments(explained):
    events = trace_events(explained / "run.json")
    assert events == trace_events(explained / "run.json.gz")
    assert Counter(event["name"] for event in slices(events)) == CALLS
    stores = [event for event in slices(events) if event["name"] == "store"]
    assert [event["args"]["order"] for event in stores] == [str(order) for order in range(200)]
    assert stores[77]["dur"] >= 300000
    assert any(event["args"]["bytes"] > 100000 for event in events if event["ph"] == "C")


@pytest.mark.kernel_independent
@pytest.mark.parametrize("name", ["run.json", "run.folded", "run.pprof", "run.callgrind"])
def test_speedscope(traced, name):
    seen = browse("speedscope", traced / name, ours=False)
    assert set(CALLS) - {"nest"} <= {row[-1] for row in seen["rows"]}


def test_pstats_tells_recursive_calls_apart(traced):
    stats = pstats.Stats(str(traced / "run.prof")).stats
    key = (str(PROGRAMS / "orders.c"), line_of("void nest"), "nest")
    assert stats[key][:2] == (400, 1200)
    assert {caller[2]: figures[:2] for caller, figures in stats[key][4].items()} == \
        {"handle": (400, 400), "nest": (800, 0)}


@pytest.mark.kernel_independent
@pytest.mark.conda
@pytest.mark.parametrize("kind", ["traced", "sampled"])
def test_snakeviz(kind, request):
    path, port = request.getfixturevalue(kind) / "run.prof", free_port()
    with Background("snakeviz", "--server", "--hostname", "127.0.0.1", "--port", port, path):
        wait_until(lambda: listens(port))
        address = f"http://127.0.0.1:{port}/snakeviz/{urllib.parse.quote(str(path), safe='')}"
        seen = browse("snakeviz", address, ours=False)
    calls = {row[-1].split("(")[-1].rstrip(")"): row[0] for row in seen["rows"]}
    assert calls["parse"] == ("200" if kind == "traced" else "0")
    assert seen["boxes"] >= 4


def test_waits_and_allocations_are_costs(explained):
    path = explained / "run.pprof"
    assert pprof_top(path, "alloc_space", "B")["store"][1] == 200000
    assert pprof_top(path, "wait_sleep")["store"][1] > 250e6
    listing = pprof(path, "-sample_index=inuse_objects", "-list=^store$")
    assert any("the leak" in line and line.split()[1] == "200" for line in listing.splitlines())
    for event, least in ("Leaked", 200000), ("WaitSleep", 250e6):
        assert annotated(explained / "run.callgrind", event, "--inclusive=yes")["store"] >= least
    assert annotated(explained / "run.callgrind", "Hits")["handle"] >= 4 * 200
    btprof("report", explained / "run.btprof", "--cost", "inuse_space", "-o", "leaks.folded")
    assert Folded("leaks.folded").weight("main", "handle", "store") == 200000


def test_pprof_merges_an_idle_window_with_a_busy_one(explained):
    btprof("report", explained / "run.btprof", "--to", "1us", "-o", "idle.pprof")
    merged = pprof(explained / "run.pprof", "-top", "-sample_index=calls", "idle.pprof")
    assert f"of {sum(CALLS.values())} total" in merged


def test_call_graph(traced):
    nodes, edges = drawn_graph(traced / "run.dot")
    assert nodes["nest"][-1] == "1200 calls"
    assert edges["main", "handle"][-1] == "200 calls"
    assert edges["handle", "nest"][-1] == "400 calls"
    assert edges["nest", "nest"][-1] == "800 calls"
    assert (traced / "run.png").read_bytes().startswith(b"\x89PNG")
    assert {"nest", "1200 calls"} <= set(quietly("pdftotext", traced / "run.pdf", "-").splitlines())


@pytest.mark.kernel_independent
def test_a_picture_without_graphviz_is_refused_before_the_run():
    done = run(BTPROF, "-o", "graph.png", "--", shutil.which("touch"), "ran", env={"PATH": "/none"})
    assert done.returncode == 1 and "install the graphviz package" in done.stderr
    assert os.listdir() == []


@pytest.mark.kernel_independent
def test_a_sampled_run_is_good_in_every_format(sampled):
    samples = Table(sampled / "run.csv")["parse"]["self_samples"]
    assert samples > 20
    assert annotated(sampled / "run.callgrind", "Samples")["parse"] == samples
    assert pprof_top(sampled / "run.pprof", "samples", "count")["parse"][0] == samples
    assert "Type: cpu" in pprof(sampled / "run.pprof", "-top")
    assert Folded(sampled / "run.folded").weight("main", "handle", "parse") >= samples
    assert "parse" in {event["name"] for event in slices(trace_events(sampled / "run.json"))}
    assert drawn_graph(sampled / "run.dot")[0]["parse"][0].startswith("~")
    assert metrics(sampled / "run.prom")['btprof_function_sampled_self_cpu_seconds_total'
                                         '{run="",function="parse",object="orders"}'] > 0
    assert browse("flame", sampled / "run.svg", "parse")["tabs"] == ["CPU time (estimate)"]


def test_a_capture_gives_the_same_exports(explained):
    names = [f"run.{extension}" for extension in FORMATS if extension not in ("pdf", "json.gz")]
    btprof("report", explained / "run.btprof", *(f"--output={name}" for name in names))
    for name in names:
        live, replayed = (explained / name).read_bytes(), Path(name).read_bytes()
        if name == "run.json":  # the order of its events means nothing
            live, replayed = (sorted(line.rstrip(b",") for line in text.splitlines())
                              for text in (live, replayed))
        assert live == replayed, name


@pytest.mark.kernel_independent
def test_differential_flame_graph(build, traced):
    """Ten orders of the same build, with no long sleep, against all of them."""
    btprof(*TRACED, "-o", "few.btprof", "--", build("orders.c"), "serve", input="\n")
    for runs, hue in ((["few.btprof", traced / "run.btprof"], "hsl(4,"),
                      ([traced / "run.btprof", "few.btprof"], "hsl(212,")):
        btprof("compare", *runs, "-o", "change.svg")
        fills = {frame.findtext("{*}text"): frame.find("{*}rect").get("fill")
                 for frame in ElementTree.parse("change.svg").findall("./{*}g/{*}svg")}
        assert fills["store"].startswith(hue) and ",0%," in fills["[all]"]
    seen = browse("flame", "change.svg", "store")
    assert (seen["tabs"], set(seen["marked"])) == (["Widths after", "Widths before"], {"store"})


@pytest.mark.kernel_independent
def test_html_report(explained):
    seen = browse("report", explained / "run.html", "HANDLE")
    assert seen["sections"] == ["Functions", "Flame graph", "Timeline", "Slow calls", "Memory",
                                "Recording"]
    assert seen["sorted"][0][0].startswith("nest") and seen["sorted"][0][1] == "1,200"
    assert seen["found"][0] == "handle" and seen["bars"] > 1
    assert [row[:2] for row in seen["callers"]] == \
        [[f"main orders.c:{line_of('order < ORDERS') + 1}", "200"]]
    assert [f"parse orders.c:{line_of('first call site')}", "200"] in \
        [row[:2] for row in seen["callees"]]
    assert ["200", str(line_of("nest(4)")), "nest(4);"] in [row[-3:] for row in seen["source"]]
    assert any("order=77" in call and "nanosleep" in call for call in seen["slow"])
    assert seen["memory"][0][0] == "195 KiB" and "the leak" in seen["memory"][0][-1]
    assert "zoom out" in seen["flameStatus"]
    assert seen["spans"][0] != seen["spans"][1]
    assert min(seen["flameColours"], seen["timelineColours"]) > 4
    assert "Lost events0" in seen["facts"] and "Resident memory" in seen["facts"]
    assert seen["light"] != seen["dark"]


@pytest.mark.kernel_independent
def test_awkward_symbols_stay_text(build):
    name = b'<img/"x">&\x1b[2J\xff;'
    subprocess.run(["objcopy", "--strip-debug", "--redefine-sym", b"parse=" + name,
                    build("orders.c"), "odd"], check=True)
    shown = '<img/"x">&\\x1b[2J\\xff;'
    record(".", "./odd", "-f", "*img*")
    assert annotated_calls("run.callgrind")[shown] == 200
    assert pprof_top("run.pprof", "calls", "count")[shown][0] == 200
    assert {event["name"] for event in slices(trace_events("run.json"))} == {shown}
    assert drawn_graph("run.dot")[0][shown][-1] == "200 calls"
    assert 200 in metrics("run.prom").values()
    assert shown in browse("report", "run.html")["names"]


def query(port, expression):
    address = f"http://127.0.0.1:{port}/api/v1/query?query={urllib.parse.quote(expression)}"
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as answer:
            return [float(each["value"][1]) for each in json.load(answer)["data"]["result"]]
    except OSError:  # still starting
        return []


@pytest.mark.kernel_independent
def test_prometheus_sees_counters_grow_across_windows(build):
    exporter, port = f"127.0.0.1:{free_port()}", free_port()
    Path("prometheus.yml").write_text(json.dumps({"scrape_configs": [{
        "job_name": "node", "scrape_interval": "200ms", "static_configs": [{"targets": [exporter]}]
    }]}))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    calls = 'btprof_function_calls_total{function="handle",run="shop"}'
    with Background(build("orders.c"), "serve") as target, \
            Recording("-p", target.pid, *TRACED, "--label", "shop", "--every", "300ms", "-q",
                      "-o", "textfiles/shop.prom") as recording, \
            Background("prometheus-node-exporter", f"--web.listen-address={exporter}",
                       "--collector.disable-defaults", "--collector.textfile",
                       "--collector.textfile.directory=textfiles", **quiet), \
            Background("prometheus", f"--web.listen-address=127.0.0.1:{port}",
                       "--config.file=prometheus.yml", "--storage.tsdb.path=store", **quiet):
        for expected in 10, 20, 30:
            target.send_line()
            target.read_line()
            wait_until(lambda: query(port, calls) == [expected], seconds=60)
        assert query(port, f"resets({calls}[5m])") == [0]
        assert query(port, "max_over_time(node_textfile_scrape_error[5m])") == [0]
        median, = query(port, "histogram_quantile(0.5, "
                        'btprof_function_duration_seconds_bucket{function="parse"})')
        assert 1e-5 < median < 1
        recording.stop()
    assert os.listdir("textfiles") == ["shop.prom"]
