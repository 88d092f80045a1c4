"""What ./bootstrap asks of a machine that has nothing. A machine that has run the tests has it all."""

import os
import subprocess

from harness import ROOT


def test_bench_installs_every_runtime_that_it_measures(tmp_path):
    bare_machine = {
        "dpkg-query": "exit 1",
        "sudo": 'exec "$@"',
        "apt-get": 'case "$*" in *install*) echo "asked for $*"; exit 1 ;; esac',
    }
    for name, script in bare_machine.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    done = subprocess.run(
        [ROOT / "bootstrap", "bench"],
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    asked = set(done.stderr.partition("asked for")[2].split())
    assert {"erlang-base", "golang-go", "nodejs", "openjdk-17-jdk-headless", "python3.11-dbg"} <= asked
