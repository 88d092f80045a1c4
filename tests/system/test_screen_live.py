"""The screen on running processes, and what it does to its terminal."""

import os
import random
import re
import shlex
import signal
from pathlib import Path

import pytest
from harness import wait_for

EVERY_VIEW = [
    *"234567890",
    "E",
    "Down",
    "Enter",
    "F",
    "K",
    "1",
    "Enter",
    "Enter",
    "BSpace",
    "c",
    "v",
    "a",
    "C",
    "BSpace",
    "!",
    "?",
]


@pytest.fixture
def target(build, start):
    return start(build("layered.c"))


@pytest.fixture
def screen(tprof, target):
    screen = tprof.screen("-p", target.pid, rows=48)
    for mark in "heavy", "deep", "nap":
        screen.wait_for(rf"{target.place(mark)}\b|{target.place('weighing')}\b")
    wait_for(lambda: samples(screen) > 300, "300 samples")
    return screen


def samples(screen):
    return int(screen.wait_for(r"(\d+) samples?")[1])


def test_a_line_leads_to_its_stacks_and_their_samples(screen, target):
    screen.keys("/", target.place("bottom"), "Enter", "Enter")
    screen.wait_for(rf"descend ×11 +{target.place('deep')[:-2]}\d+.*\n.*serve +{target.place('deep')}")
    screen.keys("Enter")
    first = screen.wait_for(
        rf"(?s)sample 1 of .*at ([\d.]+) s  thread {target.pid} \(layered\)  (running|queued)"
    )
    screen.wait_for(r"^› ?\d+ +spin_us\(2000\);")
    screen.keys("]", "]", "]", "[", "Space")
    third = screen.wait_for(r"(?s)sample 3 of .*at ([\d.]+) s")
    assert float(third[1]) >= float(first[1])
    screen.wait_for(r"(descend +layered.*\n.*){12}")


def test_freezing_holds_the_table_while_sampling_goes_on(screen):
    screen.keys("z", "2")
    screen.wait_for(r"(?s)FROZEN.* serve \+\d+ +layered\.c:34")
    frozen = samples(screen)
    screen.keys("1", "m", "m", "m", "m")
    screen.wait_for("wall: all time")
    assert samples(screen) == frozen
    screen.keys("z")
    wait_for(lambda: samples(screen) > frozen, "more samples")


def test_a_reset_is_undone(screen):
    before = samples(screen)
    screen.keys("r", "z")
    screen.wait_for("FROZEN.*since the reset")
    wait_for(lambda: samples(screen) < before, "fewer samples")
    screen.keys("u")
    wait_for(lambda: samples(screen) >= before, "all the samples")


def test_the_metric_and_the_libraries(screen, target):
    screen.wait_for("clock_nanosleep")
    screen.keys("L")
    screen.wait_until_gone("libc")
    screen.keys("m", "m", "m")
    screen.wait_for("No samples count towards this metric")
    screen.keys("m", "6")
    screen.wait_for(rf"serve +{target.place('nap')} +sleep +clock_nanosleep")


def test_threads_and_a_range_of_time_are_chosen(screen, target):
    screen.keys("7")
    screen.wait_for(rf"● .* {target.pid} layered .*[█▓]")
    screen.wait_for(r"\\x1b\[2J日本 .*░{10}")
    screen.keys("Down", "Space", "1")
    screen.wait_for(rf"100\.0 .* doze +{target.place('dozing')}")
    screen.wait_until_gone("spin_us")
    screen.keys("u", "T", "0.1-0.2", "Enter")
    screen.wait_for(r"0\.10 to 0\.20 s.*\n 0\.100 s")
    screen.keys("7", "Right", "Right", "Right", "]")
    screen.wait_for(r"0\.10 to 0\.1\d s")


def test_snapshots_show_arguments(screen):
    screen.keys("3", "3")
    screen.wait_for(r"Snapshot 1 of 20")
    screen.wait_for(r"● main +layered")

    def shows_an_argument():
        screen.keys("]" if "Snapshot 20 " not in screen.text() else "d")
        return re.search(r"spin_us .* length_us=[25]000", screen.text())

    wait_for(shows_an_argument, screen.text)


def test_instructions_name_their_calls(screen, target):
    screen.keys("/", target.place("weighing"), "Enter", "a")
    screen.wait_for(rf"\d\d\.\d .*call.* <spin_us> +{target.place('weighing')}")


def test_paths_are_traced_after_a_warning(screen, target):
    screen.keys("/", target.place("weighing"), "Enter", "P")
    screen.wait_for(r"(?s)slows.*\[y/n\]")
    screen.keys("y")
    screen.wait_for(rf"100\.0 .* \d+ [\d ]*\b{target.line('weighing')}\b")
    target.assert_runs_on("rounds")


def test_the_profile_outlasts_the_target_and_is_written(screen, target, tprof, folder):
    target.process.kill()
    screen.wait_for("ENDED")
    (folder / "kept").write_text("precious")
    screen.keys("w", "C-u", "kept", "Enter")
    screen.wait_for("kept exists")
    screen.keys("n", "w", "C-u", "saved", "Enter")
    screen.wait_for("wrote saved")
    assert (folder / "kept").read_text() == "precious"
    saved = tprof.report("saved")["samples"]
    wait_for(lambda: samples(screen) == saved, f"{saved} samples")
    screen.keys("p")
    screen.wait_for("no running process")


@pytest.mark.parametrize("size", [(1, 1), (7, 3), (30, 9), (250, 70)])
def test_every_view_bears_any_size(screen, size):
    screen.resize(*size)
    for key in EVERY_VIEW:
        screen.keys(key)
    screen.resize(80, 24)
    screen.wait_for(r"› help(.*\n){22}.*q quit")


