"""The template engine gives the text of transformers' jinja2, or refuses by name.

Each case is one source that sets its own variables, so no conversion of messages takes part.
"""

import itertools

import pytest
from transformers.utils.chat_template_utils import _compile_jinja_template

import omnitok
from devkit import models
from tests.chat.chats import QUESTION, TALK, THOUGHTS, TOOLS, call, said, tool_use

HARD = " \x1c<a href='x'>\"é\" & İß\u0301\u200b\xa0😀\\n\r\n\u2028</think>\x7f\t "
SCHEMA = {
    "type": "object",
    "title": "Trip",
    "properties": {
        "stops": {"type": "array", "description": HARD, "items": {"type": "integer"}},
        "bare": {"type": "array", "description": "It has no items."},
        "items": {"type": "number", "description": "x", "default": 1e-7, "maximum": 1e16},
        "note": {"type": ["string", "null"], "description": "x", "default": None},
        "either": {"description": "x", "anyOf": [{"type": "string"}, {"type": "boolean"}]},
        "who": {
            "type": "object",
            "description": "x",
            "properties": {"Zed": {"type": "boolean"}, "age": {"type": "integer", "enum": [1, 2]}},
        },
    },
    "required": ["stops"],
}
FUNCTION = {"name": "plan", "description": HARD, "parameters": SCHEMA}
HARD_TOOLS = [*TOOLS, {"type": "function", "function": FUNCTION}]
CALLS = [call(a=HARD, b=None, c=True, d=2.0, e={"f": [1.5e300, HARD]}), call("abcdefgh2")]
AGENT = [
    said("system", HARD),
    said("user", HARD),
    said("assistant", HARD, tool_calls=CALLS, reasoning_content=HARD),
    *[said("tool", HARD, tool_call_id=it["id"], name="find_train") for it in CALLS],
    said("assistant", HARD),
]
PARTS = [{**message, "content": [{"type": "text", "text": HARD}]} for message in TALK]
CHATS = [
    {"messages": QUESTION, "add_generation_prompt": True},
    {"messages": TALK, "add_generation_prompt": True, "enable_thinking": False},
    {"messages": THOUGHTS},
    {"messages": PARTS},
    {"messages": tool_use(), "tools": TOOLS, "add_generation_prompt": True},
    {"messages": tool_use(as_text=True), "tools": TOOLS},
    {"messages": QUESTION, "tools": HARD_TOOLS},
    {"messages": AGENT, "tools": TOOLS},
]
DEFAULTS = {"tools": None, "add_generation_prompt": False, "bos_token": "<s>", "eos_token": "</s>"}

VALUES = [
    *["missing", "none", "true", "0", "-7", "3", "2.5", "1e16", "''", "'12'", "' 1_0.5 '"],
    *[repr(HARD), "'a,b,,c'", '"they\'re 1st-rate"', "'<b>'|safe", "[]", "[3, 1, 2]", "(1,)"],
    *["['b', 'A', 'a']", "{}", "{'b': 1, 'A': [none], 'items': 2}", "[{'a': 2}, {'a': 1}]"],
    *["range(3)", "[1, 0]|select", "{'a': 1}.keys()"],
]
OPERATORS = ["+", "-", "*", "/", "//", "%", "~", "==", "!=", "<", ">=", "in", "and"]
SUFFIXES = """
    [0]  [-1]  [9]  ['b']  ['keys']  .items  .title  .pop  .a.b  [none]  [[]]
    [1:]  [:-1]  [::-1]  [-2:9]  [3:0:-2]  [-9::2]  [:-9:-1]
    |abs  |batch(2,0)|list  |capitalize  |center(9)  |default(1)  |d(1,true)  |dictsort
    |dictsort(true,reverse=true)  |e  |first  |float  |forceescape  |format  |indent
    |indent(2,true)  |indent('>',blank=true)  |int  |int(5,16)  |items|list  |join  |join(1,'a')
    |last  |length  |list  |lower  |map('upper')|list  |map(attribute='a',default=0)|list  |max
    |min(attribute='a')  |reject('odd')|list  |replace('a',1)  |replace('',',',2)  |reverse|list
    |round  |round(1,'ceil')  |safe  |select|list  |selectattr('a','gt',1)|list  |sort
    |sort(true)  |sort(attribute='a')  |string  |sum  |sum('a')  |title  |tojson  |tojson(true)
    |tojson(indent=1,sort_keys=true)  |tojson(separators=(',',':'))  |trim  |trim('a1')
    |unique|list  |upper
    .split()  .split(',')  .split(none,1)  .rsplit(',',1)  .rsplit(maxsplit=1)  .splitlines()
    .splitlines(true)  .strip()  .lstrip('ab')  .rstrip()  .title()  .upper()  .partition(',')
    .rpartition('?')  .startswith(('a','1'))  .endswith('c')  .find('😀')  .rfind(',')
    .index('b')  .count(1)  .replace(',','',1)  .join('xy')  .removeprefix('a')  .rjust(5,'0')
    .isdigit()  .isspace()  .get('b')  .get('c',1)  .keys()  .values()|list  .items()  .copy()
""".split()  # noqa: SIM905
TESTS = """boolean callable defined divisibleby(3) escaped even false float integer iterable lower
    mapping none number odd sameas(true) sequence string true undefined upper""".split()  # noqa: SIM905
