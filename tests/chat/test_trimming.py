"""`trim_request` for each way of counting, and in each front. The core tests its order of cuts."""

import collections
import copy
import json
import random

import pytest
from anthropic.types import TextBlock, ThinkingBlock
from google.genai import types

import omnitok
from devkit.neovim import run_lua
from tests.chat import bodies
from tests.chat.bodies import SHAPES
from tests.chat.chats import call, said


@pytest.fixture(params=["gpt-4o", "claude-sonnet-4-5", "gemini-2.5-flash", "open"])
def tok(request, qwen):
    return qwen if request.param == "open" else omnitok.from_pretrained(request.param)


def keep_end(tok, body, max_tokens):
    return tok.trim_request(body, max_tokens, keep="end")


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_each_budget_keeps_the_most_turns_that_fit(tok, shape):
    body, key = shape(4), SHAPES[shape]
    system = body[key][:1] if shape is bodies.chat else []
    history = body[key][len(system) :]
    shorter = [{**body, key: system + history[start:]} for start in range(0, len(history), 4)]
    totals = [tok.count_request(each).total for each in shorter]
    for index, total in enumerate(totals):
        assert keep_end(tok, body, total) == shorter[index]
        assert (
            index == 0 or keep_end(tok, json.dumps(body), totals[index - 1] - 1) == shorter[index]
        )
    with pytest.raises(ValueError, match=f"need {totals[-1]} tokens"):
        keep_end(tok, body, totals[-1] - 1)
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
        assert keep_end(tok, shorter[0], budget) == expected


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
        assert keep_end(tok, {"messages": messages}, budget) == {"messages": messages[start:]}


def test_a_call_stays_with_its_result_when_the_user_speaks_between_them(tok):
    messages = [
        said("user", "word " * 100),
        said("assistant", "", tool_calls=[call("a")]),
        said("user", "Hurry up."),
        said("tool", "At 9:04.", tool_call_id="a"),
        said("user", "Thanks!"),
    ]
    total = tok.count_request({"messages": messages}).total
    assert keep_end(tok, {"messages": messages}, total - 1) == {"messages": messages[4:]}


def test_the_last_turn_keeps_its_calls(tok):
    body = bodies.anthropic(2)
    del body["messages"][-2:]
    trimmed = keep_end(tok, body, tok.count_request(body).total - 1)
    assert trimmed["messages"] == body["messages"][4:]
    with pytest.raises(ValueError, match="last user turn need"):
        keep_end(tok, trimmed, tok.count_request(trimmed).total - 1)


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
    with pytest.raises(ValueError, match="free_at_least must be 0 or more"):
        tok.trim_request(body, 100, free_at_least=-1)
    with pytest.raises(ValueError, match="keep must be ends or end"):
        tok.trim_request(body, 100, keep="start")


CLEARED = "[Cleared to save space.]"


def step(id, word_count=100):
    calls = [call(id)]
    return [
        said("assistant", "", tool_calls=calls),
        said("tool", "tide " * word_count, tool_call_id=id),
    ]


def loop(call_count):
    steps = (message for index in range(call_count) for message in step(f"call{index:05}"))
    return [said("user", "Repair the tide table."), *steps]


def test_one_long_turn_keeps_its_task_and_its_newest_call(tok):
    messages = loop(8)
    total = tok.count_request({"messages": messages}).total
    kept = tok.trim_request({"messages": collections.deque(messages)}, total - 120)["messages"]
    cleared = {at: {**messages[at], "content": CLEARED} for at in (2, 4)}
    assert kept == [cleared.get(at, message) for at, message in enumerate(messages)]
    assert kept[1] is messages[1] and messages == loop(8)

    least = {"messages": [messages[0], *messages[-2:]]}
    total = tok.count_request(least).total
    assert tok.trim_request({"messages": messages}, total) == least
    with pytest.raises(ValueError, match=f"need {total} tokens"):
        tok.trim_request({"messages": messages}, total - 1)


