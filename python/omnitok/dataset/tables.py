"""Reads one field of a Parquet or Arrow file. Texts stay in Arrow's memory, with no copy."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy
import pyarrow
from pyarrow import types

from omnitok.dataset.fields import CHAT_KEYS, outer_key, value_of
from omnitok.dataset.inputs import ROW_BYTES, MissingFieldError
from omnitok.errors import FormatError

#: Parquet is read by rows, whose size is known only on average, so few are asked for at a time.
_PARQUET_ROWS = 256

#: A column chunk up to this size is read as a dictionary, which holds a repeated text once.
_SMALL_CHUNK_BYTES = 16 << 20

#: A record batch, and the share of the file that has been read.
_Part = tuple[Any, float]


def read(file: Any, format: str, field: str, batch_bytes: int) -> Iterator[tuple[Any, float]]:
    """Yield the values of about `batch_bytes` of rows, and the share of the file read so far."""
    table = _Parquet(file) if format == "parquet" else _Arrow(file)
    path, kind, siblings = _locate(table.schema, field)
    values = getattr(kind, "storage_type", kind)
    values = values.value_type if types.is_dictionary(values) else values
    if re.fullmatch(r"null|(large_)?(string|binary)(_view)?", str(values)):
        yield from _texts(table.parts([path], batch_bytes), path, batch_bytes)
    elif types.is_nested(kind):
        paths = [path, *([*path[:-1], key] for key in CHAT_KEYS if key in siblings)]
        yield from _chats(table.parts(paths, batch_bytes), field, batch_bytes)
    else:
        raise FormatError(f"the field {field!r} holds {kind}, not text; name another")


def _locate(schema: Any, field: str) -> tuple[list[str], Any, list[str]]:
    """Return the names that lead to the field, its type, and the names beside it."""
    path, rest, kind = [], field, pyarrow.struct(schema)
    while True:
        names = [child.name for child in kind] if types.is_struct(kind) else []
        name = rest if rest in names else outer_key(rest, names)
        if name is None:
            raise MissingFieldError.among(field, [field.removesuffix(rest) + it for it in names])
        if names.count(name) > 1:
            raise FormatError(f"several columns are named {name!r}; rename all but one")
        path.append(name)
        kind = kind.field(name).type
        if name == rest:
            return path, kind, names
        rest = rest[len(name) + 1 :]


class _Arrow:
    """An Arrow IPC file or stream, such as a Feather file or what `datasets` saves."""

    def __init__(self, file: Any) -> None:
        is_stream = file.read(6) != b"ARROW1"
        file.seek(0)
        self._file = file
        if is_stream:
            reader = self._batches = pyarrow.ipc.open_stream(file)
        else:
            reader = pyarrow.ipc.open_file(file)
            self._batches = map(reader.get_batch, range(reader.num_record_batches))
        self.schema = reader.schema

    def parts(self, paths: list[list[str]], batch_bytes: int) -> Iterator[_Part]:
        size, bytes_read = self._file.size(), 0
        for batch in self._batches:
            bytes_read += batch.get_total_buffer_size()
            yield batch.select(sorted({path[0] for path in paths})), min(1, bytes_read / size)


class _Parquet:
    def __init__(self, file: Any) -> None:
        self._raw = file
        self._file = self._open()
        if any("dictionary" in str(kind) for kind in self._file.schema_arrow.types):
            # pyarrow would copy the whole dictionary into each batch. Only the Arrow schema in the
            # footer asks for a dictionary, and no option overrides that, so its key is renamed.
            footer = pyarrow.BufferOutputStream()
            self._file.metadata.write_metadata_file(footer)
            renamed = footer.getvalue().to_pybytes().replace(b"ARROW:schema", b"ARROW:unused")
            plain = self._open(source=pyarrow.BufferReader(renamed)).metadata
            self._file = self._open(metadata=plain)
        self.schema = self._file.schema_arrow

    def _open(self, **options: Any) -> Any:
        from pyarrow import parquet

        # With these options pyarrow holds a page at a time, not a whole row group.
        paging = {"pre_buffer": False, "buffer_size": 1 << 20, "page_checksum_verification": True}
        return parquet.ParquetFile(**{"source": self._raw, **paging, **options})

    def parts(self, paths: list[list[str]], batch_bytes: int) -> Iterator[_Part]:
        metadata, rows_read = self._file.metadata, 0
        columns = [".".join(path) for path in paths]
        names = [metadata.schema.column(leaf).path for leaf in range(metadata.num_columns)]
        leaves = [i for i, name in enumerate(names) if outer_key(f"{name}.", columns)]
        is_text = columns[0] in names
        compact = self._open(metadata=metadata, read_dictionary=columns) if is_text else None
        for index in range(metadata.num_row_groups):
            group = metadata.row_group(index)
            size = sum(group.column(leaf).total_uncompressed_size for leaf in leaves)
            row_bytes = size // max(1, group.num_rows)
            which = {"row_groups": [index], "columns": columns, "use_threads": False}
            if compact and size <= _SMALL_CHUNK_BYTES and len(paths[0]) == 1:
                batches = compact.iter_batches(1 << 16, **which)
            else:
                if compact and (first := next(compact.iter_batches(1, **which), None)):
                    # The file holds a repeated text once, so the average does not show it.
                    repeated = getattr(_column(first, paths[0]), "dictionary", pyarrow.nulls(0))
                    row_bytes = max(row_bytes, _byte_counts(repeated).max(initial=0))
                row_count = min(_PARQUET_ROWS, 1 + batch_bytes // (row_bytes + ROW_BYTES))
                batches = self._file.iter_batches(row_count, **which)
            for batch in batches:
                rows_read += len(batch)
                yield batch, rows_read / metadata.num_rows


def _texts(parts: Iterator[_Part], path: list[str], batch_bytes: int) -> Iterator[Any]:
    """Join and split the parts, so that each batch has about `batch_bytes` of text."""
    chunks: list[Any] = []
    size = 0
    for batch, share_read in parts:
        column, start = _column(batch, path), 0
        ends = numpy.cumsum(_byte_counts(column) + ROW_BYTES)
        if chunks and chunks[0].type != column.type:
            yield pyarrow.chunked_array(chunks), share_read
            chunks, size = [], 0
        while start < len(column):
            before = ends[start - 1] if start else 0
            stop = min(len(column), int(ends.searchsorted(before + batch_bytes - size)) + 1)
            chunks.append(column[start:stop])
            size, start = size + ends[stop - 1] - before, stop
            if size >= batch_bytes:
                yield pyarrow.chunked_array(chunks), share_read
                chunks, size = [], 0
    if chunks:
        yield pyarrow.chunked_array(chunks), 1.0


def _column(batch: Any, path: list[str]) -> Any:
    column = batch.column(path[0])
    for name in path[1:]:
        column = column.flatten()[column.type.get_field_index(name)]
    return getattr(column, "storage", column)


def _byte_counts(column: Any) -> Any:
    """Return the size of each row's text. Asking pyarrow for a numpy array would import pandas."""
    from pyarrow import compute

    if types.is_null(column.type):
        return numpy.zeros(len(column), "int64")
    is_dictionary = types.is_dictionary(column.type)
    texts = column.dictionary if is_dictionary else column
    counts = compute.binary_length(texts.cast("large_binary"))
    counts = counts.take(column.indices) if is_dictionary else counts
    # A null's slot may hold any number.
    return numpy.frombuffer(counts.buffers()[1] or b"", "int64")[: len(column)].clip(0, 1 << 40)


