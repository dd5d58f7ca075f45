"""A folder means what transformers takes it to mean."""

import base64
import json
import pickle
import shutil

import pytest
from tokenizers import Tokenizer
from transformers import AutoTokenizer

import omnitok
from devkit import fixtures, models
from tests.formats import checks, tiny


def copy(source, folder, *, without=("tokenizer.json",), **files):
    """`source` less some files, and with these JSON files."""
    for file in source.iterdir():
        if file.is_file() and file.name not in without:
            shutil.copy(file, folder)
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def mistral(folder, **files):
    shutil.copy(models.mistral("tokenizer.model.v1"), folder / "tokenizer.model")
    return copy(folder, folder, without=["tokenizer.model"], **files)


def check(folder, *, splits_by_file=False):
    tok, reference = omnitok.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    cases = [*checks.plain_texts()[:-5:2], *checks.texts_around(reference.added_tokens_encoder)]
    if splits_by_file:
        own = Tokenizer.from_file(str(folder / "tokenizer.json"))
        reference.backend_tokenizer.normalizer = own.normalizer
        reference.backend_tokenizer.pre_tokenizer = own.pre_tokenizer
    for text in cases:
        assert tok.encode(text, add_special_tokens=True).tokens == reference.encode(text), text
    assert len(tok.vocab) == len(reference)
    return tok, reference


@pytest.mark.slow
@pytest.mark.parametrize(
    ("repo", "text", "ids"),
    [
        (models.XLM_ROBERTA, "Hello, world!", [35378, 4, 8999, 38]),
        (models.T5, "<extra_id_0>", [32099]),
        (models.BERT, "Hello, world!", [7592, 1010, 2088, 999]),
    ],
)
def test_known_ids_without_tokenizer_json(repo, text, ids, tmp_path):
    tok = omnitok.from_pretrained(copy(models.hub(repo), tmp_path))
    assert tok.encode(text).tokens == pickle.loads(pickle.dumps(tok)).encode(text).tokens == ids


@pytest.mark.slow
@pytest.mark.parametrize("without", [[], ["tokenizer.json"]], ids=["whole", "vocab.json"])
@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer_config": {"added_tokens_decoder": {"50257": {"content": "<|turn|>"}}}},
        {"added_tokens": {"<|turn|>": 50257}},
        {"special_tokens_map": {"pad_token": {"content": "<|turn|>", "lstrip": True}}},
        {"special_tokens_map": {"additional_special_tokens": ["<|turn|>"]}},
        {"tokenizer_config": {"extra_special_tokens": {"turn_token": "<|turn|>"}}},
        {"tokenizer_config": {"extra_special_tokens": ["<|turn|>", "<b>"], "sep_token": None}},
    ],
)
def test_added_tokens_wherever_transformers_keeps_them(files, without, tmp_path):
    tok, _ = check(copy(models.hub(models.GPT2), tmp_path, without=without, **files))
    assert tok.encode("a<|turn|>b").tokens == [64, 50257, 65]
    for backend in () if without else ("tokenizers", "python"):
        fallback = omnitok.from_pretrained(tmp_path, backend=backend)
        assert fallback.encode("a <|turn|>b<b>") == tok.encode("a <|turn|>b<b>")
        assert fallback.vocab.special == tok.vocab.special


@pytest.mark.parametrize("name", ["", "tokenizer.model"])
def test_without_legacy_no_space_follows_a_special_token(name, tmp_path):
    tok = omnitok.from_pretrained(mistral(tmp_path, tokenizer_config={"legacy": False}) / name)
    assert [*map(tok.vocab.token, tok.encode("one</s>two").tokens)] == ["▁one", "</s>", "two"]


