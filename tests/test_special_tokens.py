"""By default, a special token's text counts as the model's own service or library counts it."""

import subprocess
import sys

import pytest
import tiktoken

import omnitok
from devkit import models
from devkit.neovim import run_lua

TEXT = "<|endoftext|>"
ORDINARY = tiktoken.get_encoding("o200k_base").encode_ordinary(TEXT)

#: A model, and how many tokens `TEXT` has for it by default.
MODELS = [("gpt-4o", 7), ("o200k_base", 7), ("gpt2", 7), ("gpt-oss-20b", 1), (models.SMOLLM2, 1)]


def source(name):
    return str(models.hub(name)) if "/" in name else name


@pytest.mark.parametrize("backend", ["native", "python"])
@pytest.mark.parametrize(("name", "count"), MODELS)
def test_every_method_follows_the_model(name, count, backend):
    tok = omnitok.from_pretrained(source(name), backend=backend)
    counts = {
        tok.count(TEXT),
        tok.encode(TEXT).num_tokens,
        len(tok.encode_array(TEXT)),
        len(tok.offsets(TEXT)),
        *tok.count_batch([TEXT]),
        tok.encode_batch([TEXT])[0].num_tokens,
        tok.document(TEXT).num_tokens,
        tok.chunk(TEXT, 100)[0].num_tokens,
    }
    assert counts == {count}
    assert tok.fits(TEXT, 1) == (tok.truncate(TEXT, 1) == TEXT) == (count == 1)
    assert tok.count(TEXT, parse_special=True) == 1
    assert tok.count(TEXT, parse_special=False) == 7


def test_a_text_of_special_tokens_is_sized_as_it_is_billed():
    tok = omnitok.from_pretrained("gpt-4o")
    assert tok.count(TEXT * 1000) == 6001
    assert not tok.fits(TEXT * 1000, 1000)
    assert tok.encode_column([TEXT]).ids.tolist() == ORDINARY


@pytest.mark.parametrize(("name", "count"), MODELS)
def test_the_command_and_lua_follow_the_model(name, count):
    def command(*options):
        arguments = [sys.executable, "-m", "omnitok", "count", "-m", source(name), *options]
        return int(subprocess.check_output(arguments, input=TEXT, text=True))

    script = """local name, text = unpack(...)
        local tok = require("omnitok").from_pretrained(name)
        return tok:count(text), tok:count(text, { parse_special = true }),
          tok:count(text, { parse_special = false })"""
    in_the_shell = [command(), command("--parse-special"), command("--no-parse-special")]
    assert in_the_shell == run_lua(script, [source(name), TEXT]) == [count, 1, 7]
