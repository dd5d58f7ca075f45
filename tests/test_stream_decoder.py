"""The parts that a stream decoder gives add up to `decode`, on every kind of model and backend."""

import random

import pytest

import omnitok
from devkit import models, texts
from devkit.neovim import run_lua
from tests import kinds

tok = kinds.tok

TEXT = " Hello,  the unaffable 🦀🦀 don't\n中文 \ufffd\ufffd 한글</s> end."


def streamed(tok, ids, prompt=(), **options):
    decoder = tok.stream_decoder(prompt, **options)
    return "".join(map(decoder.push, ids)) + decoder.finish()


def sequences(tok):
    """Real ids, and the same in disorder, which breaks characters."""
    rng = random.Random(0)
    for text in [TEXT, *texts.random_texts(2 if tok.backend == "remote" else 60, max_parts=30)]:
        ids = tok.encode(text, add_special_tokens=True).tokens
        yield ids
        yield rng.sample(ids, len(ids))


@pytest.mark.slow
@pytest.mark.parametrize("skip", [False, True])
def test_the_parts_add_up_to_the_decoding(tok, skip):
    for ids in sequences(tok):
        whole = tok.decode(ids, skip_special_tokens=skip)
        assert streamed(tok, ids, skip_special_tokens=skip) == whole


@pytest.mark.parametrize("skip", [False, True])
def test_a_prompt_may_end_anywhere(tok, skip):
    ids = tok.encode(TEXT.replace("\ufffd", ""), add_special_tokens=True).tokens
    whole = tok.decode(ids, skip_special_tokens=skip)
    for at in range(0, len(ids) + 1, 5 if tok.backend == "remote" else 1):
        # The prompt's own text ends with its last whole character.
        ends = range(max(0, at - 3), at + 1)
        starts = (tok.decode(ids[:end], skip_special_tokens=skip) for end in ends)
        start = max((text.rstrip("\ufffd") for text in starts), key=len)
        rest = streamed(tok, ids[at:], ids[:at], skip_special_tokens=skip)
        assert start + rest == whole


@pytest.mark.parametrize("backend", ["native", "python"])
def test_text_comes_with_the_token_that_completes_it(backend):
    tok = omnitok.from_pretrained("gpt-4", backend=backend)
    decoder = tok.stream_decoder()
    parts = [b"\xe4", b"\xb8", b"\xad", "\ufffd".encode(), b"\xff", b"\xe4", b"a", b"\xe4"]
    pushed = [decoder.push(tok.vocab.id(part)) for part in parts]
    assert pushed == ["", "", "中", "\ufffd", "\ufffd", "", "\ufffda", ""]
    assert (decoder.finish(), decoder.finish()) == ("\ufffd", "")


def test_only_the_first_word_loses_its_space():
    tok = omnitok.from_pretrained(models.gguf("llama-spm"))
    hello, world = tok.encode("Hello world").tokens
    decoder = tok.stream_decoder([tok.vocab.bos_id], skip_special_tokens=True)
    assert [*map(decoder.push, [hello, tok.vocab.eos_id, world])] == ["Hello", "", " world"]
    assert tok.stream_decoder([hello]).push(world) == " world"


@pytest.mark.parametrize("backend", ["native", "python"])
def test_a_bad_id_changes_nothing(backend):
    tok = omnitok.from_pretrained("gpt-4", backend=backend)
    first, *rest = tok.encode("🦀").tokens
    decoder = tok.stream_decoder([first])
    for id in (-1, 100256, 2**40):
        with pytest.raises(ValueError, match=f"no token with id {id}"):
            decoder.push(id)
        with pytest.raises(ValueError, match=f"no token with id {id}"):
            tok.stream_decoder([id])
    with pytest.raises(TypeError):
        decoder.push("a")
    assert "".join(map(decoder.push, rest)) == "🦀"


def test_lua_agrees_with_python():
    tok = omnitok.from_pretrained("gpt-4")
    ids = tok.encode(f"{TEXT}🦀").tokens[:-1]
    script = """local decoder = require("omnitok").from_pretrained("gpt-4"):stream_decoder()
        local _, err = pcall(decoder.push, decoder, 1.5)
        return vim.tbl_map(function(id) return decoder:push(id) end, ...), decoder:finish(), err"""
    parts, rest, error = run_lua(script, ids)
    decoder = tok.stream_decoder()
    assert (parts, rest) == ([*map(decoder.push, ids)], "\ufffd")
    assert "no token with id 1.5" in error
