"""`tokenizer.json` and `vocab.json`, compared with `tokenizers`."""

import functools
import itertools
import json
import random
import re
import shutil

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, decoders, normalizers, pre_tokenizers
from tokenizers.models import BPE
from tokenizers.trainers import BpeTrainer

import omnitok
from devkit import models, texts
from tests.formats import checks

OURS = [models.GPT2, models.ROBERTA, models.SMOLLM2, "deepseek"]
EMBEDDERS = [models.BERT, models.MINILM, models.T5, models.XLM_ROBERTA, models.FLAN_T5]


@pytest.fixture(scope="module", params=OURS + EMBEDDERS)
def real(request):
    name = request.param
    file = models.deepseek() if name == "deepseek" else models.hub(name) / "tokenizer.json"
    return name, omnitok.from_pretrained(file.parent), Tokenizer.from_file(str(file))


@pytest.mark.slow
def test_ids_and_text_are_the_references(real):
    _, tok, reference = real
    assert tok.engine == "omnitok"
    checks.check_against_tokenizers(tok, reference, checks.texts_for(tok))


@pytest.mark.slow
@pytest.mark.parametrize("repo", [models.BERT, "google-bert/bert-base-cased", models.XLM_ROBERTA])
def test_normalizing_by_characters_is_exact_for_each_of_them(repo):
    file = models.hub(repo) / "tokenizer.json"
    tok, reference = omnitok.from_pretrained(file), Tokenizer.from_file(str(file))
    # Above U+FFFF there is no shortcut, and the crate normalizes every piece.
    for text in itertools.islice(texts.every_code_point("e{0}{0}\u0301 {0}x "), 33):
        same = tok.encode(text).tokens == reference.encode(text, add_special_tokens=False).ids
        assert same, ascii(text[:2])


def test_parts_add_up(real):
    checks.check_parts_add_up(real[1], checks.texts_for(real[1]))
    checks.check_documents(real[1], checks.texts_for(real[1])[::-1])


@pytest.mark.slow
def test_offsets_are_in_order(real):
    checks.check_offsets(real[1], checks.texts_for(real[1]))


def test_offsets_are_the_references(real):
    name, tok, reference = real
    reference.encode_special_tokens = False
    reference.no_padding()
    text = "Café society, 1999:\n中文 is naïve 😀"
    expected = reference.encode(text, add_special_tokens=False).offsets
    if name == models.ROBERTA:  # Its post-processor trims the spaces off.
        assert [end for _, end in tok.offsets(text)] == [end for _, end in expected]
    else:
        assert tok.offsets(text) == expected


@pytest.mark.slow
@pytest.mark.parametrize("repo", [models.BERT, models.XLM_ROBERTA, models.T5])
def test_offsets_of_normalized_text_are_the_references(repo):
    tok = omnitok.from_pretrained(models.hub(repo))
    reference = Tokenizer.from_file(str(models.hub(repo) / "tokenizer.json"))
    reference.no_truncation()
    for text in checks.plain_texts():
        # The reference's offsets slip where a control character is removed.
        text = "a " + re.sub(r"[<\[\x01-\x08\x0b\x0e-\x1f\x7f-\x9f]", "", text)
        assert tok.offsets(text) == reference.encode(text, add_special_tokens=False).offsets, text


@pytest.mark.slow
def test_vocab_is_the_references(real):
    _, tok, reference = real
    vocab, expected = tok.vocab, reference.get_vocab()
    assert len(vocab) == max(expected.values()) + 1
    assert {vocab.token(id): id for id in range(len(vocab))} == expected
    assert all(vocab.id(token) == expected[token] for token in sorted(expected)[::50])
    added = reference.get_added_tokens_decoder()
    assert vocab.added == {token.content: id for id, token in added.items()}
    assert vocab.special == {token.content: id for id, token in added.items() if token.special}


@pytest.mark.slow
@pytest.mark.parametrize("repo", [models.GPT2, models.ROBERTA])
def test_vocab_json_with_merges_is_the_same_model(repo, tmp_path):
    shutil.copy(models.hub(repo) / "vocab.json", tmp_path)
    merges = (models.hub(repo) / "merges.txt").read_bytes()
    (tmp_path / "merges.txt").write_bytes(
        b"\xef\xbb\xbf" + merges.replace(b"\n", b"\r\n") + b"\r\n"
    )
    tok = omnitok.from_pretrained(tmp_path)
    reference = Tokenizer.from_file(str(models.hub(repo) / "tokenizer.json"))
    checks.check_against_tokenizers(tok, reference, checks.texts_for(tok))


