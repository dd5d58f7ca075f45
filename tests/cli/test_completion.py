"""The completion scripts, each in its own shell."""

import os
import pty
import select
import subprocess

import pytest

from devkit.fixtures import program
from tests.cli.shell import plant, run

pytestmark = pytest.mark.slow

LINES = {
    "omnitok tru": "truncate",
    "omnitok count --budget-e": "--budget-each",
    "omnitok count -m o200k_h": "o200k_harmony",
    "omnitok count hel": "hello.txt",
}


def test_fish():
    plant({"script": run("completion", "fish")[1]})
    for line, word in LINES.items():
        command = [program("fish"), "--no-config", "-c", f"source ./script; complete -C '{line}'"]
        assert subprocess.check_output(command, text=True).split()[0] == word


@pytest.mark.parametrize(
    ("shell", "flags", "setup"),
    [("bash", "--norc", ""), ("zsh", "-f", "autoload compinit; compinit -u -D;")],
)
def test_typing_a_tab(shell, flags, setup, tmp_path):
    plant({"script": run("completion", shell)[1]})
    near, far = pty.openpty()
    command, environment = [program(shell), flags, "-i"], {**os.environ, "HOME": str(tmp_path)}
    with subprocess.Popen(
        command, stdin=far, stdout=far, stderr=far, env=environment, start_new_session=True
    ) as process:

        def type_until(keys, expected):
            os.write(near, keys.encode())
            shown = b""
            while expected.encode() not in shown:
                assert select.select([near], [], [], 20)[0], shown
                shown += os.read(near, 4096)

        try:
            stand_in = 'omnitok() { echo "<$*>"; }'
            type_until(f"{setup} eval \"$(cat script)\"; {stand_in}; PS1=$((6*7))'% '\n", "42")
            for line, word in LINES.items():
                type_until(f"{line}\t\n", f"{word}>")
        finally:
            process.kill()
    os.close(near)
    os.close(far)
