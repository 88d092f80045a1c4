"""The static tprof for arm64, on an emulated processor that signs return addresses.

The guest boots once. Emulation is slow and uneven, so the tolerances are wide.
"""

import base64
import os
import re
import shutil
import subprocess

import pytest
from guest import ARCHITECTURES, boot
from harness import TARGETS, Program, needs
from harness.tracing import FAULTS

USERS = ["root", "user"]
WAYS = {"handler": "raise", "alternate_stack": "raise", "large_frames": "wide", "varying_frames": "alloca"}
HASTY = ["fallocate", "io_getevents", "splice", "recvmmsg", "signalled", "signalled_on_other_stack"]
BARE = "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fomit-frame-pointer", "-g0"

SCRIPT = r"""
profile() { # NAME WHO OPTIONS: of the present target
    tallies $1_before
    section $1 $2 "tprof report --format json --top 0 $3 -p $target"
    sleep 0.5
    tallies $1_after
    stop
}

for who in root user; do
    start $who phases
    profile shares_$who $who '-F 100 -d 5'
    start $who 'knots ring'
    sleep 1
    section deadlock_$who $who "tprof dump --format json -p $target"
    stop
done

for way in $ways; do
    start user "contortions $way"
    profile $way user '-F 100 -d 2'
done
start user bare
profile bare user '-F 100 -d 3 --view functions'

for kind in writev sendmsg recv; do
    start user "transfers $kind waits"
    profile harm_$kind user '-F 300 -d 2'
done
for kind in $hasty; do
    start user "hasty $kind"
    profile harm_$kind user '-F 1000 -d 2'
done
start user sandboxed
profile harm_sandboxed user '-F 1000 -d 2'

start user 'knots ring'
sleep 1
section sleepers user "tprof report --format json --top 0 -d 1 --threads all --view stacks -p $target"
stop

start user routes
profile paths user '-d 4 --view paths --function choose 2>/dev/null'

start user 'walks ring'
section loop user "tprof dump --format json -p $target"
stop

ulimit -c unlimited
start root 'knots ring'
sleep 1
kill -ABRT $target
wait $target
section core root 'tprof dump --format json --core core'

if [ -x /bin/goroutines ]; then
    start user 'goroutines queue'
    section goroutines user "tprof dump --format json -p $target"
    profile go user '-F 100 -d 3 --threads all'
fi

cd /tmp
section recording root 'tprof record -F 100 -o run -- phases 300 >/dev/null 2>&1 && base64 run'
section foreign root 'tprof report --view instructions --function crunch /bin/amd64.tprof'
"""


def source(name):
    return Program(TARGETS / name, TARGETS / f"{name}.c")


@pytest.fixture(scope="module")
def guest(build, scratch, tprof_path):
    machine = ARCHITECTURES["arm64"]
    if not machine.tprof.exists() or not shutil.which(machine.compiler):
        pytest.skip("needs ./bootstrap static arm64")
    files = {"amd64.tprof": scratch / "amd64.tprof"}
    subprocess.run(
        [tprof_path, "record", "-o", files["amd64.tprof"], "--", build("phases.c"), "50"], check=True
    )
    for name in "phases knots contortions transfers hasty sandboxed routes walks".split():
        files[name] = build(f"{name}.c", "-static", "-mbranch-protection=standard", cc=machine.compiler)
    files["bare"] = build("phases.c", "-static", *BARE, cc=machine.compiler)
    if shutil.which("go"):
        files["goroutines"] = scratch / "goroutines"
        command = ["go", "build", "-ldflags=-s -w", "-o", files["goroutines"], TARGETS / "goroutines.go"]
        subprocess.run(command, env={**os.environ, "GOARCH": "arm64", "CGO_ENABLED": "0"}, check=True)
    lists = f"ways='{' '.join(WAYS)}' hasty='{' '.join(HASTY)}'"
    return boot(build, "6.1", "arm64", [], lists + SCRIPT, files=files)


def growth(guest, name):
    return guest[f"{name}_after"].tallies - guest[f"{name}_before"].tallies


def functions(frames):
    return [frame["function"] for frame in frames]


@pytest.mark.parametrize("who, engine", [("root", "perf"), ("user", "ptrace")])
def test_shares_are_true(guest, who, engine):
    report, spent = guest[f"shares_{who}"].json, growth(guest, f"shares_{who}")
    marks = "heavy", "asleep", "light"
    truth = {mark: 100 * spent[mark] / sum(spent[each] for each in marks) for mark in marks}
    assert {mark: report.at(source("phases").place(mark)) for mark in marks} == pytest.approx(truth, abs=12)
    assert report["engine"] == engine and report.complete_percent > 98


def test_the_vdso_is_not_taken_for_the_module_around_it(guest):
    assert any(
        "clock_gettime" in row["function"] and "vdso" in row["module"]
        for row in guest["shares_root"].json["rows"]
    )


@pytest.mark.parametrize("name", ["deadlock_root", "deadlock_user", "core"])
def test_a_deadlock_is_found(guest, name):
    assert [len(cycle) for cycle in guest[name].json["deadlocks"]] == [2]


def test_sleepers_in_a_function_without_a_frame_have_their_callers(guest):
    stacks = [
        row for row in guest["sleepers"].json["rows"] if "lll_lock_wait" in row["frames"][0]["function"]
    ]
    assert len(stacks) == 2
    assert all("pthread_mutex_lock" in row["frames"][1]["function"] and not row["cut"] for row in stacks)


@pytest.mark.parametrize("way", WAYS)
def test_stacks_are_whole(guest, way):
    report = guest[way].json
    assert report.complete_percent > 97 and report.at(source("contortions").place(WAYS[way])) > 90


def test_code_without_tables_or_frame_pointers_is_unwound(guest):
    report = guest["bare"].json
    assert report.of("main") > 90 and report.of("crunch") > 20


@pytest.mark.parametrize("kind", ["writev", "sendmsg", "recv", *HASTY, "sandboxed"])
def test_calls_return_what_they_would_have(guest, kind):
    done = growth(guest, f"harm_{kind}")
    assert guest[f"harm_{kind}"].json["samples"] > 20
    assert done["calls"] + done["rounds"] and not any(done[fault] for fault in FAULTS), done


def test_paths_are_traced_by_steps(guest):
    rows = guest["paths"].json["rows"]
    seldom, mostly = (
        sum(row["count"] for row in rows if source("routes").line(mark) in row["lines"])
        for mark in ("seldom", "mostly")
    )
    assert len(rows) == 2 and seldom > 0 and abs(mostly - 3 * seldom) <= 3


def test_a_loop_is_found(guest):
    [loop] = guest["loop"].json["loops"]
    assert loop["function"] == "search" or loop["or_above"]


@needs("go")
def test_goroutines_and_gos_threads_have_whole_stacks(guest):
    waiting = [task for task in guest["goroutines"].json["tasks"] if "main.book" in functions(task["frames"])]
    assert waiting and all("main.queue.func1" in functions(task["frames"]) for task in waiting)
    assert guest["go"].json.complete_percent > 90


def test_a_recording_opens_on_the_other_processor(guest, tprof, folder):
    (folder / "run").write_bytes(base64.b64decode(guest["recording"].output))
    assert re.search(
        r"\b(ldr|add) [xw]\d", tprof.output("report", "--view=instructions", "--function=crunch", "run")
    )
    assert re.search(r"\b(mov|add)[lq] .*%[re]", guest["foreign"].output)
