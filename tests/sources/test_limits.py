"""A server that sends too much, or too little, is soon refused, at little cost."""

import time

import pytest

from devkit import models
from tests.sources.loads import leftovers, start_load
from tests.sources.stores import REPO, Answer

#: Less memory than an endless file takes before it is refused, and a few seconds of the processor.
CAPS = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (120 << 20, 120 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
"""
FILE, LISTING = "tokenizer.json", "/revision/main"


def refusal(name=REPO):
    with start_load(name, CAPS) as process:
        return process.communicate()[1].splitlines()[-1]


def pour(out, _):
    while True:
        out.write(bytes(1 << 20))


def drip(out, _):
    while True:
        out.write(b" ")
        time.sleep(0.01)


def claims_a_terabyte(_):
    return Answer(headers={"Content-Length": 1 << 40})


def never_ends(_):
    return Answer(headers={"Content-Length": None}, send=pour)


@pytest.mark.parametrize("fault", [claims_a_terabyte, never_ends])
@pytest.mark.parametrize(("path", "limit"), [(FILE, "128 MiB"), (LISTING, "32 MiB")])
def test_too_many_bytes(server, cache, path, limit, fault):
    server.on(path, fault)
    message = refusal()
    assert "LimitError" in message and limit in message
    assert leftovers(cache) == []


def test_a_header_that_is_too_long(server):
    server.on(FILE, lambda answer: answer.headers.update(Padding="x" * (1 << 20)))
    assert "header is too big" in refusal()


def test_endless_redirects(server):
    server.on(FILE, lambda _: Answer(302, headers={"Location": f"x/{FILE}"}))
    assert "redirects more than 10 times" in refusal()
    assert len(server.asked_for(FILE)) == 11


def test_a_file_that_comes_a_byte_to_a_range(server):
    header = models.gguf("qwen2").read_bytes()

    def one_byte(answer):
        answer.body = answer.body[:1]

    server.publish({"model.gguf": header[:100_000]})
    server.on(".gguf", one_byte)
    assert "more than 256 parts" in refusal(f"{server.url}/files/model.gguf")


@pytest.mark.slow
def test_a_server_that_never_answers(server, monkeypatch):
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1")
    server.on("", lambda _: server.closing.wait() and None)
    message = refusal()
    assert "timeout" in message and "HF_HUB_ETAG_TIMEOUT" in message


@pytest.mark.slow
@pytest.mark.parametrize(("path", "drips"), [(FILE, False), (FILE, True), (LISTING, True)])
def test_a_server_that_stalls_or_drips(server, cache, path, drips, monkeypatch):
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
    send = drip if drips else lambda *_: server.closing.wait()
    server.on(path, lambda _: Answer(headers={"Content-Length": 1 << 20}, send=send))
    message = refusal()
    assert "less than 1 KiB came in 1s" in message and "HF_HUB_DOWNLOAD_TIMEOUT" in message
    assert leftovers(cache) == []
