"""Percentages against what the targets measure of themselves. The faults that these guard against are worth
20 points or more, so the tolerance can leave room for a busy machine."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import KERNEL, needs_perf, needs_root, wait_for, wait_until_sampling
from harness.tracing import status_number, tracers_in

POINTS = 9
ONE_PROCESSOR = ("taskset", "-c", min(os.sched_getaffinity(0)))
needs_two_processors = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two processors")
needs_real_time = pytest.mark.skipif(
    os.system("chrt -f 1 true 2>/dev/null") != 0, reason="needs real-time priorities"
)


def assert_true(target, tprof, *options, seconds=1.5):
    since = target.tallies()
    report = tprof.report("-p", target.pid, "-d", seconds, *options)
    for mark, percent in target.true_percents(since).items():
        assert report.at(target.place(mark)) == pytest.approx(percent, abs=POINTS), mark
    assert report.complete_percent > 98
    return report


def test_computing_and_sleeping_lines(build, start, tprof, engine):
    target = start(build("phases.c"))
    report = assert_true(target, tprof, "--engine", engine)
    assert report["engine"] == engine
    assert report.at(target.place("asleep"), "cpu_seconds") < report.at(
        target.place("asleep"), "wait_seconds"
    )


def test_an_ordinary_user_gets_the_same(build, start, tprof):
    assert_true(start(build("phases.c"), as_user=True), tprof.as_user)


@pytest.mark.parametrize("way", ["clock", "kernel", "fork", "doze", "dive", "chatter"])
def test_rhythms_that_mislead(build, start, tprof, engine, way):
    assert_true(start(build("rhythms.c"), way), tprof, "--engine", engine, seconds=2)


@pytest.mark.parametrize("way, engine", [pytest.param("fork", "perf", marks=needs_perf), ("pour", "ptrace")])
def test_rhythms_on_a_contested_processor(build, start, tprof, way, engine):
    start(*ONE_PROCESSOR, build("workers.c"), 2)
    assert_true(start(*ONE_PROCESSOR, build("rhythms.c"), way), tprof, "--engine", engine, seconds=2)


@pytest.mark.parametrize(
    "engine, company", [pytest.param("perf", "naps", marks=needs_perf), ("ptrace", "spins")]
)
def test_a_fork_that_locks_the_memory_for_long_keeps_its_time(build, start, tprof, engine, company):
    """The run takes in only some ten forks, and the tallies up to three more."""
    target = start(build("rhythms.c"), "tables", company)
    since = target.tallies()
    report = tprof.report("-p", target.pid, "-d", 3, "--engine", engine, "--threads", target.pid)
    first, second = (report.at(target.place(mark)) for mark in ("first", "second"))
    assert 100 * first / (first + second) == pytest.approx(target.true_percents(since)["first"], abs=20)
    assert first + second > 50
    target.assert_runs_on("first")


def test_on_the_processor_of_the_target(build, start, tprof, engine):
    target = start(*ONE_PROCESSOR, build("rhythms.c"), "doze")
    assert_true(target, tprof.under(*ONE_PROCESSOR), "--engine", engine)


def test_a_call_that_the_sampler_preempts_is_not_taken_for_a_wait(build, start, tprof):
    target = start(*ONE_PROCESSOR, build("delegator.c"), "mix")
    report = tprof.under(*ONE_PROCESSOR).report("-p", target.pid, "-d", 1.5, "--engine=ptrace", "-F", 1000)
    queued = {
        mark: report.at(target.place(mark), "queue_seconds")
        for mark in ("call", "compute", "copy", "touch", "sleep")
    }
    assert queued["call"] < 0.6 * sum(queued.values())


def test_four_busy_threads_on_one_processor(build, start, tprof, engine):
    target = start(*ONE_PROCESSOR, build("workers.c"), 4)
    report = assert_true(target, tprof, "--engine", engine, seconds=3)
    toil = [target.place(mark) for mark in ("long_task", "short_task")]
    assert report["threads"] == 4
    assert sum(report.at(place, "cpu_seconds") for place in toil) < 1.25 * report["seconds"]
    assert sum(report.at(place, "wait_seconds") for place in toil) > 2.75 * report["seconds"]


def test_the_weights_of_a_thread_add_up_to_the_time_watched(build, start, tprof, engine):
    target = start(build("workers.c"), 1, 2, 100)
    report = tprof.report("-p", target.pid, "-d", 1, "--engine", engine, "--view=threads", "--threads=all")
    assert report["seconds"] == pytest.approx(1)
    assert len(report["rows"]) == 104
    for row in report["rows"]:
        assert row["cpu_seconds"] + row["wait_seconds"] == pytest.approx(1, abs=0.002)


@needs_perf
def test_the_sampler_seldom_wakes_for_a_busy_thread_in_a_crowd(build, start, tprof, folder):
    """If that thread's ring overflows between two calm ticks, the sampler goes back to waking for each."""
    target = start(build("workers.c"), 1, 0, 100)
    tprof.start("record", "-o", "crowd", "-p", target.pid, "--engine=perf")
    (tracer,) = wait_for(lambda: tracers_in(folder), "the sampler")

    def stays_calm():
        before = status_number(tracer, "voluntary_ctxt_switches")
        time.sleep(1)
        return status_number(tracer, "voluntary_ctxt_switches") - before < 450

    wait_for(stays_calm, "a second of calm ticks")


