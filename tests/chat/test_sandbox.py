"""A template reaches no Python object, and takes bounded time and memory."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import omnitok
from devkit import models
from omnitok.chat import sandbox
from tests.chat.chats import QUESTION, said


def render(tok, source):
    return tok.apply_chat_template(QUESTION, chat_template=source)


def doubling(expression, start="'ab'"):
    loop = f"{{% for _ in range(60) %}}{{% set n.x = {expression} %}}{{% endfor %}}"
    return f"{{% set n = namespace(x={start}) %}}{loop}{{{{ n.x }}}}"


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
    with pytest.raises(omnitok.FormatError, match="may not"):
        render(smol, source)


@pytest.mark.parametrize(
    "source",
    [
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
        pytest.param("a" * (2 << 20), id="long"),
    ],
)
def test_memory_is_bounded(smol, source):
    with pytest.raises(omnitok.LimitError, match="chat template"):
        render(smol, source)


@pytest.mark.parametrize(
    "source",
    [
        "{% set r = range(10**5) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
        "{% macro f(n) %}{% if n and (f(n - 1) or f(n - 1)) %}{% endif %}{% endmacro %}{{ f(40) }}",
        "{{ ('a' * 10**7)|select('in', 'b' * 10**7)|list }}",
        "{{ ('a' * 10**6)|wordwrap(1) }}",
        pytest.param("{% set a = [0] * 10**6 %}" + "{% if 1 in a %}{% endif %}" * 50, id="in"),
    ],
)
def test_time_is_bounded(smol, source, monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.05)
    with pytest.raises(omnitok.LimitError, match="seconds"):
        render(smol, source)


@pytest.mark.slow
def test_each_thread_has_its_own_time_and_no_stop_arrives_late(smol, monkeypatch):
    def outcome(size):
        try:
            return (
                render(smol, f"{{% for _ in range({size}) %}}{{{{ 1 }}}}{{% endfor %}}")
                == "1" * size
            )
        except omnitok.LimitError:
            return None

    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.02)
    # Some of these end just as their time does.
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(outcome, [10, *range(2_000, 100_000, 3_000), 10]))
    assert set(outcomes) == {True, None} and outcomes[-1] and not outcomes[-2]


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
    with pytest.raises(ValueError, match=r"fails on these messages.*no loader"):
        render(smol, "{% include 'other.jinja' %}")
