"""Processes one input: counts it, or writes its shard unless the shard is already finished."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy
from numpy.typing import DTypeLike

from omnitok.dataset import inputs, planning, publishing, shards
from omnitok.dataset.batches import Encoder
from omnitok.dataset.inputs import Batch, Input
from omnitok.dataset.reading import Reader
from omnitok.dataset.shards import Record, Shard
from omnitok.dataset.summary import Row, Tally
from omnitok.errors import Error, FormatError, LimitError, UnsupportedError
from omnitok.tokenizer import Tokenizer

#: How many times to start a shard if other runs keep removing its temporary files.
_ATTEMPTS = 5

#: Takes the number of bytes of the input that have been read.
Advance = Callable[[int], None]


class Written(NamedTuple):
    """A finished shard."""

    name: str
    tally: Tally


@dataclasses.dataclass(frozen=True)
class Job:
    """The options that apply to every input."""

    encoder: Encoder
    field: str
    encoding: str | None
    budget_each: int | None = None
    dtype: str = ""

    @property
    def tokenizer(self) -> Tokenizer:
        return self.encoder.tokenizer

    def for_shards(self, dtype: DTypeLike | None, eos: bool) -> Job:
        """Return the job with these options, or raise `ValueError` if they do not fit the model."""
        vocab, name = self.tokenizer.vocab, self.tokenizer.name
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
        encoder = dataclasses.replace(self.encoder, eos_id=eos_id)
        return dataclasses.replace(self, encoder=encoder, dtype=chosen.name)

    def options(self, has_chats: bool) -> dict[str, Any]:
        """Return everything besides the input that determines a shard's bytes."""
        return {
            "dtype": self.dtype,
            "eos_id": None if has_chats else self.encoder.eos_id,
            "field": self.field,
            "parse_special": self.encoder.parse_special,
            "add_special_tokens": self.encoder.add_special_tokens and not has_chats,
            "tokenizer": self.tokenizer._fingerprint,
            **({"chat": self.encoder.chat_fingerprint()} if has_chats else {}),
            **({"encoding": self.encoding} if self.encoding else {}),
        }

    def count(self, source: Input, advance: Advance) -> Tally:
        """Return the figures of an input's rows."""
        tally = Tally(exact=self.tokenizer.exact)
        for batch in self._batches(source, tally, advance):
            with _naming_the_row(source, tally, batch):
                lengths, more = self.encoder.count(batch.values, tally.has_chats)
            if self.budget_each is not None:
                for index in numpy.flatnonzero(lengths > self.budget_each).tolist():
                    row = _row(source, tally, batch, index)
                    tally.over_budget.append(row._replace(num_tokens=int(lengths[index])))
            tally.add(more)
        return tally

    def encode(self, shard: Shard, advance: Advance) -> Written:
        """Write an input's shard, unless another writer has done so since the job began."""
        attempts_left = 1 if shard.source.is_stream else _ATTEMPTS
        while not (written := self.finished(shard)):
            try:
                return self._write(shard, advance)
            except FileNotFoundError:
                # Either the input has gone, or another run has taken this shard over.
                attempts_left -= 1
                if not attempts_left:
                    raise
        return written

    def finished(self, shard: Shard) -> Written | None:
        """Return the input's shard, if it is whole and has the ids that this job would write."""
        for name, record in publishing.own_records(shard).items():
            if record.get("format") != shards.FORMAT:
                raise FormatError(f"{shard.path(name)} is of a later format; upgrade omnitok")
            tally = shards.tally_if_whole(shard, name, record)
            if tally is not None and self._would_write(shard.path(name), record, tally):
                return Written(name, dataclasses.replace(tally, exact=self.tokenizer.exact))
        return None

    def _would_write(self, path: str, record: Record, tally: Tally) -> bool:
        options = {"encoding": None, **self.options(tally.has_chats)}
        differing = [key for key, value in options.items() if record.get(key) != value]
        if differing != ["parse_special"] or self.encoder.parse_special or tally.has_chats:
            return not differing
        # A shard made with `parse_special` is also valid without it, unless some row held a special
        # token's text. In that case the shard has more special ids than BOS and EOS account for.
        special = list(self.tokenizer.vocab.special.values())
        in_each_row = numpy.isin(self.encoder.encode([""], False)[0].ids, special).sum()
        found, dtype = 0, numpy.dtype(self.dtype).newbyteorder("<")
        with open(path, "rb") as file:
            while block := file.read(1 << 22):
                found += numpy.isin(numpy.frombuffer(block, dtype), special).sum()
        return bool(found == in_each_row * tally.rows_by_length.total())

    def _write(self, shard: Shard, advance: Advance) -> Written:
        tally = Tally(exact=self.tokenizer.exact)
        with shards.Writer(shard, self.dtype) as writer:
            for batch in self._batches(shard.source, tally, advance):
                with _naming_the_row(shard.source, tally, batch):
                    rows, more = self.encoder.encode(batch.values, tally.has_chats)
                writer.append(*rows)
                tally.add(more)
            options = self.options(tally.has_chats)
            files = writer.finish(options, tally)
            _refuse_if_changed(shard.source)
            if not shard.changes_model:
                # A run with another model may have begun after this one.
                with contextlib.closing(planning.records(shard.folder)) as records:
                    planning.refuse_another_model(
                        shard.folder, itertools.islice(records, 1), options
                    )
            with shards.naming_failures(shard):
                return Written(publishing.publish(shard, files), tally)

    def _batches(self, source: Input, tally: Tally, advance: Advance) -> Iterator[Batch]:
        """Yield the input's batches, and note in `tally` whether they hold chats."""
        kinds: set[type] = set()
        for batch in Reader(source, self.field, self.encoding).batches(inputs.BATCH_BYTES):
            if isinstance(batch.values, list):
                for index, value in enumerate(batch.values):
                    if value is not None and type(value) not in kinds:
                        kinds.add(type(value))
                        if len(kinds) > 1:
                            cause = f"the field {self.field!r} has both texts and chats"
                            raise FormatError(f"{_row(source, tally, batch, index).place}: {cause}")
            tally.has_chats = dict in kinds
            yield batch
            advance(batch.bytes_read)


def _row(source: Input, before: Tally, batch: Batch, index: int) -> Row:
    return Row(source.path, before.rows + index + 1, batch.lines[index] if batch.lines else None)


@contextlib.contextmanager
def _naming_the_row(source: Input, before: Tally, batch: Batch) -> Iterator[None]:
    """Add the file and the row to the error for a chat that the core refuses."""
    try:
        yield
    except (ValueError, TypeError, UnsupportedError, LimitError) as error:
        if (index := getattr(error, "row", None)) is None:
            raise
        kind = type(error) if isinstance(error, Error) else FormatError
        raise kind(f"{_row(source, before, batch, index).place}: {error}") from None


def _refuse_if_changed(source: Input) -> None:
    """Raise `OSError` if the input was edited during the job. Deleting it does no harm."""
    with contextlib.suppress(FileNotFoundError):
        now = None if source.is_stream else os.stat(source.path)
        if now and (now.st_size, now.st_mtime_ns) != (source.size, source.mtime_ns):
            raise OSError(f"{source.path} changed while the job was running; run the job again")
