"""Which files the command line names. The rules for a folder are in `rust/input`."""

from __future__ import annotations

import os

from omnitok.loading.backend import native_failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Callable, Iterator

    from omnitok import _native
    from omnitok.cli import fallback


class Selection:
    """The named files and those in the named folders, less what the options leave out."""

    def __init__(self, arguments: Namespace) -> None:
        self.link_count = 0
        self._named: list[str] = arguments.paths
        self._walker: _native.Walker | fallback.Walker
        options = arguments.include, arguments.exclude, arguments.use_ignore_files
        if native_failure() is None:
            from omnitok import _native

            self._walker = _native.Walker(*options)
        else:
            from omnitok.cli import fallback

            self._walker = fallback.Walker(*options)
        self._has_patterns = bool(arguments.include or arguments.exclude)

    def paths(self, fail: Callable[[str, Exception], None]) -> Iterator[str]:
        """Each file, in order. `fail` hears of a folder that cannot be read."""
        for named in self._named:
            if is_folder(named):
                files, link_count, failures = self._walker.walk(named)
                self.link_count += link_count
                for path, cause in failures:
                    fail(path, OSError(cause))
                yield from map(shown, files)
            elif named == "-" or self.keeps(named):
                yield named

    def keeps(self, named: str, inner: str = "") -> bool:
        """Whether the patterns keep a named file, or the one at `inner` within a named folder."""
        if not self._has_patterns:
            return True
        if inner:
            return self._walker.keeps(os.path.normpath(named), inner)
        path = os.path.relpath(named)
        return self._walker.keeps("", os.path.basename(path) if path.startswith(_ABOVE) else path)


_ABOVE = os.pardir + os.sep


def is_folder(path: str) -> bool:
    return path != "-" and os.path.isdir(path)


def shown(path: str) -> str:
    """A path with no `./` before it, unless it would then mean standard input."""
    return path if path == "./-" else path.removeprefix("./")


def each_once(paths: list[str]) -> list[str]:
    """The paths, less those that lead to the same file as an earlier one."""
    real_folders: dict[str, str] = {}
    first_paths: dict[tuple[str, str], str] = {}
    for path in paths:
        folder, name = os.path.split(os.path.realpath(path) if os.path.islink(path) else path)
        if folder not in real_folders:
            real_folders[folder] = os.path.realpath(folder)
        first_paths.setdefault(("" if path == "-" else real_folders[folder], name), path)
    return list(first_paths.values())
