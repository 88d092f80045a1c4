"""Erlang programs. The tests run on each `erl` in $TPROF_ERLANGS, or else on the system's."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import TARGETS, Program, needs, wait_for
from harness.scripts import name_of_installation, place_of, stacks_of

ERLANGS = os.environ.get("TPROF_ERLANGS", "erl").split()

pytestmark = needs("erlc", *ERLANGS)


@pytest.fixture(scope="session")
def shop(scratch):
    folder = scratch / "erlang"
    folder.mkdir()
    source = Path(shutil.copy(TARGETS / "shop/shop.erl", folder))
    subprocess.run(["erlc", source], cwd=folder, env={**os.environ, "HOME": str(folder)}, check=True)
    return Program(folder, source)


@pytest.fixture(params=ERLANGS, ids=name_of_installation)
def run(request, shop, start, folder):
    def run_shop(function, **settings):
        command = request.param, "+S1", "-noshell", "-pa", shop, "-s", "shop", function
        return start(*command, env={"HOME": str(folder)}, cwd=shop.path, **settings)

    return run_shop


CALLERS = {
    "shop:first/1": "rally",
    "shop:second/1": "first",
    "shop:third/1": "second",
    "shop:left/2": "other",
    "shop:right/1": "left",
}


def test_brief_calls_have_no_impossible_stack_for_an_ordinary_user(run, tprof):
    target = run("rally", as_user=True)
    report = tprof.as_user.report(
        "-p", target.pid, "-d", 0.7, "-F", 4000, "--threads=*1_scheduler,erts_sched_1", "--view=stacks"
    )
    assert report.complete_percent > 97
    met = set()
    for frames in stacks_of(report):
        for callee, caller in zip(frames, frames[1:]):
            if callee["function"] in CALLERS and caller["function"] != "[jit]":
                assert place_of(caller) == target.place(CALLERS[callee["function"]]), list(
                    map(place_of, frames)
                )
                met.add(callee["function"])
    assert met == set(CALLERS)


def test_a_built_in_function_lies_below_its_line(run, tprof, engine):
    target = run("hash")
    tprof.output(
        "record", "-p", target.pid, "-d", 0.7, "--engine", engine, "--with-source", "-o", "hash.tprof"
    )
    report = tprof.report("hash.tprof", "--metric=cpu", "--focus=*phash2*")
    assert report.at(target.place("hash")) > 95
    assert tprof.report("hash.tprof", "--metric=cpu", "--frames=script").of("[GC]") > 0
    assert "Sum = erlang:phash2" in tprof.output(
        "report", "hash.tprof", "--view=source", "--function=shop:hash/1"
    )


@pytest.mark.parametrize("rate", [1000, 25])
def test_a_module_that_takes_the_place_of_another_has_its_own_names(run, tprof, rate):
    target = run("reload")
    met = set()
    report = tprof.report("-p", target.pid, "-d", 1.5, "-F", rate, "--metric=cpu", "--view=stacks")
    for frames in stacks_of(report):
        name = frames[0]["function"].split(":")[0]
        if name in ("north", "south") and len(frames) > 1:
            assert place_of(frames[1]) == target.place(name)
            met.add(name)
    assert met == {"north", "south"}


def test_a_dump_does_not_follow_a_recursion_of_millions_to_its_end(run, tprof):
    target = run("plunge")

    def runner():
        threads = tprof.json("dump", "-p", target.pid)["threads"]
        return [
            each for each in threads if any("count_down" in frame["function"] for frame in each["frames"])
        ]

    [thread] = wait_for(runner, "the bottom of the recursion")
    assert [frame["function"] for frame in thread["frames"]] == ["shop:count_down/1", "shop:plunge/1"]
    assert thread["cut"]
