"""Runs the workloads. With an argument, under cProfile, whose counts go to that file."""
import argparse
import asyncio
import collections
import contextlib
import cProfile
import difflib
import gc
import json
import os
import sys


def run_difflib():
    old = [f"line {i} says {i * i % 97}\n" for i in range(40)]
    new = [line.replace("says 1", "said 1") for line in old[3:]] + ["the end\n"]
    list(difflib.unified_diff(old, new))
    list(difflib.ndiff(old, new))
    difflib.HtmlDiff().make_table(old, new)


def run_argparse():
    for _ in range(5):
        parser = argparse.ArgumentParser(prog="tool", exit_on_error=False)
        parser.add_argument("--level", type=int, choices=range(5), help="how much " * 20)
        command = parser.add_subparsers().add_parser("copy")
        command.add_argument("files", nargs="+")
        parser.parse_args(["--level", "3", "copy", "a", "b"])
        with contextlib.suppress(argparse.ArgumentError):
            parser.parse_args(["--level", "many"])
        parser.format_help()


async def numbers(count, fail=False):
    for number in range(count):
        await asyncio.sleep(0)
        yield number
    if fail:
        raise KeyError(count)


async def produce(queue, fail):
    async for number in numbers(20, fail):
        await queue.put(number)


async def consume(queue):
    while True:
        await queue.get()


async def serve():
    queue = asyncio.Queue(3)
    consumers = [asyncio.ensure_future(consume(queue)) for _ in range(3)]
    await asyncio.gather(*(produce(queue, i % 2) for i in range(6)), return_exceptions=True)
    for consumer in consumers:
        consumer.cancel()
    await asyncio.gather(*consumers, return_exceptions=True)


def run_asyncio():
    asyncio.run(serve())


class Shape:
    def __init__(self, sides):
        self.sides = sides

    def __getattr__(self, name):
        raise AttributeError(name)

    def __getitem__(self, index):
        if index >= self.sides:
            raise IndexError(index)
        return index

    def __del__(self):
        pass

    @property
    def corners(self):
        return self.sides


def fail(depth):
    try:
        return fail(depth - 1) if depth else 1 / 0
    finally:
        len("cleanup")


def raise_again():
    raise


def stubborn():
    while True:
        try:
            yield
        except ValueError:
            pass


def delegating():
    yield from stubborn()


def run_corners():
    for _ in range(100):
        shape = Shape(3)
        assert not hasattr(shape, "colour") and len(list(shape)) == shape.corners
        with contextlib.suppress(ZeroDivisionError):
            try:
                fail(4)
            except ZeroDivisionError:
                raise_again()
        generator = delegating()
        next(generator)
        generator.throw(ValueError())
        generator.close()
        with contextlib.suppress(KeyError):
            stubborn().throw(KeyError())
        assert sorted((i for i in range(5)), key=lambda i: -i)[0] == 4
        assert not os.path.exists("/nonexistent")


def measured():
    run_difflib()
    run_argparse()
    run_asyncio()
    run_corners()


def main(counts_file=None):
    gc.disable()
    if not counts_file:
        return measured()
    profile = cProfile.Profile()
    profile.runcall(measured)
    counts = collections.Counter()
    for entry in profile.getstats():
        if not isinstance(entry.code, str):
            code = entry.code
            counts[code.co_filename, code.co_firstlineno, code.co_name] += entry.callcount
    with open(counts_file, "w") as file:
        json.dump(list(counts.items()), file)


if __name__ == "__main__":
    main(*sys.argv[1:])
