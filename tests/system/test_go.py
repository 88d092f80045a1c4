"""Go programs. The tests run on each toolchain in $TPROF_GOS, or else on the system's."""

import functools
import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import TARGETS, Program, needs, needs_root, wait_for
from harness.limits import cgroup_with
from harness.scripts import place_of

GOS = os.environ.get("TPROF_GOS", "go").split()
STRIPPED = ("-ldflags=-s -w",)

pytestmark = needs(*GOS)


@pytest.fixture(scope="session", params=GOS)
def go(request, scratch):
    def run_go(*arguments, cwd):
        env = {
            **os.environ,
            "GOCACHE": str(scratch / "go-cache"),
            "HOME": str(scratch),
            "CGO_ENABLED": "1",
            "CC": "gcc",
        }
        return subprocess.check_output([request.param, *arguments], cwd=cwd, env=env, text=True)

    return run_go


@pytest.fixture(scope="session")
def build_go(go, scratch):
    @functools.cache
    def build_once(*flags, name="goroutines.go"):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        folder.chmod(0o755)
        program = Program(folder / Path(name).stem, Path(shutil.copy(TARGETS / name, folder)))
        go("build", *flags, name, cwd=folder)
        return program

    return build_once


def tasks_at(dumped, place):
    """Those that were not merely created there."""
    return [task for task in dumped["tasks"] if place in map(place_of, task["frames"][:-1])]


def explain(tprof, target, seconds=1):
    return tprof.json("explain", "-p", target.pid, "-d", seconds)["findings"]


def test_waiting_goroutines_get_their_true_time_for_an_ordinary_user(build_go, start, tprof):
    target = start(build_go(*STRIPPED), "queue", as_user=True)
    before = target.tallies()
    report = tprof.as_user.report("-p", target.pid, "-d", 1, "--tasks", "--threads=main.book")
    growth = target.tallies() - before
    assert report.complete_percent == 100
    for mark in "queued", "held":
        truth = 100 * growth[mark] / (growth["queued"] + growth["held"])
        assert report.at(target.place(mark)) == pytest.approx(truth, abs=5)
    assert report.of("created by main.queue") == pytest.approx(100, abs=0.01)


def test_brief_goroutines_are_split_between_work_and_sleep(build_go, start, tprof, engine):
    target = start(build_go(), "jobs")
    before = target.tallies()
    report = tprof.report("-p", target.pid, "-d", 2, "--tasks", "--engine", engine)
    growth = target.tallies() - before
    worked, slept = (report.at(target.place(mark)) for mark in ("worked", "slept"))
    truth = growth["worked"] / (growth["worked"] + growth["slept"])
    assert worked / (worked + slept) == pytest.approx(truth, abs=0.1)


def test_goroutines_that_switch_fast_have_no_impossible_stack(build_go, start, tprof):
    target = start(build_go(), "rally")
    rows = tprof.report("-p", target.pid, "-d", 1, "--tasks", "--view=stacks")["rows"]
    met = set()
    for row in rows:
        names = {frame["function"] for frame in row["frames"]}
        for mark in {"catch", "await"} if "runtime.gopark" in names else ():
            if target.place(mark) in map(place_of, row["frames"]):
                met.add(mark)
                assert "runtime.chanrecv" in names and "runtime.chansend" not in names
    assert met == {"catch", "await"}


WAITS = {
    "mutex": (3, "mutex", r"waits for mutex (main\.ledger|0x\w+);"),
    "send": (3, "channel", r"waits to send on channel 0x"),
    "local": (1, "mutex", r"waits for mutex 0x"),
    "reader": (1, "rwlock", r"waits for rwlock (main\.index|0x\w+);"),
    "writer": (1, "rwlock", r"waits for rwlock (main\.index|0x\w+);"),
    "group": (1, "wait group", r"waits for wait group (main\.helpers|0x\w+)$"),
    "condition": (1, "condition", r"waits on a condition"),
    "receive": (1, "channel", r"waits to receive from channel 0x"),
    "select": (1, "channel", r"waits in a select"),
    "sleep": (1, "sleep", r"sleeps"),
    "accept": (1, "accept", r"waits for a connection on 127\.0\.0\.1:\d+"),
    "reply": (1, "socket", r"waits to read from 127\.0\.0\.1:\d+"),
    "request": (1, "socket", r"waits to read from 127\.0\.0\.1:\d+"),
    "pipe": (1, "pipe", r"waits to read from pipe:"),
    "bottom": (1, "channel", r"waits to receive from channel 0x"),
}


def dump_when_settled(tprof, target, count=23):
    def settled():
        dumped = tprof.json("dump", "-p", target.pid)
        return (
            len(dumped["tasks"]) == count and all(task["waiting_for"] for task in dumped["tasks"]) and dumped
        )

    return wait_for(settled, f"{count} goroutines to wait")


