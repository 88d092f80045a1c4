"""Stalls, and the recorder that waits for one."""

import signal
from datetime import datetime, timezone

import pytest
from harness import wait_for, wait_until_sampling


@pytest.fixture
def hiccups(build, start):
    return lambda turns: start(build("troubles.c"), "hiccups", turns)


def long_stalls(report):
    return [row for row in report["rows"] if row["seconds"] > 0.38]


def test_stalls_are_listed_with_their_time_and_line(tprof, hiccups, engine):
    target = hiccups(100)
    began, before = datetime.now(timezone.utc), target.tallies()["hiccups"]
    tprof.under("env", "TZ=XYZ-5:30").output(
        "record", "-o", "run", "--engine", engine, "-d", 3, "-p", target.pid
    )
    count = target.tallies()["hiccups"] - before
    stalls = long_stalls(tprof.under("env", "TZ=XYZ-5:30").report("--view=stalls", "run"))
    assert max(count - 2, 1) <= len(stalls) <= count
    for stall in stalls:
        assert stall["time"].endswith("+05:30") and stall["tid"] == target.pid
        assert began < datetime.fromisoformat(stall["time"]) < datetime.now(timezone.utc)
        assert [frame["line"] for frame in stall["frames"]] == [target.line("hiccup")]
    [finding] = [found for found in tprof.json("explain", "run")["findings"] if found["kind"] == "stall"]
    assert target.place("hiccup") in finding["text"]

    screen = tprof.screen("open", "run", columns=80, rows=24)
    screen.keys("8")
    screen.wait_for(rf"\d\d:\d\d:\d\d\.\d\d\d +0\.\d+ .*{target.place('hiccup')}")
    screen.keys("Enter")
    screen.wait_for(r"(?s)0\.\d+ s from .*stacks of the stall at.* (9\d|100)\.\d .*clock_nanosleep")


def test_a_recorder_keeps_the_whole_stall_that_ends_it(tprof, hiccups):
    target = hiccups(400)
    tprof.output("record", "-o", "run", "--keep=200ms", "--until-stall=380ms", "-p", target.pid)
    report = tprof.report("--view=stalls", "run")
    assert len(long_stalls(report)) == 1 and 0.4 < report["seconds"] < 1.5
    assert (datetime.now(timezone.utc) - datetime.fromisoformat(report["rows"][0]["time"])).seconds < 5


def test_a_recorder_says_if_no_stall_came(tprof, hiccups):
    done = tprof.run(
        "record", "-o", "run", "--keep=300ms", "--until-stall=9", "-d", 1, "-p", hiccups(10**6).pid
    )
    assert done.returncode == 0 and "no stall of 9 s" in done.stderr
    report = tprof.report("--view=threads", "run")
    assert report["seconds"] == pytest.approx(0.3, abs=0.001)
    assert report["rows"][0]["seconds"] == pytest.approx(0.3, abs=0.06)


def test_a_signal_writes_what_is_kept_and_nothing_is_written_over(tprof, hiccups, folder):
    recorder = tprof.start("record", "-o", "run", "--keep=5", "-p", hiccups(10**6).pid)
    wait_until_sampling(recorder)
    assert (folder / "run").stat().st_size == 0
    for _ in range(2):
        recorder.send_signal(signal.SIGUSR1)
        assert recorder.stderr.readline() == "tprof: wrote run\n"
    wait_for(lambda: tprof.run("report", "run").returncode == 0)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    first, second, last = (tprof.report(name)["seconds"] for name in ("run.1", "run.2", "run"))
    assert first <= second <= last and last > 0


def test_keep_refuses_what_it_cannot_keep(tprof):
    tprof.refuses(2, "keeps only samples", "record", "-o", "run", "--keep=1", "--with-values", "--", "true")


def test_a_fix_in_a_server_is_no_regression(tprof, build, start):
    for name, amount in ("slow", 6000), ("fast", 100):
        target = start(build("troubles.c"), "pool", amount)
        tprof.output("record", "-o", name, "-d", 1.5, "-p", target.pid)
        target.close()
    options = "diff", "--focus=clerk", "--metric=cpu"
    first = tprof.json(*options, "slow", "fast")["rows"][0]
    assert first["line"] == target.line("heavy") and -0.5 < first["change_seconds"] < -0.15
    assert tprof.run(*options, "--fail-above=5", "slow", "fast").returncode == 0
    assert tprof.run(*options, "--fail-above=5", "fast", "slow").returncode == 1
