"""What is done to one input: counting it, or writing its shard unless that is finished."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy
from numpy.typing import DTypeLike, NDArray

from omnitok import column
from omnitok.dataset import inputs, planning, publishing, shards
from omnitok.dataset.inputs import Batch, Input
from omnitok.dataset.reading import Reader
from omnitok.dataset.shards import Record, Shard
from omnitok.dataset.summary import Row, Tally
from omnitok.errors import FormatError
from omnitok.tokenizer import Tokenizer

#: How often a shard is begun, if other runs keep removing its temporary files.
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

    tokenizer: Tokenizer
    field: str
    encoding: str | None
    parse_special: bool
    add_special_tokens: bool
    budget_each: int | None = None
    dtype: str = ""
    eos_id: int | None = None

    def for_shards(self, dtype: DTypeLike | None, eos: bool) -> Job:
        """Return the job with these options, or raise `ValueError` if they do not fit the model."""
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

    def options(self, has_chats: bool = False) -> dict[str, Any]:
        """Return all that decides a shard's bytes, besides its input."""
        return {
            "dtype": self.dtype,
            "eos_id": None if has_chats else self.eos_id,
            "field": self.field,
            "parse_special": self.parse_special,
            "add_special_tokens": self.add_special_tokens and not has_chats,
            "tokenizer": self.tokenizer._backend.fingerprint,
            **({"encoding": self.encoding} if self.encoding else {}),
        }

    def count(self, source: Input, advance: Advance) -> Tally:
        """Return the figures of an input's rows."""
        tally = Tally(exact=self.tokenizer.exact)
        for batch in self._batches(source, tally, advance):
            if tally.has_chats:
                raise FormatError(f"the field {self.field!r} holds chats, not text; name another")
            else:
                counts = self.tokenizer.count_column(batch.values, **self._special_tokens())
            lengths = numpy.asarray(counts._values)
            if self.budget_each is not None:
                for index in numpy.flatnonzero(lengths > self.budget_each).tolist():
                    row = _row(source, tally, batch, index)
                    tally.over_budget.append(row._replace(num_tokens=int(lengths[index])))
            tally.add(_tally_of(lengths, counts._null_count))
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
        if differing != ["parse_special"] or self.parse_special or tally.has_chats:
            return not differing
        # A shard that was made with `parse_special` is the same without it, unless some row held a
        # special token's text. Then it has more special ids than its rows' BOS and EOS.
        special = list(self.tokenizer.vocab.special.values())
        in_each_row = numpy.isin(self._encode_texts([""]).ids, special).sum()
        found, dtype = 0, numpy.dtype(self.dtype).newbyteorder("<")
        with open(path, "rb") as file:
            while block := file.read(1 << 22):
                found += numpy.isin(numpy.frombuffer(block, dtype), special).sum()
        return bool(found == in_each_row * tally.rows_by_length.total())

    def _write(self, shard: Shard, advance: Advance) -> Written:
        tally = Tally(exact=self.tokenizer.exact)
        with shards.Writer(shard, self.dtype) as writer:
            for batch in self._batches(shard.source, tally, advance):
                if tally.has_chats:
                    raise FormatError(
                        f"the field {self.field!r} holds chats, not text; name another"
                    )
                else:
                    rows, mask = self._encode_texts(batch.values), None
                offsets = numpy.asarray(rows.offsets)
                writer.append(numpy.asarray(rows.ids), offsets, mask)
                tally.add(_tally_of(numpy.diff(offsets), rows._null_count))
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

    def _special_tokens(self) -> dict[str, bool]:
        return {"parse_special": self.parse_special, "add_special_tokens": self.add_special_tokens}

    def _encode_texts(self, texts: column.Texts) -> Any:
        from omnitok import _native

        backend = column.native(self.tokenizer._backend, "a data set")
        options = self.parse_special, self.add_special_tokens, self.eos_id
        return _native.encode_column(backend, texts, *options)


def _row(source: Input, before: Tally, batch: Batch, index: int) -> Row:
    return Row(source.path, before.rows + index + 1, batch.lines[index] if batch.lines else None)


def _tally_of(lengths: NDArray[Any], null_count: int) -> Tally:
    """Return the tally of a batch, whose null rows have a length of zero."""
    others = numpy.sort(lengths)[null_count:] if null_count else lengths
    return Tally(Counter(others.tolist()), null_count)


def _refuse_if_changed(source: Input) -> None:
    """An input that was deleted while it was being read is whole. One that was edited is not."""
    with contextlib.suppress(FileNotFoundError):
        now = None if source.is_stream else os.stat(source.path)
        if now and (now.st_size, now.st_mtime_ns) != (source.size, source.mtime_ns):
            raise OSError(f"{source.path} changed while the job was running; run the job again")
