"""One state of a `tokenizers.Tokenizer`, compiled by omnitok, and the encodings that it gives.

An encoding computes each attribute when that is first read. For an attribute that omnitok lacks,
such as `word_ids`, a copy of the original tokenizer encodes the batch again.
"""

from __future__ import annotations

import copy
import functools
import itertools
import operator
import re
import unicodedata
from collections.abc import Callable
from typing import Any

import tokenizers

from omnitok._native import Rows, load_from_memory
from omnitok.errors import Error

#: The errors with which omnitok leaves a call to the original.
DECLINED = (Error, TypeError, ValueError, IndexError, OverflowError)

Settings = dict[str, Any] | None

_ATTRIBUTES = (
    *("ids", "type_ids", "attention_mask", "special_tokens_mask"),
    *("offsets", "sequence_ids", "tokens"),
)
_PROBES = ["One  of them, and then nine or ten more of the others.", " it"]
_PROBE_TRUNCATION = dict(max_length=12, stride=1, strategy="longest_first", direction="right")
#: SentencePiece's normalizer drops these.
_CONTROL = re.compile(r"[\0-\x08\x0b\x0e-\x1f\x7f-\x9f]")


class Engine:
    """Encodes and decodes as a `tokenizers.Tokenizer` did when it was compiled."""

    @classmethod
    def compile(cls, backend: tokenizers.Tokenizer) -> Engine | None:
        """Return the engine, or None if omnitok would not be both faster and the same."""
        if getattr(backend.model, "dropout", None) or getattr(backend.model, "alpha", None):
            return None  # These make the ids random.
        try:
            native = load_from_memory("the tokenizer", backend.to_str().encode())
        except DECLINED:
            return None
        added = sorted(backend.get_added_tokens_decoder().items())
        has_same_ids = all(native.vocab.id(token.content) == id for id, token in added)
        return cls(backend, native, added) if native.engine == "omnitok" and has_same_ids else None

    def __init__(self, backend: Any, native: Any, added: list[tuple[int, Any]]) -> None:
        self.native = native
        self._model, self._added = backend.model, [token for _, token in added]
        # A stage can change in place, and some can be copied only as part of a tokenizer.
        self._stages = copy.copy(_with_stages(tokenizers.models.BPE(), backend))
        self._originals: dict[str, tokenizers.Tokenizer] = {}
        self._trusted: dict[tuple[bool, bool], list[frozenset[str]]] = {}
        self.has_same_offsets = _offsets_check(backend)
        normalized = {
            id for id, token in added if token.normalized and backend.normalizer is not None
        }
        stripping = {id for id, token in added if token.lstrip or token.rstrip}
        #: tokenizers spells these tokens as they stood in the text.
        self.ids_spelled_by_text = {native.vocab.unk_id, *normalized, *stripping}
        # tokenizers decodes a token as it matched it, after normalizing.
        self._decodes = not normalized

    def encode(
        self, samples: Any, add_special_tokens: bool, truncation: Settings, padding: Settings
    ) -> list[Encoding]:
        """Return the encodings of texts or of pairs, or raise one of `DECLINED`."""
        batch = _Batch(self, list(samples), add_special_tokens, truncation, padding)
        kind = add_special_tokens, batch.has_pairs
        if kind not in self._trusted:
            self._trusted[kind] = self._probe(*kind)
        batch.trusted = self._trusted[kind]
        return [Encoding(batch, sample, 0) for sample in range(len(samples))]

    def decode(self, ids: Any, skip_special_tokens: bool) -> str | None:
        """Return the text, or None if the original is to decode it."""
        if type(ids) is not list or not self._decodes:
            return None
        try:
            text: str = self.native.decode(ids, skip_special_tokens)
        except DECLINED:
            return None
        # For byte tokens, tokenizers writes U+FFFD for each byte of a broken character.
        return None if "\ufffd" in text else text

    def original(self, truncation: Settings, padding: Settings) -> tokenizers.Tokenizer:
        """Return a copy of the original with these settings. It shares the original's model."""
        key = repr((truncation, padding))
        if (tokenizer := self._originals.get(key)) is None:
            tokenizer = _with_stages(self._model, self._stages)
            tokenizer.add_tokens(self._added)
            if truncation:
                tokenizer.enable_truncation(**truncation)
            if padding:
                tokenizer.enable_padding(**padding)
            self._originals = dict([*self._originals.items(), (key, tokenizer)][-8:])
        return tokenizer

    def _probe(self, add_special_tokens: bool, has_pairs: bool) -> list[frozenset[str]]:
        """Return the attributes that omnitok gets right, in a first row and in an overflowing one.

        Post-processors have quirks, such as type ids that an overflowing row does not get. A
        small batch shows them, whatever the version of tokenizers.
        """
        samples = [(text, text) for text in _PROBES] if has_pairs else _PROBES
        token = self._model.id_to_token(0) or ""
        padding = dict(length=16, pad_to_multiple_of=None, direction="left")
        padding |= dict(pad_id=0, pad_type_id=3, pad_token=token)
        batch = _Batch(self, samples, add_special_tokens, _PROBE_TRUNCATION, padding)
        trusted = [set(_ATTRIBUTES), set(_ATTRIBUTES)]
        for sample, original in enumerate(batch.originals):
            for index, row in enumerate([original, *original.overflowing]):
                names = trusted[index > 0]
                names &= {it for it in names if batch.get(it, sample, index) == getattr(row, it)}
        return [frozenset(names) for names in trusted]


