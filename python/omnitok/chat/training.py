"""A chat as a training example: its ids, and which of them the assistant wrote.

A template may write a turn one way while it is the last and another way later, so the prompts of
a chat's beginnings are not always prefixes of its own. Each turn is therefore found from an anchor:
a mark in the message before it. From there, the reply starts where the chat departs from the prompt
that asks for the reply, and ends as the chat that stops after the reply does.

All text here is what the ids spell, so a position in it is also a position among the tokens.
"""

from __future__ import annotations

import bisect
import itertools
import os
import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from omnitok import chat
from omnitok.chat.copying import fields_of
from omnitok.chat.model import Model, Tokenizer

_Message = dict[str, Any]
#: A mark goes after a message's first word, where neither trimming nor JSON minds it.
_FIRST_WORD = re.compile(r"(?<![\\\w</])\w+")
#: How much of a reply's end is enough to find it again.
_TAIL_BYTES = 256


class ChatEncoding(NamedTuple):
    """A chat's ids, and for each a 1 if the assistant wrote it, or else a 0."""

    tokens: list[int]
    assistant_mask: list[int]


class _Prompt:
    """Ids, the text that they spell, and where each of them starts in it."""

    def __init__(self, tok: Tokenizer, ids: list[int]) -> None:
        self.ids = ids
        self.tokens: list[bytes] = list(map(tok.vocab.token_bytes, ids))
        self.text = b"".join(self.tokens)
        self.starts = [0, *itertools.accumulate(map(len, self.tokens))]

    def index_at(self, position: int) -> int:
        """The index of the token that holds this byte."""
        return bisect.bisect_right(self.starts, position) - 1


def encode_chat(
    tok: Tokenizer, messages: Iterable[object], tools: Iterable[object] | None, **options: Any
) -> ChatEncoding:
    """Implement `Tokenizer.encode_chat`."""
    for name in ("tokenize", "add_generation_prompt", "continue_final_message"):
        if name in options:
            raise TypeError(f"encode_chat takes no {name}: it encodes a finished chat")
    messages = list(messages) if isinstance(messages, Iterator) else messages
    tools = list(tools) if isinstance(tools, Iterator) else tools
    is_mistral = Model.of(tok).info.mode == "mistral"

    def render(messages: Any, opens_reply: bool = False) -> _Prompt:
        # mistral-common takes a final reply only as one to continue, and leaves out its EOS.
        is_open = is_mistral and any(map(_is_reply, list(messages)[-1:]))
        asked = {"continue_final_message": True} if is_open else {}
        asked |= {"tokenize": True, "add_generation_prompt": opens_reply, **options}
        ids = chat.apply_chat_template(tok, messages, tools=tools, **asked)
        assert isinstance(ids, list)
        return _Prompt(tok, ids + [tok.vocab.eos_id] * is_open)

    whole = render(messages)
    turns = _Turns(tok, whole, [dict(fields_of(message) or {}) for message in messages], render)
    mask = [0] * len(whole.ids)
    for tokens in turns.replies():
        mask[tokens.start : tokens.stop] = [1] * len(tokens)
    return ChatEncoding(whole.ids, mask)


