"""Python programs. The tests run on each interpreter in $TPROF_PYTHONS, or else on the system's."""

import functools
import os
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, TARGETS, Program, needs, needs_perf, needs_root, wait_for

SYSTEM = "/usr/bin/python3"
PYTHONS = os.environ.get("TPROF_PYTHONS", SYSTEM).split()
UNREAD = "[script not read]"


@functools.cache
def ask(python, expression):
    script = f"import sys, sysconfig; print({expression})"
    return subprocess.check_output([python, "-c", script], text=True).strip()


def minor_of(python):
    return int(ask(python, "sys.version_info[1]"))


@pytest.fixture(params=PYTHONS, ids=lambda python: Path(python).parents[1].name)
def python(request):
    return request.param


@pytest.fixture(scope="session")
def scripts(scratch):
    return Path(shutil.copytree(TARGETS / "python", scratch / "scripts"))


@pytest.fixture
def run(start, scripts):
    def run_script(python, name, *arguments, before=(), **settings):
        return start(*before, python, "-B", Program(scripts / name, scripts / name), *arguments, **settings)

    return run_script


def names(frames):
    """Outermost first, and without the classes that older versions lack."""
    return [frame["function"].rpartition(".")[2] for frame in reversed(frames)]


def stacks_of(tprof, target, *options, seconds=1):
    """Time that no sample has met is a row too, but no stack."""
    rows = tprof.report("-p", target.pid, "-d", seconds, "--view=stacks", *options)["rows"]
    return [row for row in rows if row["samples"]]


def is_at(target, mark, frame):
    return f"{Path(frame['file']).name}:{frame['line']}" == target.place(mark)


def stuck(run, python, knot, threads):
    target = run(python, "knots.py", knot)
    wait_for(
        lambda: all(list(target.states().values()) == ["S"] * threads for _ in range(200)), "it to be stuck"
    )
    return target


def assert_true_shares(tprof, target):
    before = target.tallies()
    report = tprof.report("-p", target.pid, "-d", 4)
    growth = target.tallies() - before
    for mark, spent in growth.items():
        assert report.at(target.place(mark)) == pytest.approx(100 * spent / growth.total(), abs=7), mark
    assert len(growth) == 4 and report.complete_percent > 99.5
    assert not any("EvalFrame" in row["function"] for row in report["rows"])
    return report


def test_lines_have_their_true_shares(run, tprof, python):
    report = assert_true_shares(tprof, run(python, "shares.py"))
    assert report.of("Abacus.add_up" if minor_of(python) >= 11 else "add_up") > 5


def test_as_an_ordinary_user_on_a_stripped_interpreter(run, tprof, folder):
    stripped = folder / "service"
    subprocess.run(["objcopy", "-R.note.gnu.build-id", "-R.gnu_debuglink", SYSTEM, stripped], check=True)
    assert_true_shares(tprof.as_user, run(stripped, "shares.py", as_user=True, env={"PYTHONHOME": "/usr"}))


def test_no_stack_is_impossible(run, tprof, python):
    rows = stacks_of(tprof, run(python, "brisk.py"), "--frames=script", "-F", 5000, seconds=3)
    unread, seen = 0, set()
    for row in rows:
        stack = names(row["frames"])
        unread += row["samples"] * (stack == [UNREAD])
        assert stack in ([UNREAD], ["<module>", *(stack[-1][: n + 1] for n in range(len(stack[-1])))])
        seen.add(stack[-1])
    assert seen >= {"mpxy", "mgxy", "msx", "mcx", "mex"}
    assert unread < sum(row["samples"] for row in rows) / 200


def test_code_that_takes_the_place_of_other_code(run, tprof, python):
    rows = tprof.report("-p", run(python, "remade.py").pid, "-d", 1)["rows"]
    made = [row for row in rows if row["function"].startswith("made")]
    assert all(row["file"] == f"<source {row['function'][4:]}>" for row in made)
    assert len({row["function"] for row in made}) > 20 and max(row["percent"] for row in made) < 15


