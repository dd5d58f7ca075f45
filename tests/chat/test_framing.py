"""The cookbook's framing on the fallback backends, and what every format refuses."""

import copy

import pytest
import tiktoken

import omnitok
from tests.chat.chats import FUNCTION, QUESTION, TALK, TOOLS, said, tool_use


@pytest.fixture
def tok():
    return omnitok.from_pretrained("gpt-4o")


def size(model, *texts):
    return sum(len(tiktoken.encoding_for_model(model).encode_ordinary(text)) for text in texts)


@pytest.mark.parametrize("backend", ["native", "tiktoken", "python"])
def test_messages_cost_their_values_and_their_frames(backend):
    tok = omnitok.from_pretrained("gpt-4o", backend=backend)
    messages = [said("system", "Be brief."), said("user", "Hello!", name="guest")]
    texts = size("gpt-4o", "system", "Be brief.", "user", "Hello!", "guest")
    assert tok.count_messages(messages) == texts + 2 * 3 + 1 + 3
    assert tok.count_messages(messages, add_generation_prompt=False) == texts + 2 * 3 + 1


@pytest.mark.parametrize(("model", "per_function"), [("gpt-4o", 7), ("gpt-4", 10)])
def test_tools_cost_their_descriptions_and_their_frames(model, per_function):
    tok = omnitok.from_pretrained(model, backend="tiktoken")
    texts = size(
        model,
        "find_train:Find the next train <today>",
        "city:string:Where to go, such as Zürich",
        *["seat:string:The class of seat", "first", "second"],
    )
    expected = tok.count_messages(QUESTION) + texts + per_function + 3 + 2 * 3 + (-3 + 2 * 3) + 12
    assert tok.count_messages(QUESTION, tools=TOOLS) == expected
    assert tok.count_messages(QUESTION, tools=[FUNCTION]) == expected
    assert tok.count_messages(QUESTION, tools=[]) == tok.count_messages(QUESTION)


def test_calls_and_nested_parameters_are_not_free():
    tok = omnitok.from_pretrained("gpt-4o", backend="tiktoken")

    def with_inner(description):
        inner = {"properties": {"x": {"description": description}}}
        parameters = {"properties": {"list": {"type": "array", "items": inner}}}
        return tok.count_messages(QUESTION, tools=[{"name": "f", "parameters": parameters}])

    assert with_inner("a" + " word" * 50) == with_inner("a") + 50
    question, call, _ = tool_use(as_text=True)
    arguments = call["tool_calls"][0]["function"]["arguments"]
    cost = tok.count_messages([question, call]) - tok.count_messages(QUESTION)
    assert cost == 2 * 3 + size("gpt-4o", "assistant", "find_train", arguments)


def test_special_text_is_text(tok):
    messages = [said("user", "<|endoftext|>")]
    assert tok.count_messages(messages) == 7 + size("gpt-4o", "<|endoftext|>")
    assert tok.count_messages(messages, parse_special=True) == 7 + 1


def test_models_whose_format_is_unknown_say_so(tok):
    with pytest.raises(omnitok.UnsupportedError, match="count_messages"):
        tok.apply_chat_template(QUESTION)
    for name in ("gpt2", "gpt-oss-20b"):
        with pytest.raises(omnitok.UnsupportedError, match="chat_template"):
            omnitok.from_pretrained(name).count_messages(QUESTION)
    with pytest.raises(TypeError, match="'tool'"):
        tok.count_messages(QUESTION, tool=TOOLS)


def test_the_messages_are_left_as_they_were(tok, smol):
    messages = [*TALK, *tool_use(), said("assistant", ["<|im_end|>"], reasoning="r", name=None)]
    before = copy.deepcopy(messages)
    assert tok.count_messages(messages) and smol.count_messages(messages)
    assert messages == before


def looped():
    message = said("user", "a")
    message["self"] = message
    return [message]


@pytest.mark.parametrize(
    ("messages", "error", "reason"),
    [
        ([said("user", [{"type": "image_url"}])], omnitok.UnsupportedError, "'image_url'"),
        ([said("user", [{"type": "image", "image": object()}])], omnitok.UnsupportedError, "image"),
        ([said("user", [{"type": "input_audio"}])], omnitok.UnsupportedError, "cannot be counted"),
        ([said("user", "a", images=["b"])], omnitok.UnsupportedError, r"messages\[0\].*images"),
        ([said("user", [{"type": "text"}])], ValueError, '"text"'),
        ([said("user", 3)], TypeError, "content"),
        ([said("user", object())], TypeError, "cannot be counted"),
        ([said("assistant", "", tool_calls="f")], TypeError, "tool_calls"),
        ([{"content": "a"}], ValueError, "role"),
        (["a"], TypeError, r"messages\[0\] must be (a dict|an object)"),
        ("a", TypeError, "list of dicts"),
        (said("user", "a"), TypeError, "list of dicts"),
        ([], ValueError, "empty"),
        (looped(), omnitok.LimitError, "contains itself"),
    ],
)
def test_what_cannot_be_counted_is_an_error_that_says_so(tok, smol, messages, error, reason):
    for tokenizer in (tok, smol):
        with pytest.raises(error, match=reason):
            tokenizer.count_messages(messages)
