"""A shard's files, in the stored format that docs/datasets.md states.

A shard is written under temporary names, and `publishing` then puts it in place. Its record goes
last, so a shard with a record is whole, and the record says what it was made from.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy
from numpy.typing import NDArray

from omnitok.dataset.inputs import Input
from omnitok.dataset.summary import Tally

FORMAT = 1
IDS, OFFSETS, MASK, RECORD = ".bin", ".offsets.npy", ".mask.npy", ".shard.json"

#: A file's name may have 255 bytes. These leave room for the longest ending, for the rest of a
#: temporary name, and for a hash.
MAX_NAME_BYTES, _TEMPORARY_BYTES, _HASHED_BYTES = 243, 233, 230
_TEMPORARY = re.compile(r"\.(.*)\.[0-9a-f]{16}\.tmp", re.DOTALL)

Record = dict[str, Any]


class Shard(NamedTuple):
    """An input, and what the folder held for it when the job began."""

    folder: str
    name: str
    """The name that the shard takes, unless that name proves to belong to another input."""
    source: Input
    replaces: Record | None = None
    """The record of the shard that this input made earlier."""
    moved_from: tuple[str, ...] = ()
    """The shards whose inputs are gone. One of those may be this input under an earlier path."""
    changes_model: bool = False
    """Whether the job makes all of the folder's shards again, with another model or dtype."""

    def path(self, name: str, ending: str = IDS) -> str:
        return os.path.join(self.folder, name + ending)

    def possible_names(self) -> list[str]:
        """Return each name that this run or another may give the input's shard."""
        stem = self.source.stem
        names = dict.fromkeys(
            [self.name, *self.moved_from, stem, hashed_name(stem, self.source.path)]
        )
        return [name for name in names if len(os.fsencode(name)) <= MAX_NAME_BYTES]


def hashed_name(stem: str, identity: str) -> str:
    """Return the name of a shard whose stem is taken or too long."""
    return f"{_shortened(stem, _HASHED_BYTES)}-{digest(identity)}"


def digest(identity: str) -> str:
    return hashlib.sha256(os.fsencode(identity)).hexdigest()[:12]


def _shortened(name: str, byte_count: int) -> str:
    while len(os.fsencode(name)) > byte_count:
        name = name[:-1]
    return name


def read_record(path: str) -> Record | None:
    """Return the record, or `None` if the file is missing, damaged or another program's."""
    try:
        with open(path, "rb") as file:
            record: Record = json.load(file)
        return record if isinstance(record["input"]["path"], str) else None
    except (FileNotFoundError, IsADirectoryError, KeyError, TypeError, ValueError):
        return None


def without_lengths(record: Record) -> Record:
    """Return a record without its histogram, which is too large to keep for thousands of shards."""
    return {key: value for key, value in record.items() if key != "lengths"}


def sizes(record: Record | None) -> dict[str, int]:
    """Return the size of each array that a record stands for, by its ending."""
    return dict(zip((IDS, OFFSETS, MASK), (record or {}).get("sizes", ()), strict=False))


def tally_if_whole(shard: Shard, name: str, record: Record) -> Tally | None:
    """Return the record's figures, if its files are whole and were made from the input as it is."""
    try:
        found = {ending: os.path.getsize(shard.path(name, ending)) for ending in sizes(record)}
        if record["input"] != shard.source._asdict() or not found or found != sizes(record):
            return None
        lengths = Counter({int(length): rows for length, rows in record["lengths"].items()})
        return Tally(lengths, record["null_rows"], MASK in found, record.get("trained_tokens", 0))
    except (AttributeError, FileNotFoundError, KeyError, TypeError, ValueError):
        return None


