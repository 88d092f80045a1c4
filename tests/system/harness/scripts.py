"""For the tests of runtimes whose frames tprof reads."""

import subprocess
from pathlib import Path

import pytest

from .common import wait_for


def place_of(frame):
    return f"{Path(frame['file']).name}:{frame['line']}"


def stacks_of(report):
    """The frames of each row of the stacks view, innermost first."""
    return [row["frames"] for row in report["rows"]]


def assert_agrees_with(ours, theirs, whole, points):
    """Two profilers' amounts for each function, as shares of the functions in `whole`."""

    def shares(amounts):
        return {name: 100 * amounts[name] / sum(amounts[each] for each in whole) for name in ours}

    assert shares(ours) == pytest.approx(shares(theirs), abs=points)


def warm(target, rounds=100):
    wait_for(lambda: target.tallies()["rounds"] > rounds, "the compilers")
    return target


def assert_true_lines(tprof, target, thread, function, marks):
    """Each marked line of the function has the share that the target has tallied. Returns the report."""
    before = target.tallies()
    report = tprof.report("-p", target.pid, "-d", 2, "--threads", thread)
    growth = target.tallies() - before
    rows = [row for row in report["rows"] if row["function"] == function]
    ours = {
        mark: sum(row["percent"] for row in rows if place_of(row) == target.place(mark)) for mark in marks
    }
    assert_agrees_with(ours, growth, marks, points=8)
    assert sum(ours.values()) > 90 and report.complete_percent > 99
    return report


def write_core(target, folder):
    gdb = ["gdb", "-nx", "-batch", "--readnever", "-p", str(target.pid), "-ex", "gcore core"]
    subprocess.run(gdb, cwd=folder, check=True, capture_output=True)
    return folder / "core"


def name_of_installation(command):
    """For the id of a test: the folder above `bin`."""
    return Path(command).parent.parent.name or command
