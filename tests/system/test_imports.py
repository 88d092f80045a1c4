"""Other tools' profiles and dumps: the real tools' output, and files as people save them."""

import gzip
import re
import subprocess
import textwrap

import pytest

from harness import ROOT, needs, needs_root

CORPUS = ROOT / "tests" / "fuzz" / "corpus"
AT = "std::vector<int, std::allocator<int> >::at(unsigned long) const"

# Each sample's stacks, innermost first, with their percentages; then its samples, and the complete ones.
SAMPLES = {
    "folded/plain": (
        {"read|parse|main": 50, "parse src/parse.c:12|main": 19.5, f"{AT}|main": 25, "orphan": 5.5},
        (101, 95),
    ),
    "perf_script/call_graph": (
        {
            "Box<void (int)>::operator() box.h:7 inlined|parse parse.c:12|main main.c:30": 25,
            "do_syscall_64|libz.so.1+0x27249": 25,
            "main main.c:31": 50,
        },
        (3, 2),
    ),
    "perf_script/flat": ({"parse": 75, "memcmp": 25}, (2, 2)),
    "dumps/gdb": (
        {
            "pause|<signal handler called>|0x7f3428cf2000": 25,
            "std::function<void ()>::operator() box.h:7 inlined|(anonymous namespace)::parse parse.c:12"
            "|main main.c:30": 25,
            "tidy(int) const|main main.c:31": 25,
            "main main.c:31": 25,
        },
        (4, 3),
    ),
    "dumps/eu-stack": (
        {"parse(char const*, int) /src/parse.c:12|main /src/main.c:30": 50, "pause|0x7f3428cf2000": 50},
        (2, 1),
    ),
}

SAVED_AS = {
    "clean": lambda text: text,
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "CR": lambda text: text.replace(b"\n", b"\r"),
    "BOM": lambda text: b"\xef\xbb\xbf" + text,
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n\n"),
    "trailing blanks": lambda text: text.replace(b"\n", b" \t\n"),
    "no last newline": bytes.rstrip,
    "gzip in two members": lambda text: gzip.compress(text[:70]) + gzip.compress(text[70:]),
}


def words(frame):
    place = f" {frame['file']}:{frame['line']}" if frame["line"] else ""
    return frame["function"] + place + " inlined" * frame["inlined"]


def stacks(report):
    return {"|".join(map(words, row["frames"])): row["percent"] for row in report["rows"]}


@pytest.mark.parametrize("sample", SAMPLES)
def test_samples_read_the_same_however_they_were_saved(tprof, folder, sample):
    wanted, counts = SAMPLES[sample]
    for form, save in SAVED_AS.items():
        (folder / "saved").write_bytes(save((CORPUS / sample).read_bytes()))
        report = tprof.report("--view=stacks", "saved")
        assert stacks(report) == pytest.approx(wanted, abs=0.01), form
        assert (report["samples"], report["complete_samples"]) == counts, form
        assert "saved:" not in tprof.run("report", "saved").stderr, form


def test_dumps_pasted_from_a_terminal_or_a_web_page(tprof):
    text = (CORPUS / "dumps/gdb").read_text()
    coloured = text.replace(" in main", " in \033[33mmain\033[m")
    for pasted in coloured, text.replace("  ", "\xa0 "), textwrap.indent(text, "    "):
        assert stacks(tprof.report("--view=stacks", "-", input=pasted)) == SAMPLES["dumps/gdb"][0]


def test_threads_keep_their_ids_and_names(tprof):
    def threads(sample):
        rows = tprof.report("--view=threads", CORPUS / sample)["rows"]
        return sorted((row["pid"], row["tid"], row["name"]) for row in rows)

    assert threads("perf_script/call_graph") == [(812, 815, "my server 2"), (812, 816, "helper")]
    assert threads("dumps/gdb") == [(0, 812, "server"), (0, 815, "my worker")]


def test_other_events_are_said_to_be_left_out(tprof):
    assert "only the first, cpu-clock," in tprof.output("report", CORPUS / "perf_script/call_graph")


def test_imports_merge_and_come_from_a_pipe(tprof, folder):
    (folder / "first").write_text("main;a 30\n")
    report = tprof.report("--view=stacks", "first", "-", input="main;b 60\nmain;a 10\n")
    assert stacks(report) == {"a|main": 40, "b|main": 60}


def test_stacks_of_one_frame_are_folded_stacks(tprof):
    assert stacks(tprof.report("--view=stacks", "-", input="a 1\nb 3\n")) == {"a": 25, "b": 75}


