"""The views of the screen, on a recording whose numbers hold still."""

import re

import pytest
from harness import ROOT, wait_for

SELECTED = re.compile(r"^.*\x1b\[48;5;24m.*$", re.M)
ESCAPES = re.compile(r"\x1b\[[\d;]*m")

STACKS = """\
main (app.c:90);run (app.c:80);serve (app.c:3);parse (parse.c:7) 500
main (app.c:90);run (app.c:80);serve (app.c:35);reply (reply.c:12);copy (copy.c:5) 250
main (app.c:90);run (app.c:80);serve (app.c:35);reply (reply.c:14) 50
main (app.c:90);run (app.c:80);serve (app.c:40);log (log.c:9);copy (copy.c:5) 200
"""


def selected(screen):
    """The text of the selected row."""
    rows = SELECTED.findall(screen.text(colours=True))
    return ESCAPES.sub("", rows[-1]) if rows else ""


def wait_for_selection(screen, pattern):
    __tracebackhide__ = True
    wait_for(
        lambda: re.search(pattern, selected(screen)), lambda: f"{pattern!r} selected on\n{screen.text()}"
    )


def click(screen, text, button=0):
    """Presses a button of the mouse on the first place that shows the text."""
    screen.wait_for(re.escape(text))
    y, line = next((y, line) for y, line in enumerate(screen.text().splitlines(), 1) if text in line)
    where = f"{button};{line.index(text) + 1};{y}"
    screen.type(f"\x1b[<{where}M" + (f"\x1b[<{where}m" if button == 0 else ""))


@pytest.fixture
def browse(tprof, folder):
    def open_stacks(*options, stacks=STACKS, env=(), **size):
        (folder / "app.folded").write_text(stacks, errors="surrogateescape")
        screen = tprof.under("env", "TERM=xterm-256color", *env).screen(
            "open", "app.folded", *options, **size
        )
        screen.wait_for(r"\d+ samples")
        return screen

    return open_stacks


def test_the_table_sorts_and_the_selection_keeps_its_row(browse):
    screen = browse()
    screen.keys("/", "reply.c:14", "Enter")
    wait_for_selection(screen, r" 5\.0 .*reply\.c:14")
    screen.keys("I")
    screen.wait_for(r"▲Percent.*\n.*reply\.c:14")
    wait_for_selection(screen, r"reply\.c:14")
    screen.keys(">", ">")
    screen.wait_for(r"▼Self.*\n +50\.0 .*parse\.c:7\b.*\n +45\.0 .*copy\.c:5")


def test_a_search_prefers_the_very_line_and_goes_round(browse):
    screen = browse()
    screen.keys("I", "/", "app.c:3")
    screen.wait_for(r"^Search: app\.c:3$")
    screen.keys("Enter")
    wait_for_selection(screen, r"app\.c:3\b")
    screen.keys("/", "REPLY", "Enter")
    wait_for_selection(screen, r"reply\.c:14")
    screen.keys("n")
    wait_for_selection(screen, r"reply\.c:12")
    screen.keys("n")
    wait_for_selection(screen, r"reply\.c:14")
    screen.keys("/", "absent", "Enter")
    screen.wait_for("nothing here matches 'absent'")


def test_a_filter_hides_rows_until_escape(browse):
    screen = browse()
    screen.keys("\\", "copy", "Enter")
    screen.wait_for(r"Percent.*\n +45\.0 .*copy\.c:5.*\n\n")
    screen.keys("Escape")
    screen.wait_for(r"parse\.c:7")


def test_a_table_is_folded_and_search_opens_the_fold(browse):
    trunk = ";".join(f"layer{n} (trunk.c:{n})" for n in range(1, 31))
    screen = browse(stacks=f"{trunk};left (leaf.c:1) 60\n{trunk};right (leaf.c:2) 40\n", rows=24)
    screen.wait_for(r"▸ layer30 \+29 ")
    wait_for_selection(screen, " left ")
    screen.keys("g", "Space")
    screen.wait_for(r"▾ layer30 .*\n.* layer\d+ ")
    screen.keys("Down", "Space")
    screen.wait_for(r"▸ layer30 \+29 ")
    screen.keys("/", "trunk.c:7", "Enter")
    wait_for_selection(screen, r"layer7 ")


def test_the_trunk_takes_one_row_however_few_there_are(browse):
    screen = browse()
    screen.wait_for(r"100\.0 .*▸ run \+1 .*\n.* serve +app\.c:3\n.* parse +parse\.c:7\n")
    screen.keys("2")
    screen.wait_for(r"100\.0 .*▸ serve \+2\n.* parse\n")


def test_long_names_lose_their_arguments_before_places_are_cut(browse):
    name = f"Matrix<{', '.join(['std::complex<double>'] * 4)}>::multiply"
    screen = browse(stacks=f"main (app.c:9);{name} (linear_algebra.cc:120) 7\nmain (app.c:8) 3\n", columns=80)
    screen.wait_for(r" Matrix<\.\.>::multiply +linear_algebra\.cc:120")


