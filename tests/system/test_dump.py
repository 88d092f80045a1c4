"""What a stuck thread waits for, deadlocks, and core files."""

import fcntl
import os
import random
import resource
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest
from harness import needs, needs_root, wait_for

IN_NAMESPACE = ["unshare", "--pid", "--fork", "--kill-child"]

# By the name of the thread: the kind, the lock, and the name of the thread that owns it.
LOCK_WAITS = {
    "mutex": ("mutex", "plain_lock", "waiters"),
    "timed": ("mutex", "plain_lock", "waiters"),
    "recursive": ("mutex", "recursive_lock", "waiters"),
    "robust": ("mutex", "robust_lock", "waiters"),
    "inheriting": ("mutex", "inheriting_lock", "waiters"),
    "orphaned": ("mutex", "orphaned_lock", None),
    "reader": ("rwlock", "written_lock", "waiters"),
    "writer": ("rwlock", "written_lock", "waiters"),
    "outnumbered": ("rwlock", "read_lock", None),
    "condition": ("condition", "work_arrived", None),
    "semaphore": ("semaphore", "tickets", None),
    "barrier": ("barrier", "meeting", None),
    "join": ("join", "mutex", "mutex"),
    "futex": ("futex", "lookalike", None),
}

KNOTS = {
    "ring": ["south", "north"],
    "self": ["north"],
    "rwlock": ["south", "catalogue"],
    "join": ["south", "knots"],
    "members": ["bank->reserve->lock", "bank->shards[3].lock"],
    "global": ["south", "central.shards[5].lock"],
}


def settle(pid, threads):
    """Waits until that many threads are in the call that they stay in."""

    def look():
        return [(task / "schedstat").read_text() for task in Path(f"/proc/{pid}/task").iterdir()]

    def still():
        before = look()
        calls = [(task / "syscall").read_text() for task in Path(f"/proc/{pid}/task").iterdir()]
        return len(calls) >= threads and "running\n" not in calls and look() == before

    wait_for(still, "all threads to wait")


@pytest.fixture
def waiters(build, start):
    def start_waiters(*flags, cc=None, arguments=()):
        target = start(build("waiters.c", *flags, cc=cc), *arguments)
        settle(target.pid, target.tallies()["threads"] + len(arguments))
        return target

    return start_waiters


@pytest.fixture
def knot(build, start):
    def start_knot(name, *flags, **settings):
        target = start(build("knots.c", *flags), name, **settings)
        settle(target.pid, 1)
        return target

    return start_knot


def by_name(dumped):
    return {thread["name"]: thread for thread in dumped["threads"]}


def lock_waits(dumped):
    names = {thread["tid"]: thread["name"] for thread in dumped["threads"]}
    waits = {name: by_name(dumped)[name]["waiting_for"] for name in LOCK_WAITS}
    return {name: (wait["kind"], wait["name"], names.get(wait["owner"])) for name, wait in waits.items()}


def only_child(pid):
    return int(subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(pid)]))


def take_core(folder, pid):
    subprocess.run(["gcore", "-o", folder / "core", str(pid)], check=True, capture_output=True)
    return folder / f"core.{pid}"


@pytest.mark.parametrize("flags", ["-O2", "-O0", "-static"])
def test_locks_by_kind_name_and_owner(waiters, tprof, flags):
    dumped = tprof.json("dump", "-p", waiters(flags).pid)
    assert lock_waits(dumped) == LOCK_WAITS
    assert (dumped["deadlocks"], dumped["loops"]) == ([], [])
    threads = by_name(dumped)
    assert "has exited" in threads["orphaned"]["waiting_for"]["text"]
    assert "3 threads wait for locks that record no owner" in tprof.output("dump", "-p", dumped["pid"])
    assert "2 readers" in threads["outnumbered"]["waiting_for"]["text"]
    assert {"plain_lock", "written_lock"} < set(threads["waiters"]["holds"])


def test_kinds_and_owners_without_any_symbol(waiters, tprof):
    found = lock_waits(tprof.json("dump", "-p", waiters("-static", "-s").pid))
    del found["futex"]  # nothing tells it from a mutex here
    assert {name: wait[::2] for name, wait in found.items()} == {
        name: LOCK_WAITS[name][::2] for name in found
    }


