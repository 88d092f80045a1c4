"""The rows for Java, node and Erlang, each started with no flag for a profiler."""

import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from functools import partial

from harness import PROGRAM, TARGETS, Program, Target
from measure import Bench, Command, Figures, Row

SHOP = TARGETS / "shop"
WARMING_S = 3


def commands(bench: Bench) -> Iterator[tuple[str, Command, bytes]]:
    """Each with its name, and a pattern of its rows."""
    subprocess.run(["javac", "-d", bench.folder, SHOP / "Shop.java"], check=True)
    subprocess.run(["erlc", "-o", bench.folder, SHOP / "shop.erl"], check=True)
    here = Program(bench.folder, SHOP)
    yield "Java", ["java", "-cp", here, "shop.Shop", "busy"], rb"Shop\.java:\d"
    yield "node", ["node", Program(SHOP / "shop.js", SHOP), "busy"], rb"shop\.js:\d"
    yield "Erlang", ["erl", "-noshell", "-pa", here, "-s", "shop", "busy"], rb"shop\.erl:\d"


def jit_runtimes(bench: Bench) -> Iterator[Row]:
    def watching(target: Target) -> Figures:
        watch = [PROGRAM, "report", "--format=json", "-p", target.pid, "-d"]
        kept = bench.throughput_kept(target, [*watch, 60])
        bench.cost([*watch, 3])
        return {**kept, "hz": json.loads((bench.folder / "stdout").read_text())["rate_hz"]}

    def opening(target: Target, row: bytes) -> Figures:
        shutil.rmtree(bench.cache, ignore_errors=True)
        with bench.screen("-p", target.pid) as pty:
            return {"ms": 1000 * pty.seconds_until(row)}

    for name, command, row in commands(bench):
        with bench.running(*command) as target:
            time.sleep(WARMING_S)
            own, first = bench.medians(partial(watching, target), partial(opening, target, row))
        yield Row(f"speed kept by {name}", "%", own["percent"], at_least=95)
        yield Row("  at a rate of", "Hz", own["hz"], at_least=500)
        yield Row("  its first row on screen", "ms", first["ms"], at_most=300)
