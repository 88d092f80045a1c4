"""Whole stacks of programs that we did not write, and of code that a runtime generates."""

import getpass
import glob
import os
import subprocess
from pathlib import Path

import pytest
from harness import AS_USER, TARGETS, needs, wait_for

# The aim is 99.9. A short run has a few hundred samples, of which one may fall into an exec or an exit.
COMPLETE_PERCENT = 99
POSTGRES = next(iter(glob.glob("/usr/lib/postgresql/*/bin")), "/usr/bin")


def functions(tprof, pid, *options):
    return tprof.report("-p", pid, "-d", 0.6, "--view=functions", *options)


def largest(report, part):
    return max((row["percent"] for row in report["rows"] if part in row["function"]), default=0)


def start_until_ready(start, *command):
    target = start(*command, stdout=subprocess.PIPE)
    assert target.process.stdout.readline() == b"ready\n"
    return target


def test_python(start, tprof, engine):
    script = """import hashlib, json, re, zlib
print("ready", flush=True)
while True:
    text = json.dumps([{"n": str(n)} for n in range(2000)])
    sorted(re.findall(r"\\d+", text)), zlib.compress(text.encode()), hashlib.sha512(20 * text.encode())"""
    report = functions(
        tprof,
        start_until_ready(start, "/usr/bin/python3", "-c", script).pid,
        "--engine",
        engine,
        "--frames=native",
    )
    assert report.complete_percent > COMPLETE_PERCENT and report.of("Py_BytesMain") > COMPLETE_PERCENT


@needs("redis-server", "redis-benchmark")
def test_redis(start, tprof, folder, engine):
    socket = folder / "redis.socket"
    server = start(
        "redis-server", "--port", 0, "--unixsocket", socket, "--save", "", stdout=subprocess.DEVNULL
    )
    wait_for(socket.exists, "redis-server")
    start(
        "redis-benchmark", "-s", socket, "-l", "-P", 16, "-t", "set,get,lpush,lpop", stdout=subprocess.DEVNULL
    )
    report = functions(tprof, server.pid, "--engine", engine, "--threads=all")
    assert report.complete_percent > COMPLETE_PERCENT and report.of("aeMain") > 0


@needs(f"{POSTGRES}/initdb")
def test_postgresql_and_its_children(start, tprof, folder, engine):
    user = "nobody" if AS_USER else getpass.getuser()
    quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([*AS_USER, f"{POSTGRES}/initdb", "--no-sync", "data"], cwd=folder, check=True, **quietly)
    server = start(f"{POSTGRES}/postgres", "-D", "data", "-h", "", "-k", folder, as_user=True, **quietly)
    psql = [f"{POSTGRES}/psql", "-h", folder, "-U", user, "postgres", "-c"]
    wait_for(lambda: subprocess.run([*psql, "select 1"], **quietly).returncode == 0, "PostgreSQL")
    work = """do $$ begin
        raise info 'ready';
        loop perform md5(n::text) from generate_series(1, 9999) n order by 1; end loop;
    end $$"""
    assert b"ready" in start(*psql, work, stderr=subprocess.PIPE).process.stderr.readline()
    try:
        report = functions(tprof, server.pid, "--engine", engine, "--children", "--threads=all")
    finally:  # its children leave the process group
        subprocess.run([*AS_USER, f"{POSTGRES}/pg_ctl", "stop", "-D", "data", "-mi"], cwd=folder, **quietly)
    assert report.complete_percent > COMPLETE_PERCENT
    assert report.of("PostgresMain") > 0 and report.of("CheckpointerMain") > 0


@needs("nginx")
def test_nginx_and_its_workers(start, tprof, folder):
    paths = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; worker_processes 2; pid pid; events {{}} http {{ access_log off; {paths} }}"
    )
    master = start("nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr")
    children = Path(f"/proc/{master.pid}/task/{master.pid}/children")
    wait_for(lambda: len(children.read_text().split()) == 2, "the workers")
    report = functions(tprof, master.pid, "--children", "--threads=all")
    assert report.complete_percent > COMPLETE_PERCENT
    assert report.of("epoll_wait") == pytest.approx(200 / 3, abs=10)


@pytest.mark.parametrize(
    "command, worker",
    [
        pytest.param("g++ -O2 -c -include regex throwing.cc", "toplev::main", id="cc1plus"),
        pytest.param("rustc -O generics.rs", "rustc_interface", id="rustc", marks=needs("rustc")),
    ],
)
def test_compilers(tprof, folder, engine, command, worker):
    *words, source = command.split()
    compiler = tprof.under(HOME=os.environ["HOME"], **{k: v for k, v in os.environ.items() if "RUSTUP" in k})
    report = compiler.report("--view=functions", "--engine", engine, "--", *words, TARGETS / source)
    assert report.complete_percent > 97  # the programs of a compilation start and end
    assert largest(report, worker) > 0


@pytest.fixture
def runtime(start):
    """Starts a runtime until it is ready, and removes the maps that it leaves in /tmp."""
    pids = []

    def start_runtime(*command):
        pids.append(start_until_ready(start, *command).pid)
        return pids[-1]

    yield start_runtime
    for pid in pids:
        for name in f"perf-{pid}.map", f"jit-{pid}.dump":
            Path("/tmp", name).unlink(missing_ok=True)


def assert_through(report, outer, inner):
    assert report.complete_percent > 97
    assert largest(report, outer) >= largest(report, inner) > 10


@needs("erl", "erlc")
def test_erlang(runtime, tprof, folder, engine):
    (folder / "layers.erl").write_text(
        """-module(layers).
        -export([main/0, toil/0]).
        main() -> io:format("ready~n"), ?MODULE:toil(), erlang:yield(), done.
        toil() -> count(20), erlang:phash2(lists:seq(1, 2000)), ?MODULE:toil().
        count(N) when N < 2 -> N;
        count(N) -> count(N - 1) + count(N - 2).
        """
    )
    subprocess.run(["erlc", "layers.erl"], cwd=folder, check=True)
    pid = runtime("erl", "+JPperf", "true", "+S1", "-noshell", "-s", "layers", "main")
    report = functions(tprof, pid, "--engine", engine, "--threads=1_scheduler")
    assert_through(report, "layers:main/0", "layers:count/1")
    in_c = functions(tprof, pid, "--engine", engine, "--focus=*hash2*")
    assert in_c.of("layers:main/0") > 90
