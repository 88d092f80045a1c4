"""The rows of the benchmark table. Each function in GROUPS measures a few that share their runs."""

import json
import random
import shutil
import subprocess
from collections.abc import Callable, Iterator
from functools import partial

from harness import BUILT, PROGRAM, Target
from go_rows import go_first_row, goroutines
from jit_rows import jit_runtimes
from measure import Bench, Command, Figures, Row
from python_rows import python_crowd, python_first_row, python_peers

PYTHON = [
    "/usr/bin/python3.11",
    "-uc",
    "import pickle, re\n"
    "print('ready')\n"
    "while True: pickle.loads(pickle.dumps(sorted(re.sub('1', 'one', str(n)) for n in range(9000))))",
]
VARIED_PYTHON = [
    "/usr/bin/python3.11",
    "-uc",
    "import ast, glob, json, tokenize\n"
    "print('ready')\n"
    "while True:\n"
    "    for path in glob.glob('/usr/lib/python3.11/*.py'):\n"
    "        json.dumps(list(tokenize.tokenize(open(path, 'rb').readline)))\n"
    "        compile(ast.unparse(ast.parse(open(path, 'rb').read())), path, 'exec')",
]
JAVA = """class Churn {
    public static void main(String[] words) {
        System.out.println("ready");
        var map = new java.util.HashMap<Integer, String>();
        for (int n = 0; ; n++) map.put(n & 0xfffff, Integer.toString(n));
    }
}"""


def report(target: Target, seconds: float, *options: object) -> Command:
    return [PROGRAM, "report", "--format=json", "-p", target.pid, "-d", seconds, *options]


def perf_record(target: Target, seconds: float) -> Command:
    sampling = ["-N", "-e", "cpu-clock", "-F", 997, "--call-graph", "dwarf"]
    return ["perf", "record", *sampling, "-o", "perf.data", "-p", target.pid, "--", "sleep", seconds]


def sampled(bench: Bench, target: Target, *options: object, lead_s: float = 1) -> Figures:
    figures = bench.effect(target, report(target, lead_s + 2, *options), lead_s)
    profile = json.loads((bench.folder / "stdout").read_text())
    return {**figures, "hz": profile["samples"] / profile["seconds"] / profile["threads"]}


def perf_engine(bench: Bench) -> Iterator[Row]:
    with bench.running(bench.build("load.c"), "busy") as target:
        ours, perf, alone = bench.medians(
            partial(sampled, bench, target, "--engine=perf", "-F", 997),
            partial(bench.effect, target, perf_record(target, 3)),
            partial(bench.effect, target, ["sleep", 3]),
        )
    yield Row(
        "target's loss at 997 Hz, perf engine", "%", ours["loss"], "perf record", perf["loss"], at_most=1
    )
    yield Row("  of which it loses unwatched", "%", alone["loss"])
    yield Row("own CPU time in 3 s of that", "s", ours["cpu_s"], "perf record", perf["cpu_s"], at_most=0.5)


def ptrace_engine(bench: Bench) -> Iterator[Row]:
    stops, floor_program = 2800, bench.build("floor.c")
    with bench.running(bench.build("load.c"), "busy") as target:
        fixed, floor, paced, alone = bench.medians(
            partial(sampled, bench, target, "--engine=ptrace", "-F", 997),
            partial(bench.effect, target, [floor_program, target.pid, stops]),
            partial(sampled, bench, target, "--engine=ptrace"),
            partial(bench.effect, target, ["sleep", 3]),
        )
    ours_us = (fixed["loss"] - alone["loss"]) * 1e4 / fixed["hz"]
    floor_us = (floor["loss"] - alone["loss"]) * 1e4 / (stops / floor["s"])
    yield Row("stopped for a sample, ptrace engine", "us", ours_us, "bare stop", floor_us, at_most=1.2)
    yield Row("target's loss at the default rate, ptrace", "%", paced["loss"] - alone["loss"], at_most=5)
    yield Row("  that rate", "Hz", paced["hz"], at_least=500)


