"""The static file, in a root that has only what a test puts there."""

import os
import shutil
import subprocess

import pytest

from harness import needs, needs_root

pytestmark = [needs_root, needs("tmux")]

STACKS = "main (app.c:9);größe_漢字 (app.c:3) 700\nmain (app.c:9);other (app.c:5) 300\n"
NOBODY = 65534


@pytest.fixture
def inside(tprof, folder):
    """inside("TERM=xterm") is tprof with the test's folder as its root, and no other variables."""
    (folder / "proc").mkdir()
    (folder / "app.folded").write_text(STACKS)
    shutil.copy(tprof.path, folder / "tprof")
    tprof.path = "/tprof"
    entering = "unshare", "--mount", "sh", "-c", 'mount -t proc proc proc && exec env -i "$@"', "sh"
    return lambda *variables: tprof.under(*entering, *variables, shutil.which("chroot"), folder)


def test_it_is_small(tprof_path):
    assert tprof_path.stat().st_size < 10e6


@pytest.mark.parametrize("compression", ["none", "zlib"])
def test_a_report_has_lines(inside, start, build, engine, compression):
    target = start(build("phases.c", f"-gz={compression}"))
    rows = inside().json("report", "-d", 1, "--engine", engine, "-p", target.pid)["rows"]
    assert ("main", target.line("heavy")) in [(row["function"], row["line"]) for row in rows]


def test_the_live_screen(inside, start, build):
    target = start(build("phases.c"))
    screen = inside("TERM=xterm").screen("-p", target.pid)
    screen.wait_for(rf"phases\.c:{target.line('heavy')}")
    screen.keys("q")
    assert screen.wait_for_exit() == 0


@pytest.mark.parametrize("terminal", ["xterm-256color", "tmux-256color", "screen", "linux", "xterm-kitty"])
def test_utf8_is_drawn_and_typed(inside, terminal):
    screen = inside(f"TERM={terminal}", "LANG=en_US.UTF-8").screen("open", "app.folded")
    screen.wait_for(r"▼Percent")
    wide, narrow = (screen.wait_for(rf"^(.*█.*{name} +)app\.c")[1] for name in ("größe_漢字", "other"))
    assert len(wide) + len("漢字") == len(narrow)
    screen.type("/öße")
    screen.wait_for(r"(?<!gr)öße")


@pytest.mark.parametrize("variables", [[], ["LC_ALL=C", "LANG=C.UTF-8"], ["LANG=ja_JP.eucJP"]])
def test_other_locales_get_ascii(inside, variables):
    screen = inside("TERM=vt100", *variables).screen("open", "app.folded")
    screen.wait_for(r"other +app\.c:5")
    assert screen.text().isascii()


def test_a_dumb_terminal_is_refused(inside):
    screen = inside("TERM=dumb").screen("open", "app.folded")
    screen.wait_for("cannot draw on a terminal of type 'dumb'")


def test_the_systems_description_comes_first(inside, folder):
    (folder / "xterm.ti").write_text("xterm|without cursor movement,\n\tcols#80,\n")
    subprocess.run(["tic", "-o", "terminfo", "xterm.ti"], cwd=folder, check=True)
    screen = inside("TERM=xterm", "TERMINFO=/terminfo").screen("open", "app.folded")
    screen.wait_for("cannot draw on a terminal of type 'xterm'")


def test_a_command_inherits_the_environment_as_it_was(inside, folder):
    source = "#include <stdio.h>\nint main(int n, char **a, char **e) { while (*e) puts(*e++); }"
    subprocess.run(["gcc", "-static", "-xc", "-", "-o", folder / "env"], input=source, text=True, check=True)
    screen = inside("TERM=foot", "LANG=C.UTF-8").screen("record", "-o", "recording", "--", "/env")
    screen.wait_for_exit()
    assert [line for line in screen.text().splitlines() if "=" in line] == ["TERM=foot", "LANG=C.UTF-8"]


def test_users_have_names_whatever_the_name_service(inside, folder, start, build):
    (folder / "etc").mkdir()
    (folder / "etc/nsswitch.conf").write_text("passwd: sss systemd\n")
    (folder / "etc/passwd").write_text(f"root:x:0:0::/:\nvisitor:x:{NOBODY}:{NOBODY}::/:\n")
    target = start(build("phases.c"), as_user=True)
    screen = inside("TERM=xterm").screen()
    screen.wait_for(rf"{target.pid} +visitor")


@pytest.mark.parametrize("members, is_shown", [("root,visitor", True), ("root", False)])
def test_a_file_of_another_user_reaches_the_sources_of_their_groups(inside, folder, members, is_shown):
    (folder / "etc").mkdir()
    (folder / "etc/passwd").write_text(f"visitor:x:{NOBODY}:{NOBODY}::/:\n")
    (folder / "etc/group").write_text(f"staff:x:50:{members}\n")
    (folder / "app.c").write_text("for_the_staff();\n")
    os.chown(folder / "app.c", 0, 50)
    (folder / "app.c").chmod(0o640)
    (folder / "app.folded").write_text("main (/app.c:1) 10\n")
    os.chown(folder / "app.folded", NOBODY, NOBODY)
    done = inside().run("report", "app.folded", "--view=source", "--function=main")
    assert ("for_the_staff" in done.stdout) == is_shown, done.stderr


def test_debuginfod_is_refused(inside):
    inside().refuses(1, "built without debuginfod", "report", "--debuginfod", "-p", os.getpid())
