"""Finds the longest slice that fits a budget in few counts, since each may be an HTTP request."""

import itertools
import string
from collections.abc import Callable
from typing import NamedTuple

_CHARS_PER_TOKEN = 4
_WORD_CHARS = 32
_TRUSTED_GUESSES = 6
_GAPS = frozenset(map(chr, range(128))) - {*string.ascii_letters, *string.digits, "'"}


class _Probe(NamedTuple):
    length: int
    token_count: int


def longest(
    text: str,
    origin: int,
    goal: int,
    max_tokens: int,
    count: Callable[[int], int],
    *,
    whole_words: bool = False,
) -> int:
    """Find the length of the longest slice from `origin` towards `goal` that fits.

    `count` returns the number of tokens between `origin` and the position that it is given.

    Part of a word often has more tokens than all of it, so the ends of words are tried first.
    With `whole_words`, the slice stops short of the budget rather than inside a word.
    """
    direction = 1 if goal > origin else -1

    def is_word_end(length: int) -> bool:
        at = origin + direction * length
        return at in (origin, goal) or (text[at - 1] not in _GAPS and text[at] in _GAPS)

    fitting, over = _Probe(0, 0), None
    for round in itertools.count():
        low, limit = fitting.length, over.length if over else abs(goal - origin) + 1
        if low + 1 == limit:
            break
        guess = min(low + max(1, _step(fitting, over, max_tokens, round)), limit - 1)
        nearby = (n for gap in range(_WORD_CHARS + 1) for n in (guess + gap, guess - gap))
        word_end = next((n for n in nearby if low < n < limit and is_word_end(n)), None)
        is_one_word = low > 0 and is_word_end(low) and limit - low <= _WORD_CHARS
        if word_end is None and whole_words and is_one_word:
            break
        length = word_end or guess
        probe = _Probe(length, count(origin + direction * length))
        if probe.token_count > max_tokens:
            over = probe
        else:
            fitting = probe
        if probe.token_count == max_tokens and word_end:
            break
    return fitting.length


def _step(fitting: _Probe, over: _Probe | None, max_tokens: int, round: int) -> int:
    """Estimate how many characters past `fitting` the budget is used up."""

    def scaled(char_count: int, token_count: int) -> int:
        return char_count * (2 * (max_tokens - fitting.token_count) + 1) // (2 * token_count)

    if round == 0:
        return scaled(_CHARS_PER_TOKEN, 1)
    if over is None:
        step = max(1, scaled(fitting.length, max(1, fitting.token_count)))
        return min(step << (round - 1), 2 * fitting.length)
    if round >= _TRUSTED_GUESSES and round % 2 == 0:
        return (over.length - fitting.length) // 2
    return scaled(over.length - fitting.length, over.token_count - fitting.token_count)
