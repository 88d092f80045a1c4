"""Keeps the memory of two lines, and gives back that of a third. All three take the same way through C."""

import time

from target import ready

kept = []


def handle():
    scratch = b"x" * size(400_000)  # mark: scratch
    kept.append(b"x" * size(30_000))  # mark: more
    kept.append(b"x" * size(10_000))  # mark: less
    return len(scratch)


def size(count):
    return count


ready()
while True:
    handle()
    time.sleep(0.002)