def test_an_open_models_turns_alternate(smol):
    messages = [said(role, "word " * 30) for role in ["user", "assistant", "user"]]
    total = smol.count_request({"messages": messages}).total
    kept = smol.trim_request({"messages": messages}, total - 1)["messages"]
    assert kept == [
        messages[0],
        said("assistant", "[Earlier messages were left out.]"),
        messages[2],
    ]


@pytest.mark.slow
@pytest.mark.parametrize("keep", ["ends", "end"])
@pytest.mark.parametrize("keeps_trimmed", [False, True])
def test_batches_leave_an_open_models_prefix_alone(qwen, keep, keeps_trimmed):
    rng, history, sent, changes = random.Random(0), loop(0), [], 0
    for index in range(60):
        history += step(f"call{index:05}", rng.randrange(20, 200))
        if keep == "end":
            history += [said("assistant", "Done."), said("user", "Go on.")]
        body = qwen.trim_request({"messages": history}, 3000, keep=keep, free_at_least=1200)
        assert qwen.count_request(body).total <= 3000
        changes, sent = changes + (body["messages"][: len(sent)] != sent), body["messages"]
        history = list(sent) if keeps_trimmed else history
    assert 4 <= changes <= 12


def test_an_sdks_objects_are_changed_in_a_copy_that_the_sdk_takes():
    def turn(text):
        result = types.Part.from_function_response(name="read", response={"text": text})
        return [
            types.ModelContent(types.Part.from_function_call(name="read", args={})),
            types.UserContent(
                [result, types.Part.from_bytes(data=b"tide", mime_type="text/plain")]
            ),
        ]

    contents = [types.UserContent("Go."), *turn("tide " * 99), *turn("tide " * 99)]
    tok = omnitok.from_pretrained("gemini-2.5-flash")
    total = tok.count_request({"contents": contents}).total
    kept = tok.trim_request({"contents": contents}, total - 1)["contents"]
    result, file = types.Content.model_validate(kept[2]).parts
    assert result.function_response.response == {"output": CLEARED}
    assert file is contents[2].parts[1] and contents[2] == turn("tide " * 99)[1]

    thinking = ThinkingBlock(type="thinking", thinking="", signature="A" * 900)
    text = TextBlock(type="text", text="Yes.")
    messages = [
        said("user", "Go."),
        *[said("assistant", [thinking, text]), said("user", "On.")] * 3,
    ]
    tok = omnitok.from_pretrained("claude-opus-5-5", estimate=True)
    body = {"system": "Be brief.", "messages": messages}
    kept = tok.trim_request(body, tok.count_request(body).total - 1)["messages"]
    assert [message["content"] for message in kept[1::2]] == [[text], [text]]


def test_lua_trims_as_python_does_and_keeps_every_value():
    body = {"seed": 2**63 + 1, "stop": None, "metadata": {}, "user": "\ud83d", "messages": loop(8)}
    script = """local tok, text = require("omnitok").from_pretrained("gpt-4o"), ...
        local function trim(body, opts) return tok:trim_request(body, 700, opts) end
        local given, found = vim.json.decode((text:gsub("ud83d", "u0041"))), trim(text)
        assert(found.stop == vim.NIL and vim.json.encode(found.metadata) == "{}")
        assert(trim(given).messages[1] == given.messages[1] and #given.messages == 17)
        return trim(text, { json = true }), tostring(found.seed), found.messages,
          trim(given, { free_at_least = 600 }).messages, tok:count_request(text).groups,
          select(2, pcall(trim, text, { keep = "end" }))"""
    text, seed, messages, batched, groups, error = run_lua(script, json.dumps(body))
    tok = omnitok.from_pretrained("gpt-4o")
    expected = tok.trim_request(body, 700)
    assert json.loads(text) == {**expected, "user": "\ufffd"}
    assert (seed, messages) == (f"{body['seed']}ULL", expected["messages"])
    assert batched == tok.trim_request(body, 700, free_at_least=600)["messages"] != messages
    assert groups == [group._asdict() for group in tok.count_request(body).groups]
    assert "last user turn need" in error
