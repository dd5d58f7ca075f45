"""Finds a data set's files, and defines what the readers of all formats share."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from omnitok.errors import FormatError

#: Enough text to keep the cores busy. Larger batches cost a tenth more, for fresh pages of memory.
BATCH_BYTES = min(os.cpu_count() or 1, 16) << 19

#: What a row takes in memory besides its text.
ROW_BYTES = 64

#: The longest row. Reading a row takes several times its size in memory.
MAX_LINE_BYTES = 256 << 20

STANDARD_INPUT = "-"

_FORMATS = {
    **dict.fromkeys(["parquet", "pq"], "parquet"),
    **dict.fromkeys(["arrow", "arrows", "feather", "ipc"], "arrow"),
    **dict.fromkeys(["jsonl", "ndjson"], "jsonl"),
    **dict.fromkeys(["csv", "tsv"], "csv"),
    "json": "json",
}
_COMPRESSIONS = {"gz": "gzip", "zst": "zstd", "zstd": "zstd", "bz2": "bzip2", "xz": "xz"}
_ENDINGS = re.compile(
    rf"(?:\.({'|'.join(_FORMATS)}))?(?:\.({'|'.join(_COMPRESSIONS)}))?\Z", re.IGNORECASE | re.ASCII
)


class Input(NamedTuple):
    """A file, as it was when the job began."""

    path: str
    """The path is absolute, so that it means the same to a worker."""
    size: int
    mtime_ns: int
    ctime_ns: int

    @property
    def is_stream(self) -> bool:
        """Whether this is standard input or a pipe, which can be read only once and only here."""
        return self.size == self.mtime_ns == self.ctime_ns == 0

    @property
    def stem(self) -> str:
        """The file's name without the endings of its format."""
        if self.is_stream:
            return "stdin"
        return _ENDINGS.sub("", os.path.basename(self.path), count=1) or "data"


class Batch(NamedTuple):
    """Neighbouring rows of one input."""

    values: Any
    """An Arrow column of texts, or a list in which a row is a text, a chat or `None`."""
    bytes_read: int
    """How far into the file the reader has come."""
    lines: Sequence[int | None] | None = None
    """The line on which each row starts, in a file that has lines."""


class MissingFieldError(FormatError):
    """A row does not have the field."""

    @classmethod
    def among(cls, field: str, names: Sequence[str]) -> MissingFieldError:
        shown = ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if names[12:] else "")
        return cls(f"there is no field {field!r}; it has {shown or 'none'}")


def damaged(cause: object) -> FormatError:
    """Return the error for a file that its format's library cannot read."""
    cause = " ".join(str(cause).split()).rstrip(".")
    return FormatError(f"the file is cut off or damaged ({cause}); fetch it again")


def endings(path: str) -> tuple[str | None, str | None]:
    """Return the format and the compression that a file's name states."""
    found = _ENDINGS.search(path)
    format, compression = (ending.lower() for ending in found.groups("")) if found else ("", "")
    return _FORMATS.get(format), _COMPRESSIONS.get(compression)


def find(paths: Iterable[str], has_field: Callable[[Input], bool]) -> tuple[list[Input], list[str]]:
    """Return the inputs, each once, and the paths in the folders that are left out.

    JSON, CSV and Arrow files often describe the data beside them, so those in a folder are inputs
    only if `has_field` says so.
    """
    found: dict[str, Input] = {}
    left_out: list[str] = []
    for path in paths:
        if path != STANDARD_INPUT and os.path.isdir(path):
            sources = _under(path, has_field, left_out)
        else:
            sources = [at(path)]
        for source in sources:
            key = os.path.realpath(source.path)
            if key not in found or key == source.path:
                found[key] = source
    return list(found.values()), [path for path in left_out if os.path.realpath(path) not in found]


def at(path: str) -> Input:
    """Return the input that is at this path now."""
    if path == STANDARD_INPUT or not stat.S_ISREG((status := os.stat(path)).st_mode):
        return Input(path, 0, 0, 0)
    # A link keeps its own name: in the Hub's cache, its target is named by a hash.
    folder, name = os.path.split(path)
    path = os.path.join(os.path.realpath(folder), name)
    return Input(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _under(folder: str, has_field: Callable[[Input], bool], left_out: list[str]) -> list[Input]:
    sources, without_field = [], {}
    for path in sorted(_walk(folder, set())):
        format = None if os.path.basename(path).startswith(".") else endings(path)[0]
        if format is None or (source := at(path)).is_stream:
            left_out.append(path)
        elif format in ("parquet", "jsonl") or has_field(source):
            sources.append(source)
        else:
            without_field[path] = source
    if not sources and not without_field:
        raise ValueError(
            f"{folder} has no Parquet, Arrow, JSON or CSV file; name the files themselves"
        )
    left_out += without_field
    # If no file has the field, reading them tells the user which fields there are.
    return sources or list(without_field.values())


def _walk(folder: str, visited: set[str]) -> Iterator[str]:
    """Yield the files and the hidden folders. Links are followed, and no folder is seen twice."""
    visited.add(os.path.realpath(folder))
    for path in sorted(os.path.join(folder, name) for name in os.listdir(folder)):
        if os.path.basename(path).startswith(".") or not os.path.isdir(path):
            yield path
        elif os.path.realpath(path) not in visited:
            yield from _walk(path, visited)