@pytest.mark.parametrize("seed", range(3))
def test_any_keys_in_any_order(screen, target, seed):
    choices = [*"1234567890<>I[]slcvamWLfxruzCbdS!?gGnN/\\tT", "Tab", "BTab", "NPage", "PPage", "C-l"]
    choices += 4 * ["Enter", "BSpace", "Space", "Up", "Down", "Left", "Right"]
    chance = random.Random(seed)
    for _ in range(8):
        screen.resize(chance.randint(1, 200), chance.randint(1, 60))
        screen.keys(*chance.choices(choices, k=40))
    screen.resize(80, 24)
    screen.keys("C-c")
    assert screen.wait_for_exit() == 0
    target.assert_runs_on("rounds")


def shell_with(tprof, *arguments):
    screen = tprof.terminal(["PS1=$ ", "bash", "--norc", "-i"])
    screen.type(f"{shlex.join(tprof.command(*arguments))}\n")
    screen.wait_for(r"\d+ samples")
    (pid,) = Path(f"/proc/{screen.pid}/task/{screen.pid}/children").read_text().split()
    return screen, int(pid)


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGTERM, signal.SIGHUP])
def test_the_terminal_is_restored(tprof, target, folder, ending):
    command = shlex.join(tprof.command("-p", target.pid))
    screen = tprof.terminal(["sh", "-c", f"stty -g >before; {command}; stty -g >part; mv part after; read _"])
    screen.wait_for(r"\d+ samples")
    (pid,) = Path(f"/proc/{screen.pid}/task/{screen.pid}/children").read_text().split()
    screen.keys(ending) if isinstance(ending, str) else os.kill(int(pid), ending)
    wait_for((folder / "after").exists, "the end of tprof")
    assert (folder / "after").read_text() == (folder / "before").read_text()
    flags = "alternate_on", "mouse_any_flag", "cursor_flag"
    wait_for(lambda: [screen.ask(flag) for flag in flags] == ["0", "0", "1"], "the usual screen")
    target.assert_runs_on("rounds")


def test_a_lost_terminal_ends_it_without_a_hangup(tprof, target):
    master, slave = os.openpty()
    process = tprof.under(TERM="xterm").start(
        "-p", target.pid, stdin=slave, stdout=slave, start_new_session=True
    )
    os.close(slave)
    with open(master, "r+b", buffering=0) as terminal:
        seen = bytearray()
        terminal.write(b"p")
        wait_for(lambda: seen.extend(terminal.read(4096)) or b"PAUSED" in seen, "the pause")
    wait_for(lambda: process.poll() is not None, "the end of tprof")
    assert process.returncode == 0
    target.assert_runs_on("rounds")


def test_ctrl_z_lets_go_of_a_paused_target(tprof, target):
    screen, pid = shell_with(tprof, "--engine=ptrace", "-p", target.pid)
    screen.keys("p")
    screen.wait_for("PAUSED")
    screen.keys("C-z")
    screen.wait_for("Stopped")
    target.assert_runs_on("rounds")
    assert "TracerPid:\t0" in Path(f"/proc/{target.pid}/status").read_text()
    screen.type("fg\n")
    before = samples(screen)
    wait_for(lambda: samples(screen) > before, "more samples")
    screen.keys("q")
    wait_for(lambda: not Path(f"/proc/{pid}").exists(), "the end of tprof")


def test_a_stream_is_followed_with_keys_from_the_terminal(tprof, target):
    recorder, browser = (
        shlex.join(tprof.command(*words)) for words in [("record", "-o-", "-p", target.pid), ("open", "-")]
    )
    screen = tprof.terminal(["sh", "-c", f"{recorder} 2>/dev/null | {browser}"])
    before = samples(screen)
    wait_for(lambda: samples(screen) > before, "more samples")
    screen.keys("4")
    screen.wait_for("▾ outer_layer")
    screen.keys("q")
    assert screen.wait_for_exit() == 0


def test_a_process_is_picked(tprof, target):
    screen = tprof.screen()
    screen.wait_for("Pick a process")
    screen.type(f"{target.pid} ")
    screen.wait_for(rf"Command *\n +{target.pid} .* layered .*\n *\n")
    screen.keys("Enter")
    screen.wait_for(rf"(?s)layered \({target.pid}\).*spin_us")


def test_a_command_has_a_terminal_in_a_pane(tprof):
    script = r"test -t 1 && printf '\033[2J\033[1mname? '; read name; seq 200000; echo hello $name; exit 7"
    screen = tprof.screen("--", "sh", "-c", script)
    screen.wait_for(r"^name\?")
    screen.keys("i", "qui", "C-]")
    screen.wait_for(r"^name\? qui\n.*q quit")
    screen.keys("i", "ll", "Enter")
    screen.wait_for("^200000\nhello quill")
    screen.wait_for("ended with status 7")
    screen.keys("q")
    assert screen.wait_for_exit() == 7


@pytest.mark.parametrize("answer", "yn")
def test_quitting_asks_whether_to_end_the_command(tprof, answer):
    screen = tprof.screen("--", "sleep", "60")
    screen.wait_for(r"\d+ samples")
    screen.keys("q")
    pid = int(screen.wait_for(r"command \((\d+)\) still runs")[1])
    screen.keys(answer)
    screen.wait_for_exit()
    assert Path(f"/proc/{pid}").exists() == (answer == "n")
    if answer == "n":
        os.kill(pid, signal.SIGKILL)


def test_a_terminal_that_cannot_draw_is_refused(tprof, target):
    screen = tprof.under("env", "TERM=dumb").screen("-p", target.pid)
    assert screen.wait_for_exit() == 1
    assert re.search("type 'dumb'; set TERM", screen.tmux("capture-pane", "-p", "-S", "-9"))
