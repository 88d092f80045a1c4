"""A terminal to type into and read from: one window on a tmux server of its own."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile

from .common import wait_for, words

SETTINGS = [
    "set -g remain-on-exit on",
    "set -g remain-on-exit-format ''",
    "set -g status off",
    "set -s escape-time 0",
]


class Screen:
    def __init__(self, command, folder, env, columns, rows):
        self._server = tempfile.TemporaryDirectory(prefix="tprof-tmux-")
        settings = os.path.join(self._server.name, "settings")
        with open(settings, "w") as file:
            print(*SETTINGS, sep="\n", file=file)
        self._tmux = ["tmux", "-u", "-f", settings, "-S", os.path.join(self._server.name, "socket")]
        self._env = env
        self.tmux("new-session", "-d", "-x", columns, "-y", rows, "-c", folder, "env", *command)
        self.pid, self._server_pid = map(int, self.ask("pane_pid", "pid").split(":"))

    def tmux(self, *arguments):
        command = words([*self._tmux, *arguments])
        return subprocess.check_output(command, env=self._env, stdin=subprocess.DEVNULL).decode(
            errors="replace"
        )

    def ask(self, *variables):
        """Format variables of tmux, such as alternate_on or cursor_flag, with colons between."""
        return self.tmux("display-message", "-p", ":".join(f"#{{{name}}}" for name in variables)).strip()

    def text(self, colours=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if colours else []))

    def keys(self, *names):
        """Keys as tmux names them: "j", "Enter", "Escape", "C-c", "NPage"."""
        self.tmux("send-keys", "--", *names)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def wait_for(self, pattern):
        """The match of a regular expression, once the screen has one."""
        __tracebackhide__ = True
        return wait_for(
            lambda: re.search(pattern, self.text(), re.M), lambda: f"{pattern!r} on\n{self.text()}"
        )

    def wait_until_gone(self, pattern):
        __tracebackhide__ = True
        wait_for(
            lambda: not re.search(pattern, self.text(), re.M), lambda: f"no {pattern!r} on\n{self.text()}"
        )

    def _is_zombie(self):
        with contextlib.suppress(OSError), open(f"/proc/{self.pid}/status") as status:
            return "State:\tZ" in status.read()

    def status(self):
        """None while the command runs; then its exit status, or minus the number of its signal."""
        if self._is_zombie():  # a signal before that could make tmux drop the command's last output
            os.kill(self._server_pid, signal.SIGCHLD)  # tmux 3.3 misses the real one while it updates utmp
        code, number = self.ask("pane_dead_status", "pane_dead_signal").split(":")
        return int(code) if code else -int(number) if number else None

    def wait_for_exit(self):
        __tracebackhide__ = True
        wait_for(lambda: self.status() is not None, lambda: f"the end of\n{self.text()}")
        return self.status()

    def close(self):
        """Ends the command in a way that lets a leak checker run. Returns its status and its last screen."""
        with self._server:
            try:
                if self.status() is None:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(self.pid, signal.SIGHUP)
                        os.kill(self.pid, signal.SIGCONT)
                return self.wait_for_exit(), self.text()
            finally:
                if self.status() is None:
                    os.kill(self.pid, signal.SIGKILL)
                self.tmux("kill-server")
