"""Real servers on loopback, each with a client that checks every answer, and self-checking programs."""

import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

from harness import AS_USER, wait_for
from harness.tracing import assert_unharmed

HOST = "127.0.0.1"
TIMEOUT_S = 120


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def connect(port):
    def attempt():
        try:
            return socket.create_connection((HOST, port), TIMEOUT_S)
        except ConnectionRefusedError:
            return None

    with wait_for(attempt, f"a server on port {port}") as connection:
        return connection.makefile("rwb")


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class Server:
    """`head` is the process that was started, and `pid` the one that answers the client."""

    stream = None

    def send(self, data):
        self.stream.write(data)
        self.stream.flush()

    def signal(self):
        """Sends `pid` a signal, and returns a function that tells whether it has been acted on."""
        return lambda: True

    def close(self):
        if self.stream:
            self.stream.close()


class Redis(Server):
    """It acts on no signal that leaves it running."""

    def __init__(self, start, build, folder):
        port = free_port()
        settings = ["--bind", HOST, "--port", port, "--save", "", "--logfile", "redis.log"]
        self.head = start("redis-server", *settings, as_user=True)
        self.pid, self.stream, self.count = self.head.pid, connect(port), 0

    def request(self):
        self.send(b"INCR count\r\n" * 50)
        for self.count in range(self.count + 1, self.count + 51):
            assert self.stream.readline() == b":%d\r\n" % self.count


class Nginx(Server):
    PAGE = bytes(range(256)) * 40

    def __init__(self, start, build, folder):
        port, self.log = free_port(), folder / "access.log"
        (folder / "page").write_bytes(self.PAGE)
        temporary = "".join(
            f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (folder / "nginx.conf").write_text(
            f"daemon off; pid nginx.pid; events {{}} http {{ {temporary} access_log access.log combined if=0;"
            f"keepalive_requests 2000000000; keepalive_time 99h; keepalive_timeout 1h;"
            f"server {{ listen {HOST}:{port}; root .; }} }}"
        )
        program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
        self.head = start(program, "-p", folder, "-e", "error.log", "-c", "nginx.conf", as_user=True)
        self.stream = connect(port)
        (self.pid,) = wait_for(lambda: children(self.head.pid), "nginx's worker")

    def request(self):
        self.send(b"GET /page HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert self.stream.readline() == b"HTTP/1.1 200 OK\r\n"
        while self.stream.readline().strip():
            pass
        assert self.stream.read(len(self.PAGE)) == self.PAGE

    def signal(self):
        self.log.unlink()
        os.kill(self.pid, signal.SIGUSR1)
        return self.log.exists


class Postgres(Server):
    PROTOCOL = 3 << 16

    def __init__(self, start, build, folder):
        port, programs = free_port(), max(Path("/usr/lib/postgresql").glob("*/bin"))
        creating = [
            *AS_USER,
            programs / "initdb",
            "--no-sync",
            "--no-locale",
            "-A",
            "trust",
            "-U",
            "postgres",
            "data",
        ]
        subprocess.run(creating, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        settings = ["-D", "data", "-h", HOST, "-p", port, "-k", "", "-c", "log_min_messages=panic"]
        self.head = start(programs / "postgres", *settings, as_user=True)
        wait_for(lambda: self.log_in(port), "PostgreSQL to start")
        self.pid = int(self.query("select pg_backend_pid()"))
        self.request()

    def log_in(self, port):
        super().close()
        self.stream = connect(port)
        self.send_message(b"", struct.pack("!I", self.PROTOCOL) + b"user\0postgres\0\0")
        return self.read_answers().get(b"E") is None

    def send_message(self, kind, body):
        self.send(kind + struct.pack("!I", len(body) + 4) + body)

    def read_answers(self):
        """By kind, up to "ready" or an error."""
        answers = {}
        while not answers.keys() & {b"Z", b"E"}:
            kind, size = struct.unpack("!cI", self.stream.read(5))
            answers[kind] = self.stream.read(size - 4)
        return answers

    def query(self, text):
        self.send_message(b"Q", text.encode() + b"\0")
        answers = self.read_answers()
        assert b"E" not in answers, answers
        return answers[b"D"][struct.calcsize("!HI") :].decode()

    def request(self):
        answer = self.query("select sum(n) || ' ' || pg_conf_load_time() from generate_series(1, 2000) n")
        assert re.match(r"2001000 \d", answer), answer
        self.answer = answer

    def signal(self):
        before = self.answer
        os.kill(self.pid, signal.SIGHUP)
        return lambda: self.answer != before

    def close(self):
        """Its children are in sessions of their own, and it has shared memory to give back."""
        super().close()
        self.head.process.send_signal(signal.SIGINT)
        self.head.process.wait(TIMEOUT_S)


class Counter(Server):
    """Real-time signals are queued, so here each one of a stream must arrive."""

    def __init__(self, start, build, folder):
        self.head = start(build(Path(__file__).resolve().parent / "counter.c"), as_user=True)
        self.pid, self.sent = self.head.pid, 0

    def request(self):
        os.kill(self.pid, signal.SIGRTMIN)
        self.sent += 1
        time.sleep(0.001)

    def signal(self):
        sent = self.sent
        return lambda: self.head.tallies()["signals"] >= sent

    def close(self):
        wait_for(lambda: self.head.tallies()["signals"] == self.sent, f"all of {self.sent} signals")


class SelfChecking(Server):
    """A program that tallies its own faults. An answer is that it has got on without any."""

    command: tuple
    tally = "rounds"

    def __init__(self, start, build, folder):
        self.head = start(build(self.command[0]), *self.command[1:], as_user=True)
        self.pid = self.head.pid

    def request(self):
        assert_unharmed(self.head, self.tally)


class Writer(SelfChecking):
    """Long writes, whose reader compares every byte."""

    command, tally = ("transfers.c", "writev"), "calls"


class Sandboxed(SelfChecking):
    command = ("sandboxed.c",)


class Pool(SelfChecking):
    command = (Path(__file__).resolve().parent / "pool.c",)
