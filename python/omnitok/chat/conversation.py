"""A chat as checked, plain data. Every format starts from here, and none sees a caller's object."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from omnitok.chat.copying import Copier, fields_of
from omnitok.errors import UnsupportedError

Message = dict[str, Any]

_REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")

_TEXT_TYPES = ("text", "input_text", "output_text")
_MEDIA_KEYS = ("images", "audio")


class Chat(NamedTuple):
    """Messages have a role and no value that is `None`. Content is text, or a list of parts."""

    messages: list[Message]
    tools: list[dict[str, Any]] | None
    options: dict[str, Any]

    @classmethod
    def read(cls, messages: object, tools: object, options: Mapping[str, object]) -> Self:
        """A copy of what the caller gave, which is never changed."""
        copier = Copier()
        checked = [
            _message(message, f"messages[{index}]")
            for index, message in enumerate(_records(copier, messages, "messages"))
        ]
        if not checked:
            raise ValueError("messages is empty; a chat needs at least one message")
        listed = None if tools is None else list(_records(copier, tools, "tools"))
        return cls(
            checked, listed, {key: copier.copy(value, key) for key, value in options.items()}
        )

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


Render = Callable[[Chat], str]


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
    return next((message[key] for key in _REASONING_KEYS if key in message), None)


def function_of(record: dict[str, Any]) -> dict[str, Any]:
    """The function of a tool or of a call, with or without OpenAI's wrapping."""
    function = record.get("function", record)
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise ValueError(
            'each tool and tool call needs a name: {"type": "function", "function": {"name": ...}}'
        )
    return function


def _records(copier: Copier, value: object, where: str) -> Iterator[dict[str, Any]]:
    for index, item in enumerate(_listed(value, where)):
        place = f"{where}[{index}]"
        if (fields := fields_of(item)) is None:
            raise TypeError(f"{place} must be a dict, not {type(item).__name__}")
        if where == "messages":
            # Refused before its payload is read, which may be any object.
            _refuse_media(fields, place)
        yield copier.copy(fields, place)


def _listed(value: object, where: str) -> Iterable[object]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise TypeError(f"{where} must be a list of dicts, not {type(value).__name__}")
    return value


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
        message["tool_calls"] = list(
            _records(Copier(), message["tool_calls"], f"{where}.tool_calls")
        )
    return message


def _part(part: Any, where: str) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.get("type") == "thinking":
        return dict(part)
    if not isinstance(part.get("text"), str):
        raise ValueError(f'a text part of {where} needs a string as its "text"')
    return {**part, "type": "text"}
