"""Takes a field's value out of a row: a text, a null, or a chat as the body of a request."""

from __future__ import annotations

import json
from collections.abc import Container
from typing import Any

from omnitok.dataset.inputs import MissingFieldError
from omnitok.errors import FormatError

#: The keys beside a list of messages that belong to the same chat.
CHAT_KEYS = (
    "tools",
    "functions",
    "tool_choice",
    "chat_template_kwargs",
    "system",
    "systemInstruction",
    "system_instruction",
)
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant", "observation": "tool"}
_JSON_TYPES = {dict: "an object", list: "a list", str: "a string", bool: "a boolean"}


def value_of(record: Any, field: str) -> str | dict[str, Any] | None:
    """Return a row's text or chat, or `None` for a null. A dot in `field` leads into an object."""
    if not isinstance(record, dict):
        raise MissingFieldError(f"it is {_json_type(record)}, and a row must be an object")
    key = field
    while key not in record:
        outer = outer_key(key, record)
        if outer is None or not isinstance(record[outer], dict | None):
            path = field.removesuffix(key)
            raise MissingFieldError.among(field, [path + name for name in record])
        record, key = record[outer], key[len(outer) + 1 :]
        if record is None:
            return None
    value = record[key]
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list):
        return _chat(value, record, field)
    if isinstance(value, dict):
        # A Batch file has a whole request in each row.
        if value.keys() & {"messages", "contents", "input"}:
            return value
        hint = f"name one of its keys, such as {f'{field}.{next(iter(value), key)}'!r}"
        raise FormatError(f"the field {field!r} is an object, not text or a chat; {hint}")
    raise FormatError(f"the field {field!r} is {_json_type(value)}, not text; name another")


def outer_key(field: str, keys: Container[str]) -> str | None:
    """Return the longest of `keys` that `field` starts with, followed by a dot."""
    while "." in field:
        field = field.rpartition(".")[0]
        if field in keys:
            return field
    return None


def _chat(messages: list[Any], record: dict[str, Any], field: str) -> dict[str, Any]:
    body = {key: record[key] for key in CHAT_KEYS if record.get(key)}
    # Tables often hold these as JSON text, since their shape differs from row to row.
    for key in body.keys() & {"tools", "functions", "chat_template_kwargs"}:
        body[key] = _parsed(body[key], key)
    if not messages or not all(isinstance(message, dict) for message in messages):
        kind = "a list, but not of messages" if messages else "an empty list"
        raise FormatError(f"the field {field!r} is {kind}; name another, or drop the row")
    if "parts" in messages[0]:
        return {"contents": messages, **body}
    if "from" in messages[0] and "role" not in messages[0]:
        messages = [_from_sharegpt(turn) for turn in messages]
    if (system := body.pop("system", None)) and messages[0].get("role") != "system":
        messages = [{"role": "system", "content": system}, *messages]
    return {"messages": messages, **body}


def _from_sharegpt(turn: dict[str, Any]) -> dict[str, Any]:
    message = dict(turn)
    speaker, value = message.pop("from", None), message.pop("value", None)
    if not isinstance(speaker, str) or "value" not in turn:
        raise FormatError(f"a ShareGPT turn needs 'from' and 'value', and one has {list(turn)}")
    if speaker != "function_call":
        return {"role": _SHAREGPT_ROLES.get(speaker, speaker), "content": value, **message}
    calls = _parsed(value, "function_call")
    calls = calls if isinstance(calls, list) else [calls]
    tool_calls = [{"type": "function", "function": call} for call in calls]
    return {"role": "assistant", "content": "", "tool_calls": tool_calls, **message}


def _parsed(value: Any, name: str) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise FormatError(f"its {name!r} is text that is not valid JSON; correct it") from None


def _json_type(value: object) -> str:
    return "null" if value is None else _JSON_TYPES.get(type(value), "a number")