def test_rare_work_in_a_crowd_of_sleepers_is_found(build, start, tprof):
    target = start(build("workers.c"), 0, 60, 100)
    since = target.tallies()
    report = tprof.report("-p", target.pid, "-d", 3, "--threads=all")
    true_seconds = (target.tallies() - since)["errand_ns"] / 1e9
    found = sum(report.at(target.place("errand"), field) for field in ("cpu_seconds", "wait_seconds"))
    assert 0.4 < found / true_seconds < 1.8
    assert report.at(target.place("dormant")) == pytest.approx(100 * 101 / 161, abs=0.5)


def test_time_during_which_tprof_was_stopped_is_given_to_no_line(build, start, tprof):
    target = start(build("workers.c"))
    profiler = tprof.start("report", "-p", target.pid, "-d", 1.5)
    wait_until_sampling(profiler)
    time.sleep(0.2)
    profiler.send_signal(signal.SIGSTOP)
    time.sleep(1)
    profiler.send_signal(signal.SIGCONT)
    assert re.search(r"\d\.\d s went unwatched", profiler.stdout.read())


def test_threads_beyond_the_limit_on_open_files_are_said_to_be_left_out(build, start, tprof):
    target = start(build("workers.c"), 0, 0, 200)
    text = tprof.under("prlimit", "--nofile=200:200").output("report", "-p", target.pid, "-d", 0.2)
    assert "some threads are left out" in text and target.place("dormant") in text


def test_a_command_is_watched_from_its_first_instruction(tprof):
    report = tprof.report("--repeat", 30, "--view=stacks", "--", "true")
    # How long the exec takes depends on the size of the tprof that it replaces.
    roots = [(row["frames"][-1], row["percent"]) for row in report["rows"]]
    after_exec = sum(percent for root, percent in roots if root["function"] != "[exec or exit]")
    assert sum(percent for root, percent in roots if root["module"].startswith("ld-")) > after_exec / 2
    assert "tprof" not in {frame["module"] for row in report["rows"] for frame in row["frames"]}


def test_threads_that_wake_faster_than_a_crowd_is_visited_get_no_more_than_their_time(build, start, tprof):
    target = start(build("workers.c"), 0, 40, 6000)
    report = tprof.report("-p", target.pid, "-d", 2.5, "--threads=all")
    assert report["samples"] <= 6041 * 2600
    assert report.at(target.place("dormant")) == pytest.approx(100 * 6001 / 6041, abs=0.2)


@needs_root
def test_a_crowd_whose_switches_add_up_is_spared_the_cost_of_perf_at_each(build, start, tprof):
    target = start(*ONE_PROCESSOR, build("fidgets.c"))
    result = tprof.under(*ONE_PROCESSOR).run("report", "-p", target.pid, "-d", 3)
    assert "Threads that switch very often are sampled by stops" in result.stdout + result.stderr


