"""The Hub: its names, its cache and its variables."""

import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import sys
import time

import huggingface_hub
import pytest

import omnitok
from devkit import models
from tests.sources.loads import ids
from tests.sources.stores import REPO, Answer, Server, expected, tokenizer_files


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "repo"),
    [
        (models.SMOLLM2, models.SMOLLM2),
        ("hf:gpt2", models.GPT2),
        ("bert-base-uncased", models.BERT),
    ],
)
def test_the_real_hub_by_name_and_then_offline(name, repo, tmp_path, monkeypatch):
    right_ids = expected(repo)
    assert ids(name, download_dir=tmp_path) == right_ids
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert ids(name, download_dir=tmp_path) == right_ids


def test_huggingface_hub_finds_our_downloads(tmp_path):
    ids(models.GPT2, download_dir=tmp_path / "ours")
    wanted = {"repo_id": models.GPT2, "filename": "tokenizer.json"}
    ours = huggingface_hub.hf_hub_download(
        **wanted, cache_dir=tmp_path / "ours", local_files_only=True
    )
    theirs = huggingface_hub.hf_hub_download(**wanted, cache_dir=tmp_path / "theirs")
    assert ours.replace("/ours/", "/theirs/") == theirs
    ours, theirs = tmp_path / ours, tmp_path / theirs
    assert (ours.readlink(), ours.stat().st_mode) == (theirs.readlink(), theirs.stat().st_mode)
    scan = huggingface_hub.scan_cache_dir(tmp_path / "ours")
    assert ([repo.repo_id for repo in scan.repos], scan.warnings) == ([models.GPT2], [])


def test_we_find_the_snapshots_of_huggingface_hub_without_a_request(tmp_path, monkeypatch):
    right_ids = expected(models.GPT2)
    huggingface_hub.snapshot_download(models.GPT2, allow_patterns="*.json", cache_dir=tmp_path)
    with Server() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        assert ids(models.GPT2, download_dir=tmp_path) == right_ids
        assert server.requests == []


def test_part_of_a_snapshot_is_enough_offline(tmp_path, monkeypatch):
    right_ids = expected(models.GPT2)
    huggingface_hub.snapshot_download(
        models.GPT2, allow_patterns="tokenizer.json", cache_dir=tmp_path
    )
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert ids(models.GPT2, download_dir=tmp_path) == right_ids


def test_we_find_single_downloads_of_huggingface_hub(server, cache, monkeypatch):
    huggingface_hub.hf_hub_download(
        REPO, "tokenizer.json", cache_dir=cache.parent, endpoint=server.url, token=False
    )
    server.requests.clear()
    monkeypatch.setenv("TRANSFORMERS_OFFLINE", "Yes")
    assert ids(REPO) == expected()
    assert server.requests == []
    monkeypatch.delenv("TRANSFORMERS_OFFLINE")
    assert ids(REPO) == expected()
    assert server.asked_for("tokenizer_config.json") and not server.asked_for("tokenizer.json")


@pytest.fixture
def t5():
    """This comes before `server`, while the real Hub is still in reach."""
    names = ["spiece.model", "tokenizer.json", "config.json", "tokenizer_config.json"]
    return {name: (models.hub(models.T5) / name).read_bytes() for name in names}


@pytest.mark.parametrize("has_tree", [False, True])
def test_a_vocabulary_without_its_configuration_is_not_enough_offline(
    t5, server, cache, has_tree, monkeypatch
):
    commit = server.publish(t5)
    options = {"cache_dir": cache.parent, "endpoint": server.url, "token": False}
    huggingface_hub.hf_hub_download(REPO, "spiece.model", **options)
    if has_tree:
        (cache / "trees").mkdir(exist_ok=True)
        (cache / f"trees/{commit}.json").write_text(json.dumps({"files": dict.fromkeys(t5, 0)}))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(omnitok.DownloadError, match=r"only some.*tokenizer\.json.*HF_HUB_OFFLINE"):
        ids(REPO)
    monkeypatch.delenv("HF_HUB_OFFLINE")
    assert ids(REPO, "<extra_id_0>") == [32099]


def test_files_that_are_known_to_be_absent_are_not_missed(t5, server, cache, monkeypatch):
    del t5["tokenizer.json"]
    server.publish(t5)
    options = {"cache_dir": cache.parent, "endpoint": server.url, "token": False}
    for file in [*t5, "tokenizer.json", "special_tokens_map.json", "added_tokens.json"]:
        with contextlib.suppress(huggingface_hub.errors.EntryNotFoundError):
            huggingface_hub.hf_hub_download(REPO, file, **options)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert ids(REPO, "<extra_id_0>") == [32099]