def _offsets_check(backend: tokenizers.Tokenizer) -> Callable[[str], bool]:
    """Return a function that tells whether omnitok finds the same offsets in a text.

    tokenizers miscounts after a character that gives no token, and it aligns composed characters
    and collapsed spaces in its own way.
    """
    normalizer = "" if backend.normalizer is None else type(backend.normalizer).__name__
    if normalizer == "Precompiled":
        return lambda text: not _CONTROL.search(text)
    if normalizer not in ("", "BertNormalizer", "NFC"):
        return lambda text: False
    missing = b""
    if "ByteLevel" in repr(backend.decoder):
        printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
        in_order = printable + sorted(set(range(256)) - set(printable))
        pairs = zip(in_order, sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), strict=True)
        missing = bytes(byte for byte, char in pairs if backend.model.token_to_id(char) is None)

    def is_same(text: str) -> bool:
        if missing and len(data := text.encode()) != len(data.translate(None, missing)):
            return False
        return normalizer != "NFC" or unicodedata.is_normalized("NFC", text)

    return is_same


def _with_stages(model: Any, source: tokenizers.Tokenizer) -> tokenizers.Tokenizer:
    """Return a tokenizer with this model, which shares its other stages with `source`."""
    tokenizer = tokenizers.Tokenizer(model)
    for name in ("normalizer", "pre_tokenizer", "post_processor", "decoder"):
        setattr(tokenizer, name, getattr(source, name))
    return tokenizer


