"""Stands in for `rust/input` where omnitok has no extension.

It follows the same rules for files. It cannot guess an encoding, match `--include` and `--exclude`,
or read ignore files without git, so it refuses those tasks.
"""

from __future__ import annotations

import codecs
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from omnitok.errors import Error, LimitError, UnsupportedError

_MAX_BYTES = 256 << 20
#: This much of a file decides whether it is binary.
_HEAD_BYTES = 1 << 20
# UTF-32's little-endian BOM starts with UTF-16's, so it comes first.
_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_REPOSITORY_DATA = (".git", ".hg", ".jj", ".svn")
_AMOUNT = r"(?!.*,(?!\d{3}\b|\d{3}[km]|\d+,))(\d+(?:[,_]\d+)*(?:\.\d+(?=[km]))?)([km]?)"
_REINSTALL = "omnitok's Rust extension; install it again where cargo is on PATH"

_Count = tuple[list[int], int, bool, str | None]


def parse_amount(text: str) -> int | None:
    found = re.fullmatch(_AMOUNT, text.lower(), re.ASCII)
    if found is None:
        return None
    amount = float(re.sub("[,_]", "", found[1])) * {"": 1, "k": 1e3, "m": 1e6}[found[2]]
    return int(amount + 0.5) if amount <= 2**53 else None


