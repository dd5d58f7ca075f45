"""Documents whose text has few safe cuts. Their counts must follow edits all the same."""

import random

import pytest

import omnitok
from devkit import models

MODELS = {
    "o200k": lambda: "gpt-4o",
    "gpt-2": lambda: "gpt2",
    "llama 3": lambda: models.llama(3),
    "llama 2": lambda: models.gguf("llama-spm"),
    "bert": lambda: models.hub(models.BERT),
    "gemma": lambda: "gemini-2.5-pro",
}
UNITS = {
    "digits": [*"0123456789"],
    "dashed lines": ["-" * 30 + "\n", "=" * 9 + "\r\n", "/\n", "\n"],
    "Han prose": [
        *"的一是不了人我在有他这中大来上国个到说们，。",
        "\U00020000",
        "\u0301",
        "中国",
        "我们",
    ],
    "CSV": ["12", "3.5", ",", ",", "name", '"é"', "\n"],
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", UNITS)
@pytest.mark.parametrize("model", MODELS)
def test_the_count_is_that_of_a_fresh_encode(model, kind):
    tok, units, rng = omnitok.from_pretrained(MODELS[model]()), UNITS[kind], random.Random(0)
    text = "".join(rng.choices(units, k=6000))[:9000]
    document = tok.document(text)
    for step in range(60):
        start = rng.randrange(len(text))
        end = min(len(text), start + rng.choice([0, 0, 1, 2, 50]))
        strangers = [" ", "x", "²", "<|endoftext|>", "▁"] if step > 40 else []
        new = "".join(rng.choices(units + strangers, k=rng.randrange(4)))
        text = text[:start] + new + text[end:]
        document.replace(start, end, new)
        assert (document.num_tokens, document.num_chars) == (tok.count(text), len(text))
        assert document.count(start // 2, start) == tok.count(text[start // 2 : start])
    assert document.token_span(document.num_tokens - 1) == tok.offsets(text)[-1]