class _Turns:
    """Finds the assistant's turns in the prompt of a whole chat."""

    def __init__(
        self,
        tok: Tokenizer,
        whole: _Prompt,
        messages: list[_Message],
        render: Callable[..., _Prompt],
    ) -> None:
        self._whole, self._render = whole, render
        self._controls = {id for token, id in tok.vocab.added.items() if token.strip()}
        self._special = set(tok.vocab.special.values())
        self._eos_id = tok.vocab.eos_id
        self._nonce = f"{secrets.randbelow(10**12):012}"
        self._replies = [index for index, message in enumerate(messages) if _is_reply(message)]
        self._messages, self._anchors = self._anchored(messages)

    def replies(self) -> Iterator[range]:
        """Yield the tokens of each reply."""
        whole, anchored, done = self._whole, sorted(self._anchors), 0
        for reply in self._replies:
            place = bisect.bisect_left(anchored, reply)
            anchor = anchored[place - 1] if place else None
            origin = 0 if anchor is None else self._anchors[anchor]
            limit = self._anchors[anchored[place]] if place < len(anchored) else len(whole.text)
            before = self._context(anchor, reply)
            asking = self._render(before, True) if before else None
            answered = self._render([*before, self._messages[reply]])
            start = max(
                done, origin + self._prompt_length(asking, anchor, whole.text[origin:limit])
            )
            said, closing = self._last_reply(answered, asking, anchor)
            stop = self._stop(start + _end_of(said, whole.text[start:limit]), closing, limit)
            yield range(whole.index_at(start), stop)
            done = max(done, whole.starts[stop])

    def _prompt_length(self, asking: _Prompt | None, anchor: int | None, text: bytes) -> int:
        """How much of `text`, which starts at the anchor, is the prompt that asks for a reply."""
        if asking is None:
            return 0
        origin = self._origin(anchor, asking)
        end = origin + len(os.path.commonprefix([asking.text[origin:], text]))  # noqa: RUF071
        # A prompt's `<think>` shares nothing with a reply's `<b>`.
        index = asking.index_at(end)
        if index < len(asking.ids) and asking.ids[index] in self._controls:
            end = asking.starts[index]
        return max(0, end - origin)

    def _last_reply(
        self, answered: _Prompt, asking: _Prompt | None, anchor: int | None
    ) -> tuple[bytes, list[int]]:
        """The text of the reply that ends `answered`, and its closing tokens, last first."""
        ids, index, closing = answered.ids, len(answered.ids), []
        # Some templates open another reply, asked or not, after the token that ends any turn.
        pairs = zip(reversed(ids), reversed(asking.ids if asking else []), strict=False)
        shared = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
        index = next(
            (i + 1 for i in range(index - shared, index) if ids[i] in self._controls), index
        )
        while index and (ids[index - 1] in self._controls or answered.tokens[index - 1].isspace()):
            index -= 1
            closing += [ids[index]] if ids[index] in self._controls else []
        turn = answered.text[self._origin(anchor, answered) : answered.starts[index]]
        return turn[self._prompt_length(asking, anchor, turn) :], closing

    def _stop(self, said_end: int, closing: list[int], limit: int) -> int:
        """The index after the closing tokens that the whole chat has too."""
        whole, is_closed = self._whole, False
        stop = bisect.bisect_left(whole.starts, said_end)
        for index in range(stop, bisect.bisect_left(whole.starts, limit)):
            id = whole.ids[index]
            if id in closing:
                del closing[closing.index(id) :]
                stop, is_closed = index + 1, is_closed or id in self._special
                if id == self._eos_id:
                    break
            elif not whole.tokens[index].isspace():
                # A turn that is not the last may end otherwise, even with the next one's header.
                return index + 1 if id in self._special and not is_closed else stop
        return stop

    def _anchored(self, messages: list[_Message]) -> tuple[list[_Message], dict[int, int]]:
        """The messages with marks, and by message its mark's position in the whole chat's text."""
        for roles in (("user", "tool"), ("user",)):
            marked = [
                self._marked(message, index) if message.get("role") in roles else message
                for index, message in enumerate(messages)
            ]
            try:
                parts = re.split(rb"%b(\d{9})" % self._nonce.encode(), self._render(marked).text)
            except ValueError:
                continue
            if b"".join(parts[::2]) == self._whole.text:
                positions = itertools.accumulate(map(len, parts[::2]))
                return marked, dict(zip(map(int, parts[1::2]), positions, strict=False))
        return messages, {}

    def _marked(self, message: _Message, index: int) -> _Message:
        def mark(text: str) -> str:
            return _FIRST_WORD.sub(lambda word: word[0] + self._mark(index), text, count=1)

        match message.get("content"):
            case str(text):
                return {**message, "content": mark(text)}
            case [{"text": str(text)} as part, *rest]:
                return {**message, "content": [{**part, "text": mark(text)}, *rest]}
        return message

    def _mark(self, index: int) -> str:
        return f"{self._nonce}{index:09}"

    def _origin(self, anchor: int | None, prompt: _Prompt) -> int:
        """The position after the anchor's mark."""
        mark = b"" if anchor is None else self._mark(anchor).encode()
        return prompt.text.rfind(mark) + len(mark) if mark and mark in prompt.text else 0

    def _context(self, anchor: int | None, reply: int) -> list[_Message]:
        """The messages before a reply, less the middle of the chat, so that the work is linear."""
        earlier = bisect.bisect_left(self._replies, anchor or 0)
        resumed = self._replies[max(0, earlier - 1)]
        return self._messages[: self._replies[0]] + self._messages[resumed:reply]


def _is_reply(message: object) -> bool:
    return (fields_of(message) or {}).get("role") == "assistant"


def _end_of(said: bytes, text: bytes) -> int:
    """Where `said` ends in a text that starts with it, or with only its later part."""
    if text.startswith(said):
        return len(said)
    tails = (said[-length:] for length in range(min(len(said), _TAIL_BYTES), 0, -1))
    return next((text.rfind(tail) + len(tail) for tail in tails if tail in text), 0)
