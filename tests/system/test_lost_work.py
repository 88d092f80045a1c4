"""What tprof was told to write is written whole, or it says why not."""

import os
import signal

import pytest
from harness import ROOT, wait_for

RECORDING = ROOT / "tests" / "data" / "version1.tprof"


@pytest.fixture
def recorder(tprof, build, start, folder):
    """A tprof that has begun to write the file `run`."""
    process = tprof.start("record", "-o", "run", "-p", start(build("phases.c")).pid)
    wait_for(lambda: "phases.c" in tprof.run("report", "run").stdout, "the first samples")
    return process


@pytest.mark.parametrize(
    "second",
    [
        ("record", "-o", "run", "--", "touch", "started"),
        ("record", "-o", "link", "--with-values", "--", "touch", "started"),
        ("report", "-o", "run", RECORDING),
        ("export", "--format=folded", "-o", "run", RECORDING),
    ],
    ids=["record", "link", "report", "export"],
)
def test_a_second_writer_is_refused(tprof, recorder, folder, second):
    (folder / "link").symlink_to("run")
    before, mode = (folder / "run").read_bytes(), (folder / "run").stat().st_mode
    tprof.refuses(1, "another process is writing", *second)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0 and not (folder / "started").exists()
    assert (folder / "run").read_bytes().startswith(before) and (folder / "run").stat().st_mode == mode
    assert tprof.run("report", "run").stderr == ""


def test_a_killed_recorder_leaves_no_lock(tprof, recorder):
    recorder.kill()
    recorder.wait()
    tprof.output("record", "-o", "run", "--", "true")


def test_writers_may_share_a_device(tprof):
    first = tprof.start("record", "-o", "/dev/null", "--", "sh", "-c", "echo on; exec sleep 100")
    assert first.stdout.readline()
    tprof.output("report", "-o", "/dev/null", RECORDING)
    first.terminate()
    first.wait()


@pytest.fixture
def screen(tprof, build, start):
    screen = tprof.screen("-p", start(build("phases.c")).pid)
    screen.wait_for("phases.c:")
    return screen


def test_quitting_waits_for_every_save(tprof, screen, folder):
    """The first save stands still until the FIFO has a reader, and the second waits behind it."""
    os.mkfifo(folder / "slow")
    screen.keys("w", "C-u", "slow", "Enter", "y", "w", "C-u", "saved", "Enter", "q")
    screen.wait_for("writing the recording")
    assert tprof.report("slow")["samples"] > 0
    assert screen.wait_for_exit() == 0
    assert tprof.report("saved")["samples"] > 0


@pytest.mark.parametrize("keys", [("missing/saved", "Enter"), ("/dev/full", "Enter", "y")])
def test_quitting_tells_of_a_failed_save(screen, keys):
    screen.keys("w", "C-u", *keys, "q")
    assert screen.wait_for_exit() == 1
    screen.wait_for(f"tprof: cannot write .*{keys[0]}")


def test_a_later_save_makes_up_for_a_failed_one(tprof, screen):
    screen.keys("w", "C-u", "missing/saved", "Enter", "w", "C-u", "saved", "Enter", "q")
    assert screen.wait_for_exit() == 0
    assert tprof.report("saved")["samples"] > 0
