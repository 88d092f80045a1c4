"""What the kernel does for a line."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import needs_root
from harness.scripts import stacks_of


@pytest.fixture
def delegate(build, start):
    return lambda mode, **settings: start(build("delegator.c"), mode, **settings)


def test_running_is_split_into_user_and_kernel(tprof, delegate, engine):
    target = delegate("mix")
    report = tprof.report("-p", target.pid, "-d", 1.5, "--engine", engine)

    def part(mark, field):
        return report.at(target.place(mark), field) / report.at(target.place(mark), "cpu_seconds")

    assert part("compute", "user_seconds") > 0.85 and part("copy", "user_seconds") > 0.8
    assert part("call", "kernel_seconds") > 0.85 and part("call", "fault_seconds") < 0.1
    assert part("fault", "fault_seconds") > 0.6
    assert all(row["module"] != "[kernel]" for row in report["rows"])


@needs_root
def test_kernel_frames_lie_below_their_lines(tprof, delegate):
    target = delegate("mix")
    tprof.output("record", "-p", target.pid, "-d", 1.5, "--kernel", "-o", "run")
    for function, mark in ("handle_mm_fault", "fault"), ("vfs_read", "call"), ("hrtimer_nanosleep", "sleep"):
        report = tprof.report("run", "--focus", target.place(mark))
        assert report.of(function) > 30, function
        assert not any(row["own"] for row in report["rows"] if row["module"] == "[kernel]")
    for frames in stacks_of(tprof.report("run", "--view=stacks")):
        in_kernel = [frame["module"] == "[kernel]" for frame in frames]
        assert in_kernel == sorted(in_kernel, reverse=True) and not in_kernel[-1]
    assert ">kernel<" in tprof.output("export", "--format=svg", "run")


@needs_root
def test_a_long_sleeper_has_its_whole_kernel_stack(tprof, start):
    target = start("sleep", 100)
    target.wait_until_asleep()
    report = tprof.report("-p", target.pid, "-d", 0.3, "--kernel", "--view=functions")
    functions = re.findall(r"(\w+)\S*\+0x", Path(f"/proc/{target.pid}/stack").read_text())
    assert len(functions) > 2 and all(report.of(function) > 99 for function in functions)


def test_an_ordinary_user_gets_the_function_of_a_wait_and_the_remedy(tprof, delegate):
    target = delegate("mix", as_user=True)
    text = tprof.as_user.output("report", "-p", target.pid, "-d", 0.7, "--kernel", "--unfold")
    assert "_nanosleep" in next(
        line for line in text.splitlines() if line.endswith("[kernel]") and "sleep" in line
    )
    assert "run tprof with sudo" in text


def test_a_wait_for_the_disk_is_named(tprof, delegate, engine, folder):
    if subprocess.getoutput(f"stat -f -c %T {folder}") in ("tmpfs", "ramfs", "v9fs"):
        pytest.skip("the folder is on no disk")
    target = delegate("flush")
    tprof.output("record", "-p", target.pid, "-d", 1, "--engine", engine, "-o", "run")
    rows = [row for row in tprof.report("run", "--view=waits")["rows"] if row["syscall"] == "fsync"]
    assert (
        rows[0]["kernel_work"] in ("disk", "journal")
        and tprof.report("run").at(target.place("flush"), "disk_seconds") >= rows[0]["seconds"]
    )
    texts = [finding["text"] for finding in tprof.json("explain", "run")["findings"]]
    assert any(f"waiting for the {rows[0]['kernel_work']}, in fsync" in text for text in texts)


@needs_root
def test_a_key_on_the_screen_shows_and_hides_the_frames(tprof, delegate):
    screen = tprof.screen("-p", delegate("mix").pid, columns=80)
    screen.wait_for(r"User +Kernel +Waited")
    screen.keys("B", "2")
    screen.wait_for(r"\[kernel\]")
    screen.keys("B")
    screen.wait_until_gone(r"\[kernel\]")
