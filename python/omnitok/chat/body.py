"""A request's body as the core takes it, from a dict, from JSON or from an SDK's objects."""

from __future__ import annotations

import enum
import json
from collections.abc import Sequence
from typing import Any

from omnitok.chat.copying import fields_of

#: The types by which OpenAI's and Anthropic's SDKs say that an argument was left out.
_OMITTED = ("NotGiven", "Omit")


def plain_copy(body: Any) -> dict[str, Any]:
    """A new dict of the body's fields. Their values are shared with it."""
    if isinstance(body, bytes):
        body = body.decode(errors="replace")
    if isinstance(body, str):
        body = json.loads(body.lstrip("\ufeff"))
    fields = _to_plain(body)
    return fields if isinstance(fields, dict) else {}


def _to_plain(value: Any) -> object:
    """The top level of an object as built-in data, or else the object, which the core refuses."""
    if isinstance(value, type):
        # Google's SDK takes a Pydantic class as a schema.
        return value.model_json_schema() if hasattr(value, "model_json_schema") else value
    if type(value).__name__ in _OMITTED:
        return None
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if type(value).__module__ == "numpy":
        return value.tolist()
    if declared := getattr(type(value), "model_fields", None):
        # The API's name for a field is its alias. Inner models come here in their turn.
        aliases = {name: field.alias for name, field in declared.items()}
        return {aliases.get(name) or name: item for name, item in value if item is not None}
    if (fields := fields_of(value)) is not None:
        return dict(fields)
    return list(value) if isinstance(value, Sequence) else value
