"""--args: the values that the trace shows are those that the programs pass."""
import json
from pathlib import Path

import pytest

from harness import btprof

PAIR = {"pair.first": "7", "pair.second": "-7"}
C_CALLS = {
    "scalars": {"tiny": "-5", "small": "65535", "negative": "-100000",
                "huge": "18446744073709551615", "flag": "true", "letter": "'q'", "return": "-42"},
    "enums": {"known": "RED", "unlisted": "17", "return": "BLUE"},
    "strings": {"literal": '"hello"', "odd": r'"a\"b\n\x1b[2J\xff"', "null": "0x0", "wild": "0x10",
                "pointer": "0xabc0", "return": '"done"'},
    "long_string": {"text": '"' + "x" * 127 + '"...'},
    "floats": {"first": "<float>", "second": "2", "third": "<float>", "fourth": "<float>",
               "fifth": "5", "return": "<float>"},
    "structures": {**PAIR, "a": "1", "mixed.weight": "<float>", "mixed.count": "9", "b": "2",
                   "large": "{...}", "point": "{...}", "c": "3", "d": "4"},
    "nested": {"packet.head.kind": "-3", "packet.head.urgent": "true", "packet.length": "1500",
               "packet.color": "BLUE", "packet.flag": "?", **PAIR, "after": "6"},
    "large_result": {"seed": "77", "return": "{...}"},
    "many": {"a": "1", "b": "2", "c": "3", "d": "4", "e": "5", **PAIR, "f": "6", "g": "7",
             "h": "8", "last": '"end"', "return": str(1 << 40)},
    "tail_caller": {"value": "7"},
    "tail_callee": {"value": "8", "return": "200"},
}


def values_in(trace):
    events = json.loads(Path(trace).read_text())["traceEvents"]
    return {event["name"].split("(")[0]: event.get("args", {})
            for event in events if event["ph"] == "X"}


def traced_values(program, functions):
    btprof("-f", ",".join(functions), "--args", "-F", "0", "-o", "trace.json", "--", program)
    return values_in("trace.json")


@pytest.mark.parametrize("compiler, level", [
    pytest.param("gcc", "-O2", marks=pytest.mark.arm64),
    pytest.param("gcc", "-O0", marks=pytest.mark.arm64),
    ("clang", "-O2"), ("clang", "-O0")])
def test_c_values_are_named_and_typed(build, compiler, level):
    # Keeps the constants in main from being folded into clones.
    flags = ["-fno-ipa-cp", "-fno-ipa-sra"] if compiler == "gcc" else []
    assert traced_values(build("arguments.c", level, *flags, compiler=compiler), C_CALLS) == C_CALLS


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_changed_signature_shows_no_wrong_value(build, compiler):
    values = traced_values(build("arguments.c", compiler=compiler), ["reshaped"])["reshaped"]
    assert values["real"] == "7"
    assert values["constant"] in ("2", "?")
    assert values["unused"] in ("1", "?")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_what_was_never_passed_shows_no_wrong_value(build, compiler):
    values = traced_values(build("arguments.c", compiler=compiler), ["wasteful"])["wasteful"]
    assert values["pair.second"] == "-7"
    assert values["unused"] in ("1234", "?") and values["pair.first"] in ("7", "?")


@pytest.mark.parametrize("compiler, level", [
    pytest.param("g++", "-O0", marks=pytest.mark.arm64), ("g++", "-O1"), ("clang++", "-O0")])
def test_cxx_classes_take_their_places(build, compiler, level):
    flags = ["-fstandalone-debug"] if compiler == "clang++" else []
    values = traced_values(build("arguments_classes.cc", level, *flags, compiler=compiler),
                           ["Store::Store", "Store::put", "make_guard", "classes"])
    assert values["Store::Store"] == {"this": values["Store::put"]["this"], "capacity": "64"}
    assert [values["Store::put"][name] for name in ("mode", "value", "return")] == [
        "Write", "-9", "true"]
    assert values["make_guard"] == {"seed": "5", "return": "{...}"}
    assert [values["classes"][name] for name in "abc"] == ["1", "2", "3"]


def test_go_values(build):
    values = traced_values(build("arguments.go"), ["main.lookup"])["main.lookup"]
    assert values == {"key": '"user:"', "limit": "-3", "exact": "true", "rax": "0x12"}


def test_rust_values(build):
    values = traced_values(build("arguments.rs"), ["arguments::lookup"])["arguments::lookup"]
    assert values == {"key": '"user:"', "limit": "-3"}


@pytest.mark.parametrize("debug", ["-g0", "-g1"])
def test_raw_registers_without_types(build, debug):
    values = traced_values(build("arguments.c", "-O0", debug), ["many"])["many"]
    assert values == {"rdi": "0x1", "rsi": "0x2", "rdx": "0x3", "rcx": "0x4", "r8": "0x5",
                      "r9": "0x6", "rax": hex(1 << 40)}


def test_values_come_back_from_a_capture(build):
    btprof("-f", "strings", "--args", "-o", "run.btprof", "--", build("arguments.c", "-O0"))
    shown = btprof("report", "run.btprof", "--slow", "0", "-o", "trace.json").stdout
    assert values_in("trace.json") == {"strings": C_CALLS["strings"]}
    assert '"hello"' in shown and "\033" not in shown


def test_nothing_is_recorded_without_the_option(build):
    btprof("-f", "strings", "-o", "run.btprof", "-o", "trace.json", "--", build("arguments.c"))
    assert values_in("trace.json") == {"strings": {}}