class Files:
    """Chooses, reads and counts files, as `_native.Files` does."""

    def __init__(
        self,
        include: list[str],
        exclude: list[str],
        use_ignore_files: bool,
        new_decoder: Callable[[bytes], Any] | None,
        raw: bool,
    ) -> None:
        if include or exclude:
            raise UnsupportedError(f"--include and --exclude need {_REINSTALL}")
        self._use_ignore_files, self._new_decoder, self._raw = use_ignore_files, new_decoder, raw

    def keeps(self, named: str, inner: str | None) -> bool:
        return True

    def select(
        self, named: list[str], once: bool
    ) -> tuple[list[tuple[str, bool]], list[str], int, list[tuple[str, str]]]:
        files: dict[object, tuple[str, bool]] = {}
        link_count, problems = 0, list[tuple[str, str]]()
        for given in named:
            is_named = given == "-" or not os.path.isdir(given)
            paths = [given] if is_named else _walk(given, self._use_ignore_files, problems)
            if not paths and not problems and _walk(given, False, []):
                cause = "git ignores every file in it; name the files, or pass --no-ignore"
                problems.append((given, cause))
            for path in sorted(paths, key=lambda path: path.split(os.sep)):
                if not is_named and os.path.islink(path):
                    link_count += 1
                elif is_named or os.path.isfile(path):
                    key = os.path.realpath(path) if once and path != "-" else len(files)
                    path = path if is_named or path == "./-" else path.removeprefix("./")
                    first, was_named = files.get(key, (path, False))
                    files[key] = first, was_named or is_named
        return list(files.values()), [], link_count, problems

    def open(self, path: str, is_named: bool) -> Reader | None:
        try:
            with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
                head = file.read(_HEAD_BYTES)
                if not (self._raw and is_named) and self._is_binary(head, path):
                    if not is_named:
                        return None
                    raise ValueError(
                        "it is binary (it has NULs or control codes, or is a PDF); convert it to "
                        "text, or count it with --encoding or --raw"
                    )
                data = head + file.read(_MAX_BYTES) if len(head) == _HEAD_BYTES else head
        except OSError as error:
            raise ValueError(error.strerror) from None
        if len(data) > _MAX_BYTES:
            raise LimitError(f"a file of more than {_MAX_BYTES >> 20} MiB needs {_REINSTALL}")
        return Reader(data, self._new_decoder, self._raw)

    def count(
        self,
        inputs: list[tuple[str, bool]],
        models: Sequence[Any],
        progress: Callable[[int], object],
        **_: object,
    ) -> list[_Count | str | None]:
        outcomes: list[_Count | str | None] = []
        byte_count = 0
        for path, is_named in inputs:
            try:
                if (reader := self.open(path, is_named)) is None:
                    outcomes.append(None)
                    continue
                num_tokens = [count(reader.text) for count in models]
                outcomes.append((num_tokens, len(reader.text), reader.is_guessed, reader.warning))
                progress(byte_count := byte_count + reader.byte_count)
            except (Error, OSError, ValueError) as error:
                outcomes.append(str(error))
        return outcomes

    def _is_binary(self, head: bytes, path: str) -> bool:
        if self._new_decoder is not None:
            head = self._new_decoder(head[:4]).decode(head, False).encode(errors="replace")
        elif not self._raw and (encoding := _marked_encoding(head)):
            head = head.decode(encoding, "replace").encode()
        good_count, bad_count, _ = _utf8_evidence(head)
        nul_count = head.count(0)
        if head.startswith(b"%PDF-"):
            return True
        if good_count < bad_count:
            controls = re.findall(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]", head)
            return nul_count > 0 or 100 * len(controls) > len(head)
        if path == "-" and 0 < nul_count < len(head):
            return len(head) >= 4 and 5 * len(re.findall(rb"[\0-\x08]", head)) > 2 * len(head)
        return path != "-" and nul_count > min(len(head) // 1000, 8)


class Reader:
    """A file's text, in one part."""

    def __init__(self, data: bytes, new_decoder: Callable[[bytes], Any] | None, raw: bool) -> None:
        self.byte_count, self.is_guessed = len(data), False
        self.warning: str | None = None
        if new_decoder is not None:
            decoder = new_decoder(data[:4])
            text, self.warning = decoder.decode(data, True), decoder.warning
        else:
            text = data.decode(errors="replace") if raw else self._decode(data)
        self.text: str = text if raw else text.removeprefix("\ufeff").replace("\r\n", "\n")
        if "\n" not in text and "\r" in text.rstrip("\r"):
            self.warning = self.warning or "ends its lines with CR alone, which stays CR"
        self.warning = None if raw else self.warning

    def __iter__(self) -> Iterator[str]:
        yield self.text

    def _decode(self, data: bytes) -> str:
        encoding = _marked_encoding(data)
        try:
            return data.decode(encoding or "utf-8")
        except UnicodeDecodeError:
            self.warning = f"has bytes that are not {(encoding or 'utf-8').upper()}, read as U+FFFD"
        if encoding is None:
            good_count, bad_count, cut_length = _utf8_evidence(data)
            if good_count < bad_count or (good_count, cut_length) == (0, 1):
                raise UnsupportedError("it is not UTF-8; name its encoding with --encoding")
            self.is_guessed = good_count < 4 * bad_count
            self.warning += ", so its count is an estimate" * self.is_guessed
        return data.decode(encoding or "utf-8", "replace")


def _marked_encoding(data: bytes) -> str | None:
    return next((name for name in _MARKED if data.startswith("\ufeff".encode(name))), None)


def _utf8_evidence(data: bytes) -> tuple[int, int, int]:
    """Count the multi-byte characters, the bad sequences, and the bytes of a cut last character."""
    text, length = codecs.utf_8_decode(data, "replace", False)
    bad_count = text.count("\ufffd") - data.count("\ufffd".encode())
    return (
        len(text) - len(text.encode("ascii", "ignore")) - bad_count,
        bad_count,
        len(data) - length,
    )


def _walk(folder: str, use_ignore_files: bool, problems: list[tuple[str, str]]) -> list[str]:
    """List the files and the links below a folder."""
    if use_ignore_files and (names := _ask_git(folder, problems)) is not None:
        paths = []
        for path in (os.path.join(folder, name.rstrip("/")) for name in names):
            inner = os.path.relpath(os.path.dirname(path), folder)
            if Path(path).parent.resolve() != Path(folder).resolve() / inner:
                continue  # A tracked file's folder has since been replaced by a link.
            is_repository = os.path.exists(os.path.join(path, ".git")) and not os.path.islink(path)
            paths += _walk(path, True, problems) if is_repository else [path]
        return paths

    def fail(error: OSError) -> None:
        problems.append((error.filename, error.strerror or ""))

    paths = []
    for above, folders, files in os.walk(folder, onerror=fail):
        if use_ignore_files and {".git", ".gitignore"} & {*folders, *files}:
            raise UnsupportedError(f"to follow git's ignore rules needs git, or {_REINSTALL}")
        folders[:] = [name for name in folders if name not in _REPOSITORY_DATA]
        links = [name for name in folders if os.path.islink(os.path.join(above, name))]
        paths += [os.path.join(above, name) for name in files + links if name != ".git"]
    return paths


def _ask_git(folder: str, problems: list[tuple[str, str]]) -> set[str] | None:
    """List the files below a folder that git does not ignore, or None if git is not needed."""
    real = Path(folder).resolve()
    top = next((above for above in (real, *real.parents) if (above / ".git").exists()), None)
    hook = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    env = {name: value for name, value in os.environ.items() if name not in hook} | {"LC_ALL": "C"}

    def git(*arguments: str, cwd: Path = real) -> subprocess.CompletedProcess[bytes]:
        command = ["git", "-c", "core.fsmonitor=false", *arguments]
        return subprocess.run(command, cwd=cwd, env=env, capture_output=True, input=b"")

    listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listing += [f"--exclude={name}" for name in _REPOSITORY_DATA]
    try:
        is_ignored = ["check-ignore", "--no-index", f"./{real.relative_to(top or real)}"]
        if top == real or (top and git(*is_ignored, cwd=top).returncode):
            done = git(*listing)
        else:
            # An empty repository lets git list a folder that is ignored or outside any repository.
            above = [path for path in real.parents[::-1] if top and path.is_relative_to(top)]
            rules = [path / ".git/info/exclude" for path in above[:1]]
            rules += [path / ".gitignore" for path in above]
            listing += [f"--exclude-from={file}" for file in rules if file.is_file()]
            with tempfile.TemporaryDirectory() as empty:
                git("init", "--bare", "--template=", empty)
                done = git(f"--git-dir={empty}", "--work-tree=.", *listing)
    except OSError as error:
        if top is None or error.filename != "git":
            return None
        raise UnsupportedError(f"to follow git's ignore rules needs git, or {_REINSTALL}") from None
    messages = os.fsdecode(done.stderr)
    if done.returncode:
        problems.append((folder, f"git says: {messages.strip()}; --no-ignore does without git"))
    for path, cause in re.findall("(?m)could not open directory '(.*?)(?:': (.*)|$)", messages):
        problems.append((path, cause or "git cannot open it"))
    return set(os.fsdecode(done.stdout).split("\0")) - {"", "./"}
