"""Each command, and how its options reach the result."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, wait_for, wait_until_sampling

STACKS = "main;load;read 5000\nmain;load 1000\nmain;draw 3000\nmain;save 1000\n"


@pytest.fixture
def stacks(folder):
    (folder / "stacks").write_text(STACKS)
    return "stacks"


def functions(tprof, *arguments):
    rows = tprof.json("report", "--view=functions", *arguments)["rows"]
    return [(row["function"], round(row["percent"])) for row in rows]


def test_version(tprof):
    assert re.fullmatch(r"tprof \d+\.\d+\.\d+\n", tprof.output("--version"))


def test_help_is_of_one_command(tprof):
    assert "--with-source" in tprof.output("record", "--help") == tprof.output("help", "record")
    assert "--with-source" not in tprof.output("dump", "-h", "--bogus")


def test_options_choose_and_order_the_rows(tprof, stacks):
    assert functions(tprof, stacks, "--top=3") == [("main", 100), ("load", 60), ("read", 50)]
    assert functions(tprof, stacks, "--top=1", "--sort=self_percent") == [("read", 50)]
    assert functions(tprof, stacks, "--top=1", "--reverse") == [("save", 10)]
    assert functions(tprof, stacks, "--filter=RAW") == [("draw", 30)]
    assert dict(functions(tprof, stacks, "--focus=load")) == {"main": 100, "load": 100, "read": 83}
    assert dict(functions(tprof, stacks, "--without=load", "--without=sa*")) == {"main": 100, "draw": 100}


def test_columns(tprof, stacks):
    text = tprof.output("report", stacks, "--format=csv", "--columns=function,samples", "--top=1")
    assert list(csv.reader(text.splitlines())) == [["function", "samples"], ["main", "10000"]]


def test_standard_input_and_an_output_file(tprof, folder, stacks):
    assert tprof.output("report", "-", "--format=json", "-o", "out", input=STACKS) == ""
    assert json.loads((folder / "out").read_text())["rows"] == tprof.json("report", stacks)["rows"]


def test_without_a_terminal_a_screen_is_a_report(tprof, stacks, start, build):
    assert tprof.output("open", stacks) == tprof.output("report", stacks)
    target = start(build("phases.c"))
    assert target.place("crunching") in tprof.output("-p", target.pid, "-d", 0.5)


def test_a_process_by_name_and_several_at_once(tprof, start, folder):
    name = f"a-name-beyond-fifteen-bytes-{os.getpid()}"
    first, second = start(shutil.copy("/bin/sleep", folder / name), 60), start("sleep", 60)
    report = tprof.report("--view=threads", "-d", 0.1, "-p", name, "-p", second.pid, "-p", first.pid)
    assert sorted(row["pid"] for row in report["rows"]) == sorted([first.pid, second.pid])


def test_with_children_a_name_means_the_head_of_its_family(tprof, start, folder):
    shell = shutil.copy("/bin/sh", folder / f"head-{os.getpid()}")
    head = start(shell, "-c", "(touch forked; sleep 60; :) & wait")
    wait_for((folder / "forked").exists)
    tprof.refuses(1, "add --children", "report", "-p", shell.name)
    report = tprof.report("--view=threads", "-d", 0.5, "--children", "-p", shell.name)
    assert {row["pid"] for row in report["rows"]} > {head.pid}


def test_a_range_of_time(tprof, start, build):
    tprof.output("record", "-o", "run", "-d", 0.6, "-p", start(build("phases.c")).pid)
    whole = tprof.report("run")["seconds"]
    assert tprof.report("run", "--last=200ms")["seconds"] == pytest.approx(0.2, abs=0.001)
    assert tprof.report("run", "--from=0.1", "--to=0.4")["seconds"] == pytest.approx(0.3, abs=0.001)
    assert tprof.report("run", "--from=0.1")["seconds"] == pytest.approx(whole - 0.1, abs=0.001)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_sampling_and_keeps_the_result(tprof, start, build, number):
    target = start(build("phases.c"))
    process = tprof.start("report", "--format=json", "-d", "10m", "-p", target.pid)
    wait_until_sampling(process)
    process.send_signal(number)
    assert "rows" in json.load(process.stdout) and process.wait() == 0
    target.assert_runs_on("rounds")


def test_the_end_of_the_target_ends_a_report(tprof, start, build):
    target = start(build("phases.c"), 400)
    assert tprof.report("-d", "10m", "-p", target.pid).at(target.place("heavy")) > 0


def test_record_shows_progress_and_lets_go_at_ctrl_z(tprof, start, build):
    target = start(build("phases.c"))
    screen = tprof.terminal(["bash", "--norc"])
    screen.type(" ".join(tprof.command("record", "-o", "run", "--engine=ptrace", "-p", target.pid)) + "\n")
    screen.wait_for(r"recording: [\d.]+ s, \d+ samples")
    screen.keys("C-z")
    screen.wait_for("Stopped")
    target.assert_runs_on("rounds")
    assert "TracerPid:\t0\n" in Path(f"/proc/{target.pid}/status").read_text()
    screen.type("fg\n")
    screen.wait_for(r"(?s)Stopped.*recording: ")
    screen.keys("C-c")
    screen.wait_for(r"recorded \d+ samples")
    assert tprof.report("run").at(target.place("heavy")) > 0


def test_a_closed_pipe_ends_it_quietly(tprof, stacks):
    reader, writer = os.pipe()
    os.close(reader)
    for command in ["report", stacks], ["export", "--format=folded", stacks], ["--help"]:
        done = tprof.run(*command, stdout=writer)
        assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, "")
    os.close(writer)


def test_output_that_is_lost_is_an_error(tprof, stacks):
    tprof.refuses(1, "No space left", "report", stacks, "-o", "/dev/full")
    tprof.under("sh", "-c", '"$@" >&-', "sh").refuses(1, "cannot write standard output", "report", stacks)


def test_diff_fails_above_a_limit_whatever_is_printed(tprof, folder, stacks):
    (folder / "slower").write_text("main;load;read 4000\nmain;load 1000\nmain;draw 2000\nmain;save 3000\n")
    done = tprof.run("diff", stacks, "slower", "--fail-above=15", "--top=1", "--sort=function")
    assert done.returncode == 1 and done.stdout and "save grew by 20.0 points" in done.stderr
    assert "save" in tprof.output("diff", stacks, "slower", "--fail-above=25")


def test_diff_does_not_fail_a_whole_run_that_only_got_faster(tprof, build):
    for name, seconds in ("slow", 1), ("fast", 0.01):
        script = f"import select, time; time.sleep({seconds}); select.select([], [], [], 0.4)"
        tprof.output("record", "-o", name, "--", "/usr/bin/python3", "-Sc", script)
    changes = tprof.json("diff", "--view=functions", "--top=0", "slow", "fast")["rows"]
    assert max(row["change"] for row in changes if row["significant"]) > 30
    assert tprof.run("diff", "--view=functions", "--fail-above=25", "slow", "fast").returncode == 0
    assert tprof.run("diff", "--view=functions", "--fail-above=25", "fast", "slow").returncode == 1


def test_doctor(tprof, start, build):
    assert re.search(r"^(ok|limited|no) +perf engine", tprof.as_user.output("doctor"), re.M)
    target = start(build("phases.c", "-g0"))
    assert re.search(r"limited +lines +phases has none", tprof.output("doctor", "-p", target.pid))
    assert tprof.run("doctor", "-p", "no-such-name", stdout=subprocess.DEVNULL).returncode == 1


def test_the_example_has_its_slow_line(tprof, build):
    example = build(ROOT / "doc/examples/orders.c")
    slow = next(n for n, text in enumerate(example.source.read_text().splitlines(), 1) if "strcmp" in text)
    assert tprof.report("--", example, 2).at(f"orders.c:{slow}") > 25
