"""`trim_request` drops the oldest whole turns, and no more of them than it must."""

import copy
import json
import random

import pytest

import omnitok
from tests.chat import bodies
from tests.chat.bodies import SHAPES
from tests.chat.chats import call, said


@pytest.fixture(params=["gpt-4o", "claude-sonnet-4-5", "gemini-2.5-flash", "open"])
def tok(request, qwen):
    return qwen if request.param == "open" else omnitok.from_pretrained(request.param)


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_each_budget_keeps_the_most_turns_that_fit(tok, shape):
    body, key = shape(4), SHAPES[shape]
    system = body[key][:1] if shape is bodies.chat else []
    history = body[key][len(system) :]
    shorter = [{**body, key: system + history[start:]} for start in range(0, len(history), 4)]
    totals = [tok.count_request(each).total for each in shorter]
    for index, total in enumerate(totals):
        assert tok.trim_request(body, total) == shorter[index]
        assert (
            index == 0
            or tok.trim_request(json.dumps(body), totals[index - 1] - 1) == shorter[index]
        )
    with pytest.raises(ValueError, match=f"need {totals[-1]} tokens"):
        tok.trim_request(body, totals[-1] - 1)
    assert body == shape(4)


def test_any_history_is_trimmed_as_trying_every_start_would(tok):
    rng = random.Random(0)
    for _ in range(15):
        messages = [said("system", "Be brief.")]
        for _ in range(rng.randrange(2, 14)):
            role = rng.choice(["user", "user", "assistant"])
            messages.append(said(role, "word " * rng.choice([1, 3, 400]), reasoning="a " * 99))
        messages.append(said("user", "Thanks!"))
        starts = [1, *(at for at, it in enumerate(messages) if it["role"] == "user" and at > 1)]
        shorter = [{"messages": [messages[0], *messages[start:]]} for start in starts]
        totals = [tok.count_request(each).total for each in shorter]
        budget = rng.randint(totals[-1], totals[0])
        expected = next(it for it, total in zip(shorter, totals, strict=True) if total <= budget)
        assert tok.trim_request(shorter[0], budget) == expected


@pytest.mark.parametrize(
    "extra",
    [
        "{% if loop.index0 == 1 %}The conversation so far follows below.{% endif %}",
        "{{ 'round ' * loop.index0 }}",
        "{% if loop.length < 9 %}This chat is a short one.{% endif %}",
    ],
)
def test_a_template_whose_turns_do_not_add_up_keeps_the_most_that_fit(smol_with, extra):
    template = "{% for it in messages %}" + extra + "{{ it.content }}\n{% endfor %}"
    tok = omnitok.from_pretrained(smol_with(chat_template=template))
    messages = [said("user", "word " * (60 + index)) for index in range(20)]
    totals = [tok.count_request({"messages": messages[start:]}).total for start in range(20)]
    for budget in [*totals, *(total - 1 for total in totals[:-1])]:
        start = next(start for start, total in enumerate(totals) if total <= budget)
        assert tok.trim_request({"messages": messages}, budget) == {"messages": messages[start:]}


def test_a_call_stays_with_its_result_when_the_user_speaks_between_them(tok):
    messages = [
        said("user", "word " * 100),
        said("assistant", "", tool_calls=[call("a")]),
        said("user", "Hurry up."),
        said("tool", "At 9:04.", tool_call_id="a"),
        said("user", "Thanks!"),
    ]
    total = tok.count_request({"messages": messages}).total
    assert tok.trim_request({"messages": messages}, total - 1) == {"messages": messages[4:]}


def test_the_last_turn_keeps_its_calls(tok):
    body = bodies.anthropic(2)
    del body["messages"][-2:]
    trimmed = tok.trim_request(body, tok.count_request(body).total - 1)
    assert trimmed["messages"] == body["messages"][4:]
    with pytest.raises(ValueError, match="last user turn need"):
        tok.trim_request(trimmed, tok.count_request(trimmed).total - 1)


def test_the_result_is_a_new_body_even_if_nothing_goes(tok):
    body = {"model": "a", "temperature": 0, **bodies.chat()}
    before, trimmed = copy.deepcopy(body), tok.trim_request(body, 10**6)
    assert trimmed == body
    trimmed["messages"].append(said("user", "More"))
    trimmed["model"] = "b"
    assert body == before
    assert tok.trim_request({"input": "Hi"}, 100) == {"input": "Hi"}
    with pytest.raises(ValueError, match="0 or more"):
        tok.trim_request(body, -1)
