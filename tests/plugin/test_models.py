"""The plugin, with models from files and from a server."""

import random
from pathlib import Path

import pytest

import omnitok
from devkit import models
from tests.plugin.test_following import SAMPLE, random_keys
from tests.test_document import MODELS


@pytest.mark.slow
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


def test_the_window_comes_from_the_model_and_a_budget_leaves_room_for_special_tokens(editor):
    path = str(models.hub(models.BERT))
    editor.lua("require('omnitok').setup({ model = ..., add_special_tokens = true })", path)
    editor.type("50ione <Esc>")
    editor.shows("52 tok · 10%", model=Path(path).name)
    assert editor.answer(":Omnitok budget 5<CR>") == "47 tokens over the budget"
    assert editor.nvim.api.win_get_cursor(0) == [1, len("one one one ")]


def test_a_download_and_one_that_fails(editor, server_url, tmp_path):
    folder = tmp_path / "downloads"
    editor.lua("require('omnitok').setup({ load = { download_dir = ... } })", str(folder))
    editor.answer(f"i1234567<Esc>:Omnitok model {server_url}/tokenizer.json<CR>")
    assert editor.count() == 8
    assert any(folder.iterdir())
    assert "missing.json" in editor.answer(f":Omnitok model {server_url}/missing.json<CR>")
    assert editor.count() == 8
    assert len(editor.notices()) == 1


def test_the_model_before_is_back_as_soon_as_anything_has_seen_the_failure(editor, server_url):
    editor.type("iHello, world!<Esc>")
    editor.lua(
        """
        local count = require("omnitok").count
        vim.cmd("Omnitok model " .. ...)
        pcall(count)
        vim.schedule(function() counted = { pcall(count) } end)
        """,
        f"{server_url}/missing.json",
    )
    editor.wait_for(lambda: editor.lua("return counted ~= nil"), True)
    assert editor.lua("return counted")[:2] == [True, 4]
