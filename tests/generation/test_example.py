"""A real model writes JSON through the masks."""

import json
import re
import runpy

import jsonschema
import pytest

from devkit.fixtures import ROOT


@pytest.mark.slow
def test_smollm2_fills_in_the_schema(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "examples")
    example = runpy.run_path(str(ROOT / "examples/structured_output.py"))
    example["main"]()
    output, report = capsys.readouterr()
    answer = json.loads(output)
    jsonschema.validate(answer, example["SCHEMA"])
    assert (answer["city"], answer["country"]) == ("Paris", "France")
    assert re.search(r"'Paris' +\d+\.\d%", report)
    assert re.search(r"cumulative logprob: -\d", report)
