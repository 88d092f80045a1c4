"""Exact call counts, and paths."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import KERNEL, needs, needs_perf, wait_for

needs_uprobes = pytest.mark.skipif(os.geteuid() != 0 or KERNEL < (6, 6), reason="needs root and Linux 6.6")


def counts(report):
    return {row["function"]: (row["calls"], row["exact"]) for row in report["rows"]}


def parts(numbers, callers, exact=True):
    return {f"part_{number}": (100 * number * callers, exact) for number in numbers}


@needs_perf
def test_breakpoints_count_in_threads_and_children_over_runs(tprof, build):
    call = ["--view=calls", "--count=part_[1-3]", "--count=part_6", "--repeat=2", "--", build("counted.c")]
    assert counts(tprof.under(COUNTED_FORK=1).report(*call)) == parts([1, 2, 3, 6], callers=8)


@needs_uprobes
def test_uprobes_count_more_and_say_what_they_miss(tprof, build):
    call = ["--view=calls", "--count=part_*", "--", build("counted.c")]
    assert counts(tprof.report(*call)) == parts(range(1, 7), callers=3)
    assert counts(tprof.under(COUNTED_FORK=1).report(*call)) == parts(range(1, 7), callers=3, exact=False)


@needs_perf
@pytest.mark.parametrize("last", [4, pytest.param(6, marks=needs_uprobes)])
def test_a_running_process_is_counted_to_its_end(tprof, build, start, last):
    target = start(build("counted.c"), "later", stdin=subprocess.PIPE, bufsize=0)
    call = ["report", "--format=csv", "--view=calls", f"--count=part_[1-{last}]", "-d", 60, "-p", target.pid]
    running = tprof.start(*call)

    def descriptors():
        return subprocess.run(["ls", "-l", f"/proc/{running.pid}/fd"], capture_output=True, text=True).stdout

    wait_for(lambda: descriptors().count("perf_event") >= (8 if last == 4 else 4), "the counters")
    target.process.stdin.write(b"x")
    text = running.communicate(timeout=60)[0]
    for number in range(1, last + 1):
        assert re.search(rf"^part_{number},(.*,)?{300 * number},", text, re.M), text


@needs_perf
def test_children_that_are_there_already_are_counted(tprof, start):
    script = "import os; os.fork() and os.wait(); print(flush=True)\nwhile True: os.getppid()"
    target = start("/usr/bin/python3", "-c", script, stdout=subprocess.PIPE)
    target.process.stdout.readline()
    call = ["--view=calls", "--count=getppid", "-d", 0.3, "-p", target.pid]
    calls, exact = counts(tprof.report("--children", *call))["getppid"]
    assert calls > 100 and exact
    assert "--children, or K on the screen, samples them too" in tprof.output(
        "report", "-d", 0.1, "-p", target.pid
    )


@needs_perf
def test_a_child_that_has_inherited_a_counter_gets_no_second(tprof, folder):
    os.mkfifo(folder / "go")
    script = """import os, time
if not os.fork():
    open("go").read()
    for _ in range(1000): os.getppid(), os.getpgrp()
time.sleep(100)"""
    screen = tprof.screen("--count=getppid", "--view=calls", "--", "/usr/bin/python3", "-Sc", script)
    screen.wait_for("2 processes")
    screen.keys("#", "C-u", "getp[pg][ir][dp]", "Enter")
    screen.wait_for(r"yes +getpgrp")
    (folder / "go").write_text("")
    screen.wait_for(r"(?s)(?=.* 1000 [^\n]* getppid)(?=.* 1000 [^\n]* getpgrp)")


@needs_perf
def test_a_child_that_runs_the_program_anew_makes_the_count_doubtful(tprof):
    script = (
        "import os, sys; os.getppid(); os.system(sys.executable + \" -Sc 'import time; time.sleep(0.2)'\")"
    )
    call = ["--view=calls", "--count=getppid", "--", "/usr/bin/python3", "-Sc", script]
    assert counts(tprof.report(*call))["getppid"][1] is False
    assert "Per call" not in tprof.output("report", *call)


@needs_perf
def test_a_daemon_is_counted_after_its_starter_has_ended(tprof):
    script = """import os, signal, time
