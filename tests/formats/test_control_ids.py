"""With `parse_special=False`, no engine and no backend makes a control token of text."""

import json

import pytest
import sentencepiece
from tokenizers import Tokenizer, decoders, normalizers, pre_tokenizers
from tokenizers.models import BPE, Unigram, WordPiece

import omnitok
from devkit import models

#: The last has full-width brackets, which are normalized to plain ones.
TEXTS = ["was <s>20</s> <pad>", "a<unk>b <mask></s></s>", "\uff1cs\uff1e and \uff1c/s\uff1e"]


def ordinary(tok, text):
    ids = tok.encode(text, parse_special=False).tokens
    assert len(ids) == tok.count(text, parse_special=False)
    assert len(ids) == len(tok.offsets(text, parse_special=False))
    return ids


@pytest.mark.slow
@pytest.mark.parametrize(
    ("repo", "file", "backend"),
    [
        (models.XLM_ROBERTA, "sentencepiece.bpe.model", "native"),
        (models.T5, "spiece.model", "native"),
        (models.T5, "spiece.model", "tokenizers"),
    ],
)
def test_unigram_gives_the_pieces_of_sentencepiece(repo, file, backend):
    folder = models.hub(repo)
    tok = omnitok.from_pretrained(folder, backend=backend)
    reference = sentencepiece.SentencePieceProcessor(str(folder / file))
    parsing = Tokenizer.from_file(str(folder / "tokenizer.json"))
    for text in TEXTS:
        pieces = [reference.id_to_piece(id) for id in reference.encode(text)]
        assert [tok.vocab.token(id) for id in ordinary(tok, text)] == pieces
        assert tok.encode(text).tokens == parsing.encode(text, add_special_tokens=False).ids


def unigram():
    tokens = [("<unk>", 0.0), ("END", 0.0), ("E", -5.0), ("ND", -5.0), ("x", -5.0)]
    tokenizer = Tokenizer(Unigram(tokens, 0))
    tokenizer.normalizer = normalizers.NFKC()
    return tokenizer


def wordpiece():
    vocab = {"[UNK]": 0, "END": 1, "E": 2, "##ND": 3, "x": 4}
    tokenizer = Tokenizer(WordPiece(vocab, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    return tokenizer


def merges(listed=(("N", "D"), ("E", "ND")), **options):
    vocab = {"N": 0, "END": 1, "E": 2, "ND": 3, "x": 4, "D": 5}
    tokenizer = Tokenizer(BPE(vocab, list(listed), **options))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def whole_pieces():
    return merges([("N", "D")], ignore_merges=True)


def merges_after_nfkc():
    tokenizer = merges()
    tokenizer.normalizer = normalizers.NFKC()
    return tokenizer


def saved(make, folder):
    tokenizer = make()
    tokenizer.add_special_tokens(["END"])
    tokenizer.add_tokens(["<plain>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


@pytest.mark.parametrize("backend", ["native", "tokenizers"])
@pytest.mark.parametrize("make", [unigram, wordpiece, merges, whole_pieces, merges_after_nfkc])
def test_a_special_token_in_any_kind_of_vocabulary_is_spelled_out(make, backend, tmp_path):
    reference = saved(make, tmp_path)
    for refresh in (False, True):  # The second load may come from the compiled cache.
        tok = omnitok.from_pretrained(tmp_path, backend=backend, refresh=refresh)
        assert ordinary(tok, "END<plain>x") == [2, 3, reference.token_to_id("<plain>"), 4]
        assert tok.encode("END").tokens == [1]
    if make in (unigram, merges_after_nfkc):
        assert ordinary(tok, "\uff25ND") == [2, 3]
        assert tok.encode("\uff25ND").tokens == reference.encode("\uff25ND").ids == [1]


def test_the_python_backend_refuses_such_a_text(tmp_path):
    saved(merges, tmp_path)
    tok = omnitok.from_pretrained(tmp_path, backend="python")
    assert ordinary(tok, "NDx") == [3, 4]
    with pytest.raises(omnitok.UnsupportedError, match="'END'"):
        tok.encode("END", parse_special=False)


def test_a_piece_that_the_configuration_calls_special_is_spelled_out(tmp_path):
    (tmp_path / "tokenizer.model").symlink_to(models.mistral("tokenizer.model.v1"))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"sep_token": "ing"}))
    tok = omnitok.from_pretrained(tmp_path)
    assert tok.vocab.special["ing"] in tok.encode("zorking").tokens
    assert tok.vocab.special["ing"] not in ordinary(tok, "zorking")
    assert tok.decode(ordinary(tok, "zorking")) == "zorking"
