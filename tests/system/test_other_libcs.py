"""A wait keeps the name of its call where libc makes all calls from one place, as musl and glibc 2.41 do,
and where it has no debug symbols."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import needs, wait_for

# The system call of each thread of timeouts.c.
WAITS = {
    "nanosleep": "nanosleep",
    "rest": "nanosleep",
    "clock": "clock_nanosleep",
    "poll": "poll",
    "endless_poll": "poll",
    "empty_poll": "poll",
    "semaphore": "futex",
    "shared_futex": "futex",
}
LIBCS = ["gated", "gated_with_symbols", pytest.param("musl", marks=needs("musl-gcc"))]


@pytest.fixture
def start_on(build, start, folder):
    def start_target(libc, *arguments):
        if libc == "musl":
            return start(build("timeouts.c", cc="musl-gcc"), *arguments)
        flags = "-shared", "-fPIC", "-fno-optimize-sibling-calls", *["-s"] * (libc == "gated")
        library = shutil.copy(build("gated_libc.c", *flags), folder / "libc-2.41.so")
        return start(build("timeouts.c"), *arguments, env={"LD_PRELOAD": str(library)})

    return start_target


@pytest.fixture
def without_symbols(folder):
    """The environment for a copy of this machine's libc that no debug file fits."""
    libc = Path(subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip())
    [build_id] = re.findall(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", libc], text=True))
    old = bytes.fromhex(build_id)
    (folder / libc.name).write_bytes(libc.read_bytes().replace(old, old[::-1]))
    return {"LD_LIBRARY_PATH": str(folder)}


def calls_of(target):
    return {task.name: (task / "syscall").read_text() for task in Path(f"/proc/{target.pid}/task").iterdir()}


@pytest.mark.parametrize("libc", LIBCS)
def test_a_wait_keeps_its_call_after_a_stop(start_on, tprof, libc):
    target = start_on(libc)
    target.wait_until_asleep(len(WAITS) + 1)
    first = {thread["name"]: thread["syscall"] for thread in tprof.json("dump", "-p", target.pid)["threads"]}
    # musl makes nanosleep in either way, by its version.
    assert {name: first[name].removeprefix("clock_") for name in WAITS} == {
        name: call.removeprefix("clock_") for name, call in WAITS.items()
    }
    os.kill(target.pid, signal.SIGSTOP)
    wait_for(lambda: set(target.states().values()) == {"T"}, "the target to stop")
    os.kill(target.pid, signal.SIGCONT)
    target.wait_until_asleep(len(WAITS) + 1)
    assert len({text.split()[0] for text in calls_of(target).values()}) == 2  # pause and restart_syscall

    threads = tprof.json("dump", "-p", target.pid)["threads"]
    assert {thread["name"]: thread["syscall"] for thread in threads} == first
    rows = tprof.report("-p", target.pid, "-d", 0.05, "--view=samples", "--threads=all")["rows"]
    assert {(row["tid"], row["syscall"]) for row in rows if row["syscall"]} == {
        (thread["tid"], thread["syscall"]) for thread in threads
    }


@pytest.mark.parametrize("libc", LIBCS)
def test_each_function_that_waits_has_its_own_time(start_on, tprof, libc):
    target = start_on(libc)
    target.wait_until_asleep(len(WAITS) + 1)
    report = tprof.report("-p", target.pid, "-d", 0.05, "--view=functions", "--threads=all")
    share = 100 / (len(WAITS) + 1)
    assert report.of("poll", "self_percent") == pytest.approx(3 * share, abs=1)
    sleeps = report.of("nanosleep", "self_percent") + report.of("clock_nanosleep", "self_percent")
    assert sleeps == pytest.approx(3 * share, abs=1)


def test_brief_waits_are_not_taken_for_each_other(start_on, tprof, engine):
    target = start_on("gated", "brief")
    rows = tprof.report("-p", target.pid, "-d", 0.4, "--view=waits", "--engine", engine)["rows"]
    found = {(row["line"], row["syscall"]) for row in rows if row["syscall"]}
    assert found == {(target.line("polling"), "poll"), (target.line("napping"), "nanosleep")}


def test_arguments_stay_with_their_frames(start_on, tprof):
    target = start_on("gated_with_symbols")
    target.wait_until_asleep(len(WAITS) + 1)
    rows = tprof.report("-p", target.pid, "-d", 0.1, "--view=snapshots", "--threads=endless_poll")["rows"]
    innermost = rows[0]["frames"][0]
    assert innermost["function"] == "poll" and "fds=" in innermost["arguments"]


def test_a_refused_mutex_is_a_deadlock_without_debug_symbols(build, start, tprof, without_symbols):
    target = start(build("troubles.c"), "inheriting", 0, env=without_symbols)
    wait_for(lambda: target.tallies()["ready"] == 2, "both threads")
    target.wait_until_asleep(2)
    assert [len(cycle) for cycle in tprof.json("dump", "-p", target.pid)["deadlocks"]] == [2]
    assert tprof.output("explain", "-p", target.pid, "-d", 0.2).startswith("Deadlock")
