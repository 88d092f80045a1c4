"""Names and lines for running programs: as they are shipped, and as JITs make them."""

import contextlib
import http.server
import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
from harness import TARGETS, needs, needs_root, wait_for


def run(*command, **settings):
    return subprocess.run([str(word) for word in command], check=True, capture_output=True, **settings).stdout


def build_id(path):
    return run("readelf", "-n", path, text=True).split("Build ID: ")[1].split()[0]


@pytest.fixture
def whole(build):
    return build("named.c")


@pytest.fixture
def stripped(whole, folder, start):
    """A process whose file has neither symbols nor a debuglink."""
    run("strip", whole, "-o", folder / "app")
    target = start(folder / "app")
    wait_for(lambda: target.tallies()["ready"], "READY()")
    return target


def assert_has_lines(report, whole):
    assert report.at(whole.place("main")) > 90 and report.at(whole.place("middle")) > 80
    assert report.of("innermost", "self_percent") > 80


def test_stripped_code_has_a_row_for_each_function_and_a_note(tprof, stripped):
    report = tprof.report("-p", stripped.pid, "-d", 0.3)
    names = [row["function"] for row in report["rows"] if row["module"].endswith("app")]
    assert 3 <= len(names) <= 8 and all("app+0x" in name or "@plt" in name for name in names)
    assert "--debuginfod" in tprof.output("report", "-p", stripped.pid, "-d", 0.1)


def test_debug_dir(tprof, stripped, whole, folder):
    (folder / "unstripped").mkdir()
    shutil.copy(whole, folder / "unstripped" / "app")
    assert_has_lines(tprof.report("-p", stripped.pid, "-d", 0.3, "--debug-dir", "unstripped"), whole)


@needs_root
def test_a_debug_file_that_only_the_target_can_see(tprof, start, whole, folder):
    run("strip", whole, "-o", folder / "app")
    script = "mount -t tmpfs none private && cp app private && cp $0 private/app.debug && exec private/app"
    (folder / "private").mkdir()
    target = start("unshare", "--mount", "sh", "-c", script, whole)
    assert_has_lines(tprof.report("-p", target.pid, "-d", 0.3), whole)


def test_the_vdso_has_names(tprof, start):
    target = start("/usr/bin/python3", "-c", "import time\nwhile True: time.monotonic()")

    def vdso_names():
        rows = tprof.report("-p", target.pid, "-d", 0.3)["rows"]
        return [row["function"] for row in rows if row["module"] == "[vdso]"]

    assert all(
        name == "clock_gettime" or name.startswith("[vdso]+0x") for name in wait_for(vdso_names, "the vDSO")
    )


@contextlib.contextmanager
def serving(answer):
    """A server on loopback that hands each request to `answer`. Gives its address."""

    class Handler(http.server.BaseHTTPRequestHandler):
        do_GET = answer

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def send_start(request, content, size):
    request.send_response(200)
    request.send_header("Content-Length", str(len(content)))
    request.end_headers()
    request.wfile.write(content[:size])


@needs_root
@needs("debuginfod", "dwz", "ip")
def test_debuginfod_gives_lines_and_the_dwz_file(tprof, start, build, folder):
    whole = build("named.c", "-fno-eliminate-unused-debug-types")
    served = folder / "served"
    served.mkdir()
    for name in "one", "two":
        shutil.copy(whole, served / name)
    run("dwz", "-m", "shared", "-M", "/nowhere/shared", "one", "two", cwd=served)
    run("strip", whole, "-o", folder / "app")
    # debuginfod listens on every interface, so it gets a network that has only loopback.
    script = "ip link set lo up && echo up && exec debuginfod -F -p 8002 -t1 -g0 -d index $0 >/dev/null 2>&1"
    server = start(
        "unshare",
        "--net",
        "sh",
        "-c",
        script,
        served,
        stdout=subprocess.PIPE,
        env={"DEBUGINFOD_URLS": "", "HOME": str(folder)},
    )
    assert server.process.stdout.readline()
    client = tprof.under("nsenter", "--net", "--target", server.pid, DEBUGINFOD_URLS="http://127.0.0.1:8002")

    def is_served(path):
        with tempfile.TemporaryDirectory(dir=folder) as cache:
            command = [
                "nsenter",
                "--net",
                f"--target={server.pid}",
                "debuginfod-find",
                "debuginfo",
                build_id(path),
            ]
            env = {**client.env, "DEBUGINFOD_CACHE_PATH": cache}
            return subprocess.run(command, env=env, capture_output=True).returncode == 0

    wait_for(lambda: is_served(whole) and is_served(served / "shared"), "debuginfod's scan")
    target = start(folder / "app")
    wait_for(lambda: target.tallies()["ready"], "READY()")
    report = client.report("-p", target.pid, "-d", 0.3, "--debuginfod")
    assert_has_lines(report, whole)


