"""Runs a job on all of its inputs, in this process or on a Dask cluster."""

from __future__ import annotations

import os
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from omnitok.dataset import inputs, planning, publishing, shards
from omnitok.dataset.inputs import Input
from omnitok.dataset.jobs import Advance, Job
from omnitok.dataset.reading import Reader
from omnitok.dataset.shards import Shard
from omnitok.dataset.summary import Summary, Tally, summarize
from omnitok.progress import Bar

if TYPE_CHECKING:
    from distributed import Client

_Task = TypeVar("_Task", Input, Shard)
_Result = TypeVar("_Result")
_SHARD_ENDINGS = (shards.IDS, shards.OFFSETS, shards.MASK, shards.RECORD)


def count(job: Job, paths: list[str], client: Client | None) -> Summary:
    sources, left_out = _find(job, paths, None)
    total = Tally()
    for _, tally in _run_all(job.count, sources, client, "Counting"):
        total.add(tally)
    order = {source.path: index for index, source in enumerate(sources)}
    total.over_budget.sort(key=lambda row: order[row.path])
    return summarize(total, left_out=left_out)


def encode(job: Job, paths: list[str], folder: str, client: Client | None) -> Summary:
    if os.path.isfile(folder):
        raise FileExistsError(f"{folder} is a file; name a folder for the shards")
    sources, left_out = _find(job, paths, os.path.realpath(folder))
    os.makedirs(folder, exist_ok=True)
    planned = planning.plan(sources, folder, job.options(True))
    total, names = Tally(), {}
    for shard in planned:
        if written := job.finished(shard):
            names[shard.source] = written.name
            total.add(written.tally)
    pending = [shard for shard in planned if shard.source not in names]

    _tidy(folder, planned)
    for shard, written in _run_all(job.encode, pending, client, "Encoding"):
        names[shard.source] = written.name
        total.add(written.tally)
    _tidy(folder, planned)

    if moved := [it.source.path for it in planned if names[it.source] in it.moved_from]:
        _warn("these inputs have moved, and keep the shards that they had", moved, 4)
    if pending:
        planning.refuse_another_model(folder, planning.records(folder), job.options(True))
    paths = [shard.path(names[shard.source]) for shard in planned]
    skipped = len(planned) - len(pending)
    return summarize(total, left_out=left_out, shards=tuple(paths), skipped=skipped)


def _tidy(folder: str, planned: list[Shard]) -> None:
    """Remove what killed writers left. A writer that is still alive starts its shard again."""
    # A stream cannot be read again, so its files are left to the run that made them.
    files = [shard for shard in planned if not shard.source.is_stream]
    shards.remove_temporary_files(folder, [name for it in files for name in it.possible_names()])
    for shard in files:
        publishing.release(shard)


def _find(job: Job, paths: list[str], out: str | None) -> tuple[list[Input], tuple[str, ...]]:
    def is_output(path: str) -> bool:
        folder, name = os.path.split(path)
        return name.endswith(_SHARD_ENDINGS) and os.path.realpath(folder) == out

    sources, left_out = inputs.find(paths, lambda it: _has_field(it, job.field, job.encoding))
    if left_out := [path for path in left_out if not is_output(path)]:
        _warn(f"not read, being hidden or not data with the field {job.field!r}", left_out, 5)
    return sources, tuple(left_out)


def unread_data(left_out: Sequence[str], field: str, encoding: str | None) -> list[str]:
    """Return the files that were left out only for their ending, and that may hold the field."""
    return [
        path
        for path in left_out
        if not os.path.basename(path).startswith(".")
        and inputs.endings(path)[0] is None
        and os.path.isfile(path)
        and os.path.getsize(path)
        and _has_field(inputs.at(path), field, encoding)
    ]


def _has_field(source: Input, field: str, encoding: str | None) -> bool:
    is_record = source.path.endswith(shards.RECORD)
    return not is_record and Reader(source, field, encoding).has_field()


def _warn(message: str, paths: list[str], stacklevel: int) -> None:
    more = f", and {len(paths) - 10:,} more" if paths[10:] else ""
    warnings.warn(f"{message}: {', '.join(paths[:10])}{more}", stacklevel=stacklevel)


def _run_all(
    work: Callable[[_Task, Advance], _Result],
    tasks: Sequence[_Task],
    client: Client | None,
    label: str,
) -> Iterator[tuple[_Task, _Result]]:
    """Yield each task with its result, in any order. The first error ends the job."""
    total_bytes = sum(_source(task).size for task in tasks) or None
    with Bar(label, lambda: total_bytes) as bar:
        for task in tasks:
            if client is None or _source(task).is_stream:
                yield task, work(task, bar.update)
                bar.finish_file(_source(task).size)
        if client is None:
            return

        from distributed import as_completed

        files = [task for task in tasks if not _source(task).is_stream]
        pickled = [pickle.dumps((work, task)) for task in files]
        futures = client.map(_run_pickled, pickled, key="omnitok-" + os.urandom(8).hex())
        task_of = dict(zip(futures, files, strict=True))
        try:
            bar.show()
            for future in as_completed(futures, loop=client.loop):
                yield task_of[future], future.result()
                bar.finish_file(_source(task_of[future]).size)
                # Otherwise the cluster would redo the task if its worker died.
                future.release()
        finally:
            client.cancel(futures)


def _source(task: Input | Shard) -> Input:
    return task if isinstance(task, Input) else task.source


def _run_pickled(pickled: bytes) -> Any:
    """Unpickle and run a task. The model then loads on the worker, and errors are the task's."""
    work, task = pickle.loads(pickled)
    return work(task, lambda bytes_read: None)
