"""A caller's objects as plain data, of a bounded size.

Data that shares its parts, as YAML's anchors do, can be far larger than the memory that it takes.
So the bounds are on the copy, and hold while it is being made.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

from omnitok.errors import LimitError

MAX_DEPTH = 100
MAX_VALUES = 1 << 20
MAX_CHARS = 1 << 26


class Copier:
    """Copies the parts of one chat."""

    def __init__(self) -> None:
        self._value_count = self._char_count = 0

    def copy(self, value: Any, where: str, depth: int = 0) -> Any:
        """`value` as dicts, lists, text, numbers and `None`. `where` names it in an error."""
        self._value_count += 1
        if self._value_count > MAX_VALUES:
            raise LimitError(f"the chat has more than {MAX_VALUES:,} values; shorten it")
        if depth > MAX_DEPTH:
            raise LimitError(f"{where} is nested more than {MAX_DEPTH} deep, or contains itself")
        if isinstance(value, str | bytes):
            return self._text(value)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | float):
            return int(value) if isinstance(value, int) else float(value)
        if isinstance(value, list | tuple):
            return [self.copy(item, where, depth + 1) for item in value]
        if (fields := fields_of(value)) is None:
            raise TypeError(
                f"{where} holds a {type(value).__name__}, which cannot be counted; "
                "give text, or data that JSON can hold"
            )
        return {
            self.copy(key, where, depth + 1): self.copy(item, where, depth + 1)
            for key, item in fields.items()
        }

    def _text(self, text: str | bytes) -> str:
        self._char_count += len(text)
        if self._char_count > MAX_CHARS:
            raise LimitError(f"the chat has more than {MAX_CHARS:,} characters; shorten it")
        return text.decode(errors="replace") if isinstance(text, bytes) else str.__str__(text)


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    """The fields of a mapping, a dataclass or a Pydantic model."""
    if isinstance(value, dict):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if callable(getattr(value, "model_dump", None)):
        value = value.model_dump()
    return value if isinstance(value, Mapping) else None
