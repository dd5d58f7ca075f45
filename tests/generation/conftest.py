import pytest

import omnitok
from devkit import models

SOURCES = {
    "openai": lambda: "cl100k_base",
    "byte-level": lambda: models.hub(models.SMOLLM2),
    "sentencepiece": lambda: models.mistral("tokenizer.model.v1"),
}


@pytest.fixture(scope="session", params=SOURCES)
def tok(request):
    """Each kind of vocabulary that models generate with."""
    return omnitok.from_pretrained(SOURCES[request.param]())


@pytest.fixture(scope="session")
def smollm2():
    return omnitok.from_pretrained(models.hub(models.SMOLLM2))