signal.signal(signal.SIGHUP, signal.SIG_IGN)
if os.fork(): time.sleep(0.3), os._exit(0)
for _ in range(3000): os.getppid(), time.sleep(0.001)"""
    screen = tprof.screen("--view=calls", "--", "/usr/bin/python3", "-Sc", script)
    screen.wait_for(r"^ 1\.\d s")
    screen.keys("#", "C-u", "getppid", "Enter")
    screen.wait_for(r"^ +[1-9]\d* .* getppid")


def test_a_function_that_is_only_inlined_is_said_to_be(tprof, build, start):
    target = start(build("counted.c"), "later", stdin=subprocess.PIPE)
    tprof.refuses(1, "tally_find is inlined wherever", "report", "--count=tally_find", "-p", target.pid)


@needs_perf
@pytest.mark.parametrize("cc", ["gcc", pytest.param("musl-gcc", marks=needs("musl-gcc"))])
def test_a_library_function_is_counted_from_before_main(tprof, build, cc):
    report = tprof.report("--view=calls", "--count=getppid", "--", build("counted.c", cc=cc))
    assert counts(report) == {"getppid": (10, True)}


@needs_perf
def test_doubtful_counts_are_marked(tprof, build):
    call = ["--view=calls", "--count=also_inlined", "--", build("counted.c")]
    assert counts(tprof.report(*call)) == {"also_inlined": (9, False)}
    text = tprof.output("report", *call)
    assert "undercounted" in text and "slows" in text


def test_without_breakpoints_counting_is_refused(tprof, build):
    sparing = tprof.under(TPROF_NO_BREAKPOINTS=1)
    sparing.refuses(1, "TPROF_NO_BREAKPOINTS", "report", "--count=getppid", "--", build("counted.c"))
    assert re.search("call counts.*unset TPROF_NO_BREAKPOINTS", sparing.run("doctor").stdout)


def test_refusals_name_the_remedy(tprof, build):
    program = build("counted.c")
    tprof.refuses(1, "no function .* matches nowhere", "report", "--count=nowhere", "--", program)
    denied = tprof.under(build("without_perf.c"))
    denied.refuses(1, "perf_event_paranoid.*sudo", "report", "--count=part_1", "--", program)
    denied.refuses(1, "6 functions: .*four.*sudo", "report", "--count=part_*", "--", program)


def trace(tprof, target, function, *more):
    return tprof.report("-p", target.pid, "-d", 0.5, "--view=paths", "--function", function, *more)["rows"]


def count_through(rows, line):
    return sum(row["count"] for row in rows if line in row["lines"])


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("perf", [True, False])
def test_every_call_is_traced_on_its_path(tprof, build, start, level, perf):
    target = start(build("routes.c", level))
    rows = trace(tprof if perf else tprof.under(build("without_perf.c")), target, "choose")
    seldom, mostly = (count_through(rows, target.line(mark)) for mark in ("seldom", "mostly"))
    assert len(rows) == 2 and seldom > 0 and abs(mostly - 3 * seldom) <= 3
    target.assert_runs_on("rounds")


def test_a_loop_is_cut_into_acyclic_paths(tprof, build, start):
    target = start(build("routes.c", "-O0"))
    rows = trace(tprof, target, "repeat")
    calls = count_through(rows, target.line("after"))
    assert calls > 0 and all(len(set(row["lines"])) == len(row["lines"]) for row in rows)
    assert 0 <= count_through(rows, target.line("body")) - 5 * calls <= 5


@pytest.mark.parametrize("perf", [True, False])
def test_tracing_loses_no_signal(tprof, build, start, perf):
    target = start(build("routes.c", "-O0"), "alone")
    tracer = tprof if perf else tprof.under(build("without_perf.c"))
    running = tracer.start("report", "-p", target.pid, "-d", 1, "--view=paths", "--function=choose")
    sent = 0
    while running.poll() is None:
        os.kill(target.pid, signal.SIGRTMIN)
        sent += 1
        time.sleep(0.0005)
    assert running.returncode == 0, running.stderr.read()
    wait_for(lambda: target.tallies()["signals"] == sent, lambda: f"{sent} signals, not {target.tallies()}")


def test_a_kill_while_tracing_does_no_harm(tprof, build, start):
    target = start(build("routes.c", "-O0"))
    for turn in range(10):
        running = tprof.start("report", "-p", target.pid, "-d", 60, "--view=paths", "--function=choose")
        wait_for(lambda: "t" in target.states().values(), "tracing")
        time.sleep(turn * 0.003)
        running.kill()
        running.wait()
        target.assert_runs_on("rounds")


def test_paths_that_cannot_be_had(tprof, build, start):
    target = start(build("routes.c"))
    for function, cause in [
        ("never_called", "was not called"),
        ("[cr][he]*", "matches both"),
        ("x", "no function"),
    ]:
        done = tprof.run("report", "-p", target.pid, "-d", 0.1, "--view=paths", "--function", function)
        assert done.returncode == 1 and cause in done.stderr
    target.assert_runs_on("rounds")


def test_suspending_tprof_while_it_traces_lets_the_target_go(tprof, build, start):
    target = start(build("routes.c", "-O0"))
    call = ["report", "-p", target.pid, "-d", 60, "--view=paths", "--function=choose"]
    running = tprof.start(*call, process_group=0)
    wait_for(lambda: "t" in target.states().values(), "tracing")
    time.sleep(0.2)
    running.send_signal(signal.SIGTSTP)
    wait_for(lambda: ") T " in Path(f"/proc/{running.pid}/stat").read_text(), "tprof to stop")
    target.assert_runs_on("rounds")


@pytest.mark.parametrize("perf", [True, False])
def test_calls_that_do_not_return_make_no_false_paths(tprof, build, start, perf):
    target = start(build("throws.cc", "-O0"))
    tracer = tprof if perf else tprof.under(build("without_perf.c"))
    rows = trace(tracer, target, "guarded")
    returned, caught = (count_through(rows, target.line(mark)) for mark in ("returned", "caught"))
    assert len(rows) == 2 and caught > 0 and abs(returned - caught) <= 1
    (row,) = trace(tracer, target, "jumpy")
    assert target.line("survived") in row["lines"] and target.line("doomed") not in row["lines"]


@needs_perf
@pytest.mark.parametrize("patterns", ["main repeat work choose", pytest.param("*", marks=needs_uprobes)])
def test_paths_are_traced_beside_counters(tprof, build, start, patterns):
    """Four counters leave no breakpoint, and a uprobe hides the first instruction."""
    target = start(build("routes.c", "-O0"))
    rows = trace(tprof, target, "choose", *(f"--count={name}" for name in patterns.split()))
    assert len(rows) == 2
    target.assert_runs_on("rounds")