def first_rows(bench: Bench) -> Iterator[Row]:
    def opening(target: Target) -> Figures:
        shutil.rmtree(bench.cache, ignore_errors=True)
        with bench.screen("-p", target.pid, "--frames=native") as pty:
            return {"ms": 1000 * pty.seconds_until(rb"Py[A-Z_]\w+")}

    with bench.running(*PYTHON) as target:
        (ours,) = bench.medians(partial(opening, target))
    yield Row("first native rows on screen, python3.11", "ms", ours["ms"], at_most=100)


def live_screen(bench: Bench) -> Iterator[Row]:
    def watching(target: Target, *options: str) -> Figures:
        with bench.screen("-p", target.pid, *options) as pty:
            pty.cpu_percent(2)  # the debug information is read meanwhile
            return {"percent": pty.cpu_percent(3)}

    with bench.running(*VARIED_PYTHON) as target:
        native, merged = bench.medians(
            partial(watching, target, "--engine=perf", "--frames=native"), partial(watching, target)
        )
    yield Row("  own share of a core from then on", "%", native["percent"], at_most=15)
    yield Row("  with Python's frames, by stops", "%", merged["percent"], at_most=15)


def time_to_lines(bench: Bench, target: Target) -> list[Figures]:
    """With an empty cache, with a full one, and for eu-stack."""

    def cold() -> Figures:
        shutil.rmtree(bench.cache, ignore_errors=True)
        return bench.cost(report(target, 0.05))

    # eu-stack fails at the JVM's generated code, having read the debug information all the same.
    eu_stack = ["sh", "-c", f"eu-stack -s -i -p {target.pid} | grep -E '[.](c|cpp):[0-9]'"]
    return bench.medians(cold, partial(bench.cost, report(target, 0.05)), partial(bench.cost, eu_stack))


def python_lines(bench: Bench) -> Iterator[Row]:
    with bench.running(*PYTHON) as target:
        cold, warm, peer = time_to_lines(bench, target)
    yield Row("lines for python3.11", "s", cold["s"], "eu-stack", peer["s"], at_most=1)
    yield Row("  the second time", "s", warm["s"], "eu-stack", peer["s"], at_most=0.5)


def java(bench: Bench) -> Command:
    (bench.folder / "Churn.java").write_text(JAVA)
    return ["java", "-XX:+PreserveFramePointer", "Churn.java"]


def jvm_lines(bench: Bench) -> Iterator[Row]:
    with bench.running(*java(bench)) as target:
        cold, warm, peer = time_to_lines(bench, target)
    yield Row("lines for the JVM", "s", cold["s"], "eu-stack", peer["s"], at_most=0.5)
    yield Row("  memory for that", "MB", cold["MB"], "eu-stack", peer["MB"], at_most=0.5)
    yield Row("  the second time", "s", warm["s"], "eu-stack", peer["s"])


def perf_report(bench: Bench) -> Iterator[Row]:
    def ours(target: Target) -> Figures:
        shutil.rmtree(bench.cache, ignore_errors=True)
        return bench.cost(report(target, 1))

    def theirs(target: Target) -> Figures:
        by_line = ["perf", "report", "--stdio", "--no-children", "-g", "none", "--sort", "srcline"]
        return {"s": bench.cost(perf_record(target, 1))["s"] + bench.cost(by_line)["s"]}

    for name, command in ("python3.11", PYTHON), ("the JVM", java(bench)):
        with bench.running(*command) as target:
            tprof, perf = bench.medians(partial(ours, target), partial(theirs, target))
        yield Row(f"1 s of {name}, reported by line", "s", tprof["s"], "perf report", perf["s"])


