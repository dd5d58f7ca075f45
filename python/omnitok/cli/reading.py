"""Reads a command's inputs. If one input fails, it is reported and the others still run.

`rust/input` chooses, reads and counts the files. This module tells the user what it found.
"""

from __future__ import annotations

import codecs
import os
import sys
from functools import partial
from operator import add

from omnitok import Error, LimitError
from omnitok.cli.options import input_core, special_tokens
from omnitok.cli.output import FAILURE, counted, one_line, report, report_estimate, write_line
from omnitok.progress import Bar

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Callable, Iterable

    from omnitok import Tokenizer

    #: Takes the text so far, and how many of its characters an earlier call has already seen.
    IsEnough = Callable[[str, int], bool]

#: The size limit for commands that hold a whole input in memory.
MAX_CHARS = 1 << 29

#: What can go wrong with one input.
INPUT_ERRORS = (Error, OSError, ValueError)


class Count:
    """The size of a file or a folder, or in a diff the change in its size."""

    __slots__ = ("is_guessed", "num_chars", "num_tokens", "old_path", "path")

    def __init__(
        self, path: str, num_tokens: Iterable[int], num_chars: int = 0, is_guessed: bool = False
    ) -> None:
        self.path = path
        #: One number for each model.
        self.num_tokens = tuple(num_tokens)
        self.num_chars = num_chars
        #: Whether an encoding was guessed, which makes the numbers estimates.
        self.is_guessed = is_guessed
        #: The path that a renamed file had.
        self.old_path: str | None = None

    def add(self, other: Count) -> None:
        self.num_tokens = tuple(map(add, self.num_tokens, other.num_tokens))
        self.num_chars += other.num_chars
        self.is_guessed |= other.is_guessed


class Inputs:
    """The files that the command line names, those in the folders that it names, and `-`."""

    def __init__(
        self,
        arguments: Namespace,
        paths: list[str] | None = None,
        *,
        once: bool = False,
        tokenizer: Tokenizer | None = None,
    ) -> None:
        """Choose the files, unless `paths` lists them. `once` drops a file that comes twice.

        If `tokenizer` gives estimates, `for_each` and `is_exact` say so.
        """
        if sys.stdin is None and "-" in arguments.paths:
            raise OSError("standard input is closed")
        self.failed: set[str] = set()
        self.binary_count = self.link_count = 0
        self._filtered: list[str] = []
        self.is_single = len(arguments.paths) == 1 and not is_folder(arguments.paths[0])
        self._arguments = arguments
        self._guessed: set[str] = set()
        self._estimator = None if tokenizer is None or tokenizer.exact else tokenizer
        new_decoder = partial(_Decoder, arguments.encoding) if arguments.encoding else None
        make_files = partial(input_core.Files, new_decoder=new_decoder, raw=arguments.raw)
        #: Each file's path, and whether the command line names it.
        self.files = [(path, True) for path in paths or ()]
        if paths is not None:
            self.core = make_files([], [], False)
            return
        self.core = make_files(arguments.include, arguments.exclude, arguments.use_ignore_files)
        selection = self.core.select(arguments.paths, once)
        self.files, self._filtered, self.link_count, problems = selection
        for path, cause in problems:
            self.fail(path, cause)

    def count(self, tokenizers: list[Tokenizer], copies: list[str] | None = None) -> list[Count]:
        """Count each file with each model. `copies` are files to read in their place."""
        special = special_tokens(self._arguments)
        models = [tok._core or _counter(tok, special) for tok in tokenizers]
        files = self.files if copies is None else [(copy, False) for copy in copies]
        with Bar("Counting", lambda: _byte_count([path for path, _ in files])) as bar:
            outcomes = self.core.count(files, models, progress=bar.update, **special)
        counts = []
        for (path, _), outcome in zip(self.files, outcomes, strict=True):
            if outcome is None:
                self.binary_count += 1
            elif isinstance(outcome, str):
                self.fail(path, outcome)
            else:
                counts.append(Count(path, *outcome[:3]))
                _warn(path, outcome[3])
        return counts

    def for_each(
        self,
        work: Callable[[str, str], None],
        max_chars: int = MAX_CHARS,
        is_enough: IsEnough | None = None,
    ) -> int:
        """Call `work` with the path and the text of each input, and return the exit status.

        `work` gets the whole text, unless `is_enough` stops the reading early.
        """
        has_text = False
        for path, is_named in self.files:
            try:
                if (text := self._read(path, is_named, max_chars, is_enough)) is not None:
                    has_text = True
                    work(path, text)
            except BrokenPipeError:
                raise
            except INPUT_ERRORS as error:
                self.fail(path, str(error))
        if self._estimator is not None and has_text and not self._arguments.json:
            report_estimate(self._estimator.name)
        return self.finish(has_text)

    def is_exact(self, path: str) -> bool:
        """Whether the tokens of a file that `for_each` has read are exact."""
        return self._estimator is None and path not in self._guessed

    def fail(self, path: str, cause: str) -> None:
        """Report that an input failed, and why."""
        # Such an argument is most likely the text itself, or its ids.
        if cause.startswith("No such file") and (" " in path or path.isalnum()):
            cause += "; text and ids go on standard input"
        report(f"{label(path)}: {cause}")
        self.failed.add(path)

    def finish(self, has_text: bool) -> int:
        """Report what was skipped, and return the exit status. Reading no file is an error."""
        kinds = {"binary file": self.binary_count, "symbolic link": self.link_count}
        if skipped := [counted(number, kind) for kind, number in kinds.items() if number]:
            report(f"skipped {' and '.join(skipped)}")
        if has_text and self._filtered:
            number = counted(len(self._filtered), "named file")
            report(f"--include or --exclude leaves out {number}, such as {self._filtered[0]}")
        if has_text or self.failed:
            return FAILURE if self.failed else 0
        if getattr(self._arguments, "include", None) or getattr(self._arguments, "exclude", None):
            hint = "give each pattern its own option, and put a backslash before a [ in a name"
            report(f"no text file passes --include and --exclude; {hint}")
        else:
            report(f"there is no text file in {', '.join(self._arguments.paths)}")
        return FAILURE

    def _read(
        self, path: str, is_named: bool, max_chars: int, is_enough: IsEnough | None
    ) -> str | None:
        if not is_named and _is_output(path):
            return None
        if (reader := self.core.open(path, is_named)) is None:
            self.binary_count += 1
            return None
        parts, char_count, seen_count = [], 0, 0
        for part in reader:
            parts.append(part)
            char_count += len(part)
            if char_count > max_chars:
                raise LimitError(
                    f"it has more than {max_chars:,} characters, the most that this command "
                    "holds; split it, or take its start with `head -c`"
                )
            if is_enough is not None and char_count >= max(2 * seen_count, 1 << 16):
                parts = ["".join(parts)]
                if is_enough(parts[0], seen_count):
                    break
                seen_count = char_count
        _warn(path, reader.warning)
        if reader.is_guessed:
            self._guessed.add(path)
        return "".join(parts)


