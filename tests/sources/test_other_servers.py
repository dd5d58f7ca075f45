"""URLs and ModelScope."""

import pytest

import omnitok
from devkit import models
from tests.sources.loads import ids
from tests.sources.stores import REPO, Answer, Server, expected, tokenizer_files

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 9\n" % (b"0" * 64)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["URL/files/tokenizer.json", f"modelscope:{REPO}"])
def test_cached_until_refreshed(server, name):
    name = name.replace("URL", server.url)
    assert ids(name) == expected()
    server.publish({"tokenizer.json": tokenizer_files(models.GPT2)["tokenizer.json"]})
    server.requests.clear()
    assert ids(name) == expected()
    assert server.requests == []
    assert ids(name, refresh=True) == expected(models.GPT2)
    server.requests.clear()
    assert ids(name) == expected(models.GPT2)
    assert server.requests == []


def test_a_url_brings_the_configuration_beside_it(server):
    vocab = omnitok.from_pretrained(f"{server.url}/files/tokenizer.json").vocab
    assert vocab.token(vocab.eos_id) == "<|im_end|>"


@pytest.mark.parametrize(
    "absent", [Answer(403), Answer(200, b"<html>", {"Content-Type": "text/html"})]
)
def test_a_url_with_nothing_beside_it(server, absent):
    server.publish({"my vocabulary": tokenizer_files()["tokenizer.json"]})
    server.on(".json", lambda _: absent)
    assert ids(f"{server.url}/files/my%20vocabulary?signature=1") == expected()


@pytest.mark.parametrize(
    ("junk", "message"), [(b"<!DOCTYPE html><html></html>", "HTML"), (LFS_POINTER, "LFS")]
)
def test_junk_at_a_url_is_named_and_not_kept(server, junk, message):
    url = f"{server.url}/files/tokenizer.json"
    server.publish({"tokenizer.json": junk})
    with pytest.raises(omnitok.FormatError, match=message):
        ids(url)
    server.publish(tokenizer_files())
    assert ids(url) == expected()


@pytest.mark.parametrize("answer", [Answer(404), Answer(403), Answer(body=b"junk")])
def test_the_secrets_of_a_url_are_in_no_message(server, answer):
    server.on("", lambda _: answer)
    with pytest.raises(omnitok.Error) as error:
        ids(server.url.replace("//", "//me:secret@") + "/tokenizer.json?key=secret")
    assert "secret" not in str(error.value)


@pytest.mark.slow
def test_a_url_gets_the_token_only_if_it_is_on_the_hub(server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    with Server() as other:
        other.publish(tokenizer_files())
        for host, header in [(server, "Bearer hf_secret"), (other, None)]:
            assert ids(f"{host.url}/files/tokenizer.json") == expected()
            assert {request.headers["Authorization"] for request in host.requests} == {header}


@pytest.mark.parametrize("url", ["http://", "https:tokenizer.json", "http://[/x"])
def test_a_malformed_url(url):
    with pytest.raises(ValueError, match="not a valid URL"):
        ids(url)


def test_modelscope_has_its_own_token_revision_and_cache(server, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    monkeypatch.setenv("MODELSCOPE_API_TOKEN", "ms_secret")
    monkeypatch.setenv("MODELSCOPE_CACHE", str(tmp_path / "scope"))
    server.publish(tokenizer_files(models.GPT2), "v1&2")
    assert ids(f"modelscope:{REPO}", revision="v1&2") == expected(models.GPT2)
    sent = {(r.headers["Authorization"], r.headers["Cookie"]) for r in server.requests}
    assert sent == {("Bearer ms_secret", "m_session_id=ms_secret")}
    assert list((tmp_path / "scope").rglob("tokenizer.json"))


def test_modelscope_files_are_checked_against_the_listing(server):
    server.on("FilePath=tokenizer.json", lambda answer: Answer(body=answer.body + b" "))
    with pytest.raises(omnitok.DownloadError, match="promised hash"):
        ids(f"modelscope:{REPO}")


def test_an_unknown_or_private_repository_of_modelscope(server):
    with pytest.raises(omnitok.ModelNotFoundError, match="ModelScope has no repository"):
        ids("modelscope:owner/other")
    server.on("", lambda _: Answer(403))
    with pytest.raises(omnitok.DownloadError, match="MODELSCOPE_API_TOKEN"):
        ids(f"modelscope:{REPO}")
