"""JavaScript in node. The tests run on each `node` in $TPROF_NODES, or else on the system's."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import TARGETS, Program, needs, needs_root, wait_for
from harness.scripts import (
    assert_agrees_with,
    assert_true_lines,
    name_of_installation,
    place_of,
    stacks_of,
    warm,
    write_core,
)

NODES = os.environ.get("TPROF_NODES", "node").split()

pytestmark = needs(*NODES)


@pytest.fixture(scope="session", params=NODES, ids=name_of_installation)
def node(request):
    return request.param


@pytest.fixture(scope="session")
def shop(scratch):
    path = Path(shutil.copy(TARGETS / "shop/shop.js", scratch))
    return Program(path, path)


@pytest.fixture
def run(node, shop, start):
    def run_shop(*words, flags=(), **settings):
        return start(node, *flags, shop, *words, **settings)

    return run_shop


def test_lines_get_their_true_time_for_an_ordinary_user(run, tprof):
    target = warm(run("work", as_user=True))
    report = assert_true_lines(tprof.as_user, target, target.pid, "work", ["price", "post", "squeeze", "nap"])
    assert report.of("Ledger.postEveryEntry") > 3 and report.of("zlibBufferSync") > 3
    assert report.of("deflate") > 1
    assert {row["file"] for row in report["rows"] if row["own"]} == {str(target.program)}


CALLERS = {
    "first": "rally",
    "second": "first",
    "third": "second",
    "young": "third",
    "left": "first",
    "right": "left",
}
TIERS = {
    "interpreted": ["--max-optimized-bytecode-size=0", "--no-sparkplug"],
    "baseline": ["--max-optimized-bytecode-size=0", "--sparkplug"],
    "middle": ["--max-optimized-bytecode-size=0"],
    "optimized": ["--no-turbo-inlining"],
    "inlined": [],
}


@pytest.mark.parametrize("tier", TIERS)
def test_brief_calls_have_no_impossible_stack_or_line(run, node, tprof, tier):
    has_maglev = " --maglev " in subprocess.check_output([node, "--v8-options"], text=True)
    target = run(
        "rally", flags=TIERS[tier] + ["--no-maglev"] * (has_maglev and tier in ("interpreted", "baseline"))
    )
    report = tprof.report("-p", target.pid, "-d", 0.5, "-F", 8000, "--threads", target.pid, "--view=stacks")
    assert report.complete_percent > 97
    met = set()
    for frames in stacks_of(report):
        own = [frame for frame in frames if frame["module"] == "<javascript>" and frame["function"] != "[GC]"]
        for callee, caller in zip(own, own[1:]):
            if callee["function"] in CALLERS and caller["function"] != "[script not read]":
                assert CALLERS[callee["function"]] == caller["function"], list(map(place_of, own))
                assert place_of(caller) == target.place(caller["function"]), list(map(place_of, own))
        met.update(frame["function"] for frame in own)
    assert met >= (
        set(CALLERS) - {"young", "right"} if tier in ("interpreted", "baseline") else {"rally", "third"}
    )


def test_a_worker_has_its_own_frames(run, tprof, engine):
    target = run("worker")
    wait_for(lambda: target.tallies()["online"], "the worker")

    def spinning():
        report = tprof.report("-p", target.pid, "-d", 0.2, "--metric=cpu", "--engine", engine)
        return report.at(target.place("spin")) > 90

    wait_for(spinning, "the worker's line")


def test_the_collector_is_named_below_the_line_that_allocates(run, tprof):
    target = run("garbage", flags=["--single-threaded-gc"])
    report = tprof.report(
        "-p", target.pid, "-d", 1, "--threads", target.pid, "--view=stacks", "--frames=script"
    )
    collecting = [row for row in report["rows"] if row["frames"][0]["function"] == "[GC]"]
    at_line = [row for row in collecting if row["frames"][1]["function"] == "garbage"]
    assert sum(row["percent"] for row in at_line) > 20


def test_a_blocked_event_loop_is_a_stall_at_its_line(run, tprof):
    target = run("stall")
    findings = tprof.json("explain", "-p", target.pid, "-d", 1.5)["findings"]
    stall = next(finding for finding in findings if finding["kind"] == "stall")
    assert target.place("audit") in map(place_of, stall["steps"][0]["frames"])


def test_an_idle_server_is_idle(run, tprof):
    target = run("serve")
    wait_for(lambda: set(target.states().values()) == {"S"}, "all threads to sleep")
    assert [
        finding["kind"] for finding in tprof.json("explain", "-p", target.pid, "-d", 0.3)["findings"]
    ] == ["idle"]


def test_an_endless_loop_is_found_at_its_line(run, tprof):
    target = run("spin")
    wait_for(
        lambda: re.search(
            rf"Loop.*\n?.*{target.place('spin')}", tprof.output("dump", "-p", target.pid).split("Process ")[0]
        ),
        "the verdict",
    )


def test_a_regular_expression_that_backtracks_is_named(run, tprof):
    target = run("backtrack")

    def named():
        report = tprof.report("-p", target.pid, "-d", 0.2, "--threads", target.pid)
        return min(report.of("[regexp]"), report.at(target.place("backtrack"))) > 95

    wait_for(named, "[regexp]")


def test_a_module_as_people_save_it_has_its_path_and_lines(node, start, tprof, folder):
    path = folder / "a café.mjs"
    lines = ["\ufeff// 漢😀", "", "function größe() {", "  for (;;) Math.random();", "}", "größe();"]
    path.write_bytes("\r\n".join(lines).encode())
    target = start(node, path)

    def found():
        rows = tprof.report("-p", target.pid, "-d", 0.2, "--threads", target.pid)["rows"]
        return {
            (row["function"], row["file"], row["line"]) for row in rows if row["own"] and row["percent"] > 80
        }

    wait_for(
        lambda: found() == {("größe", str(path), 4), ("(anonymous)", str(path), 6)}, lambda: str(found())
    )


def test_the_heaviest_functions_are_those_of_nodes_own_profiler(run, tprof, folder):
    target = run("profiled", flags=["--cpu-prof", "--cpu-prof-name=own.json"])
    report = tprof.report("-p", target.pid, "-d", 1.5, "--threads", target.pid, "--view=functions")
    target.process.wait()
    profile = json.loads((folder / "own.json").read_text())
    nodes, hits = {each["id"]: each for each in profile["nodes"]}, Counter(profile["samples"])

    def total(number):
        return hits[number] + sum(map(total, nodes[number].get("children", [])))

    theirs = Counter()
    for number, each in nodes.items():
        theirs[each["callFrame"]["functionName"]] += total(number)
    names = "price", "Ledger.postEveryEntry"
    assert_agrees_with({name: report.of(name) for name in names}, theirs, names, points=15)


def test_a_real_parser_has_whole_stacks(run, tprof):
    target = run("parse", flags=["--expose-internals"])
    report = tprof.report("-p", target.pid, "-d", 1, "-F", 2000, "--threads", target.pid, "--view=functions")
    assert report.complete_percent > 97
    assert max(row["percent"] for row in report["rows"] if row["function"].endswith("parseStatement")) > 40


@needs("gdb")
@needs_root
def test_a_core_file_and_a_recording_have_the_frames(run, tprof, folder):
    target = run("spin", flags=["--jitless"])
    wait_for(lambda: tprof.report("-p", target.pid, "-d", 0.1).at(target.place("spin")), "the loop")
    tprof.output("record", "-p", target.pid, "-d", 0.1, "-o", "spin.tprof")
    dumped = tprof.json("dump", "--core", write_core(target, folder))
    target.close()
    assert target.place("spin") in map(place_of, dumped["threads"][0]["frames"])
    assert ";(anonymous);spin" in tprof.output("export", "--format=folded", "spin.tprof")
