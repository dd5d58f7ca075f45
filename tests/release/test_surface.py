"""A program that was written against a release finds every name that it may have used."""

from pathlib import Path

import pytest

from tests.release import surface

FILES = sorted(Path(__file__).parent.glob("*/*.txt"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_nothing_public_is_gone_or_changed(file):
    released, current = set(file.read_text().splitlines()), getattr(surface, file.stem)()
    # A parameter may gain a default, but a new one must come with its own.
    required = {line for line in released if line.endswith(" is required")}
    assert released - required - current == set()
    functions = {line.partition("(")[0] for line in released}
    assert required >= {
        line
        for line in current
        if line.endswith(" is required") and line.partition("(")[0] in functions
    }


def test_every_front_is_recorded():
    assert {file.stem for file in FILES} == {"python", "shell", "lua"}
