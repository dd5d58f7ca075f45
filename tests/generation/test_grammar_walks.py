"""Whatever the masks allow ends in text that an independent check accepts."""

import json
import re
from random import Random

import jsonschema
import pytest

import omnitok
from devkit import models
from omnitok.grammar import GuidanceBackend
from tests.generation.masks import allowed, spell, walk

SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 12},
        "âge 🎂": {"type": "integer", "minimum": -3, "maximum": 120},
        "tags": {"type": "array", "items": {"enum": ["红", "a b", None]}, "maxItems": 3},
    },
    "required": ["name", "âge 🎂", "tags"],
    "additionalProperties": False,
}
PATTERN = r"id/[a-f0-9]{2,6}( 東京| 🦙)+ [A-Z][a-z]{0,9}\n"
CHOICES = ["yes", "yes, please", " no", 'a "b" \\', "🦙", "鬱", ""]
TAGS = {
    "triggers": ["<call"],
    "structures": [
        {"begin": "<call=person>", "schema": SCHEMA, "end": "</call>"},
        {"begin": "<call=flag>", "schema": {"type": "boolean"}, "end": "</call>"},
    ],
}


def fits_schema(text):
    return jsonschema.Draft202012Validator(SCHEMA).is_valid(json.loads(text))


def is_nested(text):
    match = re.fullmatch(r"(\(*)[0-9]+(\)*)", text)
    return match and len(match[1]) == len(match[2])


def has_valid_call(text):
    name, body = re.fullmatch(r"Well: <call=(person|flag)>(.*?)</call>.*", text, re.S).groups()
    return fits_schema(body) if name == "person" else isinstance(json.loads(body), bool)


REQUESTS = {
    "json": ("json", SCHEMA, fits_schema),
    "json_object": ("json_object", None, lambda text: isinstance(json.loads(text), dict)),
    "regex": ("regex", PATTERN, re.compile(PATTERN).fullmatch),
    "lark": ("grammar", 'start: "(" start ")" | /[0-9]{1,4}/', is_nested),
    "gbnf": ("grammar", 'root ::= "(" root ")" | [0-9]+', is_nested),
    "choice": ("choice", json.dumps(CHOICES), CHOICES.__contains__),
    "structural_tag": ("structural_tag", TAGS, has_valid_call),
}


def opened(tok, backend, name):
    """A grammar, and the ids that it has been given: free text would never hit a trigger."""
    kind, spec, _ = REQUESTS[name]
    grammar = backend.compile_grammar(kind, spec)
    ids = spell(tok, "Well: <call") if kind == "structural_tag" else []
    assert grammar.accept_tokens(ids)
    return grammar, ids


@pytest.mark.slow
@pytest.mark.parametrize("name", REQUESTS)
def test_random_walks_end_in_valid_text(tok, name):
    backend, texts = GuidanceBackend(tok), set()
    prompt = tok.encode("Answer:").tokens
    for seed in range(12):
        grammar, ids = opened(tok, backend, name)
        ids += walk(tok, backend, grammar, Random(seed))
        assert ids.pop() == tok.vocab.eos_id
        texts.add(tok.decode_bytes(prompt + ids).decode().removeprefix("Answer:"))
    assert len(texts) > 2
    assert [text for text in texts if not REQUESTS[name][2](text)] == []


@pytest.mark.parametrize("name", REQUESTS)
def test_a_rollback_restores_the_very_same_mask(tok, name):
    backend, random = GuidanceBackend(tok), Random(1)
    ids = walk(tok, backend, opened(tok, backend, name)[0], random)
    grammar, _ = opened(tok, backend, name)
    masks = [allowed(backend, grammar).tobytes()]
    for id in ids:
        assert grammar.accept_tokens([id])
        masks.append(allowed(backend, grammar).tobytes())

    position = len(ids)
    for target in [position - 1, position, 0, *random.choices(range(len(masks)), k=30)]:
        if target <= position:
            grammar.rollback(position - target)
        else:
            assert grammar.accept_tokens(ids[position:target])
        position = target
        assert allowed(backend, grammar).tobytes() == masks[position]
        assert grammar.is_terminated() == (position == len(ids))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["json_object", "structural_tag"])
def test_validation_agrees_with_the_mask_on_odd_tokens(tok, name):
    size = len(tok.vocab)
    backend = GuidanceBackend(tok, vocab_size=size + 70)
    grammar = backend.compile_grammar(*REQUESTS[name][:2])
    assert grammar.accept_tokens(spell(tok, '{"a'))
    odd = {*range(400), *range(size - 30, size + 100)}
    valid = {id for id in odd if grammar.validate_tokens([id])}
    assert valid == odd.intersection(allowed(backend, grammar).tolist())


@pytest.mark.parametrize("text", ["Hello world", " Hello", "  two", "\nHello", "東京 🦙", "a▁b"])
def test_forced_text_is_spelled_exactly(tok, text):
    backend = GuidanceBackend(tok)
    ids = walk(tok, backend, backend.compile_grammar("choice", [text]), Random(0))[:-1]
    assert b"".join(map(tok.vocab.token_bytes, ids)).decode() == text
    if "Hello" in text:
        assert len(ids) <= 2


def test_forced_text_escapes_a_normalizer():
    t5 = omnitok.from_pretrained(models.hub(models.T5))  # it turns line breaks into spaces
    backend = GuidanceBackend(t5)
    ids = walk(t5, backend, backend.compile_grammar("choice", ["able  world"]), Random(0))
    assert [t5.vocab.token(id) for id in ids] == ["able", "▁", "▁world", "</s>"]
