"""Python programs with known stacks: stacks.py MODE [ARGUMENT]. Tests find lines by the comments at their ends."""
import os
import sys
import time


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: sum(range(2000))  # spins


class Journal:
    def append(self, file):
        os.write(file, bytes(64 << 10))  # writes

    def save(self, path):
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)  # opens
        for _ in range(16):
            self.append(file)  # appends
        os.close(file)


def files(folder):
    end = time.thread_time() + 0.5
    while time.thread_time() < end:
        Journal().save(folder + "/journal")  # saves


def first_writer(path):
    Journal().save(path)


def second_writer(path):
    Journal().save(path)


def writers(folder):
    """The two have the same native stack. They take turns of 7, since the block layer sends files off in pairs."""
    for i, writer in enumerate(([first_writer] * 7 + [second_writer] * 7) * 5):
        writer("%s/file%d" % (folder, i))


def größe(seconds):
    spin(seconds)


def through_c(seconds):
    sorted([float(seconds)], key=größe)


def recurse(depth):
    return recurse(depth - 1) if depth else spin(0.1)


def deep(depth):
    sys.setrecursionlimit(10000)
    recurse(int(depth))


def threads():
    import threading

    def in_thread():
        spin(0.1)

    for _ in range(2):
        threading.Thread(target=in_thread).start()


def tasks():
    import asyncio

    async def fetch():
        await asyncio.sleep(0)
        spin(0.1)

    async def handle():
        await fetch()

    asyncio.run(handle())


def workers():
    for _ in range(10):
        if os.fork() == 0:
            spin(0.01)
            os._exit(0)
        os.wait()


def asleep():
    print("asleep", flush=True)
    time.sleep(600)


def churn():
    """Each function is freed before the next is made in its place. It sleeps on the line that its name gives."""
    for i in range(200):
        scope = {"time": time}
        name = "made_%03d" % i
        exec("def %s():\n%s    time.sleep(0.001)" % (name, "\n" * (i % 7)), scope)
        scope.pop(name)()
        scope.clear()


class Parked:
    def __init__(self, wait):
        next(self.steps(wait))

    def steps(self, wait):
        yield max([wait], key=lambda wait: [
            wait()
            for _ in range(1)
        ])


def parked():
    """Prints what traceback says of a thread that waits, and waits too. A line of input has both wait anew."""
    import json
    import linecache
    import queue
    import threading
    import traceback

    requests = queue.SimpleQueue()

    def 待つ():
        while True:
            Parked(requests.get)

    thread = threading.Thread(target=待つ, daemon=True)
    thread.start()
    while True:
        time.sleep(0.02)
        frames = traceback.walk_stack(sys._current_frames()[thread.ident])
        stack = [(getattr(f.f_code, "co_qualname", f.f_code.co_name), f.f_code.co_filename, line) for f, line in frames]
        if linecache.getline(*stack[0][1:]).strip() == "wait()":
            break
    print(json.dumps(["%s %s:%d" % frame for frame in stack]), flush=True)
    for _ in sys.stdin:
        requests.put(None)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
