"""What /proc shows of a target that is traced, and of its tracer."""

import contextlib
import os
import re
from pathlib import Path

from .common import wait_for

FAULTS = ("short_calls", "wrong_bytes", "changed_registers", "interrupted", "faults", "returned")


def status_number(tid, label):
    return int(re.search(rf"^{label}:\s*(\d+)", Path(f"/proc/{tid}/status").read_text(), re.M)[1])


def tracer_of(tid):
    return status_number(tid, "TracerPid")


def turns(pid):
    """While these stay the same, no thread has been woken."""
    return {task.name: (task / "schedstat").read_text() for task in Path(f"/proc/{pid}/task").iterdir()}


def tracers_in(folder):
    """The living tracers of every tprof that was started in this folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "comm").read_bytes() == b"tracer\n" and os.readlink(process / "cwd") == str(folder):
                found.append(int(process.name))
    return found


def faults_of(target):
    """The tallies by which the targets own up to harm, where they are not 0."""
    tallies = target.tallies()
    return {name: tallies[name] for name in FAULTS if tallies[name]}


def assert_unharmed(target, tally):
    """A call that was under way has come back too by the time that the tally has grown twice."""
    before = target.tallies()[tally]
    wait_for(
        lambda: target.tallies()[tally] > before + 1
        or target.process.poll() is not None
        or faults_of(target),
        f"the tally {tally} to grow",
    )
    assert (target.process.poll(), faults_of(target)) == (None, {})


def pause(tprof, target):
    screen = tprof.screen("-p", target.pid)
    screen.wait_for("samples")
    screen.keys("p")
    screen.wait_for("PAUSED")
    return screen