class Writer:
    """Writes a shard's files under temporary names, and removes what is left of them on exit."""

    def __init__(self, shard: Shard, dtype: str) -> None:
        self._shard = shard
        self._dtype = numpy.dtype(dtype).newbyteorder("<")
        self._files: dict[str, BinaryIO] = {}
        self._rows = self._num_tokens = 0

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, *exception: object) -> None:
        for file in self._files.values():
            with contextlib.suppress(OSError):
                file.close()
            remove(file.name)

    def append(
        self,
        ids: NDArray[numpy.uint32],
        offsets: NDArray[numpy.int64],
        mask: NDArray[numpy.uint8] | None,
    ) -> None:
        with naming_failures(self._shard):
            self._file(IDS).write(ids.astype(self._dtype, copy=False).data)
            ends = offsets[1:] + self._num_tokens
            self._file(OFFSETS).write(ends.astype("<i8", copy=False).data)
            if mask is not None:
                self._file(MASK).write(mask.data)
        self._rows += len(offsets) - 1
        self._num_tokens += len(ids)

    def finish(self, options: dict[str, Any], tally: Tally) -> dict[str, str]:
        """Complete the files and add the record. Returns their paths by ending, the record last."""
        with naming_failures(self._shard):
            arrays = [IDS, OFFSETS, MASK] if tally.has_chats else [IDS, OFFSETS]
            record = {
                "format": FORMAT,
                **options,
                "input": self._shard.source._asdict(),
                "sizes": [self._file(ending).tell() for ending in arrays],
                "rows": tally.rows,
                "null_rows": tally.null_rows,
                "num_tokens": tally.num_tokens,
                **({"trained_tokens": tally.trained_tokens} if tally.has_chats else {}),
                "exact": tally.exact,
                "lengths": {str(n): rows for n, rows in sorted(tally.rows_by_length.items())},
            }
            self._file(RECORD).write(json.dumps(record).encode() + b"\n")
            for ending, file in self._files.items():
                file.seek(0)
                self._write_header(ending)
                file.flush()
                os.fsync(file.fileno())
                file.close()
        return {ending: file.name for ending, file in self._files.items()}

    def _file(self, ending: str) -> BinaryIO:
        if ending not in self._files:
            # `tempfile` would make files that only their owner may read.
            self._files[ending] = open(temporary_path(self._shard), "xb")  # noqa: SIM115
            self._write_header(ending)
            if ending == OFFSETS:
                self._files[ending].write(bytes(8))
        return self._files[ending]

    def _write_header(self, ending: str) -> None:
        """Write the header of a `.npy` file. numpy pads it so that the length can grow in place."""
        layouts = {OFFSETS: ("<i8", self._rows + 1), MASK: ("|u1", self._num_tokens)}
        if ending in layouts:
            dtype, length = layouts[ending]
            header = {"descr": dtype, "fortran_order": False, "shape": (length,)}
            write_header: Any = numpy.lib.format.write_array_header_1_0
            write_header(self._files[ending], header)


@contextlib.contextmanager
def naming_failures(shard: Shard) -> Iterator[None]:
    """Add the shard's path to an error of the system, such as a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        named = type(error)(
            f"{shard.path(shard.name)} cannot be written: {error.strerror}; finished shards are "
            "kept, so correct that and run the job again"
        )
        named.errno = error.errno
        raise named from None


def temporary_path(shard: Shard) -> str:
    name = _shortened(shard.name, _TEMPORARY_BYTES)
    return os.path.join(shard.folder, f".{name}.{os.urandom(8).hex()}.tmp")


def remove_temporary_files(folder: str, names: Iterable[str]) -> None:
    """Remove the temporary files of the shards with these names."""
    shortened = {_shortened(name, _TEMPORARY_BYTES) for name in names}
    for file in os.listdir(folder):
        if (found := _TEMPORARY.fullmatch(file)) and found[1] in shortened:
            remove(os.path.join(folder, file))


def remove(path: str) -> None:
    """Remove a file or a folder if possible. Unlike `rmtree`, stop if the folder is renamed."""
    with contextlib.suppress(OSError):
        if not os.path.isdir(path):
            return os.remove(path)
        for name in os.listdir(path):
            remove(os.path.join(path, name))
        os.rmdir(path)
