"""The manual and the completions, as the programs that read them see them."""

import re
import subprocess

import pytest

from harness import BUILT, ROOT, needs

COMMANDS = ["explain", "open", "report", "record", "dump", "export", "diff", "doctor"]

# What each must offer, and must not.
COMPLETIONS = [
    ("tprof re", "record", "dump"),
    ("tprof report --v", "--view", "--top"),
    ("tprof record --w", "--with-source", "--without"),
    ("tprof report --engine p", "ptrace", "auto"),
    ("tprof export --format s", "speedscope", "json"),
    ("tprof diff --view ", "functions", "callers"),
    ("tprof open stack", "stacks.two", "--view"),
    ("tprof report -- sha2", "sha256sum", "--view"),
]


@needs("man")
def test_the_manual_is_clean_and_has_every_option(tprof):
    shown = subprocess.run(
        ["man", "--warnings", "--no-hyphenation", "-l", BUILT / "doc/tprof.1"],
        env=tprof.env,
        capture_output=True,
        text=True,
        check=True,
    )
    assert shown.stderr == ""
    for command in COMMANDS:
        assert f"tprof {command}" in shown.stdout
        assert set(re.findall(r"--[a-z-]+", tprof.output(command, "--help"))) <= set(
            re.findall(r"--[a-z-]+", shown.stdout)
        )


def test_the_help_fits_80_columns(tprof):
    for command in [[], *([name] for name in COMMANDS)]:
        assert max(map(len, tprof.output(*command, "--help").splitlines())) <= 80


def test_the_pages_use_only_options_that_exist(tprof):
    known = {option for name in COMMANDS for option in re.findall(r"--[a-z-]+", tprof.output(name, "--help"))}
    known |= set(re.findall(r"--[a-z-]+", tprof.output("--help")))
    for page in [*ROOT.glob("README*"), *ROOT.glob("doc/*.md")]:
        for call in re.findall(r"(?<![\w./-])tprof ((?:(?! -- )[^`|\n])*)", page.read_text()):
            assert set(re.findall(r"(?<!\S)--[a-z][a-z-]+", call)) <= known, f"{page.name}: tprof {call}"


def test_the_readme_lists_exactly_the_pages():
    listed = re.findall(r"^\| (doc/\S+) \|", (ROOT / "README").read_text(), re.M)
    assert sorted(listed) == sorted(f"doc/{page.name}" for page in ROOT.glob("doc/*.md"))


@pytest.fixture
def stack_files(folder):
    for name in "stacks.one", "stacks.two":
        (folder / name).touch()


def offers_at_tab(screen, presses):
    for typed, offered, withheld in COMPLETIONS:
        screen.type(typed)
        screen.keys(*["Tab"] * presses)
        screen.wait_for(rf"(^|\s){offered}\b")
        assert not re.search(rf"(^|\s){withheld}\b", screen.text()), screen.text()
        screen.keys("C-u")
        screen.type("clear; echo $((6 * 7))\n")
        screen.wait_for(r"\A42\n")
        screen.keys("C-l")
        screen.wait_until_gone("^42$")


def test_bash(tprof, stack_files):
    offers_at_tab(tprof.terminal(["bash", "--rcfile", BUILT / "doc/completions/tprof"]), presses=3)


@needs("zsh")
def test_zsh(tprof, folder, stack_files):
    (folder / ".zshrc").write_text(
        f"fpath+=({BUILT}/doc/completions); autoload compinit; compinit -uD\n"
        "bindkey -e; unsetopt auto_menu list_ambiguous\n"
    )
    offers_at_tab(tprof.terminal(["zsh", "-d"]), presses=1)


@needs("fish")
def test_fish(tprof, folder, stack_files):
    for typed, offered, withheld in COMPLETIONS:
        script = f"source {BUILT}/doc/completions/tprof.fish; complete -C '{typed}'"
        listed = subprocess.check_output(["fish", "-N", "-c", script], cwd=folder, env=tprof.env, text=True)
        words = [line.split("\t")[0] for line in listed.splitlines()]
        assert offered in words and withheld not in words, typed
