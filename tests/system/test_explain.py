"""Findings, on programs with a planted trouble and on healthy ones."""

import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import needs, needs_root, wait_for
from harness.limits import cgroup_with

ALARMS = {"deadlock", "loop", "lock"}


@pytest.fixture
def trouble(build, start):
    return lambda *arguments, **settings: start(build("troubles.c"), *arguments, **settings)


def explain(tprof, target, *options, seconds=1):
    return tprof.json("explain", "-p", target.pid, "-d", seconds, *options)["findings"]


def places(step):
    return [f"{Path(frame['file']).name}:{frame['line']}" for frame in step["frames"]]


def child_of(target):
    return int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())


def test_a_lock_leads_to_what_its_holder_does(tprof, trouble, engine):
    target = trouble("lock")
    first = explain(tprof, target, "--engine", engine)[0]
    waiting, holding = first["steps"]
    assert first["kind"] == "lock" and first["percent"] > 90 and len(waiting["tids"]) >= 3
    assert target.place("locked_out") in places(waiting) and target.place("hog") in places(holding)
    assert re.search(r"the mutex ledger_lock.* its holder is sleeping", first["text"])


def test_a_lightly_loaded_server_is_judged_by_its_work(tprof, trouble):
    target = trouble("pool", 4000)
    findings = explain(tprof, target, seconds=2)
    [computing] = [found for found in findings if found["kind"] == "cpu"][:1]
    assert target.place("heavy") in places(computing["steps"][0])
    assert not {found["kind"] for found in findings} & {*ALARMS, "wait", "idle"}


def test_a_server_without_work_is_idle(tprof, trouble):
    [finding] = explain(tprof, trouble("pool", 0), seconds=0.3)
    assert finding["kind"] == "idle" and finding["percent"] > 99 and finding["text"].endswith("It is idle.")


def test_an_idle_server_is_not_told_by_its_helper_threads(tprof, start):
    script = """import os, socket, threading
threading.Thread(target=threading.Event().wait).start()
threading.Thread(target=os.read, args=[os.pipe()[0], 1]).start()
listener = socket.create_server(("127.0.0.1", 0))
print(flush=True), listener.accept()"""
    target = start("/usr/bin/python3", "-c", script, stdout=subprocess.PIPE)
    target.process.stdout.readline()
    target.wait_until_asleep(3)
    first, *others = explain(tprof, target, seconds=0.5)
    assert first["kind"] == "idle" and "cannot tell whether 2 more threads" in first["text"]
    assert [(found["text"][:17], len(found["steps"])) for found in others] == [("tprof cannot tell", 1)] * 2


def test_threads_that_take_turns_at_the_gil_are_not_parked(tprof, start, folder):
    stripped = folder / "python3"
    subprocess.run(
        ["objcopy", "-R.note.gnu.build-id", "-R.gnu_debuglink", "/usr/bin/python3", stripped], check=True
    )
    script = """import threading
def count():
    while True: pass
for _ in range(3): threading.Thread(target=count).start()
print(flush=True)"""
    target = start(stripped, "-c", script, stdout=subprocess.PIPE)
    target.process.stdout.readline()
    explained = tprof.json("explain", "-p", target.pid, "-d", 1, "--frames=native")
    assert explained["parked_percent"] == 0 and "python3" in explained["modules_without_lines"]
    assert "waiting for the mutex GIL" in explained["findings"][0]["text"]


def test_a_wait_of_no_known_purpose_is_not_called_idle(tprof, start):
    script = "import os, select; p = select.poll(); p.register(os.eventfd(0), 1); print(flush=True); p.poll()"
    target = start("/usr/bin/python3", "-c", script, stdout=subprocess.PIPE)
    target.process.stdout.readline()
    target.wait_until_asleep()
    [finding] = explain(tprof, target, seconds=0.3)
    assert finding["kind"] == "wait" and finding["text"].startswith("tprof cannot tell")
    assert tprof.report("-p", target.pid, "-d", 0.1)["parked_percent"] == 0


