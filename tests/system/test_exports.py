"""Each export, read by the tool that it is for."""

import gzip
import json
import re
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest

from harness import ROOT, needs

RECORDING = ROOT / "tests" / "data" / "version1.tprof"
FUNCTIONS = ["main", "serve", "parse", "lex", "peek"]
FORMATS = ["folded", "pprof", "speedscope", "callgrind", "svg"]
RECURSIVE = "main;fib;fib;fib 60\nmain;fib;add 10\nmain;even;odd;even;odd 20\nfib;add 10\n"
SVG = "{http://www.w3.org/2000/svg}"


def export(tprof, name, *arguments, **settings):
    tprof.output("export", "--format", name, "-o", name, *arguments, **settings)
    return tprof.folder / name


def ours(tprof, *arguments, field="percent"):
    report = tprof.report("--view=functions", *arguments)
    return {function: report.of(function, field) for function in FUNCTIONS}


def close_to(percents):
    return pytest.approx(percents, abs=0.06)


def chosen(percents):
    return {function: float(percents[function]) for function in FUNCTIONS}


def test_folded_counts_microseconds_and_reads_back(tprof):
    path = export(tprof, "folded", RECORDING)
    assert sum(int(line.rpartition(" ")[2]) for line in path.read_text().splitlines()) == 4_000_000
    assert ours(tprof, path) == close_to(ours(tprof, RECORDING))
    assert tprof.output("export", "--format=folded", path) == path.read_text()


@pytest.mark.parametrize("name", ["folded", "pprof"])
def test_lines_survive_the_way_out_and_back(tprof, name):
    def lines(path):
        return {(row["file"], row["line"], round(row["percent"], 2)) for row in tprof.report(path)["rows"]}

    assert lines(export(tprof, name, "--lines", RECORDING)) == lines(RECORDING)


def test_pprof_reads_back_with_its_times_and_threads(tprof):
    path = export(tprof, "pprof", RECORDING)
    for field in "cpu_seconds", "wait_seconds", "samples":
        assert ours(tprof, path, field=field) == ours(tprof, RECORDING, field=field)
    assert ours(tprof, path, "--threads=101") == ours(tprof, RECORDING, "--threads=101")
    assert tprof.report(path)["complete_samples"] == tprof.report(RECORDING)["complete_samples"]


@needs("go")
@pytest.mark.parametrize("metric, flags", [("wall", []), ("cpu", ["-sample_index=cpu"])])
def test_go_tool_pprof(tprof, metric, flags):
    path = export(tprof, "pprof", RECORDING)
    done = subprocess.run(["go", "tool", "pprof", "-top", *flags, path], capture_output=True, text=True)
    assert done.stderr == "" and f"Type: {metric}" in done.stdout and "peek (inline)" in done.stdout
    theirs = {
        name: percent for percent, name in re.findall(r"([\d.]+)% +(\w+)[ (inle)]*$", done.stdout, re.M)
    }
    assert chosen(theirs) == close_to(ours(tprof, RECORDING, "--metric", metric))


