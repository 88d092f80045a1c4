"""A thread that sleeps for long is looked at rarely, and must be told truly all the same."""

import json
import os
import signal
import subprocess
import time

import pytest
from harness import wait_for, wait_until_sampling

PYTHON = ["/usr/bin/python3", "-Sc"]


@pytest.mark.parametrize("rate, least_s", [((), 0.6), (("-F", 20), 0.3)], ids=["usual", "low"])
def test_a_lock_is_followed_to_its_next_owner(build, tprof, rate, least_s):
    """At the low rate, the new owner is found in the lock a tick before it is found among the threads."""
    program = build("dozers.c")
    rows = tprof.report("--view=waits", *rate, "--", program, "owner")["rows"]
    (row,) = [row for row in rows if row["object"] == "lock"]
    seconds = {owner["line"]: owner["seconds"] for owner in row["owner_lines"]}
    assert seconds[program.line("first")] > least_s and seconds[program.line("second")] > least_s


def test_a_stale_return_address_in_a_buffer_is_no_caller(build, tprof):
    report = tprof.report("--view=functions", "--", build("dozers.c"), "alloca")
    assert report.of("lengthy") > 70


def test_an_exec_just_before_a_sleep_is_noticed(tprof):
    script = "import os, time; time.sleep(0.6); os.execv('/bin/sleep', ['sleep', '0.6'])"
    rows = tprof.report("--view=executables", "--threads=all", "--", *PYTHON, script)["rows"]
    assert {row["name"]: row["percent"] for row in rows}["sleep"] > 30


def test_at_a_low_rate_a_crowd_is_seen_to_move_on(start, tprof):
    script = """import _thread, os, time
def move_on():
    os.read(0, 1)
    time.sleep(99)
for _ in range(599): _thread.start_new_thread(move_on, ())
move_on()"""
    target = start(*PYTHON, script, stdin=subprocess.PIPE)
    target.wait_until_asleep(600)
    running = tprof.start("report", "--format=json", "--view=waits", "-p", target.pid, "-d", 4, "-F", 4)
    wait_until_sampling(running)
    time.sleep(0.3)
    target.process.stdin.close()
    rows = json.loads(running.communicate()[0])["rows"]
    assert sum(row["percent"] for row in rows if row["syscall"] == "clock_nanosleep") > 45


def test_a_stopped_crowd_is_not_idle(start, tprof):
    script = """import _thread, time
for _ in range(99): _thread.start_new_thread(time.sleep, (99,))
time.sleep(99)"""
    target = start(*PYTHON, script)
    target.wait_until_asleep(100)
    os.kill(target.pid, signal.SIGSTOP)
    wait_for(lambda: set(target.states().values()) == {"T"}, "the stop")
    rows = tprof.report("-p", target.pid, "-d", 0.3, "--view=samples")["rows"]
    assert {row["state"] for row in rows} == {"stopped"}
