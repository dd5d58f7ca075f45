"""Ids in which a template's markers are tokens, and those typed in a message are text.

Rendering loses track of who wrote what. So the chat is rendered again with a mark, a number that
nobody can guess, after each character that could open a marker. A marker that had a mark inside
came from a message. Digits survive JSON, `repr` and a change of case.
"""

from __future__ import annotations

import bisect
import itertools
import re
import secrets
from collections.abc import Iterator
from typing import TYPE_CHECKING

from omnitok.chat.conversation import Chat, Render
from omnitok.chat.markers import Markers
from omnitok.errors import LimitError

if TYPE_CHECKING:
    from omnitok.tokenizer import Tokenizer

MAX_MARKS = 1 << 22

#: A character that no token of a real vocabulary joins to what follows.
_LONER = "\U0010fffd"


def encode_chat(tok: Tokenizer, markers: Markers, chat: Chat, render: Render) -> list[int]:
    text, marked_at = _render_marked(markers, chat, render)
    ids: list[int] = []
    done = 0
    for before, start, end, after in _stretches_with_typed_markers(markers, text, marked_at):
        ids += tok.encode(text[done:start]).tokens
        ids += _encode_between(tok, markers, before, text[start:end], after)
        done = end
    return ids + tok.encode(text[done:]).tokens


def _render_marked(markers: Markers, chat: Chat, render: Render) -> tuple[str, list[int]]:
    """The prompt, and the positions in it of the characters that were marked."""
    mark = f"9{secrets.randbelow(8**20):020o}8"  # Its ends differ, so it cannot overlap itself.
    mark_count = 0

    def mark_openers(text: str) -> str:
        """Marks whatever could open a marker, however the template cuts and joins the text."""
        nonlocal mark_count
        text, added = markers.opener.subn(rf"\g<0>{mark}", text, MAX_MARKS + 1 - mark_count)
        mark_count += added
        if mark_count > MAX_MARKS:
            raise LimitError(
                f"the chat has more than {MAX_MARKS:,} characters that could open a special "
                "token; shorten it or, if you trust it, pass parse_special=True"
            )
        return text

    def mark_markers(text: str) -> str:
        """Marks only whole markers, and the start of one that the next text could finish."""
        end = len(text.rstrip())

        def marked(opener: re.Match[str]) -> str:
            return opener[0] + (mark if markers.is_begun_at(text, opener.start(), end) else "")

        return markers.opener.sub(marked, text)

    text, marked = render(chat), chat.map_text(mark_openers)
    if not mark_count:
        return text, []
    try:
        pieces = render(marked).split(mark)
    except ValueError:
        pieces = []
    # Marks hide a tag such as `</think>` from a template that looks for it.
    if "".join(pieces) != text:
        pieces = render(chat.map_text(mark_markers)).split(mark)
    return "".join(pieces), [end - 1 for end in itertools.accumulate(map(len, pieces[:-1]))]


def _stretches_with_typed_markers(
    markers: Markers, text: str, marked_at: list[int]
) -> Iterator[tuple[str, int, int, str]]:
    """Each as the template's marker before it, its start, its end, and the marker after it."""
    before, start, is_typed_in = "", 0, False
    for marker in markers.pattern.finditer(text) if marked_at else ():
        marks_before, marks_to_end = (bisect.bisect_left(marked_at, at) for at in marker.span())
        if marks_before < marks_to_end:
            is_typed_in = True
            continue
        if is_typed_in:
            yield before, start, marker.start(), marker[0]
        before, start, is_typed_in = marker[0], marker.end(), False
    if is_typed_in:
        yield before, start, len(text), ""


def _encode_between(
    tok: Tokenizer, markers: Markers, before: str, text: str, after: str
) -> list[int]:
    """The ids of ordinary text that stands between two markers, which may be empty.

    A token may swallow the whitespace beside it, and some models put a space in front of a text
    but not after a token. No backend tells, so we try it out.
    """

    def ids(text: str) -> list[int]:
        return tok.encode(text).tokens

    def ordinary(text: str, *, continues: bool) -> list[int]:
        lead = _LONER if continues else ""
        return tok.encode(lead + text, parse_special=False).tokens[tok.count(lead) :]

    if after and ids(f"a \n{after}") == ids(f"a{after}"):
        text = text.rstrip()
    if before and ids(f"{before} \na") == ids(f"{before}a"):
        text = text.lstrip()
    places = [0, *markers.cuts(text), len(text)]
    first, *rest = (text[start:end] for start, end in itertools.pairwise(places))
    found = ordinary(first, continues=bool(before) and ids(f"{before}a") != ids(before) + ids("a"))
    adds_space = b"".join(map(tok.vocab.token_bytes, ids("a"))) != b"a"
    for part in rest:
        found += ordinary(part, continues=adds_space)
    return found
