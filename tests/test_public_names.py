"""What is public is what the manual lists, and no more."""

import importlib
import re
import tomllib

import pytest

import omnitok
from devkit.fixtures import ROOT
from omnitok.grammar import GuidanceBackend
from omnitok.logprobs import FlatLogprobs, Logprob, LogprobsProcessor
from tests.cli.shell import run


def listed():
    """Each public module's names, from the manual's table."""
    table = (ROOT / "docs/python.md").read_text().partition("## Public names")[2]
    modules = {}
    for module, names in re.findall(r"^\| `([\w.]+)` \| (.*?) \|", table, re.M):
        modules.setdefault(module, []).extend(re.findall(r"`(\w+)`", names))
    return modules


def members(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def words_in_code(*pages):
    text = "".join((ROOT / f"docs/{page}.md").read_text() for page in pages)
    blocks = re.findall(r"^```.*?^```|`[^`]+`", text, re.M | re.S)
    return set(re.findall(r"\w+", " ".join(blocks)))


@pytest.mark.parametrize(("name", "names"), listed().items())
def test_a_public_module_shows_the_listed_names(name, names):
    module = importlib.import_module(name)
    assert sorted(names) == sorted(module.__all__) == dir(module)
    assert all(hasattr(module, name) for name in names)
    assert not hasattr(module, "absent")


def test_no_other_module_declares_names():
    package = ROOT / "python"
    declaring = {
        ".".join(path.relative_to(package).with_suffix("").parts).removesuffix(".__init__")
        for path in package.rglob("*.py")
        if "__all__" in path.read_text()
    }
    assert declaring == listed().keys()


def test_every_backend_has_the_same_members_and_the_manual_has_them_all():
    def handed_out(backend):
        tok = omnitok.from_pretrained("gpt2", backend=backend)
        results = [tok.encode("a"), *tok.chunk("a", 1), tok.document(), tok.stream_decoder()]
        return [members(thing) for thing in (tok, tok.vocab, *results)]

    assert handed_out("native") == handed_out("python")
    assert set().union(*handed_out("native")) <= words_in_code(
        "python", "budgets", "columns", "streaming"
    )


def test_the_manual_has_every_member_of_the_generation_side():
    backend = GuidanceBackend(omnitok.from_pretrained("gpt2"))
    things = [backend, backend.compile_grammar("regex", "a"), LogprobsProcessor(None), Logprob(0)]
    found = set().union(*map(members, things), members(FlatLogprobs()) - members([]))
    assert found <= words_in_code("generation")


def test_the_version_is_that_of_the_workspace():
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    assert omnitok.__version__ == version
    assert run("--version") == (0, f"omnitok {version}\n", "")