def annotated(path, inclusive):
    command = ["callgrind_annotate", f"--inclusive={inclusive}", "--auto=no", "--threshold=100", path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr == ""
    found = re.findall(r"^ *[\d,]+ \( *([\d.]+)%\).*:(\w+)( \[.*\])?$", done.stdout, re.M)
    return Counter({name: float(percent) for percent, name, _ in found})


@needs("callgrind_annotate")
def test_callgrind_annotate(tprof):
    path = export(tprof, "callgrind", RECORDING)
    assert chosen(annotated(path, "yes")) == close_to(ours(tprof, RECORDING))
    assert chosen(annotated(path, "no")) == close_to(ours(tprof, RECORDING, field="self_percent"))


@needs("callgrind_annotate")
def test_callgrind_counts_recursion_once(tprof):
    path = export(tprof, "callgrind", "-", input=RECURSIVE)
    assert annotated(path, "yes") == {"main": 90, "fib": 80, "add": 20, "even": 20, "odd": 20}


def test_speedscope(tprof):
    document = json.loads(export(tprof, "speedscope", RECORDING).read_text())
    frames, weights = document["shared"]["frames"], Counter()
    assert {"name": "peek", "file": "src/buffer.h", "line": 6} in frames
    assert [profile["name"] for profile in document["profiles"]] == [
        "worker (example 100)",
        "worker (example 101)",
    ]
    for profile in document["profiles"]:
        assert (profile["type"], profile["unit"]) == ("sampled", "nanoseconds")
        assert profile["endValue"] - profile["startValue"] == sum(profile["weights"]) == 2e9
        for stack, weight in zip(profile["samples"], profile["weights"], strict=True):
            assert frames[stack[0]]["name"] in ("main", "serve", "[cut stack]")
            weights.update({frames[frame]["name"]: 100 * weight / 4e9 for frame in stack})
    assert chosen(weights) == close_to(ours(tprof, RECORDING))


def test_svg_boxes_stand_on_their_callers(tprof):
    root = ElementTree.parse(export(tprof, "svg", "-", input="main;b 25\nmain;a;c 50\nmain 25\n")).getroot()
    boxes = {
        box.find(SVG + "title").text: [
            float(box.find(SVG + "rect").get(name)) for name in ("x", "width", "y")
        ]
        for box in root.iter(SVG + "g")
    }
    left, width, bottom = boxes.pop("main (100, 100.00%)")
    placed = {
        title: (round((x - left) / width, 2), round(wide / width, 2), (bottom - y) / 17)
        for title, (x, wide, y) in boxes.items()
    }
    assert placed == {
        "all (100, 100.00%)": (0, 1, -1),
        "a (50, 50.00%)": (0, 0.5, 1),
        "b (25, 25.00%)": (0.5, 0.25, 1),
        "c (50, 50.00%)": (0, 0.5, 2),
    }


@needs("rsvg-convert")
def test_svg_is_drawn(tprof):
    assert subprocess.check_output(["rsvg-convert", export(tprof, "svg", RECORDING)]).startswith(b"\x89PNG")


def test_names_stay_text(tprof, folder):
    name = "</title><script>\"'&]]>\\"
    (folder / "odd").write_bytes(f"main;{name} 5\n".encode() + b"main;\033[2J\xff\xc3 5\n")
    texts = {each: export(tprof, each, "odd").read_text() for each in FORMATS if each != "pprof"}
    assert not any("\033" in text for text in texts.values())
    root = ElementTree.fromstring(texts["svg"])
    [script] = root.iter(SVG + "script")
    assert name in "".join(root.itertext()) and name not in script.text
    assert {"name": name} in json.loads(texts["speedscope"])["shared"]["frames"]


def test_options_choose_the_samples(tprof):
    text = tprof.output("export", "--format=folded", "--focus=fib", "--without=add", "-", input=RECURSIVE)
    assert text == "main;fib;fib;fib 60\n"


@pytest.mark.parametrize("name", FORMATS)
def test_a_full_disk_is_an_error(tprof, name):
    tprof.refuses(1, "/dev/full: No space", "export", "--format", name, "-o", "/dev/full", RECORDING)


def test_the_name_of_the_output_tells_the_format(tprof, folder):
    (folder / "stacks").write_text("main;load 3\n")
    tprof.output("export", "-o", "flame.svg", "stacks")
    assert ElementTree.parse(folder / "flame.svg").getroot().tag.endswith("svg")
    tprof.refuses(2, "needs --format", "export", "-o", "flame.txt", "stacks")


def test_a_failed_export_leaves_files_as_they_were(tprof, folder):
    (folder / "earlier").write_text("precious")
    for output in "earlier", "new":
        tprof.refuses(1, "missing", "export", "--format=svg", "-o", output, "missing")
    assert (folder / "earlier").read_text() == "precious" and not (folder / "new").exists()


def test_a_differential_flame_graph_has_what_came_and_what_went(tprof, folder):
    (folder / "before").write_text("main;parse 60\nmain;draw 40\n")
    (folder / "after").write_text("main;draw 80\nmain;cache 20\n")
    root = ElementTree.fromstring(tprof.output("export", "--format=svg", "--base=before", "after"))
    fills = {box.find(SVG + "title").text: box.find(SVG + "rect").get("fill") for box in root.iter(SVG + "g")}
    assert (
        fills["parse (60 before, 0 after)"] == "#4682eb" and fills["cache (0 before, 20 after)"] == "#f05040"
    )
    assert fills["main (100 before, 100 after)"] == "#e2e2de" and "draw (40 before, 80 after)" in fills
    tprof.refuses(2, "only svg", "export", "--format=folded", "--base=before", "after")


# As much of a browser as the script uses. It gets the elements as JSON, and prints them after each deed.
BROWSER = """
const [tree, source] = JSON.parse(require("fs").readFileSync(0, "utf8")), all = [];
function make({tag, attributes, text, children}) {
  const self = {tag, style: {}, textContent: text, getAttribute: name => attributes[name],
                setAttribute: (name, value) => attributes[name] = value};
  all.push(self);
  self.children = children.map(make);
  self.firstChild = self.children[0];
  self.querySelector = wanted => self.children.find(child => child.tag == wanted);
  self.appendChild = child => (self.children.push(child), child);
  return self;
}
const documentElement = make(tree), window = {}, prompt = () => "DRAW", document = {
  documentElement, querySelectorAll: tag => all.filter(each => each.tag == tag),
  getElementById: id => all.find(each => each.getAttribute("id") == id),
  createElementNS: (_, tag) => make({tag, attributes: {}, children: []})};
eval(source);
const groups = document.querySelectorAll("g"), shown = () => Object.fromEntries(groups
  .filter(group => group.style.display != "none")
  .map(group => [group.querySelector("text").textContent,
                 Math.round(group.querySelector("rect").getAttribute("width"))]));
groups.find(group => group.firstChild.textContent.startsWith("parse")).onclick();
const zoomed = shown();
window.onkeydown({key: "Escape"});
document.getElementById("search").onclick();
console.log(JSON.stringify([zoomed, shown(), document.getElementById("found").textContent]));
"""


@needs("node")
def test_a_flame_graph_zooms_and_searches(tprof, folder):
    def plain(element):
        children = [plain(child) for child in element]
        return {
            "tag": element.tag[len(SVG) :],
            "attributes": element.attrib,
            "text": element.text,
            "children": children,
        }

    (folder / "app").write_text("main;parse;lex 10\nmain;parse 10\nmain;draw;draw_line 80\n")
    root = ElementTree.fromstring(tprof.output("export", "--format=svg", "app"))
    given = json.dumps([plain(root), root.find(SVG + "script").text])
    zoomed, whole, found = json.loads(
        subprocess.check_output(["node", "-e", BROWSER], input=given, text=True)
    )
    assert zoomed == {"all": 1179, "main": 1179, "parse": 1179, "lex": 589}
    assert (whole["parse"], whole["draw"], found) == (235, 943, "DRAW: 80.0%")


@pytest.mark.parametrize("flags", [[], ["--lines"]])
@pytest.mark.parametrize("view", ["lines", "functions"])
def test_a_folded_export_equals_its_source_despite_namesakes(tprof, folder, flags, view):
    stacks = [["work (/lib/a.so)", "work (/bin/b)"], ["work (/lib/a.so)"], ["work (/bin/b)"], []]
    text = "".join(
        f"b 1 {number}.0: 1000000 cpu-clock:\n"
        + "".join(f"\t10 {frame}\n" for frame in stack)
        + "\t20 main (/bin/b)\n  b.c:7\n\n"
        for number, stack in enumerate(stacks * 100)
    )
    (folder / "perf").write_text(text)
    rows = tprof.json("diff", "--view", view, "perf", export(tprof, "folded", *flags, "perf"))["rows"]
    assert [(row["before_percent"], row["change"]) for row in rows if row["function"] == "work"] == [(75, 0)]


def test_joined_pprof_files_are_merged(tprof, folder):
    packed = export(tprof, "pprof", RECORDING).read_bytes()
    (folder / "both").write_bytes(packed * 2)
    assert ours(tprof, "both") == close_to(ours(tprof, RECORDING))
    assert tprof.report("both")["samples"] == 2 * tprof.report(RECORDING)["samples"]

    plain = gzip.decompress(packed)
    (folder / "pieces").write_bytes(gzip.compress(plain[:99]) + gzip.compress(plain[99:]))
    assert tprof.report("pieces")["samples"] == tprof.report(RECORDING)["samples"]
    (folder / "plain").write_bytes(plain * 2)
    tprof.refuses(1, "several pprof files", "report", "plain")
