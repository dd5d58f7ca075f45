"""Finds the file for a name, on this machine or on the Hub through `huggingface_hub`."""

import codecs
import contextlib
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path

from omnitok._fallback import catalog
from omnitok.errors import (
    DownloadError,
    FormatError,
    LimitError,
    ModelNotFoundError,
    UnsupportedError,
)
from omnitok.reference import Reference

MAX_FILE_BYTES = 128 << 20
NEEDS_NATIVE = "needs the native backend, which is built where cargo is on PATH"

DEEPSEEK_SCRIPT = "encoding/encoding_dsv32.py"

_FILES = catalog.table()["files"]
_NATIVE_MODES = {
    mode: [pattern for its_mode, pattern in _FILES["vocabularies"] if its_mode == mode]
    for mode, _ in _FILES["vocabularies"]
    if mode != "hf"
}
#: The vocabularies that may be a `tokenizer.json` or a rank file.
_CANDIDATES = [
    pattern
    for mode, pattern in _FILES["vocabularies"]
    if mode == "hf" and pattern.startswith(("tokenizer.", "*")) and not pattern.endswith(".gguf")
]
_EXTENSIONS = (".json", ".model", ".gguf", ".tiktoken", ".txt")
_REPOSITORY = re.compile(r"(?:\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)


def find(
    reference: Reference,
    *,
    mode: str = "auto",
    revision: str | None = None,
    download_dir: str | None = None,
    refresh: bool = False,
) -> Path:
    """The file that holds the tokenizer. Its configuration, if it has any, is beside it."""
    name = reference.name
    if mode in _NATIVE_MODES:
        raise UnsupportedError(f"the mode {mode!r} {NEEDS_NATIVE}")
    if reference.path is not None:
        path = Path(reference.path)
        if path.is_dir():
            return path / _choose(name, [file.name for file in path.glob("*")], mode)
        return path
    if "://" in name:
        raise UnsupportedError(f"a URL {NEEDS_NATIVE}")
    if reference.is_path or name.startswith((".", "/", "~")) or name.endswith(_EXTENSIONS):
        raise ModelNotFoundError(f"there is no file or folder {name!r}")
    repository = name.removeprefix("hf:")
    if ":" in repository:
        raise UnsupportedError(f"a GGUF or a store other than the Hub {NEEDS_NATIVE}")
    if not _REPOSITORY.fullmatch(repository):
        raise _not_found(name)
    return _from_hub(repository, mode, revision, download_dir, refresh)


def read(path: Path) -> bytes:
    """Read a tokenizer's file as UTF-8, and strip the whitespace around it."""
    if is_gguf(path):
        raise UnsupportedError(f"{path} is a GGUF, which {NEEDS_NATIVE}")
    content = read_utf8(path, MAX_FILE_BYTES).strip()
    if content.startswith(b"version https://git-lfs"):
        raise FormatError(f"{path} is a Git LFS pointer; fetch the file with `git lfs pull`")
    if content.startswith(b"<"):
        raise FormatError(f"{path} is an HTML page; download the raw file instead")
    return content


def read_utf8(path: Path, max_bytes: int) -> bytes:
    """Read a text file, and convert it to UTF-8 if its BOM names another encoding."""
    content = _head(path, max_bytes + 1)
    if len(content) > max_bytes:
        raise LimitError(
            f"{path} is larger than such a file may be, which is {max_bytes >> 20} MiB"
        )
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        content = content.decode("utf-32", errors="replace").encode()
    elif content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16", errors="replace").encode()
    return content.removeprefix(codecs.BOM_UTF8)


def is_gguf(path: Path) -> bool:
    return _head(path, 4) == b"GGUF"


def _head(path: Path, byte_count: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(byte_count)
    except OSError as error:
        raise FormatError(f"{path} cannot be read: {error.strerror}") from error


def _choose(name: str, files: Collection[str], mode: str) -> str:
    def matching(pattern: str) -> list[str]:
        return sorted(file for file in files if "/" not in file and fnmatchcase(file, pattern))

    for detected, patterns in _NATIVE_MODES.items():
        if mode == "auto" and any(map(matching, patterns)):
            raise UnsupportedError(
                f"{name!r} is of the mode {detected!r}, which {NEEDS_NATIVE}; "
                "the mode 'hf' reads its tokenizer.json, if it has one"
            )
    found = next(filter(None, map(matching, _CANDIDATES)), [])
    if len(found) > 1:
        raise UnsupportedError(f"{name!r} has both {found[0]} and {found[1]}; name one of them")
    if found:
        return found[0]
    raise UnsupportedError(
        f"{name!r} has no tokenizer.json and no rank file; any other format {NEEDS_NATIVE}"
    )


def _from_hub(
    repository: str, mode: str, revision: str | None, cache_dir: str | None, refresh: bool
) -> Path:
    try:
        import huggingface_hub as hub
        from huggingface_hub import errors
    except ImportError:
        raise ModelNotFoundError(
            f"{_not_found(repository)}. To look on the Hub too, install omnitok[hub]"
        ) from None

    def cached(file: str) -> object:
        """Return a file's path, or a marker if it is known to be absent, or else None."""
        return hub.try_to_load_from_cache(repository, file, cache_dir, revision)

    def download(file: str) -> Path:
        return Path(hub.hf_hub_download(repository, file, revision=revision, cache_dir=cache_dir))

    beside = {*_FILES["companions"], DEEPSEEK_SCRIPT}
    try:
        paths = map(cached, () if refresh else _CANDIDATES)
        folder = next((Path(path).parent for path in paths if isinstance(path, str)), None)
        on_disk = [file.name for file in folder.iterdir()] if folder else []
        if folder and all(map(cached, {*beside, "tokenizer.json"})):
            return folder / _choose(repository, on_disk, mode)
        try:
            files = hub.list_repo_files(repository, revision=revision)
        except Exception:
            # Offline, a cached text file is enough, since the caller gives what a rank file lacks.
            if folder is None or not any(_is_text(folder / file) for file in _CANDIDATES):
                raise
            return folder / _choose(repository, on_disk, mode)
        chosen = _choose(repository, files, mode)
        for file in beside.intersection(files):
            download(file)
        path = download(chosen)
        _mark_absent(path.parent, {*beside, "tokenizer.json"}.difference(files))
        return path
    except UnsupportedError:
        raise
    except errors.GatedRepoError as error:
        message = f"{repository!r} is gated; accept its terms on the Hub, and set HF_TOKEN"
        raise DownloadError(message) from error
    except errors.RevisionNotFoundError as error:
        raise ModelNotFoundError(f"{repository!r} has no revision {revision!r}") from error
    except Exception as error:  # Its HTTP client, and so its errors, differ between versions.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            message = f"{_not_found(repository)}. A private repository needs HF_TOKEN"
            raise ModelNotFoundError(message) from error
        raise DownloadError(f"{repository!r} is not cached, and the Hub failed: {error}") from error


def _is_text(path: Path) -> bool:
    """Tell whether a file exists and is no SentencePiece model, which starts with a line feed."""
    return path.is_file() and _head(path, 1) != b"\n"


def _mark_absent(snapshot: Path, files: Collection[str]) -> None:
    """Record as `huggingface_hub` does that these files do not exist, to spare later requests."""
    with contextlib.suppress(OSError):
        for file in files:
            marker = snapshot.parents[1] / ".no_exist" / snapshot.name / file
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


def _not_found(name: str) -> ModelNotFoundError:
    return ModelNotFoundError(f"no model is called {name[:200]!r}; {catalog.suggestion(name)}")