def explain(bench: Bench) -> Iterator[Row]:
    def ours(target: Target) -> Figures:
        shutil.rmtree(bench.cache, ignore_errors=True)
        return bench.cost([PROGRAM, "explain", "-p", target.pid, "-d", 1])

    with bench.running(bench.build("../targets/troubles.c"), "pool", 4000) as target:
        (figures,) = bench.medians(partial(ours, target))
    yield Row("1 s of a server, explained", "s", figures["s"], at_most=1.3)


def sleepers(bench: Bench) -> Iterator[Row]:
    with bench.running(bench.build("load.c"), "busy", 10000) as target:
        (ours,) = bench.medians(partial(sampled, bench, target, lead_s=2))
    yield Row("10,000 sleepers: own share of a core", "%", ours["core"], at_most=10)
    yield Row("  the busy thread's rate", "Hz", ours["hz"], at_least=900)


def switching(bench: Bench) -> Iterator[Row]:
    load = bench.build("load.c")
    loads: dict[str, Command] = {
        "a pipe ping-pong": [load, "rally"],
        "one pinned to a core": ["taskset", "-c", 0, load, "rally"],
        "200 waking threads": [load, "crowd"],
    }
    for name, command in loads.items():
        with bench.running(*command) as target:
            commands = report(target, 9), perf_record(target, 9)
            ours, perf = bench.medians(*(partial(bench.throughput_kept, target, each) for each in commands))
        yield Row(f"throughput kept by {name}", "%", ours["percent"], at_least=95)
        yield Row("  under perf record", "%", perf["percent"])


def memory(bench: Bench) -> Iterator[Row]:
    with bench.running(bench.build("load.c"), "fault") as target:
        choices = ["--metric=memory"], ["--metric=memory", "--engine=ptrace"], ["--metric=wall"]
        ours, stopped, plain = bench.medians(
            *(partial(bench.added_loss, target, report(target, 9, *each)) for each in choices)
        )
    yield Row("loss at 100,000 faults a second, by memory", "%", ours["percent"], at_most=5)
    yield Row("  with the ptrace engine", "%", stopped["percent"], at_most=5)
    yield Row("  by time alone", "%", plain["percent"])


def first_second(bench: Bench) -> Iterator[Row]:
    with bench.running(bench.build("load.c"), "crowd") as target:
        (ours,) = bench.medians(partial(bench.first_second_kept, target, report(target, 1)))
    yield Row("throughput kept by those in the first second", "%", ours["percent"], at_least=95)


def pool(bench: Bench) -> Iterator[Row]:
    with bench.running(bench.build("load.c"), "pool") as target:
        commands: list[Command] = [report(target, 9), report(target, 9, "--engine=ptrace"), ["sleep", 9]]
        *figures, noise = bench.medians(*(partial(bench.wake_up_delay, target, each) for each in commands))
    for what, us in zip(("1,000 timed waits: p99 of wake-up delay", "  with the ptrace engine"), figures):
        yield Row(what, "us", us["watched"], "unwatched", us["alone"], at_most=1.5)
    yield Row("  beside a command that only sleeps", "us", noise["watched"], "unwatched", noise["alone"])


def keys(bench: Bench) -> Iterator[Row]:
    draw = random.Random(1)
    stacks = [
        ";".join(f"f{level}_{draw.randrange(4 + 8 * level)}" for level in range(20)) for _ in range(100_000)
    ]
    with open(bench.folder / "million", "w") as file:
        file.writelines(f"main;{stack} 1\n" for _ in range(10) for stack in stacks)

    def pressing() -> Figures:
        with bench.screen("open", "million") as pty:
            pty.seconds_until(rb"f\d+_\d")
            pty.settle()
            answers, ends = zip(*(pty.press(key) for key in (b"j", b">", b"2", b"3", b"4", b"5", b"1")))
        return {"answer": 1000 * max(answers), "end": 1000 * max(ends)}

    (ours,) = bench.medians(pressing)
    yield Row("slowest key with a million samples", "ms", ours["answer"], at_most=30)
    yield Row("  until its view or sort is drawn", "ms", ours["end"], at_most=100)


