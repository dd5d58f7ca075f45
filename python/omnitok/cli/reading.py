"""The inputs of a command. One that fails is reported, and the rest still run."""

from __future__ import annotations

import os
import sys

from omnitok import Error, LimitError
from omnitok.cli.decoding import Decoder
from omnitok.cli.output import FAILURE, counted, one_line, report, write_line
from omnitok.cli.walking import Walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Callable, Iterator

#: The first block, which is the whole of most files.
HEAD_BYTES = 1 << 20
#: Decoding larger ones fragments glibc's heap: at a megabyte, 2 GB of code left 300 MB of it.
_BLOCK_BYTES = 64 << 10

#: Of one input, in the commands that hold it whole.
MAX_CHARS = 1 << 29

#: What can go wrong with one input.
INPUT_ERRORS = (Error, OSError, ValueError)


class Inputs:
    """The files that the command line names, those in the folders that it names, and `-`."""

    def __init__(self, arguments: Namespace) -> None:
        self.status = 0
        self.binary_count = 0
        self.bytes_read = 0
        self._encoding: str | None = arguments.encoding
        self._raw: bool = arguments.raw
        self._named: set[str] = set(arguments.paths)
        self._walk = Walk(use_ignore_files=arguments.use_ignore_files, fail=self.fail)
        self.paths: list[str] = []
        for path in arguments.paths:
            self.paths += self._walk.files(path) if _is_folder(path) else [path]
        self.is_single = len(arguments.paths) == 1 and not _is_folder(arguments.paths[0])

    @property
    def link_count(self) -> int:
        return self._walk.link_count

    def parts(self, path: str) -> Iterator[str]:
        """An input's text, a block at a time. A binary file from a folder has no parts."""
        if path == "-" and sys.stdin is None:
            raise OSError("it is closed")
        with open(0 if path == "-" else path, "rb", buffering=0, closefd=path != "-") as file:
            block, is_last = self._read_block(file.fileno(), HEAD_BYTES)
            decoder = Decoder(block, self._encoding, raw=self._raw)
            text = decoder.decode(block, final=is_last)
            if "\0" in text and path not in self._named:
                self.binary_count += 1
                return
            if "\0" in text and decoder.is_windows_1252:
                decoder.warning = (
                    "is binary, and was read as Windows-1252; unpack or extract its text"
                )
            yield text
            while not is_last:
                block, is_last = self._read_block(file.fileno(), _BLOCK_BYTES)
                yield decoder.decode(block, final=is_last)
        if decoder.warning:
            report(f"warning: {label(path)} {decoder.warning}")

    def for_each(self, work: Callable[[str, str], None], max_chars: int = MAX_CHARS) -> int:
        """Call `work` with the path and the whole text of each input. Gives the exit status."""
        for path in self.paths:
            try:
                if (text := self._whole(path, max_chars)) is not None:
                    work(path, text)
            except BrokenPipeError:
                raise
            except INPUT_ERRORS as error:
                self.fail(path, error)
        self.report_skipped()
        return self.status

    def fail(self, path: str, error: Exception) -> None:
        """Report an input that could not be done."""
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        # Such an argument is most likely the text itself, or its ids.
        if isinstance(error, FileNotFoundError) and (" " in path or path.isalnum()):
            cause = f"{cause}; text and ids go on standard input"
        report(f"{label(path)}: {cause}")
        self.status = FAILURE

    def report_skipped(self) -> None:
        """Say how much of the folders was left out, other than by their ignore rules."""
        kinds = {"binary file": self.binary_count, "symbolic link": self.link_count}
        if skipped := [counted(number, kind) for kind, number in kinds.items() if number]:
            report(f"skipped {' and '.join(skipped)}")

    def _whole(self, path: str, max_chars: int) -> str | None:
        parts, char_count = [], 0
        for part in self.parts(path):
            parts.append(part)
            char_count += len(part)
            if char_count > max_chars:
                raise LimitError(
                    f"it has more than {max_chars:,} characters, the most that this command "
                    "holds; split it, or take its start with `head -c`"
                )
        return "".join(parts) if parts else None

    def _read_block(self, descriptor: int, size: int) -> tuple[bytes, bool]:
        """A block, and whether it is the last. A pipe gives the same blocks as a file."""
        reads, missing = [], size
        while missing and (data := os.read(descriptor, missing)):
            reads.append(data)
            missing -= len(data)
        self.bytes_read += size - missing
        return b"".join(reads), missing > 0


def label(path: str) -> str:
    """What an input is called in a sentence."""
    return "standard input" if path == "-" else path


def write_heading(path: str) -> None:
    """Say which of several inputs comes next, as `head` does."""
    write_line(f"==> {one_line(label(path))} <==")


def _is_folder(path: str) -> bool:
    return path != "-" and os.path.isdir(path)
