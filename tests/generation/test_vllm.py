"""The protocol against transformers, and the mistakes of vLLM's own tokenizers."""

import functools
import itertools
import json
import pickle
import pkgutil
import sys
import tomllib
from types import SimpleNamespace

import numpy as np
import pytest
from transformers import AutoTokenizer

import omnitok
from devkit import models
from devkit.fixtures import ROOT
from omnitok.compat.vllm import TokenizerLike, get_tokenizer, tokenizer_from_config
from omnitok.compat.vllm.plugin import ServedTokenizer

TEXTS = [
    "",
    "a",
    "Hello, world. Don't stop!",
    " 東京 🦙 naïve\n\tx ",
    "[SEP] <|im_end|><repo_name> one",
]
MESSAGES = [{"role": "user", "content": "Hi <|im_end|>"}, {"role": "assistant", "content": "Yo"}]

on_both_models = pytest.mark.parametrize("repo", [models.SMOLLM2, models.BERT])


@functools.cache
def both(repo, side="right"):
    folder = models.hub(repo)
    return (
        get_tokenizer(folder, truncation_side=side),
        AutoTokenizer.from_pretrained(folder, truncation_side=side),
    )


@on_both_models
def test_properties_and_vocabulary(repo):
    ours, reference = both(repo)
    for name in ("bos_token_id", "eos_token_id", "pad_token_id", "is_fast"):
        assert getattr(ours, name) == getattr(reference, name), name
    vocab = reference.get_vocab()
    assert (len(ours), ours.get_vocab()) == (len(reference), vocab)
    assert ours.get_added_vocab() == reference.get_added_vocab()
    assert ours.max_token_id == max(vocab.values())
    assert ours.max_chars_per_token == max(map(len, vocab))


@pytest.mark.slow
@pytest.mark.parametrize("repo", [models.SMOLLM2, models.BERT, models.ROBERTA, "deepseek"])
def test_special_tokens_and_the_size_before_any_were_added(repo):
    folder = models.deepseek().parent if repo == "deepseek" else models.hub(repo)
    ours, reference = get_tokenizer(folder), AutoTokenizer.from_pretrained(folder)
    for name in ("all_special_tokens", "all_special_ids", "vocab_size"):
        assert getattr(ours, name) == getattr(reference, name), name
    assert len(ours) == ours.max_token_id + 1 == len(reference)


@on_both_models
@pytest.mark.parametrize("side", ["left", "right"])
def test_encoding_and_truncation(repo, side):
    ours, reference = both(repo, side)
    assert ours.truncation_side == side
    limits = [{}, {"max_length": 4}, *({"truncation": True, "max_length": n} for n in (3, 6, 99))]
    for text, limit, marked in itertools.product(TEXTS, limits, (True, False)):
        options = limit | {"add_special_tokens": marked}
        assert ours.encode(text, **options) == reference.encode(text, **options)
        options = {"truncation": False} | options
        assert ours(text, **options) == dict(reference(text, **options))
        assert ours(TEXTS, **options).input_ids == reference(TEXTS, **options).input_ids
    long = "word " * 9000
    assert ours.encode(long, truncation=True) == reference.encode(long, truncation=True)


@pytest.mark.slow
@pytest.mark.parametrize("repo", [models.SMOLLM2, models.BERT, models.ROBERTA, models.T5])
@pytest.mark.parametrize("side", ["left", "right"])
def test_pairs(repo, side):
    ours, reference = both(repo, side)
    for pair in (False, True):
        assert ours.num_special_tokens_to_add(pair) == reference.num_special_tokens_to_add(pair)
    texts = [" ".join("abcdefghijkl"[:n]) for n in (1, 3, 4, 7, 12)]
    firsts, seconds = map(list, zip(*itertools.product(texts, texts), strict=True))
    for limit, marked in itertools.product((7, 8, 11, 99), (True, False)):
        options = {"truncation": True, "max_length": limit, "add_special_tokens": marked}
        assert ours(firsts, seconds, **options) == dict(reference(firsts, seconds, **options))
    for second in ("b", ""):
        assert ours("a", second) == dict(reference("a", second))


