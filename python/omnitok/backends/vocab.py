"""A model's tokens, in the shape of the extension's `Vocab`."""

import operator
from collections.abc import Mapping
from functools import cached_property

from omnitok.backends import alphabet


class Vocab:
    """A model's tokens.

    Args:
        tokens: The bytes of each id, those of added tokens included.
        spellings: How the model's file spells an id. By default, added tokens are their text,
            and the others are their bytes in GPT-2's alphabet.
        added: The ids of the texts that are matched before splitting.
        special: Those of `added` that are special.
        bos_id: With `eos_id`, `pad_id` and `unk_id`: by default, that of a special token with a
            customary name, such as `<s>`.
    """

    def __init__(
        self,
        tokens: Mapping[int, bytes],
        *,
        spellings: Mapping[int, str] | None = None,
        added: Mapping[str, int] | None = None,
        special: Mapping[str, int] | None = None,
        bos_id: int | None = None,
        eos_id: int | None = None,
        pad_id: int | None = None,
        unk_id: int | None = None,
    ) -> None:
        self._tokens = tokens
        self._length = max(tokens, default=-1) + 1
        self._special = dict(special or {})
        self._special_ids = set(self._special.values())
        self._added = {**(added or {}), **self._special}
        self._spellings = spellings or {id: text for text, id in reversed(self._added.items())}
        self.bos_id = self._role(bos_id, "<s>", "<bos>", "<|begin_of_text|>", "<|startoftext|>")
        self.eos_id = self._role(eos_id, "</s>", "<eos>", "<|end_of_text|>", "<|endoftext|>")
        self.pad_id = self._role(pad_id, "<pad>", "[PAD]")
        self.unk_id = self._role(unk_id, "<unk>", "[UNK]")

    def __len__(self) -> int:
        """The highest id, plus one."""
        return self._length

    @property
    def added(self) -> dict[str, int]:
        return dict(self._added)

    @property
    def special(self) -> dict[str, int]:
        return dict(self._special)

    def token_bytes(self, id: int) -> bytes:
        """The token's bytes, which are empty for a gap between ids."""
        if not 0 <= operator.index(id) < self._length:
            raise unknown_id("the vocabulary", id)
        return self._tokens.get(id, b"")

    def token(self, id: int) -> str:
        """The token as the model's file spells it."""
        return self._spellings.get(id) or alphabet.spell(self.token_bytes(id))

    def id(self, token: str | bytes) -> int | None:
        """The id of a token string, or of a token's bytes."""
        if not isinstance(token, str | bytes):
            raise TypeError(f"token must be str or bytes, not {type(token).__name__}")
        return self._ids.get(token)

    def _role(self, stated: int | None, *names: str) -> int | None:
        """The id that the files state, or else that of a special token with a customary name."""
        if stated in self._tokens:
            return stated
        return next((self._special[name] for name in names if name in self._special), None)

    @cached_property
    def _ids(self) -> dict[str | bytes, int]:
        ids: dict[str | bytes, int] = {}
        # Byte tokens come first in a vocabulary, so a later token with the same bytes wins.
        for id in sorted(self._tokens):
            ids[self._tokens[id]] = ids[self.token(id)] = id
        for text, id in self._added.items():
            ids[text] = ids[text.encode()] = id
        return ids


def joined(vocab: Vocab, ids: list[int], skip_special_tokens: bool) -> bytes:
    """The bytes of these tokens, end to end. An unknown id is a `KeyError`."""
    if skip_special_tokens:
        ids = [id for id in ids if id not in vocab._special_ids]
    return b"".join(map(vocab._tokens.__getitem__, ids))


def unknown_id(model: str, id: object) -> ValueError:
    """The error for an id that the vocabulary does not have."""
    return ValueError(
        f"{model} has no token with id {id}; decode with the model that made these ids"
    )
