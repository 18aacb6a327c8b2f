"""interpreted.py calls|compare: Python work, by the protocol of workload.h."""
import difflib
import random
import sys
import time


def leaf(value: int) -> int:
    return value + 1


def calls(count: int) -> None:
    for value in range(count):
        leaf(value)


def compare(count: int) -> None:
    chance = random.Random(1)
    for _ in range(count):
        old, new = (["".join(chance.choices("abcde", k=30)) for _ in range(8)] for _ in range(2))
        list(difflib.ndiff(old, new))


for line in sys.stdin:
    began = time.monotonic_ns()
    {"calls": calls, "compare": compare}[sys.argv[1]](int(line))
    print(time.monotonic_ns() - began, flush=True)
