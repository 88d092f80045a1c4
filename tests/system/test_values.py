"""The values of variables: against what the program has stored, and against gdb on the same process."""

import itertools
import json
import math
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import TARGETS, needs, wait_for
from harness.tracing import pause

GONE = "<optimised out>"
BUILDS = [
    ("gcc", "-O0"),
    ("gcc", "-O2"),
    ("gcc", "-O2 -gdwarf-4"),
    ("gcc", "-O2 -gsplit-dwarf"),
    ("gcc", "-O2 -flto -no-pie"),
    ("clang", "-O0"),
    ("clang", "-O2"),
    ("clang", "-O2 -gsplit-dwarf"),
]
IN_MEMORY = {
    "calls": "77",
    "per_thread": "31",
    "tiny": "-7",
    "letter": "113 'q'",
    "octet": "200",
    "yes": "true",
    "huge": "18446744073709551615",
    "vast": str(-(2**100)),
    "single": "0.1",
    "extended": "2.5",
    "colour": "RED",
    "stray": "7",
    "flags": "{ready = 1, level = -3, colour = BLUE, wide = 1099511627775}",
    "grid": "{{1, 2, 3}, {4, 5, 6}}",
    "buffer": r'"tab\t\"q\"\x1b"',
    "full": '"abc"',
    "heap": 'ADDRESS "on the heap"',
    "wild": "0x10",
    "null": "0x0",
    "ring": '{next = ADDRESS, label = "ring"}',
    "wild_node": "0x18",
    "callback": "ADDRESS <rest>",
}


def values_of(dumped):
    """By function and name, of the first thread; an address of any length becomes ADDRESS."""
    return {
        frame["function"]: {v["name"]: re.sub(r"0x\w{5,}", "ADDRESS", v["value"]) for v in frame["variables"]}
        for frame in dumped["threads"][0]["frames"]
    }


@pytest.mark.parametrize("cc, flags", BUILDS)
def test_values_are_true_or_said_to_be_gone(build, start, tprof, cc, flags):
    target = start(build("values.c", *flags.split(), cc=cc))
    target.wait_until_asleep()
    values = values_of(tprof.json("dump", "-p", target.pid))
    gone = {name for name in IN_MEMORY if values["in_memory"][name] == GONE}
    assert {name: values["in_memory"][name] for name in IN_MEMORY} == IN_MEMORY | dict.fromkeys(gone, GONE)
    assert len(gone) <= (0 if flags == "-O0" else 1 if cc == "gcc" else 8)
    assert values["in_memory"]["later"] in (GONE, "<not yet set>")
    assert values["in_pieces"]["pair"] == "{x = 1001, y = 1002}"
    assert values["in_pieces"]["ratio"] == "125"
    assert values["in_pieces"]["constant"] == "-42"
    assert values["folded"]["scale"] == "3"
    assert values["forgets"]["passed"] == "4711"
    if flags == "-O0":
        assert values["in_memory"]["varying"] == "{0, 10, 20, 30}"
        assert (values["jumped_to"]["changed"], values["ping"]["turns"]) == ("1001", "3")
    else:
        assert values["in_memory"]["varying"] in ("{0, 10, 20, 30}", "{...}", GONE)
        assert values["jumped_to"]["changed"] in (GONE, "1001")
        assert values["ping"]["turns"] in (GONE, "0")
    if cc == "gcc" and "split" not in flags:
        assert values["forgets"]["word"] == 'ADDRESS "kept by the caller"'
        assert re.search(rf" -> {{x = (1003|{GONE}), y = 8}}$", values["folded"]["corner"])


