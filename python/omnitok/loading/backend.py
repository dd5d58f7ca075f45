"""Chooses the backend that runs a tokenizer, and imports no other."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from omnitok import _native
    from omnitok._fallback.adapter import Adapter
    from omnitok.reference import Reference

_LOCAL = ("auto", "native", "tiktoken", "tokenizers", "python")

_has_warned = False


def forced_backend() -> str:
    """The backend that the environment puts in the place of `auto`."""
    return os.environ.get("OMNITOK_BACKEND") or "auto"


def native_failure() -> str | None:
    """Why the extension cannot be used, if it cannot."""
    try:
        import omnitok._native  # noqa: F401
    except ModuleNotFoundError:
        return "omnitok was installed without its Rust extension"
    except ImportError as error:
        return f"omnitok's Rust extension does not load ({error})"
    return None


def load_backend(
    reference: Reference, mode_class: Any, *, refresh: bool, api_key: str | None
) -> tuple[str, _native.Tokenizer | Adapter]:
    """The name of the backend that a reference asks for, and that backend, loaded."""
    name, options = reference.name, dict(reference.options)
    backend = options.pop("backend", "auto")
    if refresh:
        options["refresh"] = True

    if mode_class is not None:
        mode = options.pop("mode")
        if backend != "auto":
            raise ValueError(f"the mode {mode!r} is its own backend; leave backend out")
        return mode, _adapt(mode_class.from_pretrained(name, **options), name)

    if backend == "remote":
        from omnitok._remote import connect

        where = options.get("base_url"), options.get("server")
        return backend, _adapt(connect(name, *where, api_key, options.get("timeout")), name)

    if options.get("mode") == "slow":
        if backend not in ("auto", "python"):
            raise ValueError(f"the mode 'slow' is the python backend, so it cannot be {backend!r}")
        backend, options["mode"] = "python", "hf"
    return _load_local(reference, _checked(backend), options)


def _checked(backend: str) -> str:
    if backend not in _LOCAL:
        raise ValueError(
            f"no backend is called {backend!r}; choose from {', '.join(_LOCAL)}, remote"
        )
    if backend == "auto" and forced_backend() not in _LOCAL:
        raise ValueError(
            f"OMNITOK_BACKEND is {forced_backend()!r}; choose from {', '.join(_LOCAL)}"
        )
    return forced_backend() if backend == "auto" else backend


def _load_local(
    reference: Reference, backend: str, options: dict[str, Any]
) -> tuple[str, _native.Tokenizer | Adapter]:
    failure = native_failure() if backend in ("auto", "native") else None
    if backend in ("auto", "native") and failure is None:
        from omnitok import _native

        if "special_tokens" in options:
            options["special_tokens"] = list(options["special_tokens"].items())
        return "native", _native.load(reference.name, is_path=reference.is_path, **options)

    if backend == "native":
        from omnitok.errors import UnsupportedError

        raise UnsupportedError(f"{failure}; install it again where cargo is on PATH")

    from omnitok._fallback import loading as fallback

    backend, loaded = fallback.load(reference, backend, **options)
    if failure is not None:
        _warn_once(f"{failure}, so the slower {backend} backend runs")
    return backend, loaded


def _adapt(backend: Any, name: str) -> Adapter:
    from omnitok._fallback.adapter import Adapter

    return Adapter(backend, name)


def _warn_once(message: str) -> None:
    global _has_warned
    if not _has_warned:
        import warnings

        _has_warned = True
        hint = "install omnitok where cargo is on PATH, or choose with OMNITOK_BACKEND"
        warnings.warn(f"{message}; {hint}", RuntimeWarning, stacklevel=5)