@pytest.mark.parametrize("with_epoll", [0, 1], ids=["poll", "epoll"])
def test_a_reply_is_followed_into_its_server(tprof, trouble, with_epoll):
    target = trouble("client", with_epoll, as_user=True)
    server = child_of(target)
    alone = explain(tprof.as_user, target)[0]
    assert alone["kind"] == "wait" and [target.place("asks")] == places(alone["steps"][-1])[:1]
    assert re.search(rf"reply from 127\.0\.0\.1:\d+ in process {server} .*--follow", alone["text"])

    tprof.output("record", "-o", "both", "--follow", "-d", 1.5, "-p", target.pid)
    findings = tprof.json("explain", "both")["findings"]
    steps = findings[0]["steps"]
    assert [step["pid"] for step in steps] == [target.pid, server, server]
    for step, mark in zip(steps, ("asks", "handler", "hog")):
        assert target.place(mark) in places(step)
    assert {found["steps"][0]["pid"] for found in findings} == {target.pid}


def test_a_thread_that_waits_for_a_reply_for_ever_stays_in_scope(tprof, start):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        script = f"""import socket, threading, time
threading.Thread(target=socket.create_connection({silent.getsockname()}).recv, args=[1]).start()
threading.Thread(target=time.sleep, args=[600]).start()
print(flush=True)
while True: sum(range(100000)), time.sleep(0.01)"""
        target = start("/usr/bin/python3", "-c", script, stdout=subprocess.PIPE)
        target.process.stdout.readline()
        target.wait_until_asleep(3)
        report = tprof.report("-p", target.pid, "-d", 0.5, "--parked=hide")
    assert (report["threads"], report["parked_percent"]) == (2, 0)
    [group] = report["left_out"]
    assert group["threads"] == 1 and "clock_nanosleep" in group["frames"][0]["function"]


def test_threads_that_listen_to_a_helper_or_for_signals_do_not_hide_the_work(tprof, start):
    script = """import os, select, socket, threading
ours, theirs = socket.socketpair()
if not os.fork(): ours.close(), theirs.recv(1), os._exit(0)
theirs.close()
loop = select.epoll()
loop.register(ours, select.EPOLLIN), loop.register(os.eventfd(0), select.EPOLLIN)
threading.Thread(target=loop.poll).start()
threading.Thread(target=os.read, args=[os.pipe()[0], 1]).start()
print(flush=True)
while True: sum(range(100000))"""
    target = start("/usr/bin/python3", "-c", script, stdout=subprocess.PIPE)
    target.process.stdout.readline()
    wait_for(lambda: re.search(r"(?s)(?=.*epoll_wait)(?=.*read\()", tprof.output("dump", "-p", target.pid)))
    explained = tprof.json("explain", "-p", target.pid, "-d", 0.5)
    assert explained["idle_threads"] == 2
    assert {found["kind"] for found in explained["findings"]} <= {"cpu", "starved"}


def test_what_is_left_out_is_named_and_can_be_focused_on(tprof, trouble):
    target = trouble("lock")
    assert "Left out: 1 thread in lock" in tprof.output("report", "-p", target.pid, "-d", 0.2)
    focused = tprof.report("-p", target.pid, "-d", 0.2, "--focus=pause")
    assert focused.of("lock") == 100 and focused["kept_percent"] == pytest.approx(20, abs=2)


def test_the_stage_that_sets_the_pace_is_named(tprof):
    slow = "import os, time\nfor _ in range(100): os.write(1, os.read(0, 65536)), time.sleep(0.01)"
    pipeline = f"yes | /usr/bin/python3 -c '{slow}' | cat >/dev/null"
    explained = tprof.json("explain", "--", "sh", "-c", pipeline)
    first = explained["findings"][0]
    left_out = {Path(frame["module"]).name for group in explained["left_out"] for frame in group["frames"]}
    assert first["steps"][0]["command"].split()[0] not in left_out
    assert first["kind"] == "wait" and re.search(
        r"\(python3.*which sets the pace, is sleeping", first["text"]
    )


