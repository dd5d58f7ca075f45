"""Compiles a grammar for a vocabulary, or checks a grammar before any model is loaded."""

import operator
from collections.abc import Iterable

import numpy as np
from llguidance import LLMatcher

from omnitok import LimitError, Tokenizer, UnsupportedError
from omnitok.grammar.bitmask import Bitmask, word_count
from omnitok.grammar.matcher import Grammar
from omnitok.grammar.source import SourceWriter, refusal
from omnitok.grammar.stack import with_room_for
from omnitok.grammar.vocabulary import shared_vocabulary

_MAX_VOCAB_SIZE = 1 << 22


class GuidanceBackend:
    """Compiles grammars for one model. Threads may share it.

    >>> backend = GuidanceBackend(from_pretrained("gpt2"))

    Args:
        tok: The model's tokenizer.
        vocab_size: The width of the model's logits, if that is not `len(tok.vocab)`.
        disable_any_whitespace: Write compact JSON, unless a schema's `x-guidance` says otherwise.
        disable_additional_properties: Close every object that lists its properties and has no
            `additionalProperties`.
        eos_ids: The tokens that end an output, if that is not just `tok.vocab.eos_id`.

    Raises:
        UnsupportedError: The model has no EOS token, and `eos_ids` names none.
        LimitError: `vocab_size` is over 2²².
    """

    def __init__(
        self,
        tok: Tokenizer,
        *,
        vocab_size: int | None = None,
        disable_any_whitespace: bool = False,
        disable_additional_properties: bool = False,
        eos_ids: Iterable[int] | None = None,
    ) -> None:
        size = len(tok.vocab) if vocab_size is None else operator.index(vocab_size)
        if size > _MAX_VOCAB_SIZE:
            raise LimitError(f"vocab_size is {size:,}, and may be at most {_MAX_VOCAB_SIZE:,}")
        if eos_ids is None:
            if tok.vocab.eos_id is None:
                raise UnsupportedError(
                    f"{tok.name!r} has no EOS token to end an output with; name one in eos_ids"
                )
            eos_ids = [tok.vocab.eos_id]
        ends = tuple(map(operator.index, eos_ids))
        if not (ends and all(0 <= id < size for id in ends)):
            raise ValueError(f"the EOS ids {list(ends)} must be some of the vocab_size of {size}")
        self._vocabulary = shared_vocabulary(tok, size, ends)
        self._writer = SourceWriter(
            disable_any_whitespace, disable_additional_properties, self._vocabulary.special
        )

    def compile_grammar(self, kind: str, spec: object = None) -> Grammar:
        """Compile a grammar for one output.

        `kind` is `json`, `json_object`, `regex`, `grammar`, `choice` or `structural_tag`.

        >>> backend.compile_grammar("regex", "[0-9]+").accept_tokens([16, 17])
        True

        Raises:
            GrammarError: `spec` is invalid, or asks for something that cannot be enforced.
        """
        grammar = Grammar(self._vocabulary, self._writer.write(kind, spec))
        if grammar.error:
            raise refusal(kind, grammar.error)
        grammar.fill_bitmask(self.allocate_token_bitmask(1))
        if grammar.error:
            raise refusal(kind, f"no token can start its output ({grammar.error})")
        return grammar

    def allocate_token_bitmask(self, rows: int) -> Bitmask:
        """Make a mask for a batch of `rows` outputs. At first it allows every token.

        >>> backend.allocate_token_bitmask(2).shape
        (2, 1571)
        """
        return np.full((rows, word_count(len(self._vocabulary.tokens))), -1, np.int32)


def validate_request(
    kind: str,
    spec: object = None,
    *,
    disable_any_whitespace: bool = False,
    disable_additional_properties: bool = False,
) -> None:
    """Check a grammar without a tokenizer, so that a server can refuse it early.

    Two checks are left to `compile_grammar`: that the special tokens which a Lark grammar names
    exist, and that some token can start the output.

    >>> validate_request("json", {"type": "object"})

    Raises:
        GrammarError: `spec` is invalid, or asks for something that cannot be enforced.
    """
    writer = SourceWriter(disable_any_whitespace, disable_additional_properties, special={})
    source = writer.write(kind, spec)
    failed, messages = with_room_for(
        source, lambda: LLMatcher.validate_grammar_with_warnings(source)
    )
    if failed:
        raise refusal(kind, messages[0])
