"""What a type checker makes of a user's program."""

import subprocess
import sys

import pytest

from devkit.fixtures import ROOT

#: A checker reports a line that is marked as wrong and is not.
PROGRAM = """
from typing import assert_type

import omnitok

tok = omnitok.from_pretrained("gpt-4o", backend="native", mode="hf")
tokens, num_tokens, num_chars = tok.encode("a")
assert_type(tokens, list[int])
assert_type(num_tokens, int)
assert_type(num_chars, int)
assert_type(omnitok.Encoding([1], 1).tokens, list[int])

omnitok.from_pretrained("gpt-4o", backend="natvie")  # type: ignore[arg-type]
omnitok.from_pretrained("gpt-4o", mode="mistrel")  # type: ignore[arg-type]
tok.truncate("a", 1, keep="middle")  # type: ignore[arg-type]
tok.chunk("a", 1, format="html")  # type: ignore[arg-type]
"""


@pytest.mark.slow
def test_results_and_choices_are_typed():
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "--command", PROGRAM]
    options = ["--strict", "--config-file=", "--cache-dir", ROOT / ".mypy_cache/program"]
    done = subprocess.run([*command, *options], cwd=ROOT / "python", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