@needs("musl-gcc")
def test_musl_records_few_owners_and_none_is_guessed(waiters, tprof):
    found = lock_waits(tprof.json("dump", "-p", waiters("-static", cc="musl-gcc").pid))
    assert found["mutex"] == ("mutex", "plain_lock", None)
    assert found["recursive"] == LOCK_WAITS["recursive"]
    for name, (kind, _, owner) in found.items():
        assert kind in (LOCK_WAITS[name][0], "futex") and owner in (LOCK_WAITS[name][2], None), name


def test_other_waits(waiters, tprof, folder):
    target = waiters()
    port, child = target.tallies()["port"], target.tallies()["child"]
    for _ in range(2):  # the second time, the kernel has restarted some calls under another number
        threads = by_name(tprof.json("dump", "-p", target.pid))
        pipe = threads["pipe"]["waiting_for"]["name"]
        expected = {
            "pipe": ("read", "pipe", pipe, None),
            "fifo": ("read", "pipe", f"{folder}/orders.fifo", None),
            "open": ("openat", "file", "lonely.fifo", None),
            "accept": ("accept", "accept", f"127.0.0.1:{port}", None),
            "tcp": ("recvfrom", "socket", f"127.0.0.1:{port}", None),
            "unix": ("read", "socket", "desk.sock", None),
            "poll": ("poll", "poll", f"127.0.0.1:{port}", None),
            "epoll": ("epoll_wait", "poll", pipe, None),
            "flock": ("flock", "file lock", f"{folder}/whole", child),
            "range": ("fcntl", "file lock", f"{folder}/ranges", child),
            "child": ("wait4", "child", f"{child} (holder)", child),
            "sleep": ("clock_nanosleep", "sleep", "900 s", None),
            "timed": ("futex", "mutex", "plain_lock", target.pid),
            "waiters": ("pause", "signal", "", None),
        }
        assert expected == {
            name: (
                threads[name]["syscall"],
                *map(threads[name]["waiting_for"].get, ("kind", "name", "owner")),
            )
            for name in expected
        }
        assert pipe.startswith("pipe:[") and f"{child} (holder)" in threads["pipe"]["waiting_for"]["text"]
        assert threads["flock"]["waiting_for"]["call"].endswith(f"<{folder}/whole>, LOCK_EX)")
        settle(target.pid, len(threads))


def test_the_live_profile_names_the_same_objects(waiters, tprof, folder):
    target = waiters()
    rows = tprof.report("-p", target.pid, "-d", 0.3, "--view", "waits", "--threads", "all")["rows"]
    found = {(row["syscall"], row["object"]) for row in rows}
    assert {("futex", name) for kind, name, _ in LOCK_WAITS.values() if kind != "join"} < found
    assert {("read", f"{folder}/orders.fifo"), ("recvfrom", f"127.0.0.1:{target.tallies()['port']}")} < found


def test_the_live_profile_and_the_dump_agree_on_every_kind(waiters, tprof):
    target = waiters()
    rows = tprof.report("-p", target.pid, "-d", 0.3, "--view=samples", "--threads=all", "--top=0")["rows"]
    sampled = {row["tid"]: row["kind"] for row in rows if row["kind"]}
    threads = tprof.json("dump", "-p", target.pid)["threads"]
    assert sampled == {thread["tid"]: thread["waiting_for"]["kind"] for thread in threads}


def test_the_process_is_let_go_before_anything_is_written(waiters, tprof):
    target = waiters()
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    dump = tprof.start("dump", "-p", target.pid, "--format=json", stdout=writer)
    os.close(writer)
    with open(reader, "rb", buffering=0) as output:
        assert output.read(1) == b"{"
        assert set(target.states().values()).isdisjoint("tT") and dump.poll() is None


