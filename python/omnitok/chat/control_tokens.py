"""Encodes a prompt so that only the template, and never a message, can write a control token.

Control tokens give a chat its structure. Every special token is one. So are some added tokens that
a model's files fail to flag as special, such as DeepSeek's `<｜User｜>` and Qwen's `<tool_call>`.
Other added tokens are ordinary words, such as runs of spaces and Gemma's `<table>`.

Rendering loses track of who wrote what. So the chat is rendered again with a nonce, a number that
nobody can guess, after each character that could open a control token. A token with a nonce inside
came from a message. Digits survive JSON, `repr` and a change of case.
"""

from __future__ import annotations

import bisect
import functools
import itertools
import re
import secrets
from collections.abc import Iterable, Iterator

from omnitok.chat.conversation import Chat, Render
from omnitok.chat.model import Tokenizer
from omnitok.errors import LimitError

MAX_NONCES = 1 << 22

#: A character that no token of a real vocabulary joins to what follows.
_UNMERGED_CHAR = "\U0010fffd"
#: Callers write these into an assistant's messages themselves, and templates look for them there.
_REASONING_TAGS = ("<think>", "</think>")
_BARRED = re.compile(r"[<|｜]\S*[|｜]\S*|<\S+[|｜]>")
_TAG = re.compile(r"<\S+>|\[\S+\]")
_FIRST_WORD = re.compile(r"[\W\d_]*[^\W\d_]+(?=.)", re.DOTALL)


class ControlTokens:
    """Finds the control tokens of a model and a template in text."""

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
        """Whether a control token starts here, or the start of one runs to `end`."""
        is_cut_off = end - start < self._longest and text[start:end] in self._prefixes
        return is_cut_off or self.pattern.match(text, start) is not None

    def cuts(self, text: str) -> list[int]:
        """A place inside each control token that `parse_special=False` would still match.

        It is the end of the token's first word, where nearly every model ends a piece anyway.
        """
        places = set()
        for found in self._plain.finditer(text):
            word = _FIRST_WORD.match(found[1])
            places.add(found.start() + (word.end() if word else 1))
        return sorted(places)


#: Compiling takes some milliseconds for each thousand tokens.
control_tokens_of = functools.lru_cache(maxsize=32)(ControlTokens)


def _first_of(tokens: list[str]) -> str:
    """`re` tries thousands of tokens in turn, so most text is ruled out by two characters first."""
    return f"(?=(?:{_any_of({token[:2] for token in tokens})}))(?:{_any_of(tokens)})"


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, texts)) or "(?!)"


def encode_prompt(tok: Tokenizer, controls: ControlTokens, chat: Chat, render: Render) -> list[int]:
    text, tagged_at = _render_with_nonces(controls, chat, render)
    ids: list[int] = []
    done = 0
    for before, start, end, after in _spans_with_typed_tokens(controls, text, tagged_at):
        ids += tok.encode(text[done:start]).tokens
        ids += _encode_between(tok, controls, before, text[start:end], after)
        done = end
    return ids + tok.encode(text[done:]).tokens


def _render_with_nonces(
    controls: ControlTokens, chat: Chat, render: Render
) -> tuple[str, list[int]]:
    """The prompt, and the positions in it of the characters that a nonce followed."""
    nonce = f"9{secrets.randbelow(8**20):020o}8"  # Its ends differ, so it cannot overlap itself.
    nonce_count = 0

    def tag_openers(text: str) -> str:
        """Tags whatever could open a token, however the template cuts and joins the text."""
        nonlocal nonce_count
        text, added = controls.opener.subn(rf"\g<0>{nonce}", text, MAX_NONCES + 1 - nonce_count)
        nonce_count += added
        if nonce_count > MAX_NONCES:
            raise LimitError(
                f"the chat has more than {MAX_NONCES:,} characters that could open a special "
                "token; shorten it or, if you trust it, pass parse_special=True"
            )
        return text

    def tag_tokens(text: str) -> str:
        """Tags only whole control tokens, and the start of one that the next text could finish."""
        end = len(text.rstrip())

        def tagged(opener: re.Match[str]) -> str:
            return opener[0] + (nonce if controls.is_begun_at(text, opener.start(), end) else "")

        return controls.opener.sub(tagged, text)

    text, tagged = render(chat), chat.map_text(tag_openers)
    if not nonce_count:
        return text, []
    try:
        pieces = render(tagged).split(nonce)
    except ValueError:
        pieces = []
    # Nonces hide a tag such as `</think>` from a template that looks for it.
    if "".join(pieces) != text:
        pieces = render(chat.map_text(tag_tokens)).split(nonce)
    return "".join(pieces), [end - 1 for end in itertools.accumulate(map(len, pieces[:-1]))]


def _spans_with_typed_tokens(
    controls: ControlTokens, text: str, tagged_at: list[int]
) -> Iterator[tuple[str, int, int, str]]:
    """Finds where a message wrote a control token, as spans between the template's own.

    Each is the template's token before it, its start, its end, and the token after it.
    """
    before, start, is_typed_in = "", 0, False
    for token in controls.pattern.finditer(text) if tagged_at else ():
        tags_before, tags_to_end = (bisect.bisect_left(tagged_at, at) for at in token.span())
        if tags_before < tags_to_end:
            is_typed_in = True
            continue
        if is_typed_in:
            yield before, start, token.start(), token[0]
        before, start, is_typed_in = token[0], token.end(), False
    if is_typed_in:
        yield before, start, len(text), ""


def _encode_between(
    tok: Tokenizer, controls: ControlTokens, before: str, text: str, after: str
) -> list[int]:
    """The ids of ordinary text that stands between two control tokens, which may be empty.

    A token may swallow the whitespace beside it, and some models put a space in front of a text
    but not after a token. No backend tells, so we try it out.
    """

    def ids(text: str) -> list[int]:
        return tok.encode(text).tokens

    def ordinary(text: str, *, continues: bool) -> list[int]:
        lead = _UNMERGED_CHAR if continues else ""
        return tok.encode(lead + text, parse_special=False).tokens[tok.count(lead) :]

    if after and ids(f"a \n{after}") == ids(f"a{after}"):
        text = text.rstrip()
    if before and ids(f"{before} \na") == ids(f"{before}a"):
        text = text.lstrip()
    places = [0, *controls.cuts(text), len(text)]
    first, *rest = (text[start:end] for start, end in itertools.pairwise(places))
    found = ordinary(first, continues=bool(before) and ids(f"{before}a") != ids(before) + ids("a"))
    adds_space = b"".join(map(tok.vocab.token_bytes, ids("a"))) != b"a"
    for part in rest:
        found += ordinary(part, continues=adds_space)
    return found
