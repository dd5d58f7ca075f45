"""A data set's files, and one field of them in batches. Each error names the file and the row."""

from __future__ import annotations

import io
import json
import os
import re
import stat
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pyarrow

from omnitok.column import Texts
from omnitok.errors import FormatError, LimitError

#: Enough text to keep the cores busy. Larger batches cost a tenth more, for fresh pages of memory.
BATCH_BYTES = min(os.cpu_count() or 1, 16) << 19

#: What a row takes in memory besides its text.
_ROW_BYTES = 64

#: Parquet is read by rows, whose size is known only on average, so few are asked for at a time.
_PARQUET_ROWS = 256

#: Reading a line takes several times its size in memory.
MAX_LINE_BYTES = 256 << 20

_SUFFIX = re.compile(r"(\.(parquet|pq|jsonl|ndjson|json))?(\.(gz|zst|zstd))?$", re.IGNORECASE)
#: What is taken from a folder. A plain `.json` there is a description of the data.
_DATA_FILE = re.compile(
    r"\.(parquet|pq|jsonl|ndjson|(jsonl|ndjson|json)\.(gz|zst|zstd))$", re.IGNORECASE
)
_FORMATS = {
    "parquet": (b"PAR1", (".parquet", ".pq")),
    "gzip": (b"\x1f\x8b", (".gz",)),
    "zstd": (b"\x28\xb5\x2f\xfd", (".zst", ".zstd")),
}
_JSON_TYPES = {dict: "an object", list: "a list", str: "a string", bool: "a boolean"}


class Input(NamedTuple):
    """A file, as it was when the job began."""

    path: str
    """Absolute, so that it means the same to a worker."""
    size: int
    mtime_ns: int
    ctime_ns: int

    @property
    def stem(self) -> str:
        """The file's name without the endings of its format."""
        return _SUFFIX.sub("", os.path.basename(self.path), count=1) or "data"


class Batch(NamedTuple):
    texts: Texts
    bytes_read: int
    """How far into the file the reader has come."""


