"""Calls that a stop would break, threads that must not be stopped, and what no tracer can avoid."""

import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from harness import needs, needs_root, wait_for, wait_until_sampling
from harness.tracing import assert_unharmed, faults_of, pause, status_number, tracer_of, tracers_in, turns

HASTY = [
    "tcdrain",
    "fallocate",
    "fuse",
    "io_uring_enter",
    "submit_for_two",
    "wait_for_two",
    "worker",
    "io_getevents",
    "timed_io_getevents",
    "splice",
    "sendmmsg",
    "sendmmsg_on_stream",
    "recvmmsg",
    "recvmmsg_on_stream",
    "timed_recvmmsg",
    "terminal",
    "datagram",
    "nonblocking",
]
ENDED_BY_A_STOP = ["timed_terminal", "close"]
CUT_BY_A_STOP = ["terminal", "splice", "sendmmsg", "sendmmsg_on_stream", "io_uring", "aio", *ENDED_BY_A_STOP]
WORKER = "[io_uring worker]"


@pytest.fixture
def hasty(build, start):
    def start_hasty(what):
        target = start(build("hasty.c"), what)
        if target.tallies()["unsupported"]:
            pytest.skip(f"the kernel refuses {what}")
        wait_for(lambda: target.tallies()["calls"], "the first call")
        return target

    return start_hasty


@pytest.fixture
def sleepers(build, start):
    def start_sleepers(*calls, **options):
        target = start(build("light_sleepers.c"), *calls, **options)
        wait_for(lambda: target.tallies()["ready"] == len(calls), "every thread to begin")

        def is_settled():
            before = turns(target.pid)
            time.sleep(0.05)
            return set(target.states().values()) == {"S"} and turns(target.pid) == before

        wait_for(is_settled, "every thread to sleep")
        return target

    return start_sleepers


@pytest.mark.parametrize("what", HASTY)
def test_a_call_returns_what_it_would_have_unwatched(hasty, tprof, engine, what):
    target = hasty(what)
    tprof.output("report", "-p", target.pid, "-d", 0.25, "-F", 5000, "--engine", engine)
    assert_unharmed(target, "calls")


def test_a_worker_of_io_uring_has_its_true_state(hasty, tprof, engine):
    busy, idle = hasty("worker"), hasty("idle_worker")
    idle.wait_until_asleep(2)
    options = ["-d", 0.25, "--engine", engine, "--threads=all"]
    report = tprof.report("-p", idle.pid, *options)
    assert report.of(WORKER, "wait_seconds") > 0 == report.of(WORKER, "cpu_seconds")
    assert tprof.report("-p", busy.pid, *options).of(WORKER, "cpu_seconds") > 0


def test_a_worker_of_io_uring_is_left_out_of_dumps_and_pauses(hasty, tprof):
    target = hasty("worker")
    tprof.output("dump", "-p", target.pid)
    screen = pause(tprof, target)
    assert [tid for tid in target.states() if tid != target.pid and tracer_of(tid)] == []
    screen.keys("p")
    assert_unharmed(target, "calls")


def test_a_sandboxed_process_is_sampled(build, start, tprof, engine):
    target = start(build("sandboxed.c"))
    tprof.output("report", "-p", target.pid, "-d", 0.4, "-F", 5000, "--engine", engine, "--threads=all")
    assert_unharmed(target, "rounds")


def test_a_sandboxed_process_is_dumped_paused_and_stepped(build, start, tprof):
    target = start(build("sandboxed.c"), as_user=True)
    tprof.as_user.output("dump", "-p", target.pid)
    screen = pause(tprof.as_user, target)
    assert set(target.states().values()) == {"t"}
    screen.keys("i", "n", "o", "q")
    assert screen.wait_for_exit() == 0
    assert_unharmed(target, "rounds")


@needs_root
def test_the_perf_engine_stops_no_thread_whether_it_runs_or_queues(build, start, tprof):
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)))
    target, _ = (start(*pinned, build("walks.c"), "count", "threads") for _ in range(2))
    target.wait_until_asleep(3)

    def sleeps():
        return [status_number(tid, "voluntary_ctxt_switches") for tid in target.states()]

    before = sleeps()
    report = tprof.report("-p", target.pid, "-d", 0.5, "--engine=perf", "--view=functions")
    assert report.of("count_up") > 0 and sleeps() == before


def test_a_32_bit_child_is_never_stopped(build, tprof):
    program = build("narrow.c", "-m32", "-nostdlib", "-static")
    script = '"$0" & echo $! >&2; read line; kill $!'
    profiler = tprof.start(
        "report", "--engine=ptrace", "--", "sh", "-c", script, program, stdin=subprocess.PIPE
    )
    child = int(profiler.stderr.readline())
    try:
        wait_for(lambda: int(turns(child)[str(child)].split()[0]) > 100e6, "the child to compute")
        before = status_number(child, "voluntary_ctxt_switches")
        time.sleep(0.3)
        assert status_number(child, "voluntary_ctxt_switches") == before
    except FileNotFoundError:
        pytest.skip("the kernel runs no 32-bit programs")
    finally:
        profiler.communicate("\n")


