"""Whole stacks with the right lines, whatever made the program and whatever became of its file."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import TARGETS, Program, needs, needs_root

NO_TABLES = "-fno-asynchronous-unwind-tables"
WITHOUT_DEBUG_FRAME = "objcopy --remove-section=.debug_frame $0"
SPLIT_OFF = "objcopy --only-keep-debug $0 $0.debug && objcopy --strip-all --add-gnu-debuglink=$0.debug $0"

# A compiler with its flags, and what is done to the program afterwards.
BUILDS = {
    "O0": ("gcc -O0", None),
    "O0_sleeper_in_musl": ("musl-gcc -O0", None),
    "lto": ("gcc -O3 -flto", None),
    "no_pie": ("gcc -no-pie -gdwarf-4", None),
    "static": ("gcc -static", None),
    "static_pie": ("gcc -static-pie", None),
    "split_dwarf": ("gcc -gsplit-dwarf", None),
    "lld": ("clang -fuse-ld=lld", None),
    "mold": ("gcc -fuse-ld=mold", None),
    "debug_frame": (f"gcc {NO_TABLES}", None),
    "debug_frame_compressed": (f"clang -gz {NO_TABLES}", None),
    "debug_frame_apart": (f"gcc {NO_TABLES}", SPLIT_OFF),
    "frame_pointers": (f"gcc -fno-omit-frame-pointer {NO_TABLES}", WITHOUT_DEBUG_FRAME),
    "no_tables": (f"gcc {NO_TABLES}", WITHOUT_DEBUG_FRAME),
    "musl": ("musl-gcc", None),
    "musl_static": ("musl-gcc -static", None),
}


def copy_of(program, folder):
    return Program(Path(shutil.copy(program, folder)), program.source)


def assert_whole(tprof, target, *options):
    report = tprof.report("-p", target.pid, "-d", 0.4, *options)
    assert report.complete_percent > 98
    for mark in ("last_call", "cold", "sort"):
        assert report.at(target.place(mark)) > 97, mark
    assert report.at(target.place("computing")) + report.at(target.place("asleep")) > 97
    assert report.at(target.place("asleep")) > 0


@pytest.mark.parametrize(
    "command, afterwards",
    [pytest.param(*recipe, id=name, marks=needs(recipe[0].split()[0])) for name, recipe in BUILDS.items()],
)
def test_built_with(build, start, tprof, folder, command, afterwards):
    compiler, *flags = command.split()
    program = copy_of(build("layers.c", *flags, cc=compiler), folder)
    subprocess.run(["sh", "-c", afterwards or "true", program], check=True)
    assert_whole(tprof, start(program))


@needs("musl-gcc")
def test_frames_without_tables_are_marked_as_inferred(build, start, tprof):
    for compiler, expected in ("musl-gcc", True), ("gcc", False):
        target = start(build("layers.c", cc=compiler))
        rows = tprof.report("-p", target.pid, "-d", 0.2, "--view=stacks")["rows"]
        assert any(frame.get("inferred") for frame in rows[0]["frames"]) == expected


def test_exceptions_in_flight(build, start, tprof, engine):
    target = start(build("throwing.cc"))
    report = tprof.report("-p", target.pid, "-d", 0.4, "--engine", engine)
    # While the runtime writes the handler's registers over its own frame, the tables are wrong: 1 to 6% here.
    assert report.complete_percent > 80 and report.of("fail") > 0
    assert report.at(target.place("toil")) > 65


def test_no_caller_is_guessed_over_a_frame_that_an_exception_has_spoilt(build, start, tprof):
    report = tprof.report("-p", start(build("throws.cc")).pid, "-d", 1, "--view=stacks")
    for row in report["rows"]:
        names = [frame["function"] for frame in row["frames"]]
        assert "main" in names or "_start" not in names, names


@pytest.mark.parametrize(
    "source, command",
    [
        pytest.param("layers.go", "go build", marks=needs("go"), id="go"),
        pytest.param("layers.rs", "rustc -O -g", marks=needs("rustc"), id="rust"),
        pytest.param("layers.f90", "gfortran -O1 -g -fno-inline", marks=needs("gfortran"), id="fortran"),
    ],
)
def test_other_languages(start, tprof, folder, source, command):
    program = Program(folder / "layers", TARGETS / source)
    subprocess.run([*command.split(), "-o", program, program.source], cwd=folder, check=True)
    target = start(program, ready=False, stderr=subprocess.PIPE)
    assert target.process.stderr.readline() == b"ready\n"
    report = tprof.report("-p", target.pid, "-d", 0.5, "--metric=cpu")
    assert report.complete_percent > 98
    assert report.at(target.place("toil")) > (30 if source.endswith(".go") else 90)


@pytest.mark.parametrize("as_user", [False, True], ids=["as_we_are", "as_user"])
@pytest.mark.parametrize("fate", ["deleted", "replaced", "replaced_by_fifo"])
def test_a_program_whose_file_is_gone(build, start, tprof, folder, fate, as_user):
    program = copy_of(build("layers.c"), folder)
    target = start(program, as_user=as_user)
    os.unlink(program)
    if fate == "replaced":
        shutil.copy(build("phases.c"), program)
    if fate == "replaced_by_fifo":
        os.mkfifo(program)
    assert_whole(tprof.as_user if as_user else tprof, target)


def test_an_ordinary_user_gets_a_replaced_library_from_memory(build, start, tprof, folder):
    library = shutil.copy(build("plugin.c", "-shared", "-fPIC", "-DNAME=alpha"), folder)
    target = start(build("contortions.c"), "plugins", library, as_user=True)
    os.unlink(library)
    shutil.copy(build("plugin.c", "-shared", "-fPIC", "-DNAME=bravo"), library)
    report = tprof.as_user.report("-p", target.pid, "-d", 0.4)
    assert report.complete_percent > 98
    assert report.of("alpha") > 97 and report.of("bravo") == 0
    assert report.at(target.place("enter")) > 97


HIDE = 'mount -t tmpfs none "$1" && cp "$0" "$1/app" && exec "$1/app"'


def last_child(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return last_child(int(children[0])) if children else pid


@needs_root
@pytest.mark.parametrize(
    "namespaces, as_user",
    [
        ("--mount", False),
        ("--mount --pid --fork --mount-proc", False),
        ("--user --map-root-user --mount", True),
    ],
    ids=["mount", "pid", "user"],
)
def test_in_namespaces(build, start, tprof, folder, namespaces, as_user):
    if subprocess.run(["unshare", *namespaces.split(), "true"]).returncode:
        pytest.skip("namespaces are denied")
    (folder / "private").mkdir()
    command = ["unshare", *namespaces.split(), "sh", "-c", HIDE, build("layers.c"), folder / "private"]
    target = start(*command, as_user=as_user)
    target.pid, leader = last_child(target.pid), target.pid
    try:
        assert_whole(tprof.as_user if as_user else tprof, target)
    finally:
        target.pid = leader


@needs_root
def test_started_in_a_chroot_with_its_debug_file(build, start, tprof, folder):
    program = copy_of(build("layers.c", "-static"), folder)
    subprocess.run(["sh", "-c", SPLIT_OFF, program], check=True)
    inside = Program(Path("/layers"), program.source)
    assert_whole(tprof, start("chroot", folder, inside, env={"TARGET_TALLIES": "/tallies.0"}))


@needs_root
def test_gone_into_a_chroot_since_its_start(build, start, tprof, folder):
    assert_whole(tprof, start(build("layers.c"), folder))


@pytest.mark.parametrize("bits", [14, 20], ids=["mapped", "below_the_mapping"])
def test_a_frame_whose_end_is_untouched(build, start, tprof, engine, bits):
    target = start(build("untouched.c", f"-DROOM_BITS={bits}"))
    (thread,) = tprof.json("dump", "-p", target.pid)["threads"]
    assert [frame["function"] for frame in thread["frames"][:2]] == ["compute", "main"]
    report = tprof.report("-p", target.pid, "-d", 0.4, "--engine", engine)
    assert report.at(target.place("call")) > 97


@pytest.mark.parametrize("linker, memory", [("gold", "anonymous"), ("lld", "memfd"), ("mold", "memfd")])
def test_code_that_was_moved_to_other_memory(build, start, tprof, linker, memory):
    target = start(build("moved.c", f"-fuse-ld={linker}"), memory)
    report = tprof.report("-p", target.pid, "-d", 0.1)
    assert report.complete_percent > 98 and report.at(target.place("working")) > 98


def test_a_library_within_an_archive(build, start, tprof, folder):
    library = build("moved.c", "-DLIBRARY", "-shared", "-fPIC", "-nostdlib", "-Wl,-e,enter")
    (folder / "archive").write_bytes(bytes(1 << 16) + library.path.read_bytes() + bytes(100))
    target = start(build("moved.c"), "archive", 1 << 16)
    report = tprof.report("-p", target.pid, "-d", 0.1)
    assert report.of("work") > 98 and report.at(target.place("working")) > 98


@pytest.mark.parametrize("compiler, flag", [("clang", "-gline-tables-only"), ("gcc", "-g")])
def test_a_source_beside_a_build_folder_that_is_a_link(start, tprof, folder, compiler, flag):
    (folder / "tree" / "build").mkdir(parents=True)
    (folder / "link").symlink_to("tree/build")
    shutil.copy(TARGETS / "moved.c", folder / "tree")
    command = [compiler, "-O2", flag, "-D_GNU_SOURCE", f"-I{TARGETS}", "../moved.c", "-o", "moved"]
    subprocess.run(command, cwd=folder / "link", env={**os.environ, "PWD": str(folder / "link")}, check=True)
    target = start(Program(folder / "link" / "moved", TARGETS / "moved.c"))
    assert "sink++" in tprof.output("report", "-p", target.pid, "-d", 0.1, "--view=source", "--function=work")


@pytest.mark.parametrize("compiler, linker", [("clang", "lld"), ("gcc", "gold"), ("gcc", "mold")])
def test_folded_functions_are_said_to_be(build, start, tprof, compiler, linker):
    flags = ("-O1", "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all")
    target = start(build("twins.c", *flags, cc=compiler))
    report = tprof.report("-p", target.pid, "-d", 0.2, "--focus=add_coins")
    row = max(report["rows"], key=lambda row: row["self_percent"])
    assert row["function"] == "add_coins (folded)"
    assert target.line("add_coins") <= row["line"] < target.line("add_bills")
    assert report.of("settle") > 99


def test_a_started_program_with_a_split_stack(build, tprof, engine):
    program = build("segmented.c", "-O1", "-fsplit-stack")
    report = tprof.report("--engine", engine, "--", program)
    assert report.complete_percent > 95 and report.at(program.place("call")) > 80


def test_a_program_is_named_as_it_was_started(build, start, tprof, folder):
    program = copy_of(build("twins.c"), folder)
    subprocess.run(["strip", program], check=True)
    (folder / "server").symlink_to(program.path.name)
    target = start(Program(folder / "server", program.source))
    row = max(tprof.report("-p", target.pid, "-d", 0.1)["rows"], key=lambda row: row["self_percent"])
    assert row["function"].startswith("server+0x") and Path(row["module"]).name == "server"