def test_a_recording_serves_every_choice_of_frames(run, tprof, python):
    target = run(python, "shares.py")
    tprof.output("record", "-o", "all.tprof", "-p", target.pid, "-d", 1.5)
    mixed, script, native = (
        tprof.report("all.tprof", f"--frames={each}") for each in ("mixed", "script", "native")
    )
    assert mixed["samples"] == script["samples"] == native["samples"]
    assert mixed.at(target.place("pack")) == pytest.approx(script.at(target.place("pack")))
    assert mixed.of("deflate") == pytest.approx(native.of("deflate")) and mixed.of("deflate") > 0
    assert {row["module"] for row in script["rows"]} == {"<python>"}
    assert native.of("_PyEval_EvalFrameDefault") > 0 and not native.at(target.place("pack"))
    assert tprof.report("all.tprof", "--focus=deflate").at(target.place("pack")) == pytest.approx(100)
    folded = tprof.output("export", "--format=folded", "all.tprof")
    assert re.search(r"^<module>;work;(\S+;)*deflate\b", folded, re.M) and "EvalFrame" not in folded
    assert "EvalFrame" in tprof.output("export", "--format=folded", "--frames=native", "all.tprof")
    tprof.refuses(1, "has no machine code", "report", "all.tprof", "--view=instructions", "--function=work")
    assert not any(
        "EvalFrame" in row["function"] for row in tprof.json("diff", "all.tprof", "all.tprof")["rows"]
    )
    own = tprof.report("all.tprof", "--hide-libraries")["rows"]
    assert {Path(row["file"]).name for row in own} == {"shares.py"}


def test_native_frames_lie_between_those_of_the_script(run, tprof, python):
    target = run(python, "knots.py", "callbacks")
    rows = stacks_of(tprof, target, "--threads=all", f"--focus={target.place('called')}", seconds=2)
    assert rows and all(names(row["frames"]).count("called") == 1 for row in rows)
    for row in rows:
        outer = row["frames"][-1 - names(row["frames"]).index("called") :][1:]
        assert any("ffi" in frame["module"] or "ctypes" in frame["module"] for frame in outer)


def test_the_interpreter_is_shown_where_a_library_calls_it(start, tprof):
    script = "import json; print(flush=True)\nwhile True: json.loads('[' + '1234.5, ' * 9999 + '0]')"
    target = start(SYSTEM, "-c", script, stdout=subprocess.PIPE)
    target.process.stdout.readline()
    assert tprof.report("-p", target.pid, "-d", 0.5).of("PyFloat_FromString") > 10
    rows = tprof.report("-p", target.pid, "-d", 0.5, "--hide-libraries")["rows"]
    assert {row["file"] for row in rows} == {"<string>"}


def test_a_crowd_has_its_names(run, tprof):
    rows = tprof.report("-p", run(SYSTEM, "brisk.py", 100).pid, "-d", 0.2, "--view=threads")["rows"]
    assert {row["name"] for row in rows} == {"MainThread", *(f"idle {number}" for number in range(100))}


def test_a_deep_stack(run, tprof, python):
    for row in stacks_of(tprof, run(python, "knots.py", "deep"), "--frames=script", seconds=0.5):
        assert names(row["frames"]) == ["<module>", "deep", *["descend"] * 2001, "spin"]


def test_a_failed_read_keeps_its_sample(run, tprof, python):
    target = stuck(run, python, "damaged", 1)
    report = tprof.report("-p", target.pid, "-d", 0.3)
    assert report.of(UNREAD) == pytest.approx(100) and report["samples"] > report["complete_samples"] == 0
    assert UNREAD in tprof.output("dump", "-p", target.pid)


