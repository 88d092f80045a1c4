"""A target that is sampled loses no signal, sees no error, and is never left stopped."""

import os
import random
import signal
import time

import pytest
from harness import wait_for, wait_until_sampling
from harness.tracing import turns


def run_ns(pid):
    return sum(int(text.split()[0]) for text in turns(pid).values())


def test_sleepers_are_read_without_being_woken(build, start, tprof, engine):
    target = start(build("workers.c"), 0, 0, 3)
    target.wait_until_asleep(4)
    before = turns(target.pid)
    report = tprof.report("-p", target.pid, "-d", 0.3, "--engine", engine)
    assert report.at(target.place("dormant")) == pytest.approx(100)
    assert turns(target.pid) == before


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_no_wait_is_broken_and_no_signal_is_lost(build, start, tprof, engine, level):
    target = start(build("wary.c", level))
    profiler = tprof.start("report", "-p", target.pid, "-d", 1.5, "--engine", engine, "--threads=all")
    since, sent = target.tallies(), 0
    while profiler.poll() is None:
        os.kill(target.pid, signal.SIGRTMIN)
        sent += 1
        time.sleep(0.001)
    assert (target.tallies() - since)["timeouts"] >= 5
    assert target.place("long_wait") in profiler.stdout.read()
    wait_for(lambda: target.tallies()["signals"] == sent, "every signal to arrive")
    assert target.tallies()["interrupted"] == 0


def test_the_target_and_its_signals_outlive_a_kill(build, start, tprof, engine):
    target, chance, sent = start(build("wary.c")), random.Random(1), 0
    for _ in range(10):
        profiler = tprof.start("report", "-p", target.pid, "-d", 60, "-F", 20000, "--engine", engine)
        wait_until_sampling(profiler)
        for _ in range(chance.randrange(50, 500)):
            os.kill(target.pid, signal.SIGRTMIN)
            sent += 1
        profiler.kill()
        profiler.wait()
        target.assert_runs_on("rounds")
    wait_for(lambda: target.tallies()["signals"] == sent, "every signal to arrive")


def test_job_control_works_while_it_is_sampled(build, start, tprof):
    target = start(build("phases.c"))
    wait_until_sampling(tprof.start("report", "-p", target.pid, "-d", 60, "-F", 10000, "--engine=ptrace"))
    for _ in range(10):
        os.kill(target.pid, signal.SIGSTOP)
        wait_for(lambda: target.states()[target.pid] == "T", "the target to stop")
        rounds = target.tallies()["rounds"]
        time.sleep(0.03)
        assert target.tallies()["rounds"] == rounds
        os.kill(target.pid, signal.SIGCONT)
        target.assert_runs_on("rounds")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_stopped_process_has_a_stack_and_stays_stopped(build, start, tprof, level):
    target = start(build("phases.c", level))
    os.kill(target.pid, signal.SIGSTOP)
    wait_for(lambda: target.states()[target.pid] == "T", "the target to stop")
    rounds = target.tallies()["rounds"]
    report = tprof.report("-p", target.pid, "-d", 0.2)
    assert report.of("main") == pytest.approx(100)
    wait_for(lambda: target.states()[target.pid] == "T", "the target to be stopped still")
    assert target.tallies()["rounds"] == rounds


def test_a_blocked_output_does_not_stall_the_target(build, start, tprof):
    target = start(build("phases.c"))
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(writer, bytes(4096))
    os.set_blocking(writer, True)
    profiler = tprof.start("record", "-o", "-", "-p", target.pid, "--engine=ptrace", stdout=writer)
    wait_until_sampling(profiler)
    for _ in range(10):
        time.sleep(0.1)
        target.assert_runs_on("rounds")
    assert profiler.poll() is None
    os.close(reader)
    os.close(writer)


def test_an_exec_among_traced_threads_neither_hangs_nor_stays_stopped(build, start, tprof):
    target = start(build("reborn.c"))
    profiler = tprof.start("report", "-p", target.pid, "-d", 60, "-F", 10000, "--engine=ptrace")
    wait_until_sampling(profiler)
    lives = target.tallies()["lives"]
    wait_for(lambda: target.tallies()["lives"] > lives + 60, "sixty execs")
    assert profiler.poll() is None


def test_a_busy_target_among_rivals_keeps_its_share(build, start, tprof):
    """A stop costs a thread its turn. One that was stopped again before its next would never run."""
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)))
    target = start(*pinned, build("workers.c"), 1)
    rival = start(*pinned, build("workers.c"), 1)
    before = run_ns(target.pid), run_ns(rival.pid)
    tprof.report("-p", target.pid, "-d", 1.5, "--engine=ptrace")
    assert run_ns(target.pid) - before[0] > 0.6 * (run_ns(rival.pid) - before[1])


def test_a_program_under_leak_sanitizer_gets_a_warning_if_it_is_stopped(build, start, tprof, engine):
    target = start(build("phases.c", "-fsanitize=address"))
    text = tprof.output("report", "-p", target.pid, "-d", 0.2, "--engine", engine)
    assert ("detect_leaks=0" in text) == (engine == "ptrace")


def test_a_child_that_is_killed_during_a_stop_is_left_for_its_parent_to_reap(build, start, tprof):
    target = start(build("ends.c"))
    profiler = tprof.start("report", "-p", target.pid, "--children", "-d", 99, "-F", 20000, "--engine=ptrace")
    wait_until_sampling(profiler)
    for _ in range(15):
        target.assert_runs_on("rounds")


def test_a_thread_born_while_undumpable_is_not_taken_for_running(build, start, tprof):
    target = start(build("ends.c"), "hide", as_user=True)
    wait_until_sampling(tprof.as_user.start("report", "-p", target.pid, "-d", 99))
    os.kill(target.pid, signal.SIGUSR1)
    wait_for(lambda: target.tallies()["shown"], "the target to be dumpable again")
    for _ in range(5):
        target.assert_runs_on("rounds")
