"""The inputs of a command. One that fails is reported, and the rest still run."""

from __future__ import annotations

import sys

from omnitok import Error, LimitError
from omnitok.cli.decoding import Decoder
from omnitok.cli.output import FAILURE, counted, one_line, report, write_line
from omnitok.cli.walking import Selection, each_once, is_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Callable, Iterator
    from typing import IO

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

    def __init__(
        self, arguments: Namespace, paths: list[str] | None = None, *, once: bool = False
    ) -> None:
        """`paths` takes the place of the command line's. `once` drops a file that comes twice."""
        self.failed: set[str] = set()
        self.binary_count = 0
        self.link_count = 0
        self.bytes_read = 0
        self._encoding: str | None = arguments.encoding
        self._raw: bool = arguments.raw
        self._named: set[str] = set(arguments.paths)
        self._named_binary_count = 0
        if paths is None:
            selection = Selection(arguments)
            paths = list(selection.paths(self.fail))
            self.link_count = selection.link_count
        self.paths = each_once(paths) if once and len(arguments.paths) > 1 else paths
        self.is_single = len(arguments.paths) == 1 and not is_folder(arguments.paths[0])

    @property
    def status(self) -> int:
        """The exit status so far."""
        return FAILURE if self.failed else 0

    def parts(self, path: str) -> Iterator[str]:
        """An input's text, a block at a time. A binary file has no parts."""
        with self._open(path) as file:
            block, is_last = self._read_block(file, HEAD_BYTES)
            decoder = Decoder(block, self._encoding, raw=self._raw)
            is_skipped = decoder.is_binary and path != "-"
            text = "" if is_skipped else decoder.decode(block, final=is_last)
            if self._is_binary(path, decoder, text):
                self._skip(path)
                return
            try:
                yield text
                while not is_last:
                    block, is_last = self._read_block(file, _BLOCK_BYTES)
                    yield decoder.decode(block, final=is_last)
            finally:
                if decoder.warning:
                    report(f"warning: {label(path)} {decoder.warning}")

    def for_each(
        self,
        work: Callable[[str, str], None],
        max_chars: int = MAX_CHARS,
        is_enough: Callable[[str], bool] | None = None,
    ) -> int:
        """Call `work` with the path and the text of each input. Gives the exit status.

        The text is whole, unless `is_enough` accepts a start of it.
        """
        for path in self.paths:
            try:
                if (text := self._text(path, max_chars, is_enough)) is not None:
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
        self.failed.add(path)

    def report_skipped(self) -> None:
        """Say how much of the folders was left out, other than by their ignore rules."""
        binary_count = self.binary_count - self._named_binary_count
        kinds = {"binary file": binary_count, "symbolic link": self.link_count}
        if skipped := [counted(number, kind) for kind, number in kinds.items() if number]:
            report(f"skipped {' and '.join(skipped)}")

    def _open(self, path: str) -> IO[bytes]:
        if path == "-" and sys.stdin is None:
            raise OSError("it is closed")
        return open(0 if path == "-" else path, "rb", buffering=0, closefd=path != "-")

    def _is_binary(self, path: str, decoder: Decoder, head: str) -> bool:
        if self._raw and path in self._named:
            return False
        if path == "-":
            # A pipe may carry text with NULs, as from `find -print0`.
            return decoder.is_binary and "\ufffd" in head
        return decoder.is_binary or "\0" in head

    def _skip(self, path: str) -> None:
        self.binary_count += 1
        if path in self._named:
            self._named_binary_count += 1
            report(f"{label(path)} is binary, and was skipped; --raw or --encoding reads it")

    def _text(
        self, path: str, max_chars: int, is_enough: Callable[[str], bool] | None
    ) -> str | None:
        parts, char_count, next_check = [], 0, _BLOCK_BYTES
        for part in self.parts(path):
            parts.append(part)
            char_count += len(part)
            if char_count > max_chars:
                raise LimitError(
                    f"it has more than {max_chars:,} characters, the most that this command "
                    "holds; split it, or take its start with `head -c`"
                )
            if is_enough is not None and char_count >= next_check:
                parts, next_check = ["".join(parts)], 2 * char_count
                if is_enough(parts[0]):
                    break
        return "".join(parts) if parts else None

    def _read_block(self, file: IO[bytes], size: int) -> tuple[bytes, bool]:
        """A block, and whether it is the last. A pipe gives the same blocks as a file."""
        reads, missing = [], size
        while missing and (data := file.read(missing)):
            reads.append(data)
            missing -= len(data)
        if missing and data is None:
            raise BlockingIOError("it is in non-blocking mode; pipe it through `cat`")
        self.bytes_read += size - missing
        return b"".join(reads), missing > 0


def label(path: str) -> str:
    """What an input is called in a sentence."""
    return "standard input" if path == "-" else path


def write_heading(path: str) -> None:
    """Say which of several inputs comes next, as `head` does."""
    write_line(f"==> {one_line(label(path))} <==")
