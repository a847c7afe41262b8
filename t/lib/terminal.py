"""Follows a page of the manual as its reader would, by typing its `console` blocks into a shell."""

import collections
import os
import pathlib
import re
import shlex
import signal
import subprocess
import tempfile

from weirtest import TIMEOUT_SECONDS, wait_for

Step = collections.namedtuple("Step", "command shown")


def _is_whole(command):
    """False inside a quote, or after a backslash."""
    try:
        shlex.split(command)
    except ValueError:
        return False
    return True


def sessions(page):
    """For each `console` block, its steps."""
    found = []
    for block in re.findall(r"```console\n(.*?)```", pathlib.Path(page).read_text(), re.DOTALL):
        found.append([])
        for text in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *lines = text.splitlines()
            while not _is_whole(command):
                command += "\n" + lines.pop(0)
            found[-1].append(Step(command, "\n".join(lines)))
    return found


def _shows(printed, shown, figures_vary=False):
    """Blanks and line breaks do not count, and `...` is any text."""
    pattern = ".*".join(map(re.escape, "".join(shown.split()).split("...")))
    if figures_vary:
        pattern = re.sub(r"(?<![\\\d.])[1-9][\d,]*", lambda _: r"[1-9][\d,]*", pattern)
    return re.search(pattern, "".join(printed.split()))


class Terminal:
    """One shell, whose jobs end with it."""

    def __init__(self, shell=("bash",), env=None):
        self._screen = tempfile.TemporaryFile()
        self._typed_at = 0
        self._shell = subprocess.Popen(shell, stdin=subprocess.PIPE, stdout=self._screen, bufsize=0,
                                       stderr=self._screen, env=env, start_new_session=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self._shell.pid, signal.SIGKILL)
        self._shell.communicate()
        self._screen.close()

    def _size(self):
        return os.fstat(self._screen.fileno()).st_size

    def screen(self):
        """All that was printed since the last command was typed, by any job."""
        return os.pread(self._screen.fileno(), self._size(), self._typed_at).decode(errors="replace")

    def type(self, command):
        self._typed_at = self._size()
        self._shell.stdin.write(f"{command}\n".encode())

    def run(self, command):
        """Waits for the command to succeed, and returns what it printed."""
        self.type(f"{command}\necho \"<status $?>\"")
        end = wait_for(lambda: re.search(r"<status (\d+)>\n", self.screen()), command, TIMEOUT_SECONDS)
        printed = end.string[:end.start()]
        assert end[1] == "0", f"status {end[1]} from {command}\n{printed}"
        return printed

    def follow(self, steps):
        """Checks each step against what the page shows. A reader looks at a display a moment later
        than a program would, so that is repeated until it agrees; and types no faster than a killed
        job dies."""
        for command, shown in steps:
            if command.startswith("weir display"):
                wait_for(lambda: _shows(self.run(command), shown, figures_vary=True), f"a display of {shown}")
            else:
                printed = self.run(command)
                assert _shows(printed, shown), f"{command} printed\n{printed}\nnot\n{shown}"
            if command == "kill -9 $!":
                self.run("wait $! || true")
