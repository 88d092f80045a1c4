"""The fixtures of the system tests. They run the program that $TPROF names, or else ./tprof."""

import contextlib
import functools
import itertools
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import AS_USER, PROGRAM, TARGETS, Target, Tprof, wait_for  # noqa: E402
from harness.programs import compile_program  # noqa: E402

# A shell ignores these in a background job, and nohup does too. Every child would inherit that.
for ending in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
    if signal.getsignal(ending) == signal.SIG_IGN:
        signal.signal(ending, signal.SIG_DFL)


def pytest_addoption(parser):
    parser.addoption(
        "--ends", action="store_true", help="of a test's variants, run only the first and the last"
    )


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if not config.getoption("ends"):
        return
    families = [list(family) for _, family in itertools.groupby(items, lambda item: item.function)]
    config.hook.pytest_deselected(items=[item for family in families for item in family[1:-1]])
    items[:] = [item for family in families for item in family[:1] + family[1:][-1:]]


def open_folder(parent):
    path = Path(tempfile.mkdtemp(dir=parent))
    path.chmod(0o777)
    return path


@pytest.fixture(scope="session")
def scratch():
    """Unlike pytest's own temporary folders, an ordinary user can enter this one."""
    with tempfile.TemporaryDirectory(prefix="tprof-test-") as path:
        os.chmod(path, 0o755)
        yield Path(path)


@pytest.fixture
def folder(scratch):
    """The test's own folder, which anyone may write to."""
    path = open_folder(scratch)
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture(scope="session")
def tprof_path(scratch):
    return Path(shutil.copy(PROGRAM, scratch / "tprof"))


@pytest.fixture
def tprof(tprof_path, folder):
    with contextlib.ExitStack() as cleanup:
        yield Tprof(tprof_path, folder, cleanup)
    findings = "".join(log.read_text(errors="replace") for log in folder.glob("sanitizer.*"))
    assert not findings, findings


@pytest.fixture(params=["perf", "ptrace"])
def engine(request):
    """Runs a test under each engine."""
    paranoia = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    if request.param == "perf" and os.geteuid() != 0 and paranoia > 1:
        pytest.skip("perf events are denied to this user")
    return request.param


@pytest.fixture(scope="session")
def build(scratch):
    """build("phases.c", "-O0", cc="clang") compiles a file of tests/targets, or any path, with -O2 -g and
    then the flags. Tests share the result: copy it before changing or deleting it."""

    @functools.cache
    def build_once(name, *flags, cc=None):
        source = TARGETS / name
        compiler = cc or ("gcc" if source.suffix == ".c" else "g++")
        return compile_program(source, flags, compiler, open_folder(scratch))

    return build_once


@pytest.fixture
def start(folder):
    """start(program, 3, as_user=True) runs any command until the test ends. It waits for READY() if one of
    the words is a built program, unless ready=False. Other keywords go to Popen."""
    numbers = itertools.count()

    def start_target(*command, as_user=False, ready=True, env=None, **popen):
        command = [*AS_USER, *command] if as_user else command
        target = Target(command, folder / f"tallies.{next(numbers)}", env or {}, **{"cwd": folder, **popen})
        cleanup.callback(target.close)
        if ready and target.program:
            wait_for(lambda: target.tallies()["ready"] or target.process.poll() is not None, "READY()")
            assert target.tallies()["ready"], f"the target ended with {target.process.returncode}"
        return target

    with contextlib.ExitStack() as cleanup:
        yield start_target
