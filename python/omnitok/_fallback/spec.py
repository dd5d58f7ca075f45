"""Describes a byte-level BPE tokenizer as plain data, which `files` reads and `pure` runs."""

from dataclasses import dataclass, field
from typing import Literal

from omnitok.backends.vocab import Vocab

Dialect = Literal["tiktoken", "tokenizers"]
NormalForm = Literal["NFC", "NFD", "NFKC", "NFKD"]


@dataclass(frozen=True)
class AddedToken:
    """A token that is matched as it stands in the text, before the text is split."""

    text: str
    id: int
    special: bool = True
    lstrip: bool = False
    """It takes the whitespace before it too."""
    rstrip: bool = False
    """It takes the whitespace after it too."""
    normalized: bool = False
    """It is looked for after normalizing, and so after the others."""


@dataclass(frozen=True)
class Split:
    """One step of splitting, which cuts each piece of the step before into a pattern's matches."""

    pattern: str
    dialect: Dialect
    keeps_rest: bool
    """Whether the text between matches becomes a piece too. Otherwise it is dropped."""
    prefix_space: bool = False
    """Whether a space is first added to a piece that does not start with one."""


@dataclass(frozen=True)
class Spec:
    vocab: Vocab
    ids: dict[bytes, int]
    """The tokens that merging can give."""
    added: list[AddedToken]
    splits: list[Split]
    fingerprint: str
    merges: dict[tuple[bytes, bytes], int] | None = None
    """The rank of each pair. Without it, a pair ranks as the id of the token that it makes."""
    whole_pieces: bool = True
    """A piece that is a token is not merged at all."""
    normal_forms: list[NormalForm] = field(default_factory=list)
    framing: tuple[list[int], list[int]] = field(default_factory=lambda: ([], []))
    """The ids that `add_special_tokens` puts before a text, and after it."""
    exact: bool = True