@functools.cache
def trained(byte_level):
    """A small model. Without `byte_level`, it has tokens that reach across spaces."""
    reference = Tokenizer(BPE())
    if byte_level:
        reference.pre_tokenizer = pre_tokenizers.ByteLevel(use_regex=False)
    else:
        reference.normalizer = normalizers.Replace(" ", "▁")
    alphabet = pre_tokenizers.ByteLevel.alphabet() if byte_level else []
    trainer = BpeTrainer(
        vocab_size=900, initial_alphabet=alphabet, limit_alphabet=300, show_progress=False
    )
    reference.train_from_iterator(checks.plain_texts()[-1].splitlines(keepends=True), trainer)
    model = json.loads(reference.to_str())["model"]
    vocab, merges = model["vocab"], [tuple(merge) for merge in model["merges"]]
    if not byte_level:
        vocab |= {f"<0x{byte:02X}>": len(vocab) + byte for byte in range(256)}
    return vocab, merges


def byte_level(*splits, normalizer=None, ignore_merges=False, **options):
    reference = Tokenizer(BPE(*trained(True), ignore_merges=ignore_merges))
    options = {"add_prefix_space": False, "use_regex": not splits} | options
    reference.pre_tokenizer = pre_tokenizers.Sequence(
        [*splits, pre_tokenizers.ByteLevel(**options)]
    )
    reference.normalizer = normalizer
    reference.decoder = decoders.ByteLevel()
    return reference


def metaspace(*normalizer_list, pre_tokenizer=None):
    reference = Tokenizer(BPE(*trained(False), byte_fallback=True))
    reference.normalizer = normalizers.Sequence(list(normalizer_list))
    reference.pre_tokenizer = pre_tokenizer
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    reference.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    return reference


def split(regex):
    return pre_tokenizers.Split(Regex(regex), "isolated")


def spaces(scheme, split):
    return metaspace(pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme=scheme, split=split))


CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
ESCAPE = normalizers.Replace(" ", "▁")
PIPELINES = {
    "nfc": lambda: byte_level(normalizer=normalizers.NFC()),
    "prefix space": lambda: byte_level(add_prefix_space=True),
    "no split": lambda: byte_level(use_regex=False),
    "whole pieces": lambda: byte_level(ignore_merges=True),
    "digit runs": lambda: byte_level(pre_tokenizers.Digits(), use_regex=True),
    "possessive in another dialect": lambda: byte_level(split(CL100K)),
    "regexes with gaps": lambda: byte_level(split(r"\p{Lu}\w*"), split(r"\s+$|\d*")),
    "llama 2": lambda: metaspace(normalizers.Prepend("▁"), ESCAPE),
    "gemma": lambda: metaspace(
        ESCAPE, pre_tokenizer=pre_tokenizers.Split(" ", "merged_with_previous")
    ),
    "mistral": lambda: spaces("first", split=False),
    "always, split": lambda: spaces("always", split=True),
    "always": lambda: spaces("always", split=False),
    "never": lambda: spaces("never", split=False),
    "delegated nfkc": lambda: byte_level(normalizer=normalizers.NFKC(), add_prefix_space=True),
    "delegated strip": lambda: byte_level(normalizer=normalizers.Strip()),
    "delegated metaspace": lambda: metaspace(
        normalizers.NFKC(), pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme="first")
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PIPELINES)
@pytest.mark.parametrize("seed", range(3))
def test_each_pipeline_with_each_kind_of_added_token(name, seed, tmp_path):
    reference, rng = PIPELINES[name](), random.Random(seed)
    for text in ["<a>", "<a>b", "[X]", "tok", "<|y|>", "1.", "qq"]:
        flags = {
            flag: rng.random() < 0.3 for flag in ["lstrip", "rstrip", "single_word", "special"]
        }
        normalized = seed > 0 and rng.random() < 0.5
        reference.add_tokens([AddedToken(text, normalized=normalized, **flags)])
    reference.save(str(tmp_path / "tokenizer.json"))
    tok = omnitok.from_pretrained(tmp_path)
    if seed == 0:
        assert tok.engine == ("tokenizers" if name.startswith("delegated") else "omnitok")
    cases = [*checks.plain_texts()[seed::3], *checks.texts_around(tok.vocab.added)]
    checks.check_against_tokenizers(tok, reference, cases)
    checks.check_parts_add_up(tok, cases)
    checks.check_offsets(tok, cases)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("nfc", lambda spec: spec["pre_tokenizer"].update(type="BertPreTokenizer")),
        ("llama 2", lambda spec: spec["normalizer"].update(type="Lowercase")),
        ("llama 2", lambda spec: spec["normalizer"]["normalizers"][0].update(type="NFD")),
        ("llama 2", lambda spec: spec["decoder"]["decoders"][3].update(type="Fuse")),
    ],
)
def test_a_stage_is_its_type_whatever_other_fields_it_has(name, change, tmp_path):
    spec = json.loads(PIPELINES[name]().to_str())
    change(spec)
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec))
    reference = Tokenizer.from_str(json.dumps(spec))
    checks.check_against_tokenizers(omnitok.from_pretrained(tmp_path), reference, ["A b  c"])


