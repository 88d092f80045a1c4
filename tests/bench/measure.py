"""The instruments of the benchmarks: what a command costs, what it costs its target, and how soon a screen
answers."""

import contextlib
import fcntl
import os
import re
import select
import signal
import statistics
import struct
import subprocess
import tempfile
import termios
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import PROGRAM, Program, Target, wait_for
from harness.common import words
from harness.programs import compile_program

Figures = dict[str, float]
Command = Sequence[object]

SILENCE_S = 0.5
PAIRS = 6
WARM_UP_S = 1.5  # the kernel keeps its hooks in the scheduler for a second after the last perf event


@dataclass
class Row:
    """A goal bounds tprof's figure or, where there is a peer, the ratio of the two."""

    what: str
    unit: str
    ours: float
    peer: str = ""
    theirs: float = 0
    at_most: float | None = None
    at_least: float | None = None


def cpu_seconds(pid: int) -> float:
    """With its living children, since tprof samples in one."""
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    children = [int(child) for task in tasks for child in (task / "children").read_text().split()]
    own_ns = sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)
    return own_ns / 1e9 + sum(map(cpu_seconds, children))


def rate_of(target: Target, seconds: float) -> float:
    before, began = target.tallies(), time.monotonic()
    time.sleep(seconds)
    return float((target.tallies() - before)["turns"]) / (time.monotonic() - began)


class Bench:
    """A scratch folder, and the settings of one run."""

    def __init__(self, folder: Path, rounds: int) -> None:
        self.folder, self.rounds = folder, rounds
        self.cache = folder / "cache"
        self.env = {
            **os.environ,
            "XDG_CACHE_HOME": str(self.cache),
            "LC_ALL": "C.UTF-8",
            "DEBUGINFOD_URLS": "",
        }

    def build(self, name: str) -> Program:
        return compile_program(Path(__file__).resolve().parent / name, [], "gcc", self.folder)

    @contextlib.contextmanager
    def running(self, *command: object) -> Iterator[Target]:
        target = Target(command, self.folder / "tallies", {}, cwd=self.folder, stdout=subprocess.PIPE)
        try:
            if target.program:
                wait_for(lambda: target.tallies()["ready"], "the load to start")
            else:
                assert target.process.stdout and target.process.stdout.readline()
            yield target
        finally:
            target.close()

    def medians(self, *contenders: Callable[[], Figures]) -> list[Figures]:
        """Each round runs every contender once, so that a change in the machine touches all alike."""
        rounds = [[contender() for contender in contenders] for _ in range(self.rounds)]
        return [
            {name: statistics.median(run[name] for run in runs) for name in runs[0]} for runs in zip(*rounds)
        ]

    def cost(self, command: Command, meanwhile: Callable[[int], Figures] = lambda pid: {}) -> Figures:
        """Its standard output is left in the file "stdout"."""
        with open(self.folder / "stdout", "wb") as output, tempfile.TemporaryFile() as errors:
            began = time.monotonic()
            process = subprocess.Popen(
                words(command),
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
            )
            figures = meanwhile(process.pid)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.monotonic() - began
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                errors.seek(0)
                raise RuntimeError(f"{command[0]} ended with {process.returncode}: {errors.read().decode()}")
        return {
            **figures,
            "s": seconds,
            "cpu_s": usage.ru_utime + usage.ru_stime,
            "MB": usage.ru_maxrss / 1024,
        }

    def effect(self, target: Target, command: Command, lead_s: float = 1) -> Figures:
        """Also the target's loss, and the command's share of a core, in the 1.7 s after its start-up."""

        def watch(pid: int) -> Figures:
            time.sleep(lead_s)
            before, used_s, began = target.tallies(), cpu_seconds(pid), time.monotonic()
            time.sleep(1.7)
            growth, seconds = target.tallies() - before, time.monotonic() - began
            return {
                "loss": growth["lost_ns"] / seconds / 1e7,
                "core": 100 * (cpu_seconds(pid) - used_s) / seconds,
            }

        return self.cost(command, watch)

    def first_second_kept(self, target: Target, command: Command) -> Figures:
        """The target's rate in the command's first second, over its rate in the half seconds around that."""

        def pair() -> float:
            before = rate_of(target, 0.5)
            watched = self.cost(command, lambda pid: {"rate": rate_of(target, 1)})["rate"]
            return 200 * watched / (before + rate_of(target, 0.5))

        return {"percent": statistics.median(pair() for _ in range(3))}

    def watched_and_not(self, command: Command, figure: Callable[[], float]) -> tuple[float, float]:
        """Just before the command is killed, and just after: a host's speed swings within seconds."""
        quiet = subprocess.DEVNULL
        with subprocess.Popen(
            words(command), cwd=self.folder, env=self.env, stdout=quiet, stderr=quiet, process_group=0
        ) as process:
            time.sleep(WARM_UP_S)
            watched = figure()
            if process.poll() is not None:
                raise RuntimeError(f"{command[0]} ended early, with {process.returncode}")
            os.killpg(process.pid, signal.SIGKILL)
        time.sleep(0.1)  # until the tracer has let go
        return watched, figure()

    def throughput_kept(self, target: Target, command: Command) -> Figures:
        pairs = [self.watched_and_not(command, lambda: rate_of(target, 0.15)) for _ in range(PAIRS)]
        return {"percent": statistics.median(100 * watched / alone for watched, alone in pairs)}

    def added_loss(self, target: Target, command: Command) -> Figures:
        def percent() -> float:
            before, began = target.tallies()["lost_ns"], time.monotonic()
            time.sleep(0.4)
            return float(target.tallies()["lost_ns"] - before) / (time.monotonic() - began) / 1e7

        pairs = [self.watched_and_not(command, percent) for _ in range(PAIRS)]
        return {"percent": statistics.median(watched - alone for watched, alone in pairs)}

    def wake_up_delay(self, target: Target, command: Command) -> Figures:
        """The 99th percentile of the pool's, in microseconds. A pause of the whole machine spoils the
        span that it falls into, so this is the median of short spans, in which every thread wakes once."""

        def over_one_span() -> float:
            first = target.tallies()["wake_ups"]
            time.sleep(0.2)
            last = target.tallies()["wake_ups"]
            ring = memoryview((self.folder / "delays").read_bytes()).cast("I")
            return statistics.quantiles((ring[n % len(ring)] / 1000 for n in range(first, last)), n=100)[-1]

        watched, alone = self.watched_and_not(
            command, lambda: statistics.median(over_one_span() for _ in range(5))
        )
        return {"watched": watched, "alone": alone}

    @contextlib.contextmanager
    def screen(self, *arguments: object) -> Iterator["Pty"]:
        pty = Pty([PROGRAM, *arguments], self)
        with pty.process:
            try:
                yield pty
            finally:
                pty.process.kill()
                os.close(pty.master)


