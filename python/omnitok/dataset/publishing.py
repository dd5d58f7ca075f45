"""Moves a written shard into place. No shard is lost, whatever other writers do meanwhile.

Any writer may be killed or suspended at any step, and file locks do not work on every shared disk.
So the lock on a name is the folder `.NAME.claim`, which holds one folder, its holder's *turn*.
Every file that the holder adds or removes is renamed out of or into that turn. Another writer of
the same input takes the lock by renaming the turn, after which each step of the former holder
fails. While the shard itself has no record, the records in the turn show who owns its files.
"""

from __future__ import annotations

import contextlib
import glob
import hashlib
import os
from collections.abc import Iterator

from omnitok.dataset import shards
from omnitok.dataset.shards import IDS, RECORD, Record, Shard, read_record

CLAIM = ".claim"
_NEW, _OLD = "new", "old"


def publish(shard: Shard, written: dict[str, str]) -> str:
    """Move the written files into place, and return the name that they got.

    Raises:
        FileNotFoundError: Another writer of this input has taken over.
        FileExistsError: The files would replace something that must be kept.
    """
    source = shard.source
    identity = source.path
    if source.is_stream:
        with open(written[IDS], "rb") as ids:
            identity = hashlib.file_digest(ids, "sha256").hexdigest()
    hashed = shards.hashed_name(source.stem, identity)
    # A run that began at the same time may have given this input its other name.
    possible = shard.possible_names()
    begun = [name for name in possible if _is_own(shard, unfinished_record(shard.folder, name))]
    names = [*own_records(shard), *begun, *shard.moved_from, shard.name, hashed]
    for name in dict.fromkeys(names):
        with _turn(shard, name, shards.digest(identity)) as turn:
            if turn is not None and _move_in(shard, name, written, turn):
                return name
    raise FileExistsError(
        f"{shard.path(hashed)} was not made from {source.path}; move it away, or use another folder"
    )


def own_records(shard: Shard) -> dict[str, Record]:
    """Return the records that the folder has of this input now, by name."""
    records = {name: read_record(shard.path(name, RECORD)) for name in shard.possible_names()}
    return {name: record for name, record in records.items() if _is_own(shard, record) and record}


def unfinished_record(folder: str, name: str) -> Record | None:
    """Return the record of a shard whose writer stopped while it was moving the files."""
    paths = glob.glob(os.path.join(glob.escape(_claim(folder, name)), "*", _NEW + RECORD))
    return next(map(read_record, paths), None)


def release(shard: Shard) -> None:
    """Remove this input's claims, unless a claim is the only record of who owns some files."""
    for name in shard.possible_names():
        if os.path.isdir(_claim(shard.folder, name)):
            with contextlib.suppress(OSError), _turn(shard, name, shards.digest(shard.source.path)):
                pass


def _claim(folder: str, name: str) -> str:
    return os.path.join(folder, f".{name}{CLAIM}")


def _is_own(shard: Shard, record: Record | None) -> bool:
    source = shard.source
    return record is not None and record["input"]["path"] == source.path and not source.is_stream


@contextlib.contextmanager
def _turn(shard: Shard, name: str, owner: str) -> Iterator[str | None]:
    """Lock the name and yield the turn's path, or `None` if another input has the lock."""
    claim, own_name = _claim(shard.folder, name), f"{owner}-{os.urandom(8).hex()}"
    turn, fresh = os.path.join(claim, own_name), shards.temporary_path(shard)
    os.makedirs(os.path.join(fresh, own_name))
    try:
        os.rename(fresh, claim)
    except OSError as error:
        shards.remove(fresh)
        if not (held := os.listdir(claim)):
            _remove_if_empty(claim)
            raise FileNotFoundError(error.errno, "another writer came between") from None
        if not held[0].startswith(owner):
            yield None
            return
        os.rename(os.path.join(claim, held[0]), turn)
    try:
        yield turn
    finally:
        has_begun = os.path.exists(os.path.join(turn, _NEW + RECORD))
        if not has_begun or os.path.exists(shard.path(name, RECORD)):
            shards.remove(turn)
            _remove_if_empty(claim)


def _remove_if_empty(folder: str) -> None:
    with contextlib.suppress(OSError):
        os.rmdir(folder)


def _move_in(shard: Shard, name: str, written: dict[str, str], turn: str) -> bool:
    """Give the written files this name, or return False if the name is not this input's."""
    paths = {ending: shard.path(name, ending) for ending in written}
    arrays = written.keys() - {RECORD}
    present = {ending for ending in written if os.path.lexists(paths[ending])}
    same = {ending for ending in present if _is_start_of(paths[ending], written[ending], True)}
    if same == written.keys():
        return True

    record = read_record(paths[RECORD])
    owned: set[str] = set()
    if record is None:
        for age in (_OLD, _NEW):
            owned |= shards.sizes(read_record(os.path.join(turn, age + RECORD))).keys()
        # A file with exactly our bytes is ours, even if its record was lost or damaged.
        if present - owned - same and not arrays <= same:
            return False
    elif not _is_own(shard, record):
        is_moved = name in shard.moved_from and not os.path.exists(record["input"]["path"])
        if not (is_moved and arrays <= same):
            return False
    elif shards.without_lengths(record) != shard.replaces:
        raise FileExistsError(
            f"another run has just written {paths[IDS]} from other data or options, and it was kept"
        )
    else:
        owned = set(sizes := shards.sizes(record))
        for ending in (present & arrays) - same:
            is_intact = os.path.getsize(paths[ending]) == sizes.get(ending)
            if not is_intact and not _is_start_of(paths[ending], written[ending], False):
                raise FileExistsError(
                    f"{paths[ending]} is not as omnitok wrote it; move it away and try again"
                )

    for ending in (RECORD, *(arrays - same)):
        os.replace(written[ending], os.path.join(turn, _NEW + ending))
    # At no moment may an older shard's files stand beside the new ones.
    outdated = (owned | present) - same - {RECORD}
    for ending in [RECORD] * bool(outdated or arrays - same) + sorted(outdated):
        if os.path.lexists(shard.path(name, ending)):
            os.replace(shard.path(name, ending), os.path.join(turn, _OLD + ending))
    for ending in (*sorted(arrays - same, reverse=True), RECORD):
        os.replace(os.path.join(turn, _NEW + ending), paths[ending])
    return True


def _is_start_of(path: str, whole_path: str, is_all: bool) -> bool:
    """Whether a file is a prefix of another, or with `is_all`, equal to it."""
    if not os.path.isfile(path) or (
        is_all and os.path.getsize(path) != os.path.getsize(whole_path)
    ):
        return False
    with open(path, "rb") as file, open(whole_path, "rb") as whole:
        while block := file.read(1 << 20):
            if block != whole.read(len(block)):
                return False
    return True
