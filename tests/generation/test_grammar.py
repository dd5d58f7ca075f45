"""A grammar's states, its options, and the requests that it refuses."""

import copy
import json
import subprocess
import sys

import llguidance
import numpy as np
import pytest

import omnitok
from devkit import models
from omnitok.grammar import GuidanceBackend, apply_token_bitmask, validate_request
from tests.generation.masks import allowed, spell

EOS = 2
NUMBERED = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


@pytest.fixture
def backend(smollm2):
    return GuidanceBackend(smollm2)


@pytest.fixture
def matches(smollm2):
    def matches(kind, spec, text, parse_special=True, **options):
        grammar = GuidanceBackend(smollm2, **options).compile_grammar(kind, spec)
        ids = smollm2.encode(text, parse_special=parse_special).tokens
        return grammar.accept_tokens([*ids, EOS])

    return matches


def tags(*begins, triggers=None, schema=NUMBERED, end="</f>"):
    structures = [{"begin": begin, "schema": schema, "end": end} for begin in begins]
    return {"triggers": triggers or list(begins), "structures": structures}


@pytest.mark.parametrize("bad", [-1, 49152, 2**32, 2**70, 1, 100, EOS])
def test_a_rejected_token_leaves_the_grammar_as_it_was(smollm2, backend, bad):
    grammar = backend.compile_grammar("regex", "[0-9]{3}")
    one, two, three = spell(smollm2, "123")
    assert grammar.accept_tokens([one])
    before = allowed(backend, grammar).tolist()
    assert grammar.validate_tokens([two, bad, three]) == [two]
    assert not grammar.accept_tokens([bad])
    assert not grammar.accept_tokens([two, bad])
    assert not grammar.is_terminated()
    assert allowed(backend, grammar).tolist() == before
    assert grammar.accept_tokens(np.array([two, three, EOS]))


def test_a_complete_grammar_takes_one_eos_and_nothing_else(smollm2, backend):
    grammar, ids = backend.compile_grammar("regex", "12"), spell(smollm2, "12")
    assert grammar.validate_tokens([*ids, EOS, EOS]) == [*ids, EOS]
    assert grammar.accept_tokens(ids) and not grammar.is_terminated()
    assert allowed(backend, grammar).tolist() == [EOS]
    assert not grammar.accept_tokens(ids[:1])
    assert grammar.accept_tokens([EOS]) and grammar.is_terminated()
    assert grammar.accept_tokens([]) and grammar.is_terminated()
    assert allowed(backend, grammar).tolist() == [EOS]
    assert grammar.validate_tokens([EOS]) == grammar.validate_tokens(ids) == []
    assert not grammar.accept_tokens(ids[:1])


def test_reset_clears_termination(smollm2, backend):
    grammar = backend.compile_grammar("regex", "[0-9]+")
    start = allowed(backend, grammar).tolist()
    assert grammar.accept_tokens([*spell(smollm2, "12"), EOS])
    grammar.reset()
    assert not grammar.is_terminated()
    assert allowed(backend, grammar).tolist() == start


@pytest.mark.parametrize("n", [-1, 3])
def test_a_rollback_past_the_start_changes_nothing(smollm2, backend, n):
    grammar = backend.compile_grammar("regex", "12")
    assert grammar.accept_tokens(spell(smollm2, "12"))
    with pytest.raises(ValueError, match="2 have been accepted"):
        grammar.rollback(n)
    assert grammar.accept_tokens([EOS])


def test_a_rule_that_llguidance_cannot_undo_is_rolled_back(smollm2, backend):
    grammar = backend.compile_grammar("grammar", 'start: word "!"\nword[max_tokens=5]: /[a-z]+/')
    assert grammar.accept_tokens(spell(smollm2, "a"))
    before = allowed(backend, grammar).tolist()
    assert grammar.accept_tokens(spell(smollm2, "b!"))
    grammar.rollback(2)
    assert (grammar.error, allowed(backend, grammar).tolist()) == (None, before)


def test_a_failed_grammar_accepts_nothing_until_it_is_rolled_back(smollm2, backend):
    grammar = backend.compile_grammar("regex", r"[12]\x04|3")  # SmolLM2 has no token for 0x04
    assert grammar.accept_tokens(spell(smollm2, "1"))
    assert allowed(backend, grammar).tolist() == [EOS]
    assert grammar.error
    assert not grammar.accept_tokens([EOS]) and not grammar.accept_tokens(spell(smollm2, "3"))
    grammar.rollback(1)
    assert grammar.accept_tokens([*spell(smollm2, "3"), EOS])


