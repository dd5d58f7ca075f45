"""A cache file that has changed never leads to other ids."""

import shutil

import huggingface_hub
import pytest

import omnitok
from devkit import models
from tests.sources.loads import ids
from tests.sources.stores import PROBE, REPO, Answer, expected, tokenizer_files
from tests.survival.engines import run_script


def small_files():
    """A model that loads in no time, with an EOS that only its configuration names."""
    stage = '{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true}'
    model = '{"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2, "c": 3}, "merges": ["a b"]}'
    tokenizer = f'{{"pre_tokenizer": {stage}, "decoder": {stage}, "model": {model}}}'
    return {"tokenizer.json": tokenizer.encode(), "tokenizer_config.json": b'{"eos_token": "c"}'}


def outcome(name):
    omnitok.loading._loaded.clear()
    tok = omnitok.from_pretrained(name)
    return tok.encode("abb").tokens, tok.vocab.eos_id


def overwrite(path, content):
    path.chmod(0o600)
    path.write_bytes(content)


def changed(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


def spoiled(content):
    """Damage of each kind. Some leaves valid JSON that means something else."""
    places = {0, len(content) // 2, len(content) - 1}
    places |= {content.index(word) + 2 for word in (b": 2", b"eos", b"_config") if word in content}
    return [b"", content[:-1], content + b" ", *(changed(content, at) for at in places)]


@pytest.mark.parametrize("name", [REPO, f"modelscope:{REPO}", "URL/files/tokenizer.json"])
def test_damage_to_any_file_of_any_cache_is_mended(server, tmp_path, name):
    name = name.replace("URL", server.url)
    server.publish(small_files())
    assert outcome(name) == ([2, 1], 3)
    files = [path for path in tmp_path.rglob("*") if path.is_file() and not path.is_symlink()]
    contents = {path: content for path in files if (content := path.read_bytes())}
    assert len(contents) >= 5
    for path, content in contents.items():
        for bad in spoiled(content):
            overwrite(path, bad)
            assert outcome(name) == ([2, 1], 3), (path, bad)


def test_a_damaged_download_of_huggingface_hub_is_mended(server, cache):
    where = {"cache_dir": cache.parent, "endpoint": server.url, "token": False}
    path = cache / huggingface_hub.hf_hub_download(REPO, "tokenizer.json", **where)
    overwrite(path, path.read_bytes().replace(b'"count"', b'"cxunt"'))
    assert ids(REPO) == expected()
    assert path.read_bytes() == tokenizer_files()["tokenizer.json"]


def test_a_damaged_header_of_a_gguf_is_fetched_again(server, cache):
    server.publish({"model-Q4_0.gguf": models.gguf("llama-spm").read_bytes() + bytes(5 << 20)})
    text, right_ids = models.gguf_cases("llama-spm")[-1]
    ids(f"{REPO}:Q4_0")
    [head] = cache.rglob("*.gguf")
    for at in (0, 100_000):
        overwrite(head, changed(head.read_bytes(), at))
        server.requests.clear()
        assert ids(f"{REPO}:Q4_0", text) == right_ids
        assert [bool(request.headers["Range"]) for request in server.requests] == [True]


@pytest.mark.parametrize("is_offline", [True, False])
def test_damage_that_cannot_be_mended_is_named(server, cache, is_offline, monkeypatch):
    server.publish(small_files())
    outcome(REPO)
    [path] = cache.glob("snapshots/*/tokenizer.json")
    overwrite(path, path.read_bytes().replace(b": 2", b": 3"))
    server.on("", lambda _: Answer(503, headers={"Retry-After": 0}))
    monkeypatch.setenv("HF_HUB_OFFLINE", str(is_offline))
    with pytest.raises(omnitok.DownloadError, match=r"damaged.*tokenizer\.json.*(OFFLINE|503)"):
        outcome(REPO)


def test_each_part_of_a_large_entry_is_checked(compiled):
    """The core's own tests try every byte of a small one."""
    model = models.hub(models.BERT)
    ids(model)
    [entry] = compiled.iterdir()
    good = entry.read_bytes()
    for at in range(len(good) - 1, 0, -len(good) // 4):
        overwrite(entry, changed(good, at))
        damaged = entry.stat().st_ino
        assert ids(model) == expected(models.BERT)
        assert entry.stat().st_ino != damaged


def test_an_entry_may_be_replaced_or_deleted_while_it_is_in_use(compiled, tmp_path):
    shutil.copy(models.hub(models.SMOLLM2) / "tokenizer.json", tmp_path)
    ids(tmp_path)
    [entry] = compiled.iterdir()
    assert entry.stat().st_mode & 0o222 == 0, "writing over it would crash its users"
    script = """
import os, shutil, sys, omnitok
folder, other, entry, text = sys.argv[1:]
first, mapped = omnitok.from_pretrained(folder), os.stat(entry).st_ino
shutil.copy(other, folder)
omnitok.from_pretrained(folder)
assert os.stat(entry).st_ino != mapped
second = omnitok.from_pretrained(folder, refresh=True)
shutil.rmtree(os.path.dirname(entry))
print(first.encode(text).tokens, second.encode(text).tokens)
"""
    printed = run_script(script, tmp_path, models.hub(models.GPT2) / "tokenizer.json", entry, PROBE)
    assert printed == f"{expected()} {expected(models.GPT2)}\n"
