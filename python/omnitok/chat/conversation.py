"""A chat as checked, plain data. Every format starts from here, and none sees a caller's object."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from omnitok.chat.body import native_copy
from omnitok.chat.copying import Copier, fields_of
from omnitok.errors import UnsupportedError

Message = dict[str, Any]
Tools = list[dict[str, Any]] | None

_REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")

_TEXT_TYPES = ("text", "input_text", "output_text")
_MEDIA_KEYS = ("images", "audio")
_RESULT_ROLES = ("tool", "function", "ipython")

#: What only Anthropic and Gemini write, as a part's type and as a tool's key.
_FOREIGN_TYPES = ("tool_use", "tool_result", "document")
_FOREIGN_TOOL_KEYS = ("input_schema", "function_declarations", "functionDeclarations")


class Chat(NamedTuple):
    """Messages have a role and no value that is `None`.

    Content is text or a list of parts, and in a tool's result it may be any data.
    """

    messages: list[Message]
    tools: Tools
    options: dict[str, Any]

    @classmethod
    def read(cls, messages: object, tools: object, options: Mapping[str, object]) -> Self:
        """A copy of what the caller gave, which is never changed."""
        copier = Copier()
        records, copied_tools = _in_openai_shape(
            list(_records(copier, messages, "messages")),
            None if tools is None else list(_records(copier, tools, "tools")),
        )
        checked = [_message(record, f"messages[{index}]") for index, record in enumerate(records)]
        if not checked:
            raise ValueError("messages is empty; a chat needs at least one message")
        # A template has limits of its own.
        options = {k: v if k == "chat_template" else copier.copy(v, k) for k, v in options.items()}
        return cls(checked, copied_tools, options)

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


def has_parts(message: Mapping[str, Any]) -> bool:
    """Whether a message's content is a list of parts, and not text or a function's own data."""
    if not isinstance(content := message.get("content"), list | tuple):
        return False
    return message.get("role") not in _RESULT_ROLES or all(
        isinstance(part, str | bytes) or _kind_of(part) is not None for part in content
    )


def texts_of(message: Message) -> list[str]:
    """A message's content, for a format that knows only text."""
    content = message.get("content", [])
    if isinstance(content, str):
        return [content]
    if not has_parts({**message, "content": content}):
        return [json.dumps(content, ensure_ascii=False)]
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


def _in_openai_shape(messages: list[Message], tools: Tools) -> tuple[list[Message], Tools]:
    """Has the core convert what is in Anthropic's or Gemini's words, which a format would drop."""
    has_foreign_message = any(
        "parts" in message or any(_kind_of(part) in _FOREIGN_TYPES for part in _parts_of(message))
        for message in messages
    )
    has_foreign_tool = any(tool.get(key) for tool in tools or () for key in _FOREIGN_TOOL_KEYS)
    if not has_foreign_message and not has_foreign_tool:
        return messages, tools
    # Where only the tools are foreign, the messages keep the keys that just their template knows.
    sent = messages if has_foreign_message else [{"role": "user", "content": ""}]
    converted, _ = native_copy({"messages": sent, "tools": tools}).for_template(False)
    if converted is None:
        return messages, tools
    body = json.loads(converted)
    return body["messages"] if has_foreign_message else messages, body.get("tools")


def _parts_of(message: Mapping[str, Any]) -> Iterable[Any]:
    return message["content"] if has_parts(message) else ()


def _records(copier: Copier, value: object, where: str) -> Iterator[dict[str, Any]]:
    for index, item in enumerate(listed(value, where)):
        place = f"{where}[{index}]"
        if (fields := fields_of(item)) is None:
            raise TypeError(f"{place} must be a dict, not {type(item).__name__}")
        if where == "messages":
            # Refused before its payload is read, which may be any object.
            _refuse_media(fields, place)
        yield copier.copy(fields, place)


def listed(value: object, where: str) -> Iterable[object]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise TypeError(f"{where} must be a list of dicts, not {type(value).__name__}")
    return value


def _refuse_media(message: Mapping[str, Any], where: str) -> None:
    kinds: list[object] = [key for key in _MEDIA_KEYS if message.get(key)]
    kinds += [_kind_of(part) for part in _parts_of(message) if not isinstance(part, str | bytes)]
    for kind in kinds:
        if kind not in (*_TEXT_TYPES, *_FOREIGN_TYPES, "thinking"):
            raise UnsupportedError(
                f"{where} has content of type {kind!r}, which cannot be counted: only text can; "
                "take it out, and add what the provider charges for it"
            )


def _kind_of(part: object) -> object:
    return part.get("type") if isinstance(part, Mapping) else getattr(part, "type", None)


def _message(record: dict[str, Any], where: str) -> Message:
    message = {key: value for key, value in record.items() if value is not None}
    if not isinstance(message.get("role"), str):
        raise ValueError(f'{where} needs a "role", such as "user"')
    content = message.get("content", "")
    if has_parts(message):
        message["content"] = [_part(part, where) for part in content]
    elif not isinstance(content, str) and message["role"] not in _RESULT_ROLES:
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