class _Batch:
    """The arguments of one call, and what has been computed from them so far."""

    trusted: list[frozenset[str]]

    def __init__(
        self,
        engine: Engine,
        samples: list[Any],
        add_special_tokens: bool,
        truncation: Settings,
        padding: Settings,
    ) -> None:
        self._engine, self._samples = engine, samples
        self._add_special_tokens = add_special_tokens
        self.truncation, self._padding = truncation, padding
        self.has_pairs = not isinstance(samples[0], str)
        self._rows: dict[tuple[bool, bool], Rows] = {}
        self._untaken: dict[int, dict[int, tokenizers.Encoding]] = {}
        # A stride that is too long must fail now, as it does in tokenizers.
        self.first_rows = self.rows(False, bool(truncation and truncation["stride"]))

    def rows(self, offsets: bool, overflow: bool) -> Rows:
        if (rows := self._rows.get((offsets, overflow))) is None:
            options = self._add_special_tokens, self.truncation, self._padding, offsets, overflow
            rows = self._rows[offsets, overflow] = Rows(
                self._engine.native, self._samples, *options
            )
        return rows

    def get(self, name: str, sample: int, index: int) -> list[Any] | None:
        """Return an attribute of one of a sample's rows, or None if only the original knows it."""
        if name == "tokens":
            return self._tokens(sample, index)
        if name == "offsets" and not self._has_same_offsets:
            return None
        if name == "offsets":
            return self.rows(True, index > 0).get(name, sample, index)
        return (self.rows(False, True) if index else self.first_rows).get(name, sample, index)

    @functools.cached_property
    def originals(self) -> list[tokenizers.Encoding]:
        original = self._engine.original(self.truncation, self._padding)
        encodings: list[Any] = original.encode_batch(self._samples, False, self._add_special_tokens)
        return encodings

    def take_original(self, sample: int, index: int) -> tokenizers.Encoding:
        """Return one of a sample's rows from the original. An overflowing row is a new copy."""
        if index == 0:
            return self.originals[sample]
        # Each read of `overflowing` copies all the rows, so the others are kept for later calls.
        if index not in self._untaken.get(sample, ()):
            self._untaken[sample] = dict(enumerate(self.originals[sample].overflowing, 1))
        return self._untaken[sample].pop(index)

    @functools.cached_property
    def _has_same_offsets(self) -> bool:
        texts = itertools.chain.from_iterable(self._samples) if self.has_pairs else self._samples
        return all(map(self._engine.has_same_offsets, texts))

    def _tokens(self, sample: int, index: int) -> list[Any] | None:
        ids, padding = self.get("ids", sample, index) or [], self._padding
        spell = self._engine.original(None, None).id_to_token
        if padding and spell(padding["pad_id"]) != padding["pad_token"]:
            return None
        own_ids = itertools.compress(
            ids, map(operator.not_, self.get("special_tokens_mask", sample, index) or [])
        )
        return (
            list(map(spell, ids)) if self._engine.ids_spelled_by_text.isdisjoint(own_ids) else None
        )


def _attribute(name: str) -> Any:
    def get(self: Encoding) -> Any:
        batch, index = self._batch, self._index
        is_ours = self._original is None and name in batch.trusted[index > 0]
        found = batch.get(name, self._sample, index) if is_ours else None
        return getattr(to_original(self), name) if found is None else found

    return property(get)


class Encoding:
    """Stands in for a `tokenizers.Encoding`. Once it has needed the original, it follows that."""

    __slots__ = ("_batch", "_index", "_original", "_sample")

    def __init__(self, batch: _Batch, sample: int, index: int) -> None:
        self._batch, self._sample, self._index = batch, sample, index
        self._original: tokenizers.Encoding | None = None

    ids = _attribute("ids")
    type_ids = _attribute("type_ids")
    attention_mask = _attribute("attention_mask")
    special_tokens_mask = _attribute("special_tokens_mask")
    offsets = _attribute("offsets")
    sequence_ids = _attribute("sequence_ids")
    tokens = _attribute("tokens")

    @property
    def n_sequences(self) -> int:
        if self._original is None and self._index == 0:
            return 1 + self._batch.has_pairs
        return to_original(self).n_sequences  # type: ignore[no-any-return]

    @property
    def overflowing(self) -> list[Any]:
        if self._original is None and self._index == 0:
            try:
                count = self._batch.rows(False, True).count(self._sample)
                return [Encoding(self._batch, self._sample, index) for index in range(1, count)]
            except DECLINED:
                pass
        return to_original(self).overflowing  # type: ignore[no-any-return]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Make `isinstance` take this for the class that it stands in for."""
        return tokenizers.Encoding

    def __len__(self) -> int:
        return len(self.ids)

    def __getattr__(self, name: str) -> Any:
        if not hasattr(tokenizers.Encoding, name):
            raise AttributeError(f"'Encoding' object has no attribute {name!r}")
        return getattr(to_original(self), name)

    def __repr__(self) -> str:
        return repr(to_original(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return tokenizers.Encoding, (), to_original(self).__getstate__()


def to_original(encoding: Any) -> Any:
    """Return the `tokenizers.Encoding` that a stand-in is for. Any other value stays as it is."""
    if type(encoding) is not Encoding:
        return encoding
    if encoding._original is None:
        encoding._original = encoding._batch.take_original(encoding._sample, encoding._index)
    return encoding._original
