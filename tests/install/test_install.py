"""tprof as a user gets it, in one run from a clone to the package."""

import json
import os
import subprocess

import pytest

from harness import AS_USER, ROOT, needs, needs_root
from harness.common import german_environment, words

pytestmark = [
    pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout"),
    needs("dpkg-shlibdeps"),
]


def run(*command, cwd, **env):
    settings = {"PATH": os.environ["PATH"], "HOME": str(cwd), "LC_ALL": "C.UTF-8", **env}
    return subprocess.check_output(words(command), cwd=cwd, env=settings, text=True)


@pytest.fixture(scope="module")
def clone(scratch):
    """An ordinary user's, who has made the tarball and the package in it."""
    path = scratch / "clone"
    subprocess.run(["git", "clone", "--quiet", f"file://{ROOT}", path], check=True)
    if AS_USER:
        run("chown", "-R", "nobody:", path, cwd=scratch)
    run(*AS_USER, "autoreconf", "--install", cwd=path)
    run(*AS_USER, "./configure", "--quiet", "CC=clang", "CFLAGS=-O0 -Werror", cwd=path)
    for goal in "dist", "deb":
        run(*AS_USER, "make", f"-j{len(os.sched_getaffinity(0))}", goal, cwd=path)
    return path


def test_the_tarball_lacks_nothing(clone):
    tracked = {name for name in run(*AS_USER, "git", "ls-files", cwd=clone).splitlines() if name[0] != "."}
    (tarball,) = clone.glob("tprof-*.tar.gz")
    assert not tracked - {name.partition("/")[2] for name in run("tar", "tf", tarball, cwd=clone).split("\n")}


def test_uninstall_leaves_no_file(clone, folder):
    def files_after(goal):
        run(*AS_USER, "make", goal, f"DESTDIR={folder}", cwd=clone / "build/deb/objects")
        return [path.name for path in folder.rglob("*") if path.is_file()]

    assert "tprof" in files_after("install")
    assert files_after("uninstall") == []


@needs_root
def test_the_package(clone, folder, start, build):
    """A test should not change the system, so the package lies over /usr in a mount namespace of its own."""
    (package,) = clone.glob("tprof_*.deb")
    assert "libdw1" in run("dpkg-deb", "--field", package, "Depends", cwd=folder)
    assert "Inst tprof" in run("apt-get", "--simulate", "--reinstall", "install", package, cwd=folder)
    run("dpkg-deb", "--extract", package, "root", cwd=folder)

    def as_user(*command, **env):
        installing = 'mount -t overlay -o lowerdir=root/usr:/usr tprof /usr && exec "$@"'
        entering = "unshare", "--mount", "sh", "-c", installing, "sh"
        return run(*entering, *AS_USER, *command, cwd=folder, PATH="/usr/bin:/bin", **env)

    target = start(build("phases.c"), as_user=True)
    rows = json.loads(as_user("tprof", "report", "--format=json", "-d", 1, "-p", target.pid))["rows"]
    assert ("main", target.line("heavy")) in [(row["function"], row["line"]) for row in rows]
    assert "--fail-above" in as_user("man", "--no-hyphenation", "tprof")
    assert "Aufruf:" in as_user("tprof", "--help", **german_environment(folder))

    assert "record" in as_user("fish", "-c", "complete -C 'tprof rec'")
    loading = "source /usr/share/bash-completion/bash_completion; __load_completion tprof; complete -p tprof"
    assert "-F _tprof" in as_user("bash", "-c", loading)
    assert as_user("zsh", "-fc", "autoload compinit; compinit -uD; echo $_comps[tprof]") == "_tprof\n"
