"""The name and options that a tokenizer was loaded by, to find it again and to pickle it."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Reference:
    """A name, with those options of `from_pretrained` that were given. It holds no API key."""

    __slots__ = ("is_path", "name", "options", "path")

    def __init__(self, name: str, is_path: bool, options: dict[str, Any]) -> None:
        self.name = name
        self.is_path = is_path
        self.options = options
        path = os.path.expanduser(name) if name.startswith("~") and "\0" not in name else name
        #: Where the name leads on this machine, if anywhere. The catalog may still come first.
        self.path = _absolute(path) if os.path.exists(path) else None

    def shown(self) -> str:
        """The name for messages and displays: a URL loses its password and its query."""
        scheme, is_url, _ = self.name.partition("://")
        if not is_url:
            return self.name
        try:
            from omnitok._native import shown_name
        except ImportError:
            return f"{scheme}://..."
        return shown_name(self.name)

    def key(self) -> str:
        """Equal for references that ask for the same thing."""
        return repr((self.name, self.is_path, self.path, self.options))

    def stamp(self) -> list[object]:
        """Changes with the size or the time of any local file that loading may read."""
        if self.path is None:
            return []
        if os.path.isdir(self.path):
            folder, files = self.path, _listing(self.path)
        else:
            folder, file = os.path.split(self.path)
            files = [file, *_companion_files()]
        return [_size_and_time(os.path.join(folder, file)) for file in files]

    def portable(self) -> tuple[str, dict[str, Any]]:
        """A name and options that mean the same from any working directory."""
        from omnitok import _catalog

        is_remote = self.options.get("backend") == "remote"
        if self.path and not is_remote and (self.is_path or _catalog.find(self.name) is None):
            return self.path, self.options
        return self.name, self.options


def _companion_files() -> list[str]:
    """The catalog's list of them. The extension has it without the cost of importing `tomllib`."""
    try:
        from omnitok._native import companion_files
    except ImportError:
        from omnitok import _catalog

        return list(_catalog.table()["files"]["companions"])
    return companion_files()


def _absolute(path: str) -> str:
    # Not `abspath`, which takes `link/..` for the folder that holds the link.
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


def _listing(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _size_and_time(path: str) -> tuple[str, int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return path, status.st_ino, status.st_size, status.st_mtime_ns
