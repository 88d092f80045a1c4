"""Recordings of real processes: whole, killed, streamed, merged and compared."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import time

import pytest

from harness import ROOT, TARGETS, needs, needs_perf, wait_for

RECORDING = ROOT / "tests" / "data" / "version1.tprof"

VIEWS = {
    "lines": [],
    "functions": [],
    "stacks": [],
    "tree": [],
    "threads": [],
    "waits": [],
    "snapshots": [],
    "callers": ["--function=digest"],
    "instructions": ["--function=keep_books"],
    "paths": ["--function=classify"],
}


def gist(view, report):
    """What two runs of recorded.c must agree on."""
    rows = report["rows"]
    if view == "threads":
        return sorted(row["tid"] for row in rows)
    if view == "paths":
        return sorted(row["lines"] for row in rows)
    if view == "instructions":
        return [(row["address"], row["text"], row["line"]) for row in rows]
    if view == "waits":
        return next(
            (row["syscall"], row["function"], row["line"]) for row in rows if row["object"] == "ledger"
        )
    if view in ("stacks", "snapshots"):
        return next(
            [(frame["function"], frame["module"]) for frame in row["frames"][:2]]
            for row in rows
            if row["frames"][0]["function"] == "digest"
        )
    return {(row["function"], row["file"]) for row in rows if row["function"] in ("digest", "keep_books")}


@pytest.fixture
def disposable(build, folder):
    """recorded.c and its program, in a folder that the test may delete."""
    home = folder / "program"
    home.mkdir()
    return build(shutil.copy(TARGETS / "recorded.c", home), "-O0")


def seconds_in(tprof, path):
    done = tprof.run("report", "--format=json", path)
    return json.loads(done.stdout)["seconds"] if done.returncode == 0 else 0


def test_every_view_works_when_the_program_is_gone(disposable, start, tprof):
    def gists(*source):
        return {view: gist(view, tprof.report(*source, "--view", view, *VIEWS[view])) for view in VIEWS}

    target = start(disposable)
    live = gists("-p", target.pid, "-d0.5")
    tracing = ["--paths=classify"] if "paths" in VIEWS else []
    tprof.output("record", "-o", "run", "-p", target.pid, "-d1", *tracing)
    target.close()
    disposable.path.unlink()
    disposable.source.unlink()
    assert all(live.values()) and gists("run") == live


@needs_perf
def test_call_counts_are_recorded_and_merge(build, tprof):
    counting = ["--count=crunch", "--", build("phases.c"), 150]
    live = tprof.report("--view=calls", *counting)
    tprof.output("record", "-o", "run", *counting)
    merged = tprof.report("--view=calls", "run", "run")
    for report, calls in (
        (live, 150),
        (tprof.report("--view=calls", "run"), 150),
        (merged, 300),
    ):
        assert [(row["function"], row["calls"]) for row in report["rows"]] == [("crunch", calls)]


def test_the_numbers_are_true(build, start, tprof):
    target = start(build("phases.c"))
    since = target.tallies()
    tprof.output("record", "-o", "run", "-p", target.pid, "-d2")
    report = tprof.report("run")
    assert report["seconds"] == pytest.approx(2, abs=0.3)
    for mark, percent in target.true_percents(since).items():
        assert report.at(target.place(mark)) == pytest.approx(percent, abs=12)
    assert tprof.run("report", "run").stderr == ""
    assert (tprof.folder / "run").stat().st_size < 20_000 + 16 * report["samples"]


def test_sources_and_values_are_kept_only_on_request(disposable, start, tprof):
    target = start(disposable)
    tprof.output("record", "-o", "bare", "-p", target.pid, "-d0.5")
    tprof.output(
        "record", "-o", "full", "-p", target.pid, "-d1", "--with-source", "--with-values", "--engine=ptrace"
    )
    place = target.place("digesting")
    disposable.source.unlink()
    assert "hunter2" in tprof.output("report", "--view=snapshots", "full")
    assert "hunter2" not in tprof.output("report", "--view=snapshots", "bare")
    for name, wanted in ("full", r"password\[turn % 4\]"), ("bare", "--source-map"):
        screen = tprof.screen("open", name, "--filter", place)
        screen.wait_for(wanted)


def test_w_saves_what_the_screen_has(tprof):
    screen = tprof.screen("open", RECORDING)
    screen.wait_for("server.c:")
    screen.keys("w", "C-u")
    screen.type("copy\r")
    screen.wait_for(r"(?i)(wrote|saved|written).*copy|copy.*(saved|written)")
    for view in "lines", "waits", "threads", "calls":
        assert tprof.report("--view", view, "copy") == tprof.report("--view", view, RECORDING)


def test_progress_shows_on_a_terminal(build, start, tprof):
    screen = tprof.screen("record", "-o", "run", "-p", start(build("phases.c")).pid)
    screen.wait_for(r"[1-9][\d,]* samples")
    screen.keys("C-c")
    assert screen.wait_for_exit() == 0
    assert tprof.run("report", "run").stderr == ""


def test_progress_is_not_written_over_a_commands_output(tprof):
    screen = tprof.screen("record", "-o", "run.%%", "--", "sh", "-c", "sleep 0.6; echo done")
    screen.wait_for(r"^done\ntprof: recorded .* tprof open run\.%$")


def test_a_command_that_outlasts_the_sampling_is_said_to_be_waited_for(tprof):
    tprof.screen("record", "-o", "run", "-d", 0.1, "--", "sleep", 100).wait_for("waiting for sleep to end")


def test_values_are_for_the_owner_alone(tprof, folder):
    (folder / "run").touch(0o644)
    tprof.output("record", "--with-values", "-o", "run", "--", "true")
    assert (folder / "run").stat().st_mode & 0o077 == 0


def test_merging_keeps_the_loss_and_rate_of_whole_runs(build, tprof):
    tprof.output(
        "record",
        "-o",
        "run",
        "--",
        "timeout",
        "--preserve-status",
        "1",
        "sh",
        "-c",
        "trap 'exit 0' TERM; while :; do :; done",
    )
    once, twice = tprof.report("run"), tprof.report("run", "run")
    assert twice["samples"] == 2 * once["samples"]
    for fact in "loss_percent", "late_percent", "rate_hz":
        assert twice[fact] == once[fact]
    assert "ends at" in tprof.output("report", "--from=10", "run")


def test_a_killed_recorder_leaves_what_it_had(build, start, tprof):
    target = start(build("phases.c"))
    recorder = tprof.start("record", "-o", "run", "-p", target.pid)
    wait_for(lambda: seconds_in(tprof, "run") > 1, "a second of recording")
    recorder.kill()
    recorder.wait()
    done = tprof.run("report", "run")
    assert done.returncode == 0 and "run is cut short" in done.stderr
    assert tprof.report("run").at(target.place("heavy")) > 30
    target.assert_runs_on("rounds")


def test_a_full_disk_is_an_error_that_keeps_what_was_written(build, start, tprof):
    target = start(build("phases.c"))
    tprof.refuses(1, "/dev/full: No space", "record", "-o", "/dev/full", "-p", target.pid)
    limited = tprof.under("prlimit", "--fsize=16000")
    limited.refuses(
        1, "cannot write.* run: File too large", "record", "-o", "run", "-p", target.pid, timeout=120
    )
    assert tprof.report("run").at(target.place("heavy")) > 30
    target.assert_runs_on("rounds")


def test_a_failed_start_changes_nothing(tprof, folder):
    (folder / "earlier").write_text("precious")
    for output in "earlier", "new", "new.%p":
        assert tprof.run("record", "-o", output, "--", "./no-such-program").returncode != 0
        tprof.refuses(1, "4194305", "record", "-o", output, "-p", 4194305)
    assert (folder / "earlier").read_text() == "precious" and not list(folder.glob("new*"))


@pytest.mark.parametrize("output", ["missing/run", "missing/run.%p", "."])
def test_a_bad_path_is_refused_before_the_command_starts(tprof, folder, output):
    tprof.refuses(1, "cannot write", "record", "-o", output, "--", "touch", "started")
    assert not (folder / "started").exists()


def test_a_closed_pipe_ends_the_recorder(build, start, tprof):
    target = start(build("phases.c"))
    recorder = tprof.start("record", "-o", "-", "-p", target.pid, text=False)
    assert recorder.stdout.read(6) == b"\x89TPROF"
    recorder.stdout.close()
    wait_for(lambda: recorder.poll() is not None, "the recorder's end")
    target.assert_runs_on("rounds")


def test_a_stream_is_a_live_session(build, start, tprof):
    target = start(build("phases.c"))
    record, browse = tprof.command("record", "-o", "-", "-p", target.pid), tprof.command("open", "-")
    screen = tprof.terminal(["sh", "-c", f"{shlex.join(record)} | {shlex.join(browse)}"])
    screen.wait_for(target.place("crunching"))

    def samples():
        return screen.wait_for(r"([\d,]+) samples")[1]

    first = samples()
    wait_for(lambda: samples() != first, "more samples")
    screen.keys("q")
    assert screen.wait_for_exit() == 0
    target.assert_runs_on("rounds")


@needs("mpirun")
def test_each_rank_has_a_file_and_they_merge(build, tprof, folder):
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-np", 3]
    program = build("phases.c")
    tprof.under(*launcher).output("record", "-o", "rank.%h.%p", "--", program, 200)
    files = sorted(folder.glob(f"rank.{socket.gethostname()}.*"))
    pids = [int(file.suffix[1:]) for file in files]
    threads = tprof.report("--view=threads", *files)["rows"]
    assert len(pids) == 3 and sorted(row["pid"] for row in threads) == sorted(pids)
    apart, merged = [tprof.report(file) for file in files], tprof.report(*files)
    assert merged["samples"] == sum(report["samples"] for report in apart)
    assert merged["seconds"] < sum(report["seconds"] for report in apart)
    assert merged.at(program.place("heavy"), "cpu_seconds") == pytest.approx(
        sum(report.at(program.place("heavy"), "cpu_seconds") for report in apart), abs=0.01
    )


def test_diff_finds_a_fix_though_its_lines_have_moved(build, tprof, folder):
    fixed = folder / "phases.c"
    fixed.write_text("\n\n\n" + (TARGETS / "phases.c").read_text().replace("spin_us(3100)", "spin_us(100)"))
    after = build(fixed)
    tprof.output("record", "-o", "before", "--", build("phases.c"), 400)
    tprof.output("record", "-o", "after", "--", after, 900)
    rows = tprof.json("diff", "--top=0", "before", "after")["rows"]
    rows = [row for row in rows if row["after_percent"]]  # the others have the old file's numbers
    (row,) = [row for row in rows if row["function"] == "main" and row["line"] == after.line("heavy")]
    assert row["significant"] and 0 < row["after_percent"] < row["before_percent"] - 10
    tprof.screen("diff", "before", "after").wait_for(rf"-.* crunch( \+1)? +{after.place('crunching')}")
    assert tprof.run("diff", "--fail-above=10", "after", "before").returncode == 1
    assert tprof.run("diff", "--fail-above=0", "after", "after").returncode == 0


def test_diff_shows_no_new_source_at_an_old_number(build, tprof, folder):
    source = folder / "steps.c"
    text = "#include <unistd.h>\nint main(void)\n{\n    usleep(200000);\n    return 0;\n}\n"
    for name, code in ("before", text), (
        "after",
        text.replace("main", "renamed") + "int main() { return renamed(); }",
    ):
        source.write_text(code)
        subprocess.run(["gcc", "-g", "-O0", source, "-o", folder / "steps"], check=True)
        tprof.output("record", "-o", name, "--", "./steps")
    os.utime(source, (time.time() + 60,) * 2)
    screen = tprof.screen("diff", "--filter=main", "--hide-libraries", "before", "after")
    screen.keys("/", "steps.c:4", "Enter")
    screen.wait_for("steps.c has changed since the first profile")
    assert "usleep(200000)" not in screen.text()
