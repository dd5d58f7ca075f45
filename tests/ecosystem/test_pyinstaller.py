"""A program that PyInstaller has frozen, with no flag for omnitok's sake."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from devkit.fixtures import ROOT
from omnitok import _native

PROGRAM = """
import omnitok
from omnitok.cli import main
from omnitok.compat import tiktoken

tok = omnitok.from_pretrained("gpt-4o")
assert tok.backend == "native" and omnitok.__version__
assert tiktoken.encoding_for_model("gpt-4o").encode("Hello") == tok.encode("Hello").tokens
assert omnitok.from_pretrained("gpt-4o", backend="python").count("Héllo, wörld") > 2
assert tok.count_messages([{"role": "user", "content": "Hello"}]) == 8
assert [chunk.text for chunk in tok.chunk("a b", 1)] == ["a", " b"]
try:
    omnitok.from_pretrained("unheard-of")
except omnitok.ModelNotFoundError:
    main(["encode"])
"""


@pytest.mark.slow
def test_a_frozen_program(tmp_path):
    """Its environment has only omnitok, since PyInstaller would take in every optional package."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    python = tmp_path / "env/bin/python"
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", python, "install", "--no-compile"]
    variables = os.environ | {"OMNITOK_BUILD": "pure"}
    subprocess.run([*pip, ROOT, "pyinstaller"], env=variables, check=True)
    # This saves compiling the extension again.
    shutil.copy(_native.__file__, next(tmp_path.glob("env/lib/*/site-packages/omnitok")))

    Path(tmp_path, "program.py").write_text(PROGRAM)
    subprocess.run([python, "-m", "PyInstaller", "program.py"], cwd=tmp_path, check=True)
    shutil.rmtree(tmp_path / "env")
    output = subprocess.check_output(tmp_path / "dist/program/program", input=b"Hello, world!")
    assert output == b"13225 11 2375 0\n"
