"""tprof shows nobody what they could not have read themselves."""

import os
import pwd
import shutil
import subprocess

import pytest
from harness import AS_USER, TARGETS, needs, needs_root, wait_for

SECRET = "the password is swordfish"
NOBODY = pwd.getpwnam("nobody").pw_uid
SOURCE_VIEW = ("report", "--view=source", "--function=main")


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("options, mode", [((), 0o600), (("--no-values",), 0o644)])
def test_a_dump_with_values_is_private(tprof, start, folder, exists, options, mode):
    if exists:
        (folder / "dump").touch()
        (folder / "dump").chmod(0o644)
    tprof.output("dump", "-o", "dump", *options, "-p", start("sleep", 100).pid, umask=0o022)
    assert (folder / "dump").stat().st_mode & 0o777 == mode


@pytest.fixture
def secret(folder):
    """A file that only root may read."""
    path = folder / "vault" / "secret.c"
    path.parent.mkdir()
    path.write_text(f"{SECRET}\n" * 5)
    path.chmod(0o600)
    return path


@pytest.fixture
def naming(build, folder):
    """naming(path) is a program whose debug information says that it was compiled from that path."""

    def build_naming(path):
        text = f'#include "target.h"\n#line 2 "{path}"\nint main(void) {{ READY(); for (;;) pause(); }}\n'
        (folder / "naming.c").write_text(text)
        return build(folder / "naming.c")

    return build_naming


def shows(tprof, *arguments):
    done = tprof.run(*arguments)
    assert done.returncode == 0, done.stderr
    return SECRET in done.stdout


def ways_that_show(tprof, target, *options):
    """Which of the ways to a source give it away. The recording is read after the process has ended."""
    live = ("-p", target.pid, *options)
    tprof.output("record", "-o", "plain", "-d", 0.1, "-p", target.pid)
    tprof.output("record", "-o", "embedded", "--with-source", "-d", 0.1, *live)
    shown = [shows(tprof, "dump", *live), shows(tprof, *SOURCE_VIEW, "-d", 0.1, *live)]
    target.close()
    return shown + [shows(tprof, *SOURCE_VIEW, "embedded"), shows(tprof, *SOURCE_VIEW, "plain", *options)]


@needs_root
@pytest.mark.parametrize("trick", ["plain", "link", "closed folder", "our folder", "group of root"])
def test_root_lends_no_rights(tprof, start, naming, secret, folder, trick):
    path = secret
    if trick == "link":
        path = folder / "link.c"
        path.symlink_to(secret)
    elif trick == "group of root":
        secret.chmod(0o640)
        tprof = tprof.under("setpriv", "--groups=0")
    elif trick != "plain":
        secret.chmod(0o644)
        secret.parent.chmod(0o700)
    if trick == "our folder":
        (secret.parent / "open").mkdir()
        secret.rename(secret.parent / "open" / "secret.c")
        path, tprof = "/proc/self/cwd/secret.c", tprof.under("env", "-C", secret.parent / "open")
    assert ways_that_show(tprof, start(naming(path), as_user=True)) == [False] * 4


@needs_root
@pytest.mark.parametrize("reader", ["root", "owner", "member"])
def test_what_the_target_may_read_is_shown(tprof, start, naming, secret, reader):
    os.chown(secret, 4321, 8765)
    secret.chmod(0o640)
    as_reader = {
        "root": [],
        "owner": ["setpriv", "--reuid=4321", "--regid=4321", "--clear-groups"],
        "member": ["setpriv", "--reuid=1234", "--regid=1234", "--groups=7,8765"],
    }
    assert ways_that_show(tprof, start(*as_reader[reader], naming(secret))) == [True] * 4


