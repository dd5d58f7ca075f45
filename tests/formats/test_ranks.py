"""The formats with tiktoken's rules: rank files, tekken.json and Grok 2's."""

import ast
import base64
import json

import pytest
import tiktoken
from mistral_common.tokens.tokenizers.base import SpecialTokenPolicy
from mistral_common.tokens.tokenizers.tekken import Tekkenizer

import omnitok
from devkit import fixtures, models
from tests.formats import checks, tiny

QWEN_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def read_ranks(path):
    return {
        base64.b64decode(token): int(rank)
        for token, rank in map(bytes.split, path.read_bytes().splitlines())
    }


def reference_of(path, pattern, special):
    return tiktoken.Encoding(
        "reference", pat_str=pattern, mergeable_ranks=read_ranks(path), special_tokens=special
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "special_count", "landmarks"),
    [
        (3, 256, {"<|eot_id|>": 128009, "<|reserved_special_token_245|>": 128255}),
        (
            4,
            2048,
            {"<|eot|>": 200008, "<|image_start|>": 200080, "<|reasoning_thinking_end|>": 201143},
        ),
    ],
)
def test_llama_is_recognised(version, special_count, landmarks):
    tok = omnitok.from_pretrained(models.llama(version))
    special = tok.vocab.special
    assert len(special) == special_count
    assert landmarks.items() <= special.items()
    source = ast.parse(models.llama(version).with_suffix(".py").read_text())
    texts = [node.value for node in ast.walk(source) if isinstance(node, ast.Constant)]
    assert {t for t in texts if str(t).startswith("<|") and t.endswith("|>")} <= special.keys()
    [pattern] = [text for text in texts if r"\p{L}" in str(text)]

    checks.check_against_tiktoken(
        tok, reference_of(models.llama(version), pattern, special), checks.texts_for(tok)
    )
    checks.check_parts_add_up(tok, checks.texts_for(tok))
    assert tok.encode("", add_special_tokens=True).tokens == [special["<|begin_of_text|>"]]


@pytest.mark.slow
@pytest.mark.parametrize("pattern", [QWEN_PATTERN, r"\p{N}{1,3}+|\p{L}+|\s+(?!\S)"])
def test_qwen_with_a_pattern_and_special_tokens(pattern):
    special = {"<|endoftext|>": 151643, "<|im_start|>": 151644, "<|im_end|>": 151650}
    tok = omnitok.from_pretrained(models.qwen(), pattern=pattern, special_tokens=special)
    checks.check_against_tiktoken(
        tok, reference_of(models.qwen(), pattern, special), checks.texts_for(tok)
    )
    checks.check_offsets(tok, checks.texts_for(tok))
    assert (len(tok.vocab), tok.vocab.token_bytes(151645), tok.vocab.eos_id) == (
        151651,
        b"",
        151643,
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_openais_file_is_recognised_as_windows_saves_it(encoding, tmp_path):
    text = fixtures.rank_file("r50k_base").read_text() + "\n"
    (tmp_path / "ranks").write_text(text, encoding=encoding, newline="\r\n")
    tok = omnitok.from_pretrained(tmp_path / "ranks")
    assert tok.encode("Hello, world!<|endoftext|>").tokens == [15496, 11, 995, 0, 50256]


def test_a_token_of_no_bytes_keeps_its_id_as_in_whispers_file(tmp_path):
    (tmp_path / "ranks").write_bytes(tiny.BYTES + b"YWI= 256\n= 257\n")
    tok = omnitok.from_pretrained(tmp_path / "ranks", pattern=".+")
    reference = reference_of(tmp_path / "ranks", ".+", {})
    assert (tok.encode("abc").tokens, len(tok.vocab)) == (
        reference.encode("abc"),
        reference.n_vocab,
    )


@pytest.mark.slow
@pytest.mark.parametrize("file", ["tekken_240718.json", "tekken_240911.json"])
def test_tekken(file):
    tok, reference = (
        omnitok.from_pretrained(models.mistral(file)),
        Tekkenizer.from_file(models.mistral(file)),
    )
    for text in checks.texts_for(tok):
        ids = reference.encode(text, bos=True, eos=False)
        assert tok.encode(text, parse_special=False, add_special_tokens=True).tokens == ids, text
        assert tok.decode(ids) == reference.decode(ids, SpecialTokenPolicy.KEEP)
    assert len(tok.vocab) == reference.n_words
    assert tok.vocab.special == {reference.id_to_piece(id): id for id in range(1000)}
    assert (tok.vocab.bos_id, tok.vocab.eos_id, tok.vocab.pad_id) == (1, 2, 11)
    assert tok.encode("[INST][/INST]").tokens == [3, 4]


@pytest.mark.slow
def test_grok_matches_only_its_allowed_special_tokens(tmp_path):
    ranks = read_ranks(fixtures.rank_file("r50k_base"))
    allowed = ["<|pad|>", "<|separator|>", "<|eos|>", "<|control704|>", "<|reserved_3|>", "<|own|>"]
    special = {text: len(ranks) + index for index, text in enumerate([*allowed, "<|control705|>"])}
    file = {
        "regular_tokens": [{"bytes": list(token), "token": id} for token, id in ranks.items()],
        "special_tokens": [{"bytes": list(t.encode()), "token": id} for t, id in special.items()],
        "word_split": "V1",
        "vocab_size": len(ranks) + len(special),
        "default_allowed_special": [list(b"<|own|>")],
    }
    (tmp_path / "tokenizer.tok.json").write_text(json.dumps(file))
    tok = omnitok.from_pretrained(tmp_path)
    reference = reference_of(
        fixtures.rank_file("r50k_base"), QWEN_PATTERN, {t: special[t] for t in allowed}
    )
    checks.check_against_tiktoken(tok, reference, checks.texts_for(tok))
    assert tok.decode([special["<|control705|>"]]) == "<|control705|>"
    assert (tok.vocab.bos_id, tok.vocab.unk_id) == (special["<|separator|>"], special["<|pad|>"])
    assert tok.encode("", add_special_tokens=True).tokens == []


def test_vocab_of_a_built_in_model():
    vocab, reference = omnitok.from_pretrained("gpt-4").vocab, tiktoken.get_encoding("cl100k_base")
    assert len(vocab) == reference.n_vocab
    for id in range(0, 100_256, 13):
        assert vocab.token_bytes(id) == reference.decode_single_token_bytes(id)
        assert vocab.id(vocab.token(id)) == vocab.id(vocab.token_bytes(id)) == id
    assert (vocab.token(1917), vocab.id(" world"), vocab.eos_id) == ("Ġworld", None, 100257)
    for id in (-1, len(vocab), 1 << 70):
        with pytest.raises(ValueError, match=f"no id {id}"):
            vocab.token_bytes(id)
