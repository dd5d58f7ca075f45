"""Which name leads to which encoding."""

import pickle
import runpy
import shutil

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
    "model", ["gpt-4.1-mini-2025-04-14", "gpt-4.1", "o4-mini-2025-04-16", "gpt-4o", "gpt-4-0613"]
)
def test_a_fine_tune_has_the_encoding_of_its_model(model):
    assert ids(f"ft:{model}:owner:suffix:id") == ids(f"openai/FT:{model}") == ids(model)


@pytest.mark.parametrize(
    ("name", "nearest"),
    [("gpt4o", "gpt-4o"), ("o200k", "o200k_base"), ("cl100k-base", "cl100k_base")],
)
def test_an_unknown_name_gets_the_nearest_names(name, nearest):
    with pytest.raises(omnitok.ModelNotFoundError, match=f'"{name}".* {nearest}'):
        omnitok.from_pretrained(name)


@pytest.mark.parametrize("name", ["", "\0", "someone/gpt-4-tuned", "gpt-4-fans/model", "x" * 999])
def test_other_names_are_not_taken_for_openai_models(name):
    with pytest.raises(omnitok.ModelNotFoundError):
        omnitok.from_pretrained(name)


VERTEX = "projects/p/locations/global/publishers"
BEDROCK = "arn:aws:bedrock:us-east-1:123456789012:inference-profile"


@pytest.mark.parametrize(
    ("name", "model", "window"),
    [
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", "claude-sonnet-4", 200_000),
        ("bedrock/anthropic.claude-sonnet-4-20250514-v1:0", "claude-sonnet-4", 200_000),
        ("bedrock/us-gov-west-1/anthropic.claude-opus-4-7", "claude-opus-4-7", 1_000_000),
        ("bedrock:global.anthropic.claude-opus-4-6-v1", "claude-opus-4-6", 1_000_000),
        (f"{BEDROCK}/eu.anthropic.claude-sonnet-5", "claude-sonnet-5", 1_000_000),
        ("anthropic.claude-3-haiku-20240307-v1:0:200k", "claude-3-haiku", 200_000),
        ("openai.gpt-oss-120b-1:0", "gpt-oss-120b", 131_072),
        ("vertex_ai/claude-3-5-sonnet-v2@20241022", "claude-3-5-sonnet", 200_000),
        (f"{VERTEX}/anthropic/models/claude-opus-4-8@default", "claude-opus-4-8", 1_000_000),
        (f"{VERTEX}/google/models/gemini-2.0-flash-001", "gemini-2.0-flash", 1_048_576),
        ("models/gemini-2.5-flash", "gemini-2.5-flash", 1_048_576),
        ("google-gla:gemini-2.5-pro", "gemini-2.5-pro", 1_048_576),
        ("azure/eu/gpt-4o-2024-08-06", "gpt-4o", 128_000),
        ("gpt-oss:20b", "gpt-oss-20b", 131_072),
        ("anthropic/claude-sonnet-4.5", "claude-sonnet-4-5", 200_000),
        ("openrouter/anthropic/claude-3.7-sonnet:thinking", "claude-3-7-sonnet", 200_000),
        ("claude-3.5-sonnet", "claude-3-5-sonnet", 200_000),
        ("claude-4.7-opus", "claude-opus-4-7", 1_000_000),
        ("claude-sonnet-4-0", "claude-sonnet-4", 200_000),
        ("gpt-audio", "gpt-4o", 128_000),
        ("computer-use-preview", "gpt-4o", 8192),
    ],
)
def test_a_name_as_a_service_spells_it(name, model, window):
    tok, plain = omnitok.from_pretrained(name), omnitok.from_pretrained(model)
    assert (tok.context_window, tok.exact) == (window, plain.exact)
    assert tok._backend.fingerprint == plain._backend.fingerprint


@pytest.mark.parametrize(
    ("name", "encoding", "exact"),
    [
        ("claude-3-opus-latest", "claude_3", False),
        ("claude-sonnet-4-20250514", "claude_3", False),
        ("claude-opus-4-6", "claude_3", False),
        ("claude-opus-4-7-20260416", "claude_4_7", False),
        ("claude-opus-4-8", "claude_4_8", False),
        ("claude-mythos-preview", "claude_4_8", False),
        ("gemini-2.5-pro", "gemma3", True),
        ("gemini-3-flash-preview", "gemma3", True),
        ("gemini-1.5-pro", "gemma3", False),
        ("gemini-2.5-flash-image", "gemma3", False),
        ("gemini-3.5-flash", "gemma3", False),
    ],
)
def test_claude_and_gemini_need_no_option(name, encoding, exact):
    for estimate in (False, True):
        tok = omnitok.from_pretrained(name, estimate=estimate)
        assert (tok._backend.info.encoding, tok.exact) == (encoding, exact)


@pytest.mark.parametrize(
    ("name", "relative", "error"),
    [
        ("gpt-6-sol", "gpt-5.6", omnitok.ModelNotFoundError),
        ("openai/gpt-6.1-terra", "gpt-5.6", omnitok.ModelNotFoundError),
        ("claude-opus-4-10", "claude-opus-5", omnitok.UnsupportedError),
        ("us.anthropic.claude-saga-9-v1:0", "claude-opus-5", omnitok.UnsupportedError),
        ("claude-2.1", "claude-3-opus", omnitok.UnsupportedError),
        ("gemini-9-pro", "gemini-2.5-pro", omnitok.UnsupportedError),
    ],
)
def test_a_name_that_is_newer_than_the_catalog_is_an_estimate(name, relative, error):
    with pytest.raises(error, match="newer than it; set the estimate option"):
        omnitok.from_pretrained(name)
    tok = omnitok.from_pretrained(name, estimate=True)
    assert (tok.exact, tok.context_window) == (False, None)
    assert tok.encode(PROBE, parse_special=True).tokens == ids(relative)


@pytest.mark.parametrize("name", ["claude-sonnet-4-5", "google/gemini-2.5-pro"])
def test_the_fallbacks_have_only_a_stand_in_for_claude_and_gemini(name):
    with pytest.raises(omnitok.UnsupportedError, match="estimate"):
        omnitok.from_pretrained(name, backend="tiktoken")
    assert not omnitok.from_pretrained(name, backend="tiktoken", estimate=True).exact
    assert ids(name, backend="tiktoken", estimate=True) == ids("o200k_base")
    assert omnitok.from_pretrained("gpt-4o", estimate=True).exact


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


@pytest.mark.parametrize(
    ("name", "context", "output"),
    [
        ("gpt-5", 400_000, 128_000),
        ("gpt-5.1-codex", 400_000, 128_000),
        ("gpt-5.4", 1_050_000, 128_000),
        ("gpt-5.5-pro", 1_050_000, 128_000),
    ],
)
def test_a_window_leaves_out_what_is_set_aside_for_output(name, context, output):
    assert omnitok.from_pretrained(name).context_window == context - output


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