@pytest.mark.parametrize("flags", [(), STRIPPED], ids=["whole", "stripped"])
def test_a_dump_says_why_each_goroutine_waits(build_go, start, tprof, flags):
    target = start(build_go(*flags), "waits")
    dumped = dump_when_settled(tprof, target)
    objects = {}
    for mark, (count, kind, text) in WAITS.items():
        tasks = tasks_at(dumped, target.place(mark))
        assert [task["waiting_for"]["kind"] for task in tasks] == [kind] * count, mark
        assert all(re.match(text, task["waiting_for"]["text"]) for task in tasks), mark
        assert {(task["frames"][-1]["function"], task["cut"]) for task in tasks} == {
            ("created by main.waits", False)
        }
        (objects[mark],) = {task["waiting_for"]["name"] for task in tasks}
    assert [task["waiting_for"]["kind"] for task in tasks_at(dumped, target.place("acceptors"))] == [
        "accept"
    ] * 3
    assert objects["reader"] == objects["writer"] and objects["mutex"] != objects["local"]
    assert flags or [objects[mark] for mark in ("mutex", "reader", "group")] == [
        "main.ledger",
        "main.index",
        "main.helpers",
    ]
    (deep,) = tasks_at(dumped, target.place("bottom"))
    assert [frame["function"] for frame in deep["frames"]].count("main.descend") == 3001

    text = tprof.output("dump", "-p", target.pid)
    assert text.startswith("tprof cannot tell whether this is a deadlock: 6 goroutines wait for locks")
    assert re.search(rf"Goroutine \d+ and 2 more, \S+ at {target.place('mutex')}\n +waits for mutex", text)
    assert "more frames on the same line" in text and "dlv" not in text


def test_a_stripped_program_has_the_lines_of_its_debug_information(build_go, start, tprof):
    def stacks(*flags):
        tasks = dump_when_settled(tprof, start(build_go(*flags), "waits"))["tasks"]
        return sorted([(f["function"], place_of(f), f["inlined"]) for f in task["frames"]] for task in tasks)

    assert stacks(*STRIPPED) == stacks()


def test_the_instructions_of_a_stripped_program_have_lines(build_go, start, tprof):
    def places(*flags):
        pid = start(build_go(*flags), "busy").pid
        rows = tprof.report("-p", pid, "-d", 0.2, "--view=instructions", "--function=main.grind")["rows"]
        return [place_of(row) for row in rows if row["line"]]

    stripped = places(*STRIPPED)
    assert build_go().place("mix") in stripped and stripped == places()


@needs("gcore")
def test_a_core_file_has_the_same_goroutines(build_go, start, tprof, folder):
    target = start(build_go(), "waits")
    live = dump_when_settled(tprof, target)
    subprocess.run(["gcore", "-o", folder / "core", str(target.pid)], check=True, capture_output=True)
    dead = tprof.json("dump", "--core", f"core.{target.pid}")
    assert [(task["name"], task["frames"]) for task in dead["tasks"]] == [
        (task["name"], task["frames"]) for task in live["tasks"]
    ]


def test_calls_to_c_and_back_and_a_thread_of_its_own(build_go, start, tprof):
    program = build_go("-buildmode=pie", "-trimpath", "-ldflags=-w", name="callback.go")
    target = start(program, ready=False, stderr=subprocess.PIPE)
    assert target.process.stderr.readline() == b"ready\n"
    dumped = dump_when_settled(tprof, target, 3)
    (napper,) = tasks_at(dumped, target.place("nap"))
    assert napper["waiting_for"]["kind"] == "signal" and "pause" in napper["frames"][0]["function"]
    (waiter,) = tasks_at(dumped, target.place("await"))
    assert tasks_at(dumped, target.place("relay")) == [waiter] and not waiter["cut"]
    (busy,) = [found for found in explain(tprof, target) if found["kind"] == "cpu"]
    assert "running spin" in busy["text"]
    own = {
        row["function"] for row in tprof.report("-p", target.pid, "-d", 0.2, "--tasks")["rows"] if row["own"]
    }
    assert "main.await" in own and not {"runtime.gopark", "time.Sleep"} & own


def test_explain_names_the_mutex_of_goroutines(build_go, start, tprof):
    target = start(build_go(), "queue", 1000)
    first = explain(tprof, target, 2)[0]
    assert first["kind"] == "lock"
    assert re.search(rf"[78] goroutines .* mutex main.ledger, at {target.place('queued')} ", first["text"])


def test_idle_and_ready_goroutines_do_not_hide_the_work(build_go, start, tprof):
    first = explain(tprof, start(build_go(), 1000, *["busy"] * (os.cpu_count() + 1)))[0]
    assert first["kind"] == "cpu" and re.search(r"running main\.(mix|grind)", first["text"])


def test_explain_finds_the_request_that_waits_for_a_backend(build_go, start, tprof):
    with socket.create_server(("127.0.0.1", 0)) as backend:
        target = start(build_go(), f"serve=http://127.0.0.1:{backend.getsockname()[1]}/")
        port = wait_for(lambda: target.tallies()["port"])
        assert explain(tprof, target, 0.5)[0]["kind"] == "idle"
        with socket.create_connection(("127.0.0.1", port)) as client:
            client.sendall(b"GET / HTTP/1.1\r\nHost: shop\r\n\r\n")
            with backend.accept()[0]:
                first = explain(tprof, target, 0.5)[0]
    assert f"waiting for a reply, at {target.place('ask')} " in first["text"]


