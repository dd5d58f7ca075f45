"""Writes a request as the source text of a llguidance grammar."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from llguidance import LLMatcher, grammar_from

from omnitok import GrammarError, LimitError
from omnitok.grammar.stack import MAX_LEVELS, level_count

_KINDS = ("json", "json_object", "regex", "grammar", "choice", "structural_tag")
MAX_CHARS = 1 << 20
MAX_TAGS = 4096

# Where a schema holds other schemas. Any other keyword, such as `const`, holds data.
_SUBSCHEMAS = (
    *("additionalProperties", "unevaluatedProperties", "propertyNames", "contains"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)
_NAMED_SUBSCHEMAS = (
    *("properties", "patternProperties", "dependentSchemas", "dependencies"),
    *("$defs", "definitions"),
)


class _GrammarLimitError(GrammarError, LimitError):
    """Callers may catch it as either of its bases."""


class _PastLimit(Exception):
    """Says which limit a request is past."""


@dataclass(frozen=True)
class SourceWriter:
    """Writes grammars under a backend's options, for a vocabulary with these `special` tokens."""

    disable_any_whitespace: bool
    disable_additional_properties: bool
    special: Mapping[str, int]

    def write(self, kind: str, spec: object) -> str:
        if kind not in _KINDS:
            raise ValueError(f"kind must be one of {', '.join(_KINDS)}, not {kind!r}")
        try:
            match kind:
                case "json":
                    return LLMatcher.grammar_from_json_schema(self._schema(spec))
                case "json_object":
                    return LLMatcher.grammar_from_json_schema(self._schema({"type": "object"}))
                case "regex":
                    return grammar_from("regex", _text(kind, spec))
                case "grammar":
                    return grammar_from("grammar", _rules(_text(kind, spec)))
                case "choice":
                    return grammar_from("choice", _choices(spec))
                case _:
                    return grammar_from("lark", self._structural_tag(spec))
        except RecursionError:
            raise refusal(kind, "it is nested too deeply", _GrammarLimitError) from None
        except _PastLimit as limit:
            raise refusal(kind, f"it has more than {limit}", _GrammarLimitError) from None
        except ValueError as error:
            raise refusal(kind, str(error)) from None

    def _schema(self, spec: object) -> str:
        """The schema as text, with the options written into it."""
        schema = _json(spec)
        if isinstance(schema, bool):
            schema = {"allOf": [schema]}
        if not isinstance(schema, dict):
            raise ValueError(f"a schema must be an object, not {type(schema).__name__}")
        if "grammars" in schema:
            # A schema would ignore this unknown keyword, and so would allow any output.
            raise ValueError('"grammars" marks a compiled grammar; give the schema itself')
        if self.disable_additional_properties:
            _close_objects(schema)
        options = schema.setdefault("x-guidance", {})
        if not isinstance(options, dict):
            raise ValueError('"x-guidance" must be an object')
        options.setdefault("whitespace_flexible", not self.disable_any_whitespace)
        return json.dumps(schema)

    def _structural_tag(self, spec: object) -> str:
        """Write a Lark grammar for free text in which each trigger opens a structure.

        llguidance's own `StructTag` takes anything shaped like `<...>` for a special token, decides
        that for all the triggers at once, and finds no special token in an `end`. This method looks
        them up in the vocabulary instead.
        """
        request = _json(spec)
        triggers = _field(request, "triggers", list)
        structures = _field(request, "structures", list)
        if not all(isinstance(trigger, str) and trigger for trigger in triggers):
            raise ValueError('"triggers" must be strings that are not empty')
        if not structures:
            raise ValueError('"structures" is empty')
        if max(len(triggers), len(structures)) > MAX_TAGS:
            raise _PastLimit(f"{MAX_TAGS:,} triggers or structures")

        tags = " | ".join(f"tag_{n}" for n in range(len(structures)))
        rules = [f"start: ({tags})* rest", "rest: TEXT", r"TEXT: /(.|\n)*/"]
        for n, structure in enumerate(structures):
            begin, end = _field(structure, "begin", str), _field(structure, "end", str)
            schema = self._schema(_field(structure, "schema", object))
            trigger = next(filter(begin.startswith, triggers), None)
            if trigger is None:
                raise ValueError(f"no trigger starts the tag {begin!r}")
            opening = f"trigger_{n} {self._literal(begin.removeprefix(trigger))}"
            if begin.startswith(tuple(self.special)):
                opening += f" | TEXT {self._literal(begin)}"
            rules += [
                f"trigger_{n}[lazy]: TEXT {json.dumps(trigger)}",
                f"tag_{n}: ({opening}) body_{n} {self._literal(end)}",
                f"body_{n}: %json {schema}",
            ]
        return "\n".join(rules)

    def _literal(self, text: str) -> str:
        """Write Lark that matches exactly `text`, with its special tokens given as ids."""
        present = sorted((token for token in self.special if token in text), key=len, reverse=True)
        parts = re.split(f"({'|'.join(map(re.escape, present))})", text) if present else [text]
        return " ".join(
            f"<[{self.special[part]}]>" if part in self.special else json.dumps(part)
            for part in parts
            if part
        )