def test_a_dump_and_a_report_leave_light_sleepers_asleep(sleepers, tprof, engine):
    target = sleepers("epoll_wait", "connect", *CUT_BY_A_STOP)
    before = turns(target.pid)
    threads = tprof.json("dump", "-p", target.pid)["threads"]
    tprof.output("report", "-p", target.pid, "-d", 0.1, "--engine", engine)
    assert turns(target.pid) == before
    assert all(thread["spared"] and "sleep_in" in str(thread["frames"]) for thread in threads)


def test_a_pause_ends_no_wait(sleepers, tprof):
    target = sleepers("epoll_wait", "connect", *CUT_BY_A_STOP)
    screen = pause(tprof, target)
    assert list(target.states().values()).count("t") == 2
    screen.keys("q")
    screen.wait_for_exit()
    target.wait_until_asleep(10)
    assert faults_of(target) == {}


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_dump_that_is_ended_leaves_no_eintr(build, start, tprof, folder, ending):
    target = start(build("wary.c"))
    for _ in range(8):
        dump = tprof.start("dump", "-p", target.pid)
        while dump.poll() is None and not any(map(tracer_of, target.states())):
            pass
        dump.send_signal(getattr(signal, ending))
        dump.communicate()
        wait_for(lambda: not tracers_in(folder), "the tracer to end")
    assert_unharmed(target, "timeouts")


@pytest.fixture(params=["with_perf", "trap_flag", "without_perf"])
def stepping_tprof(request, tprof, build):
    """One for each means of stepping."""
    if request.param == "trap_flag":
        return tprof.under(TPROF_NO_BREAKPOINTS=1)
    return tprof if request.param == "with_perf" else tprof.under(build("without_perf.c"))


def assert_outlives_its_tracer(target, folder):
    wait_for(lambda: not tracers_in(folder), "the tracer to end")
    assert_unharmed(target, "rounds")


@pytest.mark.parametrize("ending", ["SIGHUP", "SIGQUIT", "SIGKILL"])
@pytest.mark.parametrize("key", ["o", "l"], ids=["step", "loop_search"])
def test_a_target_outlives_an_end_in_the_middle_of_a_step(build, start, stepping_tprof, folder, key, ending):
    target = start(build("walks.c", "-O0"), "serve")
    screen = pause(stepping_tprof, target)
    before = status_number(target.pid, "voluntary_ctxt_switches")

    def is_under_way():
        """A step out of the function that loops never ends. A search steps after some hundred samples."""
        text = screen.text()
        if "STEPPING" not in text and "Did not leave" not in text:
            screen.keys(key)
        return "Did not leave" in text or status_number(target.pid, "voluntary_ctxt_switches") > before + 600

    wait_for(is_under_way, "steps")
    os.killpg(screen.pid, getattr(signal, ending))
    screen.wait_for_exit()
    assert_outlives_its_tracer(target, folder)


@pytest.mark.parametrize("ending", ["SIGHUP", "SIGQUIT", "SIGKILL"])
def test_a_target_outlives_an_end_in_the_middle_of_a_path_trace(build, start, stepping_tprof, folder, ending):
    target = start(build("routes.c", "-O0"), "alone")
    tracing = ["report", "-p", target.pid, "-d", 99, "--view=paths", "--function=choose"]
    profiler = stepping_tprof.start(*tracing, process_group=0)
    before = status_number(target.pid, "voluntary_ctxt_switches")
    wait_for(
        lambda: tracer_of(target.pid) and status_number(target.pid, "voluntary_ctxt_switches") > before + 100,
        "steps",
    )
    os.killpg(profiler.pid, getattr(signal, ending))
    profiler.communicate()
    assert_outlives_its_tracer(target, folder)


def test_no_tracer_is_left_after_a_normal_end(build, start, tprof, folder, engine):
    target = start(build("routes.c", "-O0"))
    brief = ["-p", target.pid, "-d", 0.1, "--engine", engine]
    for call in (
        ["report", *brief],
        ["record", "-o", "run", *brief],
        ["report", *brief, "--view=paths", "--function=choose"],
        ["report", "--engine", engine, "--", "true"],
        ["dump", "-p", target.pid],
    ):
        tprof.run(*call)
        assert not tracers_in(folder), call
    screen = pause(tprof, target)
    assert tracers_in(folder)
    screen.keys("q")
    screen.wait_for_exit()
    assert not tracers_in(folder)


# What no tracer can avoid. Each of these is a row of the table in doc/support.md.


