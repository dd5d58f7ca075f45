"""From a name to a `Tokenizer`, and from a pickle back to the same one."""

from __future__ import annotations

from omnitok import _native
from omnitok.errors import FormatError
from omnitok.tokenizer import Tokenizer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_loaded: dict[tuple[str, bool], Tokenizer] = {}


def from_pretrained(name: str, *, estimate: bool = False) -> Tokenizer:
    """Load the tokenizer of a model (`gpt-4o`, `azure/gpt-35-turbo`) or of an encoding.

    Claude and Gemini publish no tokenizer. They load only with `estimate=True`, and the
    result's `exact` is then false. The same arguments give the same object again.
    """
    if not isinstance(name, str):
        raise TypeError(f"name must be str, not {type(name).__name__}")
    key = (name, estimate)
    if key not in _loaded:
        backend = _native.Tokenizer(name, estimate)
        _loaded.setdefault(key, Tokenizer(backend, name, {"estimate": estimate}))
    return _loaded[key]


def restore(name: str, options: dict[str, Any], fingerprint: str) -> Tokenizer:
    """Load a pickled tokenizer. Stored pickles name this function and these arguments."""
    tokenizer = from_pretrained(name, **options)
    if tokenizer._backend.fingerprint != fingerprint:
        raise FormatError(
            f"{name!r} is not the same tokenizer here as where it was pickled; "
            "give both places the same files, or load it again by name"
        )
    return tokenizer
