"""GGUF, compared with llama.cpp's fixtures and with the publishers' own files."""

import base64
import re
import tomllib

import gguf
import pytest
from sentencepiece import SentencePieceProcessor

import omnitok
from devkit import models
from devkit.fixtures import ROOT
from tests.formats import checks, rebuilt


@pytest.mark.slow
@pytest.mark.parametrize("name", models.GGUF_FIXTURES)
def test_llama_cpps_cases(name):
    tok = omnitok.from_pretrained(models.gguf(name))
    assert tok.engine == "omnitok"
    for text, ids in models.gguf_cases(name):
        assert tok.encode(text, parse_special=False).tokens == ids, text
        assert name == "bert-bge" or tok.decode(ids) == text
    checks.check_parts_add_up(tok, checks.texts_for(tok)[::3])
    checks.check_offsets(tok, checks.texts_for(tok)[::3])
    checks.check_documents(tok, checks.texts_for(tok)[::-1])


def test_no_case_is_left_out():
    # 693 end with a separator, and the last of gemma-4 with its file.
    assert sum(len(models.gguf_cases(name)) for name in models.GGUF_FIXTURES) == 694


@pytest.mark.parametrize(
    ("name", "original"),
    [("llama-bpe", lambda: models.llama(3)), ("bert-bge", lambda: models.hub(models.BERT))],
)
def test_it_is_the_model_that_was_converted(name, original):
    tok, expected = omnitok.from_pretrained(models.gguf(name)), omnitok.from_pretrained(original())
    for text in checks.plain_texts():
        assert (
            tok.encode(text, add_special_tokens=True).tokens
            == expected.encode(text, add_special_tokens=True).tokens
        )


@pytest.mark.slow
def test_unigram_is_sentencepieces():
    tok = omnitok.from_pretrained(models.gguf("nomic-bert-moe"))
    reference = SentencePieceProcessor(
        str(models.hub(models.XLM_ROBERTA) / "sentencepiece.bpe.model")
    )
    for text in checks.plain_texts():
        ids = tok.encode(text, parse_special=False).tokens
        assert [*map(tok.vocab.token, ids)] == reference.id_to_piece(reference.encode(text)), text


def test_phi_3_strips_after_its_special_tokens():
    tok = omnitok.from_pretrained(models.gguf("phi-3"))
    assert tok.encode("<|user|>\n Hi").tokens == [32010, *tok.encode("Hi").tokens]


def write(path, pre, architecture="llama"):
    """A GGUF of GPT-2's first tokens, made by llama.cpp's own writer."""
    vocab = omnitok.from_pretrained("gpt2").vocab
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre)
    writer.add_token_list([vocab.token(id) for id in range(256)] + ["aB", "ab", "Ġä"])
    writer.add_token_merges(["a B", "a b", "Ġ ä"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


@pytest.mark.parametrize(("pre", "count"), [("kimi-k2", 7), ("gpt-4o", 6), ("llama-bpe", 5)])
def test_pre_names_the_pattern(pre, count, tmp_path):
    # One splits at a capital, and Kimi also between a space and Han.
    assert omnitok.from_pretrained(write(tmp_path / "blob", pre)).count("aBb 中") == count


@pytest.mark.slow
def test_the_catalog_has_every_pre_of_llama_cpp(tmp_path):
    table = tomllib.loads((ROOT / "rust/catalog/gguf.toml").read_text())
    names = [name for row in table["pre"] for name in row["names"]]
    theirs = set(re.findall(r'tokenizer_pre == "(.*?)"', models.llama_cpp_vocab_source()))
    assert sorted(names + table["refused"]) == sorted(theirs)
    for row in filter(lambda row: "split" in row, table["pre"]):
        tok = omnitok.from_pretrained(write(tmp_path / row["names"][0], row["names"][0]))
        assert tok.decode(tok.encode("It's 12345  中\n").tokens) == "It's 12345  中\n"
    for name in table["refused"]:
        with pytest.raises(omnitok.UnsupportedError, match=name):
            omnitok.from_pretrained(write(tmp_path / name, name))


@pytest.mark.parametrize(
    ("architecture", "stated", "meant"),
    [
        ("gptoss", "default", "gpt-4o"),
        ("gptoss", "gpt-2", "gpt-4o"),
        ("mistral3", "default", "tekken"),
        ("glmocr", "llama-bpe", "chatglm-bpe"),
        ("glm4moelite", "default", "glm4"),
        ("lfm2", "default", "lfm2"),
    ],
)
def test_ollamas_architectures_split_as_it_patches_them(architecture, stated, meant, tmp_path):
    tok = omnitok.from_pretrained(write(tmp_path / "ollama", stated, architecture))
    expected = omnitok.from_pretrained(write(tmp_path / "plain", meant))
    assert tok.encode("aBb ab", add_special_tokens=True) == expected.encode("aBb ab")


def as_base64(charsmap):
    return list(base64.b64encode(bytes(byte % 256 for byte in charsmap)).decode())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("llama-bpe", {"pre": None}),
        ("gemma-4", {"model": "llama", "add_bos_token": False}),
        ("nomic-bert-moe", {"precompiled_charsmap": as_base64}),
        ("llama-spm", {"scores": lambda scores: [int(score) for score in scores]}),
    ],
)
def test_other_forms_of_the_same_vocabulary(name, changes, tmp_path):
    tok = omnitok.from_pretrained(rebuilt.changed_gguf(name, tmp_path / "model.gguf", **changes))
    expected = omnitok.from_pretrained(models.gguf(name))
    for text in checks.plain_texts()[::5]:
        ours, theirs = (t.encode(text, add_special_tokens=True) for t in (tok, expected))
        assert ours == theirs, text


def test_tensors_are_not_read(tmp_path):
    with open(write(tmp_path / "model.gguf", "gpt-2"), "ab") as file:
        file.truncate(8 << 30)
    assert omnitok.from_pretrained(tmp_path).encode("ab").tokens == [257]


def test_an_unknown_pre_is_never_guessed(tmp_path):
    with pytest.raises(omnitok.UnsupportedError, match=r'pre is "brand-new".*tokenizer\.json'):
        omnitok.from_pretrained(write(tmp_path / "model.gguf", "brand-new"))
    with pytest.raises(omnitok.UnsupportedError, match='pre is "default"'):
        omnitok.from_pretrained(models.gguf("gpt-neox"))
