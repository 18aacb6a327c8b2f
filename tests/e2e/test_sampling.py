"""Sampling of real programs, built as Debian builds them, and beside perf."""
import math
import os
import re
from collections import Counter

import pytest

import services
from folded import CUT, Folded
from harness import (BTPROF, EMULATED, ENOUGH, PROGRAMS, RATE, Background, Recording, Table,
                     btprof, checked, scaled)

OUTPUTS = ("-F", RATE, "-o", "out.folded", "-o", "out.csv")
QUERY = f"""
create table t as
    with recursive n(i) as (select 1 union all select i + 1 from n limit {scaled(600000)})
    select i, hex(i * 7919 % 100003) as h from n;
create index by_h on t(h);
select count(distinct h), sum(i) from t where h like '%1%';
drop table t;
"""


def assert_whole():
    """99% reach a thread's first frame: not merely unmarked, but under libc's starting code."""
    stacks = Folded("out.folded")
    assert stacks.weight() >= 10 * ENOUGH, stacks
    started = sum(weight for stack, weight in stacks.weights.items()
                  if re.search("^[^;]*;(__libc_start_main|start_thread|_dl_start|_dl_init)", stack))
    allowed = (0.2 if EMULATED else 0.01) * stacks.weight()
    assert max(stacks.weight(CUT), stacks.weight() - started) <= allowed, stacks


def test_sqlite():
    btprof(*OUTPUTS, "--", "sqlite3", ":memory:", QUERY)
    assert_whole()


def test_cxx(build):
    btprof(*OUTPUTS, "--", build("stack_containers.cc"))
    assert_whole()


def test_redis():
    with services.redis() as server, Recording(*OUTPUTS, "-p", server.pid) as recording:
        checked("redis-benchmark", "-p", server.port, "-q", "-P", 16, "-n", scaled(200000),
                "-t", "set,get,lpush,zadd")
        recording.stop()
    assert_whole()


def test_nginx():
    with services.nginx(QUERY * 20) as server, \
            Recording(*OUTPUTS, "-p", server.pid, "--children") as recording:
        checked("wrk", "-t1", "-c8", "-d2s", "-H", "Accept-Encoding: gzip",
                f"http://127.0.0.1:{server.port}/")
        recording.stop()
    assert_whole()


@pytest.mark.parametrize("options", [(), ("--waits",)], ids=["on demand", "beforehand"])
def test_stacks_are_walked_in_the_kernel(options):
    done = btprof(*OUTPUTS, *options, "--", "sqlite3", ":memory:", QUERY * 2,
                  env={**os.environ, "BTPROF_DEBUG": "1"})
    figures = re.search(r"(\d+) stacks took (\d+) bytes; (\d+) were finished", done.stderr)
    stacks, size, finished = map(int, figures.groups())
    assert finished < stacks
    assert EMULATED or (finished < stacks / 10 and size < 1000 * stacks)


@pytest.mark.timing
def test_shares_agree_with_perfs():
    """Both watch the same run."""
    with Background("sqlite3", ":memory:") as target, \
            Recording(*OUTPUTS, "-p", target.pid) as recording, \
            Background("perf", "record", "-N", "-e", "cpu-clock", "-F", 997, "--call-graph",
                       "dwarf", "-o", "perf.data", "-D", 1, "-p", target.pid) as perf:
        while "Events enabled" not in perf.read_line(perf.process.stderr):
            assert perf.process.poll() is None
        target.send_line(QUERY * 2)
        target.finish()
        perf.finish()
        recording.finish()
    samples = checked("perf", "script", "-i", "perf.data", "--no-inline", "-F", "ip,sym").stdout
    samples = samples.strip().split("\n\n")
    theirs = Counter(name for sample in samples for name in set(re.findall(r"sqlite3\w+", sample)))
    ours = Folded("out.folded")
    for name, count in theirs.most_common(15):
        share = count / len(samples)
        error = math.sqrt(2 * share * (1 - share) / len(samples))
        assert ours.share(name) == pytest.approx(share, abs=4 * error + 0.01), name


@pytest.mark.timing
def test_samples_add_up_to_cpu_time(build):
    btprof(*OUTPUTS, "--", build("stack_shapes.c"), "thread")
    assert Table("out.csv")["spin"]["samples"] == pytest.approx(300, rel=0.1)


def test_compiler_on_a_huge_library():
    source = PROGRAMS / ("namespaces.cc" if EMULATED else "stack_containers.cc")
    btprof(*OUTPUTS, "--", "clang++", "-c", "-o", "out.o", source, timeout=120)
    assert_whole()


def test_memory_with_200_processes(build):
    with Background(BTPROF, "-q", *OUTPUTS, "--", build("stack_shapes.c"), "crowd", 200) as run:
        _, status, usage = os.wait4(run.pid, 0)
    assert status == 0 and usage.ru_maxrss < 200 * 1024
    assert_whole()


def test_stacks_gives_callers_through_untraced_code(build):
    program = build("stack_shapes.c", "-fno-optimize-sibling-calls")
    btprof("-F", 0, "--stacks", "-f", "spin", "-o", "out.folded", "-o", "out.csv", "--", program,
           "children")
    calls = Folded("out.folded")
    assert calls.weight("_start", "...", "main", "brief", "plain", "middle", "inlined", "spin") \
        == calls.weight() > 0, calls
    assert Table("out.csv")["spin"]["calls"] == 40


@pytest.mark.timing
@pytest.mark.parametrize("level", ["-O0", "-O2"], ids=["emulated", "stepped"])
def test_time_in_probes_is_not_the_programs(build, level):
    btprof(*OUTPUTS, "--cost", "samples", "-f", "probed", "--", build("probed_work.c", level),
           400000)
    stacks = Folded("out.folded")
    assert stacks.share("probed") < 0.03 and stacks.share(CUT) < 0.01, stacks
    assert stacks.share("first") == pytest.approx(0.5, abs=0.12), stacks
    assert stacks.share("first") + stacks.share("second") > 0.94, stacks
