"""From a name to a `Tokenizer`, and from a pickle back to the same one."""

from __future__ import annotations

import os

from omnitok import _native
from omnitok.errors import FormatError
from omnitok.tokenizer import Tokenizer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def from_pretrained(name: Any, **options: Any) -> Tokenizer:
    """Load the tokenizer of a model or of an encoding."""
    if not isinstance(name, str | os.PathLike):
        raise TypeError(f"name must be str or a path, not {type(name).__name__}")
    key = repr((name, options))
    if key not in _loaded or options.get("refresh") or os.path.exists(name):
        native = dict(options)
        if native.get("special_tokens") is not None:
            native["special_tokens"] = list(native["special_tokens"].items())
        backend = _native.load(os.fspath(name), is_path=not isinstance(name, str), **native)
        _loaded[key] = Tokenizer(backend, os.fspath(name), options)
    return _loaded[key]


_loaded: dict[str, Tokenizer] = {}


def restore(name: str, options: dict[str, Any], fingerprint: str) -> Tokenizer:
    """Load a pickled tokenizer. Stored pickles name this function and these arguments."""
    tokenizer = from_pretrained(name, **options)
    if tokenizer._backend.fingerprint != fingerprint:
        raise FormatError(
            f"{name!r} is not the same tokenizer here as where it was pickled; "
            "give both places the same files, or load it again by name"
        )
    return tokenizer
