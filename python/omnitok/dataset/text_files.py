"""Reads the rows of JSON Lines, JSON and CSV files, one at a time."""

from __future__ import annotations

import csv
import io
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from omnitok.dataset import inputs
from omnitok.dataset.inputs import MissingFieldError
from omnitok.errors import FormatError, LimitError

_BOM = "\ufeff"
_WITH_BOM = ("utf-8-sig", "utf-16", "utf-32")
_SEPARATORS = ",;\t|"
#: The separator for a file with one column, in which a comma may be text.
_NO_SEPARATOR = "\x1f"
#: The header of a CSV file must be among this many first rows.
_TITLE_ROWS = 30
_JSON = json.JSONDecoder()
_NOT_BLANK = re.compile(f"[^ \t\r\n{_BOM}]")

#: A row, and how many characters it took.
_Record = tuple[Any, int]


class TextFile:
    """A file of text. A BOM tells its encoding, which is otherwise `encoding` or UTF-8."""

    def __init__(self, stream: Any, head: bytes, encoding: str | None) -> None:
        found = json.detect_encoding(head)
        self._encoding = found if found in _WITH_BOM else encoding or found
        self._head = head.decode(self._encoding, "replace").lstrip(_BOM)
        # A bad byte becomes a surrogate, so that it is found with its row and not ahead of it.
        self._text = io.TextIOWrapper(io.BufferedReader(stream), self._encoding, "surrogateescape")
        self._lines_read = 0
        self.line: int | None = None
        """The line on which the current row starts, if that is known."""

    def records(self, format: str | None, field: str) -> Iterator[_Record]:
        """Yield each row. Without a `format`, the file's first character tells JSON from CSV."""
        start = self._head.lstrip()
        try:
            if format == "csv" or (format is None and not start.startswith(("{", "["))):
                yield from self._csv(field)
            elif re.match(r"\[|\{[^\r\n]*[^}\s][ \t]*[\r\n]|\{\s*[\r\n]", start):
                yield from self._json_values()
            else:
                yield from self._json_lines()
        except UnicodeError:
            name = self._encoding.removesuffix("-sig").upper()
            raise FormatError(
                f"it is not {name} text; name its encoding, as in --encoding cp1252"
            ) from None
        except RecursionError:
            raise FormatError("its JSON is nested too deeply; flatten it") from None

    def _lines(self) -> Iterator[str]:
        while line := self._text.readline(inputs.MAX_LINE_BYTES + 1):
            if len(line) > inputs.MAX_LINE_BYTES:
                raise _too_long("line")
            self._lines_read += 1
            # Files that were joined have a BOM at the start of each.
            yield line if line.isascii() else _checked(line).removeprefix(_BOM)

    def _json_lines(self) -> Iterator[_Record]:
        self.line = 1
        for line in self._lines():
            if line and not line.isspace():
                try:
                    record = _JSON.decode(line)
                except ValueError as error:
                    raise _not_json(error, "JSON Lines has one whole object on each line") from None
                yield record, len(line)
            self.line += 1

    def _json_values(self) -> Iterator[_Record]:
        """Yield the items of arrays, and objects that span several lines."""
        values = _JsonValues(self._text)
        while values.peek():
            if not values.skip("["):
                yield values.take()
            elif not values.skip("]"):
                yield values.take()
                while values.skip(","):
                    yield values.take()
                if not values.skip("]"):
                    cause = "a comma is missing" if values.peek() else "the array is cut off"
                    raise FormatError(f"it is not valid JSON ({cause}); correct the file")

    def _csv(self, field: str) -> Iterator[_Record]:
        if not self._head.strip():
            return
        csv.field_size_limit(max(csv.field_size_limit(), inputs.MAX_LINE_BYTES))
        try:
            separator, title_rows, header = _find_header(self._head, field)
        except MissingFieldError:
            # The field's name may be among the bytes that could not be decoded.
            if not field.isascii() and "\ufffd" in self._head.partition("\n")[0]:
                raise UnicodeError from None
            raise
        column, *others = _columns_named(field, header)
        if others:
            raise FormatError(f"several columns are named {field!r}; rename all but one")
        width = _width(header)
        # As in an editor, CRLF inside a cell becomes LF only if every line ends with CRLF.
        self._text.reconfigure(newline="" if re.search("(?<!\r)\n", self._head) else None)
        is_spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
        rows = csv.reader(self._lines(), delimiter=separator, skipinitialspace=is_spaced)
        for _ in itertools.islice(rows, title_rows + 1):
            pass
        rows = csv.reader(self._lines(), rows.dialect, strict=True)
        self.line = self._lines_read + 1
        try:
            for row in rows:
                # Files that were joined repeat their header.
                if _width(row) and (row != header or width == 1):
                    if len(row) < width or _width(row) > len(header):
                        raise FormatError(
                            f"the header has {width} cells, and this row has {len(row)}; put "
                            f"quotes around a cell that holds {separator!r} or a line end"
                        )
                    yield {field: row[column] or None}, len(row[column])
                self.line = self._lines_read + 1
        except csv.Error as error:
            raise FormatError(
                f"it is not valid CSV ({error}); a cell that starts with a quote must end with "
                "one, and a quote inside it must be doubled"
            ) from None


