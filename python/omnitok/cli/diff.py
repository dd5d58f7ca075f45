"""`omnitok count --diff REF`: each file's change in tokens, from a commit to the work tree."""

from __future__ import annotations

import io
import os
import subprocess
from argparse import Namespace
from operator import sub
from pathlib import Path
from typing import IO

from omnitok import Tokenizer
from omnitok.cli.counting import Count, Counting
from omnitok.cli.reading import Inputs
from omnitok.cli.walking import Selection, shown

#: git's modes of regular files start with this, unlike those of links and submodules.
_REGULAR = "100"
#: A repository's configuration may name a program to run as its monitor. The user's own ignore
#: file is left out, as it is in a walk.
_GIT = ["git", "-c", "core.fsmonitor=false", "-c", f"core.excludesFile={os.devnull}"]


class Diff:
    """The files that differ from a commit, among those that the command line names."""

    def __init__(self, arguments: Namespace) -> None:
        if "-" in arguments.paths:
            raise ValueError("--diff compares files and folders; standard input has no history")
        self._arguments = arguments
        self._selection = Selection(arguments)
        self._top = _top(arguments.paths[0])
        self._named: dict[Path, str] = {}
        for named in arguments.paths:
            if not (real := Path(named).resolve()).is_relative_to(self._top):
                raise ValueError(
                    f"{named} is outside the repository {self._top}; give --diff one at a time"
                )
            self._named.setdefault(real.relative_to(self._top), named)
        #: The blob that each changed file had in the commit.
        self._blobs: dict[str, str] = {}
        #: The path in the commit, or None, of each changed file in the work tree.
        self._old_paths: dict[str, str | None] = {}
        self._find_changes()
        #: The changed files as they are now.
        self.inputs = Inputs(arguments, list(self._old_paths))
        for named in arguments.paths:
            is_deleted = any(Path(path).is_relative_to(named) for path in self._blobs)
            if not os.path.lexists(named) and not is_deleted and self._selection.keeps(named):
                self.inputs.fail(named, OSError("it is in neither the commit nor the work tree"))

    def count(self, tokenizers: list[Tokenizer], **options: bool) -> list[Count]:
        """The change of each file, in order of their names."""
        after = {count.path: count for count in Counting(tokenizers, self.inputs, **options).run()}
        command, pipe = [*_GIT, "cat-file", "--batch"], subprocess.PIPE
        with subprocess.Popen(command, cwd=self._top, stdin=pipe, stdout=pipe) as git:
            old = _Blobs(self._arguments, self._blobs, git)
            before = {count.path: count for count in Counting(tokenizers, old, **options).run()}
        self.inputs.failed |= old.failed

        renamed = set(self._old_paths.values())
        deleted = [(path, None) for path in self._blobs if path not in renamed]
        nothing, changes = Count("", 0, (0,) * len(tokenizers)), []
        for old_path, path in [*((old, new) for new, old in self._old_paths.items()), *deleted]:
            was, now = before.get(old_path or "", nothing), after.get(path or "", nothing)
            if was is not now and self.inputs.failed.isdisjoint((old_path, path)):
                num_tokens = tuple(map(sub, now.num_tokens, was.num_tokens))
                change = Count(now.path or was.path, now.num_chars - was.num_chars, num_tokens)
                change.old_path = was.path if was.path not in ("", change.path) else None
                changes.append(change)
        return sorted(changes, key=lambda change: change.path.split(os.sep))

    def _find_changes(self) -> None:
        ref = self._arguments.diff
        try:
            commit = _git(self._top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{tree}}")
        except ValueError:
            raise ValueError(
                f"git knows no commit {ref!r} here; give --diff a branch, a tag or a hash, such as "
                "HEAD or main, and fetch it first in a shallow clone"
            ) from None
        options = ["--raw", "-z", "--no-abbrev", "--find-renames", "--ignore-submodules"]
        fields = iter(_git(self._top, "diff", *options, commit, "--").split("\0")[:-1])
        for header in fields:
            old_mode, new_mode, blob, _, status = header.removeprefix(":").split()
            old_name = next(fields)
            new_name = next(fields) if status[0] in "CR" else old_name
            old_path = self._path(old_name) if old_mode.startswith(_REGULAR) else None
            if old_path:
                self._blobs[old_path] = blob
            if new_mode.startswith(_REGULAR) and (path := self._path(new_name)):
                self._old_paths[path] = old_path

        rules = ["--exclude-standard"] if self._arguments.use_ignore_files else []
        paired = set(self._old_paths.values())
        for name in _git(self._top, "ls-files", "-z", "--others", *rules).split("\0")[:-1]:
            if (path := self._path(name)) and os.path.isfile(path) and not os.path.islink(path):
                # After `git rm --cached`, git calls a file both deleted and untracked.
                is_same = path in self._blobs and path not in paired
                self._old_paths[path] = path if is_same else None

    def _path(self, name: str) -> str | None:
        """The path to print for git's name of a file, or None if the file is left out."""
        file = Path(name)
        for place in (file, *file.parents):
            if (named := self._named.get(place)) is not None:
                inner = "" if place == file else str(file.relative_to(place))
                if self._selection.keeps(named, inner):
                    return shown(os.path.join(named, inner)) if inner else named
        return None


class _Blobs(Inputs):
    """Files as they were in the commit, decoded as files on disk are."""

    def __init__(
        self, arguments: Namespace, blobs: dict[str, str], git: subprocess.Popen[bytes]
    ) -> None:
        super().__init__(arguments, list(blobs))
        self._blobs = blobs
        self._git = git

    def _open(self, path: str) -> IO[bytes]:
        requests, answers = self._git.stdin, self._git.stdout
        assert requests is not None and answers is not None
        requests.write(f"{self._blobs[path]}\n".encode())
        requests.flush()
        header = answers.readline().split()
        if len(header) != 3:
            raise OSError("git does not have its old text; fetch that commit in full")
        data = answers.read(int(header[2]))
        answers.readline()
        return io.BytesIO(data)


def _top(path: str) -> Path:
    """The top of the work tree that holds a path, which may have been deleted."""
    real = Path(path).resolve()
    folder = next(folder for folder in (real, *real.parents) if folder.is_dir())
    try:
        return Path(_git(folder, "rev-parse", "--show-toplevel")).resolve()
    except ValueError as error:
        raise ValueError(
            f"{folder} is in no git repository ({error}); run --diff inside one, or leave it out"
        ) from None


def _git(folder: Path, *arguments: str) -> str:
    try:
        done = subprocess.run([*_GIT, *arguments], cwd=folder, capture_output=True)
    except FileNotFoundError:
        raise OSError("--diff needs git; install it, or put it on PATH") from None
    if done.returncode:
        raise ValueError(f"git says: {os.fsdecode(done.stderr).strip().removeprefix('fatal: ')}")
    return os.fsdecode(done.stdout).removesuffix("\n")
