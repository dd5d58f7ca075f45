"""A caller's objects as plain data."""

import dataclasses
from collections.abc import Mapping
from typing import Any


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    """The fields of a mapping, a dataclass or a Pydantic model."""
    if isinstance(value, dict):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if callable(getattr(value, "model_dump", None)):
        value = value.model_dump()
    return value if isinstance(value, Mapping) else None