def test_nfc_is_the_references_for_every_character(tmp_path):
    reference = PIPELINES["nfc"]()
    reference.save(str(tmp_path / "tokenizer.json"))
    tok = omnitok.from_pretrained(tmp_path)
    for text in list(texts.every_code_point("e{0}\u0323{0} "))[:96]:
        assert tok.decode(tok.encode(text).tokens) == reference.normalizer.normalize_str(text)


def test_offsets_are_those_of_the_text_before_it_was_normalized(tmp_path):
    PIPELINES["nfc"]().save(str(tmp_path / "tokenizer.json"))
    offsets = omnitok.from_pretrained(tmp_path).offsets("e\u0301\x00\x01")
    assert set(offsets) == {(0, 2), (2, 3), (3, 4)}


def test_offsets_step_over_bytes_that_have_no_token():
    tok = omnitok.from_pretrained(models.hub(models.SMOLLM2))
    assert tok.offsets("a\x04\x04 b") == [(0, 1), (3, 5)]


@pytest.mark.parametrize(
    ("repo", "special_ids"),
    [
        (models.GPT2, (50256, 50256, None, None)),
        (models.ROBERTA, (0, 2, 1, 3)),
        (models.SMOLLM2, (1, 2, 2, 0)),
        (models.BERT, (None, None, 0, 100)),
        (models.T5, (None, 1, 0, 2)),
    ],
)
def test_special_ids(repo, special_ids):
    vocab = omnitok.from_pretrained(models.hub(repo)).vocab
    assert (vocab.bos_id, vocab.eos_id, vocab.pad_id, vocab.unk_id) == special_ids


def test_added_tokens_that_normalize_alike_are_refused(tmp_path):
    """`tokenizers` gives their text either id, by the order of a hash table."""
    reference = Tokenizer.from_file(str(models.hub(models.BERT) / "tokenizer.json"))
    reference.add_tokens(["OmniTok", "omnitok"])
    reference.save(str(tmp_path / "tokenizer.json"))
    with pytest.raises(omnitok.FormatError, match='"OmniTok" and "omnitok" are the same'):
        omnitok.from_pretrained(tmp_path)


@pytest.mark.parametrize("repo", [models.BERT, models.GPT2])
def test_an_id_that_two_tokens_share_is_refused(repo, tmp_path):
    content = json.loads((models.hub(repo) / "tokenizer.json").read_bytes())
    content["model"]["vocab"]["omnitok"] = 2000
    (tmp_path / "tokenizer.json").write_text(json.dumps(content))
    with pytest.raises(omnitok.FormatError, match="the id 2000 to two tokens"):
        omnitok.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content.update(version="2.0"),
        lambda content: content.update(added_tokens={}),
        lambda content: content["added_tokens"][0].update(special="yes"),
        lambda content: content["decoder"].update(cleanup="yes"),
    ],
)
def test_a_wordpiece_file_that_the_reference_refuses_is_refused(damage, tmp_path):
    content = json.loads((models.hub(models.BERT) / "tokenizer.json").read_bytes())
    damage(content)
    (tmp_path / "tokenizer.json").write_text(json.dumps(content))
    with pytest.raises(Exception, match="line 1 column"):
        Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    with pytest.raises(omnitok.FormatError):
        omnitok.from_pretrained(tmp_path)
