"""Ids in which a template's special tokens are tokens, and those typed in a message are text.

Rendering loses track of who wrote what. So the chat is rendered again with a mark, a number that
nobody can guess, after each character that could open a special token. A special token that had
a mark inside came from a message. Digits survive JSON, `repr` and a change of case.
"""

from __future__ import annotations

import bisect
import itertools
import re
import secrets
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from omnitok.chat.conversation import Chat

if TYPE_CHECKING:
    from omnitok.tokenizer import Tokenizer

Render = Callable[[Chat], str]

#: A character that no token of a real vocabulary joins to what follows.
_LONER = "\U0010fffd"

_known: WeakKeyDictionary[Tokenizer, _Specials] = WeakKeyDictionary()


def encode_chat(tok: Tokenizer, chat: Chat, render: Render) -> list[int]:
    if tok not in _known:
        _known[tok] = _Specials(list(tok.vocab.special))
    specials = _known[tok]
    text, marked_at = _render_marked(specials, chat, render)
    ids: list[int] = []
    done = 0
    for before, start, end, after in _stretches_with_typed_tokens(specials, text, marked_at):
        ids += tok.encode(text[done:start]).tokens
        ids += _encode_between(tok, before, text[start:end], after)
        done = end
    return ids + tok.encode(text[done:]).tokens


class _Specials:
    """Finds a model's special tokens in text."""

    def __init__(self, tokens: list[str]) -> None:
        tokens = sorted(filter(None, tokens), key=len, reverse=True)
        self.pattern = re.compile("|".join(map(re.escape, tokens)) or "(?!)")
        self._prefixes = {token[:end] for token in tokens for end in range(1, len(token))}
        self._longest = len(tokens[0]) if tokens else 0
        openers = "|".join(map(re.escape, {token[0] for token in tokens}))
        self._opener = re.compile(openers or "(?!)")

    def mark_openers(self, text: str, mark: str) -> str:
        """Marks whatever could open a token, however the template cuts and joins the text."""
        return self._opener.sub(lambda opener: opener[0] + mark, text)

    def mark_tokens(self, text: str, mark: str) -> str:
        """Marks only whole tokens, and the start of one that the next text could finish."""
        end = len(text.rstrip())

        def marked(opener: re.Match[str]) -> str:
            start = opener.start()
            is_cut_off = end - start < self._longest and text[start:end] in self._prefixes
            return opener[0] + (mark if is_cut_off or self.pattern.match(text, start) else "")

        return self._opener.sub(marked, text)


def _render_marked(specials: _Specials, chat: Chat, render: Render) -> tuple[str, list[int]]:
    """The prompt, and the positions in it of the characters that were marked."""
    text = render(chat)
    mark = f"9{secrets.randbelow(8**20):020o}8"  # Its ends differ, so it cannot overlap itself.
    marked = chat.map_text(lambda text: specials.mark_openers(text, mark))
    if marked == chat:
        return text, []
    try:
        pieces = render(marked).split(mark)
    except ValueError:
        pieces = []
    # Marks hide a tag such as `</think>` from a template that looks for it.
    if "".join(pieces) != text:
        pieces = render(chat.map_text(lambda text: specials.mark_tokens(text, mark))).split(mark)
    return "".join(pieces), [end - 1 for end in itertools.accumulate(map(len, pieces[:-1]))]


def _stretches_with_typed_tokens(
    specials: _Specials, text: str, marked_at: list[int]
) -> Iterator[tuple[str, int, int, str]]:
    """Each as the template's token before it, its start, its end, and the token after it."""
    before, start, is_typed_in = "", 0, False
    for token in specials.pattern.finditer(text) if marked_at else ():
        if bisect.bisect_left(marked_at, token.start()) < bisect.bisect_left(
            marked_at, token.end()
        ):
            is_typed_in = True
            continue
        if is_typed_in:
            yield before, start, token.start(), token[0]
        before, start, is_typed_in = token[0], token.end(), False
    if is_typed_in:
        yield before, start, len(text), ""


def _encode_between(tok: Tokenizer, before: str, text: str, after: str) -> list[int]:
    """The ids of ordinary text that stands between two special tokens, which may be empty.

    A token may swallow the whitespace beside it, and some models put a space in front of a text
    but not after a token. No backend tells, so we try it out.
    """

    def ids(text: str) -> list[int]:
        return tok.encode(text).tokens

    if after and ids(f"a \n{after}") == ids(f"a{after}"):
        text = text.rstrip()
    if before and ids(f"{before} \na") == ids(f"{before}a"):
        text = text.lstrip()
    lead = _LONER if before and ids(f"{before}a") != ids(before) + ids("a") else ""
    return tok.encode(lead + text, parse_special=False).tokens[len(ids(lead)) :]