def _chats(parts: Iterator[_Part], field: str, batch_bytes: int) -> Iterator[Any]:
    """Yield the rows' chats. A row that is refused ends its batch, so that its number is known."""
    chats: list[Any] = []
    size = 0
    for batch, share_read in parts:
        as_written = _unpadder(pyarrow.struct(batch.schema))
        row_bytes = batch.nbytes // max(1, len(batch)) + ROW_BYTES
        for start in range(0, len(batch), _PARQUET_ROWS):
            for row in batch.slice(start, _PARQUET_ROWS).to_pylist():
                try:
                    chats.append(value_of(as_written(row), field))
                except MissingFieldError:
                    chats.append(None)
                except FormatError:
                    yield chats, share_read
                    raise
                size += row_bytes
                if size >= batch_bytes:
                    yield chats, share_read
                    chats, size = [], 0
    if chats:
        yield chats, 1.0


def _unpadder(kind: Any) -> Callable[[Any], Any]:
    """Return a function that gives a value of this type as it was before Arrow stored it.

    Arrow gives each struct the keys of all rows, with a null where a row had none.
    """
    if getattr(kind, "extension_name", None) == "arrow.json":
        return json.loads
    if types.is_struct(kind):
        inner = {child.name: _unpadder(child.type) for child in kind}
        return lambda row: {key: inner[key](it) for key, it in row.items() if it is not None}
    if types.is_map(kind):
        item = _unpadder(kind.item_type)
        return lambda pairs: {key: None if it is None else item(it) for key, it in pairs}
    if types.is_nested(kind) and hasattr(kind, "value_type"):
        item = _unpadder(kind.value_type)
        return lambda items: [None if it is None else item(it) for it in items]
    return lambda value: value