@needs("gdb")
def test_a_stopped_thread_shows_its_tracer_and_refuses_a_debugger(sleepers, tprof, folder):
    target = sleepers("pause")
    pause(tprof, target)
    assert tracers_in(folder) == [tracer_of(target.pid)]
    debugger = subprocess.run(["gdb", "-nx", "-batch", "-p", str(target.pid)], capture_output=True, text=True)
    assert "already traced" in debugger.stderr


def test_a_pause_starts_a_timeout_anew(build, start, tprof):
    target = start(build("wary.c"))
    screen = pause(tprof, target)
    time.sleep(0.15)
    before, resumed = target.tallies()["timeouts"], time.monotonic()
    screen.keys("p")
    wait_for(lambda: target.tallies()["timeouts"] > before + 1, "two timeouts")
    assert time.monotonic() - resumed >= 0.15 and faults_of(target) == {}


def test_an_ignored_signal_during_a_stop_can_wake_another_thread(sleepers, tprof):
    target = sleepers("pause", "timed_terminal")
    pause(tprof, target)
    os.kill(target.pid, signal.SIGWINCH)
    wait_for(lambda: tracer_of(max(target.states(), key=lambda tid: tid != target.pid)), "the read to end")


@pytest.mark.parametrize("call", ENDED_BY_A_STOP)
def test_some_calls_end_early_if_a_stop_meets_them(sleepers, tprof, call):
    target = sleepers(call)
    screen = pause(tprof, target)
    screen.keys("n")
    screen.wait_for("the key again")
    screen.keys("n")
    screen.wait_until_gone("not paused")
    screen.keys("p")
    wait_for(lambda: target.tallies()["returned"], "the call to return")


@pytest.mark.parametrize("what", ["timed_terminal", "recvmsg_with_control"])
def test_a_call_that_cannot_be_finished_is_cut_once_and_no_more(hasty, tprof, what):
    target = hasty(what)
    profiler = tprof.start("report", "-p", target.pid, "-d", 99, "--engine=ptrace")
    calls = wait_for(lambda: target.tallies()["faults"] and target.tallies()["calls"], "a cut")
    wait_for(lambda: target.tallies()["calls"] > calls + 200, "more calls")
    profiler.terminate()
    profiler.communicate()
    assert faults_of(target) == {"faults": 1}


def test_such_a_call_is_cut_again_after_a_wait_that_must_not_be_followed(hasty, tprof):
    target = hasty("polled_timed_terminal")
    tprof.start("report", "-p", target.pid, "-d", 99, "--engine=ptrace")
    wait_for(lambda: target.tallies()["faults"] > 1, "a second cut")


@pytest.mark.parametrize("is_cut, errors", [(False, 1), (True, 0)])
def test_the_rest_of_a_recvmmsg_takes_the_error_of_its_socket(sleepers, tprof, is_cut, errors):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        ours.send(b"x")
        target = sleepers("pause", "recvmmsg", stdin=theirs)
        screen = pause(tprof, target)
        call = Path(f"/proc/{max(target.states(), key=lambda tid: tid != target.pid)}/syscall")
        if is_cut:
            os.kill(target.pid, signal.SIGWINCH)

            def asks_for_one():
                before = turns(target.pid)
                time.sleep(0.1)
                return call.read_text().split()[3:4] == ["0x1"] and turns(target.pid) == before

            wait_for(asks_for_one, "the rest to begin")
    screen.keys("p")
    wait_for(lambda: target.tallies()["returned"], "the call to return")
    assert target.tallies()["errors"] == errors


@needs_root
def test_a_kill_of_the_tracer_itself_in_a_single_step_kills_the_target(build, start, tprof):
    target = start(build("narrow.c", "-nostdlib", "-static"), ready=False)
    tracing = ["report", "-p", target.pid, "-d", 99, "--view=paths", "--function=_start"]
    tprof.under(TPROF_NO_BREAKPOINTS=1).start(*tracing)
    wait_for(lambda: status_number(target.pid, "voluntary_ctxt_switches") > 100, "steps")
    os.kill(tracer_of(target.pid), signal.SIGKILL)
    assert target.process.wait(30) == -signal.SIGTRAP


@needs_root
def test_a_setuid_program_that_a_traced_thread_starts_gets_no_privilege(build, start, tprof, folder):
    if os.statvfs(folder).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    program = Path(shutil.copy("/usr/bin/id", folder))
    program.chmod(0o4755)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    target = start(build("successor.c"), program, "-u", as_user=True, **pipes)
    tprof.as_user.start("report", "-p", target.pid, "-d", 99, "--view=paths", "--function=landmark")
    wait_for(lambda: tracer_of(target.pid), "the trace to begin")
    assert int(target.process.communicate(timeout=30)[0]) != 0


def test_the_files_of_a_target_are_held_open(build, start, tprof):
    target = start(build("phases.c"))
    profiler = tprof.start("report", "-p", target.pid, "-d", 99)
    wait_until_sampling(profiler)
    wait_for(
        lambda: str(target.program) in Path(f"/proc/{profiler.pid}/maps").read_text(), "the file to be mapped"
    )