def test_a_thread_that_will_not_stop(waiters, tprof):
    target = waiters(arguments=["vfork"])
    thread = by_name(tprof.json("dump", "-p", target.pid))["vfork"]
    assert (thread["stopped"], thread["state"], thread["syscall"]) == (False, "uninterruptible", "vfork")
    function = Path(f"/proc/{thread['tid']}/wchan").read_text()
    assert function == "0" or function in thread["waiting_for"]["text"]
    assert thread["frames"]
    target.assert_runs_on()


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("name", KNOTS)
def test_deadlocks(knot, tprof, name, level):
    dumped = tprof.json("dump", "-p", knot(name, level).pid)
    tids = [thread["tid"] for thread in dumped["threads"]]
    assert dumped["deadlocks"] == [tids]
    assert [thread["waiting_for"]["name"] for thread in dumped["threads"]] == KNOTS[name]
    assert [thread["waiting_for"]["owner"] for thread in dumped["threads"]] == tids[::-1]


def test_each_thread_names_a_lock_by_its_own_variables(knot, tprof):
    for thread in tprof.json("dump", "-p", knot("mirror", "-O2").pid)["threads"]:
        assert (thread["holds"][0].split()[0], thread["waiting_for"]["name"]) == ("from->lock", "to->lock")


def test_the_text_begins_with_the_verdict(knot, tprof):
    target = knot("ring", "-O2", as_user=True)
    first, second = sorted(target.states(), key=lambda tid: tid != target.pid)
    assert tprof.as_user.output("dump", "-p", target.pid).splitlines()[:7] == [
        "Deadlock: 2 threads wait in a circle.",
        f"  thread {first} (knots), cross at {target.place('cross')}",
        "        holds north",
        f"        waits for mutex south, held by thread {second} (knots)",
        f"  thread {second} (knots), cross at {target.place('cross')}",
        "        holds south",
        f"        waits for mutex north, held by thread {first} (knots)",
    ]


def test_a_cycle_with_a_timeout_is_no_deadlock(knot, tprof):
    assert tprof.json("dump", "-p", knot("timed", "-O2").pid)["deadlocks"] == []


def test_contention_is_no_deadlock(build, start, tprof):
    target = start(build("knots.c", "-O2"), "contention")
    assert not any(tprof.json("dump", "-p", target.pid)["deadlocks"] for _ in range(3))
    target.assert_runs_on("rounds")


@needs_root
def test_owners_in_a_pid_namespace(build, start, tprof, folder):
    pid = only_child(start(*IN_NAMESPACE, build("knots.c", "-O2"), "ring").pid)
    settle(pid, 2)
    tids = sorted(int(task.name) for task in Path(f"/proc/{pid}/task").iterdir())
    for source in ("-p", pid), ("--core", take_core(folder, pid)):
        assert [sorted(cycle) for cycle in tprof.json("dump", *source)["deadlocks"]] == [tids]


def tickets(dumped):
    frames = [frame for thread in dumped["threads"] for frame in thread["frames"]]
    return sorted(v["value"] for frame in frames for v in frame["variables"] if v["name"] == "ticket")


@pytest.mark.parametrize("flags", ["-O2", "-static", "-fuse-ld=lld"])
def test_a_core_from_gcore(knot, tprof, folder, flags):
    target = knot("ring", flags)
    live = tprof.json("dump", "-p", target.pid)
    dumped = tprof.json("dump", "--core", take_core(folder, target.pid))
    assert dumped["deadlocks"] == live["deadlocks"] and tickets(dumped) == ["11", "22"]
    for ours, theirs in zip(dumped["threads"], live["threads"], strict=True):
        assert ours["waiting_for"] == theirs["waiting_for"]
        assert [frame["line"] for frame in ours["frames"]] == [frame["line"] for frame in theirs["frames"]]


def test_a_core_from_the_kernel(knot, tprof, folder):
    if not Path("/proc/sys/kernel/core_pattern").read_text().startswith("core"):
        pytest.skip("this machine puts core files elsewhere")
    target = knot("ring", "-O2")
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if hard == 0:
        pytest.skip("core files are forbidden")
    resource.prlimit(target.pid, resource.RLIMIT_CORE, (hard, hard))
    os.kill(target.pid, signal.SIGABRT)
    target.process.wait()
    (core,) = folder.glob("core*")
    dumped = tprof.json("dump", "--core", core, target.program)
    assert len(dumped["deadlocks"][0]) == 2 and tickets(dumped) == ["11", "22"]
    assert "Ended by signal 6" in tprof.output("dump", "--core", core)


