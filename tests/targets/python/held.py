"""Sleeps in a frame that holds values of every kind."""

import time

from target import ready

LIMIT = 12


class Parcel:
    def __init__(self):
        self.label, self.weight = "fragile", 2.5


class Slotted:
    __slots__ = ("left", "right")

    def __init__(self):
        self.left = -1


def hold(count, *rest, flag=True):
    big, huge, tenth, nothing = -(2**100), 10**200, 0.1, None  # noqa: F841
    text, wide, raw = "it's\n\x1b[2J", "ä€😀", b"\x00ab"  # noqa: F841
    items, single, table, members = [1, [2, [3]]], (1,), {"a": 1, 2: ()}, {7}  # noqa: F841
    parcel, opened, slotted, many = Parcel(), Parcel(), Slotted(), list(range(1000))  # noqa: F841
    vars(opened)["weight"] = 3
    circle = []
    circle.append(circle)
    shared = "cell"
    ready()
    time.sleep(1000)  # mark: hold
    return lambda: shared


hold(3, "x")