def test_an_unknown_version_gets_native_frames_and_a_sentence(run, tprof, folder):
    number = struct.pack("Q", int(ask(SYSTEM, "sys.hexversion")))
    future = folder / "python3"
    future.write_bytes(Path(SYSTEM).read_bytes().replace(number, struct.pack("Q", 0x036300F0)))
    future.chmod(0o755)
    target = run(future, "brisk.py", env={"PYTHONHOME": "/usr"})
    for command in ["report", "-d", 0.3], ["dump"]:
        text = tprof.output(*command, "-p", target.pid)
        assert "cannot read Python 3.99" in text and "brisk.py:" not in text and "_PyEval_Eval" in text


@pytest.mark.parametrize("is_static", [False, True])
def test_embedded(build, start, tprof, is_static):
    config = ask(SYSTEM, "sysconfig.get_config_var('LIBPL')")
    library = f"{config}/libpython3.{minor_of(SYSTEM)}.{'a' if is_static else 'so'}"
    include = ask(SYSTEM, "sysconfig.get_path('include')")
    target = start(build("embedder.c", f"-I{include}", "-no-pie", library, "-lm", "-lz", "-lexpat"))
    heaviest = names(stacks_of(tprof, target)[0]["frames"])
    assert heaviest[heaviest.index("main") :] == ["main", "run_script", "<module>", "guest", "host_work"]


@needs_root
@needs("unshare")
def test_in_a_container(run, tprof):
    outer = run(SYSTEM, "knots.py", "deadlock", before=["unshare", "--pid", "--mount-proc", "--kill-child"])
    (pid,) = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().split()
    wait_for(lambda: tprof.json("dump", "-p", pid)["deadlocks"], "the deadlock")
    assert tprof.json("explain", "-p", pid, "-d", 1)["findings"][0]["kind"] == "deadlock"


@needs_root
def test_a_script_cannot_name_a_file_that_its_user_may_not_read(start, tprof, folder):
    (folder / "private").write_text("the password\n")
    (folder / "private").chmod(0o600)
    script = f"exec(compile('import time; print(flush=True); time.sleep(99)', '{folder}/private', 'exec'))"
    target = start(SYSTEM, "-c", script, as_user=True, stdout=subprocess.PIPE)
    target.process.stdout.readline()
    for command in ["dump"], ["report", "-d", 0.2, "--view=source", "--function=private:1"]:
        text = tprof.output(*command, "-p", target.pid)
        assert "private" in text and "the password" not in text


def test_children_that_were_forked(run, tprof, python):
    target = run(python, "knots.py", "family")
    assert tprof.report("-p", target.pid, "-d", 1, "--children").at(target.place("spin")) > 80


def test_a_command_from_its_start(tprof, python, folder):
    (folder / "job.py").write_text("import time\ntime.sleep(0.5)\n")
    rows = tprof.report("--", python, "job.py")["rows"]
    assert any(
        row["file"] == str(folder / "job.py") and row["line"] == 2 and row["percent"] > 30 for row in rows
    )


@needs_perf
def test_perf_stops_nobody_for_native_frames(run, tprof):
    target = run(SYSTEM, "brisk.py")

    def stops(*options):
        def count():
            return int(
                re.search(r"^voluntary\w+:\s+(\d+)", Path(f"/proc/{target.pid}/status").read_text(), re.M)[1]
            )

        before = count()
        return (
            tprof.output("report", "-p", target.pid, "-d", 0.5, "--engine=perf", *options),
            count() - before,
        )

    assert stops("--frames=native")[1] == 0
    text, count = stops()
    assert count > 0 and "sampled by stops" in text and "brisk.py:" in text


def test_the_gil_and_its_holder(run, tprof, python):
    if ask(python, "sysconfig.get_config_var('Py_GIL_DISABLED')") == "1":
        pytest.skip("it has no GIL")
    target = run(python, "knots.py", "greedy")
    tprof.output("record", "-o", "gil.tprof", "-p", target.pid, "-d", 1.5)
    first = tprof.report("gil.tprof", "--view=waits")["rows"][0]
    assert first["object"] == "GIL" and is_at(target, "starved", first)
    assert is_at(target, "spin", first["owner_lines"][0])
    (finding,) = (
        found for found in tprof.json("explain", "gil.tprof")["findings"] if found["kind"] == "lock"
    )
    assert is_at(target, "starved", finding["steps"][0]["frames"][0])
    assert is_at(target, "spin", finding["steps"][-1]["frames"][0])


