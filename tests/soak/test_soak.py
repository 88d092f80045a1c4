"""tprof attaches to servers under load, pauses, steps, detaches and is killed, all at random. No client may
see an error, no signal may be lost, and nothing may stay stopped.

$SOAK_ROUNDS is shared among the servers; $SOAK_SEED repeats a run's choices."""

import contextlib
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import wait_for
from servers import Counter, Nginx, Pool, Postgres, Redis, Sandboxed, Writer, children

SERVERS = [Redis, Nginx, Postgres, Counter, Writer, Sandboxed, Pool]
ROUNDS = int(os.environ.get("SOAK_ROUNDS", 40))
SEED = os.environ.get("SOAK_SEED", "1")


def thread_files(pid, name):
    texts = []
    for path in Path(f"/proc/{pid}/task").glob(f"*/{name}"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            texts.append(path.read_text())
    return texts


def is_free(pid):
    return all(
        "TracerPid:\t0\n" in text and "stop" not in text.split("State:")[1].splitlines()[0]
        for text in thread_files(pid, "status")
    )


def is_at_rest(pid):
    before = thread_files(pid, "schedstat")
    time.sleep(0.1)
    return thread_files(pid, "schedstat") == before and not any(
        "(running)" in text for text in thread_files(pid, "status")
    )


def sampling_options(server, draw):
    engine = draw.choice(["auto", "ptrace"])
    target = draw.choice([["-p", server.pid], ["-p", server.pid], ["--children", "-p", server.head.pid]])
    return ["--engine", engine, *draw.choice([[], ["-F", 5000]]), *target]


def samples(tprof, server, draw):
    assert tprof.report("-d", draw.uniform(0.05, 0.2), *sampling_options(server, draw))["rows"]


def dumps(tprof, server, draw):
    assert tprof.json("dump", "-p", server.pid)["threads"]


def is_killed_at_any_moment(tprof, server, draw):
    call = draw.choice([["record", "-o", "run", *sampling_options(server, draw)], ["dump", "-p", server.pid]])
    process = tprof.start(*call)
    time.sleep(draw.uniform(0, 0.25))
    process.kill()
    process.communicate()


def pauses_and_steps(tprof, server, draw):
    screen = tprof.screen("-p", server.pid)
    screen.wait_for("samples")
    screen.keys("p")
    screen.wait_for("PAUSED")
    ending = draw.choice(["resume", "quit", "hang up", "kill"])
    for key in draw.choices("snio", k=draw.randrange(4)):
        screen.keys(key)
        time.sleep(draw.uniform(0, 0.05))
    if ending == "resume":
        screen.keys("p")
        screen.wait_until_gone("PAUSED")
        screen.keys("q")
    elif ending == "quit":
        screen.keys("q")
    elif ending == "hang up":
        os.kill(screen.pid, signal.SIGHUP)
    else:
        os.kill(screen.pid, signal.SIGKILL)
    assert screen.wait_for_exit() in (0, -signal.SIGKILL if ending == "kill" else 0)


class Client:
    """Sends requests without a break, on a thread of its own."""

    def __init__(self, server, pool):
        self.answers, self.done = 0, threading.Event()
        self.future = pool.submit(self.run, server)

    def run(self, server):
        while not self.done.is_set():
            server.request()
            self.answers += 1

    def await_answer(self):
        before = self.answers
        wait_for(lambda: self.answers > before + 1 or self.future.done(), "the server to answer")
        if self.future.done():
            self.future.result()


def run_round(tprof, server, client, draw, pool):
    deed = draw.choice([samples, dumps, is_killed_at_any_moment, pauses_and_steps, pauses_and_steps])
    print(deed.__name__)
    delay_s = draw.uniform(0, 0.15)
    signalled = pool.submit(lambda: time.sleep(delay_s) or server.signal())
    deed(tprof, server, draw)
    tprof.close_all()
    for pid in server.head.pid, *children(server.head.pid):
        wait_for(lambda: is_free(pid), f"{pid} to be let go")
    client.await_answer()
    wait_for(signalled.result(), "the signal to be acted on")
    assert server.head.process.poll() is None and Path(f"/proc/{server.pid}").exists()


@pytest.mark.parametrize("kind", SERVERS)
def test_a_server_comes_to_no_harm(tprof, start, build, folder, kind):
    draw = random.Random(f"{SEED} {kind.__name__}")
    print(f"SOAK_SEED={SEED}")
    pool = ThreadPoolExecutor()
    with contextlib.closing(kind(start, build, folder)) as server:
        client = Client(server, pool)
        try:
            for _ in range(max(1, ROUNDS // len(SERVERS))):
                run_round(tprof, server, client, draw, pool)
        finally:
            client.done.set()
            tprof.close_all()
        client.future.result()