USES = [
    *[f"(x){suffix}" for suffix in SUFFIXES],
    *[f"x is {test}" for test in TESTS],
    *["x", "not x", "-x", "'%s|%5s' % (x, x)", "'{}|{a}'.format(x, a=x)", "'%(a)s' % {'a': x}"],
    *["dict(x, z=1)", "0 < x < 5", "x ** 2"],
]
PROGRAMS = [
    "a\r\n  {% if 1 %}\rb\n\t{#- c #}\n{%+ endif +%}\n{{ '1\r\n2' }}\n\n",
    r"{{ '\/ \a \v \U0001F600 \d \x41 \101' }}" + "{{ 'a\\\nb' }}",
    "{% raw %}{% generation %}{{ 1 + 1 }}{% endraw %}{% generation %}a{% endgeneration %}",
    "{% macro f(a=1, b=2) %}{{ a }},{{ b }};{% endmacro %}{{ f() ~ f(missing) ~ f(b=missing) }}",
    "{% macro f() %}<{{ caller(1) }}>{% endmacro %}{% call(x) f() %}{{ x }}{% endcall %}",
    "{% set a = 1 %}{% set b | upper %}{% set a = 2 %}x{% endset %}{{ a }}{{ b }}",
    "{% set a = 1 %}{% for i in 'xy' %}{{ a }}{% set a = i %}{{ a }}{% endfor %}{{ a }}",
    "{% set g = [1, 2]|select %}{{ g|list }}{{ g|list }}{{ 1 if []|select }}",
    "{% for a, b in ['xy', 'zw'] if a != 'x' %}{{ loop.length }}{{ b }}{% else %}-{% endfor %}",
    "{% for x in [1, [2, [3]]] recursive %}{{ loop(x) if x is iterable else x }}{% endfor %}",
    "{% for x in 'abc'|map('upper') %}{{ loop.last }}{{ loop.cycle(1, 2) }}{% endfor %}",
    "{% for x in range(9) %}{% if x == 1 %}{% continue %}{% elif x == 3 %}{% break %}{% endif %}"
    "{{ x }}{{ loop.previtem }}{{ loop.nextitem }}{% endfor %}",
    "{% set n = namespace({'a': 1}, b=namespace()) %}{% set n.b = [n] %}{{ n.b[0].a }}{{ n == n }}",
    "{{ dict({'a': 1}, **{'b': 2}) }}{{ '%05.1f %d %%' % (2.25, 3) }}{{ '{:>4}'.format('e') }}",
    "{{ 1 + 2 * 3 ** 2 ~ '' if 0 else -2 * 3 + 1 }}{{ 1 is odd + 1 }}{{ 0.00001 ~ [1e22] }}",
]


def setting(variables, source):
    return "".join(f"{{% set {name} = {value} %}}" for name, value in variables.items()) + source


def in_jinja2(source, **variables):
    """Return the text, or None for an error."""
    try:
        return _compile_jinja_template(source).render(**variables)
    except Exception:
        return None


def ours(tok, source):
    try:
        return tok.apply_chat_template(QUESTION, chat_template=source)
    except (ValueError, omnitok.Error):
        return None


@pytest.mark.slow
@pytest.mark.parametrize("folder", [models.chat_templates, models.trl_templates])
def test_real_templates_render_or_fail_as_in_jinja2(smol, folder):
    paths, rendered = sorted(folder().glob("*.jinja")), set()
    for path, chat in itertools.product(paths, CHATS):
        # The empty output keeps the template's first line from following our last tag.
        source, variables = '{{ "" }}' + path.read_text(), DEFAULTS | chat
        expected = in_jinja2(source, **variables)
        literals = {name: repr(value) for name, value in variables.items()}
        assert ours(smol, setting(literals, source)) == expected, (path.name, CHATS.index(chat))
        rendered |= {path} if expected else set()
    # jinja2 itself fails on a few, which need variables of their own.
    assert len(rendered) > 0.9 * len(paths) > 70


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize("source", PROGRAMS)
def test_statements_run_as_in_jinja2(smol, source):
    assert ours(smol, source) == _compile_jinja_template(source).render()


@pytest.mark.slow
def test_an_expression_has_pythons_value_or_is_refused(smol):
    pairs = itertools.product(VALUES, OPERATORS, VALUES)
    sources = [
        *[setting({"x": x}, f"{{{{ [{use}] }}}}") for x, use in itertools.product(VALUES, USES)],
        *[f"{{{{ [({x}) {op} ({y})] }}}}" for x, op, y in itertools.islice(pairs, 0, None, 7)],
    ]
    same, refused = 0, 0
    for source in sources:
        expected = in_jinja2(source)
        # Python prints a method or a generator with its address, and a sliced range as a range.
        if expected is not None and " at 0x" not in expected and "range(" not in expected:
            found = ours(smol, source)
            assert found in (expected, None), source
            same, refused = same + (found is not None), refused + (found is None)
    assert same > 50 * refused
