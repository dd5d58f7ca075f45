"""Notices when a tokenizer that was loaded before must be loaded again."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from omnitok.reference import Reference


def stamp(reference: Reference) -> list[object]:
    """Return what loading depends on besides its arguments.

    That is the size and time of each local file that it may read, or a hosted service's address.
    """
    if "server" in reference.options:
        from omnitok._remote.servers import HOSTED

        return [service.address_in_environment() for service in HOSTED]
    if reference.path is None:
        return []
    if os.path.isdir(reference.path):
        folder, files = reference.path, _listing(reference.path)
    else:
        folder, file = os.path.split(reference.path)
        files = [file, *_companion_files()]
    return [_size_and_time(os.path.join(folder, file)) for file in files]


def _companion_files() -> list[str]:
    """Return the files that are read beside a vocabulary. The extension is quicker to ask."""
    try:
        from omnitok._native import companion_files
    except ImportError:
        from omnitok._fallback import catalog

        return list(catalog.table()["files"]["companions"])
    return companion_files()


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