def refusal(kind: str, cause: str, error: type[GrammarError] = GrammarError) -> GrammarError:
    if len(cause) > 1000:  # llguidance quotes whole lines of the source
        cause = f"{cause[:500]} ... {cause[-500:]}"
    return error(f"this {kind} request cannot be compiled: {cause.strip()}")


def _text(kind: str, spec: object) -> str:
    if not isinstance(spec, str):
        raise TypeError(f"a {kind} must be str, not {type(spec).__name__}")
    _check_size(len(spec))
    return spec


def _rules(text: str) -> str:
    if level_count(text) > MAX_LEVELS:
        raise _PastLimit(f"{MAX_LEVELS:,} rules and brackets")
    return text.removeprefix("\ufeff")


def _check_size(char_count: int) -> None:
    if char_count > MAX_CHARS:
        raise _PastLimit(f"{MAX_CHARS:,} characters")


def _json(spec: object) -> Any:
    """Parse `spec` if it is JSON text, and otherwise copy it."""
    text = spec if isinstance(spec, str | bytes) else _dumped(spec)
    _check_size(len(text))
    try:
        return json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error})") from None


def _dumped(value: object) -> str:
    """Write a value as JSON. It is measured first, since shared parts can make the text huge."""
    waiting, char_count = [value], 0
    while waiting:
        item = waiting.pop()
        if isinstance(item, str | list | tuple | dict):
            char_count += len(item)
            _check_size(char_count)
        if isinstance(item, list | tuple | dict):
            waiting += [*item, *item.values()] if isinstance(item, dict) else item
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _field(holder: object, name: str, expected: type) -> Any:
    if not isinstance(holder, dict) or name not in holder:
        raise ValueError(f'an object with "{name}" is missing')
    if not isinstance(holder[name], expected):
        raise ValueError(f'"{name}" must be {expected.__name__}, not {type(holder[name]).__name__}')
    return holder[name]


def _choices(spec: object) -> str:
    choices = _json(spec)
    if not (isinstance(choices, list) and choices and all(isinstance(c, str) for c in choices)):
        raise ValueError("the choices must be a list of one or more strings")
    return json.dumps(choices)


def _close_objects(schema: object) -> None:
    """Forbid other properties in each object that lists properties and does not say otherwise."""
    if isinstance(schema, list):
        for item in schema:
            _close_objects(item)
    elif isinstance(schema, dict):
        for keyword, value in schema.items():
            if keyword in _SUBSCHEMAS:
                _close_objects(value)
            elif keyword in _NAMED_SUBSCHEMAS and isinstance(value, dict):
                _close_objects(list(value.values()))
        if "properties" in schema or "patternProperties" in schema:
            schema.setdefault("additionalProperties", False)
