"""The calls that avante.nvim, CopilotChat.nvim, codecompanion.nvim and lualine make."""

import pytest
import regex
import tiktoken
import tokenizers

import omnitok
from devkit import fixtures, models
from devkit.neovim import Editor, copy_without_library

TEXT = "नमस्ते, world <|endoftext|> antidisestablishmentarianism"
O200K = tiktoken.get_encoding("o200k_base")
O200K_IDS = O200K.encode(TEXT, allowed_special="all")

#: What CopilotChat passes to `new`, whichever ranks it loads.
COPILOT_SPECIAL_TOKENS = tiktoken.get_encoding("cl100k_base")._special_tokens
COPILOT_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def test_the_drop_ins_are_there_only_when_asked_for(editor):
    for name in ["avante_tokenizers", "tiktoken_core"]:
        assert editor.lua("return (pcall(require, ...))", name) is False


def drop_in(editor, name, **options):
    editor.lua("require('omnitok').setup(...)", {"drop_ins": [name], **options})
    editor.lua("module = require(...)", name)
    return lambda: editor.lua("return { pcall(module.encode, ...) }", TEXT)


def test_avante_tokenizers(editor, server_url):
    encode = drop_in(editor, "avante_tokenizers")
    assert encode() == [False, "Tokenizer not initialized"]
    editor.lua("module.from_pretrained('gpt-4o')")
    assert encode() == [True, O200K_IDS, len(O200K_IDS), len(TEXT)]

    path = models.hub(models.SMOLLM2) / "tokenizer.json"
    ids = tokenizers.Tokenizer.from_file(str(path)).encode(TEXT).ids
    editor.lua("module.from_pretrained(...)", str(path))
    assert encode() == [True, ids, len(ids), len(TEXT)]
    for _ in range(2):
        editor.lua("module.from_pretrained(...)", f"{server_url}/missing.json")
        assert encode() == [True, ids, len(ids), len(TEXT)]
    editor.wait_for(lambda: len(editor.notices()), 1)


@pytest.mark.slow
def test_a_drop_in_downloads_with_the_load_options(editor, server_url, tmp_path):
    folder = tmp_path / "downloads"
    encode = drop_in(editor, "avante_tokenizers", load={"download_dir": str(folder)})
    editor.lua("module.from_pretrained(...)", f"{server_url}/tokenizer.json")
    path = models.hub(models.SMOLLM2) / "tokenizer.json"
    editor.wait_for(lambda: encode()[1], tokenizers.Tokenizer.from_file(str(path)).encode(TEXT).ids)
    assert any(folder.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("cause", ["nearest names", "still loading"])
def test_avante_counts_after_its_only_load_fails_or_stalls(editor, silent_url, cause):
    encode = drop_in(editor, "avante_tokenizers")
    editor.lua("module.from_pretrained(...)", silent_url if cause == "still loading" else "gpt4o")
    assert [encode()[1] for _ in range(3)] == [O200K_IDS] * 3
    editor.wait_for(lambda: len(editor.notices()), 1)
    assert regex.search(f"{cause}.*counts with gpt-4o instead", editor.notices()[0])
    assert regex.search(f"WARNING.*{cause}", editor.health())
    assert len(editor.notices()) == 1


def test_without_the_library_the_require_fails(version, tmp_path):
    with Editor(version, plugin=copy_without_library(tmp_path)) as editor:
        names = ["avante_tokenizers", "tiktoken_core"]
        editor.lua("require('omnitok').setup({ drop_ins = ... })", names)
        for name in names * 2:
            assert editor.lua("return (pcall(require, ...))", name) is False
        editor.wait_for(editor.notices, ["omnitok: its library is not built; run :Omnitok build"])


def test_the_users_model_replaces_a_placeholder_and_nothing_else(editor):
    model = "claude-opus-4"
    encode = drop_in(editor, "avante_tokenizers", model=model, drop_ins_use_model=True)
    editor.lua("module.from_pretrained('gpt-4o')")
    assert len(encode()[1]) == omnitok.from_pretrained(model, estimate=True).count(TEXT)

    encode = drop_in(editor, "tiktoken_core", model=model, drop_ins_use_model=True)
    path = str(fixtures.rank_file("o200k_base"))
    editor.lua("module.new(...)", path, COPILOT_SPECIAL_TOKENS, COPILOT_PATTERN)
    assert encode()[1] == O200K.encode_ordinary(TEXT)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["o200k_base", "cl100k_base"])
