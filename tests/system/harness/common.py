"""Places, patience and preconditions."""

import contextlib
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
TARGETS = ROOT / "tests" / "targets"
PROGRAM = Path(os.environ.get("TPROF", "tprof")).resolve()
BUILT = PROGRAM.parent

# Long, because a wait ends as soon as its condition holds, and the machine may be busy.
PATIENCE_S = 30

# Before a command, runs it as an ordinary user.
AS_USER = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] if os.geteuid() == 0 else []

KERNEL = tuple(int(number) for number in re.findall(r"\d+", os.uname().release)[:2])
PARANOIA = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())

needs_perf = pytest.mark.skipif(os.geteuid() != 0 and PARANOIA > 2, reason="needs perf events")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def needs(*commands):
    """Marks a test as skipped where one of these programs is not installed."""
    missing = [command for command in commands if not shutil.which(command)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def wait_for(condition, what="the condition", seconds=PATIENCE_S):
    """Returns the condition's first true value. `what` is text, or a function that gives it."""
    __tracebackhide__ = True
    give_up = time.monotonic() + seconds
    while True:
        if value := condition():
            return value
        if time.monotonic() > give_up:
            pytest.fail(f"waited {seconds} s for {what() if callable(what) else what}")
        time.sleep(0.01)


def wait_until_sampling(profiler):
    def has_sampler():
        with contextlib.suppress(OSError):  # a thread has just ended
            names = Path(f"/proc/{profiler.pid}/task").glob("*/comm")
            return "tprof sampler\n" in [name.read_text() for name in names]

    wait_for(has_sampler, "the sampler to start")


def words(arguments):
    return [str(argument) for argument in arguments]


def german_environment(folder):
    """Builds a German locale in the folder, and returns the variables that choose it."""
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", folder / "de_DE.UTF-8"], check=True)
    return {"LOCPATH": str(folder), "LC_ALL": "de_DE.UTF-8"}
