"""Loading a model by its name. The rules for names are tested in `rust/catalog`."""

import pickle
import runpy
import shutil
import typing

import pytest
import tiktoken.model

import omnitok
from devkit import models
from devkit.fixtures import ROOT
from tests.sources.stores import Server

# No two encodings agree on this.
PROBE = "naïve      text<|endoftext|><|fim_prefix|><|start|>"


@pytest.fixture(autouse=True)
def empty_hub(monkeypatch):
    with Server() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield


def ids(name, **options):
    return omnitok.from_pretrained(name, **options).encode(PROBE, parse_special=True).tokens


@pytest.mark.slow
def test_every_name_and_prefix_of_tiktoken_in_any_case_and_behind_a_provider():
    prefixed = [prefix + "2031-x" for prefix in tiktoken.model.MODEL_PREFIX_TO_ENCODING]
    for name in [*tiktoken.model.MODEL_TO_ENCODING, *prefixed]:
        encoding = tiktoken.encoding_name_for_model(name).replace("gpt2", "r50k_base")
        expected = tiktoken.get_encoding(encoding).encode(PROBE, allowed_special="all")
        for spelling in (name, name.upper(), f"openai/{name}", f"OpenRouter/openai/{name}"):
            assert ids(spelling) == expected, spelling


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("gpt4o", "gpt-4o"),
        ("o200k", "o200k_base"),
        ("opus", "claude-opus-"),
        ("llama3", "meta-llama/"),
    ],
)
def test_an_unknown_name_gets_the_nearest_names(name, nearest):
    with pytest.raises(omnitok.ModelNotFoundError, match=f'"{name}".* {nearest}'):
        omnitok.from_pretrained(name)


@pytest.mark.parametrize("name", ["", "\0", "someone/gpt-4-tuned", "gpt-4-fans/model", "x" * 999])
def test_other_names_are_not_taken_for_openai_models(name):
    with pytest.raises(omnitok.ModelNotFoundError):
        omnitok.from_pretrained(name)


def test_claude_and_gemini_need_no_option_and_an_exact_model_stays_exact():
    for estimate in (False, True):
        assert omnitok.from_pretrained("gemini-2.5-pro", estimate=estimate).exact
        assert omnitok.from_pretrained("gpt-4o", estimate=estimate).exact
        assert not omnitok.from_pretrained("claude-opus-4-8", estimate=estimate).exact


def test_a_long_window_after_a_name_changes_nothing_else():
    assert ids("claude-opus-4-8[1m]") == ids("claude-opus-4-8") != ids("claude-opus-4")
    assert omnitok.from_pretrained("claude-sonnet-4-5[1m]").context_window == 1_000_000


@pytest.mark.parametrize(
    ("name", "relative"),
    [
        ("gpt-9-sol", "gpt-5.6"),
        ("claude-opus-4-10", "claude-opus-5"),
        ("gemini-9", "gemini-2.5-pro"),
    ],
)
def test_a_name_that_is_newer_than_the_catalog_is_an_estimate(name, relative):
    with pytest.raises(omnitok.ModelNotFoundError, match="newer than it; set the estimate option"):
        omnitok.from_pretrained(name)
    tok = omnitok.from_pretrained(name, estimate=True)
    assert (tok.exact, tok.context_window) == (False, None)
    assert ids(name, estimate=True) == ids(relative)


def test_a_slip_is_not_estimated():
    with pytest.raises(omnitok.ModelNotFoundError, match="nearest names are claude-sonnet-5"):
        omnitok.from_pretrained("claude-sonet-5", estimate=True)


def literals(annotation):
    for argument in typing.get_args(annotation):
        yield from [argument] if isinstance(argument, str) else literals(argument)


@pytest.mark.slow
def test_every_model_in_the_sdks_is_known():
    import anthropic.types
    import openai.types
    from google.genai._gaos.types.interactions.model import Model as GeminiModel

    names = [*literals(openai.types.AllModels), *literals(openai.types.EmbeddingModel)]
    names += literals(anthropic.types.Model)
    names += (name for name in literals(GeminiModel) if name.startswith("gemini"))
    assert {name.partition("-")[0] for name in names} >= {"gpt", "claude", "gemini"}
    for name in names:
        assert omnitok.from_pretrained(name).count("Hello, world!") in (4, 6), name


@pytest.mark.parametrize("backend", ["python", "tiktoken"])
@pytest.mark.parametrize(
    "name", ["claude-sonnet-4-5", "google/gemini-2.5-pro", "us.anthropic.claude-opus-4-6-v1:0"]
)
def test_the_fallbacks_refuse_claude_and_gemini(name, backend):
    for estimate in (False, True):
        with pytest.raises(omnitok.UnsupportedError, match="native build"):
            omnitok.from_pretrained(name, backend=backend, estimate=estimate)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["native", "python"])
@pytest.mark.parametrize(
    "name",
    ["gpt-5-tokenizer.json", "gpt-oss-20b-mxfp4.gguf", "claude-tuned", "models/gemini-2.5-pro"],
)
def test_an_existing_file_comes_before_a_prefix(name, backend, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    shutil.copyfile(models.hub(models.SMOLLM2) / "tokenizer.json", name)
    tok = omnitok.from_pretrained(name, backend=backend)
    pickled = pickle.dumps(tok)
    monkeypatch.chdir("models")
    assert len(tok.vocab) == len(pickle.loads(pickled).vocab) == 49152


@pytest.mark.parametrize("name", ["gpt-5-tokenizer.json", "gpt-oss-20b.gguf", "models/gpt2"])
def test_a_missing_file_is_not_taken_for_a_model(name):
    with pytest.raises(omnitok.ModelNotFoundError):
        omnitok.from_pretrained(name)


def test_the_comparison_with_litellm_lists_new_names_and_other_windows():
    def row(window, provider="anthropic"):
        return {"litellm_provider": provider, "mode": "chat", "max_input_tokens": window}

    table = {
        "claude-opus-4-5-20251101": row(200_000),
        "claude-opus-9": row(5),
        "gpt-4o": row(7, "openai"),
        "mistral-large": row(9, "mistral"),
    }
    differences = runpy.run_path(str(ROOT / "tools/compare_catalog.py"))["differences"]
    assert list(differences(table)) == [
        "claude-opus-9: not in the catalog; litellm has 5",
        "gpt-4o: the catalog has 128000; litellm has 7",
    ]
