"""A transfer that a stop cuts is finished, with the right bytes, whatever becomes of tprof."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import wait_for, wait_until_sampling
from harness.common import PATIENCE_S
from harness.tracing import assert_unharmed, faults_of, pause, tracer_of, tracers_in, turns

WRITES = ["write", "writev", "send", "sendmsg", "sendfile"]
KINDS = [*WRITES, "recv", "recvmsg", "readv", "copy_file_range"]
SIZE = 2 << 20
BLOCK = (bytes(range(251)) * (SIZE // 251 + 1))[:SIZE]


@pytest.mark.parametrize("kind", KINDS)
def test_long_transfers_are_whole(build, start, tprof, engine, kind):
    target = start(build("transfers.c"), kind)
    report = tprof.report("-p", target.pid, "-d", 0.25, "--engine", engine, "--view=functions")
    assert_unharmed(target, "calls")
    assert report.of("move_for_ever") > 0


@pytest.mark.parametrize("kind", KINDS)
def test_long_transfers_are_whole_for_an_ordinary_user(build, start, tprof, kind):
    target = start(build("transfers.c"), kind, as_user=True)
    tprof.as_user.output("report", "-p", target.pid, "-d", 0.1, "-F", 5000)
    tprof.as_user.output("dump", "-p", target.pid)
    assert_unharmed(target, "calls")


@pytest.mark.parametrize("sandbox", [[], ["sandbox"]], ids=["free", "sandboxed"])
def test_a_wait_after_a_transfer_is_not_broken(build, start, tprof, sandbox):
    """The thread is followed from its first cut, and let go at the entry of the wait."""
    target = start(build("transfers.c"), "writev", "waits", *sandbox)
    tprof.output("report", "-p", target.pid, "-d", 0.4, "--engine=ptrace")
    assert_unharmed(target, "calls")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_followed_writer_outlives_tprof(build, start, tprof, ending):
    target = start(build("transfers.c"), "writev")
    for _ in range(8):
        profiler = tprof.start("report", "-p", target.pid, "--engine=ptrace", "-d", 99)
        wait_until_sampling(profiler)
        assert_unharmed(target, "calls")
        profiler.send_signal(ending)
        profiler.communicate()
        assert_unharmed(target, "calls")


class Writer:
    """A target whose one write waits for the test to read."""

    def __init__(self, start, program, *words):
        self.reader, theirs = socket.socketpair()
        self.reader.settimeout(PATIENCE_S)
        with theirs:
            self.target = start(program, *words, "asked", stdin=subprocess.PIPE, stdout=theirs, bufsize=0)
        self.target.wait_until_asleep(len(self.target.states()))
        self.tid = max(self.target.states(), key=lambda tid: tid != self.target.pid)

    def call(self):
        """The number and arguments of the write that it sleeps in, or None."""
        words = Path(f"/proc/{self.tid}/syscall").read_text().split()
        return (
            words
            if words[0] not in ("running", "0", "-1") and self.target.states()[self.tid] == "S"
            else None
        )

    def begin(self):
        self.target.process.stdin.write(b"x")
        wait_for(self.call, "the write to block")

    def cut(self):
        """An ignored signal cuts the call of a traced thread just as a stop does."""
        whole = wait_for(self.call, "the write to block")
        os.kill(self.target.pid, signal.SIGWINCH)
        wait_for(
            lambda: self.call() not in (None, whole) or self.target.tallies()["calls"], "the rest to begin"
        )
        assert not self.target.tallies()["calls"]

    def await_result(self):
        wait_for(
            lambda: self.target.tallies()["calls"] or self.target.process.poll() is not None,
            "the write's end",
        )
        assert self.target.process.poll() is None
        return faults_of(self.target)

    def assert_whole(self):
        with self.reader.makefile("rb") as stream:
            is_whole = stream.read(SIZE) == BLOCK
        assert is_whole and self.await_result() == {}


@pytest.fixture
def finishing(build, start, tprof):
    """Gives a tprof that is in the middle of the rest of a write, and the writer."""

    def begin(*words, cut=True):
        writer = Writer(start, build("transfers.c"), *words)
        tracing = ["--view=paths", "--function=landmark", "-d", 99]
        profiler = tprof.start("report", "-p", writer.target.pid, *tracing, process_group=0)
        wait_for(lambda: tracer_of(writer.tid), "the trace to begin")
        writer.begin()
        if cut:
            writer.cut()
        return profiler, writer

    return begin


@pytest.mark.parametrize("kind", WRITES)
@pytest.mark.parametrize("sandbox", [[], ["sandbox"]], ids=["free", "sandboxed"])
def test_an_ignored_signal_does_not_cut_a_write(finishing, kind, sandbox):
    _, writer = finishing(kind, *sandbox)
    writer.assert_whole()


@pytest.mark.parametrize("kind", ["write", "sendmsg"])
def test_a_handled_signal_still_cuts_a_write(finishing, kind):
    _, writer = finishing(kind)
    os.kill(writer.target.pid, signal.SIGUSR1)
    assert writer.await_result() == {"short_calls": 1}


def test_a_reader_that_leaves_a_socket_halfway_raises_no_sigpipe(finishing):
    _, writer = finishing("write")
    with writer.reader, writer.reader.makefile("rb") as stream:
        stream.read(SIZE // 2)
    assert writer.await_result() == {"short_calls": 1}


@pytest.mark.parametrize("kill, ending", [(os.kill, "SIGINT"), (os.kill, "SIGKILL"), (os.killpg, "SIGKILL")])
def test_the_tracer_stays_behind_for_a_slow_reader(finishing, folder, kill, ending):
    profiler, writer = finishing("writev")
    tracer = tracer_of(writer.tid)
    kill(profiler.pid, getattr(signal, ending))
    profiler.communicate(timeout=PATIENCE_S)
    assert tracers_in(folder) == [tracer] and not os.listdir(f"/proc/{tracer}/fd")
    writer.assert_whole()
    wait_for(lambda: not tracers_in(folder), "the tracer to end")


@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_the_end_of_a_path_trace_leaves_a_blocked_writer_asleep(finishing, folder, ending):
    profiler, writer = finishing("write", cut=False)
    before = turns(writer.target.pid)
    profiler.send_signal(getattr(signal, ending))
    wait_for(lambda: not tracers_in(folder), "the tracer to end")
    assert turns(writer.target.pid) == before
    writer.assert_whole()


def test_a_kill_of_the_tracer_itself_spoils_the_write_that_it_is_finishing(finishing):
    profiler, writer = finishing("write")
    os.kill(tracer_of(writer.tid), signal.SIGKILL)
    assert "has died" in profiler.communicate(timeout=PATIENCE_S)[1]
    with writer.reader.makefile("rb") as stream:
        stream.read(SIZE)
    assert writer.await_result() == {"short_calls": 1, "changed_registers": 1}


def test_an_ignored_signal_does_not_cut_a_write_that_a_pause_has_spared(build, start, tprof):
    writer = Writer(start, build("transfers.c"), "write", "aside")
    writer.begin()
    screen = pause(tprof, writer.target)
    writer.cut()
    screen.keys("q")
    assert screen.wait_for_exit() == 0
    writer.assert_whole()
