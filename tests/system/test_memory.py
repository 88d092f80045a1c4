"""--metric memory, and the finding that a process grows."""

import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import ROOT, TARGETS, Program, needs, needs_perf, wait_until_sampling
from harness.limits import cgroup_with
from harness.scripts import place_of

pytestmark = needs_perf
MB = 1_000_000
UNEXPLAINED = "[not explained]"


@pytest.fixture
def grow(build, start):
    return lambda mode, **settings: start(build("grower.c"), mode, **settings)


def memory(tprof, target, *options, seconds=1):
    return tprof.report("-p", target.pid, "-d", seconds, "--metric=memory", *options)


def anonymous_bytes(target):
    return 1024 * int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{target.pid}/status").read_text())[1])


def assert_three_to_one(report, target):
    more, less = (report.at(target.place(mark)) for mark in ("more", "less"))
    assert more + less > 85 and 55 < 100 * more / (more + less) < 92


@pytest.mark.parametrize("as_user", [False, True], ids=["own", "user"])
def test_lines_get_the_memory_that_stays(tprof, grow, as_user):
    target = grow("shares", as_user=as_user)
    before = anonymous_bytes(target)
    report = memory(tprof.as_user if as_user else tprof, target, seconds=2)
    assert_three_to_one(report, target)
    assert report.at(target.place("churn"), "bytes") < 300_000
    assert 0.6 < report["resident_growth_bytes"] / (anonymous_bytes(target) - before) < 1.05
    selves = sum(row["self_bytes"] for row in report["rows"])
    assert selves == pytest.approx(report["resident_growth_bytes"], abs=len(report["rows"]))


def test_too_many_faults_to_take_all_still_lead_to_the_line(tprof, grow):
    target = grow("race")
    report = memory(tprof, target, seconds=2)
    assert report.at(target.place("race")) > 4 * report.at(target.place("churn"))
    assert report.at(target.place("race")) > 50


def test_heap_stacks_and_files_are_told_apart(tprof, grow):
    target = grow("kinds")
    report = memory(tprof, target, seconds=1.5)
    for kind in "heap", "stack", "file":
        assert report.at(target.place(kind), f"{kind}_bytes") == report.at(target.place(kind), "bytes") > 0
    assert report.at(target.place("heap")) / report.at(target.place("file")) == pytest.approx(2, abs=0.4)
    assert report.at(target.place("zeros"), "heap_bytes") == 0


@pytest.mark.parametrize("mode, mark", [("huge", "huge"), ("threads", "serve"), ("crowd", "more")])
def test_memory_is_found_wherever_it_is_touched(tprof, grow, mode, mark):
    target = grow(mode)
    assert memory(tprof, target, seconds=2 if mode == "crowd" else 0.7).at(target.place(mark)) > 35


def test_memory_that_no_fault_brought_in_has_a_row(tprof, grow):
    report = memory(tprof, grow("populate"), seconds=0.7)
    assert report.of(UNEXPLAINED) > 90 and report["resident_growth_bytes"] > MB


def test_pages_that_are_copied_after_a_fork_are_no_gain(tprof, grow):
    assert memory(tprof, grow("rewrite"), seconds=0.7)["resident_growth_bytes"] < MB


def test_a_command_keeps_what_it_last_had(tprof, build):
    program = build("grower.c")
    report = tprof.report("--metric=memory", "--", "sh", "-c", f"exec {program} once")
    assert report.at(program.place("once"), "bytes") == pytest.approx(20 << 20, rel=0.25)


def test_commands_are_compared_run_for_run(tprof, build):
    program = build("grower.c")
    for name, delay in ("quick", 0), ("slow", 0.5):
        tprof.output(
            "record", "--metric=memory", "-o", name, "--", "sh", "-c", f"sleep {delay}; exec {program} once"
        )
    rows = tprof.json("diff", "--metric=memory", "--top=0", "quick", "slow")["rows"]
    [row] = [row for row in rows if place_of(row) == program.place("once")]
    assert row["change_bytes"] == pytest.approx(row["after_bytes"] - row["before_bytes"], abs=1)


def test_a_process_that_was_killed_is_explained_from_its_recording(tprof, grow):
    target = grow("shares")
    recorder = tprof.start("record", "-p", target.pid, "-o", "killed")
    wait_until_sampling(recorder)
    time.sleep(2)
    target.process.kill()
    assert recorder.wait() == 0
    assert "memory" in [finding["kind"] for finding in tprof.json("explain", "killed")["findings"]]


def test_without_perf_the_ticks_give_an_estimate(tprof, grow, build):
    target = grow("race")
    denied = tprof.under(build("without_perf.c"))
    report = memory(denied, target, seconds=2)
    assert report["estimated"] and report.at(target.place("race")) > 0
    assert report.at(target.place("race")) + report.at(target.place("churn")) > 90
    assert "A rough estimate" in denied.output("report", "-p", target.pid, "-d", 0.2, "--metric=memory")


