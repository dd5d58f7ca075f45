"""Running the `omnitok` command as a shell runs it: with pipes, or on a terminal."""

import contextlib
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pyte

COMMAND = [sys.executable, "-m", "omnitok"]


def run(*arguments, stdin=b"", **environment):
    """The exit status, the output and the messages."""
    done = subprocess.run(
        [*COMMAND, *arguments], input=stdin, capture_output=True, env={**os.environ, **environment}
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def records(*arguments, stdin=b""):
    """The lines of JSON that a command prints."""
    status, output, error = run(*arguments, stdin=stdin)
    assert status == 0, error
    return [json.loads(line) for line in output.splitlines()]


def run_without(module, *arguments, **environment):
    """As `run`, where a module is not installed."""
    command, env = [*command_without(module), *arguments], {**os.environ, **environment}
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    return done.returncode, done.stdout, done.stderr


def command_without(module):
    script = f"import sys; sys.modules[{module!r}] = None; import omnitok.cli as c; exit(c.main())"
    return [sys.executable, "-c", script]


def git(*arguments):
    settings = ["user.name=test", "user.email=test@example.com"]
    command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def plant(files):
    """Write files, and the folders that they need."""
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


class Terminal:
    """The command, with its output and its messages on an emulated screen."""

    def __init__(self, *arguments, command=COMMAND, **environment):
        self._near, far = pty.openpty()
        self.process = subprocess.Popen(
            [*command, *arguments],
            stdin=subprocess.PIPE,
            stdout=far,
            stderr=far,
            env={**os.environ, **environment},
        )
        os.close(far)
        self.received = b""
        self.screen = pyte.Screen(100, 30)

    def finish(self):
        """Wait for the end, and give the lines that are left on the screen."""
        with self.process, contextlib.suppress(OSError):
            self.process.stdin.close()
            while data := os.read(self._near, 1 << 16):
                self.received += data
        os.close(self._near)
        pyte.ByteStream(self.screen).feed(self.received)
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip().split("\n")
