"""The task for one input, and running it for all of them: here, or on a Dask cluster."""

from __future__ import annotations

import dataclasses
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy
from numpy.typing import DTypeLike, NDArray

from omnitok import column
from omnitok.dataset import inputs, shards
from omnitok.dataset.inputs import Input
from omnitok.dataset.shards import Shard
from omnitok.dataset.summary import Lengths, Summary
from omnitok.loading import from_pretrained
from omnitok.progress import Bar
from omnitok.tokenizer import Tokenizer

if TYPE_CHECKING:
    from distributed import Client


@dataclasses.dataclass(frozen=True)
class Job:
    """What is done to every input."""

    tokenizer: Tokenizer
    field: str
    parse_special: bool
    add_special_tokens: bool
    dtype: str | None = None
    eos_id: int | None = None

    @classmethod
    def new(
        cls,
        model: str | os.PathLike[str] | Tokenizer,
        field: str,
        parse_special: bool,
        add_special_tokens: bool,
    ) -> Job:
        if not isinstance(field, str):
            raise TypeError(f"field must be str, not {type(field).__name__}")
        tokenizer = model if isinstance(model, Tokenizer) else from_pretrained(model)
        column.native(tokenizer._backend, "a data set")
        return cls(tokenizer, field, bool(parse_special), bool(add_special_tokens))

    def for_shards(self, dtype: DTypeLike | None, eos: bool) -> Job:
        """Return the job with these options, if they suit the model."""
        vocab, name = self.tokenizer.vocab, self.tokenizer._reference.shown()
        eos_id = vocab.eos_id if eos else None
        if eos and eos_id is None:
            raise ValueError(f"{name} has no EOS token to end rows with; use eos=False or --no-eos")
        highest = max(len(vocab) - 1, eos_id or 0)
        fitting = "uint16" if highest < 1 << 16 else "uint32"
        try:
            chosen = numpy.dtype(fitting if dtype is None else dtype)
        except TypeError:
            raise ValueError(f"{dtype!r} is not a dtype; try {fitting}") from None
        if chosen.kind not in "iu":
            raise ValueError(f"dtype must be an integer type such as {fitting}, not {chosen}")
        if numpy.iinfo(chosen.name).max < highest:
            raise ValueError(
                f"dtype {chosen.name} is too small for {name}, whose ids go up to {highest:,}; "
                f"use {fitting}"
            )
        return dataclasses.replace(self, dtype=chosen.name, eos_id=eos_id)

    def options(self) -> dict[str, Any]:
        """Return all that decides a shard's bytes, besides its input."""
        return {
            "dtype": self.dtype,
            "eos_id": self.eos_id,
            "field": self.field,
            "parse_special": self.parse_special,
            "add_special_tokens": self.add_special_tokens,
            "tokenizer": self.tokenizer._backend.fingerprint,
        }

    def run(self, task: Input | Shard, advance: Callable[[int], None]) -> Lengths:
        """Count an input or write a shard. `advance` is told how many bytes have been read."""
        from omnitok import _native

        lengths = Lengths()
        backend = column.native(self.tokenizer._backend, "a data set")
        options = self.parse_special, self.add_special_tokens
        if isinstance(task, Input):
            for texts, bytes_read in inputs.read(task, self.field):
                counts = _native.count_column(backend, texts, *options)
                _add(lengths, numpy.asarray(counts._values), counts._null_count)
                advance(bytes_read)
            return lengths
        with task.writing(self.options(), lengths) as writer:
            for texts, bytes_read in inputs.read(task.source, self.field):
                rows = _native.encode_column(backend, texts, *options, self.eos_id)
                offsets = numpy.asarray(rows.offsets)
                writer.append(numpy.asarray(rows.ids), offsets)
                _add(lengths, numpy.diff(offsets), rows._null_count)
                advance(bytes_read)
        return lengths


def _add(lengths: Lengths, counts: NDArray[Any], null_count: int) -> None:
    """Add a batch's rows, among which the null ones have a count of zero."""
    lengths.rows_by_length.update(
        (numpy.sort(counts)[null_count:] if null_count else counts).tolist()
    )
    lengths.null_rows += null_count


def count(job: Job, sources: list[Input], client: Client | None) -> Summary:
    return Summary._of(Lengths.sum(_run_all(job, sources, client, "Counting")), job.tokenizer.exact)


def encode(job: Job, sources: list[Input], folder: str, client: Client | None) -> Summary:
    if os.path.isfile(folder):
        raise FileExistsError(f"{folder} is a file; name a folder for the shards")
    os.makedirs(folder, exist_ok=True)
    planned = shards.plan(sources, folder)
    earlier, pending = Lengths(), []
    for shard in planned:
        if (lengths := shard.finished(job.options())) is None:
            pending.append(shard)
        else:
            earlier.add(lengths)
    shards.remove_temporary_files(folder, planned)
    try:
        total = Lengths.sum(_run_all(job, pending, client, "Encoding"))
    finally:
        shards.remove_temporary_files(folder, pending)
    total.add(earlier)
    paths = [shard.path() for shard in planned]
    return Summary._of(total, job.tokenizer.exact, paths, len(planned) - len(pending))


def _run_all(
    job: Job, tasks: Sequence[Input | Shard], client: Client | None, label: str
) -> Iterator[Lengths]:
    """Yield each task's result, in any order. The first error ends the job."""
    sizes = [(task if isinstance(task, Input) else task.source).size for task in tasks]
    with Bar(label, lambda: sum(sizes)) as bar:
        if client is None:
            for task, size in zip(tasks, sizes, strict=True):
                yield job.run(task, bar.update)
                bar.finish_file(size)
            return

        from distributed import as_completed

        pickled = [pickle.dumps((job, task)) for task in tasks]
        futures = client.map(_run_pickled, pickled, key="omnitok-" + os.urandom(8).hex())
        size_of = dict(zip(futures, sizes, strict=True))
        try:
            bar.show()
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
                bar.finish_file(size_of[future])
                # Otherwise the cluster would redo the task if its worker died.
                future.release()
        finally:
            client.cancel(futures)


def _run_pickled(pickled: bytes) -> Lengths:
    """Unpickling loads the model. Here, the scheduler is spared that and an error is the task's."""
    job, task = pickle.loads(pickled)
    return Job.run(job, task, lambda bytes_read: None)
