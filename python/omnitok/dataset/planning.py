"""Names each input's shard, and refuses conflicts with the shards already in the folder."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator
from typing import Any

from omnitok.dataset import publishing, shards
from omnitok.dataset.inputs import Input
from omnitok.dataset.shards import RECORD, Record, Shard


def plan(sources: list[Input], folder: str, options: dict[str, Any]) -> list[Shard]:
    """Name each input's shard by its stem, with a hash of its path if another input has that stem.

    A name belongs to the input that made it, whether or not that input still exists. Names that
    differ only in case count as the same, as they do on macOS and Windows.
    """
    finished = dict(records(folder))
    owners = {**dict(_unfinished_records(folder)), **finished}
    paths = {source.path for source in sources if not source.is_stream}
    known = {it["input"]["path"]: name for name, it in owners.items()}
    known = {path: name for path, name in known.items() if path in paths}
    kept = {name: it for name, it in finished.items() if it["input"]["path"] not in known}
    refuse_another_model(folder, kept.items(), options)
    changes_model = any(_difference(record, options) for record in finished.values())

    gone = defaultdict(list)
    for name, record in kept.items():
        if not os.path.exists(record["input"]["path"]):
            for mark in _marks(Input(**record["input"])):
                gone[mark].append(name)
    claims = Counter(name.casefold() for name in owners)
    claims.update(source.stem.casefold() for source in sources if source.path not in known)

    def shard(source: Input) -> Shard:
        name, stem = known.get(source.path), source.stem
        if name is not None:
            return Shard(folder, name, source, finished.get(name), (), changes_model)
        is_free = claims[stem.casefold()] == 1 and len(os.fsencode(stem)) <= shards.MAX_NAME_BYTES
        # A stream has no path to hash, so `publish` names it by its ids if the stem is taken.
        name = stem if is_free or source.is_stream else shards.hashed_name(stem, source.path)
        moved_from = [] if source.is_stream else [it for m in _marks(source) for it in gone[m]]
        return Shard(folder, name, source, None, tuple(dict.fromkeys(moved_from)), changes_model)

    return [shard(source) for source in sources]


def _marks(source: Input) -> list[tuple[int, int | str]]:
    """Return two marks of a file: one that survives a rename, and one that survives a copy."""
    return [(source.size, source.mtime_ns), (source.size, os.path.basename(source.path))]


def records(folder: str) -> Generator[tuple[str, Record]]:
    """Yield the name and the record of each finished shard."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(RECORD) and (record := shards.read_record(entry.path)):
                yield entry.name.removesuffix(RECORD), shards.without_lengths(record)


def _unfinished_records(folder: str) -> Iterator[tuple[str, Record]]:
    for file in os.listdir(folder):
        name = file[1:].removesuffix(publishing.CLAIM)
        if name != file[1:] and (record := publishing.unfinished_record(folder, name)):
            yield name, record


def refuse_another_model(
    folder: str, others: Iterable[tuple[str, Record]], options: dict[str, Any]
) -> None:
    """Raise `FileExistsError` if these shards cannot be trained on together with the job's."""
    for name, record in others:
        if difference := _difference(record, options):
            raise FileExistsError(
                f"{os.path.join(folder, name + shards.IDS)} was made with {difference}, and a "
                "folder holds shards of one kind; use another folder"
            )


def _difference(record: Record, options: dict[str, Any]) -> str | None:
    if record.get("tokenizer") != options["tokenizer"]:
        return "another model"
    if "chat" in record.keys() & options.keys() and record["chat"] != options["chat"]:
        return "another chat template"
    if record.get("dtype") != options["dtype"]:
        return f"the dtype {record.get('dtype')}, not {options['dtype']}"
    return None