def test_bad_cores_and_wrong_executables(build, start, tprof, folder):
    program = shutil.copy(build("knots.c", "-O2"), folder / "bank")
    target = start(program, "self")
    wait_for(lambda: target.tallies()["ready"], "READY()")
    settle(target.pid, 1)
    core, other = take_core(folder, target.pid), build("knots.c", "-O0")
    whole = core.read_bytes()
    for size in 64, 1000, len(whole) // 2, len(whole) - 10000:
        (folder / "cut").write_bytes(whole[:size])
        tprof.refuses(1, "cut is cut short", "dump", "--core", "cut")
    tprof.refuses(1, "is not a core file", "dump", "--core", program)
    tprof.refuses(2, "would overwrite the input", "dump", "--core", core, "-o", core)
    assert core.read_bytes() == whole
    tprof.refuses(1, "cannot open nowhere", "dump", "--core", "nowhere")
    tprof.refuses(1, "knots is not the executable of .* comes from .*bank", "dump", "--core", core, other)
    os.rename(program, folder / "moved")
    tprof.refuses(1, "bank of the core file is missing", "dump", "--core", core)
    shutil.copy(other, program)
    tprof.refuses(1, "bank is not the build", "dump", "--core", core)
    assert tickets(tprof.json("dump", "--core", core, "moved")) == ["11"]
    assert tickets(tprof.json("open", "moved", core)) == ["11"]


def test_a_damaged_core_gives_a_dump_or_an_error(knot, tprof, folder):
    core = take_core(folder, knot("self", "-O2").pid)
    whole = core.read_bytes()
    (count,) = struct.unpack_from("H", whole, 56)
    notes, _, _, notes_size = struct.unpack_from("4Q", whole, 64 + 8)
    generator, statuses = random.Random(1), set()
    for _ in range(30):
        damaged = bytearray(whole)
        for start, size in (64, count * 56), (notes, 600), (notes, notes_size):
            for _ in range(generator.randrange(4)):
                damaged[start + generator.randrange(size)] = generator.choice([0, 1, 0x7F, 0xFF])
        core.write_bytes(damaged)
        statuses.add(tprof.run("dump", "--core", core).returncode)
    assert statuses == {0, 1}


@pytest.mark.parametrize("name", ["ring", "self", "rwlock", "join"])
def test_the_live_screen_announces_a_deadlock_without_a_stop(knot, tprof, name):
    target = knot(name, "-O2")
    screen = tprof.screen("-p", target.pid)
    screen.wait_for("(?i)deadlock")
    assert "PAUSED" not in screen.text()


@needs("musl-gcc")
def test_the_live_screen_announces_a_deadlock_on_musl(build, start, tprof):
    target = start(build("knots.c", "-O2", "-static", cc="musl-gcc"), "checked")
    tprof.screen("-p", target.pid).wait_for("DEADLOCK")


def test_a_wait_is_followed_past_the_locks_of_another_process(build, start, tprof):
    parent = start("sh", "-c", f"{build('knots.c', '-O2')} ring; :")
    wait_for(lambda: Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text(), "the child")
    child = only_child(parent.pid)
    settle(child, 2)
    (other,) = {int(task.name) for task in Path(f"/proc/{child}/task").iterdir()} - {child}
    assert tprof.json("dump", "-p", parent.pid)["threads"][0]["waiting_for"]["beyond"] == [
        f"process {child} (knots), in its main thread: waits for mutex south, held by thread {other} (knots)",
        f"process {child}, in thread {other} (knots): waits for mutex north, held by thread {child} (knots)",
    ]


def test_the_live_screen_raises_no_alarm_at_contention(build, start, tprof):
    target = start(build("knots.c", "-O2"), "contention")
    screen = tprof.screen("-p", target.pid, "-d", 2)
    screen.wait_for(r"knots\.c:\d+")
    deadline = time.monotonic() + 2
    while time.monotonic() < deadline:
        assert "deadlock" not in screen.text().lower()
        time.sleep(0.1)
