"""The examples in the docs do what they say, and their links lead somewhere.

A `pycon` block and a public docstring are doctests. A `console` block runs in a shell, in a folder
that holds `hello.txt`. A `lua` block that asserts something runs in Neovim.
"""

import doctest
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import omnitok
from devkit.fixtures import ROOT
from devkit.neovim import run_lua

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(language, marker=""):
    """For each page that has any, its blocks in this language that hold `marker`."""
    for page in PAGES:
        blocks = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
        if blocks := [block for block in blocks if marker in block]:
            yield pytest.param("\n".join(blocks), id=page.name)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setattr("omnitok.loading.modes._registered", {})
    Path("hello.txt").write_text("Hello, world!")


def run_examples(session, names):
    test = doctest.DocTestParser().get_doctest(session, names, "example", None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert attempted and not failed


@pytest.mark.slow
@pytest.mark.parametrize(
    "session", [*examples("pycon"), pytest.param(omnitok.__doc__, id="package")]
)
def test_python(session):
    run_examples(session, {})


def public_functions():
    methods = [method for name, method in inspect.getmembers(omnitok.Tokenizer) if name[0] != "_"]
    members = [*methods, *(getattr(omnitok, name) for name in omnitok.__all__)]
    return [*filter(inspect.isroutine, members), omnitok.RequestCount.cost]


@pytest.mark.parametrize("function", public_functions(), ids=lambda function: function.__name__)
def test_docstring(function):
    names = {name: getattr(omnitok, name) for name in omnitok.__all__}
    names.update(omnitok=omnitok, tok=omnitok.from_pretrained("gpt-4o"))
    assert "Raises:" in function.__doc__
    run_examples(inspect.getdoc(function), names)


@pytest.mark.slow
@pytest.mark.parametrize("session", list(examples("console")))
def test_shell(session):
    for step in re.split(r"^\$ ", session, flags=re.M)[1:]:
        command, _, expected = step.partition("\n")
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        assert (done.stdout + done.stderr).rstrip() == expected.rstrip(), command


@pytest.mark.parametrize("script", list(examples("lua", "assert(")))
def test_lua(script):
    assert run_lua(f"{script}\nreturn true") == [True]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], file