@on_both_models
def test_decoding_and_token_strings(repo):
    ours, reference = both(repo)
    for text, skip in itertools.product(TEXTS, (True, False)):
        ids = reference.encode(text)
        assert ours.decode(np.array(ids, int), skip) == reference.decode(
            ids, skip_special_tokens=skip
        )
        tokens = ours.convert_ids_to_tokens(ids, skip)
        assert tokens == reference.convert_ids_to_tokens(ids, skip)
        assert ours.convert_tokens_to_ids(tokens) == reference.convert_tokens_to_ids(tokens)
        assert ours.convert_tokens_to_string(tokens) == reference.convert_tokens_to_string(tokens)
    for ids in (5000, np.int64(5000), [5000, 999_999, 5001]):
        assert ours.decode(ids) == reference.decode(ids)
    assert ours.convert_tokens_to_ids("no such") == reference.convert_tokens_to_ids("no such")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tokenize": False},
        {"add_generation_prompt": True},
        {"return_dict": True},
        {"truncation": True, "max_length": 5},
        {"chat_template": "{{ messages[0].content }}{{ extra }}", "extra": "!"},
    ],
)
def test_chat(options):
    ours, reference = both(models.SMOLLM2)
    expected = reference.apply_chat_template(MESSAGES, **{"return_dict": False} | options)
    assert ours.apply_chat_template(MESSAGES, **options) == expected


@pytest.mark.slow
@pytest.mark.parametrize("file", ["tekken_240911.json", "tokenizer.model.v1"])
def test_mistral_keeps_its_bos_and_the_chosen_side(file):
    left = get_tokenizer(models.mistral(file))
    right = get_tokenizer(models.mistral(file), runner_type="pooling")
    bos, *ids = left.encode("one two three four")
    assert bos == left.bos_token_id
    assert left.encode("one two three four", True, 3) == [bos, *ids[-2:]]
    assert right.encode("one two three four", True, 3) == [bos, *ids[:2]]


def test_grok2_cuts_to_nothing_and_has_distinct_token_strings(tmp_path):
    file = {
        "word_split": "V1",
        "regular_tokens": [{"bytes": [byte], "token": byte + 1} for byte in range(256)],
        "special_tokens": [{"bytes": list(b"<|eos|>"), "token": 0}],
    }
    (tmp_path / "tokenizer.tok.json").write_text(json.dumps(file))
    grok = get_tokenizer(tmp_path, tokenizer_mode="grok2")
    assert grok.encode("abc", truncation=True, max_length=0) == []
    ids = list(range(257))
    assert grok.convert_tokens_to_ids(grok.convert_ids_to_tokens(ids)) == ids
    assert grok.convert_tokens_to_string(grok.convert_ids_to_tokens(grok.encode("🦙"))) == "🦙"


def test_gaps_in_the_ids_have_no_token():
    gpt4 = get_tokenizer("gpt-4")
    assert gpt4.convert_ids_to_tokens([100_256, gpt4.max_token_id]) == ["", "<|endofprompt|>"]
    assert gpt4.decode([64, 100_256, 65]) == gpt4.convert_tokens_to_string(["a", "", "b"]) == "ab"
    assert "" not in gpt4.get_vocab()


def test_the_truncation_side_follows_the_runner():
    sides = [get_tokenizer("gpt2", runner_type=r) for r in ("generate", "draft", "pooling")]
    assert [tokenizer.truncation_side for tokenizer in sides] == ["left", "left", "right"]
    assert sides[0] is sides[1] and len(set(sides)) == 2
    assert get_tokenizer("gpt2", truncation_side="right") is sides[2]


def test_slow_mode_warns_and_gives_the_same_ids():
    with pytest.warns(UserWarning, match="slow tokenizer"):
        slow = get_tokenizer(models.hub(models.SMOLLM2), tokenizer_mode="slow")
    assert slow.encode(TEXTS[3]) == both(models.SMOLLM2)[1].encode(TEXTS[3])


def test_an_explicit_class_overrides_the_mode():
    class Own:
        from_pretrained = staticmethod(lambda name, **options: (name, options))

    name, options = get_tokenizer("x", tokenizer_cls=Own, tokenizer_mode="none", revision="v", a=1)
    assert (name, options["revision"], options["a"]) == ("x", "v", 1)
    assert options["truncation_side"] == "left"


