"""An omnitok vocabulary, in the shape that llguidance reads."""

import functools

from llguidance import LLTokenizer, TokenizerWrapper

from omnitok import Tokenizer

_LONGEST_MATCH = 32


class Vocabulary:
    """The `size` tokens that a model has logits for. Gaps and padding have no bytes."""

    def __init__(self, tok: Tokenizer, size: int, eos_ids: tuple[int, ...]) -> None:
        vocab = tok.vocab
        self._tok = tok
        # A grammar forces the same few texts again and again, such as a schema's keys.
        self._remembered = functools.lru_cache(maxsize=4096)(self._spell)
        self.eos_ids = eos_ids
        self.special = {text: id for text, id in vocab.special.items() if id < size}
        self._special_ids = frozenset(self.special.values())
        # llguidance ignores its `n_vocab` for a custom tokenizer, so the list itself is padded.
        self.tokens = [vocab.token_bytes(id) for id in range(min(size, len(vocab)))]
        self.tokens += [b""] * (size - len(self.tokens))

        # `TokenizerWrapper` reads these and `tokens`, and calls this object.
        self.eos_token_id = eos_ids[0]
        self.bos_token_id = None
        self.special_token_ids = sorted(self._special_ids)
        self.guidance = LLTokenizer(TokenizerWrapper(self), eos_token=list(eos_ids))

    def __call__(self, text: bytes) -> list[int]:
        return self._remembered(text)

    def _spell(self, text: bytes) -> list[int]:
        """Return tokens that spell exactly `text`, as it would appear in the middle of an output.

        Where a grammar forces text, llguidance allows only these tokens. So they must not be
        normalized, and must not have the space that SentencePiece adds at the start of a text.
        Encoding the text after a line break avoids that space.
        """
        for lead in (b"", b"\n"):
            ids = self._tok.encode(lead + text, parse_special=False).tokens
            if (tail := self._tail_that_spells(text, ids, whole=not lead)) is not None:
                return tail
        return self._greedy(text)

    def _tail_that_spells(self, text: bytes, ids: list[int], *, whole: bool) -> list[int] | None:
        start, byte_count = len(ids), 0
        while start and (whole or byte_count < len(text)):
            start -= 1
            if ids[start] >= len(self.tokens) or ids[start] in self._special_ids:
                return None
            byte_count += len(self.tokens[ids[start]])
        tail = ids[start:]
        return tail if b"".join(self.tokens[id] for id in tail) == text else None

    def _greedy(self, text: bytes) -> list[int]:
        """Take the longest token at each place, and stop at a byte that no token spells."""
        ids: list[int] = []
        start = 0
        while True:
            ends = range(min(len(text), start + _LONGEST_MATCH), start, -1)
            end = next((end for end in ends if text[start:end] in self._ids_by_bytes), None)
            if end is None:
                return ids
            ids.append(self._ids_by_bytes[text[start:end]])
            start = end

    @functools.cached_property
    def _ids_by_bytes(self) -> dict[bytes, int]:
        return {token: id for id, token in enumerate(self.tokens) if id not in self._special_ids}


#: llguidance takes a second or so to index a vocabulary.
shared_vocabulary = functools.lru_cache(maxsize=8)(Vocabulary)
