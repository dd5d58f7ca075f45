"""What OpenAI adds around messages and tools, for the backends that lack the core's rules.

These are the costs of OpenAI's cookbook, which covers messages of text and tools with flat
parameters. Tool calls and nested parameters are charged by the same rules.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from omnitok.chat.conversation import Chat, Message, function_of, texts_of
from omnitok.chat.model import Model, Tokenizer

#: A number of tokens, or a text that costs its own.
Cost = int | str

_PER_FUNCTION = {"o200k_base": 7, "cl100k_base": 10}
_PER_MESSAGE = _PER_REPLY = _PER_PROPERTIES = _PER_PROPERTY = _PER_ENUM_ITEM = 3
_PER_NAME = 1
_PER_ENUM = -3
_AFTER_TOOLS = 12

ENCODINGS = tuple(_PER_FUNCTION)


def count(tok: Tokenizer, chat: Chat, opens_reply: bool, parse_special: bool) -> int:
    encoding = str(Model.of(tok).info.encoding)
    costs: list[Cost] = [_PER_REPLY if opens_reply else 0]
    for message in chat.messages:
        costs += _message(message)
    for function in map(function_of, chat.tools or ()):
        costs += [_PER_FUNCTION[encoding], f"{function['name']}:{_description(function)}"]
        costs += _properties(function.get("parameters"))
    if chat.tools:
        costs.append(_AFTER_TOOLS)
    return sum(
        tok.count(cost, parse_special=parse_special) if isinstance(cost, str) else cost
        for cost in costs
    )


def _message(message: Message) -> Iterator[Cost]:
    yield _PER_MESSAGE + (_PER_NAME if "name" in message else 0)
    for key, value in message.items():
        if key == "content":
            yield from texts_of(message)
        elif key in ("tool_calls", "function_call"):
            for call in map(function_of, value if key == "tool_calls" else [{"function": value}]):
                yield from (_PER_MESSAGE, call["name"], _as_text(call.get("arguments", "")))
        elif isinstance(value, str):
            yield value


def _properties(schema: object) -> Iterator[Cost]:
    if not isinstance(schema, dict):
        return
    for key in ("items", "anyOf", "oneOf", "allOf"):
        inner = schema.get(key)
        for choice in inner if isinstance(inner, list) else [inner]:
            yield from _properties(choice)
    for key in ("properties", "$defs", "definitions"):
        if isinstance(properties := schema.get(key), dict) and properties:
            yield _PER_PROPERTIES
            for name, inner in properties.items():
                yield from _property(name, inner if isinstance(inner, dict) else {})


def _property(name: str, schema: dict[str, Any]) -> Iterator[Cost]:
    yield _PER_PROPERTY
    yield f"{name}:{_as_text(schema.get('type', ''))}:{_description(schema)}"
    if isinstance(items := schema.get("enum"), list) and items:
        yield _PER_ENUM + _PER_ENUM_ITEM * len(items)
        yield from map(_as_text, items)
    yield from _properties(schema)


def _description(schema: dict[str, Any]) -> str:
    return _as_text(schema.get("description") or "").removesuffix(".")


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
