"""The files of a folder that git would keep, in order of their names."""

from __future__ import annotations

import os
from operator import attrgetter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from omnitok.cli.ignoring import Rules

    #: Ignore files, the strongest first, each with the way from it to the folder at hand.
    Scope = list[tuple[Rules, str]]

_REPOSITORY_DATA = {".git", ".hg", ".jj", ".svn"}


class Walk:
    """Links are not followed, so nothing is counted twice or read from outside the folder."""

    def __init__(self, *, use_ignore_files: bool, fail: Callable[[str, OSError], None]) -> None:
        self.link_count = 0
        self._use_ignore_files = use_ignore_files
        self._fail = fail

    def files(self, root: str) -> Iterator[str]:
        """The path of each regular file below `root`."""
        stack = [self._entries(root, self._inherited(os.path.realpath(root)))]
        while stack:
            for entry, scope in stack[-1]:
                if entry.is_symlink():
                    self.link_count += 1
                elif entry.is_dir():
                    stack.append(self._entries(entry.path, _descend(scope, entry.name)))
                    break
                elif entry.is_file():
                    yield entry.path if entry.path == "./-" else entry.path.removeprefix("./")
            else:
                stack.pop()

    def _entries(self, folder: str, scope: Scope) -> Iterator[tuple[os.DirEntry[str], Scope]]:
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=attrgetter("name"))
        except OSError as error:
            self._fail(folder, error)
            return
        scope = self._enter(folder, scope)
        for entry in entries:
            name = entry.name + "/" if entry.is_dir(follow_symlinks=False) else entry.name
            if entry.name not in _REPOSITORY_DATA and not _is_ignored(name, scope):
                yield entry, scope

    def _inherited(self, folder: str) -> Scope:
        """The rules of the folders above, as far as the top of the repository if there is one."""
        above = []
        while not _is_repository(folder):
            folder, name = os.path.split(folder)
            if not name:
                return []
            above.append((folder, name))
        scope: Scope = []
        for folder, name in reversed(above):
            scope = _descend(self._enter(folder, scope), name)
        return scope

    def _enter(self, folder: str, scope: Scope) -> Scope:
        """Add a folder's own rules. A repository inside another has no others."""
        if not self._use_ignore_files:
            return []
        if _is_repository(folder):
            scope = self._read(os.path.join(folder, ".git", "info", "exclude"))
        return self._read(os.path.join(folder, ".gitignore")) + scope

    def _read(self, path: str) -> Scope:
        if not os.path.isfile(path):
            return []
        from omnitok.cli.ignoring import Rules

        try:
            with open(path, "rb") as file:
                data = file.read()
        except OSError as error:
            self._fail(path, error)
            return []
        # PowerShell's `>` writes UTF-16.
        encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
        errors = "replace" if encoding == "utf-16" else "surrogateescape"
        return [(Rules(data.decode(encoding, errors).replace("\r\n", "\n")), "")]


def _is_repository(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


def _descend(scope: Scope, name: str) -> Scope:
    return [(rules, f"{way}{name}/") for rules, way in scope]


def _is_ignored(name: str, scope: Scope) -> bool:
    for rules, way in scope:
        if (verdict := rules.ignores(way, name)) is not None:
            return verdict
    return False
