"""Chats: the prompt that a model sees for a list of messages, and its size."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from omnitok.chat import deepseek, framing, grok, mistral
from omnitok.chat.control_tokens import control_tokens_of, encode_prompt
from omnitok.chat.conversation import Chat, Render
from omnitok.chat.model import Model, Tokenizer
from omnitok.errors import UnsupportedError


def count_messages(
    tok: Tokenizer,
    messages: Iterable[object],
    *,
    tools: Iterable[object] | None = None,
    parse_special: bool = False,
    **template_options: Any,
) -> int:
    """The number of tokens in the prompt, the opening of the reply included."""
    encoding = Model.of(tok).info.encoding
    if encoding in framing.ENCODINGS and template_options.get("chat_template") is None:
        template_options.pop("chat_template", None)
        chat = Chat.read(messages, tools, template_options)
        return framing.count(tok, encoding, chat, parse_special)
    opens_reply = not template_options.get("continue_final_message")
    options = {"add_generation_prompt": opens_reply, **template_options}
    return len(
        apply_chat_template(
            tok, messages, tools=tools, tokenize=True, parse_special=parse_special, **options
        )
    )


def apply_chat_template(
    tok: Tokenizer,
    messages: Iterable[object],
    *,
    tools: Iterable[object] | None = None,
    tokenize: bool = False,
    add_generation_prompt: bool = False,
    parse_special: bool = False,
    **template_options: Any,
) -> str | list[int]:
    """The prompt, as text or as ids.

    `chat_template` replaces the model's template. Other options are the template's variables.
    """
    model = Model.of(tok)
    asked = template_options.pop("chat_template", None)
    options = {**template_options, "add_generation_prompt": add_generation_prompt}
    chat = Chat.read(messages, tools, options)
    if model.info.mode == "mistral":
        if asked is not None:
            raise ValueError("the mode 'mistral' takes no chat_template; load with mode='hf'")
        ids, text = mistral.assemble(tok, model, chat, parse_special)
        return ids if tokenize else text()

    render: Render
    source = None
    if model.info.mode == "deepseek_v32" and asked is None:
        chat, render = deepseek.prepare(model, chat)
    elif (source := model.template(asked, has_tools=chat.tools is not None)) is not None:
        from omnitok.chat import template

        chat, render = template.prepare(model, source, chat)
    elif model.info.mode == "grok2":
        render = grok.render
    elif model.info.encoding in framing.ENCODINGS:
        raise UnsupportedError(
            f"the chat format of {model.name!r} is not published; count_messages gives its size"
        )
    else:
        raise UnsupportedError(
            f"{model.name!r} has no chat template here; load the files of a chat model, or pass "
            "a template as chat_template"
        )
    if not tokenize:
        return render(chat)
    if parse_special:
        return tok.encode(render(chat)).tokens
    return encode_prompt(tok, control_tokens_of(tok, source or ""), chat, render)
