"""`omnitok count --diff REF`: how each file's count has changed since a commit.

The change is the present count minus the count of a checkout of that commit. So git checks out the
old version of each changed file into a temporary folder, with its filters applied.
"""

from __future__ import annotations

import os
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Iterable
from operator import sub
from typing import NamedTuple

from omnitok import Tokenizer
from omnitok.cli.reading import Count, Inputs, shown

#: These keep git from running a repository's monitor and its hooks.
_SETTINGS = ["-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"]
#: In a hook, these name the hook's repository, which need not be the one that git is run in.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


class _Commit(NamedTuple):
    """A commit of the repository, or of a submodule, and its changed files by their paths."""

    top: str
    tree: str
    #: Each file's name in the commit, and its blob.
    files: dict[str, tuple[str, str]]


class Diff:
    """The files that differ from a commit, among those that the command line names."""

    def __init__(self, arguments: Namespace) -> None:
        if "-" in arguments.paths:
            raise ValueError("--diff compares files and folders; standard input has no history")
        self._arguments = arguments
        self._top = _top(arguments.paths[0])
        #: Maps git's name for each path on the command line to its position and its spelling there.
        self._named: dict[str, tuple[int, str]] = {}
        for position, named in enumerate(arguments.paths):
            name = os.path.relpath(os.path.realpath(named), self._top).replace(os.sep, "/")
            if name.split("/")[0] == os.pardir:
                hint = "give --diff one repository at a time"
                raise ValueError(f"{named} is outside the repository {self._top}; {hint}")
            self._named.setdefault("" if name == os.curdir else name, (position, named))

        self.inputs = inputs = Inputs(arguments, once=True)
        missing = {
            path for path, is_named in inputs.files if is_named and not os.path.lexists(path)
        }
        self._on_disk = {path for path, _ in inputs.files} - missing
        self._unchanged: set[str] = set()
        self._named_in_commit: set[str] = set()
        self._renamed: dict[str, str] = {}
        self._commits: list[_Commit] = []
        self._read_commit("", arguments.diff)
        self.has_files = bool(self._on_disk or self._named_in_commit)
        for path in sorted(missing - self._named_in_commit):
            inputs.fail(path, "it is in neither the commit nor the work tree")
        left_out = missing | self._unchanged
        inputs.files = [file for file in inputs.files if file[0] not in left_out]

    def count(self, tokenizers: list[Tokenizer]) -> list[Count]:
        """Return the change of each file, in order of their names."""
        after = {count.path: count for count in self.inputs.count(tokenizers)}
        with tempfile.TemporaryDirectory() as folder:
            copies: dict[str, str] = {}
            for number, commit in enumerate(self._commits):
                copies |= self._check_out(commit, os.path.join(folder, str(number), ""), after)
            old = Inputs(self._arguments, list(copies))
            before = {count.path: count for count in old.count(tokenizers, list(copies.values()))}
        self.inputs.failed |= old.failed

        nothing, changes = Count("", [0] * len(tokenizers)), []
        pairs = [(self._renamed.get(path, path), path) for path in after]
        pairs += [(path, "") for path in before.keys() - {old_path for old_path, _ in pairs}]
        for old_path, path in pairs:
            was, now = before.get(old_path, nothing), after.get(path, nothing)
            num_tokens = map(sub, now.num_tokens, was.num_tokens)
            change = Count(path or old_path, num_tokens, now.num_chars - was.num_chars)
            change.is_guessed = now.is_guessed or was.is_guessed
            change.old_path = was.path if was.path not in ("", change.path) else None
            is_same = was.path == now.path and not (any(change.num_tokens) or change.num_chars)
            if not is_same and self.inputs.failed.isdisjoint((old_path, path)):
                changes.append(change)
        return sorted(changes, key=lambda change: change.path.split(os.sep))

    def _read_commit(self, prefix: str, ref: str) -> None:
        """Sort a commit's files into changed and unchanged. `prefix` leads to a submodule."""
        top = os.path.join(self._top, prefix)
        try:
            tree = _git(top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{tree}}")[0]
        except ValueError:
            raise ValueError(
                f"git knows no commit {ref!r} {f'in {prefix}' if prefix else 'here'}; give --diff "
                "a branch, a tag or a hash, such as HEAD, and fetch it first in a shallow clone"
            ) from None
        changed, new_names = set(), {}
        options = ["--name-status", "-z", "--find-renames", "--ignore-submodules"]
        for status in (fields := iter(_git(top, "diff", *options, tree, "--"))):
            changed.add(name := next(fields))
            if status.startswith("R"):
                new_names[name] = next(fields)
        # Git does not look at a file that is `assume-unchanged` or `skip-worktree`.
        flags = {line[2:]: line[0] for line in _git(top, "ls-files", "-z", "-v") if line[0] != "H"}

        self._commits.append(commit := _Commit(top, tree, {}))
        for line in _git(top, "ls-tree", "-z", "-r", tree):
            mode, _, blob, name = line.replace("\t", " ", 1).split(" ", 3)
            if mode == "160000":
                self._read_submodule(prefix + name, blob)
            elif mode.startswith("100") and (path := self._path(prefix + name)):
                self._named_in_commit.update(named for named, _ in self._places(prefix + name))
                is_on_disk = path in self._on_disk
                if is_on_disk and name not in changed and name not in flags:
                    self._unchanged.add(path)
                elif is_on_disk or flags.get(name) not in ("S", "s"):  # A sparse checkout lacks it.
                    commit.files[path] = name, blob
                if name in new_names and not is_on_disk:
                    self._renamed[self._path(prefix + new_names[name]) or ""] = path

    def _read_submodule(self, name: str, commit: str) -> None:
        folder = os.path.join(self._top, name)
        is_named = self._places(name) or any(key.startswith(f"{name}/") for key in self._named)
        if is_named and os.path.exists(os.path.join(folder, ".git")):
            self._read_commit(f"{name}/", commit)
        elif is_named and (self._arguments.include or self._path(f"{name}/any")):
            is_never_fetched = os.path.isdir(folder) and not os.listdir(folder)
            if not is_never_fetched:
                self.inputs.fail(name, "it was a submodule, whose files are gone; --exclude it")

    def _places(self, name: str) -> list[tuple[str, str]]:
        """Return each path argument that contains a file, in order, with the file's inner path."""
        places, folder = [], name
        while True:
            if found := self._named.get(folder):
                places.append((*found, name[len(folder) :].lstrip("/").replace("/", os.sep)))
            if not folder:
                return [(named, inner) for _, named, inner in sorted(places)]
            folder = folder.rpartition("/")[0]

    def _path(self, name: str) -> str | None:
        """Turn git's name for a file into the path that `count` shows, unless it is excluded."""
        for named, inner in self._places(name):
            if self.inputs.core.keeps(named, inner or None):
                return shown(os.path.join(named, inner)) if inner else named
        return None

    def _check_out(self, commit: _Commit, folder: str, after: dict[str, Count]) -> dict[str, str]:
        """Write the old side of a commit's changed files, and return where each one is."""
        top, files = commit.top, dict(commit.files)
        filters = _filters(top, [name for name, _ in files.values()]) if files else {}
        for path, (name, _) in commit.files.items():
            # Git LFS would download the old side of an image only for it to be skipped.
            if name in filters and path in self._on_disk and path not in after:
                del files[path]
        if files:
            os.mkdir(folder)
            index, names = f"{folder[:-1]}.index", [name for name, _ in files.values()]
            _git(top, "read-tree", commit.tree, index=index)
            _git(
                top,
                "checkout-index",
                f"--prefix={folder}",
                "-z",
                "--stdin",
                index=index,
                names=names,
            )
        for path, (name, blob) in files.items():
            if name in filters and _git(top, "hash-object", "--no-filters", folder + name) == [
                blob
            ]:
                cause = f"git's filter {filters[name]!r} does not give its old text back"
                self.inputs.fail(path, f"{cause}; fetch that text, or --exclude the file")
        return {path: folder + name for path, (name, _) in files.items()}


