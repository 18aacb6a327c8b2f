"""Reads btprof's exports through other people's tools, which must not complain."""
import gzip
import json
import re
import shutil
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path

from harness import BTPROF, ROOT, checked


def made_up_run(seed, kinds, *outputs, functions=40, steps=3000):
    """Exports a random run; tests/tools/made_up_run.c explains kinds."""
    return checked(BTPROF.parent / "tests/tools/made_up_run", seed, functions, steps, kinds,
                   *outputs)


def quietly(*command, **options):
    done = checked(*command, **options)
    assert done.stderr == ""
    return done.stdout


def annotated(path, event, *options):
    """One event's cost by function name. From elsewhere, as it cuts its folder off some paths."""
    text = quietly("callgrind_annotate", "--auto=no", "--threshold=100", "--show-percs=no",
                   f"--show={event}", *options, Path(path).resolve(), cwd="/usr")
    costs = Counter()
    for cost, name in re.findall(r"^ *([\d,]+) +[^:\n]*:(.*?)(?: \[[^\[\]]*\])?$",
                                 text.split("file:function")[1], re.M):
        # A function has a row for each file that its lines are in; the largest is inclusive.
        costs[name] = (max if "--inclusive=yes" in options else sum)(
            [costs[name], int(cost.replace(",", ""))])
    return costs


def annotated_calls(path):
    """How many times callgrind_annotate thinks that each function was called."""
    text = quietly("callgrind_annotate", "--auto=no", "--threshold=100", "--tree=calling",
                   Path(path).resolve(), cwd="/usr")
    calls = Counter()
    for name, count in re.findall(r" > +[^:\n]*:(.*) \(([\d,]+)x\)", text):
        calls[name] += int(count.replace(",", ""))
    return calls


def pprof(path, *options):
    return quietly("go", "tool", "pprof", *options, path, timeout=300)


def pprof_top(path, sample_type, unit="ns"):
    """(flat, cumulative) by function name."""
    text = pprof(path, "-top", "-nodefraction=0", f"-unit={unit}", f"-sample_index={sample_type}")
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*)$", text, re.M)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


def trace_events(path):
    """The events of a trace, whose slices must nest on each thread."""
    data = Path(path).read_bytes()
    text = (gzip.decompress(data) if str(path).lower().endswith(".gz") else data).decode()
    events = json.loads(text, parse_float=Decimal)["traceEvents"]
    open_until = defaultdict(list)
    for event in sorted(slices(events), key=lambda event: (event["ts"], -event["dur"])):
        ends = open_until[event["pid"], event["tid"]]
        while ends and ends[-1] <= event["ts"]:
            ends.pop()
        ends.append(event["ts"] + event["dur"])
        assert event["ts"] >= 0 and ends[-1] == min(ends), event
    named = {(event["pid"], event["tid"]) for event in events if event["name"] == "thread_name"}
    assert named >= set(open_until)
    return events


def slices(events):
    return [event for event in events if event["ph"] == "X"]


def metrics(path):
    """A Prometheus file's values by series, once promtool has passed it."""
    text = Path(path).read_text()
    assert quietly("promtool", "check", "metrics", input=text) == ""
    pairs = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert len(dict(pairs)) == len(pairs)
    return {series: Decimal(value) for series, value in pairs}


def drawn_graph(path):
    """The lines of text on each node by its first line, and on each edge, as dot lays them out."""
    graph = json.loads(quietly("dot", "-Tjson", path))

    def lines(item):
        return [step["text"].strip() for step in item.get("_ldraw_", []) if "text" in step]

    nodes = [lines(node) for node in graph.get("objects", [])]
    edges = {(nodes[edge["tail"]][0], nodes[edge["head"]][0]): lines(edge)
             for edge in graph.get("edges", [])}
    return {node[0]: node[1:] for node in nodes}, edges


def browse(scenario, *arguments, ours=True):
    """What a scenario of tests/tools/browser.js saw. Our pages must stay offline and inert."""
    seen = json.loads(checked("node", ROOT / "tests/tools/browser.js", shutil.which("chromium"),
                              scenario, *arguments, timeout=180).stdout)
    if ours:
        assert (seen["errors"], seen["outside"], seen["hacked"]) == ([], [], False)
    return seen
