"""With no extension, chats of plain text give the core's answer, and the rest is refused."""

import pytest

import omnitok
from devkit import models
from omnitok._fallback.chat import FallbackChats
from tests.chat.chats import QUESTION, TALK, TOOLS, said, tool_use


def fallback(name):
    """The tokenizer as it would be in a package that was built without Rust."""
    loaded = omnitok.from_pretrained(name, backend="python")
    tok = omnitok.Tokenizer(loaded._reference, loaded.backend, loaded._backend)
    tok._connected = FallbackChats(tok._chat_model, tok._backend)
    return tok


@pytest.mark.parametrize("name", ["gpt-4", "gpt-4o", "o3", "o4-mini", "gpt-5", "openai/gpt-5.2"])
def test_openais_rule_for_text_is_the_cores(name):
    messages = [*TALK, said("user", "<|endoftext|>", name="guest_1"), said("assistant", "")]
    for options in ({}, {"add_generation_prompt": False}):
        expected = omnitok.from_pretrained(name).count_messages(messages, **options)
        assert fallback(name).count_messages(messages, **options) == expected


@pytest.mark.parametrize(
    "template", [None, "Qwen-Qwen3-0.6B", "HuggingFaceTB-SmolLM3-3B", "GLM-4.6"]
)
def test_a_template_gives_the_cores_prompt(smol, template):
    tok = fallback(models.hub(models.SMOLLM2))
    source = template and (models.chat_templates() / f"{template}.jinja").read_text()
    for messages, options in [
        (TALK, {"add_generation_prompt": True, "tokenize": True}),
        (TALK[:3], {"continue_final_message": True}),
        (QUESTION, {"tools": TOOLS}),
    ]:
        expected = smol.apply_chat_template(messages, chat_template=source, **options)
        assert tok.apply_chat_template(messages, chat_template=source, **options) == expected
    assert tok.count_messages(TALK) == smol.count_messages(TALK)


def test_what_could_come_out_wrong_is_refused_by_name():
    hosted, open_model = fallback("gpt-4o"), fallback(models.hub(models.SMOLLM2))
    parts = "{% for part in messages[0].content %}{{ part.text }}{% endfor %}"
    for words, call in {
        "tools for a hosted model": lambda: hosted.count_messages(QUESTION, tools=TOOLS),
        r"messages\[1\]": lambda: hosted.count_messages(tool_use()),
        "count_request": lambda: hosted.count_request({"messages": QUESTION}),
        "im_end": lambda: open_model.count_messages([said("user", "<|im_end|>")]),
        "as text": lambda: open_model.count_messages(QUESTION, chat_template=parts),
        "encode_chat": lambda: open_model.encode_chat(TALK),
    }.items():
        with pytest.raises(omnitok.UnsupportedError, match=f"{words}.*native extension"):
            call()
