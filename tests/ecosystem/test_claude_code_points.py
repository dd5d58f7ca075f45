"""Every code point against ctok, which takes half a minute for each vocabulary."""

import pytest

import omnitok
from devkit import texts
from devkit.built_in import claude_count


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "claude-sonnet-5"])
def test_every_code_point(model):
    tok = omnitok.from_pretrained(model)
    for text in texts.every_code_point("{0}"):
        assert tok.count(text) == claude_count(model, text), ascii(text[0])
