"""Makes one function after another, each of which runs for 20 ms and leaves its memory to the next."""

import itertools
import time

from target import ready

ready()
for number in itertools.count(1000):
    names = {"clock": time.monotonic}
    source = f"def made{number}(end):\n    while clock() < end: pass"
    exec(compile(source, f"<source {number}>", "exec"), names)
    names.pop(f"made{number}")(time.monotonic() + 0.02)
