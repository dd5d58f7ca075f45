"""Which name leads to which encoding."""

import pytest
import tiktoken.model

import omnitok
from tests.sources.stores import Server

# No two encodings agree on this.
PROBE = "naïve      text<|endoftext|><|fim_prefix|><|start|>"


@pytest.fixture(autouse=True)
def empty_hub(monkeypatch):
    with Server() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield


def ids(name, **options):
    return omnitok.from_pretrained(name, **options).encode(PROBE).tokens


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


@pytest.mark.parametrize("name", ["claude-sonnet-4-5", "google/gemini-2.5-pro"])
def test_an_unpublished_tokenizer_loads_only_as_an_estimate(name):
    with pytest.raises(omnitok.UnsupportedError, match="estimate"):
        omnitok.from_pretrained(name)
    assert not omnitok.from_pretrained(name, estimate=True).exact
    assert ids(name, estimate=True) == ids("o200k_base")
    assert omnitok.from_pretrained("gpt-4o", estimate=True).exact