def assert_deadlock(target, dumped):
    threads = {thread["name"]: thread for thread in dumped["threads"]}
    writer, printer = threads["the writer with a long name"], threads["drucker-ä"]
    assert [sorted(cycle) for cycle in dumped["deadlocks"]] == [sorted([writer["tid"], printer["tid"]])]
    assert (writer["holds"], writer["waiting_for"]["name"]) == (["ink"], "paper")
    assert any(is_at(target, "both", frame) for frame in printer["frames"])
    joined = threads["MainThread"]["waiting_for"]
    assert (joined["kind"], joined["owner"]) == ("join", writer["tid"])


def test_a_deadlock(run, tprof, python):
    target = stuck(run, python, "deadlock", 3)
    assert_deadlock(target, tprof.json("dump", "-p", target.pid))
    assert len(tprof.output("dump", "-p", target.pid).splitlines()) < 72
    first = tprof.json("explain", "-p", target.pid, "-d", 1)["findings"][0]
    assert first["kind"] == "deadlock" and all(
        is_at(target, "both", step["frames"][0]) for step in first["steps"]
    )
    rows = tprof.report("-p", target.pid, "-d", 0.2, "--view=threads")["rows"]
    assert {row["name"] for row in rows} == {"MainThread", "the writer with a long name", "drucker-ä"}


def test_a_lock_is_not_held_under_its_waiters_name_for_it(run, tprof, python):
    one, other = tprof.json("dump", "-p", stuck(run, python, "private_locks", 2).pid)["threads"]
    assert one["holds"] != other["holds"] and f"second ({one['holds'][0]})" in other["waiting_for"]["text"]


def test_a_deadlock_through_the_lock_of_a_condition(run, tprof, python):
    assert [
        len(each) for each in tprof.json("dump", "-p", stuck(run, python, "notified", 2).pid)["deadlocks"]
    ] == [2]


def test_many_globals_are_counted(start, tprof):
    script = (
        "import time; globals().update({f'v{n}': n for n in range(300)}); print(flush=True); time.sleep(99)"
    )
    target = start(SYSTEM, "-c", script, stdout=subprocess.PIPE)
    target.process.stdout.readline()
    assert "... = 44 more" in tprof.output("dump", "-p", target.pid)


@needs("gcore")
def test_a_core_file(run, tprof, python, folder):
    target = stuck(run, python, "deadlock", 3)
    subprocess.run(["gcore", "-o", folder / "core", str(target.pid)], check=True, capture_output=True)
    dumped = tprof.json("dump", "--core", f"core.{target.pid}")
    assert_deadlock(target, dumped)
    assert "_thread.RLock" in {
        v["type"] for t in dumped["threads"] for f in t["frames"] for v in f["variables"]
    }


def test_a_lock_has_waiters_but_no_owner(run, tprof, python):
    target = stuck(run, python, "ownerless", 4)
    text = tprof.output("dump", "-p", target.pid)
    assert "cannot tell whether this is a deadlock: 2 threads" in text
    assert re.search(rf"and 1 more, \S*use at {target.place('guard')}", text)
    assert re.search(r"waits for mutex self.guard \(0x\w+\); no owner is recorded", text)


def test_only_a_threads_own_queue_is_a_wait_for_work(run, tprof, python):
    target = stuck(run, python, "pools", 4)
    tprof.output("record", "-o", "pools.tprof", "-p", target.pid, "-d", 0.3)
    for name, parked in ("executor*", 100), ("consumer", 100), ("borrower", 0):
        assert tprof.report("pools.tprof", f"--threads={name}")["parked_percent"] == pytest.approx(
            parked, abs=1
        )