def test_copilot_chat_gets_the_models_own_ids(editor, name):
    encode, reference = drop_in(editor, "tiktoken_core"), tiktoken.get_encoding(name)
    path = str(fixtures.rank_file(name))
    editor.lua("module.new(...)", path, COPILOT_SPECIAL_TOKENS, COPILOT_PATTERN)
    last_piece = reference.encode(" antidisestablishmentarianism")
    assert encode() == [True, reference.encode_ordinary(TEXT), len(last_piece), 0]
    assert "does not count with" not in editor.health()
    assert editor.notices() == []


@pytest.mark.slow
@pytest.mark.parametrize("special_tokens", [{}, {"<|endoftext|>": 199999}])
def test_tiktoken_core_uses_any_other_pattern_as_it_is(editor, tmp_path, special_tokens):
    encode = drop_in(editor, "tiktoken_core")
    assert encode() == [False, "Core BPE not initialized"]

    pattern, ranks = tiktoken.get_encoding("cl100k_base")._pat_str, O200K._mergeable_ranks
    mixed = tiktoken.Encoding("mixed", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    last_piece = mixed.encode(regex.findall(pattern, TEXT)[-1])
    # The file's name is also a model's.
    (tmp_path / "gpt2").write_bytes(fixtures.rank_file("o200k_base").read_bytes())
    (tmp_path / "broken").write_text("<html>")
    for file in ["gpt2", "broken"]:
        editor.lua("module.new(...)", file, special_tokens, pattern)
        assert encode() == [True, mixed.encode(TEXT), len(last_piece), 0]
    editor.wait_for(lambda: len(editor.notices()), 1)


def add_module(editor, folder, name, source):
    path = folder / "lua" / f"{name.replace('.', '/')}.lua"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(source)
    editor.lua("vim.opt.runtimepath:append(...)", str(folder))


@pytest.mark.parametrize("loads_first", [False, True])
def test_codecompanion_keeps_its_module_and_gets_a_real_count(editor, tmp_path, loads_first):
    name = "codecompanion.utils.tokens"
    source = "return { calculate = function(text) return text and 999 or 0 end, display = print }"
    add_module(editor, tmp_path / "codecompanion", name, source)
    if loads_first:
        editor.lua("tokens = require(...)", name)
    editor.lua("require('omnitok').setup({ drop_ins = { 'codecompanion' } })")
    editor.lua("tokens = tokens or require(...)", name)
    script = "return { tokens.calculate(...), tokens.calculate(nil), tokens.display == print }"
    assert editor.lua(script, TEXT) == [len(O200K.encode_ordinary(TEXT)), 0, True]


def test_the_lualine_component_warns_by_its_text_colour_alone(editor, tmp_path):
    base = """return { extend = function(base)
      local inherited = {
        create_hl = function(_, colour) return colour end,
        format_hl = function(_, colour) return vim.json.encode(colour()) end,
      }
      return setmetatable({ super = { init = function() end } }, { __index = inherited })
    end }"""
    add_module(editor, tmp_path / "lualine", "lualine.component", base)
    refresh = "return { refresh = function() status = component:update_status(true) end }"
    add_module(editor, tmp_path / "lualine", "lualine", refresh)
    editor.lua("component = require('lualine.components.omnitok'); component:init({})")
    editor.type(":highlight OmnitokWarn guifg=#112233 guibg=#445566<CR>iword<Esc>")
    editor.wait_for(lambda: editor.lua("return status"), "2 tok · 2%% · gpt-4o")
    editor.type("80a word<Esc>")
    editor.wait_for(lambda: editor.lua("return status"), '{"fg":"#112233"}82 tok · 82%% · gpt-4o')