@pytest.mark.parametrize(
    ("repo", "files", "name"),
    [
        (models.T5, {"tokenizer_config": {"tokenizer_class": "NllbTokenizer"}}, "NllbTokenizer"),
        (models.T5, {"tokenizer_config": {}, "config": {"model_type": "albert"}}, "albert"),
        (models.T5, {"tokenizer_config": {"tokenizer_class": "PreTrainedTokenizerFast"}}, "PreT"),
        (models.BERT, {"config": {"tokenizer_class": "BertJapaneseTokenizer"}}, "BertJapanese"),
        (models.GPT2, {"config": {"model_type": "blenderbot"}}, "blenderbot"),
        (models.WHISPER, {"tokenizer_config": {"language": "klingon"}}, "klingon"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(repo, files, name, tmp_path):
    with pytest.raises(omnitok.UnsupportedError, match=rf"{name}.*tokenizer\.json"):
        omnitok.from_pretrained(copy(models.hub(repo), tmp_path, **files))


@pytest.mark.slow
def test_a_file_that_is_named_follows_the_configuration_beside_it(tmp_path):
    file = copy(models.hub(models.XLM_ROBERTA), tmp_path) / "sentencepiece.bpe.model"
    tok = omnitok.from_pretrained(file)
    assert tok.encode("Hello world", add_special_tokens=True).tokens == [0, 35378, 8999, 2]
    assert tok.exact

    (tmp_path / "config.json").write_text('{"model_type": "xlm-roberta", "cut off')
    with pytest.raises(omnitok.FormatError, match=r"config\.json beside it"):
        omnitok.from_pretrained(file)


def test_a_file_beside_an_unknown_class_is_refused_or_an_estimate(tmp_path):
    file = mistral(tmp_path, config={"model_type": "marian"}) / "tokenizer.model"
    with pytest.raises(omnitok.UnsupportedError, match=r"marian.*estimate"):
        omnitok.from_pretrained(file)
    tok = omnitok.from_pretrained(file, estimate=True)
    alone = omnitok.from_pretrained(models.mistral("tokenizer.model.v1"))
    assert (tok.exact, tok.encode("Hello world")) == (False, alone.encode("Hello world"))
    unpickled = omnitok.loading.restore(str(file), {}, "a hash of version 1")
    assert (unpickled.exact, unpickled.encode("Hello")) == (False, alone.encode("Hello"))


def test_a_link_to_a_missing_configuration_is_an_error(tmp_path):
    (mistral(tmp_path) / "config.json").symlink_to("../blobs/deleted")
    with pytest.raises(omnitok.DownloadError, match=r"config\.json.*missing"):
        omnitok.from_pretrained(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("repo", [models.BERT, "google-bert/bert-base-cased"])
def test_a_lone_vocab_txt_shows_its_case_however_it_is_saved(repo, tmp_path):
    text = (models.hub(repo) / "vocab.txt").read_text()
    (tmp_path / "vocab.txt").write_text(text, encoding="utf-16", newline="\r\n")
    tok, whole = map(omnitok.from_pretrained, [tmp_path / "vocab.txt", models.hub(repo)])
    assert tok.encode("Café [MASK] NASA") == whole.encode("Café [MASK] NASA")


def test_the_first_gpt_2s_names(tmp_path):
    shutil.copy(models.hub(models.GPT2) / "vocab.json", tmp_path / "encoder.json")
    shutil.copy(models.hub(models.GPT2) / "merges.txt", tmp_path / "vocab.bpe")
    for name in (tmp_path, tmp_path / "encoder.json"):
        tokens = omnitok.from_pretrained(name).encode("Hello, world!<|endoftext|>").tokens
        assert tokens == [15496, 11, 995, 0, 50256]


def test_a_known_rank_file_takes_its_configurations_tokens(tmp_path):
    shutil.copy(fixtures.rank_file("cl100k_base"), tmp_path / "cl100k_base.tiktoken")
    added = {"100262": {"content": "<|user|>", "special": True}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"added_tokens_decoder": added}))
    tok = omnitok.from_pretrained(tmp_path)
    assert tok.encode("<|user|><|endoftext|>").tokens == [100262, 100257]


def test_kimis_folder_needs_no_pattern(tmp_path):
    """Its layout, around a few tokens that show where its pattern splits."""
    tokens = [b"aB", b"ab", " 中".encode()]
    lines = [b"%s %d\n" % (base64.b64encode(token), 256 + n) for n, token in enumerate(tokens)]
    (tmp_path / "tiktoken.model").write_bytes(tiny.BYTES + b"".join(lines))
    settings = {
        "auto_map": {"AutoTokenizer": ["tokenization_kimi.TikTokenTokenizer", None]},
        "added_tokens_decoder": {"259": {"content": "[BOS]", "special": True}},
    }
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    tok = omnitok.from_pretrained(tmp_path)
    assert tok.encode("[BOS]abaB 中<|reserved_token_260|>").tokens == [
        *[259, 257, 97, 66, 32, *"中".encode(), 260]
    ]
    assert len(tok.vocab) == 259 + 256


@pytest.mark.parametrize(
    ("config", "window"),
    [
        ('{"model_type": "roberta", "max_position_embeddings": 514, "pad_token_id": 1}', 512),
        ('{"a": NaN, "b": [-Infinity, Infinity], "c": "\\"NaN", "n_positions": 7}', 7),
    ],
)
def test_the_context_window_is_what_the_model_can_take(config, window, tmp_path):
    (tmp_path / "tokenizer.json").write_bytes(tiny.SMALL)
    (tmp_path / "config.json").write_text(config)
    assert omnitok.from_pretrained(tmp_path).context_window == window


@pytest.mark.parametrize("backend", ["native", "python"])
@pytest.mark.parametrize(("original", "window"), [(32_768, 131_072), (4096, 32_768)])
def test_yarn_stretches_the_window_on_every_backend(backend, original, window, tmp_path):
    yarn = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": original}
    (tmp_path / "tokenizer.json").write_bytes(tiny.SMALL)
    config = {"max_position_embeddings": 32_768, "rope_scaling": yarn}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert omnitok.from_pretrained(tmp_path, backend=backend).context_window == window
