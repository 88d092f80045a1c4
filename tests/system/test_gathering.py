"""Waits for several events, which a stop cuts short with a result that a timeout would give too."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import wait_for
from harness.tracing import pause, tracer_of

TIMEOUT_NS = 2e9


@pytest.fixture
def gathering(build, start, tprof):
    """Gives a target asleep in its wait. While it is traced, an ignored signal cuts that as a stop does."""

    def begin(kind, is_traced=True):
        target = start(build("gatherer.c"), kind, stdin=subprocess.PIPE, bufsize=0)
        if target.tallies()["unsupported"]:
            pytest.skip(f"the kernel refuses {kind}")
        if is_traced:
            tprof.start("report", "-p", target.pid, "--view=paths", "--function=landmark", "-d", 99)
            wait_for(lambda: tracer_of(target.pid), "the trace to begin")
        target.process.stdin.write(b"x")
        wait_for(lambda: target.tallies()["began_ns"], "the wait to begin")
        target.wait_until_asleep(1)
        return target

    return begin


def outcome(target):
    wait_for(lambda: target.tallies()["returned"], "the wait to end")
    return target.tallies()


def test_the_rest_of_a_wait_for_aio_has_the_whole_timeout_again(gathering):
    target = gathering("aio")
    time.sleep(0.1)
    cut_ns = time.monotonic_ns()
    os.kill(target.pid, signal.SIGWINCH)
    tallies = outcome(target)
    assert tallies["events"] == 1 and tallies["ended_ns"] >= cut_ns + TIMEOUT_NS


@contextlib.contextmanager
def held_in_a_cut(tprof, target):
    """What completes meanwhile is posted as the thread goes on: after tprof's look, before the rest."""
    screen = pause(tprof, target)
    tracer = tracer_of(target.pid)
    assert tracer
    os.kill(tracer, signal.SIGSTOP)
    try:
        wait_for(lambda: ") T " in Path(f"/proc/{tracer}/stat").read_text(), "the tracer to stop")
        os.kill(target.pid, signal.SIGWINCH)
        wait_for(lambda: target.states()[target.pid] == "t", "the target to stop")
        yield
    finally:
        os.kill(tracer, signal.SIGCONT)
    screen.keys("p")


def test_a_timeout_that_expires_during_the_stop_still_ends_the_wait(gathering, tprof):
    target = gathering("ring", is_traced=False)
    with held_in_a_cut(tprof, target):
        time.sleep(TIMEOUT_NS / 1e9 + 0.1)
    assert outcome(target)["events"] == 2


@pytest.mark.parametrize("is_cut, events", [(False, 2), (True, 3)])
def test_a_count_that_is_reached_during_the_stop_does_not(gathering, tprof, is_cut, events):
    target = gathering("counted", is_traced=False)
    with held_in_a_cut(tprof, target) if is_cut else contextlib.nullcontext():
        target.process.stdin.write(b"x")
    assert outcome(target)["events"] == events


@pytest.mark.parametrize("kind, events", [("ring", 2), ("registered", 1)])
def test_a_wait_on_a_ring_is_finished_unless_the_ring_cannot_be_seen(gathering, kind, events):
    target = gathering(kind)
    os.kill(target.pid, signal.SIGWINCH)
    assert outcome(target)["events"] == events
