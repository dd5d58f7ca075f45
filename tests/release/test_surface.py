"""Every name in the last release works as its manual says, or is in the changelog."""

import doctest
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from devkit.neovim import run_lua
from tests.release import surface
from tests.release.changes import unexplained

[LAST] = {file.parent for file in Path(__file__).parent.glob("*/*.txt")}
EXAMPLES = [json.loads(line) for line in (LAST / "examples.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("front", ["python", "shell", "lua", "variables"])
def test_nothing_public_is_gone_or_changed(front):
    released = set((LAST / f"{front}.txt").read_text().splitlines())
    current = getattr(surface, front)()
    # A parameter may gain a default, but a new one must come with its own.
    required = {line for line in released if line.endswith(" is required")}
    functions = {line.partition("(")[0] for line in released}
    now_required = {
        line
        for line in current
        if line.endswith(" is required") and line.partition("(")[0] in functions
    }
    assert released
    assert unexplained((released - required - current) | (now_required - required)) == set()


class Runner(doctest.DocTestRunner):
    """Collects the source of each example that fails."""

    def failures_in(self, session):
        self.failed = []
        self.run(doctest.DocTestParser().get_doctest(session, {}, "example", None, 0))
        return self.failed

    def report_failure(self, out, test, example, got):
        self.failed.append(f"{example.source.strip()} gives {got!r}")

    def report_unexpected_exception(self, out, test, example, exc_info):
        self.failed.append(f"{example.source.strip()} raises {exc_info[1]!r}")


def failures_in_shell(session):
    for step in re.split(r"^\$ ", session, flags=re.M)[1:]:
        command, _, expected = step.partition("\n")
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        if (output := (done.stdout + done.stderr).rstrip()) != expected.rstrip():
            yield f"{command} gives {output!r}"


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda it: f"{it['page']}-{it['language']}")
def test_the_released_manuals_examples_run(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setattr("omnitok.loading.modes._registered", {})
    Path("hello.txt").write_text("Hello, world!")
    session = example["session"]
    if example["language"] == "lua":
        assert run_lua(f"{session}\nreturn true") == [True]
    elif example["language"] == "console":
        assert unexplained(failures_in_shell(session)) == set()
    else:
        assert unexplained(Runner(optionflags=doctest.ELLIPSIS).failures_in(session)) == set()
