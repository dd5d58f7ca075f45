"""Keep what is slow to make. An entry is whole or absent, even when two runs race to make it."""

import fcntl
import tempfile
from collections.abc import Callable
from pathlib import Path

from devkit.fixtures import cache_dir


def cached(name: str, make: Callable[[Path], object], *, refresh: bool = False) -> Path:
    """The cache's folder `name`. If it is missing, `make` fills an empty folder to become it."""
    entry = cache_dir().resolve() / "bench" / name
    if entry.exists() and not refresh:
        return entry
    entry.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{entry}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if refresh or not entry.exists():
            with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
                temporary = Path(scratch, "temporary")
                temporary.mkdir()
                make(temporary)
                if entry.exists():
                    entry.rename(Path(scratch, "stale"))
                temporary.rename(entry)
    return entry
