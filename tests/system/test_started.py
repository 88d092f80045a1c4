"""tprof -- CMD: the command runs as it would without tprof."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import needs_root, wait_for


def is_alive(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and ") Z" not in stat.read_text()


@pytest.mark.parametrize("command", [["report"], ["record", "-o", "out"], []])
@pytest.mark.parametrize(
    "script, status", [("exit 0", 0), ("exit 7", 7), ("kill -USR1 $$", 128 + signal.SIGUSR1)]
)
def test_the_status_is_the_commands(tprof, command, script, status):
    assert tprof.run(*command, "--", "sh", "-c", script).returncode == status


def test_it_keeps_its_streams_beside_text(tprof):
    done = tprof.run("report", "--", "sh", "-c", "cat; echo complaint >&2", input="typed\n")
    assert done.stdout.startswith("typed\n") and done.stderr == "complaint\n"


@pytest.mark.parametrize(
    "command", [["report", "--format=json"], ["report", "--format=csv"], ["record", "-o-"]]
)
def test_its_output_makes_way_for_data(tprof, command):
    done = tprof.run(*command, "--", "sh", "-c", "echo $((6 * 7))nd", text=False)
    assert done.stderr.startswith(b"42nd\n") and done.stdout and b"42nd" not in done.stdout


def test_its_output_stays_when_the_data_goes_to_a_file(tprof, folder):
    assert tprof.output("report", "--format=json", "-o", "out", "--", "echo", "hello") == "hello\n"
    assert "rows" in json.loads((folder / "out").read_text())


def without_signals_of_glibc(status):
    """It lets no program set signals 32 and 33, yet leaves them ignored after a posix_spawn, as in make."""
    return re.sub(r"(?<=SigIgn:\t)\w+", lambda mask: hex(int(mask[0], 16) & ~(3 << 31)), status)


def test_it_inherits_what_tprof_did(tprof):
    setting = ["prlimit", "--nofile=123:", "env", "--ignore-signal=HUP,CHLD", "--block-signal=USR2"]
    probe = ["grep", "-hE", "^Sig(Blk|Ign)|open files", "/proc/self/status", "/proc/self/limits"]
    for command in probe, ["ls", "/proc/self/fd"]:
        alone = subprocess.check_output([*setting, *command], text=True)
        started = tprof.under(*setting).output("report", "-o", "out", "--", *command)
        assert without_signals_of_glibc(started) == without_signals_of_glibc(alone)


@needs_root
def test_setuid_still_works(tprof, folder):
    if os.statvfs(folder).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    program = Path(shutil.copy("/usr/bin/id", folder))
    program.chmod(0o4755)
    assert tprof.as_user.output("report", "-o", "out", "--", program, "-u") == "0\n"


def test_a_duration_ends_the_sampling_and_not_the_command(tprof, folder):
    process = tprof.start(
        "report",
        "--format=json",
        "-o",
        "out",
        "-d",
        0.1,
        "--",
        "sh",
        "-c",
        "read x; exit 4",
        stdin=subprocess.PIPE,
    )
    wait_for(lambda: (folder / "out").exists() and (folder / "out").read_text().endswith("}\n"), "the report")
    assert process.poll() is None
    process.communicate("\n")
    assert process.returncode == 4


def test_repeat_runs_it_that_often_and_keeps_a_failure(tprof, folder):
    script = "echo >>runs; test $(wc -l <runs) != 2"
    assert tprof.run("report", "--repeat", 3, "--", "sh", "-c", script).returncode == 1
    assert (folder / "runs").read_text() == "\n" * 3


def test_a_daemon_that_it_leaves_is_not_waited_for(tprof):
    pid = int(tprof.output("report", "-o", "out", "--", "sh", "-c", "sleep 600 >&- 2>&- & echo $!"))
    assert is_alive(pid)
    os.kill(pid, signal.SIGKILL)


def test_sigterm_gives_the_report_and_reaches_the_command(tprof):
    process = tprof.start("report", "--format=json", "--", "sh", "-c", "echo begun; exec sleep 600")
    assert process.stderr.readline() == "begun\n"
    process.terminate()
    assert "rows" in json.load(process.stdout)
    assert process.wait() == 128 + signal.SIGTERM


def test_ctrl_c_ends_the_repeats_and_gives_the_report(tprof):
    screen = tprof.screen(
        "report", "--repeat", 9, "--", "sh", "-c", "echo run $((6 * 7)); exec sleep 600", rows=80
    )
    screen.wait_for("run 42")
    screen.keys("C-c")
    assert screen.wait_for_exit() == 128 + signal.SIGINT
    assert screen.text().count("run 42") == 1 and "sample" in screen.text()


def test_it_outlives_a_killed_screen_and_can_still_write(tprof, folder):
    script = "echo $$ >pid; while [ ! -e go ]; do sleep 0.02; done; seq 100000 && touch done"
    screen = tprof.screen("--", "sh", "-c", script)
    wait_for(lambda: (folder / "pid").exists() and re.fullmatch(r"\d+\n", (folder / "pid").read_text()))
    os.kill(screen.pid, signal.SIGKILL)
    screen.wait_for_exit()
    (folder / "go").touch()
    wait_for((folder / "done").exists, "the command to finish")


def test_a_daemon_is_followed_and_named(build, tprof):
    program = build("daemon.c")
    text = tprof.output("report", "--unfold", "--", program)
    os.kill(int(re.search(r"has left process (\d+) \(daemon\) running", text)[1]), signal.SIGKILL)
    assert program.place("serving") in text and "--repeat" not in text


def test_a_grandchild_whose_parent_has_gone_is_sampled(build, tprof):
    program = build("daemon.c")
    report = tprof.report("--", "sh", "-c", f"CHANGED=1 {program} wait")
    assert report.at(program.place("serving"), "seconds") > 0.3


def test_an_orphan_of_another_is_not_sampled(build, start, tprof):
    program = build("daemon.c")
    profiler = tprof.start("report", "--format=json", "--", "sh", "-c", "echo begun; sleep 0.5")
    assert profiler.stderr.readline() == "begun\n"
    start(program, "wait", ready=False)
    assert "spin_us" not in profiler.stdout.read()


def test_a_range_of_time_is_not_advised_to_repeat(tprof):
    text = tprof.output("report", "--from=10ms", "--to=20ms", "--", "sleep", "0.05")
    assert "choose a longer range" in text and "--repeat" not in text
