"""Loading without the extension: a name leads to a file, and the file to a backend."""

import importlib.util
from pathlib import Path
from typing import Any

from omnitok._fallback import catalog
from omnitok._fallback.adapter import Adapter
from omnitok._fallback.files import context, openai, ranks, sources, tokenizer_json
from omnitok._fallback.pure import PureBackend
from omnitok._fallback.spec import Spec
from omnitok.backends.protocol import Backend
from omnitok.errors import UnsupportedError
from omnitok.reference import Reference


def load(
    reference: Reference,
    backend: str,
    *,
    pattern: str | None = None,
    special_tokens: dict[str, int] | None = None,
    **where: Any,
) -> tuple[str, Adapter]:
    """Load a model, and return the name of the backend that was chosen and the backend itself."""
    name = reference.name
    where.pop("estimate", None)  # These backends estimate nothing.
    if entry := None if reference.is_path else catalog.find(name):
        if entry.encoding is None:
            raise UnsupportedError(
                f"only omnitok's native build has the vocabulary of {name!r}; install omnitok "
                "where cargo is on PATH and choose no other backend, or ask the provider with the "
                "server option"
            )
        backend, loaded = _run_ranks(name, backend, openai.read(entry.encoding, entry.exact))
        is_open = catalog.table()["encodings"][entry.encoding].get("is_open", False)
        return backend, Adapter(loaded, name, is_hosted=not is_open)

    path = sources.find(reference, **where)
    content = sources.read(path)
    if not content.startswith(b"{"):
        spec = ranks.read(path, content, pattern, special_tokens)
        backend, loaded = _run_ranks(name, backend, spec)
    elif pattern is not None or special_tokens is not None:
        raise ValueError(f"pattern and special_tokens are for rank files, and {path} is JSON")
    else:
        backend, loaded = _run_json(path, backend, content)
    return backend, Adapter(loaded, name, str(path), lambda: context.window(path))


def _run_ranks(name: str, backend: str, spec: Spec) -> tuple[str, Backend]:
    if _settle(backend, name, "a rank file", library="tiktoken") == "python":
        return "python", PureBackend(spec)
    from omnitok._fallback.tiktoken import TiktokenBackend

    return "tiktoken", TiktokenBackend(spec)


def _run_json(path: Path, backend: str, content: bytes) -> tuple[str, Backend]:
    file = tokenizer_json.TokenizerJson(path, content)
    if _settle(backend, str(path), "a tokenizer.json", library="tokenizers") == "python":
        from omnitok._fallback.files import byte_level

        return "python", PureBackend(byte_level.read(file))
    from omnitok._fallback.tokenizers import TokenizersBackend

    return "tokenizers", TokenizersBackend(file)


def _settle(backend: str, name: str, kind: str, *, library: str) -> str:
    """Choose between `python` and the one library that reads this kind of file."""
    if backend not in ("auto", "python", library):
        raise UnsupportedError(
            f"{name!r} is {kind}, which the {backend} backend does not read; "
            f"choose native, {library} or python"
        )
    is_installed = importlib.util.find_spec(library) is not None
    if backend == library and not is_installed:
        raise UnsupportedError(f"{library} is not installed; it comes with omnitok[{library}]")
    return library if is_installed and backend != "python" else "python"
