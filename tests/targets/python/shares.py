"""Spends measured shares of its time in bytecode, in a library, in a callback from C, and asleep."""

import functools
import os
import random
import time
import zlib

from target import ready, slot, words

TEXT = os.urandom(30000).hex().encode()


class Abacus:
    def add_up(self, count):
        total = 0
        while count:
            count -= 1
            total ^= count
        return total


def larger(first, second):
    return first if first > second else second


def work():
    add, pack, fold, rest = (slot(n, name) for n, name in enumerate(["add", "pack", "fold", "rest"], 1))
    clock = time.monotonic_ns
    while True:
        size = random.randrange(10000, 30000)
        began = clock()
        Abacus().add_up(size)  # mark: add
        added = clock()
        zlib.compress(TEXT[:size], 9)  # mark: pack
        packed = clock()
        functools.reduce(larger, range(size))  # mark: fold
        folded = clock()
        time.sleep(size / 2e7)  # mark: rest
        words[rest] += clock() - folded
        words[add] += added - began
        words[pack] += packed - added
        words[fold] += folded - packed


ready()
work()