def test_keys_typed_ahead_drill_down_and_come_back(browse):
    screen = browse()
    screen.keys(">", "<", "/", "copy.c:5", "Enter", "Enter")
    screen.wait_for(r"lines › stacks of copy\.c:5")
    screen.wait_for(r"(?s)25\.0 .*│› copy .*│  reply .*│  serve +app\.c:35")
    screen.keys("Down")
    screen.wait_for(r"│  log +log\.c:9")
    screen.keys("Enter", "Down", "Enter")
    wait_for_selection(screen, r"20\.0 .*log\.c:9")
    screen.keys("BSpace", "BSpace", "BSpace")
    wait_for_selection(screen, r"45\.0 .*copy\.c:5")


def test_a_key_typed_ahead_sorts_a_view_that_has_not_been_seen(browse):
    screen = browse()
    screen.keys("2", ">", ">")
    screen.wait_for(r"▼Self.*\n +50\.0 .* parse")


def test_enter_walks_the_graph_of_callers(browse):
    screen = browse()
    screen.keys("2", "/", "copy", "Enter", "c")
    screen.wait_for(r"caller +25\.0 .* reply.*\n caller +20\.0 .* log.*\n self +45\.0 .* copy")
    screen.keys("g", "Enter")
    screen.wait_for(r"callers of copy › callers of reply")
    screen.wait_for(r"self +30\.0 .* reply.*\n callee +25\.0 .* copy")


def test_the_tree_turns_over_and_a_search_opens_its_nodes(browse):
    screen = browse()
    screen.keys("4", "Left")
    screen.wait_for(r"▸ main.*\n\n")
    screen.keys("/", "log", "Enter")
    wait_for_selection(screen, r"20\.0 .* log")
    screen.keys("b")
    screen.wait_for(r"Percent.*\n +50\.0 .* parse")


def test_the_flame_graph_is_walked_and_zoomed(browse):
    screen = browse(columns=100)
    screen.keys("5")
    screen.wait_for(r"^▏log 20\.0% {10}▏parse 50\.0% {38}▏reply 30\.0%")
    screen.keys("Down", "Down", "Down", "Right")
    screen.wait_for(r"30\.0% \(self 5\.0%\)  reply")
    screen.keys("Space")
    screen.wait_for(r"^▏reply 30\.0% *\n▏copy 25\.0%")
    screen.keys("Escape")
    screen.wait_for(r"parse 50\.0%")
    screen.keys("Enter")
    screen.wait_for("flame › stacks of reply")


def test_what_if_keeps_the_speed_up_and_is_undone(browse):
    screen = browse()
    screen.keys("/", "parse.c:7", "Enter", "x")
    screen.wait_for(r"Without parse\.c:7: 2\.00x.*one thread")
    screen.keys("/", "log.c:9", "Enter", "x")
    screen.wait_for(r"Without parse\.c:7, log\.c:9: 3\.33x")
    screen.keys("u", "u", "/", "app.c:35", "Enter", "f")
    screen.wait_for(r"Focused on app\.c:35: 30\.0%")
    screen.wait_for(r"83\.3 .*reply\.c:12")
    screen.keys("r")
    screen.wait_for(r"50\.0 .*parse\.c:7")


def test_a_wrong_choice_is_named_and_changes_nothing(browse):
    screen = browse()
    screen.keys("T", "5-2", "Enter")
    screen.wait_for("'5-2' is no range of time")
    screen.keys("t", "nobody", "Enter")
    screen.wait_for(r"nobody.*\n.*\? help")
    screen.wait_for(r"50\.0 .*parse\.c:7")
    screen.keys("u")
    screen.wait_for("nothing to undo")


def test_columns_are_chosen(browse):
    screen = browse("--columns=percent,function")
    screen.wait_for(r"Percent +Function *$")
    screen.keys("C")
    click(screen, "Samples")
    screen.keys("Space", "BSpace")
    screen.wait_for(r"Percent +Samples +Function *$")


def test_the_mouse_selects_opens_sorts_and_scrolls(browse):
    screen = browse()
    click(screen, "parse.c:7")
    wait_for_selection(screen, r"parse\.c:7")
    click(screen, "parse.c:7")
    screen.wait_for("stacks of parse")
    click(screen, "lines")
    click(screen, "2 functions")
    wait_for_selection(screen, " parse")
    click(screen, "serve", button=64)
    wait_for_selection(screen, " serve")
    click(screen, "Function")
    screen.wait_for(r"Function▲.*\n.* copy")