def find(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[Input]:
    """Return the named files and the data files under the named folders, each once."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not listed:
        raise ValueError("paths is empty; name Parquet or JSON Lines files, or a folder of them")
    found = {}
    for path in map(os.path.expanduser, listed):
        for file in _files_under(path) if os.path.isdir(path) else [path]:
            status = os.stat(file)
            if not stat.S_ISREG(status.st_mode):
                raise ValueError(f"{file} is a pipe or a device; save the data set as a file")
            # A link keeps its own name: in the Hub's cache, its target is named by a hash.
            folder, name = os.path.split(file)
            file = os.path.join(os.path.realpath(folder), name)
            found[file] = Input(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return list(found.values())


def _files_under(folder: str) -> list[str]:
    def fail(error: OSError) -> None:
        raise error

    files = []
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(".")]
        wanted = (name for name in names if _DATA_FILE.search(name) and not name.startswith("."))
        files += [os.path.join(parent, name) for name in wanted]
    if not files:
        raise ValueError(f"{folder} has no .parquet or .jsonl file; name the files themselves")
    return sorted(files)


def read(source: Input, field: str) -> Iterator[Batch]:
    """Yield the field's value in each row."""
    format = _format(source.path)
    if format == "parquet":
        return _read_parquet(source, field)
    if format is not None and source.size == 0:
        raise _error(source, 1, "the archive is empty, so it was cut off; fetch it again")
    return _read_json_lines(source, field, format)


def _format(path: str) -> str | None:
    with open(path, "rb") as file:
        start = file.read(4)
    by_content = (name for name, (magic, _) in _FORMATS.items() if start.startswith(magic))
    by_name = (name for name, (_, endings) in _FORMATS.items() if path.lower().endswith(endings))
    return next(by_content, None) or next(by_name, None)


def _read_parquet(source: Input, field: str) -> Iterator[Batch]:
    from pyarrow import parquet

    rows_read = 0
    try:
        # With these options pyarrow holds a page at a time, not a whole row group.
        with (
            pyarrow.OSFile(os.fsencode(source.path)) as raw,
            parquet.ParquetFile(
                raw, pre_buffer=False, buffer_size=1 << 20, page_checksum_verification=True
            ) as file,
        ):
            _check_column(source, file.schema_arrow, field)
            chunks, size = [], 0
            for chunk in _parquet_chunks(file, field):
                chunks.append(chunk)
                rows_read += len(chunk)
                size += chunk.get_total_buffer_size() + _ROW_BYTES * len(chunk)
                if size >= BATCH_BYTES:
                    bytes_read = source.size * rows_read // file.metadata.num_rows
                    yield Batch(pyarrow.chunked_array(chunks), bytes_read)
                    chunks, size = [], 0
            if chunks:
                yield Batch(pyarrow.chunked_array(chunks), source.size)
    except MemoryError:
        raise
    except (OSError, pyarrow.ArrowException) as error:
        raise _damaged(source, rows_read + 1, error) from None


def _parquet_chunks(file: Any, field: str) -> Iterator[Any]:
    leaf = [file.schema.column(index).path for index in range(len(file.schema))].index(field)
    for index in range(file.num_row_groups):
        column = file.metadata.row_group(index).column(leaf)
        fitting = BATCH_BYTES * column.num_values // max(1, column.total_uncompressed_size)
        row_count = max(1, min(_PARQUET_ROWS, fitting))
        for batch in file.iter_batches(row_count, [index], [field], use_threads=False):
            yield batch.column(field)


def _check_column(source: Input, schema: Any, field: str) -> None:
    if field not in schema.names:
        raise _error(source, 1, _missing(field, schema.names))
    if schema.names.count(field) > 1:
        raise _error(source, 1, f"several columns are named {field!r}; rename all but one")
    kind = schema.field(field).type
    values = getattr(kind, "storage_type", kind)
    values = values.value_type if pyarrow.types.is_dictionary(values) else values
    if not re.fullmatch(r"null|(large_)?(string|binary)(_view)?", str(values)):
        raise _error(source, 1, f"the field {field!r} holds {kind}, not text; name another")


def _read_json_lines(source: Input, field: str, compression: str | None) -> Iterator[Batch]:
    texts: list[str | None] = []
    row, line_number, size = 1, 1, 0
    with pyarrow.OSFile(os.fsencode(source.path)) as raw:
        stream = pyarrow.CompressedInputStream(raw, compression) if compression else raw
        # A read that fails loses its bytes, so a small buffer tells closely where the damage is.
        lines = io.BufferedReader(stream, 8 << 10 if compression else 1 << 20)
        try:
            while line := lines.readline(MAX_LINE_BYTES + 1):
                if len(line) > MAX_LINE_BYTES:
                    reason = f"the line has more than {MAX_LINE_BYTES >> 20} MiB; {_ONE_A_LINE}"
                    raise LimitError(f"{_place(source, row, line_number)}: {reason}")
                # Files that were joined have a BOM at the start of each.
                line = line.removeprefix(b"\xef\xbb\xbf")
                if line and not line.isspace():
                    texts.append(_parse(line, field))
                    row += 1
                    size += len(line) + _ROW_BYTES
                line_number += 1
                if size >= BATCH_BYTES:
                    yield Batch(texts, raw.tell())
                    texts, size = [], 0
        except MemoryError:
            raise
        except (OSError, pyarrow.ArrowException) as error:
            raise _damaged(source, row, error) from None
        except ValueError as error:
            raise FormatError(f"{_place(source, row, line_number)}: {error}") from None
    if texts:
        yield Batch(texts, source.size)


_ONE_A_LINE = "JSON Lines has one whole object on each line"
_decode_json = json.JSONDecoder().decode


def _parse(line: bytes, field: str) -> str | None:
    """Return the field's value, or raise a `ValueError` that says why there is none."""
    try:
        record = _decode_json(line.decode())
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text; save the file as JSON Lines in UTF-8") from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
        raise ValueError(f"it is not valid JSON ({cause}); {_ONE_A_LINE}") from None
    except RecursionError:
        raise ValueError("its JSON is nested too deeply; flatten it") from None
    if not isinstance(record, dict):
        raise ValueError(f"it is {_json_type(record)}; {_ONE_A_LINE}")
    if field not in record:
        raise ValueError(_missing(field, list(record)))
    value = record[field]
    if value is None or isinstance(value, str):
        return value
    raise ValueError(f"the field {field!r} is {_json_type(value)}, not text; name another")


def _json_type(value: object) -> str:
    return "null" if value is None else _JSON_TYPES.get(type(value), "a number")


def _missing(field: str, names: list[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if names[12:] else "")
    return f"there is no field {field!r}; it has {shown or 'none'}"


def _damaged(source: Input, row: int, error: Exception) -> FormatError:
    cause = " ".join(str(error).split()).rstrip(".")
    return _error(source, row, f"the file is cut off or damaged ({cause}); fetch it again")


def _error(source: Input, row: int, reason: str) -> FormatError:
    return FormatError(f"{_place(source, row, row)}: {reason}")


def _place(source: Input, row: int, line_number: int) -> str:
    return f"{source.path}, row {row}" + (f" (line {line_number})" if line_number != row else "")
