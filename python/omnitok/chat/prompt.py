"""Makes an open model's prompt, in whichever format the model has."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from omnitok.chat import deepseek, framing, grok, mistral
from omnitok.chat.control_tokens import control_tokens_of, encode_prompt
from omnitok.chat.conversation import Chat, Render
from omnitok.chat.model import Model, Tokenizer
from omnitok.errors import UnsupportedError

#: These are ours, so it is no mistake to pass them to a format that does not read them.
_OWN_OPTIONS = ("add_generation_prompt", "chat_template", "continue_final_message")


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
    Model.of(tok)  # A backend with no chats says so before the messages are checked.
    options = {**template_options, "add_generation_prompt": add_generation_prompt}
    chat = Chat.read(messages, tools, options)
    return (ids if tokenize else text)(tok, chat, parse_special)


def text(tok: Tokenizer, chat: Chat, parse_special: bool, warns: bool = True) -> str:
    if Model.of(tok).info.mode == "mistral":
        return mistral.decode(tok, ids(tok, chat, parse_special, warns))
    chat, render, _ = _prepare(tok, chat, warns)
    return render(chat)


def ids(tok: Tokenizer, chat: Chat, parse_special: bool, warns: bool = True) -> list[int]:
    if (model := Model.of(tok)).info.mode == "mistral":
        if chat.options.get("chat_template") is not None:
            raise ValueError("the mode 'mistral' takes no chat_template; load with mode='hf'")
        if warns:
            _warn_of_unread(model, chat, mistral.OPTIONS)
        return mistral.assemble(tok, model, chat, parse_special)
    chat, render, source = _prepare(tok, chat, warns)
    if parse_special:
        return tok.encode(render(chat)).tokens
    return encode_prompt(tok, control_tokens_of(tok, source), chat, render)


def shows_tools(tok: Tokenizer, chat: Chat) -> bool:
    """Whether the prompt is any different for the chat's tools."""
    return text(tok, chat, True, False) != text(tok, chat._replace(tools=None), True, False)


class _Prepared(NamedTuple):
    chat: Chat
    """In the shape that the format reads."""
    render: Render
    source: str = ""
    """The template, if the format is one."""


def _prepare(tok: Tokenizer, chat: Chat, warns: bool) -> _Prepared:
    model, options = Model.of(tok), dict(chat.options)
    asked = options.pop("chat_template", None)
    chat = chat._replace(options=options)
    read: Collection[str]
    if model.info.mode == "deepseek_v32" and asked is None:
        prepared, read = _Prepared(*deepseek.prepare(model, chat)), deepseek.OPTIONS
    elif (source := model.template(asked, has_tools=chat.tools is not None)) is not None:
        from omnitok.chat import sandbox, template

        prepared = _Prepared(*template.prepare(model, source, chat), source)
        read = sandbox.names_read(source, model.name)
    elif model.info.mode == "grok2":
        prepared, read = _Prepared(chat, grok.render), ()
    elif model.info.encoding in framing.ENCODINGS or getattr(model.info, "bills_requests", False):
        raise UnsupportedError(
            f"the chat format of {model.name!r} is not published; count_messages gives its size"
        )
    else:
        raise UnsupportedError(
            f"{model.name!r} has no chat template here; load the files of a chat model, or pass "
            "a template as chat_template"
        )
    if warns:
        _warn_of_unread(model, chat, read)
    return prepared


def _warn_of_unread(model: Model, chat: Chat, read: Collection[str]) -> None:
    for name, value in chat.options.items():
        if value is not None and name not in read and name not in _OWN_OPTIONS:
            message = f"the chat template of {model.name!r} never reads {name!r}, so it is ignored"
            warnings.warn(message, stacklevel=_frames_to_caller())


def _frames_to_caller() -> int:
    frame, count = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("omnitok."):
        frame, count = frame.f_back, count + 1
    return count
