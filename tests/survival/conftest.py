import json

import pytest

from devkit import models
from tests.sources.conftest import cache, public, server  # noqa: F401
from tests.survival.engines import ENGINES


@pytest.fixture(scope="session", params=[*ENGINES, "hf-engine"])
def model(request, tmp_path_factory):
    """The name of a model for each engine."""
    if request.param in ENGINES:
        return str(ENGINES[request.param]())
    # With this normalizer, BERT is left to the `tokenizers` crate.
    content = json.loads((models.hub(models.BERT) / "tokenizer.json").read_text())
    path = tmp_path_factory.mktemp("hf-engine") / "tokenizer.json"
    path.write_text(json.dumps({**content, "normalizer": {"type": "Lowercase"}}))
    return str(path)


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """The folder of a compiled cache that is not there yet."""
    monkeypatch.setenv("OMNITOK_CACHE_DIR", str(tmp_path / "own"))
    return tmp_path / "own/compiled"