class Pty:
    """A bare terminal: there is no tmux between the program and the clock."""

    def __init__(self, command: Command, bench: Bench) -> None:
        self.master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        env = {**bench.env, "TERM": "xterm-256color"}
        self.began = time.monotonic()
        self.process = subprocess.Popen(
            words(["setsid", "--ctty", *command]),
            cwd=bench.folder,
            env=env,
            stdin=slave,
            stdout=slave,
            stderr=slave,
        )
        os.close(slave)

    def read(self, seconds: float) -> bytes:
        return os.read(self.master, 1 << 16) if select.select([self.master], [], [], seconds)[0] else b""

    def seconds_until(self, pattern: bytes) -> float:
        """From the program's start."""
        written = b""
        while not re.search(pattern, written):
            if time.monotonic() - self.began > 120:
                raise RuntimeError(f"the screen never showed {pattern!r}")
            written += self.read(1)
        return time.monotonic() - self.began

    def cpu_percent(self, seconds: float) -> float:
        """The program's share of one processor, while its output is read for that long."""
        before, began = cpu_seconds(self.process.pid), time.monotonic()
        while time.monotonic() < began + seconds:
            self.read(0.1)
        return 100 * (cpu_seconds(self.process.pid) - before) / (time.monotonic() - began)

    def settle(self) -> float:
        """Waits for silence, and returns the time of the last output."""
        last = time.monotonic()
        while self.read(SILENCE_S):
            last = time.monotonic()
        return last

    def press(self, key: bytes) -> tuple[float, float]:
        """The seconds until the screen first answers, and until it has done."""
        pressed = time.monotonic()
        os.write(self.master, key)
        if not self.read(10):
            raise RuntimeError(f"the screen did not answer {key!r}")
        return time.monotonic() - pressed, self.settle() - pressed
