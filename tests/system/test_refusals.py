"""Every refusal is one line that names the cause and the remedy, with the right exit status."""

import os
import shlex
import shutil
from pathlib import Path

import pytest

from harness import needs, needs_root, wait_for

WRONG_CALLS = {
    "": "nothing to sample",
    "--bogus": "option '--bogus'; see tprof --help",
    "report -x": "option '-x'; see tprof report --help",
    "report -p": "-p needs a value",
    "report -o -- true": "-o needs a value",
    "report": "give -p PID, -- CMD or a FILE",
    "report --": "a command must follow",
    "report -p 1 -- true": "exclude each other",
    "report -p 1 a": "exclude each other",
    "report -p 0": "'0' is not a process id",
    "report -p 99999999999": "not a process id",
    "report -p 1 -d soon": "'soon'; give a time",
    "report -p 1 -F 0": "--frequency cannot be '0'",
    "report -p 1 --top 1.5": "whole number",
    "report -p 1 --engine steam": "choose from auto, perf, ptrace",
    "report -p 1 --view pie": "choose from lines, ",
    "report -p 1 --sort colour": "colour.*percent",
    "report -p 1 --columns percent,colour": "colour",
    "report -p 1 --view callers": "name it with --function",
    "report -p 1 --view calls": "--count",
    "report -p 1 --function main": "--view callers",
    "report -p 1 --bottom-up": "--view tree",
    "report -p 1 --repeat 2": "give one after --",
    "report -p 1 --from 2 --to 1": "range of time is empty",
    "report -p 1 --last 2 --to 1": "leave out --from and --to",
    "report -p 1 --source-map old": "OLD=NEW",
    "report -p 1 --focus ''": "cannot be empty",
    "report a -F 100": "--frequency is for sampling",
    "report - -": "only once",
    "record -o a -p 1 --view lines": "--view is not an option of 'tprof record'",
    "record -o a ls -l": "put -- before it",
    "dump": "give -p PID, or --core",
    "dump -p 1 a": "give -p PID, or --core",
    "dump -p 1 -p 2": "only once",
    "dump -p 1 --format csv": "choose from text, json$",
    "export a": "needs --format; choose from folded",
    "export --format svg": "give a FILE",
    "diff a": "BEFORE and AFTER",
    "diff a b --view tree": "choose from lines, functions$",
    "open": "give a FILE",
    "doctor now": "unexpected argument 'now'",
    "812": "use tprof -p 812",
    "ls -l": "tprof -- ls",
}


@pytest.mark.parametrize("call", WRONG_CALLS)
def test_a_wrong_call(tprof, call):
    tprof.refuses(2, WRONG_CALLS[call], *shlex.split(call))


def test_a_message_carries_no_control_bytes(tprof):
    tprof.refuses(2, r"'\\x1[bB]\[2J\\x0[aA]'", "report", "-p", 1, "-d", "\033[2J\n")


@pytest.mark.parametrize("command", [["report"], ["record", "-o", "out"], ["dump"], []])
def test_no_such_process(tprof, folder, command):
    beyond_any = Path("/proc/sys/kernel/pid_max").read_text().strip()
    tprof.refuses(1, f"cannot attach to {beyond_any}: no such process", *command, "-p", beyond_any)
    tprof.refuses(1, "no process is named no-such-name", *command, "-p", "no-such-name")
    assert not (folder / "out").exists()


@needs_root
@pytest.mark.parametrize("command", ["report", "dump"])
def test_another_users_process(tprof, start, command):
    tprof.as_user.refuses(1, "another user; run with sudo", command, "-p", start("sleep", 60).pid)


@needs_root
def test_root_without_the_capability(tprof, start, build):
    target = start(build("phases.c"), as_user=True)
    confined = tprof.under("setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace")
    confined.refuses(1, "lacks CAP_SYS_PTRACE; .*--cap-add", "report", "-p", target.pid)


def test_a_process_that_is_not_dumpable(tprof, start, build):
    target = start(build("unfit.c"), "secretive", as_user=True)
    tprof.as_user.refuses(1, "not dumpable.*sudo", "report", "-p", target.pid)


