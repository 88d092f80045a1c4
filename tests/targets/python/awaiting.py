"""Tasks that wait in measured shares, some that come and go, and by choice some that compute or block."""

import asyncio
import random
import sys
import time

from target import ready, slot, words


async def fetch(seconds):
    await asyncio.sleep(seconds * (0.5 + random.random()))  # mark: fetch


async def rows():
    while True:
        await fetch(0.01)  # mark: rows
        yield


async def client(slow, quick):
    source = rows()
    while True:
        began = time.monotonic_ns()
        await fetch(0.03)  # mark: slow
        fetched = time.monotonic_ns()
        await source.__anext__()  # mark: quick
        words[slow] += fetched - began
        words[quick] += time.monotonic_ns() - fetched


async def brief():
    await fetch(0.005)


def crunch():
    sum(range(10000))


async def middle():
    crunch()
    await asyncio.sleep(0)


async def cruncher():
    while True:
        await middle()


async def blocker():
    await fetch(0.1)
    ready()
    time.sleep(1000)  # mark: block


async def main():
    slots = slot(1, "slow"), slot(2, "quick")
    tasks = [asyncio.create_task(client(*slots), name=f"client {number}") for number in range(10)]
    if sys.argv[1:] == ["crunch"]:
        tasks += [asyncio.create_task(cruncher()) for _ in range(10)]
    elif sys.argv[1:]:
        await asyncio.create_task(blocker())
    ready()
    while tasks:
        await asyncio.create_task(brief())


asyncio.run(main())
