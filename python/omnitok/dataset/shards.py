"""Shards on disk, in the stored format that docs/datasets.md states.

A shard's files are written under temporary names and then renamed, its record last. So a shard
with a record is whole, and the record says what it was made from.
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
from omnitok.dataset.summary import Lengths

FORMAT = 1
_IDS, _OFFSETS, _RECORD = ".bin", ".offsets.npy", ".shard.json"
_TEMPORARY = re.compile(r"\.(.*)\.[0-9a-f]{16}\.tmp", re.DOTALL)


class Shard(NamedTuple):
    """Where the ids of one input go."""

    folder: str
    name: str
    source: Input

    def path(self, ending: str = _IDS) -> str:
        return os.path.join(self.folder, self.name + ending)

    def finished(self, options: dict[str, Any]) -> Lengths | None:
        """Return its rows' lengths if it is whole, and was made from this input in this way."""
        record = _read_record(self.path(_RECORD))
        try:
            by_length = Counter({int(length): rows for length, rows in record["lengths"].items()})
            lengths = Lengths(by_length, record["null_rows"])
            sizes = [os.path.getsize(self.path(ending)) for ending in (_IDS, _OFFSETS)]
            expected = self._record(options, lengths, sizes)
        except (AttributeError, KeyError, OSError, TypeError, ValueError):
            return None
        return lengths if record == expected else None

    @contextlib.contextmanager
    def writing(self, options: dict[str, Any], lengths: Lengths) -> Iterator[Writer]:
        """Yield a writer. If the block succeeds, the shard appears, with `lengths` as by then."""
        with contextlib.ExitStack() as stack:
            ids, offsets, record = (stack.enter_context(self._temporary()) for _ in range(3))
            writer = Writer(ids, offsets, options["dtype"])
            yield writer
            sizes = writer.finish()
            record.write(json.dumps(self._record(options, lengths, sizes)).encode() + b"\n")
            for file in (ids, offsets, record):
                file.flush()
                os.fsync(file.fileno())
                file.close()
            # At no moment may an older shard's files stand beside the new ones.
            for ending in (_RECORD, _IDS):
                _remove(self.path(ending))
            for file, ending in ((offsets, _OFFSETS), (ids, _IDS), (record, _RECORD)):
                os.replace(file.name, self.path(ending))

    @contextlib.contextmanager
    def _temporary(self) -> Iterator[BinaryIO]:
        # Not `tempfile`, whose files only their owner may read.
        path = os.path.join(self.folder, f".{self.name}.{os.urandom(8).hex()}.tmp")
        try:
            with open(path, "xb") as file:
                yield file
        finally:
            _remove(path)

    def _record(
        self, options: dict[str, Any], lengths: Lengths, sizes: list[int]
    ) -> dict[str, Any]:
        return {
            "format": FORMAT,
            **options,
            "input": self.source._asdict(),
            "sizes": sizes,
            "rows": lengths.rows,
            "null_rows": lengths.null_rows,
            "num_tokens": lengths.num_tokens,
            "lengths": {str(n): rows for n, rows in sorted(lengths.rows_by_length.items())},
        }


class Writer:
    """Appends rows to a shard's two arrays."""

    def __init__(self, ids: BinaryIO, offsets: BinaryIO, dtype: str) -> None:
        self._ids, self._offsets = ids, offsets
        self._dtype = numpy.dtype(dtype).newbyteorder("<")
        self._rows = self._num_tokens = 0
        self._write_header()
        offsets.write(bytes(8))

    def append(self, ids: NDArray[numpy.uint32], offsets: NDArray[numpy.int64]) -> None:
        self._ids.write(ids.astype(self._dtype, copy=False).data)
        self._offsets.write((offsets[1:] + self._num_tokens).astype("<i8", copy=False).data)
        self._rows += len(offsets) - 1
        self._num_tokens += len(ids)

    def finish(self) -> list[int]:
        """Complete the files, and return their sizes."""
        sizes = [self._ids.tell(), self._offsets.tell()]
        self._offsets.seek(0)
        self._write_header()
        return sizes

    def _write_header(self) -> None:
        # numpy pads the header so that the length can grow in place.
        header = {"descr": "<i8", "fortran_order": False, "shape": (self._rows + 1,)}
        write_header: Any = numpy.lib.format.write_array_header_1_0
        write_header(self._offsets, header)


def plan(sources: list[Input], folder: str) -> list[Shard]:
    """Name each input's shard: by its stem, with a hash of its path if another has that stem.

    An input keeps the name that it has in the folder, and none takes that of a file that still
    exists. Names that differ only in case count as the same, as they do on macOS and Windows.
    """
    owners = {}
    for file in sorted(os.listdir(folder)):
        if file.endswith(_RECORD):
            with contextlib.suppress(KeyError, TypeError):
                path = _read_record(os.path.join(folder, file))["input"]["path"]
                if os.path.exists(path):
                    owners[file.removesuffix(_RECORD)] = path
    known = {path: name for name, path in owners.items()}
    claims = Counter(name.casefold() for name in owners)
    claims.update(source.stem.casefold() for source in sources if source.path not in known)

    def name(source: Input) -> str:
        if source.path in known:
            return known[source.path]
        if claims[source.stem.casefold()] == 1:
            return source.stem
        return f"{source.stem}-{hashlib.sha256(os.fsencode(source.path)).hexdigest()[:12]}"

    return [Shard(folder, name(source), source) for source in sources]


def remove_temporary_files(folder: str, shards: Iterable[Shard]) -> None:
    """Remove what killed processes left of these shards."""
    names = {shard.name for shard in shards}
    for file in os.listdir(folder):
        if (found := _TEMPORARY.fullmatch(file)) and found[1] in names:
            _remove(os.path.join(folder, file))


def _read_record(path: str) -> Any:
    try:
        with open(path, "rb") as file:
            return json.load(file)
    except (OSError, ValueError):
        return {}


def _remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)