@needs_root
def test_no_perf_event_stays_open_beside_threads_that_only_switch(build, start, tprof):
    """Any event makes every switch dearer. A thread that computes gets one all the same."""

    def events():
        links = subprocess.run(["ls", "-l", f"/proc/{profiler.pid}/fd"], capture_output=True, text=True)
        return links.stdout.count("perf_event")

    target = start(*ONE_PROCESSOR, build("rally.c"))
    profiler = tprof.start("report", "-p", target.pid, "-d", 99)
    wait_until_sampling(profiler)
    time.sleep(0.3)
    wait_for(lambda: not events(), "perf to be given up")
    os.kill(target.pid, signal.SIGUSR1)
    wait_for(lambda: events() >= 4, "a ring for the thread, and an idle one")


def test_a_crowd_takes_one_descriptor_for_each_thread(build, start, tprof):
    target = start(build("workers.c"), 0, 0, 1000)
    report = tprof.under("prlimit", "--nofile=1500:1500").report("-p", target.pid, "-d", 0.2)
    assert report["threads"] == 1001 and report.at(target.place("dormant")) > 99


@needs_root
def test_a_sampler_that_gets_its_turn_late_does_not_take_work_for_sleep(build, start, tprof):
    """At the lowest priority on the target's processor, it runs when the target has just gone to sleep."""
    target = start(*ONE_PROCESSOR, build("phases.c"), as_user=True)
    since = target.tallies()
    report = tprof.as_user.under(*ONE_PROCESSOR, "chrt", "--idle", 0).report("-p", target.pid, "-d", 2)
    assert report.at(target.place("asleep")) < target.true_percents(since)["asleep"] + 25  # uncorrected: 42


@needs_root
@needs_two_processors
def test_a_tick_that_waits_for_the_end_of_a_transfer_belongs_to_it(build, start, tprof):
    """At the lowest priority on the reader's processor, the sampler runs when the write is over. Left to
    itself it would lower its rate there, until chance alone moved the share by 20 points."""
    writer = ("env", f"READER_PROCESSOR={ONE_PROCESSOR[-1]}", "taskset", "-c", max(os.sched_getaffinity(0)))
    target = start(*writer, build("rhythms.c"), "pour", as_user=True)
    since = target.tallies()
    late = tprof.as_user.under(*ONE_PROCESSOR, "chrt", "--idle", 0)
    report = late.report("-p", target.pid, "-d", 2, "--engine=ptrace", "-F", 500)
    true_percent = target.true_percents(since)["first"]
    assert report.at(target.place("first")) == pytest.approx(true_percent, abs=20)  # uncorrected: 35 less


def kernel_cpu_seconds(target):
    tasks = [task for task in Path(f"/proc/{target.pid}/task").iterdir() if int(task.name) != target.pid]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def test_a_pool_that_wakes_gets_the_kernels_cpu_time_and_the_busy_line_leads(build, start, tprof, engine):
    target = start(build("pool.c"), 500)
    before = kernel_cpu_seconds(target)
    tprof.output("record", "-o", "pool", "-p", target.pid, "-d", 2, "--engine", engine)
    counted = kernel_cpu_seconds(target) - before
    rows = tprof.report("pool", "--view=threads", "--threads=all")["rows"]
    assert sum(row["cpu_seconds"] for row in rows if row["tid"] != target.pid) < 1.5 * counted + 0.05
    assert tprof.report("pool", "--metric=cpu", "--threads=all").at(target.place("busy")) > 70
    assert tprof.report("pool").at(target.place("busy")) > 90


@pytest.mark.parametrize("delay_ms, seconds", [(0, 0.4), (700, 2.5)], ids=["from_the_start", "later"])
def test_a_thread_that_works_in_spells_is_found_in_a_pool(build, start, tprof, delay_ms, seconds):
    """A round of visits to the pool takes longer than this."""
    target = start(build("pool.c"), 1000, 0, delay_ms)
    time.sleep(0.3)
    report = tprof.report("-p", target.pid, "-d", seconds, "--metric=cpu", "--threads", target.pid)
    assert report.at(target.place("busy")) > 20