@pytest.mark.parametrize(
    "knot, function, count",
    [("two_loops", "spin", 2), ("backtracking", "backtracking", 1), ("polling", "polling", 1)],
)
def test_loops_are_placed_in_the_script(run, tprof, python, knot, function, count):
    target = run(python, "knots.py", knot)
    found = wait_for(
        lambda: (loops := tprof.json("dump", "-p", target.pid)["loops"])[count - 1 :] and loops, "loops"
    )
    assert [(loop["function"], Path(loop["file"]).name) for loop in found] == [(function, "knots.py")] * count


def test_values(run, tprof, python):
    target = run(python, "held.py")
    target.wait_until_asleep()
    frames = {
        frame["function"]: frame for frame in tprof.json("dump", "-p", target.pid)["threads"][0]["frames"]
    }
    assert {each["name"]: each["value"] for each in frames["hold"]["variables"]} == {
        "count": "3",
        "flag": "True",
        "rest": "('x',)",
        "big": str(-(2**100)),
        "huge": "<int of about 208 digits>",
        "tenth": "0.1",
        "nothing": "None",
        "text": r"'it\'s\n\x1b[2J'",
        "wide": "'ä€😀'",
        "raw": r"b'\x00ab'",
        "items": "[1, [2, [...]]]",
        "single": "(1,)",
        "table": "{'a': 1, 2: ()}",
        "members": "{7}",
        "parcel": "Parcel(label='fragile', weight=2.5)",
        "opened": "Parcel(label='fragile', weight=3)",
        "slotted": "Slotted(left=-1)",
        "many": "[0, 1, 2, 3, 4, 5, 6, 7, ...] (1000 items)",
        "circle": "[[[...]]]",
        "shared": "'cell'",
    }
    assert [each["name"] for each in frames["hold"]["variables"] if each["argument"]] == [
        "count",
        "flag",
        "rest",
    ]
    assert [(each["name"], each["value"]) for each in frames["<module>"]["variables"]] == [("LIMIT", "12")]
    assert "fragile" not in tprof.output("dump", "--no-values", "-p", target.pid)


def test_the_inspector_opens_values(run, tprof):
    target = run(SYSTEM, "held.py")
    screen = tprof.screen("-p", target.pid, rows=60)
    screen.wait_for(target.place("hold"))
    screen.keys("p")
    screen.wait_for(r"count += 3")
    screen.keys("n")
    screen.wait_for("Only native frames can be stepped")


def test_the_screen_has_the_source_and_a_key_for_frames(run, tprof):
    target = run(SYSTEM, "knots.py", "backtracking")
    screen = tprof.screen("-p", target.pid)
    screen.wait_for(r'pattern\.match\("a" \* 99\)')
    screen.keys("M", "M")
    screen.wait_for("native frames")
    screen.wait_for("_PyEval_EvalFrameDefault|sre_")
    screen.keys("M")
    screen.wait_for(target.place("match"))


@pytest.fixture
def tasked(python):
    if minor_of(python) < 11:
        pytest.skip("tasks are read from 3.11 on")
    return python


def test_tasks_have_their_true_shares(run, tprof, tasked):
    target = run(tasked, "awaiting.py")
    before = target.tallies()
    tprof.output("record", "--tasks", "-o", "tasks.tprof", "-p", target.pid, "-d", 3)
    growth = target.tallies() - before
    clients = tprof.report("tasks.tprof", "--threads=client")
    assert clients.at(target.place("slow")) == pytest.approx(100 * growth["slow"] / growth.total(), abs=5)
    assert clients.at(target.place("rows")) == pytest.approx(clients.at(target.place("quick")), abs=2)
    assert clients.at(target.place("fetch")) > 90
    assert clients.at(target.place("slow"), "seconds") == pytest.approx(growth["slow"] / 1e9, rel=0.3)
    assert re.match(
        r"1\d tasks spend \d+% .* awaiting.py:", tprof.json("explain", "tasks.tprof")["findings"][0]["text"]
    )
    lanes = sorted(row["name"] for row in tprof.report("tasks.tprof", "--view=threads")["rows"])
    assert [name for name in lanes if name != "brief"] == [*["client"] * 10, "main"] and 12 <= len(lanes) < 15


