"""vLLM's `TokenizerLike` protocol. Where that is silent, this behaves as transformers does."""

import functools
import operator
import os
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Literal, Self, SupportsIndex, cast, overload

import omnitok
from omnitok.compat.vllm import configuration


class BatchEncoding(dict[str, Any]):
    """A model's inputs, by key or by attribute."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class TokenizerLike:
    """Any omnitok tokenizer, as vLLM expects one. It adds special tokens by default."""

    def __init__(self, tok: omnitok.Tokenizer, *, truncation_side: str = "right") -> None:
        if truncation_side not in ("left", "right"):
            raise ValueError(f"truncation_side must be 'left' or 'right', not {truncation_side!r}")
        self._tok = tok
        self._truncation_side = cast(Literal["left", "right"], truncation_side)

    @classmethod
    def from_pretrained(
        cls,
        path_or_repo_id: str | os.PathLike[str],
        *args: Any,
        trust_remote_code: bool = False,
        revision: str | None = None,
        download_dir: str | None = None,
        truncation_side: str = "right",
        use_fast: bool = True,
        gguf_file: str | None = None,
        **options: Any,
    ) -> Self:
        """Load a tokenizer, or reuse an earlier one. `options` go to `omnitok.from_pretrained`.

        `args`, `trust_remote_code` and `use_fast` change nothing: no model's code is ever run, and
        every backend gives the same ids.
        """
        name = path_or_repo_id
        if gguf_file is not None:
            name = os.path.join(name, gguf_file)
        elif isinstance(name, str) and _uses_modelscope() and not os.path.exists(name):
            name = f"modelscope:{name.removeprefix('modelscope:')}"
        tok = omnitok.from_pretrained(name, revision=revision, download_dir=download_dir, **options)
        return cast(Self, cls._shared(tok, truncation_side))

    @classmethod
    @functools.lru_cache(maxsize=128)
    def _shared(cls, tok: omnitok.Tokenizer, truncation_side: str) -> Any:
        return cls(tok, truncation_side=truncation_side)

    @property
    def all_special_tokens(self) -> list[str]:
        return list(self._special_tokens)

    @property
    def all_special_ids(self) -> list[int]:
        return list(self._special_tokens.values())

    @property
    def bos_token_id(self) -> int | None:
        return self._tok.vocab.bos_id

    @property
    def eos_token_id(self) -> int | None:
        return self._tok.vocab.eos_id

    @property
    def pad_token_id(self) -> int | None:
        return self._tok.vocab.pad_id

    @property
    def is_fast(self) -> bool:
        return self._tok.backend != "python"

    @cached_property
    def vocab_size(self) -> int:
        """The number of the model's own tokens. Unlike `len()`, it excludes added tokens."""
        return configuration.vocab_size(self._tok)

    @property
    def max_token_id(self) -> int:
        return len(self) - 1

    @cached_property
    def max_chars_per_token(self) -> int:
        return max(map(len, self._ids_by_token))

    @property
    def truncation_side(self) -> str:
        return self._truncation_side

    def __len__(self) -> int:
        return len(self._tok.vocab)

    def __bool__(self) -> bool:
        """True even for a server's tokenizer, which has no length."""
        return True

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached vocabulary, so that a pickle stays small."""
        return {"_tok": self._tok, "_truncation_side": self._truncation_side}

    def get_vocab(self) -> dict[str, int]:
        return dict(self._ids_by_token)

    def get_added_vocab(self) -> dict[str, int]:
        return self._tok.vocab.added

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return len(self._inputs([""], [""] if pair else None, True, None)["input_ids"][0])

    def encode(
        self,
        text: str,
        truncation: bool | None = None,
        max_length: int | None = None,
        add_special_tokens: bool = True,
    ) -> list[int]:
        """Encode a text. `max_length` includes special tokens, and alone implies `truncation`."""
        limit = self._limit(truncation, max_length)
        if limit is None:
            return self._tok.encode(text, add_special_tokens=add_special_tokens).tokens
        ids: list[int] = self._inputs([text], None, add_special_tokens, limit)["input_ids"][0]
        return ids

    def __call__(
        self,
        text: str | Sequence[str],
        text_pair: str | Sequence[str] | None = None,
        add_special_tokens: bool = True,
        truncation: bool | None = False,
        max_length: int | None = None,
    ) -> BatchEncoding:
        """Return `input_ids`, `attention_mask` and BERT's `token_type_ids`, nested for a list."""
        limit = self._limit(truncation, max_length)
        texts, pairs = _listed(text), _listed(text_pair) if text_pair else None
        if pairs is not None and len(texts) != len(pairs):
            raise ValueError(f"text has {len(texts)} texts, but text_pair has {len(pairs)}")
        inputs = self._inputs(texts, pairs, add_special_tokens, limit)
        if isinstance(text, str):
            return BatchEncoding({key: batch[0] for key, batch in inputs.items()})
        return BatchEncoding(inputs)

    def decode(
        self, ids: Iterable[SupportsIndex] | SupportsIndex, skip_special_tokens: bool = False
    ) -> str:
        """Decode ids into text. An id with no token is skipped, since models pad their logits."""
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        ids = list(ids) if isinstance(ids, Iterable) else [ids]
        try:
            return self._tok.decode(ids, skip_special_tokens=skip_special_tokens)
        except ValueError:
            known = filter(self._token, ids)
            return self._tok.decode(known, skip_special_tokens=skip_special_tokens)

    def convert_ids_to_tokens(
        self, ids: Iterable[SupportsIndex], skip_special_tokens: bool = False
    ) -> list[str]:
        """Spell each token as the model's files do. An id with no token gives an empty string."""
        skipped = self._special_ids if skip_special_tokens else ()
        return [self._token(id) for id in map(operator.index, ids) if id not in skipped]

    @overload
    def convert_tokens_to_ids(self, tokens: str) -> int | None: ...
    @overload
    def convert_tokens_to_ids(self, tokens: list[str]) -> list[int | None]: ...
    def convert_tokens_to_ids(self, tokens: str | list[str]) -> int | list[int | None] | None:
        """Look up each token's id. Other strings get `unk_id`, which may be None."""
        if isinstance(tokens, str):
            return self._ids_by_token.get(tokens, self._tok.vocab.unk_id)
        return [self.convert_tokens_to_ids(token) for token in tokens]

    def convert_tokens_to_string(self, tokens: Iterable[str]) -> str:
        try:
            return self._tok.decode([self._ids_by_token[token] for token in tokens if token])
        except KeyError as error:
            raise ValueError(f"{error} is not a token of {self._tok.name!r}") from None

    def apply_chat_template(
        self,
        messages: Sequence[dict[str, Any]] | None = None,
        tools: Sequence[dict[str, Any]] | None = None,
        *,
        conversation: Sequence[dict[str, Any]] | None = None,
        tokenize: bool = True,
        parse_special: bool = True,
        truncation: bool = False,
        max_length: int | None = None,
        return_dict: bool = False,
        **options: Any,
    ) -> Any:
        """Return the prompt's ids, or its text with `tokenize=False`.

        As in transformers, special-token text in a message is parsed, unless `parse_special=False`.
        `conversation` is what vLLM has made of the messages, and wins if both are given.
        """
        if (chat := messages if conversation is None else conversation) is None:
            raise TypeError("apply_chat_template needs messages")
        prompt: Any = self._tok.apply_chat_template(
            chat, tools=tools, tokenize=tokenize, parse_special=parse_special, **options
        )
        if not tokenize:
            return prompt
        ids = self._keep(prompt, self._limit(truncation, max_length))
        return BatchEncoding(input_ids=ids, attention_mask=[1] * len(ids)) if return_dict else ids

    @cached_property
    def _ids_by_token(self) -> dict[str, int]:
        vocab = self._tok.vocab
        return {token: id for id in range(len(vocab)) if (token := vocab.token(id))}

    @cached_property
    def _special_tokens(self) -> dict[str, int]:
        tokens = configuration.special_tokens(self._tok)
        return {token: id for token in tokens if (id := self._tok.vocab.id(token)) is not None}

    @cached_property
    def _special_ids(self) -> frozenset[int]:
        return frozenset(self.all_special_ids)

    @cached_property
    def _special_counts(self) -> tuple[int, int]:
        """How many special tokens go before a text, and how many after it."""
        bare = self._tok.encode("a").tokens
        marked = self._tok.encode("a", add_special_tokens=True).tokens
        before = next(i for i in range(len(marked) + 1) if marked[i : i + len(bare)] == bare)
        return before, len(marked) - before - len(bare)

    def _token(self, id: SupportsIndex) -> str:
        id = operator.index(id)
        return self._tok.vocab.token(id) if id < len(self) else ""

    def _limit(self, truncation: bool | None, max_length: int | None) -> int | None:
        if truncation not in (None, False, True):
            raise ValueError(f"truncation must be True, False or None, not {truncation!r}")
        if truncation and max_length is None:
            return self._tok.context_window
        return max_length if truncation or truncation is None else None

    def _inputs(
        self, texts: list[str], pairs: list[str] | None, add_special_tokens: bool, limit: int | None
    ) -> dict[str, Any]:
        """Return the unpadded rows. Only the native backend takes pairs."""
        if self._tok.backend == "native" or pairs is not None:
            return self._tok.model_inputs(
                texts,
                pairs,
                max_tokens=sys.maxsize if limit is None else limit,
                truncate="longest_first",
                truncate_side=self._truncation_side,
                pad="none",
                add_special_tokens=add_special_tokens,
            )
        before, after = self._special_counts if add_special_tokens else (0, 0)
        room = None if limit is None else limit - before - after
        rows = []
        for encoding in self._tok.encode_batch(texts, add_special_tokens=add_special_tokens):
            ids, end = encoding.tokens, len(encoding.tokens) - after
            rows.append(ids[:before] + self._keep(ids[before:end], room) + ids[end:])
        return {"input_ids": rows, "attention_mask": [[1] * len(ids) for ids in rows]}

    def _keep(self, items: list[Any], count: int | None) -> list[Any]:
        """Return at most `count` items, cut on the truncation side."""
        if count is None or count >= len(items):
            return items
        if count < 0:
            raise ValueError(f"max_length is {-count} too small for the special tokens; raise it")
        return items[:count] if self._truncation_side == "right" else items[len(items) - count :]


def _listed(texts: str | Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _uses_modelscope() -> bool:
    return os.environ.get("VLLM_USE_MODELSCOPE", "").lower() in ("1", "true")
