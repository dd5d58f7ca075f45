"""Loads a `Tokenizer` by its name, or from a pickle."""

from __future__ import annotations

import os

from omnitok.loading.backend import forced_backend, load_backend
from omnitok.loading.stamp import stamp
from omnitok.reference import Reference
from omnitok.tokenizer import Tokenizer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, Literal

    BackendName = Literal["auto", "native", "tiktoken", "tokenizers", "python", "remote"]
    Mode = Literal["auto", "hf", "slow", "mistral", "grok2", "deepseek_v32"]

#: The format of the pickles that this release writes.
PICKLE_VERSION = 2

_REMOTE_OPTIONS = {"base_url", "server", "timeout"}

#: Each tokenizer, after the state of its files when it was loaded.
_loaded: dict[object, tuple[object, Tokenizer]] = {}


def from_pretrained(
    name: str | os.PathLike[str],
    *,
    backend: BackendName = "auto",
    mode: Mode = "auto",
    revision: str | None = None,
    download_dir: str | os.PathLike[str] | None = None,
    refresh: bool = False,
    estimate: bool = False,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    base_url: str | None = None,
    server: str | None = None,
    api_key: str | None = None,
    timeout: float | None = None,
) -> Tokenizer:
    """Load a model's tokenizer. The same call gives the same object, until a local file changes.

    >>> import omnitok
    >>> omnitok.from_pretrained("gpt-4o").count("Hello, world!")
    4

    Args:
        name: A model, an encoding, a Hub repository, a file, a folder or a URL.
        backend: What runs it: `native`, `tiktoken`, `tokenizers`, `python` or `remote`.
            `auto` is `$OMNITOK_BACKEND`, else the first of these that is installed and fits.
        mode: What the files hold: `hf`, `mistral`, `grok2`, `deepseek_v32` or a registered
            mode. `auto` tells by the files, and `slow` is `hf` on the `python` backend.
        revision: A repository's branch, tag or commit.
        download_dir: Where downloads are kept, in place of the store's own cache.
        refresh: Load again, and ask the network even for what is cached.
        estimate: Accept an estimate for a model that is not known. One that is newer than the
            catalog is then counted as the newest of its family.
        pattern: The split pattern of a rank file, in tiktoken's dialect.
        special_tokens: The special tokens of a rank file, and their ids.
        base_url: The address of a server that has the model.
        server: What kind of server that is, or which hosted service. By default it is detected.
        api_key: The server's key.
        timeout: Seconds to wait for each of the server's answers. The default is 30.

    Raises:
        ModelNotFoundError: No model has this name, or it is newer than the catalog.
        DownloadError: The model's files are neither cached nor in reach.
        FormatError: One of the files is damaged.
        UnsupportedError: The backend cannot give this model's ids.
        RemoteError: The server cannot be reached, or is of no known kind.
    """
    given = {
        "backend": None if backend == "auto" else _text("backend", backend),
        "mode": None if mode == "auto" else _text("mode", mode),
        "revision": _text("revision", revision),
        "download_dir": _folder(download_dir),
        "estimate": True if estimate else None,
        "pattern": _text("pattern", pattern),
        "special_tokens": _special_tokens(special_tokens),
        "base_url": _text("base_url", base_url),
        "server": _text("server", server),
        "timeout": timeout,
    }
    options: dict[str, Any] = {
        option: value for option, value in given.items() if value is not None
    }
    _settle_backend(options, has_key=_text("api_key", api_key) is not None)
    reference = Reference(_path_text("name", name), not isinstance(name, str), options)

    mode_class = None
    if "mode" in options:
        from omnitok.loading import modes

        mode_class = modes.find(mode)
    key = reference.key(), mode_class, api_key, forced_backend()
    state = stamp(reference)
    known = _loaded.get(key)
    if refresh or known is None or known[0] != state:
        opened = load_backend(reference, mode_class, refresh=bool(refresh), api_key=api_key)
        loaded = state, Tokenizer(reference, *opened, _pickled)
        if known is None and not refresh:
            # Threads that load it at the same time all get the one that finished first.
            return _loaded.setdefault(key, loaded)[1]
        known = _loaded[key] = loaded
    return known[1]


def _pickled(reference: Reference, fingerprint: str) -> tuple[Any, ...]:
    """Return what `pickle` stores. A file is named by its whole path, to be found from anywhere."""
    from omnitok._fallback import catalog

    name, options = reference.name, reference.options
    is_local = reference.path is not None and options.get("backend") != "remote"
    if is_local and (reference.is_path or catalog.find(name) is None):
        name = str(reference.path)
    return restore, (name, options, fingerprint, PICKLE_VERSION)


def restore(name: str, options: dict[str, Any], fingerprint: str, version: int = 1) -> Tokenizer:
    """Load a pickled tokenizer. Stored pickles name this function and these arguments."""
    from omnitok.errors import FormatError

    if version == 1:
        return _migrate_version_1(name, options)
    if version != PICKLE_VERSION:
        raise FormatError(f"this pickle has format {version}; upgrade omnitok to open it")
    tokenizer = from_pretrained(name, **options)
    if tokenizer._fingerprint != fingerprint:
        raise FormatError(
            f"{tokenizer.name!r} is not the same tokenizer here as where it was pickled; "
            "give both places the same files and backend, or load it again by name"
        )
    return tokenizer


def _migrate_version_1(name: str, options: dict[str, Any]) -> Tokenizer:
    """Open a pickle of version 1 by its name and options. Its hash can no longer be computed."""
    from omnitok.errors import UnsupportedError

    try:
        return from_pretrained(name, **options)
    except UnsupportedError:
        # What loaded then and is now refused, such as Claude on the python backend, is an estimate.
        return from_pretrained(name, **{**options, "backend": "auto", "estimate": True})


def _settle_backend(options: dict[str, Any], *, has_key: bool) -> None:
    """Take a server's address for the choice of `remote`, and refuse options that cannot apply."""
    if "base_url" in options or "server" in options:
        options.setdefault("backend", "remote")
    if options.get("backend") == "remote":
        if stray := options.keys() - _REMOTE_OPTIONS - {"backend", "estimate"}:
            raise ValueError(f"{min(stray)} is for a tokenizer's files, and a server has its own")
    elif stray := (options.keys() & _REMOTE_OPTIONS) | ({"api_key"} if has_key else set()):
        raise ValueError(f"{min(stray)} is only for the remote backend, with base_url or server")


def _text(option: str, value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    raise TypeError(f"{option} must be str, not {type(value).__name__}")


def _path_text(option: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{option} must be str or a path, not {type(value).__name__}")
    return os.fsdecode(value)


def _folder(download_dir: object) -> str | None:
    if download_dir is None:
        return None
    return os.path.abspath(os.path.expanduser(_path_text("download_dir", download_dir)))


def _special_tokens(tokens: Mapping[str, int] | None) -> dict[str, int] | None:
    if tokens is None:
        return None
    if not hasattr(tokens, "items"):
        raise TypeError(f"special_tokens must map text to id, not be a {type(tokens).__name__}")
    for text, id in tokens.items():
        if not (isinstance(text, str) and isinstance(id, int)):
            raise TypeError(f"special_tokens must map str to int, not {text!r} to {id!r}")
        if not (text and 0 <= id < 2**32):
            raise ValueError(f"{text!r} with id {id} cannot be a special token")
    return dict(tokens)
