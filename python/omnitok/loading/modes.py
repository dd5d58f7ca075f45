"""Modes: what kind of tokenizer a model's files hold. `register` adds to the built-in ones."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_BUILT_IN = ("auto", "hf", "slow", "mistral", "grok2", "deepseek_v32")

_registered: dict[str, str | type] = {}


def register(mode: str, tokenizer_class: str | type) -> None:
    """Make `from_pretrained(name, mode=mode)` call `tokenizer_class.from_pretrained`.

    The class may be named as `"module:Class"`, and is then imported on first use. Its
    `from_pretrained(name, **options)` returns an `omnitok.backends.Backend`.

    >>> register("my-format", "my_package.tokens:MyTokenizer")

    Raises:
        ValueError: The mode is `auto` or empty, or the class's name has no colon.
    """
    if not isinstance(mode, str):
        raise TypeError(f"mode must be str, not {type(mode).__name__}")
    if not isinstance(tokenizer_class, str | type):
        raise TypeError(f'give a class or "module:Class", not {type(tokenizer_class).__name__}')
    if mode in ("", "auto"):
        raise ValueError(f"{mode!r} cannot be registered; give the mode a name of its own")
    if isinstance(tokenizer_class, str) and not all(tokenizer_class.partition(":")):
        raise ValueError(f'{tokenizer_class!r} is not of the form "module:Class"')
    if mode in _BUILT_IN or mode in _registered:
        import warnings

        warnings.warn(f"the mode {mode!r} exists already, and is replaced", stacklevel=2)
    _registered[mode] = tokenizer_class


def find(mode: str) -> Any:
    """The class that is registered for a mode, or None if the mode is built in."""
    found = _registered.get(mode)
    if found is None and mode not in _BUILT_IN:
        modes = ", ".join(dict.fromkeys([*_BUILT_IN, *_registered]))
        raise ValueError(f"no mode is called {mode!r}; choose from {modes}, or register it")
    if not isinstance(found, str):
        return found

    import pkgutil

    try:
        return pkgutil.resolve_name(found)
    except (ImportError, AttributeError, ValueError) as error:
        message = f"the mode {mode!r} is registered as {found!r}, which cannot be imported"
        raise ImportError(f"{message}: {error}") from error