@pytest.mark.parametrize("name, marks", [("crossed_locks", ["crossed"] * 2), ("unread", ["unread", "fills"])])
def test_a_deadlock_spans_processes(tprof, trouble, name, marks):
    target = trouble(name)
    members = [target.pid, child_of(target)]
    wait_for(lambda: tprof.json("dump", "-p", target.pid)["deadlocks"] == [members], "the deadlock")
    assert tprof.output("dump", "-p", target.pid).startswith("Deadlock: 2 threads of several processes")
    tprof.output("record", "-o", "stuck", "-d", 0.2, "-p", target.pid)
    [finding] = tprof.json("explain", "stuck")["findings"]
    assert finding["kind"] == "deadlock" and [step["pid"] for step in finding["steps"]] == members
    assert [places(step)[0] for step in finding["steps"]] == [target.place(mark) for mark in marks]
    tprof.screen("-p", target.pid, columns=80, rows=24).wait_for(r"(?s)DEADLOCK.*Deadlock: processes")


def test_a_circle_that_another_thread_may_break_is_no_deadlock(tprof, trouble):
    target = trouble("unread", 1)
    target.wait_until_asleep(2)
    dumped = tprof.json("dump", "--children", "-p", target.pid)
    assert dumped["deadlocks"] == [] and [child["pid"] for child in dumped["children"]] == [child_of(target)]
    first = explain(tprof, target, seconds=0.3)[0]
    assert first["kind"] == "wait" and f"its child, process {child_of(target)}" in first["text"]


@pytest.mark.parametrize("refused", [0, 1], ids=["main", "other"])
def test_a_deadlock_over_mutexes_that_inherit_priority(tprof, trouble, refused):
    target = trouble("inheriting", refused)
    wait_for(lambda: target.tallies()["ready"] == 2, "both threads")
    target.wait_until_asleep(2)
    dumped = tprof.json("dump", "-p", target.pid)
    assert [len(cycle) for cycle in dumped["deadlocks"]] == [2]
    assert {thread["waiting_for"]["name"] for thread in dumped["threads"]} == {"wings.east", "wings.west"}
    [finding] = explain(tprof, target, seconds=0.2)
    assert [places(step)[0] for step in finding["steps"]] == [target.place("inherits")] * 2


def test_a_refused_thread_is_not_said_to_wait_for_itself(tprof, trouble):
    target = trouble("orphaned")
    target.wait_until_asleep()
    assert explain(tprof, target, seconds=0.2)[0]["text"].startswith("Deadlock: the kernel refused")


@pytest.mark.parametrize("nap_us", [20_000, 1_000_000])
def test_a_dump_finds_a_loop_that_sleeps(tprof, trouble, nap_us):
    target = trouble("retries", nap_us)
    [loop] = tprof.json("dump", "-p", target.pid)["loops"]
    assert (loop["function"], loop["line"], loop["endless"]) == ("retries", target.line("retries"), False)


def test_a_loop_that_sleeps_is_a_finding_unless_it_keeps_house(tprof, trouble):
    assert explain(tprof, trouble("retries", 20_000))[0]["kind"] == "loop"
    assert tprof.json("dump", "-p", trouble("pool", 100).pid)["loops"] == []


@needs_root
def test_a_cpu_limit_is_named(tprof, trouble):
    target = trouble("computes")
    with cgroup_with(target, "cpu", ("cpu.cfs_quota_us", "20000", "-1"), ("cpu.max", "20000", "max")) as name:
        first = explain(tprof, target)[0]
    assert first["kind"] == "starved" and f"{name} has a CPU limit of 20%" in first["text"]