def dump(bench: Bench) -> Iterator[Row]:
    with bench.running(bench.build("load.c"), "stuck") as target:
        backtraces = ["gdb", "-nx", "-batch", "-p", target.pid, "-ex", "thread apply all bt full"]
        ours, gdb = bench.medians(
            partial(bench.cost, [PROGRAM, "dump", "-p", target.pid]), partial(bench.cost, backtraces)
        )
    yield Row("dump of a deadlock", "s", ours["s"], "gdb", gdb["s"], at_most=1 / 3)


def recording_size(bench: Bench) -> Iterator[Row]:
    def size(command: Command, name: str) -> Figures:
        bench.cost(command)
        return {"kB": (bench.folder / name).stat().st_size / 1000}

    busy: Command = [bench.build("load.c"), "busy"]
    for name, command, part in ("one stack", busy, 500), ("python3.11", PYTHON, 50):
        with bench.running(*command) as target:
            ours, perf = bench.medians(
                partial(size, [PROGRAM, "record", "-o", "run", "-d", 4, "-p", target.pid], "run"),
                partial(size, perf_record(target, 4), "perf.data"),
            )
        yield Row(f"4 s of {name}, recorded", "kB", ours["kB"], "perf record", perf["kB"], at_most=1 / part)


def program_figures(bench: Bench, name: str, *arguments: str) -> Figures:
    """Of a benchmark in C, which prints a name, a value and a unit on each line, with tabs between."""

    def run() -> Figures:
        lines = subprocess.check_output([BUILT / "tests/bench" / name, *arguments], text=True).splitlines()
        return {fields[0]: float(fields[1]) for fields in (line.split("\t") for line in lines)}

    return bench.medians(run)[0]


def unwinding(bench: Bench) -> Iterator[Row]:
    figures = program_figures(bench, "unwind_bench")
    yield Row("unwinding a frame, warm", "ns", figures["unwind_frame"], at_most=30)
    yield Row(
        "  beside libdw",
        "ns",
        figures["unwind_frame"],
        "libdw",
        figures["unwind_frame_libdw"],
        at_most=1 / 20,
    )


def queries(bench: Bench) -> Iterator[Row]:
    views = program_figures(bench, "profile_bench", "views")
    slowest_ms = max(
        value for name, value in views.items() if name.endswith(("while sampling", "sorting lines"))
    )
    yield Row("slowest view of a million live samples", "ms", slowest_ms, at_most=100)
    yield Row("  findings", "ms", views["findings view, while sampling"], at_most=100)
    crowd = program_figures(bench, "profile_bench", "crowd")
    yield Row("  of 10,000 threads and 2,000 frames", "ms", max(crowd.values()))


def a_day(bench: Bench) -> Iterator[Row]:
    with bench.running(*VARIED_PYTHON) as target:
        bench.cost([PROGRAM, "record", "-o", "varied", "-d", 20, "-p", target.pid])
    figures = program_figures(bench, "day_bench", str(bench.folder / "varied"), "24")
    yield Row("memory after a day's samples of python3.11", "MB", figures["at last"], at_most=100)
    yield Row("  the most on the way", "MB", figures["at most"], at_most=100)


# With their rounds: more where a row is a small difference, one where it is slow and does not vary.
GROUPS: dict[Callable[[Bench], Iterator[Row]], int] = {
    perf_engine: 15,
    ptrace_engine: 15,
    unwinding: 5,
    first_rows: 5,
    live_screen: 5,
    python_lines: 5,
    python_first_row: 5,
    python_peers: 3,
    python_crowd: 9,
    goroutines: 3,
    go_first_row: 5,
    jit_runtimes: 7,
    jvm_lines: 5,
    perf_report: 1,
    explain: 5,
    sleepers: 5,
    switching: 7,
    memory: 9,
    first_second: 9,
    pool: 31,
    keys: 5,
    queries: 5,
    a_day: 1,
    dump: 5,
    recording_size: 5,
}
