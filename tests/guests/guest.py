"""Boots a Debian kernel under qemu, with busybox, tprof and some targets, and runs one script in it.

The guest has no disk and no network. Its packages come from apt's own Debian mirror, and are kept in build/.
"""

import base64
import gzip
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import BUILT, PROGRAM, ROOT, Report
from harness.programs import TALLY, TALLY_COUNT

CACHE = BUILT / "build" / "guests"
RELEASES = {"5.10": "bullseye", "6.1": "bookworm", "6.12": "trixie"}


@dataclass(frozen=True)
class Architecture:
    qemu: str
    console: str
    compiler: str
    tprof: Path


ARCHITECTURES = {
    "amd64": Architecture("qemu-system-x86_64 -cpu max", "ttyS0", "gcc", PROGRAM),
    "arm64": Architecture(
        "qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on",
        "ttyAMA0",
        "aarch64-linux-gnu-gcc",
        ROOT / "tprof-static-arm64",
    ),
}

# The functions are for the script. WHO is root or user.
INIT = rf"""#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
ip link set lo up
printf '%s\n' root:x:0:0::/tmp:/bin/sh user:x:1000:1000::/tmp:/bin/sh >/etc/passwd
chmod 1777 /tmp
export HOME=/tmp

# section NAME WHO COMMAND: what the command prints, and its status, come back under the name.
section() {{
    printf '\n@@ begin %s\n' "$1"
    su "$2" -c "$3" 2>&1 </dev/null
    printf '\n@@ status %s\n' $?
}}

# start WHO COMMAND: runs a target in a new folder, waits for its READY(), and sets $target to its pid.
start() {{
    cd "$(mktemp -d)" && chmod 777 .
    head -c {TALLY.size * TALLY_COUNT} /dev/zero >tallies && chmod 666 tallies
    TARGET_TALLIES=$PWD/tallies su "$1" -c "exec $2" &
    target=$!
    until grep -q ready tallies || ! kill -0 $target; do sleep 0.1; done
}}

# tallies NAME: a section with the tallies of that target.
tallies() {{
    section "$1" root 'gzip <tallies | base64'
}}

stop() {{
    kill -9 $target
    wait $target 2>/dev/null
}}

cd /tmp
. /script
section end root true
poweroff -f
"""


@dataclass(frozen=True)
class Section:
    text: str
    status: int

    @property
    def output(self):
        """The text of a command that must have succeeded."""
        assert self.status == 0, self.text
        return self.text

    @property
    def json(self):
        return Report(json.loads(self.output))

    @property
    def tallies(self):
        totals = Counter()
        for name, value in TALLY.iter_unpack(gzip.decompress(base64.b64decode(self.output))):
            totals[name.rstrip(b"\0").decode()] += value
        return totals


def output_of(*command, **settings):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **settings).stdout


def fetch_file(pattern, package, release, architecture):
    """One file of a Debian package, or of the kernel that it depends on."""
    kept = CACHE / f"{package}_{release}_{architecture}"
    if kept.exists():
        return kept
    mirrors = output_of("apt-get", "indextargets", "--format=$(REPO_URI)", "Origin: Debian", "Label: Debian")
    if not mirrors:
        pytest.skip("apt knows no Debian mirror; run apt-get update")
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        folder = Path(name)
        (folder / "lists" / "partial").mkdir(parents=True)
        (folder / "sources.list").write_text(f"deb {mirrors.split()[0]} {release} main\n")
        settings = {
            "Dir::Etc::SourceList": folder / "sources.list",
            "Dir::Etc::SourceParts": os.devnull,
            "Dir::State::Lists": folder / "lists",
            "Dir::State::Status": os.devnull,
            "Dir::Cache": folder,
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Sandbox::User": "root",
        }
        options = [f"--option={key}={value}" for key, value in settings.items()]
        output_of("apt-get", *options, "update")
        kernel = re.search(
            r"^Depends: (linux-image-[^ ,\n]+)", output_of("apt-cache", *options, "show", package), re.M
        )
        output_of("apt-get", *options, "download", kernel[1] if kernel else package, cwd=folder)
        output_of("dpkg-deb", "--extract", *folder.glob("*.deb"), folder / "files")
        [found] = (folder / "files").glob(pattern)
        found.rename(kept)
    return kept


def install(program, root, name):
    """With the libraries that it needs, if it is not static."""
    shutil.copy(program, root / "bin" / name)
    listed = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for library in re.findall(r"/\S+", listed):
        copy = root / library.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)


def run_qemu(command, seconds):
    """What it prints. While an x86 kernel patches its own code, it now and then dies under qemu 7 of a
    breakpoint that it has already removed. It is then booted again."""
    for _ in range(3):
        try:
            output = subprocess.run(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, timeout=seconds
            ).stdout
        except subprocess.TimeoutExpired as late:
            output = late.stdout or b""
        if not re.search(rb"int3: 0000 \[#1\]", output):
            break
    return output.decode(errors="replace").replace("\r", "")


def boot(build, kernel, architecture, targets, script, seconds=600, files=None):
    """Runs the script as root, and returns its sections by name. `build` is the fixture. `targets` are files
    of tests/targets, which are linked statically and put on the PATH under their stems. `files` are put
    beside them as they are, by name."""
    machine = ARCHITECTURES[architecture]
    for tool in machine.qemu.split()[0], machine.compiler, "cpio", "apt-get":
        if not shutil.which(tool):
            pytest.skip(f"needs {tool}")
    image = fetch_file("boot/vmlinuz-*", f"linux-image-{architecture}", RELEASES[kernel], architecture)
    with tempfile.TemporaryDirectory() as name:
        root, archive = Path(name, "root"), Path(name, "initrd")
        for folder in "bin", "dev", "etc", "proc", "sys", "tmp":
            (root / folder).mkdir(parents=True)
        install(fetch_file("bin/busybox", "busybox-static", "bookworm", architecture), root, "busybox")
        install(machine.tprof, root, "tprof")
        for source in targets:
            install(build(source, "-static", cc=machine.compiler), root, Path(source).stem)
        for name, path in (files or {}).items():
            shutil.copy(path, root / "bin" / name)
        (root / "script").write_text(script)
        (root / "init").write_text(INIT)
        output_of("chmod", "-R", "755", root)
        paths = "\n".join([".", *(str(path.relative_to(root)) for path in sorted(root.rglob("*")))])
        output_of("cpio", "--quiet", "-o", "-Hnewc", "-R0:0", "-O", archive, input=paths, cwd=root)
        command = [
            *f"{machine.qemu} -smp 2 -m 1G -nodefaults -display none -serial stdio -no-reboot".split(),
            *("-kernel", image, "-initrd", archive),
            *("-append", f"console={machine.console} loglevel=1 panic=-1"),
        ]
        text = run_qemu(command, seconds)
    (CACHE / f"console_{kernel}_{architecture}.log").write_text(text)
    found = re.findall(r"^@@ begin (\S+)\n(.*?)\n@@ status (\d+)$", text, re.M | re.S)
    sections = {name: Section(body, int(status)) for name, body, status in found}
    assert "end" in sections, f"the guest did not finish:\n{text[-2000:]}"
    return sections
