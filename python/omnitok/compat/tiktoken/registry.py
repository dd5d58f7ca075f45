"""The encodings that are known by name: OpenAI's, and those of plugins in `tiktoken_ext`."""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

from omnitok._fallback import catalog
from omnitok.compat.tiktoken.core import Encoding


def _arguments(name: str) -> dict[str, Any]:
    return Encoding._built_in(name)._arguments()


_BUILT_IN: dict[str, Callable[[], dict[str, Any]]] = {
    name: functools.partial(_arguments, name) for name in ["gpt2", *catalog.table()["encodings"]]
}

#: The encodings that have been loaded, by name.
ENCODINGS: dict[str, Encoding] = {}
#: For each name, a function that returns the arguments of `Encoding`.
ENCODING_CONSTRUCTORS = dict(_BUILT_IN)


def list_encoding_names() -> list[str]:
    """List the names that `get_encoding` takes."""
    if sys.modules.get("tiktoken.registry") is _THIS:
        _add_plugins()
    return list(ENCODING_CONSTRUCTORS)


def get_encoding(encoding_name: str) -> Encoding:
    """Return the shared `Encoding` of this name. Raises `ValueError` for an unknown name."""
    try:
        return ENCODINGS[encoding_name]
    except (KeyError, TypeError):
        pass
    if encoding_name not in [*ENCODING_CONSTRUCTORS] and encoding_name not in list_encoding_names():
        known = ", ".join(ENCODING_CONSTRUCTORS)
        raise ValueError(f"Unknown encoding {encoding_name}. Choose from {known}.")
    constructor = ENCODING_CONSTRUCTORS[encoding_name]
    if constructor is _BUILT_IN.get(encoding_name):
        return ENCODINGS.setdefault(encoding_name, Encoding._built_in(encoding_name))
    return ENCODINGS.setdefault(encoding_name, Encoding(**constructor()))


_THIS = sys.modules[__name__]


@functools.cache
def _add_plugins() -> None:
    """Load the plugins. They import `tiktoken`, so call this only after `install()`."""
    import pkgutil

    try:
        namespace = importlib.import_module("tiktoken_ext")
    except ImportError:
        return
    for plugin in pkgutil.iter_modules(namespace.__path__, "tiktoken_ext."):
        if plugin.name != "tiktoken_ext.openai_public":
            constructors = importlib.import_module(plugin.name).ENCODING_CONSTRUCTORS
            for name, constructor in constructors.items():
                ENCODING_CONSTRUCTORS.setdefault(name, constructor)