def test_a_gguf_file_within_a_folder():
    path = models.gguf("llama-spm")
    tokenizer = TokenizerLike.from_pretrained(path.parent, gguf_file=path.name)
    assert tokenizer.encode("Hello") == [1, 15043]


def test_from_a_config():
    config = SimpleNamespace(tokenizer="gpt2", runner_type="pooling", skip_tokenizer_init=False)
    assert tokenizer_from_config(config) is get_tokenizer("gpt2", runner_type="pooling")
    assert tokenizer_from_config(SimpleNamespace(skip_tokenizer_init=True)) is None


def test_a_pickle_is_small():
    tokenizer = get_tokenizer("gpt2")
    vocab = tokenizer.get_vocab()
    pickled = pickle.dumps(tokenizer)
    restored = pickle.loads(pickled)
    assert len(pickled) < 1000
    assert (restored.truncation_side, restored.get_vocab()) == ("left", vocab)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tokenizer_mode": "slow", "use_fast": True}, "use_fast"),
        ({"tokenizer_mode": "quick"}, "quick"),
        ({"runner_type": "embed"}, "runner_type"),
        ({"truncation_side": "middle"}, "truncation_side"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        get_tokenizer("gpt2", **options)


def test_bad_arguments_are_named():
    bert = TokenizerLike(omnitok.from_pretrained(models.hub(models.BERT)))
    with pytest.raises(ValueError, match="at least 2"):
        bert.encode("a", max_length=1)
    with pytest.raises(ValueError, match="text_pair has 1"):
        bert(["a", "b"], ["c"])
    with pytest.raises(ValueError, match="only_first"):
        bert("a", truncation="only_first")
    with pytest.raises(ValueError, match="'no such' is not a token"):
        bert.convert_tokens_to_string(["no such"])
    with pytest.raises(ValueError, match="-1"):
        bert.decode([-1])


@pytest.mark.parametrize("mode", ["omnitok", "deepseek_v4", "kimi_k3"])
def test_vllms_newer_modes_load(mode):
    tokenizer = get_tokenizer(models.hub(models.SMOLLM2), tokenizer_mode=mode)
    assert tokenizer.encode(TEXTS[3]) == both(models.SMOLLM2)[1].encode(TEXTS[3])


def test_the_entry_point_fills_both_registries_once(monkeypatch):
    """These stand in for vLLM's. `tools/check_vllm.py` runs the real one."""
    tokenizers, renderers = {}, {}

    def registry(entries, name):
        def register(mode, module, class_name):
            assert entries.setdefault(mode, entry := f"{module}:{class_name}") is entry

        return SimpleNamespace(register=register, **{name: entries})

    module = SimpleNamespace(
        TokenizerRegistry=registry(tokenizers, "tokenizers"),
        RENDERER_REGISTRY=registry(renderers, "renderers"),
    )
    for name in ("tokenizers", "renderers"):
        monkeypatch.setitem(sys.modules, f"vllm.{name}.registry", module)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for _ in range(2):
        pkgutil.resolve_name(project["entry-points"]["vllm.general_plugins"]["omnitok"])()
    assert pkgutil.resolve_name(tokenizers["omnitok"]) is ServedTokenizer
    assert renderers == {"omnitok": "vllm.renderers.hf:HfRenderer"}


@on_both_models
@pytest.mark.parametrize("side", ["left", "right"])
def test_the_servers_tokenizer_has_offsets_and_masks(repo, side):
    ours = ServedTokenizer.from_pretrained(models.hub(repo), truncation_side=side, token=None)
    asked = {"return_offsets_mapping": True, "return_special_tokens_mask": True}
    for limit in ({}, {"truncation": True, "max_length": 5}, {"add_special_tokens": False}):
        assert ours(TEXTS[2], **asked, **limit) == both(repo, side)[1](TEXTS[2], **asked, **limit)


def test_the_servers_tokenizer_takes_a_chat_as_the_renderer_passes_it():
    ours = ServedTokenizer.from_pretrained(models.hub(models.SMOLLM2))
    reference = both(models.SMOLLM2)[1]
    assert ours.get_chat_template() == ours.chat_template == reference.get_chat_template()
    options = {"conversation": MESSAGES, "tokenize": False, "chat_template": ours.chat_template}
    assert ours.apply_chat_template(**options) == reference.apply_chat_template(**options)