@pytest.mark.parametrize("pattern", ["1", "1+"])
@pytest.mark.parametrize("end", [0, EOS])
def test_any_of_several_eos_ids_ends_the_output(smollm2, pattern, end):
    backend = GuidanceBackend(smollm2, eos_ids=[EOS, 0])
    grammar = backend.compile_grammar("regex", pattern)
    assert not grammar.accept_tokens([end])
    assert grammar.accept_tokens(spell(smollm2, "1"))
    assert {0, EOS} <= set(allowed(backend, grammar))
    assert grammar.accept_tokens([end]) and grammar.is_terminated()


@pytest.mark.parametrize(
    ("kind", "spec", "cause"),
    [
        ("json", {"type": "array", "uniqueItems": True}, "uniqueItems"),
        ("json", {"not": {"type": "string"}}, "not"),
        ("json", {"oneOf": [{"type": "integer"}, {"type": "number"}]}, "oneOf"),
        ("json", {"type": "string", "format": "shoe"}, "shoe"),
        ("json", {"$ref": "#/nowhere"}, "nowhere"),
        ("json", {"x-guidance": 1}, "x-guidance"),
        ("json", False, "Unsatisfiable"),
        ("json", "{'type': 'string'}", "not JSON"),
        ("json", "[]", "must be an object"),
        pytest.param("json", "[" * 100_000, "too deeply", id="deep"),
        ("regex", "(?=a)b", "look-ahead"),
        ("regex", "(a", "unclosed group"),
        ("regex", "\ud800", "surrogate"),
        ("grammar", "start: missing", "missing"),
        ("grammar", 'root ::= ("a"', "GBNF"),
        ("choice", [], "one or more strings"),
        ("choice", ["a", 1], "one or more strings"),
        ("structural_tag", {"triggers": ["<f"]}, "structures"),
        ("structural_tag", tags(triggers=["<f"]), "is empty"),
        ("structural_tag", tags("<g>", triggers=["<f"]), "no trigger starts the tag '<g>'"),
        ("structural_tag", tags("<g>", triggers=[""]), "not empty"),
        ("structural_tag", tags("<f>", schema={"if": {}}), "if"),
        ("structural_tag", tags("<f>", schema=llguidance.grammar_from("json", "{}")), "compiled"),
    ],
)
def test_a_bad_request_raises_at_once_and_names_the_cause(backend, kind, spec, cause):
    for check in (backend.compile_grammar, validate_request):
        with pytest.raises(omnitok.GrammarError, match=f"(?s)compiled: .*{cause}"):
            check(kind, spec)


@pytest.mark.parametrize(("kind", "spec"), [("regex", r"[^\s\S]"), ("json", {"$ref": "#"})])
def test_a_request_that_nothing_can_start_is_refused(backend, kind, spec):
    with pytest.raises(omnitok.GrammarError, match="no token can start"):
        backend.compile_grammar(kind, spec)


def test_a_refusal_stays_short(backend):
    with pytest.raises(omnitok.GrammarError) as caught:
        backend.compile_grammar("regex", "(" * 100_000)
    assert len(str(caught.value)) < 1100


def test_wrong_arguments_raise_built_in_errors(smollm2, backend):
    with pytest.raises(ValueError, match="kind must be one of json, "):
        backend.compile_grammar("yaml", "")
    with pytest.raises(TypeError, match="must be str"):
        backend.compile_grammar("regex", None)
    with pytest.raises(ValueError, match="vocab_size of 2"):
        GuidanceBackend(smollm2, vocab_size=2)
    with pytest.raises(omnitok.UnsupportedError, match="eos_ids"):
        GuidanceBackend(omnitok.from_pretrained(models.hub(models.BERT)))

    grammar, mask = backend.compile_grammar("json_object"), backend.allocate_token_bitmask(1)
    with pytest.raises(TypeError, match="int32"):
        grammar.fill_bitmask(mask.astype(np.int64), 0)
    with pytest.raises(ValueError, match=r"shape \(rows, 1536\)"):
        grammar.fill_bitmask(mask[:, :-1], 0)
    with pytest.raises(IndexError):
        grammar.fill_bitmask(mask, 1)
    with pytest.raises(TypeError, match="contiguous"):
        grammar.fill_bitmask(np.asfortranarray(backend.allocate_token_bitmask(2)), 0)
    mask.flags.writeable = False
    with pytest.raises(TypeError, match="writable"):
        grammar.fill_bitmask(mask, 0)


def test_a_schema_may_be_text_as_a_file_has_it(matches):
    text = "\ufeff" + json.dumps(NUMBERED, indent=2).replace("\n", "\r\n")
    for spec in (text, text.encode(), text[1:].encode("utf-16")):
        assert matches("json", spec, '{"n": 1}') and not matches("json", spec, "{}")


