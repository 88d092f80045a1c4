"""Runs the tprof under test."""

import json
import os
import re
import subprocess
from pathlib import Path

from .common import AS_USER, PATIENCE_S, words
from .screen import Screen

SANITIZER_STATUS = 97
SANITIZER_TEXT = re.compile(r"runtime error: |(ERROR|WARNING): \w+Sanitizer")


class Report(dict):
    """The JSON of `tprof report`."""

    def at(self, place, field="percent"):
        """A field, summed over the rows of a place such as "phases.c:12"; 0 if there are none."""
        rows = self["rows"]
        return sum(row[field] for row in rows if f"{Path(row['file']).name}:{row['line']}" == place)

    def of(self, function, field="percent"):
        """The same for the rows of a function."""
        return sum(row[field] for row in self["rows"] if row["function"] == function)

    @property
    def complete_percent(self):
        return 100 * self["complete_samples"] / self["samples"]


class Tprof:
    """Every call runs in the test's folder. Arguments may be numbers, paths or programs."""

    def __init__(self, path, folder, cleanup, prefix=(), env=None):
        self.path, self.folder, self._cleanup, self._prefix = path, folder, cleanup, list(prefix)
        sanitizing = f"exitcode={SANITIZER_STATUS}:log_path={folder}/sanitizer:print_stacktrace=1"
        self.env = env or {
            "PATH": os.environ["PATH"],
            "LC_ALL": "C.UTF-8",
            "HOME": str(folder),
            "XDG_CACHE_HOME": str(folder / "cache"),
            **{f"{tool}_OPTIONS": sanitizing for tool in ("ASAN", "UBSAN", "TSAN")},
        }

    def under(self, *prefix, **env):
        """The same tprof behind a command such as taskset, or with more in its environment."""
        env = {**self.env, **{name: str(value) for name, value in env.items()}}
        return Tprof(self.path, self.folder, self._cleanup, [*self._prefix, *prefix], env)

    @property
    def as_user(self):
        return self.under(*AS_USER)

    def command(self, *arguments):
        return words([*self._prefix, self.path, *arguments])

    def _settings(self, given):
        settings = {"cwd": self.folder, "env": self.env, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if "input" not in given:
            settings["stdin"] = subprocess.DEVNULL
        if given.get("text", True):
            settings.update(encoding="utf-8", errors="surrogateescape")
        return {**settings, **given}

    def run(self, *arguments, timeout=4 * PATIENCE_S, **settings):
        """subprocess.run's result, whatever the status. With text=False the streams are bytes."""
        done = subprocess.run(self.command(*arguments), timeout=timeout, **self._settings(settings))
        assert done.returncode != SANITIZER_STATUS and not SANITIZER_TEXT.search(
            str(done.stderr)
        ), done.stderr
        return done

    def output(self, *arguments, **settings):
        """The standard output of a call that must succeed."""
        done = self.run(*arguments, **settings)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, command, *arguments, **settings):
        return json.loads(self.output(command, "--format=json", *arguments, **settings))

    def report(self, *arguments, **settings):
        """All the rows of a report."""
        return Report(self.json("report", "--top=0", *arguments, **settings))

    def refuses(self, status, pattern, *arguments, **settings):
        """The call must end with this status, and with one line that matches the pattern."""
        done = self.run(*arguments, **settings)
        assert (done.returncode, done.stdout) == (status, ""), done.stderr
        assert re.fullmatch(r"tprof: .*\n", done.stderr) and re.search(pattern, done.stderr), done.stderr

    def start(self, *arguments, **settings):
        """A Popen with pipes, which is killed when the test ends."""
        process = subprocess.Popen(self.command(*arguments), **self._settings(settings))
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process

    def screen(self, *arguments, columns=120, rows=36):
        """tprof on a terminal."""
        return self.terminal(self.command(*arguments), columns=columns, rows=rows)

    def terminal(self, command, columns=120, rows=36):
        """Any command on a terminal, such as a shell that runs self.command(...)."""
        screen = Screen(words(command), self.folder, self.env, columns, rows)
        self._cleanup.callback(self._close, screen)
        return screen

    def close_all(self):
        """Ends now what start, screen and terminal have begun."""
        self._cleanup.close()

    @staticmethod
    def _close(screen):
        status, text = screen.close()
        assert status != SANITIZER_STATUS and not SANITIZER_TEXT.search(text), text
