"""Java programs. The tests run on each `java` in $TPROF_JAVAS, or else on the system's."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import TARGETS, Program, needs, needs_root, wait_for
from harness.scripts import (
    assert_agrees_with,
    assert_true_lines,
    name_of_installation,
    place_of,
    stacks_of,
    warm,
    write_core,
)

JAVAS = os.environ.get("TPROF_JAVAS", "java").split()

pytestmark = needs("javac", *JAVAS)


@pytest.fixture(scope="session", params=JAVAS, ids=name_of_installation)
def java(request):
    return Path(shutil.which(request.param)).resolve()


@pytest.fixture(scope="session")
def version(java):
    return int(re.search(r"\d+", subprocess.check_output([java, "--version"], text=True))[0])


@pytest.fixture(scope="session")
def shop(scratch):
    """It is laid out as by Maven."""
    source = scratch / "shop/src/main/java/shop/Shop.java"
    shutil.copytree(TARGETS / "shop", source.parent)
    subprocess.run(["javac", "-d", scratch / "shop/target/classes", source], check=True)
    return Program(scratch / "shop/target/classes", source)


@pytest.fixture
def run(java, shop, start):
    def run_shop(*words, flags=(), **settings):
        return start(java, *flags, "-cp", shop, "shop.Shop", *words, **settings)

    return run_shop


def test_lines_get_their_true_time_for_an_ordinary_user(run, tprof):
    target = warm(run("work", as_user=True))
    report = assert_true_lines(
        tprof.as_user, target, "work", "shop.Shop.work", ["price", "index", "squeeze", "nap"]
    )
    assert report.of("java.util.TreeMap.put") > 3 and report.of("deflate") > 3
    assert {row["file"] for row in report["rows"] if row["own"]} == {"shop/Shop.java"}


CALLERS = {"first": "rally", "second": "first", "third": "second", "left": "first", "right": "left"}
NO_INLINING = "-XX:-Inline", "-Xbatch"
MIXED = *NO_INLINING, "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,*::second"


@pytest.mark.parametrize(
    "flags",
    [
        ["-Xint"],
        [*NO_INLINING, "-XX:TieredStopAtLevel=1"],
        NO_INLINING,
        [*MIXED, "-XX:CompileCommand=exclude,*::left"],
        [],
    ],
    ids=["interpreted", "c1", "c2", "mixed", "inlined"],
)
def test_brief_calls_have_no_impossible_stack(run, tprof, flags):
    target = run("rally", flags=flags)
    report = tprof.report("-p", target.pid, "-d", 0.5, "-F", 8000, "--threads=rally", "--view=stacks")
    assert report.complete_percent > 98
    met = set()
    for frames in stacks_of(report):
        names = [frame["function"].removeprefix("shop.Shop.") for frame in frames]
        for callee, caller in zip(names, names[1:]):
            assert CALLERS.get(callee, caller) == caller or caller == "[jit]", names
        met.update(names)
    assert met >= (set(CALLERS) if flags else {"rally", "first"})


def test_a_method_whose_code_was_thrown_away_keeps_its_line(run, tprof):
    target = run(
        "stumble", flags=["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*::take"]
    )
    wait_for(lambda: target.tallies()["stumbled"], "the last step")
    report = tprof.report("-p", target.pid, "-d", 0.2, "--threads=stumble")
    assert report.at(target.place("walk")) == report.complete_percent == 100


def test_a_class_that_takes_the_place_of_another_has_its_own_name(run, tprof):
    target = run("reload", flags=["-Xint", "-XX:+UseSerialGC"])
    met = set()
    for frames in stacks_of(
        tprof.report("-p", target.pid, "-d", 0.7, "--threads=reload", "--engine=ptrace", "--view=stacks")
    ):
        for side in "North", "South":
            if any(frame["function"] == f"shop.Shop${side}.run" for frame in frames):
                assert target.place(side) in map(place_of, frames)
                met.add(side)
    assert met == {"North", "South"}


def threads_when_settled(tprof, target, name, count):
    def settled():
        dumped = tprof.json("dump", "-p", target.pid)
        waiting = [
            thread for thread in dumped["threads"] if (thread["waiting_for"] or {}).get("kind") in name
        ]
        return len(waiting) == count and dumped

    dumped = wait_for(settled, f"{count} threads to wait")
    return dumped, {thread["name"]: thread for thread in dumped["threads"]}


def cycles_of(dumped):
    names = {thread["tid"]: thread["name"] for thread in dumped["threads"]}
    return sorted(sorted(names[tid] for tid in cycle) for cycle in dumped["deadlocks"])


CYCLES = [["auditing", "booking"], ["billing", "shipping"]]


@pytest.mark.parametrize(
    "flags",
    [[], ["-XX:+UseZGC"], ["-XX:+UseSerialGC", "-XX:-UseCompressedOops", "-XX:+UseCompactObjectHeaders"]],
    ids=["g1", "zgc", "other-headers"],
)
def test_deadlocks_and_their_stacks_are_those_of_jstack(run, java, tprof, flags):
    target = run(
        "deadlocks", flags=["-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UnlockExperimentalVMOptions", *flags]
    )
    dumped, threads = threads_when_settled(tprof, target, ["mutex"], 4)
    text = subprocess.check_output([java.parent / "jstack", str(target.pid)], text=True)
    found = [part.split("Java stack")[0] for part in text.split("Found one Java-level deadlock")[1:]]
    assert (
        cycles_of(dumped) == sorted(sorted(re.findall(r'^"(\w+)":', part, re.M)) for part in found) == CYCLES
    )
    for name in sum(CYCLES, []):
        theirs = re.search(rf'^"{name}" #.*?\n\n', text, re.M | re.S)[0]
        methods = [each for each in re.findall(r"\tat ([^(]+)\(", theirs) if "$$Lambda" not in each]
        ours = [frame["function"] for frame in threads[name]["frames"] if frame["module"] == "<java>"]
        assert ours == methods
    assert threads["billing"]["waiting_for"]["name"] == "shop.Shop.stock"
    assert threads["booking"]["waiting_for"]["name"] == "shop.Shop.ledger"


def test_explain_finds_deadlocks_while_the_collector_moves_the_locks(run, tprof):
    target = run("deadlocks", "work", flags=["-Xmn2m"])
    threads_when_settled(tprof, target, ["mutex"], 4)
    findings = tprof.json("explain", "-p", target.pid, "-d", 1)["findings"]
    places = [
        place_of(finding["steps"][0]["frames"][0]) for finding in findings if finding["kind"] == "deadlock"
    ]
    assert sorted(places) == sorted(map(target.place, ["locks", "monitors"]))


WAITS = {
    "instance": ("mutex", r"waits for mutex shop\.Shop\$Till \(0x\w+\), held by thread \d+ \(waits\)$"),
    "class": ("mutex", r"waits for mutex shop\.Shop\$Till\.class, held by thread \d+ \(waits\)$"),
    "reader": (
        "rwlock",
        r"waits for rwlock [\w.]+ReentrantReadWriteLock \(0x\w+\), held by thread \d+ \(waits\)$",
    ),
    "semaphore": ("semaphore", r"waits for a semaphore$"),
    "join": ("join", r"waits for thread \d+ \(waits\) to end$"),
    "latch": ("condition", r"waits on a condition$"),
    "pool": ("condition", r"waits on a condition$"),
    "a name that is longer than fifteen bytes: é漢😀": ("sleep", r"sleeps for another 10737[34]\d s$"),
}


def test_each_wait_is_told_under_the_whole_name_of_its_thread(run, tprof):
    target = run("waits")
    _, threads = threads_when_settled(tprof, target, ["mutex", "rwlock", "sleep"], 5)
    text = tprof.output("dump", "-p", target.pid)
    rows = tprof.report("-p", target.pid, "-d", 0.2, "--view=waits", "--threads=all")["rows"]
    for name, (kind, words) in WAITS.items():
        assert threads[name]["waiting_for"]["kind"] == kind
        assert re.search(rf"\({name}\): {words}", text, re.M), name
    idle = {
        row["name"]: row["idle"]
        for row in tprof.report("-p", target.pid, "-d", 0.2, "--view=threads", "--threads=all")["rows"]
    }
    assert (idle["instance"], idle["reader"], idle["pool"], idle["Finalizer"]) == (False, False, True, True)
    assert {row["kind"] for row in rows} >= {kind for kind, _ in WAITS.values()}
    assert re.search(r"holds shop\.Shop\$Till \(0x", text)
    assert "| Thread.sleep(1 << 30);" in text


@pytest.mark.parametrize(
    "flags", [[], ["-Xcomp", "-XX:CompileOnly=shop.Shop::*"]], ids=["interpreted", "compiled"]
)
def test_explain_leads_from_a_monitor_to_its_holder(run, tprof, flags, engine):
    target = run("contend", flags=flags)
    finding = tprof.json("explain", "-p", target.pid, "-d", 0.7, "--engine", engine)["findings"][0]
    assert finding["kind"] == "lock" and "shop.Shop.orders" in finding["text"]
    assert [place_of(step["frames"][0]) for step in finding["steps"]] == [
        target.place("queued"),
        target.place("held"),
    ]


def test_an_owner_is_known_though_it_has_the_stack_of_an_ended_thread(run, tprof):
    target = run("shifts", flags=["-Xint"])
    row = tprof.report("-p", target.pid, "-d", 0.7, "--view=waits", "--threads=shifts")["rows"][0]
    assert place_of(row["owner_lines"][0]) == target.place("shift")
    assert row["owner_lines"][0]["seconds"] > 0.75 * row["seconds"]


def test_the_collector_is_named_and_its_threads_are_idle(run, tprof):
    target = run("garbage", flags=["-XX:+UseSerialGC", "-Xmn48m", "-Xmx400m"])
    tprof.output("record", "-p", target.pid, "-d", 1.5, "-o", "garbage.tprof")
    report = tprof.report("garbage.tprof", "--threads=bystander")
    waits = tprof.report("garbage.tprof", "--threads=bystander", "--view=waits")["rows"]
    assert report.of("[GC]") > 10
    assert sum(row["percent"] for row in waits if row["kind"] == "collector") > 10
    assert "stopped for the garbage collector" in " ".join(tprof.output("explain", "garbage.tprof").split())


def test_housekeepers_are_idle_and_explain_nothing(run, tprof):
    target = warm(run("work"), 300)
    tprof.output("record", "-p", target.pid, "-d", 1, "-o", "work.tprof")
    names = {row["name"] for row in tprof.report("work.tprof", "--view=threads")["rows"] if not row["idle"]}
    assert {name for name in names if "Compiler" not in name} == {"work"}
    assert "cannot tell" not in tprof.output("explain", "work.tprof")


def test_a_virtual_thread_whose_older_frames_are_in_the_heap_is_cut(run, tprof, version):
    if version < 21:
        pytest.skip("virtual threads came with Java 21")
    target = run("virtual")
    report = tprof.report("-p", target.pid, "-d", 0.5, "--threads=all", "--view=stacks")
    diving = [row for row in report["rows"] if target.place("virtual") in map(place_of, row["frames"])]
    assert diving
    for row in diving:
        assert row["cut"] or Counter(frame["function"] for frame in row["frames"])["shop.Shop.dive"] == 51


def test_the_heaviest_methods_are_those_of_the_flight_recorder(run, java, tprof, folder):
    target = warm(run("work", flags=["-XX:StartFlightRecording=name=own,settings=profile", "-Xlog:disable"]))
    report = tprof.report("-p", target.pid, "-d", 3, "--threads=work", "--metric=cpu", "--view=functions")
    subprocess.run(
        [java.parent / "jcmd", str(target.pid), "JFR.dump", "name=own", "filename=own.jfr"], check=True
    )
    printing = [java.parent / "jfr", "print", "--json", "--stack-depth", "64", "--events", "ExecutionSample"]
    events = json.loads(subprocess.check_output([*printing, folder / "own.jfr"]))["recording"]["events"]
    theirs = Counter()
    for event in events:
        methods = [frame["method"] for frame in event["values"]["stackTrace"]["frames"]]
        theirs.update({f"{method['type']['name']}.{method['name']}".replace("/", ".") for method in methods})
    # It samples native code apart, so the shares are of the time in Java.
    names = "shop.Shop.price", "shop.Shop.index", "java.util.TreeMap.put", "java.lang.Long.toString"
    ours = {name: max(row["percent"] for row in report["rows"] if row["function"] == name) for name in names}
    assert_agrees_with(ours, theirs, names[:2], points=20)


def test_javac_has_whole_stacks(java, tprof, shop, folder):
    for copy in range(20):
        (folder / f"Shop{copy}.java").write_text(shop.source.read_text().replace("Shop", f"Shop{copy}"))
    tprof.output(
        "record",
        "-F",
        2000,
        "-o",
        "javac.tprof",
        "--",
        java.parent / "javac",
        "-d",
        folder,
        *folder.glob("*.java"),
    )
    report = tprof.report("javac.tprof", "--threads=main", "--view=functions")
    assert report.complete_percent > 98
    assert report.of("com.sun.tools.javac.main.JavaCompiler.compile") > 50


def test_recordings_exports_and_sources_have_the_same_frames(run, tprof):
    target = warm(run("work"), 10)
    tprof.output("record", "-p", target.pid, "-d", 0.3, "--with-source", "-o", "work.tprof")
    target.close()
    assert "shop.Shop.price;java.lang.Long.toString" in tprof.output(
        "export", "--format=folded", "work.tprof"
    )
    assert "sink += Long.toString" in tprof.output(
        "report", "work.tprof", "--view=source", "--function=shop.Shop.price"
    )
    assert "are approximate" in tprof.output("report", "work.tprof")
    native = tprof.report("work.tprof", "--frames=native", "--threads=work")
    mixed = tprof.report("work.tprof", "--threads=work")
    assert native.of("[jit]") + 0.01 > mixed.of("shop.Shop.work") > 50 and not native.of("shop.Shop.work")


@needs("gdb")
@needs_root
def test_a_core_file_has_the_deadlocks(run, tprof, folder):
    target = run(
        "deadlocks",
        flags=[
            "-Xmx16m",
            "-XX:ReservedCodeCacheSize=8m",
            "-XX:CompressedClassSpaceSize=4m",
            "-XX:+UseSerialGC",
        ],
        env={"MALLOC_ARENA_MAX": "1"},
    )
    live, _ = threads_when_settled(tprof, target, ["mutex"], 4)
    dumped = tprof.json("dump", "--core", write_core(target, folder))
    assert cycles_of(dumped) == CYCLES

    def stacks(of):
        return {
            each["name"]: list(map(place_of, each["frames"]))
            for each in of["threads"]
            if each["name"] in sum(CYCLES, [])
        }

    assert stacks(dumped) == stacks(live)


def test_the_screen_shows_the_source_and_the_inspector_the_frames(run, tprof):
    target = warm(run("work"), 10)
    screen = tprof.screen("-p", target.pid, "--threads=work", "--focus=shop.Shop.price", columns=80, rows=24)
    screen.wait_for(r"Shop\.java:\d+")
    screen.keys("!")
    screen.wait_for("approximate")
    screen.keys("Escape")
    screen.wait_for(r"Shop\.java:\d+")
    screen.keys("p")
    screen.wait_for(r"\bwork\b")
    screen.keys("q")
    target.assert_runs_on("rounds")


def test_a_version_that_is_not_known_has_native_frames_and_advice(java, shop, start, tprof):
    target = start(java, "-cp", shop, "shop.Shop", "rally")
    maps = [line.split() for line in Path(f"/proc/{target.pid}/maps").read_text().splitlines()]
    library = next(words for words in maps if words[-1].endswith("libjvm.so"))
    symbols = subprocess.check_output(["nm", library[-1]], text=True)
    address = int(re.search(r"(\w+) . _ZN19Abstract_VM_Version17_vm_major_versionE", symbols)[1], 16)
    with open(f"/proc/{target.pid}/mem", "r+b") as memory:
        memory.seek(int(library[0].split("-")[0], 16) + address)
        memory.write(bytes([99]))
    text = tprof.output("report", "-p", target.pid, "-d", 0.3)
    assert "only HotSpot from 17 to 25" in text and "PreserveFramePointer" in text
    assert "shop.Shop.rally" not in text
