"""Small Python programs with known behaviour. With --wait, each line of stdin runs one again."""
import lzma
import os
import sys
import threading
import time


def leaf():
    pass


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def descend(depth):
    return descend(depth - 1) if depth else spin(0.2)


def squares(count):
    for number in range(count):
        yield number * number


class Store:
    def get(self):
        def check():
            leaf()
        check()

    @staticmethod
    def größe():
        leaf()


def handle():
    Store().get()
    Store.größe()
    fibonacci(5)
    return sum(squares(3))


def calls():
    for _ in range(100):
        handle()


def threads():
    workers = [threading.Thread(target=calls) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def forks():
    for _ in range(3):
        if not os.fork():
            calls()
            os._exit(0)
    for _ in range(3):
        os.wait()


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))


def busy():
    while True:
        spin(0.005)


def lasting():
    """Long enough for btprof to read the interpreter's symbols and then look at it often."""
    spin(float(os.environ.get("BTPROF_TEST_PATIENCE", "1")))


def deep():
    descend(300)


def three_lines():
    spin(0.7)  # most
    spin(0.2)  # some
    spin(0.1)  # least


def load(data):
    return lzma.decompress(data)


def unpack(data):
    for _ in range(5):
        load(data)


def compress():
    data = lzma.compress(os.urandom(1 << 20))  # in liblzma
    load(data)
    unpack(data)


def by_key(number):
    spin(0.01)


def through_c():
    import ctypes
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(
        lambda left, right: by_key(left) or 0)
    ctypes.CDLL(None).qsort((ctypes.c_int * 16)(), 16, 4, compare)


def request(number):
    if number == 7:
        time.sleep(0.15)
    leaf()


def requests():
    for number in range(20):
        request(number)


def failing():
    time.sleep(0.02)
    raise KeyError


def exceptions():
    for _ in range(5):
        try:
            failing()
        except KeyError:
            time.sleep(0.04)


def chat():
    for _ in range(100):
        leaf()


def chatty():
    for _ in range(200):
        chat()


def short_workers():
    for _ in range(10):
        if not os.fork():
            spin(0.01)
            os._exit(0)
        os.wait()


def compare_texts():
    import difflib
    old = [f"line {n} says {n * n % 97} and {n * 7919}\n" for n in range(25)]
    new = [line.replace(" ", "  ", n % 4 + 1) for n, line in enumerate(old)]
    while time.thread_time() < 2:
        list(difflib.ndiff(old, new))


def take(lock):
    with lock:  # waits here
        pass


def contend():
    lock = threading.Lock()
    with lock:
        waiter = threading.Thread(target=take, args=(lock,))
        waiter.start()
        time.sleep(0.3)
    waiter.join()


def rival():
    end = time.monotonic() + 0.5
    while time.monotonic() < end:
        pass


def share_gil():
    other = threading.Thread(target=rival)
    other.start()
    rival()
    other.join()


KEPT = []


def allocate():
    for _ in range(50):
        KEPT.append(bytearray(100000))  # kept


def generate():
    """Each function is freed before the next is made, most often at the same address."""
    for number in range(200):
        scope = {"__name__": "made"}
        exec(f"def made_{number}(): pass", scope)
        for _ in range(number % 3 + 1):
            scope[f"made_{number}"]()
        scope.clear()


def compile_for_ever():
    for _ in range(4):
        for _ in range(15000):
            eval("leaf()")
        time.sleep(0.6)


def flood():
    end = time.monotonic() + 3
    while time.monotonic() < end:
        leaf()


def pause(main):
    main.switch()


def session(main):
    pause(main)
    leaf()


def greenlets():
    """Two sessions overlap: the first lasts 0.1 s and the second 0.3 s."""
    from greenlet import getcurrent, greenlet
    first, second = (greenlet(lambda main: session(main)) for _ in range(2))
    first.switch(getcurrent())
    second.switch(getcurrent())
    time.sleep(0.1)
    first.switch()
    time.sleep(0.2)
    second.switch()


def serve(program):
    print("ready", flush=True)
    while sys.stdin.readline():  # idle
        program()
        print("done", flush=True)


if __name__ == "__main__":
    if "--wait" in sys.argv:
        serve(globals()[sys.argv[1]])
    else:
        globals()[sys.argv[1]]()
