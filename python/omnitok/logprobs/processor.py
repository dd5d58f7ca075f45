"""Records the chosen token and its alternatives at each position, from a sampler's output."""

import operator
from collections.abc import Iterable
from typing import Any, NamedTuple, SupportsFloat, SupportsIndex

from omnitok import Tokenizer
from omnitok.logprobs.containers import FlatLogprobs, Logprob, Position
from omnitok.logprobs.cursor import Cursor

_ALL = -1
#: What OpenAI reports for an impossible token, since JSON has no infinity.
_OPENAI_FLOOR = -9999.0

_Positions = list[Position | None] | FlatLogprobs


class _Row(NamedTuple):
    ids: list[int]
    logprobs: list[float]
    rank: int


class LogprobsProcessor:
    """Collects the logprobs of one request.

    >>> processor = LogprobsProcessor(from_pretrained("gpt2"), logprobs=1, prompt_logprobs=0)

    Args:
        tok: The model's tokenizer. With None, entries have neither text nor bytes.
        logprobs: How many alternatives to keep for each sampled token. -1 is all; None is off.
        prompt_logprobs: The same, for the prompt's tokens.
        flat: Keep positions in a `FlatLogprobs`, not in a list.
        prompt: The ids that the output continues. Without them, the output starts a text,
            and a SentencePiece model drops its leading space.

    Attributes:
        logprobs: The sampled positions, or None if off.
        cumulative_logprob: The sum over the chosen tokens, or None if off.
    """

    def __init__(
        self,
        tok: Tokenizer | None,
        *,
        logprobs: int | None = None,
        prompt_logprobs: int | None = None,
        flat: bool = False,
        prompt: Iterable[SupportsIndex] = (),
    ) -> None:
        self._sample_count = _alternative_count("logprobs", logprobs)
        self._prompt_count = _alternative_count("prompt_logprobs", prompt_logprobs)
        self._flat = flat
        self.logprobs = None if logprobs is None else self._new_positions()
        self.cumulative_logprob = None if logprobs is None else 0.0
        self._prompt_positions = self._new_positions()
        self._prompt_positions.append(None)  # nothing predicts the first token

        self._sample_cursor = self._prompt_cursor = None
        if tok is not None:
            ids = _ids(prompt)
            # No character is spread over more than four tokens.
            self._sample_cursor = Cursor(tok, ids[-4:], at_start=True)
            self._prompt_cursor = Cursor(tok, ids[:1], at_start=False)

    def update_sample(
        self,
        token_ids: Iterable[Iterable[SupportsIndex]],
        logprobs: Iterable[Iterable[SupportsFloat]],
        ranks: Iterable[SupportsIndex],
    ) -> None:
        """Add sampled positions.

        Each position has a row of ids, a row of logprobs and the chosen token's rank. A row starts
        with the chosen token, and goes on with the likeliest tokens in order.

        >>> processor.update_sample([[17250, 0]], [[-1.5, -0.5]], [2])
        >>> processor.logprobs[0][17250]
        Logprob(logprob=-1.5, rank=2, decoded_token='Hi', token_bytes=b'Hi')

        Raises:
            ValueError: `logprobs` is off, or the rows differ in number or in length.
        """
        if self._sample_count is None or self.logprobs is None or self.cumulative_logprob is None:
            raise ValueError("logprobs are off; make the processor with logprobs=0 or more")
        for row in _rows(token_ids, logprobs, ranks, self._sample_count):
            _record(row, self._sample_cursor, self.logprobs)
            self.cumulative_logprob += row.logprobs[0]

    def update_prompt(
        self,
        token_ids: Iterable[Iterable[SupportsIndex]],
        logprobs: Iterable[Iterable[SupportsFloat]],
        ranks: Iterable[SupportsIndex],
    ) -> None:
        """Add the prompt's next positions, as in `update_sample`. They start at its second token.

        >>> processor.update_prompt([[17250]], [[-1.5]], [2])

        Raises:
            ValueError: `prompt_logprobs` is off, or the rows differ in number or in length.
        """
        if self._prompt_count is None:
            raise ValueError(
                "prompt logprobs are off; make the processor with prompt_logprobs=0 or more"
            )
        for row in _rows(token_ids, logprobs, ranks, self._prompt_count):
            _record(row, self._prompt_cursor, self._prompt_positions)

    def pop_prompt_logprobs(self) -> _Positions | None:
        """Return the prompt's positions since the last call, or `None` if they are off.

        Nothing predicts the prompt's first token, so its position is `None`.

        >>> processor.update_prompt([[17250]], [[-1.5]], [2])
        >>> processor.pop_prompt_logprobs()
        [None, {17250: Logprob(logprob=-1.5, rank=2, decoded_token='Hi', token_bytes=b'Hi')}]
        """
        if self._prompt_count is None:
            return None
        positions, self._prompt_positions = self._prompt_positions, self._new_positions()
        return positions

    def openai_content(self, start: int = 0) -> list[dict[str, Any]]:
        """Return the sampled positions from `start` on, as OpenAI's `logprobs.content`.

        Without a tokenizer, the token 7 is written as `token_id:7`.

        >>> processor.update_sample([[17250, 0]], [[-1.5, -0.5]], [2])
        >>> processor.openai_content()
        [{'token': 'Hi', 'logprob': -1.5, 'bytes': [72, 105], 'top_logprobs': [...]}]

        Raises:
            ValueError: `logprobs` is off.
        """
        if self.logprobs is None:
            raise ValueError("logprobs are off; make the processor with logprobs=0 or more")
        limit = None if self._sample_count == _ALL else self._sample_count
        content = []
        for position in filter(None, self.logprobs[start:]):
            chosen, *rivals = position.items()
            # In a tie the rival comes first, since the sampler put it among the likeliest.
            top = sorted([*rivals, chosen], key=lambda pair: pair[1].rank or 0)[:limit]
            top_logprobs = [_openai_entry(*pair) for pair in top]
            content.append({**_openai_entry(*chosen), "top_logprobs": top_logprobs})
        return content

    def _new_positions(self) -> _Positions:
        return FlatLogprobs() if self._flat else []


