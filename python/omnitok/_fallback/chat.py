"""Handles chats without the extension. It takes only plain text, and refuses anything else.

An open model's template runs in jinja2's own sandbox, as it does in transformers. That sandbox
keeps a template away from Python's objects, and does not limit its time or its memory.
"""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NoReturn

from omnitok.errors import FormatError, UnsupportedError

#: The messages, the tools, `parse_special` and the template's options.
Chat = tuple[Iterable[object], Iterable[object] | None, bool, dict[str, Any]]

_ROLES = ("system", "user", "assistant")
_CONTINUE_HERE = "OMNITOK_CONTINUE_HERE "
#: The OpenAI models that open a reply in two tokens, and those that add two to each earlier reply.
_REASONING_MODEL = re.compile(r"(^|[/:])(o\d|gpt-[5-9])", re.IGNORECASE)
_CHANNEL_MODEL = re.compile(r"(^|[/:])gpt-[5-9]", re.IGNORECASE)


class FallbackChats:
    """Has the methods of the extension's `Chats`. `model` is an `omnitok.chat.model.Model`."""

    def __init__(self, model: Any, backend: Any) -> None:
        self._model, self._backend = model, backend

    def count_request(self, body: object, skip_unknown: bool) -> NoReturn:
        _refuse("count_request")

    def trim_request(self, body: object, *options: object, **named: object) -> NoReturn:
        _refuse("trim_request")

    def encode_chat(self, chat: Chat) -> NoReturn:
        _refuse("encode_chat")

    def count_messages(self, chat: Chat) -> int:
        messages, tools, parse_special, options = chat
        options = {"add_generation_prompt": not options.get("continue_final_message"), **options}
        is_openai = self._model.info.encoding in ("o200k_base", "cl100k_base")
        if not is_openai or options.get("chat_template") is not None:
            if tools:
                _refuse("counting tools")
            return len(self.prompt_ids((messages, None, parse_special, options)))
        if tools:
            _refuse("counting tools for a hosted model")
        if unknown := options.keys() - {"add_generation_prompt", "chat_template"}:
            raise TypeError(f"{self._model.name!r} has no chat template to take {min(unknown)!r}")
        reply_start = 2 if _REASONING_MODEL.search(self._model.name) else 3
        channel = 2 if _CHANNEL_MODEL.search(self._model.name) else 0
        total = reply_start if options["add_generation_prompt"] else 0
        for message in _plain(messages, (*_ROLES, "developer")):
            texts = [message["content"], f":{message['name']}" if "name" in message else ""]
            total += 4 + (channel if message["role"] == "assistant" else 0)
            total += sum(self._backend.count(text, parse_special, False) for text in texts)
        return total

    def prompt_ids(self, chat: Chat) -> list[int]:
        messages, tools, parse_special, options = chat
        messages, tools = _plain(messages, _ROLES), None if tools is None else list(tools)
        prompt = self.prompt_text((messages, tools, parse_special, options))
        if not parse_special:
            given = [v for k, v in options.items() if not k.endswith(("_token", "chat_template"))]
            typed = "".join(it["content"].strip() for it in messages) + str(
                [messages, tools, given]
            )
            vocab = self._backend.vocab
            tags = (
                it for it in vocab.added if it.startswith(("<", "[", "｜")) and "think" not in it
            )
            for token in (*vocab.special, *tags):
                if token in typed:
                    _refuse(f"encoding a message that holds {token!r} as ordinary text")
        ids: list[int] = self._backend.encode(prompt, True, False)[0]
        return ids

    def prompt_text(self, chat: Chat) -> str:
        given, tools, _, options = chat
        model, messages, options = self._model, _plain(given, _ROLES), dict(options)
        asked = options.pop("chat_template", None)
        if asked is None and model.info.mode != "hf":
            _refuse(f"the chat format of the mode {model.info.mode!r}")
        if (source := model.template(asked, has_tools=tools is not None)) is None:
            if model.info.encoding == "o200k_harmony":
                _refuse("the chat format of gpt-oss")
            raise UnsupportedError(f"{model.name!r} has no chat template; pass a chat_template")
        tools = None if tools is None else list(tools)
        if not all(isinstance(tool, dict) and "function" in tool for tool in tools or ()):
            _refuse("a tool that is not in the shape of Chat Completions")
        if is_continued := options.pop("continue_final_message", False):
            messages[-1]["content"] += _CONTINUE_HERE
        variables = {"documents": None, **model.tokens, **options, "tools": tools}
        prompt = _render(source, {**variables, "messages": messages}, model.name)
        # Some templates read only a list of parts, and would print nothing for a text.
        word = re.search(r"[A-Za-z]+", messages[-1]["content"].rpartition("</think>")[2])
        if word and word[0].lower() not in prompt.lower() and "content" in source:
            _refuse("a template that does not take a message as text")
        if not is_continued:
            return prompt
        kept, _, rest = prompt.rpartition(_CONTINUE_HERE.strip())
        return kept if rest.startswith(" ") else kept.rstrip()


def _plain(messages: Iterable[object], roles: tuple[str, ...]) -> list[dict[str, str]]:
    """Copy the messages, each of which must be a role, a text and perhaps a name."""
    if isinstance(messages, str | bytes | Mapping):
        raise TypeError(f"messages must be a list of dicts, not {type(messages).__name__}")
    copies = []
    for index, message in enumerate(messages):
        fields = message.items() if isinstance(message, Mapping) else ()
        copy = {key: value for key, value in fields if value is not None}
        is_text = all(isinstance(value, str) for value in copy.values())
        if (
            not is_text
            or copy.keys() - {"name"} != {"role", "content"}
            or copy["role"] not in roles
        ):
            _refuse(f"messages[{index}], which is not a dict of plain text from one of {roles},")
        copies.append(copy)
    if not copies:
        raise ValueError("messages is empty; a chat needs at least one message")
    return copies


def _refuse(what: str) -> NoReturn:
    raise UnsupportedError(
        f"{what} needs omnitok's native extension; install omnitok where Rust is available"
    )


def _render(source: str, variables: dict[str, Any], model: str) -> str:
    from jinja2.exceptions import SecurityError, TemplateSyntaxError

    try:
        return str(_compile(source).render(variables))
    except (TemplateSyntaxError, SecurityError) as error:
        raise FormatError(f"the chat template of {model!r} cannot be run: {error}") from None
    except Exception as error:  # A template is a program, and can fail in any way.
        message = f"the chat template of {model!r} fails on these messages: {error!r}"
        raise ValueError(message) from error


@functools.lru_cache(maxsize=32)
def _compile(source: str) -> Any:
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    def refuse(message: str) -> NoReturn:
        raise ValueError(message)

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False)
    environment.globals.update(
        raise_exception=refuse, strftime_now=lambda format: datetime.now().strftime(format)
    )
    # transformers' `generation` block changes no text, and neither does a `with` block.
    return environment.from_string(re.sub(r"(\{%[-+]?\s*(?:end)?)generation\b", r"\1with", source))