def test_a_python_script_has_its_own_lines(tprof, start, folder):
    script = Path(shutil.copytree(TARGETS / "python", folder / "scripts"), "hoard.py")
    target = start("/usr/bin/python3", "-B", Program(script, script))
    report = memory(tprof, target, seconds=2)
    assert_three_to_one(report, target)
    assert report.at(target.place("scratch")) < 15


@pytest.fixture
def recording(tprof, grow):
    target = grow("shares")
    tprof.output("record", "-p", target.pid, "-d", 2, "--metric=memory", "-o", "leak.tprof")
    return target


@needs("go")
def test_a_recording_serves_every_use(tprof, recording, grow):
    report = tprof.report("leak.tprof", "--metric=memory")
    growth, more = report["resident_growth_bytes"], recording.place("more")
    assert_three_to_one(report, recording)
    assert tprof.report("leak.tprof").of("main") > 99 and "bytes" not in tprof.report("leak.tprof")["rows"][0]
    assert (
        0.2
        < tprof.report("leak.tprof", "--metric=memory", "--last=1")["resident_growth_bytes"] / growth
        < 0.8
    )
    assert tprof.report("leak.tprof", "leak.tprof", "--metric=memory")["resident_growth_bytes"] == 2 * growth
    assert tprof.report("leak.tprof", "--metric=memory", "--view=tree")["rows"][0]["bytes"] > 0.85 * growth
    assert tprof.report("leak.tprof", "--metric=memory", "--view=threads")["rows"][0]["bytes"] == growth

    tprof.output("export", "--metric=memory", "-o", "heap.pb.gz", "leak.tprof")
    pprof = ["go", "tool", "pprof", "-symbolize=none", "-top", "-unit=B", "-inuse_space", "heap.pb.gz"]
    assert f"of {growth}B total" in subprocess.check_output(pprof, cwd=tprof.folder, env=tprof.env, text=True)
    assert tprof.report("heap.pb.gz").at(more, "bytes") == report.at(more, "bytes")

    finding = next(
        each for each in tprof.json("explain", "leak.tprof")["findings"] if each["kind"] == "memory"
    )
    assert place_of(finding["steps"][0]["frames"][0]) == more

    tprof.output("record", "-p", grow("churn").pid, "-d", 0.5, "--metric=memory", "-o", "fixed.tprof")
    rows = tprof.json("diff", "--metric=memory", "--top=0", "leak.tprof", "fixed.tprof")["rows"]
    assert [row["change_bytes"] for row in rows if place_of(row) == more] == [-report.at(more, "bytes")]
    assert tprof.run("diff", "--metric=memory", "--fail-above=50", "leak.tprof", "leak.tprof").returncode == 0


def test_a_recording_of_time_alone_says_so(tprof):
    tprof.refuses(
        1, "record it with --metric memory", "report", "--metric=memory", ROOT / "tests/data/version1.tprof"
    )


def growth_in(tprof, target, seconds=2):
    findings = tprof.json("explain", "-p", target.pid, "-d", seconds)["findings"]
    return [finding for finding in findings if finding["kind"] == "memory"]


def test_explain_has_the_rate_the_line_and_the_limit(tprof, grow):
    target = grow("shares")
    limit = str(4000 * MB)
    with cgroup_with(target, "memory", ("memory.limit_in_bytes", limit, "-1"), ("memory.max", limit, "max")):
        before = target.tallies()
        [finding] = growth_in(tprof, target, 3)
        kept = (target.tallies() - before).total()
    assert place_of(finding["steps"][0]["frames"][0]) == target.place("more")
    assert finding["bytes_per_second"] == pytest.approx(kept / 3, rel=0.35)
    number, unit = re.search(r"limit of 4.0 GB in (\d+) (s|min)", finding["text"]).groups()
    assert int(number) * (60 if unit == "min" else 1) == pytest.approx(
        4000 * MB / finding["bytes_per_second"], rel=0.3
    )


@pytest.mark.parametrize("mode", ["warm", "churn"])
def test_explain_is_quiet_about_warming_up_and_churning(tprof, grow, mode):
    assert not growth_in(tprof, grow(mode))


def test_the_screen_tells_of_growth_and_a_key_shows_where(tprof, grow):
    target = grow("shares")
    screen = tprof.screen("-p", target.pid, columns=80, rows=24)
    screen.wait_for(r"R shows where")
    screen.keys("R")
    screen.wait_for(rf"\d MB +heap .*shares +{target.place('more')}")
    screen.wait_for(r"s from \d.\d s on")
    screen.wait_for(rf"first\s+touched\s+at\s+{target.place('more')}")
    screen.keys(*"2345678", "1", "Enter", "BSpace", "c", "v", "a", "1", "R")
    screen.wait_for(r"wall time")


def test_nothing_is_watched_unless_it_is_asked_for(tprof, grow):
    profiler = tprof.start("report", "-p", grow("shares").pid, "-d", 1)
    names = set()
    while profiler.poll() is None:
        names.update(subprocess.getoutput(f"cat /proc/{profiler.pid}/task/*/comm").splitlines())
    assert "tprof sampler" in names and "tprof faults" not in names
