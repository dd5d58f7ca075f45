"""Real folders, with and without their `tokenizer.json`, against `AutoTokenizer`."""

import pytest
from transformers import AutoConfig

from devkit import models
from tests.formats import rebuilt
from tests.formats.test_folders import check, copy, mistral

#: Each with the most tokens that it takes. sentence-transformers cuts three of them shorter.
FOLDERS = {
    models.BERT: 512,
    "google-bert/bert-base-cased": 512,
    "google-bert/bert-base-multilingual-cased": 512,
    "distilbert/distilbert-base-uncased": 512,
    models.MINILM: 256,
    models.MPNET: 384,
    "intfloat/e5-small-v2": 512,
    models.ROBERTA: 512,
    models.XLM_ROBERTA: 512,
    models.BART: 1024,
    models.T5: 512,
    models.FLAN_T5: 512,
    models.GPT2: 1024,
    models.WHISPER: 448,
    models.SMOLLM2: 8192,
}


@pytest.mark.parametrize("is_whole", [True, False], ids=["whole", "without tokenizer.json"])
@pytest.mark.parametrize("repo", FOLDERS)
def test_real_folders(repo, is_whole, tmp_path):
    folder = models.hub(repo) if is_whole else copy(models.hub(repo), tmp_path)
    # Their classes drop a space at the end, and a split at digits. The file decides.
    differs = is_whole and repo in (models.FLAN_T5, models.SMOLLM2)
    tok, reference = check(folder, splits_by_file=differs)
    assert (tok.engine, tok.context_window) == ("omnitok", FOLDERS[repo])
    assert (tok.vocab.pad_id, tok.vocab.eos_id) == (reference.pad_token_id, reference.eos_token_id)
    if repo == models.WHISPER:  # whose tokenizer claims more than its decoder has
        assert tok.context_window == AutoConfig.from_pretrained(folder).max_target_positions
    elif repo == models.BART:  # whose tokenizer says nothing
        assert tok.context_window == AutoConfig.from_pretrained(folder).max_position_embeddings
    elif repo not in (models.MINILM, models.MPNET):
        assert tok.context_window == reference.model_max_length


@pytest.mark.parametrize(
    ("repo", "settings"),
    [
        (models.BERT, {"do_lower_case": False}),
        (models.BERT, {"strip_accents": False, "tokenize_chinese_chars": False}),
        (models.GPT2, {"add_prefix_space": True, "add_bos_token": True}),
        (models.GPT2, {"tokenizer_class": "Qwen2Tokenizer"}),
        (models.GPT2, {"tokenizer_class": "GPTNeoXTokenizer"}),
        (models.T5, {"extra_ids": 3}),
        (models.T5, {"tokenizer_class": "CamembertTokenizer"}),
        (models.T5, {"tokenizer_class": "XLMRobertaTokenizer"}),
        (models.T5, {"tokenizer_class": "XLMRobertaTokenizer", "add_prefix_space": False}),
        (models.WHISPER, {"language": "de", "task": "translate"}),
    ],
)
def test_settings(repo, settings, tmp_path):
    copy(models.hub(repo), tmp_path, tokenizer_config=settings)
    if repo == models.T5 and "tokenizer_class" in settings:  # fairseq's name for the file
        (tmp_path / "spiece.model").rename(tmp_path / "sentencepiece.bpe.model")
    check(tmp_path)


@pytest.mark.parametrize("model_type", ["llama", "mistral"])
@pytest.mark.parametrize(
    "settings",
    [
        {"legacy": False, "add_bos_token": True},
        {"legacy": True, "add_eos_token": True},
        {"add_prefix_space": False, "pad_token": "<pad>"},
        {"added_tokens_decoder": {"32000": {"content": "<|end|>", "rstrip": True}}},
        {"tokenizer_class": "GemmaTokenizer"},
    ],
)
def test_llamas_settings(settings, model_type, tmp_path):
    settings = {"tokenizer_class": "LlamaTokenizer"} | settings
    check(mistral(tmp_path, tokenizer_config=settings, config={"model_type": model_type}))


def test_clips_folder_without_tokenizer_json(tmp_path):
    assert check(copy(rebuilt.clip(), tmp_path))[0].engine == "omnitok"
