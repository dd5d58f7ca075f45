"""The plugin and the drop-in modules, with models from files and from a server."""

import functools
import http.server
import random
import threading

import pytest
import regex
import tiktoken
import tokenizers

import omnitok
from devkit import fixtures, models
from tests.plugin.test_following import SAMPLE, random_keys
from tests.test_document import MODELS

TEXT = "नमस्ते, world <|endoftext|> antidisestablishmentarianism"


@pytest.fixture
def server_url():
    """Serves SmolLM2's files."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=models.hub(models.SMOLLM2))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("model", ["SmolLM2", "BERT", "SentencePiece BPE", "no safe cuts"])
def test_seeded_edits(editor, model, tmp_path):
    path = MODELS[model](tmp_path)
    tok, rng = omnitok.from_pretrained(path), random.Random(model)
    editor.lua("require('omnitok').setup({ model = ..., add_special_tokens = true })", str(path))
    editor.edit(tmp_path / "a.txt", SAMPLE * 12)
    editor.type("yy:Omnitok show | Omnitok budget 50<CR>")
    for step in range(150):
        editor.type(keys := random_keys(rng))
        assert editor.count() == tok.count(editor.text(), add_special_tokens=True), (step, keys)
    assert [notice for notice in editor.notices() if "omnitok" in notice] == []


def test_the_window_comes_from_the_model_and_a_budget_leaves_room_for_markers(editor):
    path = str(models.hub(models.BERT))
    editor.lua("require('omnitok').setup({ model = ..., add_special_tokens = true })", path)
    editor.type("50ione <Esc>")
    editor.shows("52 tok · 10%")
    assert editor.answer(":Omnitok budget 5<CR>") == "47 tokens over the budget"
    assert editor.nvim.api.win_get_cursor(0) == [1, len("one one one ")]


def test_a_download_and_one_that_fails(editor, server_url, tmp_path):
    folder = tmp_path / "downloads"
    editor.lua("require('omnitok').setup({ load = { download_dir = ... } })", str(folder))
    editor.type(f"i1234567<Esc>:Omnitok model {server_url}/tokenizer.json<CR>")
    assert editor.count() == 8
    assert any(folder.iterdir())
    assert "missing.json" in editor.answer(f":Omnitok model {server_url}/missing.json<CR>")
    assert editor.count() == 8
    assert len(editor.notices()) == 1


def test_the_drop_ins_are_there_only_when_asked_for(editor):
    for name in ["avante_tokenizers", "tiktoken_core"]:
        assert editor.lua("return (pcall(require, ...))", name) is False


def drop_in(editor, name):
    editor.lua("require('omnitok').setup({ drop_ins = { ... } }); module = require(...)", name)
    return lambda: editor.lua("return { pcall(module.encode, ...) }", TEXT)


def test_avante_tokenizers(editor, server_url):
    encode = drop_in(editor, "avante_tokenizers")
    editor.lua("module.from_pretrained('gpt4o')")
    assert encode() == [False, "Tokenizer not initialized"]

    ids = tiktoken.get_encoding("o200k_base").encode(TEXT, allowed_special="all")
    editor.lua("module.from_pretrained('gpt-4o')")
    assert encode() == [True, ids, len(ids), len(TEXT)]

    judge = tokenizers.Tokenizer.from_file(str(models.hub(models.SMOLLM2) / "tokenizer.json"))
    ids = judge.encode(TEXT).ids
    for file in ["tokenizer.json", "missing.json", "missing.json"]:
        editor.lua("module.from_pretrained(...)", f"{server_url}/{file}")
        assert encode() == [True, ids, len(ids), len(TEXT)]
    editor.wait_for(lambda: len(editor.notices()), 2)


@pytest.mark.parametrize("special_tokens", [{}, {"<|endoftext|>": 199999}])
def test_tiktoken_core_uses_the_pattern_that_it_is_given(editor, tmp_path, special_tokens):
    encode = drop_in(editor, "tiktoken_core")
    assert encode() == [False, "Core BPE not initialized"]

    pattern = tiktoken.get_encoding("cl100k_base")._pat_str
    ranks = tiktoken.get_encoding("o200k_base")._mergeable_ranks
    judge = tiktoken.Encoding("mixed", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    last_piece = judge.encode(regex.findall(pattern, TEXT)[-1])
    # The file's name is also a model's.
    (tmp_path / "gpt2").write_bytes(fixtures.rank_file("o200k_base").read_bytes())
    (tmp_path / "broken").write_text("<html>")
    for file in ["gpt2", "broken"]:
        editor.lua("module.new(...)", file, special_tokens, pattern)
        assert encode() == [True, judge.encode(TEXT), len(last_piece), 0]
    editor.wait_for(lambda: len(editor.notices()), 1)
