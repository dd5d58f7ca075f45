"""The special tokens around one text or a pair, and truncation that leaves them room."""

from omnitok import Tokenizer, UnsupportedError


class Framing:
    """The ids `before` and `after` a text, found by encoding one with and without them."""

    def __init__(self, tok: Tokenizer) -> None:
        self._tok = tok
        bare = tok.encode("a").tokens
        marked = tok.encode("a", add_special_tokens=True).tokens
        start = next(i for i in range(len(marked) + 1) if marked[i : i + len(bare)] == bare)
        self.before, self.after = marked[:start], marked[start + len(bare) :]

    @property
    def has_segments(self) -> bool:
        """Whether they are BERT's, whose models also take each token's segment."""
        return self._spelled() == ["[CLS]", "[SEP]"]

    def between(self) -> list[int]:
        """The ids between a pair of texts, by the convention of the model's family."""
        if self.has_segments or not self.before:  # BERT; T5
            return self.after
        if not self.after:  # Llama
            return self.before
        if self._spelled() == ["<s>", "</s>"]:  # RoBERTa
            return self.after * 2
        raise UnsupportedError(
            f"how {self._tok.name!r} marks a pair of texts is not known; "
            "write the special tokens into one text, and pass add_special_tokens=False"
        )

    def _spelled(self) -> list[str]:
        return [self._tok.vocab.token(id) for id in self.before + self.after]


def truncate_pair(
    first: list[int], second: list[int], room: int, side: str
) -> tuple[list[int], list[int]]:
    """Cut the longer first, then both evenly. An odd place goes to the longer, or the second."""
    if len(first) > len(second):
        second, first = truncate_pair(second, first, room, side)
        return first, second
    first = _truncate(first, room // 2, side)
    return first, _truncate(second, room - len(first), side)


def _truncate(ids: list[int], room: int, side: str) -> list[int]:
    return ids[:room] if side == "right" else ids[max(len(ids) - room, 0) :]
