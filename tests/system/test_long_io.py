"""A stop breaks into a long read or write as a signal does, which some programs lose data by."""

import os

import pytest
from harness import needs_root

WARNING = "come back short"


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


@needs_root
def test_the_writer_of_a_pipeline_is_never_stopped_where_perf_is_allowed(build, start, tprof):
    target = start(build("bulk.c"), "pipe")
    text = tprof.output("report", "-p", target.pid, "-d", 1, "--top=0")
    assert "main" in text and WARNING not in text
    assert target.tallies()["short_calls"] == 0


def test_a_write_that_was_cut_is_owned_up_to(build, start, tprof):
    target = start(build("bulk.c"), "pipe")
    text = tprof.output("report", "-p", target.pid, "-d", 1, "--engine=ptrace")
    assert target.tallies()["short_calls"] > 0 and f"process {target.pid} {WARNING}" in text
