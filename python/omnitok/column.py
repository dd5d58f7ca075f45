"""Columns of text, and the padded arrays that a model takes. The work is done in the core."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from omnitok.errors import UnsupportedError, needs_native

if TYPE_CHECKING:
    from omnitok import _native


class ArrowArray(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> Any: ...


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Texts: TypeAlias = ArrowArray | ArrowStream | Iterable[str | bytes | None]


def native(backend: Any, feature: str) -> _native.Tokenizer:
    """Return the backend if it is the native one, which `feature` needs."""
    if type(backend).__module__ != "omnitok._native":
        raise needs_native(feature)
    found: _native.Tokenizer = backend
    return found


def as_column(texts: Texts, name: str = "texts") -> Texts:
    """Return an Arrow column as it is, and other texts as a list."""
    table: Any = texts
    if hasattr(table, "reset_index") and table.ndim == 2:
        # pandas would export the index of a filtered frame as a second column.
        texts = table.reset_index(drop=True)
    elif type(table).__module__.startswith("polars"):
        dtypes = [table.dtype] if hasattr(table, "dtype") else getattr(table, "dtypes", ())
        # Polars exports the addresses of its objects as if they were bytes.
        if "Object" in map(str, dtypes):
            raise TypeError(f"{name} must hold strings or bytes, not Object; cast it to String")
    if hasattr(texts, "__arrow_c_array__") or hasattr(texts, "__arrow_c_stream__"):
        return texts
    if isinstance(texts, str | bytes):
        raise TypeError(f"{name} must be several texts, not one: put it in a list")
    if isinstance(texts, Mapping) or not isinstance(texts, Iterable):
        kind = type(texts).__name__
        raise TypeError(f"{name} must be a sequence of str or an Arrow column, not {kind}")
    return list(texts)


def count_column(
    backend: Any, texts: Texts, parse_special: bool | None, add_special_tokens: bool
) -> _native.CountColumn:
    """Implement `Tokenizer.count_column`."""
    tokenizer = native(backend, "count_column")
    from omnitok import _native

    return _native.count_column(tokenizer, as_column(texts), parse_special, add_special_tokens)


def encode_column(
    backend: Any, texts: Texts, parse_special: bool | None, add_special_tokens: bool
) -> _native.IdColumn:
    """Implement `Tokenizer.encode_column`."""
    tokenizer = native(backend, "encode_column")
    from omnitok import _native

    return _native.encode_column(tokenizer, as_column(texts), parse_special, add_special_tokens)


def model_inputs(
    backend: Any, texts: Texts, pairs: Texts | None, options: dict[str, Any]
) -> dict[str, Any]:
    """Implement `Tokenizer.model_inputs`."""
    tokenizer = native(backend, "model_inputs")
    try:
        if options["pad"] != "none":
            import numpy  # noqa: F401
    except ImportError as error:
        raise UnsupportedError("model_inputs needs numpy: pip install numpy") from error
    from omnitok import _native

    first, second = as_column(texts), None if pairs is None else as_column(pairs, "pairs")
    return _native.model_inputs(tokenizer, first, second, options)


def decode_batch(backend: Any, rows: object, skip_special_tokens: bool) -> list[str]:
    """Implement `Tokenizer.decode_batch`."""
    decode = native(backend, "decode_batch").decode
    listed = list(_as_list(rows))
    if (null := next((index for index, row in enumerate(listed) if row is None), None)) is not None:
        raise ValueError(f"rows[{null}] is null, which has no text; drop or fill such rows")
    return [decode(_as_list(row), skip_special_tokens) for row in listed]


def _as_list(items: Any) -> Any:
    """Convert an array with its own method, which is many times as fast as iterating over it."""
    for method in ("tolist", "to_pylist", "to_list"):
        if hasattr(items, method):
            return getattr(items, method)()
    return items
