"""The `tiktoken` backend: the pure engine finds special tokens, and tiktoken does the rest."""

import tiktoken

from omnitok._fallback.faults import reported_as
from omnitok._fallback.pure import PureBackend
from omnitok._fallback.spec import Spec
from omnitok.errors import FormatError, UnsupportedError

_FAILED = "tiktoken failed on this text ({}); choose the native or the python backend"


class TiktokenBackend(PureBackend):
    engine = "tiktoken"

    def _prepare(self, spec: Spec) -> None:
        [split] = spec.splits
        with reported_as(FormatError, "tiktoken refuses this pattern or these ranks: {}"):
            self._encoding = tiktoken.Encoding(
                "omnitok", pat_str=split.pattern, mergeable_ranks=spec.ids, special_tokens={}
            )

    def _encode_ordinary(self, text: str) -> list[int]:
        with reported_as(UnsupportedError, _FAILED):
            return self._encoding.encode_ordinary(text)