@pytest.mark.slow
def test_a_fallback_backend_completes_a_partial_cache_once(server, cache):
    options = {"cache_dir": cache.parent, "endpoint": server.url, "token": False}
    huggingface_hub.hf_hub_download(REPO, "tokenizer.json", **options)
    load = f"print(omnitok.from_pretrained({REPO!r}, backend='python').context_window)"

    def window(**variables):
        """`huggingface_hub` reads its variables on import, so each load has its own process."""
        command = [sys.executable, "-c", f"import omnitok; {load}"]
        return subprocess.check_output(command, env=os.environ | variables, text=True).strip()

    assert window(HF_HUB_OFFLINE="1") == "None"
    assert window() == "8192"
    server.requests.clear()
    assert (window(), server.requests) == ("8192", [])


def without_listing(server):
    server.tamper = lambda request, answer: Answer(404) if "/api/" in request.path else answer


def without_listing_or_headers(server):
    without_listing(server)
    server.on("", lambda answer: answer.headers.update({"ETag": None, "X-Repo-Commit": None}))


@pytest.mark.slow
@pytest.mark.parametrize("mirror", [Server.mend, without_listing, without_listing_or_headers])
def test_a_cached_model_makes_no_request_until_it_is_refreshed(server, mirror, monkeypatch):
    mirror(server)
    assert ids(REPO) == expected()
    server.publish(tokenizer_files(models.GPT2))
    server.requests.clear()
    assert ids(REPO) == expected()
    assert server.requests == []
    assert ids(REPO, refresh=True) == ids(REPO) == expected(models.GPT2)
    server.publish(tokenizer_files())
    monkeypatch.setenv("OMNITOK_REFRESH", "1")
    assert ids(REPO) == expected()
    with pytest.raises(omnitok.ModelNotFoundError, match="owner/other"):
        ids("owner/other")


def test_a_failed_refresh_loses_nothing(server):
    ids(REPO)
    server.publish({"tokenizer.json": b'{"model": '})
    with pytest.raises(omnitok.FormatError):
        ids(REPO, refresh=True)
    assert ids(REPO) == expected()


@pytest.mark.slow
@pytest.mark.parametrize("part", ["refs", "blobs", "snapshots", ".omnitok"])
def test_any_part_of_the_cache_may_be_deleted(server, cache, part):
    ids(REPO)
    shutil.rmtree(cache / part)
    assert ids(REPO) == expected()


def test_revisions_are_kept_apart(server):
    commit = server.publish(tokenizer_files(models.GPT2), "refs/pr/1")
    assert ids(REPO, revision="refs/pr/1") == expected(models.GPT2)
    assert ids(REPO) == expected()
    server.requests.clear()
    assert ids(REPO, revision=commit) == expected(models.GPT2)
    assert server.requests == []
    with pytest.raises(omnitok.ModelNotFoundError, match='revision "v2"'):
        ids(REPO, revision="v2")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variable", "below"),
    [("HF_HUB_CACHE", "."), ("HF_HOME", "hub"), ("XDG_CACHE_HOME", "huggingface/hub")],
)
def test_variables_move_the_cache(server, variable, below, tmp_path, monkeypatch):
    monkeypatch.setenv(variable, "~/moved")
    ids(REPO)
    assert (tmp_path / "moved" / below / "models--owner--model/refs/main").is_file()


@pytest.mark.parametrize("status", [401, 403, 404, 503])
def test_an_unknown_word_gets_the_nearest_names_whatever_the_hub_says(server, status):
    server.on("", lambda _: Answer(status, headers={"Retry-After": 0}))
    with pytest.raises(omnitok.ModelNotFoundError, match="nearest names are gpt-4o"):
        ids("gpt4o")


def test_offline_with_nothing_cached(server, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "TRUE")
    with pytest.raises(omnitok.DownloadError, match=r"not cached.*HF_HUB_OFFLINE"):
        ids(REPO)
    with pytest.raises(omnitok.ModelNotFoundError, match="nearest names are gpt-4o"):
        ids("gpt4o")
    assert server.requests == [] == list(tmp_path.iterdir())


def test_no_network_and_no_cache(server):
    server.__exit__()
    with pytest.raises(omnitok.DownloadError, match="check the network"):
        ids(REPO)


@pytest.mark.slow
@pytest.mark.parametrize("place", ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "file"])
def test_a_gated_repository_needs_a_token(server, place, tmp_path, monkeypatch):
    def gate(request, answer):
        is_open = "/api/" in request.path or request.headers["Authorization"] == "Bearer hf_secret"
        return answer if is_open else Answer(401, headers={"X-Error-Code": "GatedRepo"})

    server.tamper = gate
    with pytest.raises(omnitok.DownloadError, match=r"gated.*HF_TOKEN"):
        ids(REPO)
    if place == "file":
        (tmp_path / ".cache/huggingface/token").write_bytes(b"\xef\xbb\xbfhf_secret\r\n")
    else:
        monkeypatch.setenv(place, "hf_secret")
    assert ids(REPO) == expected()


