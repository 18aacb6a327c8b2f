"""The table of CPython's layouts, against each version's own headers and opcodes."""
import json
import re
from pathlib import Path

import pytest

from harness import BTPROF, RATE, ROOT, Table, checked, compile_program, run
from pythons import APP, DEBIAN, conda, on_every_version

DESCRIBE = """import dis, json, sysconfig
print(json.dumps([sysconfig.get_path("include"), getattr(dis, "_all_opmap", None)]))"""
PROBED = (r"(INSTRUMENTED_)?(RESUME\w*|RETURN_VALUE|RETURN_CONST|YIELD_VALUE)"
          r"|RERAISE|RAISE_VARARGS|ENTER_EXECUTOR")


@pytest.mark.kernel_independent
@on_every_version
def test_table_agrees_with_headers(python, tmp_path):
    include, opcodes = json.loads(checked(python, "-c", DESCRIBE).stdout)
    folders = [ROOT / "user", ROOT / "include", include, f"{include}/internal",
               f"{include}/internal/mimalloc"]
    program = compile_program("python_layout.c", tmp_path / "layout", "-O0",
                              ROOT / "user/python/layout.c", *(f"-I{name}" for name in folders))
    lines = [line.split() for line in checked(program).stdout.splitlines()]
    fields = {name: (real, ours) for name, real, ours in lines if name not in ("unused", "opcode")}
    # Where the interpreter states an offset, the table may leave it out.
    wrong = {name: (real, ours) for name, (real, ours) in fields.items()
             if real != ours and not (ours == "0" and f"stated_{name}" in fields)}
    assert len(fields) > 20 and not wrong
    if opcodes:
        assert ({name: int(number) for kind, name, number in lines if kind == "opcode"} ==
                {name: number for name, number in opcodes.items() if re.fullmatch(PROBED, name)})
        first, last = next(map(int, line[1:]) for line in lines if line[0] == "unused")
        used = {*opcodes.values(), 255}
        assert used & set(range(first - 1, last + 2)) == {first - 1, last + 1}


def assert_refused(python, cause, program="deep"):
    done = run(BTPROF, "-F", RATE, "-o", "out.csv", "--", python, APP, program)
    assert done.returncode == 0 and cause in done.stderr
    names = [row["function"] for row in Table("out.csv").rows]
    assert "_PyEval_EvalFrameDefault" in names and "app.spin" not in names
    done = run(BTPROF, "-f", "py:spin", "--", python, APP, program)
    assert done.returncode == 1 and cause in done.stderr


@pytest.mark.conda
def test_old_version_gets_a_message_and_native_stacks():
    assert_refused(conda("3.8"), "older than 3.9")


def altered(python, symbol, offset, change):
    """A copy of python in which one byte of a variable is greater."""
    address = next(int(line.split()[0], 16)
                   for line in checked("nm", "-D", python).stdout.splitlines()
                   if line.endswith(f" {symbol}"))
    segments = [[int(word, 16) for word in line.split()[1:5]]
                for line in checked("readelf", "-lW", python).stdout.splitlines() if "LOAD" in line]
    position = next(address - start + at for at, start, _, size in segments
                    if start <= address < start + size)
    image = bytearray(python.read_bytes())
    image[position + offset] += change
    copy = Path("python").resolve()
    copy.write_bytes(image)
    copy.chmod(0o755)
    return copy


@pytest.mark.parametrize("symbol, offset, change, cause", [
    ("PyCode_Type", 32, 8, "structures are not those of the released 3."),
    ("Py_Version", 2, 60, "it is version 3.7")])
def test_file_that_is_not_understood_is_not_guessed_at(symbol, offset, change, cause):
    assert_refused(altered(DEBIAN, symbol, offset, change), cause)


@pytest.mark.conda
def test_process_that_belies_its_layout_is_not_guessed_at(monkeypatch):
    """The file misstates where an interpreter keeps its threads."""
    home = conda("3.13").parents[1]
    monkeypatch.setenv("PYTHONHOME", str(home))
    assert_refused(altered(conda("3.13"), "_PyRuntime", 72, 40), "threads are not laid out",
                   "lasting")
