"""Runs a job on all of its inputs, in this process or on a Dask cluster."""

from __future__ import annotations

import os
import pickle
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from omnitok.dataset import inputs, planning, publishing, shards
from omnitok.dataset.inputs import Input
from omnitok.dataset.jobs import Advance, Job
from omnitok.dataset.reading import Reader
from omnitok.dataset.shards import Shard
from omnitok.dataset.summary import Summary, summarize
from omnitok.progress import Bar

if TYPE_CHECKING:
    from distributed import Client

_Task = TypeVar("_Task", Input, Shard)
_Result = TypeVar("_Result")
_SHARD_ENDINGS = (shards.IDS, shards.OFFSETS, shards.MASK, shards.RECORD)


def count(job: Job, paths: list[str], client: Client | None) -> Summary:
    sources, left_out = _find(job, paths, None)
    return summarize(_run_all(job.count, sources, client, "Counting"), left_out=left_out)


def encode(job: Job, paths: list[str], folder: str, client: Client | None) -> Summary:
    if os.path.isfile(folder):
        raise FileExistsError(f"{folder} is a file; name a folder for the shards")
    sources, left_out = _find(job, paths, os.path.realpath(folder))
    os.makedirs(folder, exist_ok=True)
    planned = planning.plan(sources, folder, job.options())
    earlier = [job.finished(shard) for shard in planned]
    pending = [shard for shard, done in zip(planned, earlier, strict=True) if not done]

    # A stream cannot be read again, so its temporary files are left to the run that made them.
    files = [shard for shard in planned if not shard.source.is_stream]
    names = [name for shard in files for name in shard.possible_names()]
    shards.remove_temporary_files(folder, names)
    results = iter(_run_all(job.encode, pending, client, "Encoding"))
    written = [done or next(results) for done in earlier]
    shards.remove_temporary_files(folder, names)

    moved = []
    for shard, (name, _) in zip(planned, written, strict=True):
        publishing.release(shard)
        moved += [shard.source.path] if name in shard.moved_from else []
    if moved:
        _warn("these inputs have moved, and keep the shards that they had", moved, 4)
    if pending:
        planning.refuse_another_model(folder, planning.records(folder), job.options())
    return summarize(
        (tally for _, tally in written),
        left_out=left_out,
        shards=tuple(os.path.join(folder, name + shards.IDS) for name, _ in written),
        skipped=len(planned) - len(pending),
    )


def _find(job: Job, paths: list[str], out: str | None) -> tuple[list[Input], tuple[str, ...]]:
    def is_output(path: str) -> bool:
        folder, name = os.path.split(path)
        return name.endswith(_SHARD_ENDINGS) and os.path.realpath(folder) == out

    def has_field(source: Input) -> bool:
        is_record = source.path.endswith(shards.RECORD)
        return not is_record and Reader(source, job.field, job.encoding).has_field()

    sources, left_out = inputs.find(paths, has_field)
    if left_out := [path for path in left_out if not is_output(path)]:
        _warn(f"not read, being hidden or not data with the field {job.field!r}", left_out, 5)
    return sources, tuple(left_out)


def _warn(message: str, paths: list[str], stacklevel: int) -> None:
    more = f", and {len(paths) - 10:,} more" if paths[10:] else ""
    warnings.warn(f"{message}: {', '.join(paths[:10])}{more}", stacklevel=stacklevel)


def _run_all(
    work: Callable[[_Task, Advance], _Result],
    tasks: Sequence[_Task],
    client: Client | None,
    label: str,
) -> list[_Result]:
    """Return each task's result, in order. The first error ends the job."""
    sources = [task if isinstance(task, Input) else task.source for task in tasks]
    total_bytes = sum(source.size for source in sources) or None
    results: dict[int, _Result] = {}
    with Bar(label, lambda: total_bytes) as bar:
        for index, source in enumerate(sources):
            if client is None or source.is_stream:
                results[index] = work(tasks[index], bar.update)
                bar.finish_file(source.size)
        if client is not None:
            from distributed import as_completed

            rest = [index for index in range(len(tasks)) if index not in results]
            pickled = [pickle.dumps((work, tasks[index])) for index in rest]
            futures = client.map(_run_pickled, pickled, key="omnitok-" + os.urandom(8).hex())
            index_of = dict(zip(futures, rest, strict=True))
            try:
                bar.show()
                for future in as_completed(futures, loop=client.loop):
                    results[index_of[future]] = future.result()
                    bar.finish_file(sources[index_of[future]].size)
                    # Otherwise the cluster would redo the task if its worker died.
                    future.release()
            finally:
                client.cancel(futures)
    return [results[index] for index in range(len(tasks))]


def _run_pickled(pickled: bytes) -> Any:
    """Unpickling loads the model. Here, the scheduler is spared that and an error is the task's."""
    work, task = pickle.loads(pickled)
    return work(task, lambda bytes_read: None)