@needs_two_processors
@needs_real_time
def test_the_sampler_leaves_the_processor_of_a_busy_thread(build, start, tprof, folder, engine):
    target = start(build("pool.c"), 0)
    tprof.start("record", "-o", "busy", "-p", target.pid, "--engine", engine)
    (tracer,) = wait_for(lambda: tracers_in(folder), "the sampler")

    def samplers_processor():
        return int(Path(f"/proc/{tracer}/stat").read_text().rpartition(")")[2].split()[36])

    for _ in range(4):
        shared = samplers_processor()
        os.sched_setaffinity(target.pid, {shared})
        wait_for(lambda: samplers_processor() != shared, "the sampler to step aside", seconds=5)


@needs_two_processors
@pytest.mark.skipif(KERNEL < (6, 12), reason="needs Linux 6.12")
@needs_real_time
@pytest.mark.parametrize("prefix, policy", [((), os.SCHED_OTHER), (ONE_PROCESSOR, os.SCHED_FIFO)])
def test_a_pool_is_preempted_only_where_no_processor_is_free(build, start, tprof, folder, prefix, policy):
    target = start(*prefix, build("pool.c"), 500)
    tprof.under(*prefix).start("record", "-o", "pool", "-p", target.pid)
    wait_for(lambda: tracers_in(folder), "the sampler")
    (tracer,) = tracers_in(folder)

    def keeps_policy():
        return all(time.sleep(0.05) or os.sched_getscheduler(tracer) & 0xFF == policy for _ in range(10))

    wait_for(keeps_policy, "the sampler's policy")


@needs_two_processors
@pytest.mark.skipif(KERNEL < (6, 12), reason="needs Linux 6.12")
def test_a_pool_that_only_wakes_preempts_the_sampler(build, start, tprof, folder, engine):
    def slice_ns(pid):
        found = re.search(r"^se.slice\s*:\s*(\d+)", Path(f"/proc/{pid}/sched").read_text(), re.M)
        return int(found[1]) if found else 0  # as for a real-time thread

    target = start(build("pool.c"), 500)
    if not slice_ns(target.pid):
        pytest.skip("the kernel does not show slices")
    tprof.start("record", "-o", "pool", "-p", target.pid, "--engine", engine)
    (tracer,) = wait_for(lambda: tracers_in(folder), "the sampler")
    wait_for(lambda: slice_ns(tracer) > slice_ns(target.pid), "the sampler to take the longer slice")


def test_brief_work_all_over_a_pool_has_its_line_and_its_time(build, start, tprof, engine):
    target = start(build("pool.c"), 100, 600)
    before, began = kernel_cpu_seconds(target), time.monotonic()
    report = tprof.report("-p", target.pid, "-d", 2, "--engine", engine, "--metric=cpu", "--threads=all")
    counted = (kernel_cpu_seconds(target) - before) * 2 / (time.monotonic() - began)
    assert sum(row["self_cpu_seconds"] for row in report["rows"]) == pytest.approx(counted, rel=0.35)
    assert report.at(target.place("request")) > 3 * report.at(target.place("wait"))
    assert report.of("[exiting]") == 0


@pytest.mark.parametrize(
    "mode, hold_us, engine, most",
    [("sleep", 2000, "perf", 0.03), ("sleep", 500, "ptrace", 0.04), ("spin", 3000, "perf", 0.08)],
    indirect=["engine"],
)
def test_an_owner_is_not_blamed_for_what_it_does_outside_the_lock(
    build, start, tprof, mode, hold_us, engine, most
):
    target = start(build("turnstile.c"), mode, hold_us)
    options = "-d", 1, "-F", 1000, "--engine", engine, "--view=waits", "--metric=sync"
    wait = tprof.report("-p", target.pid, *options)["rows"][0]
    shares = {line["line"]: line["percent"] for line in wait["owner_lines"]}
    assert shares.get(target.line("outside"), 0) < most * shares[target.line("inside")]