class _Decoder:
    """Decodes a file in the encoding that `--encoding` names, which may be any of Python's."""

    def __init__(self, encoding: str, first_bytes: bytes) -> None:
        self.warning: str | None = None
        self._name = encoding.upper()
        if encoding in ("utf-16", "utf-32"):
            encoding += "-be" if first_bytes.startswith((b"\xfe\xff", b"\0")) else "-le"
        self._decoder = codecs.getincrementaldecoder(encoding)()

    def decode(self, block: bytes, is_last: bool) -> str:
        state = self._decoder.getstate()
        try:
            return self._decoder.decode(block, is_last)
        except UnicodeDecodeError:
            self.warning = f"has bytes that are not {self._name}, read as U+FFFD"
            self._decoder.setstate(state)
            self._decoder.errors = "replace"
            return self._decoder.decode(block, is_last)


def is_folder(path: str) -> bool:
    return path != "-" and os.path.isdir(path)


def shown(path: str) -> str:
    """Drop the `./` before a path, unless the path would then mean standard input."""
    return path if path == "./-" else path.removeprefix("./")


def label(path: str) -> str:
    """Return what an input is called in a sentence."""
    return "standard input" if path == "-" else path


def write_heading(path: str) -> None:
    """Say which of several inputs comes next, as `head` does."""
    write_line(f"==> {one_line(label(path))} <==")


def _counter(tokenizer: Tokenizer, special: dict[str, bool]) -> Callable[[str], int]:
    return lambda text: tokenizer.count(text, **special)


def _warn(path: str, warning: str | None) -> None:
    if warning:
        report(f"warning: {label(path)} {warning}")


def _is_output(path: str) -> bool:
    """Whether the command is writing to this file, as in `omnitok chunk . > chunks.jsonl`."""
    return os.path.samestat(os.stat(path), os.fstat(sys.stdout.fileno()))


def _byte_count(paths: list[str]) -> int | None:
    """Return the total size of the files, or None if it is unknown, as for a pipe."""
    try:
        return None if "-" in paths else sum(map(os.path.getsize, paths)) or None
    except OSError:
        return None