@pytest.mark.parametrize("token", ["hf_secret", "hf_secret\nmore"])
def test_the_token_is_in_no_message(server, token, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", token)
    server.on("", lambda _: Answer(401, b"Invalid token hf_secret"))
    with pytest.raises(omnitok.Error, match="token") as error:
        ids(REPO)
    assert "secret" not in str(error.value)


def test_an_expired_token_still_gets_a_public_model(server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    server.tamper = lambda request, ok: Answer(401) if request.headers["Authorization"] else ok
    assert ids(REPO) == expected()
    server.on("", lambda _: Answer(401))
    with pytest.raises(omnitok.DownloadError, match="token may have expired"):
        ids("owner/private")


@pytest.mark.slow
def test_a_short_rate_limit_is_waited_for_and_a_long_one_is_named(server):
    limits = [Answer(429, headers={"RateLimit": f'"api";r=0;t={t}'}) for t in (1, 280)]
    server.tamper = lambda request, answer: limits.pop() if limits else answer
    with pytest.raises(omnitok.DownloadError, match="try again in 280 seconds"):
        ids(REPO)
    start = time.monotonic()
    assert ids(REPO) == expected()
    assert time.monotonic() - start >= 1


def test_named_templates_are_downloaded_and_an_older_cache_does_without(server, cache):
    server.publish(tokenizer_files() | {"additional_chat_templates/rag.jinja": b"R"})
    tok = omnitok.from_pretrained(REPO, refresh=True)
    messages = [{"role": "user", "content": "Hi"}]
    assert tok.apply_chat_template(messages, chat_template="rag", tokenize=False) == "R"
    shutil.rmtree(next(cache.glob("snapshots/*/additional_chat_templates")))
    server.requests.clear()
    assert (ids(REPO), server.requests) == (expected(), [])


def test_the_token_follows_a_move_but_not_a_redirect_to_another_host(server, cache, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    files = tokenizer_files()
    sha256 = hashlib.sha256(files["tokenizer.json"]).hexdigest()
    with Server() as storage:
        storage.publish(files)
        storage.on("", lambda answer: answer.headers.update(ETag=f'"{"0" * 64}"'))
        link = {"Location": f"{storage.url}/files/tokenizer.json", "X-Linked-Etag": f'"{sha256}"'}

        def redirect(request, answer):
            if "old/name" in request.path:
                return Answer(307, headers={"Location": request.path.replace("old/name", REPO)})
            is_large = request.path.endswith("tokenizer.json")
            return Answer(302, headers=answer.headers | link) if is_large else answer

        server.tamper = redirect
        assert ids("old/name") == expected()
    assert {request.headers["Authorization"] for request in server.requests} == {"Bearer hf_secret"}
    assert [request.headers["Authorization"] for request in storage.requests] == [None]
    assert (cache.parent / "models--old--name/blobs" / sha256).is_file()


@pytest.mark.parametrize("name", ["hf:../x", "hf:a/b/c", "hf:a/b?x", "hf:a--b", "modelscope:a/.."])
def test_a_malformed_repository_is_not_asked_for(server, name):
    with pytest.raises(omnitok.ModelNotFoundError, match="owner/repo"):
        ids(name)
    assert server.requests == []


@pytest.mark.parametrize("revision", ["", "..", "../../x", "/x", "a\\b", "a\0"])
def test_a_malformed_revision_is_refused(server, revision):
    with pytest.raises(ValueError, match="not a revision"):
        ids(REPO, revision=revision)


def test_what_a_server_says_never_leads_out_of_the_cache(server, tmp_path):
    up = "../../../../outside"
    siblings = [{"rfilename": name} for name in ["tokenizer.json", f"{up}/m-Q4_0.gguf"]]
    listing = json.dumps({"sha": up, "siblings": siblings}).encode()
    server.on("/revision/main", lambda _: Answer(body=listing))
    server.on(".json", lambda answer: answer.headers.update({"ETag": up, "X-Repo-Commit": up}))
    assert ids(REPO) == expected()
    with pytest.raises(omnitok.ModelNotFoundError, match="no GGUF"):
        ids(f"{REPO}:Q4_0")
    assert list(tmp_path.rglob("outside*")) == []


def test_only_the_tokenizer_is_downloaded(server):
    others = {"model.safetensors": b"weights", "tokenization_model.py": b"raise SystemExit"}
    server.publish(tokenizer_files() | others)
    assert ids(REPO) == expected()
    assert not server.asked_for(tuple(others))
