"""Counting many inputs with several models, on all cores, in memory that does not grow."""

from __future__ import annotations

import os
from itertools import chain

from omnitok.cli.reading import INPUT_ERRORS
from omnitok.progress import Bar

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from omnitok import Tokenizer
    from omnitok.background import Background
    from omnitok.cli.reading import Inputs

_BATCH_CHARS = 4 << 20
_PUSH_BYTES = 4 << 20


class Count:
    """One input's number of characters, and its number of tokens for each model."""

    __slots__ = ("num_chars", "num_tokens", "old_path", "path")

    def __init__(self, path: str, num_chars: int, num_tokens: tuple[int, ...]) -> None:
        self.path = path
        self.num_chars = num_chars
        self.num_tokens = num_tokens
        #: In a diff, where the numbers are changes: the path that a renamed file had.
        self.old_path: str | None = None


class Counting:
    """Short inputs are counted in batches while the next are read, and a long one in parts."""

    def __init__(self, tokenizers: list[Tokenizer], inputs: Inputs, **options: bool) -> None:
        self._tokenizers = tokenizers
        self._inputs = inputs
        self._options = options
        self._counts: list[Count] = []
        self._batch: list[tuple[str, str]] = []
        self._batch_chars = 0
        self._running: Background | None = None
        self._is_native = all(tokenizer.backend == "native" for tokenizer in tokenizers)

    def run(self) -> list[Count]:
        """The counts of the inputs that could be counted, in order."""
        with Bar("Counting", lambda: _byte_count(self._inputs.paths)) as bar:
            for path in self._inputs.paths:
                try:
                    parts = self._inputs.parts(path)
                    first, second = next(parts, None), next(parts, None)
                    if first is not None and second is not None:
                        self._flush()
                        self._count_long(path, chain([first, second], parts), bar)
                    elif first is not None:
                        self._add(path, first)
                except INPUT_ERRORS as error:
                    self._inputs.fail(path, error)
                bar.update(self._inputs.bytes_read)
            self._flush()
        return self._counts

    def _add(self, path: str, text: str) -> None:
        self._batch.append((path, text))
        self._batch_chars += len(text)
        if not self._is_native:
            # The other backends gain nothing from a batch, and it would hold up the bar.
            self._flush()
        elif self._batch_chars >= _BATCH_CHARS:
            from omnitok.background import Background

            batch = self._take_batch()
            self._running = Background(lambda: self._count_batch(batch))

    def _flush(self) -> None:
        self._count_batch(self._take_batch())

    def _take_batch(self) -> list[tuple[str, str]]:
        """The texts that are waiting, once all before them are counted."""
        if self._running is not None:
            self._running.wait()
        batch, self._batch, self._batch_chars = self._batch, [], 0
        return batch

    def _count_batch(self, batch: list[tuple[str, str]]) -> None:
        texts = [text for _, text in batch]
        try:
            columns = [model.count_batch(texts, **self._options) for model in self._tokenizers]
        except INPUT_ERRORS as error:
            if len(batch) == 1:
                self._inputs.fail(batch[0][0], error)
            else:
                for item in batch:
                    self._count_batch([item])
            return
        for (path, text), *num_tokens in zip(batch, *columns, strict=True):
            self._counts.append(Count(path, len(text), tuple(num_tokens)))

    def _count_long(self, path: str, parts: Iterable[str], bar: Bar) -> None:
        counters = [tokenizer._backend.counter(**self._options) for tokenizer in self._tokenizers]
        for data in _gathered(parts):
            for counter in counters:
                counter.push(data)
            bar.update(self._inputs.bytes_read)
        num_tokens, num_chars = zip(*(counter.finish() for counter in counters), strict=True)
        self._counts.append(Count(path, num_chars[0], num_tokens))


def _gathered(parts: Iterable[str]) -> Iterator[bytes]:
    """The parts as UTF-8, joined until they are worth sharing between cores."""
    waiting, byte_count = [], 0
    for part in parts:
        waiting.append(part.encode())
        byte_count += len(waiting[-1])
        if byte_count >= _PUSH_BYTES:
            yield b"".join(waiting)
            waiting, byte_count = [], 0
    yield b"".join(waiting)


def _byte_count(paths: list[str]) -> int | None:
    """None where a pipe leaves it unknown."""
    try:
        return None if "-" in paths else sum(map(os.path.getsize, paths)) or None
    except OSError:
        return None
