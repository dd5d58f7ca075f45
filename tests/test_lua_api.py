"""`require("omnitok")` in a real Neovim."""

import pytest

import omnitok
from devkit import texts
from devkit.neovim import copy_without_library, run_lua

LOAD = 'local omnitok = require("omnitok"); local tok = omnitok.from_pretrained("gpt-4o");'


def test_hello_world():
    assert run_lua(LOAD + 'return tok:encode("Hello, world!")') == [[13225, 11, 2375, 0], 4, 13]
    assert run_lua(LOAD + "return tok:decode({ 13225, 11 }), tok.name, tok.exact") == [
        "Hello,",
        "gpt-4o",
        True,
    ]


@pytest.mark.slow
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
        tok:count("<|endoftext|>", { parse_special = true }),
        tok:decode({ 11, 199999 }, { skip_special_tokens = true }),
        omnitok.from_pretrained("claude-opus-4", { estimate = true }).exact"""
    assert run_lua(LOAD + script) == [7, 1, ",", False]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('omnitok.from_pretrained("gpt4o")', "the nearest names are gpt-4o"),
        ("omnitok.from_pretrained()", "name must be a string, not nil"),
        ('omnitok.from_pretrained("gpt-4o", { revison = "a" })', "revison is not one of the opt"),
        ('omnitok.from_pretrained("gpt-4o", {}, 1)', "callback must be a function"),
        ('omnitok.from_pretrained("x", { special_tokens = { a = -1 } })', "must be a whole number"),
        ("omnitok.setup({ context_window = 0 })", "context_window must be a whole number from 1"),
        ("omnitok.setup({ model = 4 })", "model must be a string"),
        ('omnitok.setup({ drop_ins = { "x" } })', "x is not one of the drop-ins"),
        ("omnitok.count(99)", "there is no buffer 99"),
        ("omnitok.count({})", "buf must be a whole number"),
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
    script = 'return pcall(require("omnitok").from_pretrained, "gpt-4o")'
    _, error = run_lua(script, plugin=copy_without_library(tmp_path))
    assert error == "omnitok: its library is not built; run :Omnitok build"


def test_a_callback_gets_the_tokenizer_or_the_error_later():
    script = """
        local omnitok, answers = require("omnitok"), {}
        omnitok.from_pretrained("gpt-4", function(err, tok)
          answers.good = { err == nil, tok:count("Hello, world!"), tok.engine }
        end)
        omnitok.from_pretrained("gpt4o", {}, function(err, tok)
          answers.bad = { tok == nil, err }
        end)
        local early = vim.tbl_count(answers)
        vim.wait(60000, function() return answers.good and answers.bad end, 1)
        return early, answers.good, answers.bad"""
    early, good, (no_tokenizer, error) = run_lua(script)
    assert (early, good, no_tokenizer) == (0, [True, 4, "omnitok"], True)
    assert "gpt-4o" in error