def test_the_source_is_annotated_and_edited(browse, folder):
    name = "-a $(touch x)'.c"
    (folder / name).write_bytes(b"\xef\xbb\xbfint a;\r\n\tslow(); \x1b[2J\r\nint b;\r\nfast();\r\n")
    editor = folder / "editor"
    editor.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > part && mv part edited\n')
    editor.chmod(0o755)
    screen = browse(stacks=f"f ({name}:2) 3\nf ({name}:4) 1\n", env=[f"EDITOR={editor} -n"])
    screen.wait_for(r"^› ?2 {10}slow\(\); \\x1b\[2J *$")
    screen.wait_for(r"^ +4  fast")
    screen.keys("v")
    screen.wait_for(r"^ +1  int a;\n +75\.0 .* 2 +slow")
    screen.keys("]", "e")
    wait_for((folder / "edited").exists, "the editor")
    option, line, path = (folder / "edited").read_text().splitlines()
    assert (option, line) == ("-n", "+4") and (folder / path).samefile(folder / name) and path[0] != "-"
    assert not (folder / "x").exists()
    screen.keys("?")
    screen.wait_for("› help")


TABS = "lines functions calls stacks snapshots tree flame waits threads executables stalls".split()


def test_the_tabs_take_one_row_with_as_many_names_as_fit(browse):
    def tabs(screen):
        return re.findall("[a-z]+", screen.wait_for(r"^ 1 lines.*(?=\n.?Percent)")[0])

    assert tabs(browse(columns=120)) == TABS
    narrow = browse(columns=80)
    assert tabs(narrow) == "lines functions stacks tree flame waits threads stalls".split()
    narrow.keys("7", "7")
    narrow.wait_for("7 executables +8 stalls")


def test_help_starts_with_the_keys_of_the_view(browse):
    screen = browse(columns=80, rows=24)
    screen.keys("5", "?")
    screen.wait_for(r"help\n In this view\n(  .*\n)*  Space +zoom")


@pytest.mark.parametrize("columns", [80, 140])
def test_down_is_the_next_snapshot_at_every_width(browse, columns):
    screen = browse(columns=columns)
    screen.keys("3", "3")
    screen.wait_for("Snapshot 1 of")
    screen.keys("Down")
    screen.wait_for("Snapshot 2 of")


def test_a_digit_goes_round_its_views_and_tab_round_all(browse):
    screen = browse()

    def wait_for_tab(name):
        wait_for(lambda: re.search(rf"48;5;24m(\x1b\[[\d;]*m|[ \d])*{name}", screen.text(colours=True)), name)

    for keys, name in [
        ("2", "functions"),
        ("2", "calls"),
        ("2", "functions"),
        ("7", "threads"),
        ("9", "threads"),
    ]:
        screen.keys(keys)
        wait_for_tab(name)
    click(screen, "executables")
    wait_for_tab("executables")
    for name in TABS[-1:] + TABS[:-1]:
        screen.keys("Tab")
        wait_for_tab(name)


def test_a_comparison_is_a_screen_too(tprof, folder):
    (folder / "before").write_text(STACKS)
    (folder / "after").write_text(STACKS.replace(" 500", " 1500"))
    screen = tprof.screen("diff", "before", "after")
    screen.wait_for(r"\+25\.0 .* 50\.0 +75\.0 .*parse\.c:7")
    screen.keys("Tab")
    screen.wait_for(r"-22\.5 .* 45\.0 +22\.5 .*copy")
    screen.keys("Enter")
    screen.wait_for("a comparison has only lines and functions")


def test_names_stay_text_and_wide_ones_keep_the_columns(browse):
    screen = browse(stacks="日本語 (a.c:1) 3\nabcdef (b.c:1) 2\n\x1b[31m\udcff (c.c:1) 1\n")
    wide, plain = (screen.wait_for(f"{name}( +){file}")[1] for name, file in [("日本語", "a"), ("abcdef", "b")])
    assert wide == plain
    screen.wait_for(r"\\x1b\[31m")


def test_no_color_and_ascii(browse):
    screen = browse(env=["NO_COLOR=1", "LC_ALL=C"])
    for key, text in [("1", r"50\.0 #+ "), ("4", "- main"), ("5", r"\|parse 50\.0%-+"), ("?", "Anywhere")]:
        screen.keys(key)
        screen.wait_for(text)
        picture = screen.text(colours=True)
        assert picture.isascii() and not re.search(r"\x1b\[(\d+;)*[34][0-8][;m]", picture)


def test_the_manual_lists_the_keys_of_the_help(browse):
    screen = browse(columns=110, rows=130)
    screen.keys("?")
    screen.wait_for("Colours")
    helped = re.findall(
        r"^  (\S+(?: \S+)?)  +(\S.*?) *$", screen.text().partition("Anywhere")[2].partition("Views")[0], re.M
    )
    manual = (ROOT / "doc/screen.md").read_text().partition("\n## Keys")[2]
    listed = [
        (keys.replace("`", ""), text) for keys, text in re.findall(r"^\| (`.*`) \| (.*) \|$", manual, re.M)
    ]
    assert helped == listed and len(listed) > 55
