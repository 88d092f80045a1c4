"""What target.h is to the programs in C."""

import mmap
import os
import struct
import threading

TALLY = struct.Struct("56sQ")
with open(os.environ["TARGET_TALLIES"], "r+b") as file:
    memory = mmap.mmap(file.fileno(), 0)
words = memoryview(memory).cast("Q")


def slot(number, name):
    """The index in `words` of a tally of this name."""
    TALLY.pack_into(memory, number * TALLY.size, name.encode(), 0)
    return number * TALLY.size // 8 + 7


def ready():
    words[slot(0, "ready")] = 1


def spawn(name, function, *arguments):
    thread = threading.Thread(target=function, args=arguments, name=name, daemon=True)
    thread.start()
    return thread
