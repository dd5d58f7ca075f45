"""Takes over the encoding and decoding methods of one `tokenizers.Tokenizer`.

The new methods are attributes of the instance, which pickles and saved files leave out. So the
object keeps its class and its state, and a call that omnitok cannot answer goes to the class's
own method.
"""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable
from typing import Any

from tokenizers import Tokenizer, normalizers

from omnitok.compat.transformers.engine import DECLINED, Engine, to_original

_KEY = "_omnitok_accelerator"
_CHANGING_METHODS = ("add_special_tokens", "add_tokens", "train", "train_from_iterator")
#: What can be set on a model in place.
_MODEL_OPTIONS = (
    *("alpha", "byte_fallback", "continuing_subword_prefix", "dropout", "end_of_word_suffix"),
    *("fuse_unk", "ignore_merges", "max_input_chars_per_word", "unk_token"),
)
#: After a change, the original encodes this much before omnitok compiles the tokenizer again.
#: The two take about as long, so a program that keeps changing its tokenizer loses little.
_CHARS_BEFORE_COMPILING = 200_000
#: Translation models switch between a few states, one for each language.
_MAX_ENGINES = 4


def attach(backend: Tokenizer) -> Accelerator:
    """Return the backend's accelerator, and give it one first if it has none."""
    accelerator: Accelerator = vars(backend).get(_KEY) or Accelerator(backend)
    return accelerator


class Accelerator:
    """Finds the engine for the backend's present state, and hands it each call."""

    def __init__(self, backend: Tokenizer) -> None:
        self._backend = backend
        self._engines: dict[object, Engine | None] = {}
        self._chars_to_wait = 0
        self.forget()
        methods = ("encode", "encode_batch", "decode", "decode_batch", "post_process")
        attributes = {name: getattr(self, name) for name in methods}
        attributes |= {name: self._changing(getattr(backend, name)) for name in _CHANGING_METHODS}
        vars(backend).update(attributes, __deepcopy__=self._copy, **{_KEY: self})
        Tokenizer.__setattr__ = _set_attribute  # type: ignore[method-assign,assignment]

    def forget(self) -> None:
        """Drop the engines, after a change that `_state` would not show."""
        self._engines = {}
        self._model = self._backend.model
        self._model_options = [name for name in _MODEL_OPTIONS if hasattr(self._model, name)]

    def find_engine(self, work: object = "") -> Engine | None:
        """Return the engine for the backend as it is now, or None if the original is to run."""
        try:
            state = self._state()
        except Exception:  # tokenizers raises this for a stage that is written in Python.
            return None
        engines = self._engines
        with contextlib.suppress(KeyError):
            return engines[state]
        self._chars_to_wait -= len(str(work))
        if self._chars_to_wait > 0:
            return None
        self._chars_to_wait = _CHARS_BEFORE_COMPILING
        if len(engines) >= _MAX_ENGINES:
            engines.clear()
        engine = engines[state] = Engine.compile(self._backend)
        return engine

    def encode(
        self,
        sequence: Any,
        pair: Any = None,
        is_pretokenized: bool = False,
        add_special_tokens: bool = True,
    ) -> Any:
        if isinstance(sequence, str):
            samples = [sequence if pair is None else (sequence, pair)]
            if encodings := self._encode(samples, is_pretokenized, add_special_tokens):
                return encodings[0]
        return Tokenizer.encode(self._backend, sequence, pair, is_pretokenized, add_special_tokens)

    def encode_batch(
        self, input: Any, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> Any:
        return self._encode(input, is_pretokenized, add_special_tokens) or Tokenizer.encode_batch(
            self._backend, input, is_pretokenized, add_special_tokens
        )

    def decode(self, ids: Any, skip_special_tokens: bool = True) -> Any:
        engine = self.find_engine(ids)
        text = engine and engine.decode(ids, skip_special_tokens)
        return text or Tokenizer.decode(self._backend, ids, skip_special_tokens)

    def decode_batch(self, sequences: Any, skip_special_tokens: bool = True) -> Any:
        if type(sequences) is list and self.find_engine(sequences):
            return [self.decode(ids, skip_special_tokens) for ids in sequences]
        return Tokenizer.decode_batch(self._backend, sequences, skip_special_tokens)

    def post_process(self, encoding: Any, pair: Any = None, add_special_tokens: bool = True) -> Any:
        encodings = to_original(encoding), to_original(pair)
        return Tokenizer.post_process(self._backend, *encodings, add_special_tokens)

    def _encode(self, samples: Any, is_pretokenized: bool, add_special_tokens: bool) -> Any:
        """Return the encodings, or None if the original is to make them or to raise its error."""
        backend = self._backend
        if is_pretokenized or backend.encode_special_tokens or type(samples) not in (list, tuple):
            return None
        if not samples or not (engine := self.find_engine(samples)):
            return None
        try:
            return engine.encode(samples, add_special_tokens, backend.truncation, backend.padding)
        except DECLINED:
            return None

    def _state(self) -> object:
        """Return all that can change in place, which is cheap enough to read at each call."""
        backend, model = self._backend, self._model
        return (
            _stage_state(backend.normalizer),
            _stage_state(backend.pre_tokenizer),
            _stage_state(backend.post_processor),
            _stage_state(backend.decoder),
            *[getattr(model, name) for name in self._model_options],
        )

    def _changing(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def change(*args: Any, **options: Any) -> Any:
            try:
                return method(*args, **options)
            finally:
                self.forget()

        return change

    def _copy(self, memo: object) -> Tokenizer:
        backend = copy.copy(self._backend)
        attach(backend)
        return backend


def _stage_state(stage: Any) -> object:
    kind = type(stage)
    if stage is None or kind is normalizers.Precompiled:
        # Its table takes 0.2 ms to read, and it has nothing that can be set.
        return kind
    if kind is normalizers.Sequence:
        return tuple(_stage_state(stage[index]) for index in range(len(stage)))
    return stage.__getstate__()


def _set_attribute(backend: Tokenizer, name: str, value: object) -> None:
    """Set an attribute as usual, and report a new stage that is too large for `_state` to read."""
    object.__setattr__(backend, name, value)
    if name in ("model", "normalizer") and (accelerator := vars(backend).get(_KEY)):
        accelerator.forget()