class _JsonValues:
    """Parses one JSON value after another, and holds little more than one in memory."""

    def __init__(self, text: io.TextIOWrapper) -> None:
        self._text, self._buffer, self._at = text, "", 0

    def peek(self) -> str:
        """Return the next character that is not blank, or nothing at the end of the file."""
        while not (found := _NOT_BLANK.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def skip(self, character: str) -> bool:
        """Step over this character if it comes next, and return whether it did."""
        is_next = self.peek() == character
        self._at += is_next
        return is_next

    def take(self) -> _Record:
        self.peek()
        while True:
            try:
                value, end = _JSON.raw_decode(self._buffer, self._at)
            except ValueError as error:
                # A value that is merely unfinished fails in a string, or close to the buffer's end.
                is_near_end = getattr(error, "pos", 0) + 16 > len(self._buffer)
                may_go_on = is_near_end or "Unterminated" in str(error)
                if not (may_go_on and self._read_more()):
                    raise _not_json(error, "correct the file", self._at) from None
            else:
                start, self._at = self._at, end
                return value, len(_checked(self._buffer[start:end]))

    def _read_more(self) -> bool:
        held = len(self._buffer) - self._at
        if held > inputs.MAX_LINE_BYTES:
            raise _too_long("row")
        if more := self._text.read(max(held, 64 << 10)):
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)


def _find_header(head: str, field: str) -> tuple[str, int, list[str]]:
    """Return the separator, the number of rows above the header, and the header's cells.

    The header is the first row that names the field, if the rows above it are narrower, as titles
    are. The separator is the one that gives it the most cells.
    """
    found: list[tuple[str, int, list[str]]] = []
    widest: list[str] = []
    for separator in _NO_SEPARATOR + _SEPARATORS:
        rows = csv.reader(io.StringIO(head, newline=None), delimiter=separator)
        cells_above = 0
        for index, row in enumerate(itertools.islice(rows, _TITLE_ROWS)):
            names = [name.strip() for name in row if name.strip()]
            if _columns_named(field, row) and cells_above < max(2, len(row)):
                found.append((separator, index, row))
                break
            cells_above = max(cells_above, len(names))
            if len(names) > len(widest) and (len(widest) < 2 or index == 0):
                widest = names
    if not found:
        raise MissingFieldError.among(field, widest)
    return min(found, key=lambda it: (it[1], -len(it[2])))


def _columns_named(field: str, header: list[str]) -> list[int]:
    """Return the columns that have this name, or else those that have it in another letter case."""
    names = list(enumerate(name.strip(' \t"') for name in header))
    exact = [column for column, name in names if name == field]
    return exact or [column for column, name in names if name.casefold() == field.casefold()]


def _width(row: list[str]) -> int:
    """Return the number of cells, without the blank ones at the end."""
    return next((len(row) - index for index, cell in enumerate(reversed(row)) if cell.strip()), 0)


def _checked(text: str) -> str:
    """Return the text, or raise `UnicodeError` if some of its bytes could not be decoded."""
    text.encode()
    return text


def _too_long(what: str) -> LimitError:
    return LimitError(f"the {what} has more than {inputs.MAX_LINE_BYTES >> 20} MiB; split it")


def _not_json(error: ValueError, remedy: str, start: int = 0) -> FormatError:
    cause = str(error)
    if isinstance(error, json.JSONDecodeError):
        cause = f"{error.msg.removesuffix(' at')} at character {error.pos - start + 1}"
        found = error.doc[error.pos : error.pos + 3]
        if found.startswith(("//", "/*", "#")):
            remedy = "remove the comment"
        elif found == "```":
            remedy = "remove the code fence"
        elif "trailing comma" in error.msg or (
            found.startswith(("]", "}")) and error.doc[: error.pos].rstrip().endswith(",")
        ):
            remedy = "remove the comma after the last item"
    return FormatError(f"it is not valid JSON ({cause}); {remedy}")