@needs_root
@pytest.mark.parametrize("rest, is_shown", [("own.c", True), ("../vault/secret.c", False), ("link.c", False)])
def test_a_mapped_folder_is_read_with_our_rights(tprof, start, naming, secret, folder, rest, is_shown):
    mapped = folder / "mapped"
    mapped.mkdir()
    shutil.copy(secret, mapped / "own.c")
    (mapped / "link.c").symlink_to(secret)
    target = start(naming(f"{mapped}/{rest}"), as_user=True)
    assert ways_that_show(tprof, target, f"--source-map={mapped}={mapped}") == [is_shown] * 4


@needs_root
def test_a_command_that_has_ended_keeps_its_rights(tprof, naming, secret):
    done = tprof.run(*SOURCE_VIEW, "--", *AS_USER, "timeout", 0.5, naming(secret))
    assert "closed to the program's user" in done.stderr and SECRET not in done.stdout


@needs_root
def test_root_in_a_chroot_has_no_rights_outside(tprof, start, naming, secret, folder):
    (folder / "jail").mkdir()
    naming(secret)
    subprocess.run(
        ["gcc", "-g", "-static", "-D_GNU_SOURCE", f"-I{TARGETS}", "naming.c", "-o", "jail/app"],
        cwd=folder,
        check=True,
    )
    (folder / "jail" / "tallies").write_bytes(bytes(4096))
    target = start("env", "TARGET_TALLIES=/tallies", "chroot", "jail", "/app")
    wait_for(lambda: b"ready" in (folder / "jail" / "tallies").read_bytes(), "READY()")
    assert ways_that_show(tprof, target) == [False] * 4


@needs_root
def test_another_users_recording_is_not_believed(tprof, start, naming, secret, folder):
    tprof.output("record", "-o", "run", "-d", 0.1, "-p", start(naming(secret)).pid)
    assert shows(tprof, *SOURCE_VIEW, "run")
    assert SECRET.encode() not in tprof.output(
        *SOURCE_VIEW, "-", input=(folder / "run").read_bytes(), text=False
    )
    os.chown(shutil.copy(folder / "run", folder / "theirs"), NOBODY, -1)
    assert not shows(tprof, *SOURCE_VIEW, "theirs") and not shows(tprof, *SOURCE_VIEW, "theirs", "run")


@needs_root
def test_an_import_names_only_what_anyone_may_read(tprof, secret, folder):
    (folder / "stacks").write_text(f"start;main ({secret}:2) 5\n")
    assert not shows(tprof, *SOURCE_VIEW, "stacks")
    secret.chmod(0o644)
    assert shows(tprof, *SOURCE_VIEW, "stacks")


@needs_root
@needs("gcore")
@pytest.mark.parametrize(
    "as_user, owner, is_shown", [(False, 0, True), (True, 0, False), (False, NOBODY, False)]
)
def test_a_core_file_has_the_rights_of_its_user(
    tprof, start, naming, secret, folder, as_user, owner, is_shown
):
    pid = start(naming(secret), as_user=as_user).pid
    subprocess.run(["gcore", str(pid)], cwd=folder, check=True, capture_output=True)
    os.chown(folder / f"core.{pid}", owner, -1)
    assert shows(tprof, "dump", "--core", f"core.{pid}") == is_shown


@needs_root
def test_the_screen_and_its_pause_show_no_secret(tprof, start, naming, secret):
    screen = tprof.screen("-p", start(naming(secret), as_user=True).pid, columns=200)
    screen.wait_for("closed to the program's user")
    screen.keys("p")
    screen.wait_for(r"(?s)PAUSED.*closed to the program's user")
    assert SECRET not in screen.text()


@needs_root
def test_the_editor_gets_no_file_that_became_a_link(tprof, start, naming, secret, folder):
    source = folder / "harmless.c"
    source.write_text("nothing to hide\n" * 5)
    screen = tprof.under(EDITOR="touch edited; true").screen(
        "-p", start(naming(source), as_user=True).pid, columns=200
    )
    screen.wait_for("nothing to hide")
    source.unlink()
    source.symlink_to(secret)
    screen.keys("e")
    screen.wait_for("has been replaced")
    assert not (folder / "edited").exists()
