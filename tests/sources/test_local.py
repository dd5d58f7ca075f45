"""Paths, the order in which a name is tried, and Ollama's store."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

import omnitok
from devkit import models
from tests.chat.chats import said
from tests.sources.loads import AS_A_USER, ids, start_load
from tests.sources.stores import REPO, expected


@pytest.fixture(autouse=True)
def at_home(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_the_catalog_comes_before_a_path_and_a_path_before_the_hub(server):
    shutil.copytree(models.hub(models.SMOLLM2), "gpt2")
    shutil.copytree(models.hub(models.GPT2), REPO)
    assert ids("gpt2") == ids(REPO) == expected(models.GPT2)
    for name in ["./gpt2", Path("gpt2"), "~/gpt2/", Path("~/gpt2"), "gpt2/tokenizer.json"]:
        assert ids(name) == expected(), name
    assert server.requests == []
    assert ids(f"hf:{REPO}") == expected()


@pytest.mark.parametrize(
    "name", ["./model", "../x", "~/x", "/no/x", "a/b/c", "a/", "x.gguf", "a/b.json", Path(REPO)]
)
def test_a_missing_path_is_not_asked_of_the_hub(server, name):
    with pytest.raises(omnitok.ModelNotFoundError, match="no file or folder"):
        ids(name)
    assert server.requests == []


def test_a_pipe_is_refused_without_waiting():
    os.mkfifo("tokenizer.json")
    with pytest.raises(ValueError, match="regular file"):
        ids("tokenizer.json")


@pytest.mark.parametrize("locked", [".", "tokenizer.json"])
def test_what_cannot_be_read_is_named(public, locked):
    shutil.copy(models.hub(models.GPT2) / "tokenizer.json", public)
    (public / locked).chmod(0)
    assert "check its permissions" in start_load(public, AS_A_USER).communicate()[1]


def pull(root, manifest, vocabulary="llama-bpe", **layer):
    """Lay out a real vocabulary as `ollama pull` would."""
    gguf = models.gguf(vocabulary).read_bytes()
    digest = hashlib.sha256(gguf).hexdigest()
    model = {"mediaType": "application/vnd.ollama.image.model", "digest": f"sha256:{digest}"}
    licence = {"mediaType": "application/vnd.ollama.image.license", "digest": f"sha256:{'0' * 64}"}
    text = json.dumps({"schemaVersion": 2, "layers": [licence, model | layer]})
    for path, data in [(f"blobs/sha256-{digest}", gguf), (f"manifests/{manifest}", text.encode())]:
        Path(root, path).parent.mkdir(parents=True, exist_ok=True)
        Path(root, path).write_bytes(data)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "manifest"),
    [
        ("llama3.2", "registry.ollama.ai/library/llama3.2/latest"),
        ("Llama3.2:1B", "registry.ollama.ai/library/llama3.2/1b"),
        ("me/tuned", "registry.ollama.ai/me/tuned/latest"),
        ("hf.co/owner/model:Q4_K_M", "hf.co/owner/model/Q4_K_M"),
    ],
)
def test_ollama(name, manifest):
    pull(".ollama/models", manifest)
    text, right_ids = models.gguf_cases("llama-bpe")[-1]
    assert ids(f"ollama:{name}", text) == right_ids


@pytest.mark.slow
@pytest.mark.parametrize("form", ["manifest", "list of digests", "list of manifests"])
def test_ollamas_newer_layout(form):
    root = Path(".ollama/models")
    pull(root, "old")
    manifest = json.loads((root / "manifests/old").read_text())
    digest = "2" * 64
    (root / "manifests/old").rename(root / f"blobs/sha256-{digest}")
    not_pulled = {"digest": f"sha256:{'3' * 64}", "runner": "mlx"}
    listed = manifest if form == "list of manifests" else {"digest": f"sha256:{digest}"}
    path = root / "manifests-v2/ollama.com/library/m/latest"
    path.parent.mkdir(parents=True)
    content = manifest if form == "manifest" else {"manifests": [not_pulled, listed]}
    path.write_text(json.dumps(content))
    text, right_ids = models.gguf_cases("llama-bpe")[-1]
    assert ids("ollama:m", text) == ids("ollama:registry.ollama.ai/library/m", text) == right_ids


def add_layers(manifest, config=None, **layers):
    """Give a pulled model more layers, as `ollama create` would."""

    def stored(content):
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        digest = hashlib.sha256(data).hexdigest()
        Path(f".ollama/models/blobs/sha256-{digest}").write_bytes(data)
        return {"digest": f"sha256:{digest}"}

    path = Path(".ollama/models/manifests", manifest)
    whole = json.loads(path.read_text()) | {"config": stored(config or {})}
    for kind, content in layers.items():
        whole["layers"].append(
            {"mediaType": f"application/vnd.ollama.image.{kind}", **stored(content)}
        )
    path.write_text(json.dumps(whole))


@pytest.mark.slow
def test_ollamas_parameters_set_the_window_and_no_layer_may_be_missing():
    windows = {}
    for tag, params in {
        "small": {"num_ctx": 4096},
        "huge": {"num_ctx": 10**9},
        "plain": {},
    }.items():
        pull(".ollama/models", manifest := f"registry.ollama.ai/library/layers/{tag}")
        add_layers(manifest, params=params)
        windows[tag] = omnitok.from_pretrained(f"ollama:layers:{tag}").context_window
    assert windows == {"small": 4096, "huge": 8192, "plain": 8192}
    Path(f".ollama/models/blobs/sha256-{hashlib.sha256(b'{}').hexdigest()}").unlink()
    with pytest.raises(omnitok.FormatError, match="missing"):
        ids("ollama:layers:plain")


@pytest.mark.slow
def test_ollamas_system_prompt_and_messages_are_counted_and_its_template_is_an_estimate():
    system, earlier = said("system", "Answer in rhyme. " * 100), said("user", "What is a tide?")
    asked, own = said("user", "And a neap tide?"), said("system", "Be brief.")

    def count(tag, *messages, **layers):
        pull(".ollama/models", manifest := f"registry.ollama.ai/library/chat/{tag}", "qwen2")
        add_layers(manifest, **layers)
        found = omnitok.from_pretrained(f"ollama:chat:{tag}").count_request({"messages": messages})
        return found.total, found.exact

    layers = {"system": system["content"], "messages": [earlier]}
    assert count("layers", asked, **layers) == count("plain", system, earlier, asked)
    assert count("layers", own, asked, **layers)[0] < count("plain", system, asked)[0]
    total, exact = count("plain", asked)
    assert exact
    assert count("template", asked, template="{{ .Prompt }}") == (total, False)
    assert count("renderer", asked, config={"renderer": "phi"}) == (total, False)


@pytest.mark.parametrize(
    ("name", "layer", "error", "message"),
    [
        ("other", {}, omnitok.ModelNotFoundError, "ollama pull"),
        ("../manifests/m:x", {}, omnitok.ModelNotFoundError, "ollama pull"),
        ("m:../m/latest", {}, omnitok.ModelNotFoundError, "ollama pull"),
        ("m", {"digest": "sha256:../../x"}, omnitok.FormatError, "not a SHA-256"),
        ("m", {"digest": f"sha256:{'1' * 64}"}, omnitok.FormatError, "missing"),
        ("m", {"digest": None}, omnitok.FormatError, "damaged"),
        (
            "m",
            {"mediaType": "application/vnd.ollama.image.tensor"},
            omnitok.UnsupportedError,
            "GGUF",
        ),
    ],
)
def test_what_ollama_cannot_give(name, layer, error, message, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", "store")
    pull("store", "registry.ollama.ai/library/m/latest", **layer)
    with pytest.raises(error, match=message):
        ids(f"ollama:{name}")
