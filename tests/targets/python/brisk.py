"""Calls of every kind, each over in well under a microsecond. A function is only called by the one whose name
lacks its last letter. sys.argv[1] threads sleep beside them."""

import sys
import threading

from target import ready, slot, spawn, words


def mpxy():
    return 0


def mpx():
    return mpxy()


def mp():
    return mpx()


def mgxy():
    yield 1


def mgx():
    yield from mgxy()


def mg():
    for _ in mgx():
        pass


def msx():
    yield 2


def ms():
    return max(msx())


def mcx(value):
    return value


def mc():
    return list(map(mcx, (1, 2)))


def mex():
    raise KeyError


def me():
    try:
        mex()
    except KeyError:
        pass


def m():
    turns = slot(1, "turns")
    while True:
        mp()
        mg()
        ms()
        mc()
        me()
        words[turns] += 1


for number in range(int(sys.argv[1]) if sys.argv[1:] else 0):
    spawn(f"idle {number}", threading.Event().wait)
ready()
m()
