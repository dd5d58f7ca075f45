"""The remote backend against a real llama-server, on a tiny model with a real vocabulary."""

import contextlib
import http.client
import os
import socket
import subprocess
import time

import numpy as np
import pytest

import omnitok
from devkit import models, texts
from devkit.fixtures import cache_dir, program
from tests.chat import bodies

KEY = "a-key-for-this-test"
WIDTH, FEED_FORWARD = 32, 64


@pytest.fixture(scope="module")
def model():
    path = cache_dir() / "tiny-llama.gguf"
    if not path.exists():
        partial = path.with_suffix(f".{os.getpid()}")
        write_model(partial)
        partial.replace(path)
    return path


def write_model(path):
    """Llama 2's vocabulary, with one block of random weights: the server refuses to have none."""
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(1)
    writer.add_context_length(512)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(FEED_FORWARD)
    writer.add_head_count(2)
    writer.add_rope_dimension_count(16)
    writer.add_layer_norm_rms_eps(1e-5)
    fields = gguf.GGUFReader(models.gguf("llama-spm")).fields
    for name, field in fields.items():
        if name.startswith("tokenizer."):
            writer.add_key_value(name, field.contents(), *field.types)

    shapes = {
        "token_embd": (len(fields["tokenizer.ggml.tokens"].data), WIDTH),
        **{f"blk.0.attn_{name}": (WIDTH, WIDTH) for name in ("q", "k", "v", "output")},
        **{f"blk.0.ffn_{name}": (FEED_FORWARD, WIDTH) for name in ("gate", "up")},
        "blk.0.ffn_down": (WIDTH, FEED_FORWARD),
    }
    rng = np.random.default_rng(0)
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", rng.normal(0, 0.02, shape).astype(np.float16))
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextlib.contextmanager
def running(model, *options):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [program("llama-server", "llama.cpp=9222=cpu*"), "--model", model, "--offline"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + 120
            while not is_healthy(port):
                assert server.poll() is None and time.monotonic() < deadline, "it did not start"
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def is_healthy(port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    with contextlib.closing(connection), contextlib.suppress(OSError):
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


@pytest.fixture(scope="module")
def open_url(model):
    with running(model) as url:
        yield url


@pytest.fixture(scope="module")
def keyed_url(model):
    with running(model, "--api-key", KEY) as url:
        yield url


@pytest.mark.parametrize("add_special_tokens", [False, True])
@pytest.mark.parametrize("parse_special", [False, True])
def test_its_ids_are_ours_for_the_same_gguf(model, open_url, parse_special, add_special_tokens):
    theirs, ours = omnitok.from_pretrained("", base_url=open_url), omnitok.from_pretrained(model)
    options = {"parse_special": parse_special, "add_special_tokens": add_special_tokens}
    for text in ["", "a</s>b <s> c", *texts.short_hard_texts(), *texts.random_texts(100)]:
        assert theirs.encode(text, **options) == ours.encode(text, **options), ascii(text)


def test_it_is_detected_and_decodes(open_url, monkeypatch):
    tok = omnitok.from_pretrained("tiny", base_url=open_url)
    assert (tok.engine, tok.decode([15043, 3186]).strip()) == ("llama.cpp", "Hello world")
    monkeypatch.setenv("OPENAI_API_BASE", f"{open_url}/v1")
    assert omnitok.tokenize("Hello world", api_key="unneeded") == [15043, 3186]


def test_a_key_is_needed_where_it_is_set(keyed_url):
    for wrong in ("", "another"):
        with pytest.raises(omnitok.RemoteError, match="refused the request") as caught:
            omnitok.from_pretrained("tiny", base_url=keyed_url, api_key=wrong)
        assert caught.value.status == 401
    tok = omnitok.from_pretrained("tiny", base_url=keyed_url, api_key=KEY)
    assert tok.encode("Hello world").tokens == [15043, 3186]


def test_its_anthropic_route_counts_a_text_and_its_framing(keyed_url):
    tok = omnitok.from_pretrained("tiny", base_url=keyed_url, server="anthropic", api_key=KEY)
    assert tok.count("Hello") > 1
    assert tok.count("Hello" + " world" * 10) == tok.count("Hello") + 10
    with pytest.raises(omnitok.RemoteError, match="HTTP 401"):
        omnitok.from_pretrained("tiny", base_url=keyed_url, server="anthropic").count("Hello")


@pytest.mark.parametrize("server", ["llama.cpp", "anthropic"])
def test_it_counts_a_request_as_we_do_with_the_same_template(model, server):
    template = models.chat_templates() / "Qwen-Qwen3-0.6B.jinja"
    ours = omnitok.from_pretrained(model)
    expected = ours.count_messages(**bodies.chat(), chat_template=template.read_text())
    with running(model, "--jinja", "--chat-template-file", template) as url:
        theirs = omnitok.from_pretrained("tiny", base_url=url, server=server)
        for body in (bodies.chat(), bodies.responses(), bodies.anthropic()):
            # The server adds the BOS that this vocabulary asks for, and Qwen's template lacks.
            assert theirs.count_request(body).total == expected + 1