def test_no_server_is_asked_without_the_option(tprof, stripped):
    asked = []
    with serving(lambda request: (asked.append(request.path), request.send_error(404))) as url:
        tprof = tprof.under(DEBUGINFOD_URLS=url)
        tprof.report("-p", stripped.pid, "-d", 0.1)
        tprof.output("dump", "-p", stripped.pid)
        assert not asked
        assert "do not have it" in tprof.output("report", "-p", stripped.pid, "-d", 0.1, "--debuginfod")
        assert asked


def test_a_download_from_another_build_is_refused(tprof, stripped, build):
    other = build("named.c", "-O1").path.read_bytes()
    with serving(lambda request: send_start(request, other, len(other))) as url:
        text = tprof.under(DEBUGINFOD_URLS=url).output(
            "report", "-p", stripped.pid, "-d", 0.1, "--debuginfod"
        )
    assert "not from this build" in text and "named.c" not in text


def test_the_screen_lives_through_a_slow_download(tprof, stripped, whole):
    content, go_on = whole.path.read_bytes(), threading.Event()

    def answer(request):
        if build_id(whole) not in request.path:
            return request.send_error(404)
        send_start(request, content, len(content) // 2)
        go_on.wait(60)
        request.wfile.write(content[len(content) // 2 :])

    with serving(answer) as url:
        try:
            screen = tprof.under(DEBUGINFOD_URLS=url).screen("-p", stripped.pid, "--debuginfod", columns=200)
            screen.wait_for(r"app\+0x")
            screen.wait_for(r"downloading debug information: 50%")
        finally:
            go_on.set()
        screen.wait_for(r"named\.c:\d+")


def offering(program):
    """The answer of a server that has this one program."""
    content = program.path.read_bytes()

    def answer(request):
        if build_id(program) not in request.path:
            return request.send_error(404)
        send_start(request, content, len(content))

    return answer


def empty_files(folder):
    return [path for path in folder.rglob("debuginfo*") if path.is_file() and not path.stat().st_size]


@pytest.mark.parametrize("core", [False, pytest.param(True, marks=needs("gcore"))])
def test_a_dump_has_the_lines_of_a_download(tprof, stripped, whole, folder, core):
    if core:
        run("gcore", "-o", folder / "core", stripped.pid)
    with serving(offering(whole)) as url:
        subject = ["--core", f"core.{stripped.pid}"] if core else ["-p", stripped.pid]
        dump = tprof.under(DEBUGINFOD_URLS=url).json("dump", "--debuginfod", *subject)
    assert whole.line("main") in [frame["line"] for frame in dump["threads"][0]["frames"]]


def test_a_loop_in_a_dump_has_the_line_of_a_download(tprof, stripped, whole):
    with serving(offering(whole)) as url:
        text = tprof.under(DEBUGINFOD_URLS=url).output("dump", "--debuginfod", "-p", stripped.pid)
    assert "named.c:" in text and "app+0x" not in text


@pytest.fixture(params=["mute", "stalled"])
def silent(request, whole):
    """A server that says nothing, or stops within the file. Gives its address, and the requests so far."""
    asked, over = [], threading.Event()

    def answer(asking):
        if request.param == "stalled":
            send_start(asking, bytes(1 << 20), 1 << 16)
        asked.append(asking.path)
        over.wait()

    with serving(answer) as url:
        yield url, asked
        over.set()


@pytest.mark.parametrize("command", [("report", "-d", 0.1), ("dump",)], ids=["report", "dump"])
def test_a_silent_server_is_given_up(tprof, stripped, silent, folder, command):
    text = tprof.under(DEBUGINFOD_URLS=silent[0]).output(*command, "-p", stripped.pid, "--debuginfod")
    assert "app+0x" in text and "servers are silent" in text
    assert not empty_files(folder)


@pytest.mark.parametrize("command", [("report", "-d", 0.1), ("dump",)], ids=["report", "dump"])
def test_one_ctrl_c_ends_the_wait_for_a_server(tprof, stripped, silent, folder, command):
    url, asked = silent
    patient = tprof.under(DEBUGINFOD_URLS=url, DEBUGINFOD_TIMEOUT=1000, DEBUGINFOD_CACHE_PATH=folder / "own")
    process = patient.start(*command, "--format=json", "-p", stripped.pid, "--debuginfod")

    def catches_ctrl_c():
        caught = Path(f"/proc/{process.pid}/status").read_text().split("SigCgt:")[1].split()[0]
        return int(caught, 16) >> (signal.SIGINT - 1) & 1

    wait_for(lambda: asked and catches_ctrl_c(), "the wait")
    process.send_signal(signal.SIGINT)
    output = process.communicate(timeout=60)[0]
    assert process.returncode == 0 and json.loads(output) and "app+0x" in output
    assert not empty_files(folder)


@pytest.fixture
def runtime(start, folder):
    """Starts a program that prints a line when it is ready, and removes what its JIT leaves in /tmp."""
    pids = []

    def start_runtime(*command):
        target = start(*command, stdout=subprocess.PIPE, env={"HOME": str(folder)})
        pids.append(target.pid)
        assert target.process.stdout.readline()
        return target

    yield start_runtime
    for pid in pids:
        for name in f"perf-{pid}.map", f"jit-{pid}.dump":
            Path("/tmp", name).unlink(missing_ok=True)


def share(report, function):
    return max((row["percent"] for row in report["rows"] if row["function"] == function), default=0)


def lines_of(report, function):
    return {(Path(row["file"]).name, row["line"]) for row in report["rows"] if row["function"] == function}


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
@needs("node")
def test_node(tprof, runtime, flag):
    target = runtime("node", flag, "--no-concurrent-recompilation", TARGETS / "jitted.js")
    assert (
        share(tprof.report("-p", target.pid, "-d", 0.5, "--view=functions", "--frames=native"), "fibonacci")
        > 70
    )
    if flag == "--perf-prof":
        assert ("jitted.js", 4) in lines_of(
            tprof.report("-p", target.pid, "-d", 0.3, "--frames=native"), "fibonacci"
        )


def start_erlang(runtime, folder, *flags):
    run("erlc", TARGETS / "jitted.erl", cwd=folder, env={**os.environ, "HOME": str(folder)})
    return runtime("erl", *flags, "-noshell", "-s", "jitted", "main")


@needs("erl")
def test_erlang(tprof, runtime, folder):
    target = start_erlang(runtime, folder, "+JPperf", "true")
    report = tprof.report("-p", target.pid, "-d", 0.5, "--metric=cpu", "--view=functions")
    assert share(report, "jitted:fibonacci/1") > 70
    assert ("jitted.erl", 9) in lines_of(tprof.report("-p", target.pid, "-d", 0.3), "jitted:fibonacci/1")


@needs("jcmd")
def test_java(tprof, runtime):
    target = runtime("java", TARGETS / "Jitted.java")
    assert "Compiler.perfmap" in tprof.output("report", "-p", target.pid, "-d", 0.2, "--frames=native")

    def is_named():
        run("jcmd", target.pid, "Compiler.perfmap")
        report = tprof.report(
            "-p", target.pid, "-d", 0.3, "--metric=cpu", "--view=functions", "--frames=native"
        )
        return share(report, "Jitted.fibonacci") > 50

    wait_for(is_named, "a compiled method")


@needs("node", "erl")
def test_a_runtime_without_a_map_is_told_its_flag(tprof, runtime, folder):
    node = runtime("node", TARGETS / "jitted.js")
    assert "--perf-basic-prof" in tprof.output("report", "-p", node.pid, "-d", 0.2, "--frames=native")
    node.close()
    assert "+JPperf true" in tprof.output(
        "report", "-p", start_erlang(runtime, folder).pid, "-d", 0.2, "--frames=native"
    )


@needs("node")
def test_generated_code_is_not_told_to_build_with_g(tprof, runtime):
    screen = tprof.screen(
        "-p", runtime("node", TARGETS / "jitted.js").pid, "--frames=native", "--own=[[]jit]"
    )
    screen.wait_for("is not the code of a file")
