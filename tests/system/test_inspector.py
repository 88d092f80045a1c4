"""Pausing, stepping and loops on the screen, and the loops that dump finds."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import ROOT, needs, wait_for


@pytest.fixture(params=["perf", "no_perf", "no_breakpoints"])
def any_tprof(request, tprof, build):
    """Steps go by other means where perf events are denied, and where breakpoints are turned off."""
    if request.param == "no_breakpoints":
        return tprof.under(TPROF_NO_BREAKPOINTS=1)
    return tprof if request.param == "perf" else tprof.under(build("without_perf.c"))


@pytest.fixture
def walk(build, start):
    def start_walk(*words, level="-O0"):
        return start(build("walks.c", level), *words, stdin=subprocess.PIPE, bufsize=0)

    return start_walk


def pause(tprof, target, *options):
    screen = tprof.screen("-p", target.pid, *options)
    screen.wait_for(r"\w\.cc?:\d+")
    screen.keys("p")
    screen.wait_for("arguments and locals")
    return screen


def wait_at(screen, target, function, mark):
    screen.wait_for(rf"PAUSED(?s:.*)─ {function} in (?s:.*)│› *{target.line(mark)} ")


def step(screen, key, target, function, mark):
    screen.keys(key)
    wait_at(screen, target, function, mark)


def pause_in_round(tprof, walk):
    target = walk("rounds")
    target.wait_until_asleep()
    screen = pause(tprof, target)
    wait_at(screen, target, "rounds", "read")
    target.process.stdin.write(b"x")
    step(screen, "n", target, "rounds", "add")
    return target, screen


def words_on(screen):
    return " ".join(screen.text().split())


def wait_for_words(screen, text):
    wait_for(lambda: text in words_on(screen), lambda: f"{text!r} on\n{screen.text()}")


def test_steps_go_over_into_and_out_and_mark_what_changed(any_tprof, walk):
    target, screen = pause_in_round(any_tprof, walk)
    screen.wait_for(r"│ +total = 5 ")
    step(screen, "n", target, "rounds", "call")
    screen.wait_for(r"│\S +total = 105 ")
    step(screen, "s", target, "twice", "twice")
    screen.wait_for(r"number = 105 ")
    step(screen, "o", target, "rounds", "call")
    step(screen, "n", target, "rounds", "deep")
    screen.wait_for(r"total = 210 ")
    step(screen, "s", target, "depth_of", "recurse")
    step(screen, "n", target, "depth_of", "recursed")
    screen.wait_for(r"levels = 3 (?s:.*)below = 3 ")
    screen.keys("i")
    screen.wait_for(r"0x[0-9a-f]+  addq \$1, %rax")
    screen.keys("p")
    wait_for(lambda: target.tallies()["rounds"] == 1, "the round to end")
    target.assert_runs_on()


def test_an_exception_ends_a_step_in_its_catch_block(any_tprof, build, start):
    target = start(build("throws.cc", "-O0"), "once", stdin=subprocess.PIPE, bufsize=0)
    target.wait_until_asleep()
    screen = pause(any_tprof, target)
    target.process.stdin.write(b"x")
    step(screen, "n", target, "main", "once")
    step(screen, "s", target, "guarded", "throws")
    step(screen, "n", target, "guarded", "catch")
    step(screen, "n", target, "guarded", "caught")


def test_values_open_level_by_level_and_stay_open(tprof, walk):
    target, screen = pause_in_round(tprof, walk)
    screen.keys("Tab", "Enter", "Down", "Right")
    screen.wait_for(r"  key = 22 (?s:.*)  key = 11 ")
    step(screen, "n", target, "rounds", "call")
    screen.wait_for(r"  key = 22 ")
    screen.keys("Left")
    screen.wait_until_gone(r"  key = 22 ")


def test_escape_ends_a_step_that_blocks_and_a_kill_then_does_no_harm(any_tprof, walk):
    target = walk("rounds")
    target.wait_until_asleep()
    screen = pause(any_tprof, target)
    screen.keys("n")
    screen.wait_for("STEPPING")
    screen.keys("Escape")
    screen.wait_for("PAUSED(?s:.*)was ended")
    screen.keys("n")
    screen.wait_for("STEPPING")
    os.kill(screen.pid, signal.SIGKILL)
    screen.wait_for_exit()
    target.process.stdin.write(b"xx")
    wait_for(lambda: target.tallies()["rounds"] == 2, "two rounds")
    target.assert_runs_on()


@pytest.mark.parametrize("ending", ["p", "Escape", "q", "C-c", "SIGHUP", "SIGKILL", "SIGTSTP"])
def test_every_way_out_resumes_the_process(tprof, walk, ending):
    target = walk("serve", "threads")
    screen = pause(tprof, target)
    screen.keys("i")
    screen.wait_for(r"0x[0-9a-f]+  \w")
    assert set(target.states().values()) == {"t"}
    if ending.startswith("SIG"):
        os.kill(screen.pid, getattr(signal, ending))
    else:
        screen.keys(ending)
    target.assert_runs_on("rounds")


def test_an_ordinary_user_steps_a_started_command(tprof, build):
    program = build("walks.c", "-O0")
    screen = tprof.as_user.screen("--", program, "ring")
    screen.wait_for(r"walks\.c:\d+")
    screen.keys("p")
    screen.wait_for("arguments and locals")
    screen.keys("l")
    screen.wait_for("Did not leave search in")
    screen.keys("q")
    screen.wait_for("(?i)end .*\\?")
    screen.keys("y")
    screen.wait_for_exit()


def test_a_forgotten_pause_ends_by_itself(tprof, walk):
    target = walk("serve")
    screen = tprof.screen("-p", target.pid, "--pause-limit", "1")
    screen.wait_for(r"walks\.c:\d+")
    screen.keys("p")
    screen.wait_for("without a key")
    target.assert_runs_on("rounds")


def test_equal_threads_are_one_row(tprof, walk):
    target = walk("ring", "threads")
    target.wait_until_asleep(3)
    screen = pause(tprof, target)
    screen.wait_for(rf"4 threads(?s:.*) {target.pid} .*running(?s:.*)×3 .*idle")
    screen.keys("BTab", "Down", "Space")
    for tid in target.states():
        screen.wait_for(rf" {tid} +walks")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_ring_is_found_endless_above_the_leaf(any_tprof, walk, level):
    target = walk("ring", "threads", level=level)
    screen = pause(any_tprof, target)
    screen.keys("l")
    screen.wait_for("Did not leave search in")
    wait_for_words(screen, "seems endless: its frame is in the same state again every 3 turns")
    screen.wait_for(rf"Lines: .*{target.line('ring')}(?s:.*)Changing: node$(?s:.*)Constant: key$")
    assert set(target.states().values()) == {"t"}
    os.kill(screen.pid, signal.SIGKILL)
    target.assert_runs_on()


@pytest.mark.parametrize(
    "what, function, verdict",
    [
        ("count", "count_up", "seems to make progress"),
        ("interpret", "interpret", "a number elsewhere in memory keeps moving"),
        ("serve", "serve", "makes system calls"),
        ("poll", "poll_slowly", "makes system calls"),
    ],
)
def test_other_loops_are_not_called_endless(tprof, walk, what, function, verdict):
    screen = pause(tprof, walk(what))
    screen.keys("l")
    screen.wait_for(f"Did not leave {function} in")
    wait_for_words(screen, verdict)


def test_a_blocked_thread_has_no_loop(tprof, walk):
    target = walk("rounds")
    target.wait_until_asleep()
    screen = pause(tprof, target)
    screen.keys("l")
    screen.wait_for("No loop found .* blocked in one system call")


def test_a_kill_in_the_middle_of_stepping_does_no_harm(tprof, walk):
    target = walk("serve")
    for delay_s in (0, 0.55, 0.62, 0.8):
        screen = pause(tprof, target)
        screen.keys("l")
        screen.wait_for("STEPPING|Did not leave")
        time.sleep(delay_s)
        os.kill(screen.pid, signal.SIGKILL)
        screen.wait_for_exit()
        target.assert_runs_on("rounds")


def test_stepping_loses_no_signal_and_breaks_no_wait(any_tprof, build, start):
    target = start(build("wary.c"))
    screen = pause(any_tprof, target)
    for key in "nisonisol":
        for _ in range(20):
            os.kill(target.pid, signal.SIGRTMIN)
        screen.keys(key)
        time.sleep(0.05)
        screen.keys(*(["Escape"] if "STEPPING" in screen.text() else []), "C-l")
    screen.keys("q")
    screen.wait_for_exit()
    wait_for(lambda: target.tallies()["signals"] == 180, lambda: f"all signals, not {target.tallies()}")
    target.assert_runs_on("rounds")
    assert target.tallies()["interrupted"] == 0


def test_a_step_over_the_end_of_the_process(tprof, walk):
    target = walk("exit", "threads")
    target.wait_until_asleep(4)
    screen = pause(tprof, target)
    screen.wait_for("leave in")
    target.process.stdin.write(b"x")
    screen.keys("o", "o", "o")
    assert target.process.wait(30) == 7
    screen.wait_until_gone("PAUSED|STEPPING")


def test_a_step_over_an_exec(any_tprof, walk):
    target = walk("exec", "threads")
    target.wait_until_asleep(4)
    screen = pause(any_tprof, target)
    screen.wait_for("leave in")
    target.process.stdin.write(b"x")
    screen.keys("o")
    screen.wait_for("begun another program")
    screen.keys("p")
    target.wait_until_asleep()
    assert Path(f"/proc/{target.pid}/comm").read_text() == "sleep\n"


def test_a_process_that_is_killed_while_paused(tprof, walk):
    target = walk("ring", "threads")
    screen = pause(tprof, target)
    target.process.kill()
    assert target.process.wait(30) == -signal.SIGKILL
    screen.wait_until_gone("PAUSED")


def test_a_thread_that_will_not_stop_is_shown_so_until_it_does(tprof, walk):
    target = walk("vfork")
    wait_for(lambda: target.states()[target.pid] == "D", "the vfork")
    screen = tprof.screen("-p", target.pid)
    screen.wait_for("samples")
    screen.keys("p")
    screen.wait_for("PAUSED(?s:.*)will not stop")
    target.process.stdin.write(b"x")
    screen.wait_until_gone("will not stop")
    assert target.states() == {target.pid: "t"}
    screen.keys("p")
    target.assert_runs_on("rounds")


@needs("gcore")
def test_a_core_file_is_browsed(tprof, walk, folder):
    target = walk("ring")
    subprocess.run(["gcore", "-o", folder / "core", str(target.pid)], check=True, capture_output=True)
    screen = tprof.screen("open", folder / f"core.{target.pid}")
    screen.wait_for(r"CORE(?s:.*)search +walks\.c")
    screen.keys("G", "k", "k", "k", "k")
    screen.wait_for("key = 4702")
    screen.keys("n")
    screen.wait_for("cannot be stepped")
    screen.keys("q")
    assert screen.wait_for_exit() == 0


def loops_of(tprof, target):
    return tprof.json("dump", "-p", target.pid)["loops"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_dump_finds_the_loop_above_a_single_call(tprof, walk, level):
    target = walk("ring", "threads", level=level)
    (loop,) = loops_of(tprof, target)
    assert (loop["tid"], loop["function"], loop["line"]) == (target.pid, "search", target.line("ring"))
    assert not loop["or_above"]
    target.assert_runs_on()


def test_dump_calls_the_example_endless(tprof, build, start):
    (loop,) = loops_of(tprof, start(build(ROOT / "doc/examples/endless.c"), ready=False))
    assert loop["function"] == "find_slot" and loop["endless"]


def test_dump_finds_a_loop_that_throws(tprof, build, start):
    (loop,) = loops_of(tprof, start(build("throws.cc")))
    assert loop["function"] == "main" and not loop["endless"]


def test_dump_without_perf_events_says_that_the_loop_may_be_above(tprof, build, walk):
    (loop,) = loops_of(tprof.under(build("without_perf.c")), walk("ring"))
    assert loop["or_above"] and not loop["endless"] and "or above" in loop["text"]


@pytest.mark.parametrize(
    "what, function", [("count", "count_up"), ("interpret", "interpret"), ("serve", "serve")]
)
def test_dump_calls_no_healthy_loop_endless(tprof, walk, what, function):
    (loop,) = loops_of(tprof, walk(what))
    assert loop["function"] == function and not loop["endless"]


@pytest.mark.parametrize("what", ["recurse", "rounds"])
def test_dump_finds_no_loop_in_recursion_or_sleep(tprof, walk, what):
    assert loops_of(tprof, walk(what)) == []
