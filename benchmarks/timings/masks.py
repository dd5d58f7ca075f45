"""The timed loop of the grammar suite: a mask before each token of a JSON document."""

import hashlib
import json
import time
from functools import partial
from typing import Any

import llguidance
import llguidance.numpy
import llguidance.tiktoken
import tiktoken

from benchmarks.models import ENCODINGS
from benchmarks.timings import Timed
from omnitok.grammar import GuidanceBackend

_PROPERTIES = {
    "line": {"type": "integer"},
    "verdict": {"enum": ["keep", "rewrite", "delete"]},
    "excerpt": {"type": "string"},
}
_RECORD = {
    "type": "object",
    "properties": _PROPERTIES,
    "required": list(_PROPERTIES),
    "additionalProperties": False,
}
_SCHEMA = {"type": "array", "items": _RECORD}


def through_omnitok(document: str, adapter: Any) -> Timed:
    tok = adapter.tokenizer
    backend = GuidanceBackend(tok, eos_ids=[_eos_id(tok)])
    grammar = backend.compile_grammar("json", _SCHEMA)
    mask = backend.allocate_token_bitmask(1)
    fill = partial(grammar.fill_bitmask, mask, 0)
    return _walk(tok.encode(document).tokens, fill, grammar.accept_tokens, mask)


def bare(document: str, source: str, adapter: Any) -> Timed:
    """llguidance on its own reading of an encoding or a tokenizer.json. omnitok gives the ids."""
    tok = adapter.tokenizer
    if source in ENCODINGS:
        vocabulary = llguidance.tiktoken.lltokenizer_from_encoding(tiktoken.get_encoding(source))
    else:
        vocabulary = llguidance.LLTokenizer(source, eos_token=_eos_id(tok))
    matcher = llguidance.LLMatcher(vocabulary, llguidance.grammar_from("json", json.dumps(_SCHEMA)))
    mask = llguidance.numpy.allocate_token_bitmask(1, vocabulary.vocab_size)
    fill = partial(llguidance.numpy.fill_next_token_bitmask, matcher, mask, 0)
    return _walk(tok.encode(document).tokens, fill, matcher.consume_tokens, mask)


def _eos_id(tok: Any) -> int:
    """A converted vocabulary may have none. The walk never ends, so any token will do."""
    return len(tok.vocab) - 1 if tok.vocab.eos_id is None else tok.vocab.eos_id


def _walk(ids: list[int], fill: Any, accept: Any, mask: Any) -> Timed:
    seconds, digest = 0.0, hashlib.sha256()
    for id in ids:
        start = time.process_time()
        fill()
        seconds += time.process_time() - start
        digest.update(mask.tobytes())
        if not accept([id]):
            raise ValueError(f"the schema refuses the token {id}")
    return Timed({"µs": seconds / len(ids) * 1e6}, [digest.digest()])
