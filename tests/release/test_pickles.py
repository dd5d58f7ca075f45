"""What users stored with a release opens, and means what it meant."""

import json
import pickle
import shutil
from pathlib import Path

import pytest

import omnitok
from devkit import models
from tests.release import stored

ROWS = [
    pytest.param(row, id=f"{file.parent.name}-{row['name']}")
    for file in sorted(Path(__file__).parent.glob("*/pickles.jsonl"))
    for row in map(json.loads, file.read_text().splitlines())
]
CACHES = sorted(Path(__file__).parent.glob("*/cache.json"))
#: These gave wrong or estimated ids, and now give those of a fresh load.
CORRECTED = {
    "claude-sonnet-4-5",
    "gemini-2.5-pro",
    "python backend, estimate",
    "fairseq",
    "fairseq by its file",
}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    stored.make_files(path := tmp_path_factory.mktemp("models"))
    return path


@pytest.fixture(scope="module")
def others(folder):
    return stored.others(folder)


@pytest.mark.parametrize("row", [row for row in ROWS if "ids" in row.values[0]])
def test_a_tokenizer_opens_with_its_ids(folder, row):
    tok = stored.loads(row["pickle"], folder)
    expected = row["ids"]
    if row["name"] in CORRECTED:
        expected = omnitok.from_pretrained(tok.name, estimate=True).encode(stored.TEXT).tokens
    assert tok.encode(stored.TEXT).tokens == expected


@pytest.mark.parametrize("row", [row for row in ROWS if "ids" not in row.values[0]])
def test_another_object_opens_whole(folder, others, row):
    opened, fresh = stored.loads(row["pickle"], folder), others[row["name"]]
    if hasattr(fresh, "encode"):
        assert opened.encode(stored.TEXT) == fresh.encode(stored.TEXT)
    elif row["name"] == "FlatLogprobs":
        assert list(opened) == list(fresh)
    elif row["name"] == "Summary":  # It has gained fields since.
        assert vars(opened) and vars(opened).items() <= vars(fresh).items()
    elif row["name"] == "RemoteError":
        assert (opened.args, opened.status) == (fresh.args, fresh.status)
    else:
        assert opened == fresh
    if row["name"] == "RequestCount":
        assert (opened.total, opened.cost()) == (fresh.total, fresh.cost())


@pytest.mark.parametrize("file", CACHES, ids=lambda file: file.parent.name)
def test_a_download_cache_opens_offline(file, tmp_path, monkeypatch):
    for name, entry in json.loads(file.read_text()).items():
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if "link" in entry:
            path.symlink_to(entry["link"])
        else:
            path.write_text(entry["text"])
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    tok = omnitok.from_pretrained(stored.REPO, download_dir=tmp_path)
    assert (tok.encode("abb<|endoftext|>").tokens, tok.context_window) == ([2, 1, 3], 7)


def test_a_new_pickle_has_its_version_and_knows_other_files(tmp_path):
    shutil.copytree(models.hub(models.GPT2), tmp_path / "a")
    shutil.copytree(models.hub(models.ROBERTA), tmp_path / "b")
    tok = omnitok.from_pretrained(tmp_path / "a")
    restore, (name, options, fingerprint, version) = tok.__reduce__()
    assert version == 2
    assert pickle.loads(pickle.dumps(tok)).encode("Hello") == tok.encode("Hello")
    with pytest.raises(omnitok.FormatError, match="not the same tokenizer"):
        restore(str(tmp_path / "b"), options, fingerprint, version)
    with pytest.raises(omnitok.FormatError, match="format 3; upgrade"):
        restore(name, options, fingerprint, 3)
