"""The /proc of containers and of older kernels, which lacks some files and makes others up."""

import re

import pytest
from harness import wait_for
from harness.tracing import assert_unharmed, turns


@pytest.fixture
def lacking(tprof, build):
    """lacking("schedstat") is a tprof whose /proc has no such file; see other_proc.c."""

    def tprof_lacking(names):
        return tprof.under(
            LD_PRELOAD=build("other_proc.c", "-shared", "-fPIC"),
            PROC_LACKS=names,
            ASAN_OPTIONS=tprof.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        )

    return tprof_lacking


@pytest.mark.parametrize("names", ["true_loadavg", "true_loadavg ns_last_pid"])
def test_children_are_followed_whatever_loadavg_says(lacking, build, names):
    program = build("phases.c")
    report = lacking(names).report("--", "sh", "-c", f"sleep 0.02; sh -c '{program} 40; :'; :")
    assert report.at(program.place("heavy"), "seconds") > 0.05


def test_shares_are_true_without_schedstat(lacking, build, start, engine):
    target = start(build("phases.c"))
    since = target.tallies()
    report = lacking("schedstat").report("-p", target.pid, "-d", 0.5, "-F", 1000, "--engine", engine)
    truth = target.true_percents(since)
    assert {mark: report.at(target.place(mark)) for mark in truth} == pytest.approx(truth, abs=15)
    assert_unharmed(target, "rounds")


def test_sleepers_are_read_without_schedstat_and_the_header_says_so(lacking, build, start):
    target = start(build("workers.c"), 0, 0, 3)
    target.wait_until_asleep(4)
    before = turns(target.pid)
    report = lacking("schedstat").report("-p", target.pid, "-d", 0.1, "--view=waits", "--threads=all")
    assert report.at(target.place("dormant")) == pytest.approx(100)
    assert turns(target.pid) == before
    assert "no schedstat" in lacking("schedstat").output("report", "-p", target.pid, "-d", 0.02)


def test_a_deadlock_is_found_without_schedstat(lacking, build, start):
    target = start(build("knots.c"), "ring")
    target.wait_until_asleep(2)
    assert lacking("schedstat").output("explain", "-p", target.pid, "-d", 0.2).startswith("Deadlock")


def test_nothing_is_sampled_or_started_without_the_syscall_file(lacking, start, folder):
    as_under_gvisor = lacking("schedstat syscall")
    as_under_gvisor.refuses(1, "no syscall file.*gVisor", "report", "-p", start("sleep", 60).pid)
    as_under_gvisor.refuses(1, "no syscall file.*gVisor", "report", "--", "touch", "ran")
    assert not (folder / "ran").exists()


def test_the_holder_of_a_file_lock_is_found_without_an_inode_in_fdinfo(lacking, build, start):
    target = start(build("waiters.c"))
    wait_for(lambda: set(target.states().values()) == {"S"}, "all threads to wait")
    threads = lacking("ino").json("dump", "-p", target.pid)["threads"]
    owners = [thread["waiting_for"]["owner"] for thread in threads if thread["name"] in ("flock", "range")]
    assert owners == [target.tallies()["child"]] * 2


@pytest.mark.parametrize(
    "names, finding",
    [
        ("schedstat", "limited +sleepers +/proc has no schedstat"),
        ("true_schedstat", "limited +sleepers +/proc has no schedstat"),
        ("true_loadavg ns_last_pid", "limited +children +neither /proc/loadavg"),
        ("ino", "limited +file locks +fdinfo has no inode"),
        ("syscall", "no +attaching +/proc does not tell"),
    ],
)
def test_doctor_names_what_is_lacking(lacking, names, finding):
    assert re.search(f"^{finding}", lacking(names).output("doctor"), re.M)
