"""From a file's bytes to its text as an editor shows it: no BOM, and LF for CRLF."""

import codecs
import functools

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_ANY_MARK = tuple(_MARKS)
_SAMPLE_BYTES = 1024


class Decoder:
    """Decodes one file, block by block. `warning` says what it had to guess or replace.

    Where nothing names the encoding, the first block that is not all ASCII decides between UTF-8
    and Windows-1252. So a pipe is read once, and one bad byte deep in a corpus spoils only itself.
    """

    def __init__(self, head: bytes, encoding: str | None, *, raw: bool) -> None:
        self.warning: str | None = None
        if encoding in (None, "utf-16", "utf-32") and not (raw and encoding is None):
            encoding = self._detect(head, encoding)
        self._is_undecided = encoding is None and not raw
        self.is_windows_1252 = False
        self._encoding = encoding or "utf-8"
        self._decoder = codecs.getincrementaldecoder(self._encoding)("replace" if raw else "strict")
        self._raw = raw
        self._at_start = True
        self._held = ""

    def decode(self, block: bytes, *, final: bool) -> str:
        """The text of the next block."""
        text = self._characters(block, final)
        if self._raw:
            return text
        if self._at_start and text:
            text, self._at_start = text.removeprefix("\ufeff"), False
            if "\n" not in text and "\r" in text[:-1]:
                self.warning = self.warning or "ends its lines with CR alone, which stays CR"
        text, self._held = self._held + text, ""
        if "\r" not in text:
            return text
        # A CR at the end may be the first half of a CRLF.
        if text.endswith("\r") and not final:
            text, self._held = text[:-1], "\r"
        return text.replace("\r\n", "\n")

    def _detect(self, head: bytes, family: str | None) -> str | None:
        if head.startswith(_ANY_MARK):
            for mark, encoding in _MARKS.items():
                if head.startswith(mark) and encoding.startswith(family or ""):
                    return encoding
        unmarked = _unmarked_utf16(head[:_SAMPLE_BYTES])
        if family is not None:
            return unmarked if unmarked and family == "utf-16" else f"{family}-le"
        if unmarked:
            self.warning = f"has no BOM, and was read as {unmarked.upper()}; --encoding overrides"
        return unmarked

    def _characters(self, block: bytes, final: bool) -> str:
        if self.is_windows_1252:
            return codecs.charmap_decode(block, "strict", _windows_1252())[0]
        state = self._decoder.getstate()
        try:
            text = self._decoder.decode(block, final)
        except UnicodeDecodeError as error:
            # UTF-8 that was only cut short, as by `head -c`, is still UTF-8.
            is_cut = error.reason == "unexpected end of data" and not block[: error.start].isascii()
            if self._is_undecided and not is_cut:
                self.warning = "is not UTF-8, and was read as Windows-1252; --encoding overrides"
                self.is_windows_1252 = True
                return self._characters(state[0] + block, final)
            self.warning = f"has bytes that are not {self._encoding.upper()}, read as U+FFFD"
            self._decoder.setstate(state)
            self._decoder.errors = "replace"
            return self._decoder.decode(block, final)
        self._is_undecided = self._is_undecided and text.isascii()
        return text


@functools.cache
def _windows_1252() -> str:
    """As Windows reads it: the five bytes that Python's codec refuses are control characters."""
    return "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))


def _unmarked_utf16(sample: bytes) -> str | None:
    """The UTF-16 that reads this as text, with enough ASCII in it to leave little doubt."""
    if b"\0" not in sample or len(sample) < 8 or len(sample) % 2:
        return None
    # Words between NULs, as `find -print0` prints them, would pass for Chinese.
    least_ascii = 3 / 4 if _is_text(sample.replace(b"\0", b""), "utf-8") else 1 / 16
    for encoding, high_bytes in (("utf-16-le", sample[1::2]), ("utf-16-be", sample[::2])):
        least = max(len(high_bytes) * least_ascii, sample.count(0) * 0.9, 2)
        if high_bytes.count(0) > least and _is_text(sample, encoding):
            return encoding
    return None


def _is_text(sample: bytes, encoding: str) -> bool:
    """Whether it decodes, with no control characters. Its last character may be cut short."""
    text = sample.decode(encoding, "replace")[:-1]
    return "\ufffd" not in text and all(char >= " " or char in "\t\n\f\r" for char in text)