def test_a_task_that_blocks_its_loop(run, tprof, tasked):
    target = run(tasked, "awaiting.py", "block")
    (row,) = stacks_of(tprof, target, "--tasks", "--threads=blocker", seconds=0.5)[:1]
    assert names(row["frames"])[0] == "blocker" and "sleep" in row["frames"][0]["function"]
    tasks = {task["name"]: task for task in tprof.json("dump", "-p", target.pid)["tasks"]}
    assert len(tasks) == 12 and names(tasks["Task-1"]["frames"]) == ["main"]
    assert names(tasks["client 3"]["frames"]) in (
        ["client", "fetch", "sleep"],
        ["client", "rows", "fetch", "sleep"],
    )
    assert sorted(task["state"] for task in tasks.values()) == ["running", *["suspended"] * 11]
    assert re.search(r"^Task client \d and \d more: suspended$", tprof.output("dump", "-p", target.pid), re.M)


def test_a_task_that_runs_has_its_inner_frames(run, tprof, tasked):
    target = run(tasked, "awaiting.py", "crunch")
    report = tprof.report(
        "--tasks", "--threads=cruncher", "--metric=cpu", "--view=functions", "-p", target.pid, "-d", 2
    )
    assert report.of("crunch") > 80 and report.of("crunch", "cpu_seconds") > 0.2


def test_a_dump_has_the_frames_of_a_loop_that_keeps_waking(run, tprof, tasked):
    target = run(tasked, "awaiting.py")
    stacks = [names(tprof.json("dump", "-p", target.pid)["threads"][0]["frames"]) for _ in range(5)]
    assert sum(stack[:1] == ["<module>"] for stack in stacks) >= 4


def test_a_crowd_of_tasks_keeps_its_time(start, tprof):
    script = (
        "import asyncio\nasync def main():\n"
        "    tasks = [asyncio.create_task(asyncio.sleep(99)) for _ in range(3000)]\n"
        "    await asyncio.sleep(0); print(flush=True); await asyncio.sleep(99)\nasyncio.run(main())"
    )
    target = start(SYSTEM, "-c", script, stdout=subprocess.PIPE)
    target.process.stdout.readline()
    report = tprof.report("--tasks", "-p", target.pid, "-d", 3, "--view=functions")
    assert report.of("sleep", "seconds") > report["threads"] > 500


def test_a_command_that_calls_a_package_is_not_the_programs_own(start, tprof, folder):
    (folder / "bin").mkdir()
    (folder / "bin" / "serve").write_text(
        "import time\ndef wait(): print(flush=True); time.sleep(99)\nwait()"
    )
    target = start(SYSTEM, folder / "bin" / "serve", stdout=subprocess.PIPE)
    target.process.stdout.readline()
    assert [
        row["function"] for row in tprof.report("-p", target.pid, "-d", 0.2, "--hide-libraries")["rows"]
    ] == ["wait"]


def test_the_header_offers_tasks(run, tprof):
    target = run(SYSTEM, "awaiting.py")
    screen = tprof.screen("-p", target.pid)
    screen.wait_for("It runs an event loop")
    screen.keys("A")
    screen.wait_for(r"1\d tasks")
    screen.wait_for(target.place("slow"))
    screen.keys("A")
    screen.wait_for(r"selectors\.py")


def test_without_tasks_it_says_so(run, tprof):
    assert "No task was sampled" in tprof.output(
        "report", "--tasks", "-d", 0.2, "-p", run(SYSTEM, "brisk.py").pid
    )


def test_the_layouts_are_those_of_the_headers(python):
    folder = ROOT / "src" / "runtimes" / "python"
    made = subprocess.check_output([sys.executable, folder / "make-layouts.py", python], text=True)
    rows = made.partition("#else\n")[2].removesuffix("#endif\n")
    assert rows and rows in (folder / "layouts.inc").read_text()
