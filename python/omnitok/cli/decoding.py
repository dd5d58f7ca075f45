"""From a file's bytes to its text as an editor shows it: no BOM, and LF for CRLF."""

import codecs

# UTF-32's little-endian BOM starts with UTF-16's, so it comes first.
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_ANY_BOM = tuple(_BOMS)
#: chardet gets this much before the first byte that is not UTF-8, since more ASCII misleads it,
#: and at least this much after.
_CONTEXT_BYTES = 1024


class Decoder:
    """Decodes one file, block by block. `warning` says what it had to guess or replace.

    Where no BOM or option names the encoding, the first block that is not plain ASCII decides it.
    So a pipe is read once, and one bad byte deep in a corpus spoils only itself.
    """

    def __init__(self, head: bytes, encoding: str | None, *, raw: bool) -> None:
        self.warning: str | None = None
        #: No encoding reads it as text.
        self.is_binary = False
        self._raw = raw
        self._at_start = True
        self._held = ""
        self._waiting = b""
        if encoding in ("utf-16", "utf-32"):
            # These names leave the byte order open.
            found = _named_by_bom(head) or _detect(head, 0) or ""
            encoding = found if found.startswith(encoding) else f"{encoding}-le"
        elif encoding is None:
            encoding = "utf-8" if raw else _named_by_bom(head)
        self._is_undecided = encoding is None
        self._use(encoding or "utf-8")
        # UTF-16 can be valid UTF-8, but for its NULs.
        if self._is_undecided and b"\0" in head:
            self._guess(head, 0)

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

    def _characters(self, block: bytes, final: bool) -> str:
        block, self._waiting = self._waiting + block, b""
        state = self._decoder.getstate()
        try:
            text = self._decoder.decode(block, final)
        except UnicodeDecodeError as error:
            if self._is_undecided and not final and len(block) - error.start < _CONTEXT_BYTES:
                self._decoder.setstate(state)
                self._waiting = block
                return ""
            if self._is_undecided:
                self._guess(state[0] + block, error.start)
                return self._characters(state[0] + block, final)
            self.warning = f"has bytes that are not {self._encoding.upper()}, read as U+FFFD"
            self._decoder.setstate(state)
            self._decoder.errors = "replace"
            return self._decoder.decode(block, final)
        self._is_undecided = self._is_undecided and text.isascii()
        return text

    def _guess(self, block: bytes, offset: int) -> None:
        encoding = _detect(block, offset)
        self._is_undecided, self.is_binary = False, encoding is None
        self._use(encoding or "utf-8")
        if self._encoding != "utf-8":
            cause = "has no BOM" if self._encoding.startswith("utf-") else "is not UTF-8"
            self.warning = f"{cause}, and was read as {encoding}; --encoding overrides"

    def _use(self, encoding: str) -> None:
        self._encoding = codecs.lookup(encoding).name
        self._decoder = codecs.getincrementaldecoder(encoding)("replace" if self._raw else "strict")


def _named_by_bom(head: bytes) -> str | None:
    if not head.startswith(_ANY_BOM):
        return None
    return next(encoding for bom, encoding in _BOMS.items() if head.startswith(bom))


def _detect(block: bytes, offset: int) -> str | None:
    """The encoding of the bytes around `offset`, or None if they are binary."""
    # UTF-16 never has three NULs in a row. This spares a folder of images chardet's slow import.
    if b"\0\0\0" in block:
        return None
    import chardet

    sample = block[max(offset - _CONTEXT_BYTES, 0) :]
    found = chardet.detect(sample, prefer_superset=True)["encoding"]
    return found.lower() if found and found.lower().startswith("utf") else found
