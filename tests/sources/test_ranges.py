"""Of a remote GGUF file, only the header is fetched."""

import huggingface_hub
import pytest

import omnitok
from devkit import models
from tests.sources.loads import ids
from tests.sources.stores import REPO, Answer

FILE = "Q4_K_M/model-Q4_K_M-00001-of-00002.gguf"
NAME = f"{REPO}:q4_k_m"


@pytest.fixture
def header(server):
    header = models.gguf("qwen2").read_bytes()
    server.publish({FILE: header + bytes(20 << 20), "model-Q8_0.gguf": b"another"})
    return header


def loads_right(name):
    text, right_ids = models.gguf_cases("qwen2")[-1]
    return ids(name, text) == right_ids


@pytest.mark.slow
@pytest.mark.parametrize("name", [NAME, f"modelscope:{NAME}", f"URL/files/{FILE}"])
def test_only_the_header_is_fetched_and_only_once(server, header, name):
    name = name.replace("URL", server.url)
    assert loads_right(name)
    assert len(header) < server.bytes_sent < len(header) + (3 << 20)
    server.requests.clear()
    assert loads_right(name)
    assert server.requests == []


@pytest.mark.slow
def test_a_header_never_poses_as_the_whole_file(server, header, cache):
    assert loads_right(NAME)
    assert huggingface_hub.try_to_load_from_cache(REPO, FILE, cache.parent) is None
    assert huggingface_hub.scan_cache_dir(cache.parent).warnings == []
    assert list(cache.glob("blobs/*")) == []


@pytest.mark.slow
def test_a_whole_file_from_huggingface_hub_is_used(server, header, cache, monkeypatch):
    huggingface_hub.hf_hub_download(
        REPO, FILE, cache_dir=cache.parent, endpoint=server.url, token=False
    )
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert loads_right(NAME)


@pytest.mark.slow
def test_a_server_that_ignores_ranges_is_left_after_the_header(server, header, cache):
    server.on(".gguf", lambda _: Answer(body=header + bytes(20 << 20)))
    assert loads_right(NAME)
    assert next(cache.rglob("*.gguf")).stat().st_size < len(header) + (1 << 20)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda answer: answer.headers.update(ETag='"new"'), "changed"),
        (lambda answer: answer.headers.update({"Content-Range": "bytes 0-9/10"}), "wrong range"),
        (lambda answer: setattr(answer, "send", lambda out, body: None), "broke off"),
    ],
)
def test_a_bad_second_range(server, header, change, message):
    server.on(".gguf", lambda answer: len(server.asked_for(".gguf")) == 2 and change(answer))
    with pytest.raises(omnitok.DownloadError, match=message):
        ids(NAME)
    assert loads_right(NAME)


def test_a_file_that_ends_inside_its_header(server, header):
    server.publish({FILE: header[: 3 << 20]})
    with pytest.raises(omnitok.FormatError):
        ids(NAME)


def test_an_unknown_quantization_lists_the_others(server, header):
    with pytest.raises(omnitok.ModelNotFoundError, match=r"Q2_K.*model-Q8_0\.gguf"):
        ids(f"{REPO}:Q2_K")
