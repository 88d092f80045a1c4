"""The compiler here knows more of the kernel than that of the oldest Debian for which tprof builds."""

import os
import subprocess

from guest import RELEASES, fetch_file, output_of
from harness import BUILT


def test_it_builds_with_the_headers_of_the_oldest_kernel(tmp_path):
    headers = fetch_file("usr/include", "linux-libc-dev", RELEASES["5.10"], "amd64")
    source = tmp_path / "source"
    env = {**os.environ, "MAKEFLAGS": ""}
    output_of("make", "-C", BUILT, "distdir", f"distdir={source}", env=env)
    flags = f"CPPFLAGS=-isystem {headers} -isystem {headers}/x86_64-linux-gnu"
    output_of("./configure", "CFLAGS=-O0", flags, cwd=source, env=env)
    made = subprocess.run(
        ["make", "-ks", f"-j{os.cpu_count()}", "all"], cwd=source, env=env, capture_output=True, text=True
    )
    assert made.returncode == 0, made.stderr
