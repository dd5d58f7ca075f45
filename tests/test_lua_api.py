"""`require("omnitok")` in a real Neovim."""

import shutil

import pytest

import omnitok
from tests import texts
from tests.material import ROOT
from tests.neovim import run_lua

LOAD = 'local omnitok = require("omnitok"); local tok = omnitok.from_pretrained("gpt-4o");'


def test_hello_world():
    assert run_lua(LOAD + 'return tok:encode("Hello, world!")') == [[13225, 11, 2375, 0], 4, 13]
    assert run_lua(LOAD + "return tok:decode({ 13225, 11 }), tok.name, tok.exact") == [
        "Hello,",
        "gpt-4o",
        True,
    ]


def test_lua_agrees_with_python_on_hard_and_invalid_text():
    samples = [text.encode(errors="surrogatepass") for _, text in texts.hard_cases()] + [
        b"\xff\xe4"
    ]
    script = """
        return vim.tbl_map(function(hex)
          local text = hex:gsub("..", function(byte) return string.char(tonumber(byte, 16)) end)
          return { tok:count(text), tok:encode(text) }
        end, ...)"""
    [results] = run_lua(LOAD + script, [sample.hex() for sample in samples])
    tok = omnitok.from_pretrained("gpt-4o")
    for sample, result in zip(samples, results, strict=True):
        same = result == [tok.count(sample), *tok.encode(sample)]
        assert same, sample[:50]


def test_options():
    script = """return tok:count("<|endoftext|>"),
        tok:count("<|endoftext|>", { parse_special = false }),
        tok:decode({ 11, 199999 }, { skip_special_tokens = true }),
        omnitok.from_pretrained("claude-opus-4", { estimate = true }).exact"""
    assert run_lua(LOAD + script) == [1, 7, ",", False]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('omnitok.from_pretrained("gpt4o")', "the nearest names are gpt-4o"),
        ("omnitok.from_pretrained()", "name must be a string, not nil"),
        ("tok:encode(12)", "text must be a string, not number"),
        ('tok.count("a")', "with a colon"),
        ('tok:count("a", { parse_special = 1 })', "parse_special must be a boolean"),
        ('tok:decode("a")', "ids must be a table"),
        ('tok:decode({ "a" })', "each id must be a number"),
        ("tok:decode({ 1, nil, 2 })", "without gaps"),
        ("tok:decode({ 999999 })", "no token with id 999999;"),
        ("tok:decode({ -1 })", "no token with id -1;"),
        ("tok:decode({ 1.5 })", "no token with id 1.5;"),
    ],
)
def test_an_error_is_a_plain_line(call, message):
    ok, error = run_lua(LOAD + f"return pcall(function() {call} end)")
    assert not ok
    assert message in error
    assert "\n" not in error


def test_without_its_library_it_says_how_to_build_it(tmp_path):
    shutil.copytree(ROOT / "lua", tmp_path / "lua", ignore=shutil.ignore_patterns("*.so"))
    _, error = run_lua(
        'return pcall(require("omnitok").from_pretrained, "gpt-4o")', plugin=tmp_path
    )
    assert f"is not built; run `make` in {tmp_path}" in error