def _filters(top: str, names: list[str]) -> dict[str, str]:
    """Return the filter of each file that git stores through one."""
    settings = set(_git(top, "config", "-z", "--list", "--name-only"))
    fields = _git(top, "check-attr", "-z", "--stdin", "filter", names=names)
    return {
        name: driver
        for name, driver in zip(fields[::3], fields[2::3], strict=True)
        if not settings.isdisjoint((f"filter.{driver}.clean", f"filter.{driver}.process"))
    }


def _top(path: str) -> str:
    """Return the top of the work tree that holds a path, which may have been deleted."""
    folder = os.path.realpath(path)
    while not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    try:
        return os.path.realpath(_git(folder, "rev-parse", "--show-toplevel")[0])
    except ValueError as error:
        hint = "run --diff inside one, or leave it out"
        raise ValueError(f"{folder} is in no git repository ({error}); {hint}") from None


def _git(folder: str, *arguments: str, names: Iterable[str] = (), index: str = "") -> list[str]:
    """Run git with `names` as its input. Return the fields that `-z` prints, or else one line."""
    # A temporary index that is split would leave its shared part in the repository.
    command = ["git", *_SETTINGS, *(["-c", "core.splitIndex=false"] if index else []), *arguments]
    env = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    env |= {"GIT_INDEX_FILE": index} if index else {}
    data = b"".join(os.fsencode(name) + b"\0" for name in names)
    try:
        done = subprocess.run(command, cwd=folder, env=env, input=data, capture_output=True)
    except FileNotFoundError:
        raise OSError("--diff needs git; install it, or put it on PATH") from None
    if done.returncode:
        raise ValueError(f"git says: {os.fsdecode(done.stderr).strip().removeprefix('fatal: ')}")
    output = os.fsdecode(done.stdout)
    return output.split("\0")[:-1] if "-z" in arguments else [output.removesuffix("\n")]
