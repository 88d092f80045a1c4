"""Holds the sources to the table of folders in doc/architecture.md, and to the rules below it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

FOLDERS = re.findall(r"^\| `(?:src/)?(\w+)` \|", Path("doc/architecture.md").read_text(), re.MULTILINE)
APART_FROM_PROCESSES = {"cli", "ui", "formats"}
PLAIN_DATA = {
    "control/loop.h",
    "inspect/inspection.h",
    "waits/cycles.h",
    "sampler/options.h",
    "waits/wait.h",
}
SOURCES = {
    str(path).removeprefix("src/"): path.read_text()
    for top in ("src", "ui")
    for path in sorted(Path(top).rglob("*.[ch]"))
    if ".pb-c." not in path.name
}


def row_of(name: str) -> int:
    return FOLDERS.index(name.split("/")[0])


def touches_processes(header: str) -> bool:
    return FOLDERS.index("profile") < row_of(header) < FOLDERS.index("base") and header not in PLAIN_DATA


def wrong_includes() -> Iterator[str]:
    for name, text in SOURCES.items():
        is_apart = FOLDERS[row_of(name)] in APART_FROM_PROCESSES or name in PLAIN_DATA
        for header in re.findall(r'^#include "(.*/.*)"', text, re.MULTILINE):
            if row_of(header) < row_of(name):
                yield f"{name}: the include of {header} points upwards"
            elif is_apart and touches_processes(header):
                yield f"{name}: {header} is not plain data"


def shared_names() -> Iterator[str]:
    definition = re.compile(r"\b(?:struct|union|enum) (?:__attribute__\(\(.*\)\) )?(\w+) \{")
    first: dict[str, str] = {}
    for name, text in SOURCES.items():
        for tag in definition.findall(text):
            if tag in first and not all(Path(each).match("arch/*/machine.h") for each in (name, first[tag])):
                yield f"{name}: {first[tag]} has a type named {tag} too"
            first.setdefault(tag, name)


def processor_words() -> Iterator[str]:
    registers = r"REGISTER_R(?!ESULT)\w+|REGISTER_X\d+|REG_R\w+|(?:orig_)?r(?:[a-d]x|[sd]i|[sb]p|ip)"
    words = re.compile(rf"\b(?:{registers}|user_(?:fp)?regs_struct|\w*[xX]86_\w*|\w*aarch64\w*|capstone)\b")
    for name, text in SOURCES.items():
        if not name.startswith("arch/"):
            yield from (f"{name}: {word} belongs in src/arch" for word in set(words.findall(text)))


faults = [*wrong_includes(), *shared_names(), *processor_words()]
sys.exit("\n".join(faults) or None)