def test_a_thread_id(tprof, start, build):
    target = start(build("unfit.c"), "threaded")
    tid = max(set(target.states()) - {target.pid})
    tprof.refuses(
        1, f"thread of process {target.pid}; use -p {target.pid} --threads {tid}", "report", "-p", tid
    )


def test_a_zombie(tprof, start):
    target = start("true")
    wait_for(lambda: target.states() == {target.pid: "Z"})
    tprof.refuses(1, f"zombie; its parent, {os.getpid()},", "report", "-p", target.pid)


def test_tprof_itself(tprof):
    tprof.under("sh", "-c", 'exec "$@" -p $$', "sh").refuses(1, "tprof itself", "report")


def test_a_kernel_thread(tprof):
    if not Path("/proc/2/comm").exists() or Path("/proc/2/comm").read_text() != "kthreadd\n":
        pytest.skip("no kernel thread is visible in this pid namespace")
    tprof.refuses(1, "kthreadd is a kernel thread", "report", "-p", 2)


def test_a_32_bit_program(tprof, start, build, folder):
    source = folder / "small.s"
    source.write_text(".globl _start\n_start: jmp _start\n")
    try:
        target = start(build(source, "-m32", "-nostdlib", "-static", cc="gcc"), ready=False)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    tprof.refuses(1, "32-bit", "report", "-p", target.pid)


@needs("gdb")
def test_a_dump_names_the_debugger_in_its_way(tprof, start, build):
    target = start(build("phases.c"))
    debugger = start("gdb", "-nx", "-batch", "-p", target.pid, "-ex", "shell sleep 60")
    wait_for(lambda: target.states() == {target.pid: "t"})
    tprof.refuses(1, rf"already traced by gdb \({debugger.pid}\); detach", "dump", "-p", target.pid)


def test_an_ambiguous_name_lists_the_candidates(tprof, start, folder):
    name = f"twin-{os.getpid()}"
    twins = [start(shutil.copy("/bin/sleep", folder / f"{name}{end}"), 60).pid for end in "ab"]
    tprof.refuses(1, rf"2 processes .*{min(twins)} \(.*{max(twins)} \(", "report", "-p", f"{name}?")


def test_a_command_that_cannot_run(tprof, folder):
    (folder / "plain").write_text("")
    (folder / "orphan").write_text("#!/no/such/shell\n")
    (folder / "orphan").chmod(0o755)
    tprof.refuses(1, "cannot run plain: no such command .*./plain", "report", "--", "plain")
    tprof.refuses(1, "cannot run ./plain: Permission denied", "report", "--", "./plain")
    tprof.refuses(1, "cannot run ./orphan: its interpreter is missing", "report", "--", "./orphan")


def test_a_bad_output_is_refused_before_the_command_runs(tprof, folder):
    tprof.refuses(1, "cannot write no/file", "report", "-o", "no/file", "--", "touch", "ran")
    assert not (folder / "ran").exists()


def test_an_input_is_not_overwritten(tprof, folder):
    (folder / "stacks").write_text("main 1\n")
    tprof.refuses(2, "overwrite the input stacks", "export", "--format=svg", "-o", "./stacks", "stacks")
    assert (folder / "stacks").read_text() == "main 1\n"


def test_missing_places(tprof):
    tprof.refuses(1, "absent.tprof", "report", "absent.tprof")
    tprof.refuses(1, "absent is not a folder", "report", "--debug-dir", "absent", "--", "true")
    tprof.refuses(1, "DEBUGINFOD_URLS", "report", "--debuginfod", "--", "true")


def test_a_recording_is_kept_off_a_terminal(tprof):
    screen = tprof.screen("record", "--", "true")
    assert screen.wait_for_exit() == 2
    assert "name a file with -o" in screen.text()


@pytest.mark.parametrize("most", [8, 63])
def test_too_few_open_files_are_named_as_the_cause(tprof, most):
    tprof.under("prlimit", f"--nofile={most}:{most}").refuses(1, "ulimit -Hn", "report", "--", "true")