@pytest.mark.parametrize(
    "text, line",
    [
        ("main;a 1\n\nmain;b\nmain;c 1\n", 3),
        ("main;b -4\nmain;a 1\nmain;c 1\n", 1),
        ("main;a 1\r\nmain;c 1\r\nmain;b 99999999999999999999999\r\n", 3),
        ("main;a 1\nmain;c 1\nmain;b 9999999999999999\n", 3),
        ("x 1 1.0: cpu-clock:\n\t1 a (x)\n\twhat\n\nx 1 2.0: cpu-clock:\n\t1 c (x)\n", 3),
        ("TID 1:\n#0  0x1 a\n#1  what\n\nTID 2:\n#0  0x1 c\n", 3),
    ],
)
def test_a_malformed_line_is_named_and_the_rest_is_read(tprof, folder, text, line):
    (folder / "bad.txt").write_bytes(text.encode())
    done = tprof.run("report", "bad.txt")
    assert done.returncode == 0 and f"bad.txt:{line}: " in done.stderr
    assert tprof.report("bad.txt").of("a") == 50


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "is empty"),
        (b"\n\n", "holds no stacks"),
        (b"main;parse\n", ":1: .*count"),
        (b"Dear reader,\nthis is prose, since 1999\nand more of it.\n", "is not a profile"),
        (bytes(range(1, 200)), "is not a profile"),
        (b"server\n\t            1750 parse\n\n", ":1: .*perf script.*a time"),
        (b"PERFILE2" + bytes(100), "perf script"),
        ("main;a 1\n".encode("utf-16"), "UTF-16"),
        (gzip.compress(b"main;a 1\n" * 99)[:-8] + bytes(8), "damaged gzip"),
        (gzip.compress(b"main;a 1\n")[:12], "cut short"),
    ],
)
def test_what_is_no_profile_is_refused_by_name(tprof, folder, content, cause):
    (folder / "odd").write_bytes(content)
    tprof.refuses(1, f"odd.*{cause}", "report", "odd")


def test_limits_are_stated(tprof, folder):
    megabyte = 1 << 20
    (folder / "bomb.gz").write_bytes(gzip.compress(b"a;b 1\n" * (megabyte // 6)) * 200)
    tprof.refuses(1, "bomb.gz inflates past the limit of 64 MiB", "report", "bomb.gz")
    (folder / "dull.gz").write_bytes(gzip.compress(b"a;b 1\n" * 100_000))
    assert tprof.report("dull.gz")["samples"] == 100_000
    (folder / "long").write_bytes(b"a;b 1\n" + b"x" * 17 * megabyte)
    tprof.refuses(1, "long:2: .*16 MiB", "report", "long")


def test_a_cut_gzip_file_gives_what_is_whole(tprof, folder):
    packed = gzip.compress("".join(f"main;f{number} 1\n" for number in range(5000)).encode())
    (folder / "cut.gz").write_bytes(packed[: len(packed) // 2])
    assert "cut.gz is cut short" in tprof.run("report", "cut.gz").stderr
    assert 2000 < tprof.report("cut.gz")["samples"] < 3000


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(["gdb", "-nx", "-batch", "-ex", "thread apply all bt full"], marks=needs("gdb")),
        pytest.param(["eu-stack", "-s", "-i", "-m"], marks=needs("eu-stack")),
    ],
    ids=lambda command: command[0],
)
def test_real_dumps(build, start, tprof, folder, command):
    target = start(build("workers.c"), 1, 0, 2)
    target.wait_until_asleep(3)
    with open(folder / "dumps", "w") as dumps:
        for _ in range(2):
            subprocess.run([*command, "-p", str(target.pid)], stdout=dumps, stderr=dumps, check=True)
    report = tprof.report("dumps")
    assert (report["samples"], report["threads"]) == (8, 4)
    assert (report.at(target.place("dormant")), report.of("toil")) == (75, 25)


@needs_root
@needs("perf")
def test_real_perf_script(build, start, tprof, folder):
    target = start(build("phases.c"))
    record = ["perf", "record", "-qN", "-e", "cpu-clock", "-F", "199", "--call-graph", "dwarf"]
    if subprocess.run([*record, "-p", str(target.pid), "--", "sleep", "0.5"], cwd=folder).returncode:
        pytest.skip("perf events are denied")
    text = subprocess.check_output(["perf", "script", "--no-inline"], cwd=folder, text=True)
    samples = text.strip().split("\n\n")
    report = tprof.report("--view=functions", "-", input=text)
    assert report["samples"] == len(samples)
    assert report.of("crunch") == pytest.approx(
        100 * sum(" crunch+" in sample for sample in samples) / len(samples), abs=0.01
    )


@needs("go")
def test_real_pprof(tprof):
    """The corpus has a profile that `go tool pprof -proto` wrote."""
    path = CORPUS / "pprof" / "rewritten"
    top = subprocess.check_output(["go", "tool", "pprof", "-top", path], text=True)
    theirs = re.findall(r"([\d.]+)% +(\w+)(?: \(inline\))?$", top, re.M)
    report = tprof.report("--view=functions", "--threads=all", path)
    assert len(theirs) >= 4
    for percent, function in theirs:
        assert report.of(function) == pytest.approx(float(percent), abs=0.06)


def test_a_focus_beside_a_name_of_nothing_but_parentheses(tprof, folder):
    (folder / "odd").write_text(f"main;{'(' * 300000} 1\nmain;plain(int) 1\n")
    assert tprof.report("odd", "--focus=plain").of("plain(int)") == 100


def test_merged_weights_do_not_overflow(tprof, folder):
    (folder / "heavy").write_text("main;work 200000000000000\n")
    assert tprof.report("heavy").of("work") == 100
    tprof.refuses(1, "weights pass the limit", "report", *["heavy"] * 100)