@needs_root
def test_a_cpu_limit_is_named_for_goroutines_too(build_go, start, tprof):
    target = start(build_go(), "busy")
    with cgroup_with(target, "cpu", ("cpu.cfs_quota_us", "20000", "-1"), ("cpu.max", "20000", "max")) as name:
        first = explain(tprof, target, 2)[0]
    assert first["kind"] == "starved" and f"{name} has a CPU limit of 20%" in first["text"]


def test_every_goroutine_of_a_crowd_is_counted(build_go, start, tprof):
    target = start(build_go(), 20000)
    report = tprof.report("-p", target.pid, "-d", 0.2, "--tasks")
    assert report.at(target.place("crowd"), "seconds") == pytest.approx(
        20000 * report.at(target.place("main"), "seconds"), rel=0.01
    )
    text = tprof.output("dump", "-p", target.pid)
    assert re.search(r"^Goroutine \d+ and 19999 more: waits to receive from a channel$", text, re.M)


def test_the_profile_agrees_with_gos_own(go, build_go, start, tprof, folder):
    target = start(build_go(*STRIPPED), "profile", "busy")
    report = tprof.report("-p", target.pid, "-d", 3, "--tasks", "--threads=main.busy")
    wait_for(lambda: target.tallies()["profiled"], "the profile")
    top = go("tool", "pprof", "-top", "-cum", "-lines", "own.pprof", cwd=folder)
    for mark in "much", "little", "mix":
        theirs = re.search(rf"([\d.]+)% +main\.\w+ \S*{target.place(mark)}\b", top)
        assert report.at(target.place(mark)) == pytest.approx(float(theirs[1]), abs=15)


def test_a_started_command_is_recorded_by_its_goroutines(build_go, tprof, folder):
    program = build_go()
    (folder / "tallies").write_bytes(bytes(4096))
    command = ["timeout", 1, "env", "TARGET_TALLIES=tallies", program, "queue"]
    tprof.run("record", "--tasks", "-o", "run", "--", *command)
    assert tprof.report("run", "--threads=main.book").at(program.place("queued")) > 70
    assert "goroutines spend" in tprof.output("explain", "run")
    assert re.search(
        r"^created by main.queue.*;main.book.*;runtime.gopark",
        tprof.output("export", "--format=folded", "run"),
        re.M,
    )


def test_a_thread_counts_again_once_it_has_left_go_by_an_exec(build_go, tprof, folder):
    (folder / "tallies").write_bytes(bytes(4096))
    command = ["timeout", 1.5, "env", "TARGET_TALLIES=tallies", build_go(), "exec"]
    findings = json.loads(tprof.run("explain", "--format=json", "--", *command).stdout)["findings"]
    assert "cpu" in [found["kind"] for found in findings]


def test_the_screen_leads_from_the_finding_to_goroutines(build_go, start, tprof):
    target = start(build_go(), "queue")
    screen = tprof.screen("-p", target.pid, columns=80, rows=24)
    screen.wait_for(r"(?s)8 goroutines spend.*mutex\s+main.ledger")
    screen.keys("E")
    screen.wait_for(r"^› ?\d+ +ledger.Lock\(\)")
    screen.keys("Enter")
    screen.wait_for(r"stacks of (?s:.*)runtime\.semacquire1")
    screen.keys("Escape", "Escape", "A")
    screen.wait_for(r"(?s)\d+ tasks.*runtime\.gopark")


def test_damaged_goroutines_break_nothing(build_go, start, tprof):
    target = start(build_go(), "waits", 200)
    os.kill(target.pid, signal.SIGSTOP)
    wait_for(lambda: set(target.states().values()) == {"T"})
    tasks = tprof.json("dump", "-p", target.pid)["tasks"]
    channel = int(tasks_at({"tasks": tasks}, target.place("crowd"))[0]["waiting_for"]["name"], 16)
    spans = re.findall(r"^(\w+)-(\w+) rw", Path(f"/proc/{target.pid}/maps").read_text(), re.M)
    ((low, high),) = [(int(a, 16), int(b, 16)) for a, b in spans if int(a, 16) <= channel < int(b, 16)]
    chance = random.Random(1)
    with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
        words = memoryview(bytearray(os.pread(memory.fileno(), high - low, low))).cast("Q")
        used = [at for at, word in enumerate(words) if word]
        for _ in range(6):
            for at in chance.sample(used, len(used) // 30):
                odd = [words[chance.choice(used)], chance.getrandbits(64), chance.getrandbits(3), 2**64 - 8]
                words[at] = chance.choice(odd)
            os.pwrite(memory.fileno(), words.tobytes(), low)
            last = tprof.json("dump", "-p", target.pid, "--no-values")["tasks"]
            tprof.output("report", "-p", target.pid, "-d", 0.05, "--tasks")
    assert last != tasks
