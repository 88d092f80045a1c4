"""Whole stacks with the right lines, whatever the process does meanwhile, and in its children."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import needs, needs_root, wait_for


def profile(tprof, target, engine, *options):
    report = tprof.report("-p", target.pid, "-d", 0.5, "--engine", engine, *options)
    target.assert_runs_on("turns")
    return report


def in_turns(report, target, field="percent"):
    return report.at(target.place("computing"), field) + report.at(target.place("asleep"), field)


@pytest.mark.parametrize(
    "way, through",
    [
        ("main_exits", None),
        ("handler", "raise"),
        ("alternate_stack", "raise"),
        ("signal_flood", None),
        ("fibers", None),
        ("large_frames", "wide"),
        ("varying_frames", "alloca"),
        ("remapped_text", None),
    ],
)
def test_stacks_are_whole(build, start, tprof, engine, way, through):
    target = start(build("contortions.c"), way)
    report = profile(tprof, target, engine)
    assert report.complete_percent > 98
    assert in_turns(report, target) > 95
    assert not through or report.at(target.place(through)) > 97


@pytest.mark.parametrize("depth, complete_percent", [(16000, 100), (17000, 0)])
def test_a_stack_beyond_the_limit_keeps_its_innermost_frames(build, start, tprof, depth, complete_percent):
    target = start(build("contortions.c"), "deep", depth)
    report = profile(tprof, target, "auto")
    assert report.complete_percent == pytest.approx(complete_percent, abs=5)
    assert in_turns(report, target) > 90


@needs("musl-gcc")
def test_a_signal_handler_in_musl(build, start, tprof):
    target = start(build("contortions.c", "-static", cc="musl-gcc"), "alternate_stack")
    assert profile(tprof, target, "auto").at(target.place("raise")) > 97


@pytest.mark.parametrize("way", ["execs", "execs_from_thread"])
@pytest.mark.parametrize("flags", [(), ("-no-pie",)], ids=["moves", "stays"])
def test_exec(build, start, tprof, engine, way, flags):
    target = start(build("contortions.c", *flags), way)
    lives = target.tallies()["ready"]
    report = profile(tprof, target, engine, "--threads=all")
    assert target.tallies()["ready"] > lives
    assert report.complete_percent > 85
    # One thread at a time takes turns, and all but a little of the running is theirs.
    assert 0.4 < in_turns(report, target, "seconds") < 0.52
    assert in_turns(report, target, "cpu_seconds") > 0.85 * sum(
        row["self_cpu_seconds"] for row in report["rows"]
    )


def test_short_threads(build, start, tprof, engine):
    target = start(build("contortions.c"), "short_threads")
    report = profile(tprof, target, engine, "--threads=all")
    assert report.of("do_little") > 0 and report.of("short_threads") > 0
    assert report["threads"] > 10


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_another_library_at_the_same_address(build, start, tprof, engine, build_id):
    flags = "-shared", "-fPIC", f"-Wl,--build-id={build_id}"
    libraries = [build("plugin.c", *flags, f"-DNAME={name}") for name in ("alpha", "bravo")]
    target = start(build("contortions.c"), "plugins", *libraries)
    report = profile(tprof, target, engine)
    assert report.complete_percent > 95
    assert report.of("alpha") > 25 and report.of("bravo") > 25


def test_a_sleeper_with_frame_pointers_needs_no_stop(build, start, tprof):
    target = start(build("contortions.c", "-O0"), "blocked_write")
    target.wait_until_asleep()
    turns = Path(f"/proc/{target.pid}/schedstat").read_text()
    [stack] = tprof.report("-p", target.pid, "-d", 0.1, "--view=stacks")["rows"]
    assert [frame["function"] for frame in stack["frames"][1:4]] == ["fill_a_pipe", "blocked_write", "main"]
    assert not stack["cut"] and Path(f"/proc/{target.pid}/schedstat").read_text() == turns


def test_a_parent_in_vfork(build, start, tprof, engine):
    target = start(build("contortions.c"), "vforks")
    report = profile(tprof, target, engine)
    assert report.complete_percent > 98 and report.at(target.place("vfork")) > 60


def test_a_parent_in_posix_spawn(build, start, tprof, engine):
    target = start(build("contortions.c"), "spawns")
    report = profile(tprof, target, engine)
    assert report.complete_percent > 98 and report.of("spawns") > 97


@needs("gdb")
def test_sleepers_are_read_although_a_debugger_is_attached(build, start, tprof):
    target = start(build("contortions.c", "-O0"), "handler")
    start("gdb", "-q", "-nx", "-batch", "-p", target.pid, "-ex", "continue", stdout=subprocess.DEVNULL)
    wait_for(lambda: "TracerPid:\t0" not in Path(f"/proc/{target.pid}/status").read_text(), "gdb")
    target.assert_runs_on("turns")
    report = tprof.report("-p", target.pid, "-d", 0.5, "--engine=ptrace")
    assert report.at(target.place("asleep")) > 0 and report.at(target.place("raise")) > 0


def test_children_are_sampled_on_request(build, start, tprof, engine):
    target = start(build("contortions.c"), "forks_a_worker")
    assert profile(tprof, target, engine).at(target.place("child")) == 0
    report = profile(tprof, target, engine, "--children")
    assert report.at(target.place("child")) == pytest.approx(50, abs=5)
    assert in_turns(report, target) == pytest.approx(50, abs=5)


def test_several_processes_at_once(build, start, tprof):
    first, second = start(build("contortions.c"), "handler"), start(build("layers.c"))
    report = tprof.report("-p", first.pid, "-p", second.pid, "-d", 0.5)
    assert report.at(first.place("raise")) == pytest.approx(50, abs=3)
    assert report.at(second.place("cold")) == pytest.approx(50, abs=3)


def test_rows_are_grouped_by_executable(build, start, tprof):
    first, second = start(build("contortions.c"), "handler"), start(build("layers.c"))
    rows = tprof.report("-p", first.pid, "-p", second.pid, "-d", 0.3, "--view=executables")["rows"]
    assert [row["percent"] for row in rows] == pytest.approx([50, 50], abs=5)


def test_short_children_whose_files_vanish(build, tprof):
    program = build("layers.c")
    script = f"for n in $(seq 25); do cp {program} $n; timeout 0.04 ./$n; rm $n; done"
    report = tprof.under("prlimit", "--nofile=160").report("--parked=hide", "--", "sh", "-c", script)
    assert report.at(program.place("cold")) > 3


@needs_root
def test_a_setuid_child_keeps_its_privilege(tprof, folder):
    program = folder / "id"
    subprocess.run(["install", "-m", "4755", "/usr/bin/id", program], check=True)
    if os.statvfs(folder).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder ignores setuid")
    script = f"for n in $(seq 100); do {program} -u; done > users"
    tprof.as_user.report("--", "sh", "-c", script)
    assert (folder / "users").read_text().split() == ["0"] * 100
