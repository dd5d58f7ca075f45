"""Stands in for `rust/input` where omnitok has no extension. It gains no features."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omnitok.cli.decoding import Decoder
from omnitok.errors import UnsupportedError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

    #: The rules of each ignore file, and the folder that they start from. The first one wins.
    Scope = list[tuple[GitIgnoreSpec, Path]]

_REPOSITORY_DATA = {".git", ".hg", ".jj", ".svn"}
_AMOUNT = r"(?!.*,(?!\d{3}\b|\d{3}[km]|\d+,))(\d+(?:[,_]\d+)*(?:\.\d+(?=[km]))?)([km]?)"


def parse_amount(text: str) -> int | None:
    found = re.fullmatch(_AMOUNT, text.lower(), re.ASCII)
    if found is None:
        return None
    amount = float(re.sub("[,_]", "", found[1])) * {"": 1, "k": 1e3, "m": 1e6}[found[2]]
    return int(amount + 0.5) if amount <= 2**53 else None


class Walker:
    """Walks a folder by the rules of its ignore files, as `pathspec` reads them."""

    def __init__(self, include: list[str], exclude: list[str], use_ignore_files: bool) -> None:
        if include or exclude:
            raise UnsupportedError(
                "--include and --exclude need omnitok's Rust extension; "
                "install it again where cargo is on PATH"
            )
        self._use_ignore_files = use_ignore_files

    def keeps(self, folder: str, path: str) -> bool:
        return True

    def walk(self, folder: str) -> tuple[list[str], int, list[tuple[str, str]]]:
        """The files, the number of links, and each path that could not be read, with the cause."""
        files, link_count, failures = [], 0, []
        root = Path(folder).resolve()
        pending: list[tuple[str, Path, Scope | None]] = [(folder, root, None)]
        while pending:
            path, real_path, scope = pending.pop()
            try:
                scope = self._enter(real_path, self._above(root) if scope is None else scope)
                with os.scandir(path) as listing:
                    entries = [entry for entry in listing if entry.name not in _REPOSITORY_DATA]
            except OSError as error:
                failures.append((path, error.strerror or str(error)))
                continue
            for entry in entries:
                is_dir = entry.is_dir(follow_symlinks=False)
                if _is_ignored(real_path / entry.name, is_dir, scope):
                    continue
                if is_dir:
                    pending.append((entry.path, real_path / entry.name, scope))
                elif entry.is_symlink():
                    link_count += 1
                elif entry.is_file():
                    files.append(entry.path)
        return sorted(files, key=lambda file: file.split(os.sep)), link_count, failures

    def _above(self, root: Path) -> Scope:
        """The rules of the folders above, as far as the top of the repository if there is one."""
        folders = [root, *root.parents]
        top = next((up for up, folder in enumerate(folders) if (folder / ".git").exists()), 0)
        scope: Scope = []
        for folder in folders[top:0:-1]:
            scope = self._enter(folder, scope)
        return scope

    def _enter(self, folder: Path, scope: Scope) -> Scope:
        """Add a folder's own rules. A repository inside another has no others."""
        if not self._use_ignore_files:
            return []
        if os.path.exists(folder / ".git"):
            scope = _read(folder, ".git/info/exclude")
        return _read(folder, ".gitignore") + scope


def _read(folder: Path, name: str) -> Scope:
    if not os.path.isfile(folder / name):
        return []
    from pathspec import GitIgnoreSpec

    data = (folder / name).read_bytes()
    patterns: list[Any] = []
    for line in Decoder(data, None, raw=False).decode(data, final=True).split("\n"):
        try:
            patterns += GitIgnoreSpec.from_lines([line]).patterns
        except (ValueError, re.error):
            continue  # As in git, a rule that is not valid matches nothing.
    return [(GitIgnoreSpec(patterns), folder)]


def _is_ignored(path: Path, is_dir: bool, scope: Scope) -> bool:
    for rules, folder in scope:
        relative = path.relative_to(folder).as_posix() + "/" * is_dir
        if (verdict := rules.check_file(relative).include) is not None:
            return verdict
    return False
