"""Markdown's sections: against a real parser, and through edits."""

import random

import pytest
from markdown_it import MarkdownIt

from devkit.fixtures import ROOT
from omnitok.lsp.sections import Sections
from omnitok.lsp.text import Text
from tests.lsp.conftest import span

BLOCKS = [
    "# One\n",
    "  ### Three ###\n",
    "#hashtag\n",
    "####### seven\n",
    "Title\n=====\n",
    "Two\nlines\n---\n",
    "***\n",
    "text\n\n---\n",
    "- item\n---\n",
    "> # quoted\n",
    "```sh\n# comment\n~~~\n```\n",
    "````\n```\n# inner\n```\n````\n",
    "~~~\n# code\n~~~~\n",
    "- ```\n  # code\n  ```\n\nend\n",
    "``` a ` b\n",
    "text\n\n    # indented\n",
    "<!--\n# hidden\n-->\n",
    "<!-- note -->\n",
    "| a |\n|---|\n",
]


def headings(text):
    sections = Sections(Text(text, "utf-16").lines)
    return [line for line, _ in sections.counts(range(10**9), lambda *_: 0)]


def test_headings_are_those_of_commonmark():
    rng = random.Random(0)
    texts = ["\n".join(rng.choices(BLOCKS, k=12)) for _ in range(100)]
    for text in texts + [page.read_text() for page in ROOT.glob("docs/*.md")]:
        tokens = MarkdownIt().parse(text)
        expected = [t.map[0] for t in tokens if t.type == "heading_open" and t.level == 0]
        assert headings(text) == expected, text


@pytest.mark.parametrize("bom", ["", "\ufeff"])
def test_front_matter_has_no_headings(bom):
    assert headings(bom + "---\n# a comment\ntitle: x\n---\n# One\n") == [4]


def test_stored_counts_are_those_of_the_present_text():
    rng = random.Random(0)
    text = Text("\n".join(BLOCKS * 2), "utf-16")
    sections = Sections(text.lines)

    def content(first, end):
        return "".join(text.lines[first:end])

    for _ in range(300):
        line = rng.randrange(len(text.lines))
        where = span(line, 0, line + rng.randint(0, 2), rng.randint(0, 2))
        sections.update(text.replace(where, rng.choice([*BLOCKS, *["", "x", "\n"] * 6])))
        lines = range(len(text.lines))
        fresh = Sections(text.lines).counts(lines, content)
        assert list(sections.counts(lines, content)) == list(fresh)
