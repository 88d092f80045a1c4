"""Control groups for a target."""

import contextlib
import os
from pathlib import Path

import pytest


@contextlib.contextmanager
def cgroup_with(target, controller, *settings):
    """A new cgroup, of whichever version has the file of one of the settings."""
    for mount in f"/sys/fs/cgroup/{controller}", "/sys/fs/cgroup/unified", "/sys/fs/cgroup":
        folder = Path(mount, f"tprof-test-{target.pid}")
        if not os.access(f"{mount}/cgroup.procs", os.W_OK):
            continue
        folder.mkdir()
        known = [(folder / name, on, off) for name, on, off in settings if (folder / name).exists()]
        if not known:
            folder.rmdir()
            continue
        file, on, off = known[0]
        try:
            (folder / "cgroup.procs").write_text(str(target.pid))
            file.write_text(on)
            yield f"/{folder.name}"
        finally:
            file.write_text(off)
            target.process.kill()
            target.process.wait()
            folder.rmdir()
        return
    pytest.skip(f"no cgroup with {controller} can be made")
