"""Reading an input as an editor shows it: without its BOM, and with CRLF read as LF."""

import codecs
import contextlib
import sys
from collections.abc import Iterator
from typing import BinaryIO

_BLOCK_BYTES = 1 << 20

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def read_parts(path: str) -> Iterator[str]:
    """The text of a file, or of standard input for `-`, a megabyte or so at a time."""
    with contextlib.nullcontext(_standard_input()) if path == "-" else open(path, "rb") as file:
        block = file.read(_BLOCK_BYTES)
        encoding = next((name for mark, name in _MARKS.items() if block.startswith(mark)), "utf-8")
        decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
        held = ""
        while block:
            text = held + decoder.decode(block)
            # A CR at the end may be the first half of a CRLF.
            held = "\r" if text.endswith("\r") else ""
            yield text.removesuffix("\r").replace("\r\n", "\n")
            block = file.read(_BLOCK_BYTES)
        yield held + decoder.decode(b"", final=True)


def read_text(path: str) -> str:
    """The whole text of an input."""
    return "".join(read_parts(path))


def _standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise OSError("standard input is closed")
    return sys.stdin.buffer
