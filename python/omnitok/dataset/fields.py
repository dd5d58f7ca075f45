"""Takes a field's value out of a row: a text, a null, or a chat in the form that the core takes."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from omnitok.dataset.inputs import MissingFieldError
from omnitok.errors import FormatError

#: The keys beside a list of messages that belong to the same chat.
CHAT_KEYS = (
    "tools",
    "functions",
    "chat_template_kwargs",
    "system",
    "systemInstruction",
    "system_instruction",
)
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
            return {"body": value}
        hint = f"name one of its keys, such as {f'{field}.{next(iter(value), key)}'!r}"
        raise FormatError(f"the field {field!r} is an object, not text or a chat; {hint}")
    raise FormatError(f"the field {field!r} is {_json_type(value)}, not text; name another")


def holds_field(record: Any, field: str) -> bool:
    """Whether a row has the field, or wraps a list of rows that do, as `{"data": [...]}` does."""
    parts = record.values() if isinstance(record, dict) else [record]
    wrapped = [row for part in parts if isinstance(part, list) for row in part]
    return any(_has_field(row, field) for row in [record, *wrapped])


def _has_field(record: Any, field: str) -> bool:
    try:
        value_of(record, field)
    except FormatError as error:
        return not isinstance(error, MissingFieldError)
    return True


def outer_key(field: str, keys: Container[str]) -> str | None:
    """Return the longest of `keys` that is a prefix of `field` and is followed there by a dot."""
    while "." in field:
        field = field.rpartition(".")[0]
        if field in keys:
            return field
    return None


def _chat(messages: list[Any], record: dict[str, Any], field: str) -> dict[str, Any]:
    if not messages or not isinstance(messages[0], dict):
        kind = "a list, but not of messages" if messages else "an empty list"
        raise FormatError(f"the field {field!r} is {kind}; name another, or drop the row")
    chat = {key: record[key] for key in CHAT_KEYS if record.get(key)}
    if "parts" in messages[0]:
        return {"body": {"contents": messages, **chat}}
    if isinstance(functions := chat.get("functions"), list):
        chat.setdefault("tools", [{"type": "function", "function": it} for it in functions])
    # Some data sets repeat the system message in a column of its own.
    if "system" in chat and chat["system"] in map(messages[0].get, ("content", "value")):
        del chat["system"]
    return {"messages": messages, **chat}


def _json_type(value: object) -> str:
    return "null" if value is None else _JSON_TYPES.get(type(value), "a number")
