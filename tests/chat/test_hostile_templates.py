"""A hostile template gets an error in each front, and never aborts or hangs its host."""

import json
import sys

import pytest

import omnitok
from devkit import models
from devkit.fixtures import ROOT, program
from tests.chat.chats import QUESTION, said
from tests.chat.test_grok import VOCABULARY
from tests.test_limits import run_capped


def render(tok, source):
    return tok.apply_chat_template(QUESTION, chat_template=source)


def doubling(expression, start="'ab'"):
    loop = f"{{% for _ in range(60) %}}{{% set n.x = {expression} %}}{{% endfor %}}"
    return f"{{% set n = namespace(x={start}) %}}{loop}{{{{ n.x }}}}"


def repeating(statement):
    loops = f"{{% for a in r %}}{{% for b in r %}}{statement}{{% endfor %}}{{% endfor %}}"
    return "{% set r = range(10**5) %}{% set n = namespace(x=none) %}" + loops


HOSTILE = [
    "{{ 'a' * 10**12 }}",
    "{{ 10**12 * [1] }}",
    "{{ 9 ** (9 ** 12) }}",
    "{{ 1|round(10**12, 'ceil') }}",
    "{{ 'a'|center(10**12) }}",
    "{{ 'a'.ljust(10**12) }}",
    "{{ '%1000000000000s' % 'a' }}",
    "{{ '%*s'|format(10**12, 'a') }}",
    "{{ '{:>1000000000000}'.format('a') }}",
    "{{ '{:>{}}'.format('a', 10**12) }}",
    "{{ ('a' * 10**6).replace('a', 'b' * 10**6) }}",
    "{{ ('a' * 10**4)|map('upper')|join('b' * 10**7) }}",
    "{{ ('a' * 10**7).strip('b' * 10**7 + 'a') }}",
    "{{ ('\n' * 10**6)|indent(10**6, blank=true) }}",
    "{{ [[1]]|tojson(indent=10**12) }}",
    "{{ [1]|batch(10**12, 0)|list }}",
    "{% set x = 'a' * 10**6 %}{% for _ in range(10**5) %}{{ x }}{% endfor %}",
    "{% set y %}{% for i in range(10**5) %}{{ 'a' * 10**6 }}{% endfor %}{% endset %}",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    doubling("n.x + n.x"),
    doubling("n.x ~ n.x"),
    doubling("[n.x, n.x]"),
    doubling("dict(a=n.x, b=n.x)"),
    doubling("n.x * n.x", start="3"),
    "{% set r = range(10**5) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
    "{% macro f(n) %}{% if n and (f(n - 1) or f(n - 1)) %}{% endif %}{% endmacro %}{{ f(40) }}",
    "{{ ('a' * 10**7)|select('in', 'b' * 10**7)|list }}",
    "{{ ('a' * 10**6)|wordwrap(1) }}",
    "a" * (2 << 20),
    "{% set a = [0] * 10**6 %}" + "{% if 1 in a %}{% endif %}" * 50,
    # minijinja's compiler would work out the first, and overflow its stack on the second.
    "{{ [0] * 10**8 ~ '' }}",
    "{{ " + "not " * 10**5 + "1 }}",
    # Each of these values is small enough, but they add up.
    repeating("{% set n.x = namespace(x=n.x, y='a' * 10**6) %}"),
    repeating("{% with %}{% macro f() %}{{ a }}{% endmacro %}{% endwith %}"),
    repeating("a" * 10**5),
]

#: Each counts a request for every model in a list of folders, and prints what comes of it.
PYTHON = """
import sys, omnitok
for folder in sys.argv[1:]:
    try:
        print(omnitok.from_pretrained(folder).count_request({"input": "Hi"}))
    except (omnitok.Error, ValueError) as error:
        print(error)
"""
LUA = f"""
vim.opt.runtimepath:prepend([[{ROOT}]])
for _, folder in ipairs(arg) do
  local tok = require("omnitok").from_pretrained(folder)
  io.write(tostring(select(2, pcall(tok.count_request, tok, {{ input = "Hi" }}))), "\\n")
end
"""


@pytest.mark.slow
@pytest.mark.parametrize("front", ["python", "neovim"])
def test_each_ends_in_an_error_under_a_cap_on_memory(tmp_path, front):
    folders = [tmp_path / str(index) for index in range(len(HOSTILE))]
    for folder, source in zip(folders, HOSTILE, strict=True):
        folder.mkdir()
        (folder / "tokenizer.tok.json").write_text(json.dumps(VOCABULARY))
        (folder / "chat_template.jinja").write_text(source)
    (script := tmp_path / "script").write_text(PYTHON if front == "python" else LUA)
    runner = [sys.executable] if front == "python" else [program("nvim"), "--clean", "-l"]
    done = run_capped(*runner, script, *folders)
    assert (done.returncode, done.stderr) == (0, "")
    for source, line in zip(HOSTILE, done.stdout.splitlines(), strict=True):
        assert "the chat template of" in line, source[:80]


@pytest.mark.parametrize(
    "source",
    [
        "{{ messages.__class__.__mro__ }}",
        "{{ raise_exception.__globals__.keys() }}",
        "{{ '{0.__class__.__mro__}'.format(messages) }}",
        "{{ messages.append(1) }}",
    ],
)
def test_python_is_out_of_reach(smol, source):
    with pytest.raises((omnitok.FormatError, ValueError), match=r"may not|not found"):
        render(smol, source)


def test_the_bounds_grow_with_the_chat(smol):
    assert len(smol.apply_chat_template([said("user", "a" * 20_000_000)])) > 20_000_000
    source = (models.chat_templates() / "Qwen-Qwen3-0.6B.jinja").read_text()
    messages = [said("user", "word " * 100), said("assistant", "word " * 100)] * 1000
    assert smol.count_messages(messages, chat_template=source) > 200_000


def test_a_template_that_fails_says_why(smol):
    with pytest.raises(omnitok.FormatError, match="not valid Jinja, at line 2"):
        render(smol, "\n{% if %}")
    with pytest.raises(ValueError, match=r"refuses these messages: 'no \\x1b'"):
        render(smol, "{{ raise_exception('no \x1b') }}")
    with pytest.raises(omnitok.UnsupportedError, match="the tag `include`"):
        render(smol, "{% include 'other.jinja' %}")