@needs_root
@pytest.mark.parametrize(
    "setting", [("freezer.state", "FROZEN", "THAWED"), ("cgroup.freeze", "1", "0")], ids=["v1", "v2"]
)
def test_a_frozen_cgroup_is_named(tprof, trouble, setting):
    target = trouble("computes")
    with cgroup_with(target, "freezer", setting) as name:
        wait_for(lambda: tprof.output("dump", "-p", target.pid).startswith(f"Frozen with the cgroup {name}"))
        [finding] = explain(tprof, target, seconds=0.3)
        assert tprof.report("-p", target.pid, "-d", 0.2, "--view=threads")["rows"][0]["cpu_seconds"] == 0
    assert finding["kind"] == "starved" and f"frozen with the cgroup {name}" in finding["text"]


def test_a_stopped_process_says_so(tprof, trouble):
    target = trouble("computes")
    target.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: set(target.states().values()) == {"T"})
    assert "stopped by a signal" in explain(tprof, target, seconds=0.3)[0]["text"]


def test_a_title_is_read_again_and_stays_text(tprof, start):
    target = start("bash", "-c", "exec -a $'worker: \\033[2Jbusy' sleep 600")
    wait_for(lambda: b"busy" in Path(f"/proc/{target.pid}/cmdline").read_bytes().partition(b"\0")[0])
    assert tprof.report("-p", target.pid, "-d", 0.1, "--view=threads")["rows"][0]["command"].endswith(
        "busy 600"
    )
    assert "(worker: \\x1b[2Jbusy 600)" in tprof.output("explain", "-p", target.pid, "-d", 0.1)


def test_a_long_command_line_keeps_its_file(tprof, start):
    title = "cc1 " + "-I ./include " * 40 + "src/big.c -O2"
    target = start("bash", "-c", f"exec -a '{title}' sleep 600")
    wait_for(lambda: Path(f"/proc/{target.pid}/cmdline").read_bytes().startswith(b"cc1"))
    assert "(cc1 big.c ...)" in tprof.output("explain", "-p", target.pid, "-d", 0.1)


@needs("make")
def test_a_build_is_its_compilers(tprof, folder):
    spin = "/usr/bin/python3 -c 'sum(range(20000000))'"
    (folder / "Makefile").write_text(f"all:\n\t@$(MAKE) -s a b c d\na b c d:\n\t@{spin}\n")
    findings = tprof.json("explain", "--", "make", "-j2")["findings"]
    assert {found["kind"] for found in findings} <= {"cpu", "starved"}
    assert all("python3" in found["steps"][0]["command"] for found in findings)


def test_the_first_screen_has_the_answer_and_enter_walks_to_it(tprof, trouble):
    target = trouble("client", 1)
    screen = tprof.screen("-p", target.pid, columns=80, rows=24)
    screen.wait_for(r"(?s)\d+% CPU · \d+ MB · 1 thread.*waiting for a\s+reply.*F\s+samples")

    def height_of_header():
        heading = screen.wait_for(r"^.?Percent .* Waited ")
        return heading.string[: heading.start()].count("\n")

    height = height_of_header()
    screen.keys("F")
    screen.wait_for(rf"is\s+sleeping,\s+at\s+{target.place('hog')}")
    assert height_of_header() == height
    screen.keys("E")
    screen.wait_for(r"mutex\s+ledger_lock")
    screen.keys("Down", "Down")
    screen.wait_for(r"^› ?\d+ +usleep\(30000\)")
    screen.keys("Enter")
    screen.wait_for(rf"stacks of {target.place('hog')}(?s:.*)hog_the_lock")


def test_a_key_follows_children(tprof, trouble):
    target = trouble("client", 1)
    screen = tprof.screen("-p", target.pid)
    screen.wait_for("K on the screen")
    screen.keys("K", "7")
    screen.wait_for(rf"(?s)2 processes.*Command.* {child_of(target)} .*troubles client 1")
    screen.wait_until_gone("K on the screen")


def test_a_remedy_is_whole_at_80_columns(tprof, build, start):
    target = start(build("troubles.c", "-s"), "computes")
    screen = tprof.screen("-p", target.pid, columns=80, rows=24)
    screen.wait_for(r"^ troubles.*; build it with -g, or use its debug package or --debuginfod")
