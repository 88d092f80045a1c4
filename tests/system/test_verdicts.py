"""What the first lines of a dump say of real programs that are stuck, and that looking leaves them whole."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import wait_for

PYTHON = ["/usr/bin/python3", "-u", "-c"]
SYS_WRITE, SYS_WAIT4, SYS_FLOCK = 1, 61, 73


def wait_until_in(pid, call):
    wait_for(lambda: Path(f"/proc/{pid}/syscall").read_text().startswith(f"{call} "), f"system call {call}")


def verdict(tprof, pid, *options):
    return tprof.output("dump", "-p", pid, *options).split("\n\n")[0]


@pytest.fixture
def writer(start):
    """It does not look at how much its one write has taken."""
    script = "import os, sys; os.write(1, bytes(1000000)); print(file=sys.stderr)\nwhile True: pass"
    target = start(*PYTHON, script, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    wait_until_in(target.pid, SYS_WRITE)
    return target


def test_a_dump_does_not_cut_a_blocked_write_short(tprof, writer):
    (thread,) = tprof.json("dump", "-p", writer.pid, "--frames=native")["threads"]
    assert (thread["syscall"], thread["waiting_for"]["kind"], thread["spared"]) == ("write", "pipe", True)
    assert thread["frames"][-1]["function"] == "_start"
    assert "optimised out" not in str(thread["frames"])
    wait_until_in(writer.pid, SYS_WRITE)
    assert len(writer.process.stdout.read(1000000)) == 1000000


def test_a_pause_stops_a_blocked_writer_once_it_has_written(tprof, writer):
    screen = tprof.screen("-p", writer.pid)
    screen.wait_for("write")
    screen.keys("p")
    screen.wait_for("not paused: waits to write")
    screen.keys("n")
    screen.wait_for("only at its end")
    wait_until_in(writer.pid, SYS_WRITE)
    assert len(writer.process.stdout.read(1000000)) == 1000000
    screen.wait_until_gone("not paused")
    assert writer.states() == {writer.pid: "t"}


def test_a_blocked_writer_that_is_told_to_stop_still_writes_all(tprof, writer):
    screen = tprof.screen("-p", writer.pid)
    screen.wait_for("write")
    screen.keys("p")
    screen.wait_for("not paused")
    screen.keys("n", "n")
    wait_for(
        lambda: hex(1000000) not in Path(f"/proc/{writer.pid}/syscall").read_text().split(),
        "the rest to begin",
    )
    assert len(writer.process.stdout.read(1000000)) == 1000000
    screen.wait_until_gone("not paused")
    assert writer.states() == {writer.pid: "t"}


def test_a_write_that_a_pipe_takes_whole_is_stopped(tprof, start):
    target = start(*PYTHON, "import os\nwhile True: os.write(1, bytes(4096))", stdout=subprocess.PIPE)
    wait_until_in(target.pid, SYS_WRITE)
    (thread,) = tprof.json("dump", "-p", target.pid)["threads"]
    assert (thread["syscall"], thread["stopped"]) == ("write", True)


def test_a_wait_is_followed_into_the_child(tprof, start):
    target = start(*PYTHON, "from subprocess import *; Popen(['seq', '1000000'], stdout=PIPE).wait()")
    wait_until_in(target.pid, SYS_WAIT4)
    (thread,) = tprof.json("dump", "-p", target.pid)["threads"]
    child = thread["waiting_for"]["owner"]
    wait_until_in(child, SYS_WRITE)
    text = verdict(tprof, target.pid)
    assert f"process {child} (seq): waits to write to pipe:" in text
    assert f"other end is open in process {target.pid} (python3)\n" in text


def test_a_child_that_was_not_stopped_is_not_said_to_have_time_left(tprof, start):
    target = start("sh", "-c", "/usr/bin/python3 -Sc 'import select; select.select([], [], [], 100)'; :")
    wait_for(lambda: "sleeps for 100 s in all" in verdict(tprof, target.pid), "the child's sleep")


def test_a_file_lock_outlives_the_process_that_took_it(tprof, start):
    holder = start("sh", "-c", "exec 9>lock; flock 9; echo; exec sleep 100", stdout=subprocess.PIPE)
    holder.process.stdout.readline()
    waiter = start("flock", "lock", "true")
    wait_until_in(waiter.pid, SYS_FLOCK)
    (thread,) = tprof.json("dump", "-p", waiter.pid)["threads"]
    assert thread["waiting_for"]["owner"] == holder.pid


def test_a_stopped_process_is_said_to_be_stopped(tprof, start):
    target = start("sleep", 100)
    target.wait_until_asleep()
    os.kill(target.pid, signal.SIGSTOP)
    wait_for(lambda: target.states() == {target.pid: "T"}, "the stop")
    assert verdict(tprof, target.pid).startswith(f"Stopped by a signal: `kill -CONT {target.pid}`")
    wait_for(lambda: target.states() == {target.pid: "T"}, "it to stay stopped")


def test_locks_without_an_owner_are_not_cleared_of_deadlock(tprof, start):
    script = "import _thread; lock = _thread.allocate_lock(); lock.acquire(); print(); lock.acquire()"
    target = start(*PYTHON, script, "secret", stdout=subprocess.PIPE)
    target.process.stdout.readline()
    target.wait_until_asleep()
    text = verdict(tprof, target.pid)
    assert "1 thread waits for a lock that records no owner" in text and "waits for mutex lock;" in text
    assert "secret" in tprof.output("dump", "-p", target.pid)
    assert "secret" not in tprof.output("dump", "-p", target.pid, "--no-values")
