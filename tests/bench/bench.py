"""Measures tprof beside its peers, and prints a Markdown table. Exits with 1 if a goal is missed."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from measure import Bench, Row
from rows import GROUPS


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_cells(*cells: str) -> None:
    widths = 44, 10, 22, 8, 11, 6
    print("| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, widths)) + " |", flush=True)


def print_row(row: Row) -> bool:
    """Returns whether it meets its goal. A figure below zero is a difference that noise has swamped."""
    judged, unit = (row.ours / row.theirs, "x") if row.peer else (row.ours, f" {row.unit}")
    goal, met = "", True
    if row.at_most is not None:
        goal, met = f"<= {figure(row.at_most)}{unit}", judged <= row.at_most
    if row.at_least is not None:
        goal, met = f">= {figure(row.at_least)}{unit}", judged >= row.at_least
    verdict = "noisy" if min(row.ours, row.theirs) < 0 else "yes" if met else "NO"
    peer = (f"{row.peer} {figure(row.theirs)} {row.unit}", f"{figure(judged)}x") if row.peer else ("", "")
    print_cells(row.what, f"{figure(row.ours)} {row.unit}", *peer, goal, goal and verdict)
    return verdict == "yes"


def main() -> int:
    groups = {group.__name__: group for group in GROUPS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, help="of which the median is taken (default: by group)")
    parser.add_argument("groups", nargs="*", help=f"{', '.join(groups)} (default: all)")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(groups):
        parser.error(f"no such group: {', '.join(unknown)}")

    print(f"Linux {os.uname().release}, {os.cpu_count()} processors\n")
    print_cells("what", "tprof", "peer", "ratio", "goal", "met")
    print_cells(*["---"] * 6)
    all_met = True
    with tempfile.TemporaryDirectory(prefix="tprof-bench-") as folder:
        for name in options.groups or groups:
            for row in groups[name](Bench(Path(folder), options.rounds or GROUPS[groups[name]])):
                all_met &= print_row(row)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
