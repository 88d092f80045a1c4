"""Waits, bursts and threads that are shorter than the time between two ticks."""

import json

import pytest
from harness import Report


def relay(tprof, program, burst_us, *options):
    done = tprof.run("report", "--format=json", "--top=0", "--threads=all", *options, "--", program, burst_us)
    return Report(json.loads(done.stdout)), json.loads(done.stderr.splitlines()[0])


def test_waits_between_the_ticks_are_counted(build, tprof, engine):
    program = build("relay.c")
    report, truth = relay(tprof, program, 100, "-F", 200, "--engine", engine)
    waits = report.at(program.place("reply"), "sync_wait_count")
    assert waits == pytest.approx(truth["rounds"], rel=0.6)  # the ticks meet about a twentieth


def test_a_thread_that_is_being_woken_uses_no_processor(build, tprof, engine):
    report, truth = relay(tprof, build("relay.c"), 30, "--view=threads", "--engine", engine)
    assert sum(row["cpu_seconds"] for row in report["rows"]) == pytest.approx(truth["cpu_seconds"], rel=0.4)


@pytest.mark.parametrize("burst_us, is_said", [(10, True), (2000, False)])
def test_bursts_too_short_to_measure_are_said_to_be(build, tprof, burst_us, is_said):
    text = tprof.output("report", "--", "taskset", "-c", 0, build("relay.c"), burst_us)
    assert ("can shift their shares" in text) == is_said


def test_threads_too_brief_to_measure_are_said_to_be(tprof):
    script = """import threading, time
end = time.time() + 1
while time.time() < end:
    thread = threading.Thread(target=time.sleep, args=(0.0003,))
    thread.start(), thread.join()"""
    assert "live for a tick or two" in tprof.output("report", "--", "/usr/bin/python3", "-Sc", script)