def _alternative_count(option: str, count: int | None) -> int | None:
    if count is not None and operator.index(count) < _ALL:
        raise ValueError(f"{option} must be 0 or more, -1 for all, or None; not {count}")
    return count


def _values(row: Iterable[Any]) -> Any:
    """Convert an array in one call, which is far faster than item by item."""
    return row.tolist() if hasattr(row, "tolist") else row


def _ids(row: Iterable[SupportsIndex]) -> list[int]:
    ids = [operator.index(id) for id in _values(row)]
    if min(ids, default=0) < 0:
        raise ValueError(f"ids must be 0 or more, not {min(ids)}")
    return ids


def _rows(
    token_ids: Iterable[Iterable[SupportsIndex]],
    logprobs: Iterable[Iterable[SupportsFloat]],
    ranks: Iterable[SupportsIndex],
    alternative_count: int,
) -> list[_Row]:
    """Check all of an update's rows before any is recorded, and drop the surplus columns."""
    id_rows = [_ids(row) for row in token_ids]
    logprob_rows = [[float(value) for value in _values(row)] for row in logprobs]
    chosen_ranks = [operator.index(rank) for rank in _values(ranks)]
    if not len(id_rows) == len(logprob_rows) == len(chosen_ranks):
        raise ValueError(
            f"token_ids, logprobs and ranks must each have one row for each position, "
            f"not {len(id_rows)}, {len(logprob_rows)} and {len(chosen_ranks)}"
        )
    lengths = {*map(len, id_rows), *map(len, logprob_rows)}
    if len(lengths) > 1 or 0 in lengths:
        raise ValueError(
            f"the rows of token_ids and logprobs must all have one length, of 1 or more, "
            f"not {sorted(lengths)}"
        )
    end = None if alternative_count == _ALL else 1 + alternative_count
    rows = zip(id_rows, logprob_rows, chosen_ranks, strict=True)
    return [_Row(ids[:end], values[:end], rank) for ids, values, rank in rows]


def _record(row: _Row, cursor: Cursor | None, positions: _Positions) -> None:
    pairs = []
    for column, (id, logprob) in enumerate(zip(row.ids, row.logprobs, strict=True)):
        spelling = (cursor.peek(id), cursor.token_bytes(id)) if cursor else (None, None)
        pairs.append((id, Logprob(logprob, column or row.rank, *spelling)))
    if isinstance(positions, FlatLogprobs):
        positions.append(pairs)
    else:
        positions.append(dict(pairs))
    if cursor:
        cursor.advance(row.ids[0])


def _openai_entry(id: int, entry: Logprob) -> dict[str, Any]:
    return {
        "token": f"token_id:{id}" if entry.decoded_token is None else entry.decoded_token,
        "logprob": max(_OPENAI_FLOOR, entry.logprob),
        "bytes": None if entry.token_bytes is None else list(entry.token_bytes),
    }
