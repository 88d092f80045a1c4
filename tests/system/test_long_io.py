"""A stop breaks into a long read or write as a signal does, which some programs lose data by."""

import os
import subprocess

import pytest

PYTHON = ["/usr/bin/python3", "-Sc"]


@pytest.mark.parametrize("source", ["/dev/zero", "/dev/urandom", "getrandom"])
def test_a_read_of_zeros_or_random_bytes_stays_whole(build, start, tprof, engine, source):
    target = start(build("bulk.c"), source)
    since = target.tallies()
    report = tprof.report("-p", target.pid, "-d", 0.7, "--engine", engine, "--view=functions")
    growth = target.tallies() - since
    assert growth["short_calls"] == 0 and growth["calls"] > 10
    assert report.of("main") > 95


def test_dd_copies_all_that_it_was_told_to(tprof, folder):
    tprof.as_user.output("report", "--", "dd", "if=/dev/urandom", "of=key", "bs=1M", "count=30")
    assert os.stat(folder / "key").st_size == 30 << 20


def test_the_writer_of_a_pipeline_loses_nothing(build, start, tprof, engine):
    target = start(build("bulk.c"), "pipe")
    report = tprof.report("-p", target.pid, "-d", 0.5, "--engine", engine, "--view=functions")
    assert report.of("main") > 0 and target.tallies()["short_calls"] == 0


def test_the_work_after_one_long_read_is_its_own(tprof):
    script = """import os, time
os.urandom(40 << 20)
for _ in range(6): sum(range(5_000_000))
time.sleep(0.3)"""
    report = tprof.report("--engine=ptrace", "--view=functions", "--frames=native", "--", *PYTHON, script)
    assert report.of("builtin_sum", "cpu_seconds") > 0.05 < report.of("os_urandom", "cpu_seconds")
    assert report.of("time_sleep", "wait_seconds") == pytest.approx(0.3, abs=0.1)


def test_a_read_that_gets_little_of_a_processor_ends(build, start, tprof):
    script = 'while :; do :; done & exec nice -n 15 "$0" /dev/urandom'
    target = start("taskset", "-c", 0, "sh", "-c", script, build("bulk.c", "-DBLOCK_MB=4"))
    since = target.tallies()
    tprof.output("report", "-p", target.pid, "-d", 3, "--engine=ptrace")
    growth = target.tallies() - since
    assert growth["calls"] >= 2 and growth["short_calls"] == 0


def test_a_dump_finds_a_long_read_running_and_leaves_it_whole(build, start, tprof):
    target = start(build("bulk.c"), "/dev/urandom")
    dump = tprof.json("dump", "-p", target.pid)
    assert [thread["state"] for thread in dump["threads"] if thread["tid"] == target.pid] == ["running"]
    assert not dump["loops"] and target.tallies()["short_calls"] == 0


def test_a_loop_is_found_in_a_pipeline_that_once_read_much(start, tprof):
    script = "open('/dev/zero', 'rb').read(50 << 20); print(flush=True)\nwhile True: pass"
    target = start(*PYTHON, script, stdout=subprocess.PIPE)
    target.process.stdout.readline()
    assert [loop["tid"] for loop in tprof.json("dump", "-p", target.pid)["loops"]] == [target.pid]
