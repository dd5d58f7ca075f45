"""The `python` backend: byte-level BPE on the standard library alone.

Text becomes ids in four steps, a module each:

1. `added` takes out the tokens that stand in the text as they are, such as `<|endoftext|>`.
2. `unicode` normalizes the text between them, if the model asks for that.
3. `split` cuts it into pieces, which are roughly words.
4. `merge` turns each piece into tokens.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from omnitok._fallback.adapter.text import Span, spans_of
from omnitok._fallback.pure import unicode
from omnitok._fallback.pure.added import AddedTokens
from omnitok._fallback.pure.merge import Merger
from omnitok._fallback.pure.split import Splitter
from omnitok._fallback.spec import Spec
from omnitok.backends.vocab import joined
from omnitok.errors import UnsupportedError

# Most pieces recur, so their ids are cached. These limits bound the cache's memory.
_REMEMBERED_PIECES = 1 << 16
_REMEMBERED_CHARS = 100


class PureBackend:
    engine = "python"

    def __init__(self, spec: Spec) -> None:
        self.vocab, self.exact, self.fingerprint = spec.vocab, spec.exact, spec.fingerprint
        self._spec = spec
        self._raw_tokens = AddedTokens({t.text: t for t in spec.added if not t.normalized})
        self._normalized_tokens = AddedTokens(
            {self._normalize(t.text): t for t in spec.added if t.normalized}
        )
        self._control_ids = {t.id for t in spec.added if t.special and len(t.text) > 1}
        self._prepare(spec)

    def encode(self, text: str, *, parse_special: bool, add_special_tokens: bool) -> list[int]:
        ids: list[int] = []
        for stretch, id in self._stretches(text, parse_special):
            ids += self._encode_stretch(stretch, parse_special) if id is None else [id]
        before, after = self._spec.framing
        return before + ids + after if add_special_tokens else ids

    def decode_bytes(self, ids: list[int], *, skip_special_tokens: bool) -> bytes:
        return joined(self.vocab, ids, skip_special_tokens)

    def offsets(self, text: str, *, parse_special: bool, add_special_tokens: bool) -> list[Span]:
        tokens: list[bytes] = []
        for stretch, id in self._stretches(text, parse_special):
            if id is None:
                tokens += map(self.vocab.token_bytes, self._encode_stretch(stretch, parse_special))
            else:
                tokens.append(stretch.encode())
        if b"".join(tokens) != text.encode():
            raise UnsupportedError(
                "this model alters this text, so its offsets need the native backend"
            )
        before, after = self._spec.framing if add_special_tokens else ([], [])
        return [(0, 0)] * len(before) + spans_of(tokens) + [(len(text), len(text))] * len(after)

    def _stretches(self, text: str, parse_special: bool) -> Iterator[tuple[str, int | None]]:
        """Yield each added token with its id, and the normalized text between tokens with None."""
        for stretch, id in self._raw_tokens.cut(text, parse_special):
            if id is None:
                yield from self._normalized_tokens.cut(self._normalize(stretch), parse_special)
            else:
                yield stretch, id

    def _encode_stretch(self, text: str, parse_special: bool) -> list[int]:
        """Encode the text between added tokens. A few models can merge it into a special token."""
        ids = self._encode_ordinary(text)
        if not parse_special and (forged := self._control_ids.intersection(ids)):
            raise UnsupportedError(
                f"this model makes its special token {self.vocab.token(min(forged))!r} of ordinary "
                "text; only the native and tokenizers backends can encode that text without it"
            )
        return ids

    def _normalize(self, text: str) -> str:
        for form in self._spec.normal_forms:
            text = unicode.normalize(form, text)
        return text

    def _prepare(self, spec: Spec) -> None:
        """Make what `_encode_ordinary` needs."""
        self._splitters = [Splitter(split) for split in spec.splits]
        self._merger = Merger(spec.ids, spec.merges, spec.whole_pieces)
        self._recall = lru_cache(_REMEMBERED_PIECES)(self._merge)

    def _encode_ordinary(self, text: str) -> list[int]:
        pieces = [text]
        for splitter in self._splitters:
            pieces = list(chain.from_iterable(map(splitter.split, pieces)))
        ids: list[int] = []
        for piece in pieces:
            ids += self._recall(piece) if len(piece) <= _REMEMBERED_CHARS else self._merge(piece)
        return ids

    def _merge(self, piece: str) -> list[int]:
        return self._merger.encode(piece.encode())
