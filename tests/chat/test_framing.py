"""OpenAI's framing on every backend, and what every format refuses."""

import copy

import pytest
import tiktoken

import omnitok
from tests.chat.chats import QUESTION, TALK, TOOLS, said, tool_use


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


@pytest.mark.parametrize("backend", ["tiktoken", "python"])
def test_every_backend_counts_tools_by_the_same_rules(backend):
    native, other = (omnitok.from_pretrained("gpt-5", backend=it) for it in ("native", backend))
    body = {"messages": tool_use(), "tools": TOOLS}
    assert other.count_messages(**body) == native.count_messages(**body) > 135
    assert other.count_request(body) == native.count_request(body)


def test_special_text_is_text(tok):
    messages = [said("user", "<|endoftext|>")]
    assert tok.count_messages(messages) == 7 + size("gpt-4o", "<|endoftext|>")
    assert tok.count_messages(messages, parse_special=True) == 7 + 1


def test_models_whose_format_is_unknown_say_so(tok):
    with pytest.raises(omnitok.UnsupportedError, match="count_messages"):
        tok.apply_chat_template(QUESTION)
    with pytest.raises(omnitok.UnsupportedError, match="chat_template"):
        omnitok.from_pretrained("gpt2").count_messages(QUESTION)
    with pytest.raises(TypeError, match="'tool'"):
        tok.count_messages(QUESTION, tool=TOOLS)


def test_the_messages_are_left_as_they_were(tok, qwen):
    messages = [*TALK, *tool_use(), said("assistant", ["<|im_end|>"], reasoning="r", name=None)]
    before = copy.deepcopy(messages)
    assert tok.count_messages(messages) and qwen.count_messages(messages)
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
