"""Finds added tokens from left to right. Of several that start together, the longest wins."""

import re
from collections.abc import Iterator

from omnitok._fallback.pure.unicode import WHITESPACE
from omnitok._fallback.spec import AddedToken

_SPACES = re.compile(f"[{WHITESPACE}]*")


class AddedTokens:
    def __init__(self, tokens: dict[str, AddedToken]) -> None:
        self._tokens = tokens
        longest_first = sorted(tokens, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)))

    def cut(self, text: str, parse_special: bool) -> Iterator[tuple[str, int | None]]:
        """Yield each added token with its id, and the text between tokens with None."""
        done = 0
        for match in self._pattern.finditer(text) if self._tokens else ():
            token = self._tokens[match[0]]
            if token.special and not parse_special:
                continue
            start, end = match.span()
            if token.lstrip:
                start = done + len(text[done:start].rstrip(WHITESPACE))
            if token.rstrip and (spaces := _SPACES.match(text, end)):
                end = spaces.end()
            if done < start:
                yield text[done:start], None
            yield text[start:end], token.id
            done = end
        if done < len(text):
            yield text[done:], None