def test_whitespace_can_be_disabled_unless_the_schema_wants_it(matches):
    compact = {"disable_any_whitespace": True}
    assert matches("json", NUMBERED, '{ "n": 1}')
    assert matches("json", NUMBERED, '{"n":1}', **compact)
    assert not matches("json", NUMBERED, '{ "n": 1}', **compact)
    assert not matches("json_object", None, '{ "n": 1}', **compact)
    assert not matches("structural_tag", tags("<f>"), '<f>{ "n": 1}</f>', **compact)
    flexible = NUMBERED | {"x-guidance": {"whitespace_flexible": True}}
    assert matches("json", flexible, '{ "n": 1}', **compact)


def test_closing_objects_edits_schemas_only_and_on_a_copy(matches):
    data = {"properties": {}}
    schema = {
        "$defs": {"inner": NUMBERED},
        "properties": {
            "properties": {"type": "integer"},
            "const": {"const": data},
            "enum": {"enum": [data]},
            "list": {"items": {"anyOf": [{"$ref": "#/$defs/inner"}]}},
            "open": NUMBERED | {"additionalProperties": True},
        },
    }
    original = copy.deepcopy(schema)

    def fits(value, closed=True):
        return matches("json", schema, json.dumps(value), disable_additional_properties=closed)

    assert fits({"properties": 1, "const": data, "enum": data, "open": {"n": 1, "x": 2}})
    for surplus in ({"x": 1}, {"list": [{"n": 1, "x": 2}]}):
        assert fits(surplus, closed=False) and not fits(surplus)
    assert schema == original


def test_early_validation_honours_both_options():
    needs_more = NUMBERED | {"required": ["n", "unlisted"]}
    validate_request("json", needs_more)
    with pytest.raises(omnitok.GrammarError, match="unlisted"):
        validate_request("json", needs_more, disable_additional_properties=True)
    validate_request("json", {"patternProperties": {"^a": {}}}, disable_any_whitespace=True)


def test_a_structural_tag_keeps_its_schema(matches):
    for schema in (NUMBERED, json.dumps(NUMBERED)):
        spec = tags("<f>", schema=schema)
        assert matches("structural_tag", spec, 'Sure. <f>{"n": 1}</f> and <f>{"n": 2}</f> ok')
        assert matches("structural_tag", spec, "No call at all.")
        for wrong in ('<f>{"n": "one"}</f>', "<f>{}</f>", '<f>{"n": 1}', '<f>{"n": 1}</f><f>'):
            assert not matches("structural_tag", spec, wrong)


def test_tags_may_mix_special_tokens_and_text(matches):
    spec = tags("<reponame>", "<f>", end="<filename>")
    assert matches("structural_tag", spec, 'a <reponame>{"n": 1}<filename> <f>{"n": 1}<filename>')
    for parse_special in (True, False):
        assert not matches("structural_tag", spec, "a <reponame>oops", parse_special)


@pytest.mark.parametrize("size", [49152 + 33, 49152 - 40])
def test_masks_have_the_width_of_the_logits(smollm2, size):
    backend = GuidanceBackend(smollm2, vocab_size=size)
    mask = backend.allocate_token_bitmask(3)
    assert (mask.shape, mask.dtype) == ((3, -(-size // 32)), np.int32)
    ids = allowed(backend, backend.compile_grammar("regex", "(?s:.*)"))
    assert 49000 < ids.max() < min(size, 49152)


def test_a_mask_is_applied_in_place():
    mask = np.array([[0b101, -(2**31)], [-1, 0]], np.int32)
    logits = np.ones((2, 70), np.float16)
    apply_token_bitmask(logits, mask)
    assert [np.flatnonzero(row == 1).tolist() for row in logits] == [[0, 2, 63], [*range(32)]]
    assert set(logits.flat) == {1, -np.inf}

    strided = np.ones(6)
    apply_token_bitmask(strided[::2], mask[0])
    assert strided.tolist() == [1, 1, -np.inf, 1, 1, 1]
    with pytest.raises(ValueError, match="as many rows"):
        apply_token_bitmask(logits[0], mask)
    with pytest.raises(TypeError, match="floats"):
        apply_token_bitmask([1.0], mask)


def test_only_the_grammar_needs_the_extra_and_it_says_so():
    script = """
import sys, omnitok
assert not [m for m in sys.modules if m.startswith(("omnitok.gra", "omnitok.log", "omnitok.com"))]
sys.modules["llguidance"] = sys.modules["numpy"] = None
import omnitok.logprobs, omnitok.compat.vllm, omnitok.grammar
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.rstrip().endswith("pip install 'omnitok[grammar]'")
