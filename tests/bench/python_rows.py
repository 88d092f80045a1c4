"""The rows for Python, beside py-spy, Austin and CPython's own sampler. Those come from conda-forge, and a
peer that is not in $TPROF_CONDA has no rows."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import PROGRAM, TARGETS, Program, Target
from measure import Bench, Command, Figures, Row

CONDA = Path(os.environ.get("TPROF_CONDA", "/nonexistent"))
BRISK = Program(TARGETS / "python/brisk.py", TARGETS / "python/brisk.py")
DEBIAN = Path("/usr/bin/python3")
NEWEST = CONDA / "python=3.15/bin/python"

# Each takes a pid and seconds, and writes folded stacks to the file "stacks".
Peer = Callable[[int, int], Command]


def py_spy(*options: str) -> Peer:
    program = CONDA / "py-spy/bin/py-spy"
    return lambda pid, s: [
        program,
        "record",
        "-r",
        1000,
        "-f",
        "raw",
        "-o",
        "stacks",
        "-p",
        pid,
        "-d",
        s,
        *options,
    ]


def austin(pid: int, seconds: int) -> Command:
    return [CONDA / "austin/bin/austin", "-i", 1000, "-o", "stacks", "-p", pid, "-x", seconds]


def cpython(*options: str) -> Peer:
    sampler = [NEWEST, "-m", "profiling.sampling", "attach", "--collapsed", "-o", "stacks", *options]
    return lambda pid, seconds: [*sampler, "-d", seconds, pid]


PEERS: dict[Path, dict[str, Peer]] = {
    DEBIAN: {
        "py-spy": py_spy(),
        "py-spy `--native`": py_spy("--native"),
        "py-spy `--nonblocking`": py_spy("--nonblocking"),
        "Austin": austin,
    },
    NEWEST: {"its own sampler": cpython(), "that with `--blocking`": cpython("--blocking")},
}


def impossible_percent(folded: str, counts_lines: bool) -> float:
    """Among the stacks that have any of the script's functions. Austin writes a line for each sample."""
    counts = [0, 0]
    for line in folded.splitlines():
        names = re.findall(r"(?:^|[;:])(m[a-z]{0,3})(?=[ :;])", line)
        if names:
            is_impossible = names != [names[-1][: n + 1] for n in range(len(names[-1]))]
            counts[is_impossible] += 1 if counts_lines else int(line.split()[-1])
    return 100 * counts[True] / sum(counts)


def ours(bench: Bench, target: Target) -> Figures:
    def record(seconds: int) -> Command:
        return [PROGRAM, "record", "-o", "brisk.tprof", "-p", target.pid, "-d", seconds]

    def output(*arguments: str) -> str:
        bench.cost([PROGRAM, *arguments, "brisk.tprof"])
        return (bench.folder / "stdout").read_text()

    kept = bench.throughput_kept(target, record(60))
    bench.cost(record(3))
    report = json.loads(output("report", "--format=json"))
    return {
        **kept,
        "hz": report["rate_hz"],
        "unread": 100 - 100 * report["complete_samples"] / report["samples"],
        "impossible": impossible_percent(output("export", "--format=folded", "--frames=script"), False),
    }


def theirs(bench: Bench, target: Target, peer: Peer) -> Figures:
    kept = bench.throughput_kept(target, peer(target.pid, 60))
    bench.cost(peer(target.pid, 3))
    return {**kept, "impossible": impossible_percent((bench.folder / "stacks").read_text(), peer is austin)}


def python_peers(bench: Bench) -> Iterator[Row]:
    for python, name in (DEBIAN, "python3.11"), (NEWEST, "python3.15"):
        peers = {who: peer for who, peer in PEERS[python].items() if Path(str(peer(0, 0)[0])).exists()}
        if not python.exists():
            continue
        with bench.running(python, "-B", BRISK) as target:
            own, *others = bench.medians(
                partial(ours, bench, target),
                *(partial(theirs, bench, target, peer) for peer in peers.values()),
            )
        yield Row(f"speed kept by short calls in {name}", "%", own["percent"], at_least=95)
        yield Row("  at a rate of", "Hz", own["hz"], at_least=500)
        yield Row("  impossible stacks", "%", own["impossible"], at_most=0)
        yield Row("  stacks not read", "%", own["unread"])
        for who, figures in zip(peers, others):
            yield Row(f"  speed kept under {who}", "%", figures["percent"])
            yield Row("    its impossible stacks", "%", figures["impossible"])


def python_crowd(bench: Bench) -> Iterator[Row]:
    with bench.running(DEBIAN, "-B", BRISK, 200) as target:
        (own,) = bench.medians(partial(ours, bench, target))
    yield Row("speed kept beside 200 idle Python threads", "%", own["percent"], at_least=95)
    yield Row("  at a rate of", "Hz", own["hz"], at_least=500)


def python_first_row(bench: Bench) -> Iterator[Row]:
    def opening(target: Target) -> Figures:
        shutil.rmtree(bench.cache, ignore_errors=True)
        with bench.screen("-p", target.pid) as pty:
            return {"ms": 1000 * pty.seconds_until(rb"brisk\.py:\d")}

    for idle, what in (0, "first Python row on screen"), (200, "  beside 200 idle threads"):
        with bench.running(DEBIAN, "-B", BRISK, idle) as target:
            (own,) = bench.medians(partial(opening, target))
        yield Row(what, "ms", own["ms"], at_most=100)
