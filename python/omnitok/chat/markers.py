"""Markers: the tokens that give a chat its structure, and that a message must not hold.

Every special token is one. So are some added tokens that a model's files fail to mark as special,
such as DeepSeek's `<｜User｜>` and Qwen's `<tool_call>`. Other added tokens are ordinary words,
such as runs of spaces and Gemma's `<table>`.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from omnitok.tokenizer import Tokenizer

#: Callers write these into an assistant's messages themselves, and templates look for them there.
_REASONING_TAGS = ("<think>", "</think>")
_BARRED = re.compile(r"[<|｜]\S*[|｜]\S*|<\S+[|｜]>")
_TAG = re.compile(r"<\S+>|\[\S+\]")
_FIRST_WORD = re.compile(r"[\W\d_]*[^\W\d_]+(?=.)", re.DOTALL)


class Markers:
    """Finds the markers of a model and a template in text."""

    def __init__(self, tok: Tokenizer, template: str) -> None:
        vocab = tok.vocab
        special, ends = vocab.special, (vocab.bos_id, vocab.eos_id)
        plain = [
            token
            for token, id in vocab.added.items()
            if token not in special and len(token) > 2 and token not in _REASONING_TAGS
            if id in ends or _BARRED.fullmatch(token) or (_TAG.match(token) and token in template)
        ]
        tokens = sorted(filter(None, [*special, *plain]), key=len, reverse=True)
        self.pattern = re.compile(_first_of(tokens))
        self.opener = re.compile(_any_of({token[0] for token in tokens}))
        self._plain = re.compile(f"(?=({_first_of(sorted(plain, key=len))}))")
        self._prefixes = {token[:end] for token in tokens for end in range(1, len(token))}
        self._longest = len(tokens[0]) if tokens else 0

    def is_begun_at(self, text: str, start: int, end: int) -> bool:
        """Whether a marker starts here, or the start of one runs to `end`."""
        is_cut_off = end - start < self._longest and text[start:end] in self._prefixes
        return is_cut_off or self.pattern.match(text, start) is not None

    def cuts(self, text: str) -> list[int]:
        """A place inside each marker that `parse_special=False` would still match.

        It is the end of the marker's first word, where nearly every model ends a piece anyway.
        """
        places = set()
        for found in self._plain.finditer(text):
            word = _FIRST_WORD.match(found[1])
            places.add(found.start() + (word.end() if word else 1))
        return sorted(places)


#: Compiling takes some milliseconds for each thousand tokens.
markers_of = functools.lru_cache(maxsize=32)(Markers)


def _first_of(tokens: list[str]) -> str:
    """`re` tries thousands of tokens in turn, so most text is ruled out by two characters first."""
    return f"(?=(?:{_any_of({token[:2] for token in tokens})}))(?:{_any_of(tokens)})"


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, texts)) or "(?!)"
