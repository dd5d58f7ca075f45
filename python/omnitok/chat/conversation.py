"""A chat as checked, plain data. Every format starts from here, and none sees a caller's object."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self

from omnitok.errors import LimitError, UnsupportedError

Message = dict[str, Any]

REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")

_TEXT_TYPES = ("text", "input_text", "output_text")
_MEDIA_KEYS = ("images", "audio")
_MAX_DEPTH = 100


class Chat(NamedTuple):
    """Messages have a role and no value that is `None`. Content is text, or a list of parts."""

    messages: list[Message]
    tools: list[dict[str, Any]] | None
    options: dict[str, Any]

    @classmethod
    def read(cls, messages: object, tools: object, options: Mapping[str, object]) -> Self:
        """A copy of what the caller gave, which is never changed."""
        checked = [
            _message(message, f"messages[{index}]")
            for index, message in enumerate(_records(messages, "messages"))
        ]
        if not checked:
            raise ValueError("messages is empty; a chat needs at least one message")
        listed = None if tools is None else _records(tools, "tools")
        return cls(checked, listed, {key: _plain(value, key) for key, value in options.items()})

    def map_text(self, change: Callable[[str], str]) -> Self:
        """The chat with each of its strings changed, keys included."""

        def walk(value: Any) -> Any:
            if isinstance(value, dict):
                return {walk(key): walk(item) for key, item in value.items()}
            if isinstance(value, list):
                return [walk(item) for item in value]
            return change(value) if isinstance(value, str) else value

        # An option such as `bos_token` speaks for the template, not for a user.
        options = {k: v if k.endswith("_token") else walk(v) for k, v in self.options.items()}
        return type(self)(walk(self.messages), walk(self.tools), options)

    def without_parts(self) -> Self:
        """The chat with each list of parts made one text, a line for each."""
        messages = [
            {**message, "content": "\n".join(texts_of(message))}
            if "content" in message
            else message
            for message in self.messages
        ]
        return self._replace(messages=messages)


def texts_of(message: Message) -> list[str]:
    """A message's content, for a format that knows only text."""
    content = message.get("content", [])
    if isinstance(content, str):
        return [content]
    if any(part["type"] != "text" for part in content):
        raise UnsupportedError(
            "this model's chat format has no thinking parts; move their text to reasoning_content"
        )
    return [part["text"] for part in content]


def reasoning_of(message: Message) -> Any:
    """A message's reasoning under any of its names, or `None`."""
    return next((message[key] for key in REASONING_KEYS if key in message), None)


def function_of(record: dict[str, Any]) -> dict[str, Any]:
    """The function of a tool or of a call, with or without OpenAI's wrapping."""
    function = record.get("function", record)
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise ValueError(
            'each tool and tool call needs a name: {"type": "function", "function": {"name": ...}}'
        )
    return function


def _records(value: object, where: str) -> list[dict[str, Any]]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise TypeError(f"{where} must be a list of dicts, not {type(value).__name__}")
    records = []
    for index, item in enumerate(value):
        if not isinstance(record := _plain(item, f"{where}[{index}]"), dict):
            raise TypeError(f"{where}[{index}] must be a dict, not {type(item).__name__}")
        records.append(record)
    return records


def _plain(value: Any, where: str, depth: int = 0) -> Any:
    if depth > _MAX_DEPTH:
        raise LimitError(f"{where} is nested more than {_MAX_DEPTH} deep, or contains itself")
    if value is None or type(value) in (bool, int, float):
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, list | tuple):
        return [_plain(item, where, depth + 1) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif callable(getattr(value, "model_dump", None)):
        value = value.model_dump()
    if not isinstance(value, Mapping):
        raise TypeError(
            f"{where} holds a {type(value).__name__}, which cannot be counted; "
            "give text, or data that JSON can hold"
        )
    # Refused before its payload is read, which may be any object.
    if where.startswith("messages") and depth == 0:
        _refuse_media(value, where)
    return {_plain(key, where): _plain(item, where, depth + 1) for key, item in value.items()}


def _refuse_media(message: Mapping[str, Any], where: str) -> None:
    kinds: list[object] = [key for key in _MEDIA_KEYS if message.get(key)]
    parts = message.get("content")
    for part in parts if isinstance(parts, list | tuple) else ():
        if not isinstance(part, str | bytes):
            kinds.append(part.get("type") if isinstance(part, Mapping) else _kind_of(part))
    for kind in kinds:
        if kind not in (*_TEXT_TYPES, "thinking"):
            raise UnsupportedError(
                f"{where} has content of type {kind!r}, which cannot be counted: only text can; "
                "take it out, and add what the provider charges for it"
            )


def _kind_of(part: object) -> object:
    return getattr(part, "type", type(part).__name__)


def _message(record: dict[str, Any], where: str) -> Message:
    message = {key: value for key, value in record.items() if value is not None}
    if not isinstance(message.get("role"), str):
        raise ValueError(f'{where} needs a "role", such as "user"')
    content = message.get("content", "")
    if isinstance(content, list):
        message["content"] = [_part(part, where) for part in content]
    elif not isinstance(content, str):
        kind = type(content).__name__
        raise TypeError(f"the content of {where} must be text or a list of parts, not {kind}")
    if "tool_calls" in message:
        message["tool_calls"] = _records(message["tool_calls"], f"the tool_calls of {where}")
    return message


def _part(part: Any, where: str) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.get("type") == "thinking":
        return dict(part)
    if not isinstance(part.get("text"), str):
        raise ValueError(f'a text part of {where} needs a string as its "text"')
    return {**part, "type": "text"}