@pytest.mark.parametrize("cc, level", [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O2")])
def test_references_base_classes_and_strings(build, start, tprof, cc, level):
    target = start(build("objects.cc", level, *["-fstandalone-debug"] * (cc == "clang++"), cc=cc))
    target.wait_until_asleep()
    dumped = tprof.json("dump", "-p", target.pid)
    values = next(found for function, found in values_of(dumped).items() if "Till::ring" in function)
    assert (values["amount"], values["note"]) == ("350", '"short"')
    assert "Counted = {references = 2}" in values["named"]
    assert 'name = "a name that is too long' in values["named"]
    assert dumped["threads"][0]["waiting_for"]["name"] == "this->drawer->guard"


CONTAINERS = {
    "numbers": "[1, 2, 3]",
    "none": "[]",
    "nested": '[["a", "b"], []]',
    "pair": "{4, 5}",
    "queue": "[1, 2, 3]",
    "chain": "[1.5, 2.5]",
    "sorted": "[1, 2, 3, 4, 5]",
    "places": '{"away": {x = 3, y = 4}, "home": {x = 1, y = 2}}',
    "bag": "[9]",
    "rates": "{3: 0.5}",
    "waves": "{4: {_M_value = 1 + 2i}}",
    "some": "6",
    "nothing": "nullopt",
    "foreign": "{first = 1}",
}


@pytest.mark.parametrize("cc", ["g++", "clang++"])
def test_containers_show_their_contents(build, start, tprof, cc):
    flags = ["-O0", "-std=c++17", *["-fstandalone-debug"] * (cc == "clang++")]
    target = start(build("containers.cc", *flags, cc=cc))
    target.wait_until_asleep()
    values = values_of(tprof.json("dump", "-p", target.pid))["hold"]
    assert {name: values[name] for name in CONTAINERS} == CONTAINERS
    assert re.fullmatch(r"\[(7, )+\.\.\. 1000 in all\]", values["many"])
    assert values["owned"].endswith(" -> {x = 7, y = 8}") and values["shared"].endswith(" -> 9")
    assert "_Bvector" in values["flags"]


def test_the_inspector_opens_a_container_to_its_items(build, start, tprof):
    target = start(build("containers.cc", "-O0", "-std=c++17", cc="g++"))
    screen = pause(tprof, target)
    screen.wait_for(r"numbers = \[1, 2, 3\]")
    screen.keys("Tab", "Enter")
    screen.wait_for(r"\[2\] = 3")


def test_scratch_registers_that_gcc_keeps_across_a_call(build, start, tprof):
    target = start(build("values.c", "-O2", cc="gcc"), "leaf")
    assert values_of(tprof.json("dump", "-p", target.pid))["above_a_leaf"] == {"kept": "1005", "real": "62.5"}


def test_scratch_registers_that_gcc_has_not_tracked(build, start, tprof):
    target = start(build("values.c", "-O2", "-fno-var-tracking", cc="gcc"))
    target.wait_until_asleep()
    assert values_of(tprof.json("dump", "-p", target.pid))["forgets"] == {"passed": GONE, "word": GONE}


OTHER_LANGUAGES = {
    "sleeper.go": (["go", "build"], {"count": "42", "word": '"hello"', "sizes": "[1, 2, 3]"}),
    "sleeper.rs": (
        ["rustc", "-g"],
        {
            "count": "Some(42)",
            "word": '"hello"',
            "name": '"north"',
            "sizes": "[1, 2, 3]",
            "part": "[2, 3]",
            "wide": f"Some({2**100})",
            "missing": "None",
            "letter": "'é'",
            "counted": "4",
            "shared": '"south"',
            "map": '{"key": 6}',
            "set": "[7]",
        },
    ),
    "sleeper.f90": (
        ["gfortran", "-g"],
        {"count": "42", "word": '"hello"', "grid": "{{1, 2}, {3, 4}, {5, 6}}"},
    ),
}


@pytest.mark.parametrize("source", OTHER_LANGUAGES)
def test_other_languages(start, tprof, folder, source):
    command, expected = OTHER_LANGUAGES[source]
    env = {"GOCACHE": str(folder / "go"), **os.environ}
    subprocess.run([*command, "-o", "sleeper", TARGETS / source], cwd=folder, env=env, check=True)
    target = start(folder / "sleeper", stdin=subprocess.PIPE)
    tasks = Path(f"/proc/{target.pid}/task")
    wait_for(lambda: any(call.read_text().startswith("0 0x0 ") for call in tasks.glob("*/syscall")), "a read")
    dumped = tprof.json("dump", "-p", target.pid)
    dumped["threads"].sort(key=lambda thread: thread["syscall"] != "read")
    values = next(found for function, found in values_of(dumped).items() if function.endswith("listen"))
    assert {name: values[name] for name in expected} == expected


def test_no_values_leaves_data_out(build, start, tprof):
    target = start(build("values.c", "-O0", cc="gcc"))
    assert '"on the heap"' in tprof.output("dump", "-p", target.pid)
    for format in "text", "json":
        output = tprof.output("dump", "-p", target.pid, "--no-values", "--format", format)
        assert "in_memory" in output and "on the heap" not in output and "1001" not in output.split()


def agrees(text, theirs):
    """None where there is nothing to compare."""
    if theirs is None or text.startswith(("<", '"')):
        return None
    if isinstance(theirs, dict):
        flat = re.fullmatch(r"\{([^{}\"']*)\}", text)
        members = re.findall(r"(\w+) = ([^,]+)", flat[1]) if flat else []
        verdicts = {agrees(value, theirs.get(name)) for name, value in members} - {None}
        return all(verdicts) if verdicts else None
    word = text.split()[0]
    if isinstance(theirs, float):
        return math.isclose(float(word), theirs, rel_tol=1e-7, abs_tol=1e-44) or math.isnan(theirs)
    if isinstance(theirs, str):
        return word == theirs.split("::")[-1] if re.fullmatch(r"[\w:]+", theirs) else None
    return int(word, 0) == theirs


def paired(ours, theirs):
    """From the root on, while the lines are the same: gdb hides an inlined call at its first instruction."""
    ours = [frame for frame in ours if frame["line"]]
    return itertools.takewhile(lambda pair: pair[0]["line"] == pair[1]["line"], zip(ours[::-1], theirs[::-1]))


def compare_with_gdb(dumped, *gdb_arguments):
    """Lists of (function, name, ours, gdb's): what agrees, what differs, and what only gdb has."""
    script = Path(__file__).with_name("gdb_values.py")
    command = ["gdb", "-batch", "-nx", "-iex", "set auto-load off", *map(str, gdb_arguments), "-x", script]
    output = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    threads = json.loads(output.split("VALUES")[1].splitlines()[0])
    same, different, missed = [], [], []
    for thread in dumped["threads"]:
        for frame, theirs in paired(thread["frames"], threads[str(thread["tid"])]):
            for variable in frame["variables"]:
                candidates = theirs["variables"].get(variable["name"], [])
                verdicts = {agrees(variable["value"], candidate) for candidate in candidates}
                row = frame["function"], variable["name"], variable["value"], candidates
                if True in verdicts or verdicts == {False}:
                    (same if True in verdicts else different).append(row)
                elif variable["value"] == GONE and [type(one) for one in candidates] in ([int], [float]):
                    missed.append(row)
    return same, different, missed


@needs("gdb")
@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_gdb_sees_the_same_wherever_it_stops(build, start, tprof, cc, level):
    program = build("values.c", level, cc=cc)
    compared = 0
    for target, stops in (start(program), 1), (start(program, "compute"), 2):
        for _ in range(stops):
            os.kill(target.pid, signal.SIGCONT)
            wait_for(lambda: "T" not in target.states().values(), "it to run")
            os.kill(target.pid, signal.SIGSTOP)
            wait_for(lambda: set(target.states().values()) == {"T"}, "it to stop")
            same, different, _ = compare_with_gdb(tprof.json("dump", "-p", target.pid), "-p", target.pid)
            assert not different
            compared += len(same)
    assert compared >= 25
