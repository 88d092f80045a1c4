"""The rows for Go, with `--tasks` on a stripped program."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial

from harness import PROGRAM, TARGETS, Program, Target
from measure import Bench, Figures, Row


def build(bench: Bench) -> Program:
    program = Program(bench.folder / "goroutines", TARGETS / "goroutines.go")
    subprocess.run(["go", "build", "-ldflags=-s -w", "-o", program, program.source], check=True)
    return program


def goroutines(bench: Bench) -> Iterator[Row]:
    def watching(target: Target) -> Figures:
        watch = [PROGRAM, "report", "--tasks", "--format=json", "-p", target.pid, "-d"]
        kept = bench.throughput_kept(target, [*watch, 60])
        cost = bench.cost([*watch, 10])
        report = json.loads((bench.folder / "stdout").read_text())
        return {**cost, **kept, "hz": report["rate_hz"]}

    program = build(bench)
    for idle, what in (0, "speed kept by a busy goroutine"), (100_000, "  beside 100,000 that wait"):
        with bench.running(program, idle, "queue", "busy") as target:
            (own,) = bench.medians(partial(watching, target))
        yield Row(what, "%", own["percent"], at_least=95)
        yield Row("  at a rate of", "Hz", own["hz"], at_least=500)
        yield Row("  tprof's share of a core", "%", 100 * own["cpu_s"] / own["s"])


def go_first_row(bench: Bench) -> Iterator[Row]:
    def opening(target: Target) -> Figures:
        shutil.rmtree(bench.cache, ignore_errors=True)
        with bench.screen("--tasks", "-p", target.pid) as pty:
            return {"ms": 1000 * pty.seconds_until(rb"goroutines\.go:\d")}

    with bench.running(build(bench), "queue") as target:
        (own,) = bench.medians(partial(opening, target))
    yield Row("first row of goroutines on screen", "ms", own["ms"], at_most=300)
