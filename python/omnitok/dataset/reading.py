"""Reads one field of an input in batches, whatever its format and compression.

The readers say what is wrong with a file. This module adds the file's name and the row.
"""

from __future__ import annotations

import bz2
import contextlib
import gzip
import importlib
import io
import itertools
import lzma
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Generator, Iterator
from typing import Any

import pyarrow

from omnitok.background import Background
from omnitok.dataset import inputs, tables
from omnitok.dataset.fields import holds_field, value_of
from omnitok.dataset.inputs import Batch, Input, MissingFieldError
from omnitok.dataset.summary import Row
from omnitok.dataset.text_files import TextFile
from omnitok.errors import FormatError, LimitError

#: How much of a file's start is looked at to tell its format.
_HEAD_BYTES = 64 << 10
_COMPRESSIONS = {
    "gzip": b"\x1f\x8b",
    "zstd": b"\x28\xb5\x2f\xfd",
    "xz": b"\xfd7zXZ",
    "bzip2": b"BZh",
}
_TABLES = {"parquet": b"PAR1", "arrow": (b"ARROW1", b"\xff\xff\xff\xff")}

try:
    _zstd: Any = importlib.import_module(
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    )
except ImportError:
    _zstd = None
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, pyarrow.ArrowException)
_DAMAGE_TOO = (_zstd.ZstdError,) if _zstd else ()


class Reader:
    """Iterates over the batches of one input."""

    def __init__(self, source: Input, field: str, encoding: str | None) -> None:
        self._source, self._field, self._encoding = source, field, encoding
        self._rows_read = 0
        self._seeks_field = False
        self._text: TextFile | None = None

    def has_field(self) -> bool:
        """Whether any row has the field. A file that cannot be read is taken to have it."""
        self._seeks_field = True
        with contextlib.closing(self.batches(1)) as batches:
            try:
                next(batches, None)
            except (FormatError, LimitError) as error:
                return not isinstance(error, MissingFieldError)
        return True

    def batches(self, batch_bytes: int) -> Generator[Batch]:
        """Yield the rows in batches of about this size."""
        with contextlib.ExitStack() as stack:
            path = self._source.path
            is_standard = path == inputs.STANDARD_INPUT
            file = sys.stdin.buffer if is_standard else stack.enter_context(open(path, "rb"))
            try:
                yield from self._read(file, batch_bytes, stack)
            except MemoryError:
                raise
            except (FormatError, LimitError) as error:
                raise self._placed(error) from None
            except _DAMAGE + _DAMAGE_TOO as error:
                raise self._placed(inputs.damaged(error)) from None

    def _placed(self, error: Exception) -> Exception:
        row = Row(self._source.path, self._rows_read + 1, self._text.line if self._text else None)
        return type(error)(f"{row.place}: {error}")

    def _read(self, file: Any, batch_bytes: int, stack: contextlib.ExitStack) -> Iterator[Batch]:
        format, compression = inputs.endings(self._source.path)
        raw = data = _Peeked(file)
        if compression := _by_content(raw.head, _COMPRESSIONS) or compression:
            if not raw.head:
                raise inputs.damaged("it is empty")
            data = _Peeked(stack.enter_context(_decompressed(raw, compression)))
        if data.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise FormatError("it is a workbook or a ZIP archive; save it as CSV, or unpack it")
        format = _by_content(data.head, _TABLES) or format
        if format not in _TABLES:
            self._text = TextFile(data, data.head, self._encoding)
            batches = self._from_text(self._text, format, raw, batch_bytes)
            # Ctrl-C could not stop a thread that waits for a pipe, and `has_field` needs only the
            # first batch.
            reads_ahead = not (self._source.is_stream or self._seeks_field)
            yield from _read_ahead(batches) if reads_ahead else batches
            return
        if compression or self._source.is_stream:
            # A table's index is at its end, so copy the data to a file that can seek.
            copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(data, copy)
            copy.seek(0)
            table = pyarrow.PythonFile(copy, "r")
        else:
            table = stack.enter_context(pyarrow.OSFile(os.fsencode(self._source.path)))
        for values, share_read in tables.read(table, format, self._field, batch_bytes):
            self._rows_read += len(values)
            yield Batch(values, int(share_read * self._source.size))

    def _from_text(
        self, text: TextFile, format: str | None, raw: _Peeked, batch_bytes: int
    ) -> Iterator[Batch]:
        values, lines, size = [], [], 0
        records = text.records(format, self._field)
        for record, char_count in records:
            try:
                values.append(value_of(record, self._field))
            except MissingFieldError:
                rest = itertools.chain([record], (later for later, _ in records))
                if self._seeks_field and any(holds_field(it, self._field) for it in rest):
                    return
                raise
            lines.append(text.line)
            self._rows_read += 1
            size += char_count + inputs.ROW_BYTES
            if size >= batch_bytes:
                yield Batch(values, raw.bytes_read, lines)
                values, lines, size = [], [], 0
        if values:
            yield Batch(values, raw.bytes_read, lines)


class _Peeked(io.RawIOBase):
    """A stream whose first bytes are known beforehand, even if it cannot seek."""

    def __init__(self, stream: Any) -> None:
        self.head: bytes = stream.read(_HEAD_BYTES)
        self.bytes_read = 0
        self._unread, self._stream = io.BytesIO(self.head), stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._unread.readinto(buffer) or self._stream.readinto(buffer)
        self.bytes_read += size
        return size


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Parse each batch on another thread, while the core encodes the batch before it."""

    def start_reading() -> Background[Batch | None]:
        return Background(lambda: next(batches, None))

    coming = start_reading()
    try:
        while (batch := coming.wait()) is not None:
            coming = start_reading()
            yield batch
    finally:
        coming.join()  # The caller is about to close the file.


def _by_content(head: bytes, signatures: dict[str, Any]) -> str | None:
    return next((name for name, start in signatures.items() if head.startswith(start)), None)


def _decompressed(raw: _Peeked, compression: str) -> Any:
    stream = io.BufferedReader(raw)
    if compression != "zstd":
        openers: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
        return openers[compression](stream)
    if _zstd is None:
        # pyarrow reads every file but those of `zstd --long`.
        return pyarrow.CompressedInputStream(stream, "zstd")
    window = _zstd.DecompressionParameter.window_log_max
    return _zstd.open(stream, options={window: window.bounds()[1]})
