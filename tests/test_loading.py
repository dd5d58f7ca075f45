"""`from_pretrained` in Python: its arguments, its memo, its pickles and its modes."""

import os
import pickle
import shutil
import sys
from pathlib import Path

import pytest

import omnitok
from devkit import models
from omnitok.loading import modes
from omnitok.reference import Reference

BYTES_MODULE = """
class Bytes:
    @classmethod
    def from_pretrained(cls, name, **options):
        cls.called_with = name, options
        return cls()

    def encode(self, text, *, parse_special, add_special_tokens):
        return list(text.encode())

    def decode_bytes(self, ids, *, skip_special_tokens):
        return bytes(ids)
"""


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(modes, "_registered", {})


def copy_model(repo, folder="model"):
    Path(folder).mkdir(exist_ok=True, parents=True)
    for file in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(models.hub(repo) / file, Path(folder, file))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"use_fast": True}, TypeError, "unexpected keyword argument 'use_fast'"),
        ({"revision": 5}, TypeError, "revision must be str, not int"),
        ({"download_dir": 5}, TypeError, "download_dir must be str or a path"),
        ({"special_tokens": ["<s>"]}, TypeError, "must map text to id"),
        ({"special_tokens": {1: "<s>"}}, TypeError, "must map str to int"),
        ({"special_tokens": {"<s>": -1}}, ValueError, "cannot be a special token"),
        ({"backend": "rust"}, ValueError, "choose from auto, native"),
        ({"mode": "fast"}, ValueError, "choose from auto, hf, slow"),
        ({"mode": "slow", "backend": "native"}, ValueError, "is the python backend"),
    ],
)
def test_a_wrong_option_is_named(options, error, message):
    with pytest.raises(error, match=message):
        omnitok.from_pretrained("gpt-4o", **options)


def test_the_same_request_gives_the_same_object_until_it_is_refreshed():
    tok = omnitok.from_pretrained("o3")
    assert (tok.backend, tok.engine) == ("native", "omnitok")
    assert omnitok.from_pretrained("o3", mode="auto", revision=None, estimate=False) is tok
    fresh = omnitok.from_pretrained("o3", refresh=True)
    assert omnitok.from_pretrained("o3") is fresh is not tok


@pytest.mark.slow
@pytest.mark.parametrize("name", ["model", Path("model/tokenizer.json")])
def test_a_changed_file_is_noticed(name):
    copy_model(models.GPT2)
    first = omnitok.from_pretrained(name)
    assert omnitok.from_pretrained(name) is first
    os.utime("model/tokenizer_config.json", (0, 0))
    assert omnitok.from_pretrained(name) is not first
    copy_model(models.SMOLLM2)
    assert (len(first.vocab), len(omnitok.from_pretrained(name).vocab)) == (50257, 49152)


def test_a_relative_path_follows_the_working_directory_and_its_pickle_does_not(monkeypatch):
    copy_model(models.GPT2)
    copy_model(models.SMOLLM2, "other/model")
    tok = omnitok.from_pretrained("model")
    monkeypatch.chdir("other")
    data = pickle.dumps(tok)
    assert len(data) < 500
    assert (len(pickle.loads(data).vocab), len(omnitok.from_pretrained("model").vocab)) == (
        50257,
        49152,
    )
    copy_model(models.SMOLLM2, "../model")
    with pytest.raises(omnitok.FormatError, match="not the same tokenizer"):
        pickle.loads(data)
    shutil.rmtree("../model")
    with pytest.raises(omnitok.ModelNotFoundError):
        pickle.loads(data)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["native", "python"])
def test_the_catalog_comes_before_a_folder_unless_the_name_is_a_path(backend):
    copy_model(models.SMOLLM2, "gpt2")
    for name, size in (("gpt2", 50257), ("./gpt2", 49152), (Path("gpt2"), 49152)):
        tok = omnitok.from_pretrained(name, backend=backend)
        assert len(tok.vocab) == len(pickle.loads(pickle.dumps(tok)).vocab) == size


def test_a_url_is_shown_without_its_secrets():
    reference = Reference("https://me:secret@example.com/a@b/tokenizer.json?sig=secret", False, {})
    assert reference.shown() == "https://example.com/a@b/tokenizer.json"
    assert Reference("http://example.com/t#token=abc", False, {}).shown() == "http://example.com/t"


def test_the_mode_says_which_files_are_read():
    copy_model(models.GPT2)
    shutil.copyfile(models.mistral("tokenizer.model.v1"), "model/tokenizer.model.v1")
    sizes = {"auto": 32000, "mistral": 32000, "hf": 50257, "slow": 50257, "deepseek_v32": 50257}
    for mode, size in sizes.items():
        tok = omnitok.from_pretrained("model", mode=mode)
        assert (len(tok.vocab), tok.backend) == (size, "python" if mode == "slow" else "native")
    with pytest.raises(omnitok.Error, match=r"tokenizer\.tok\.json"):
        omnitok.from_pretrained("model", mode="grok2")


def test_a_registered_class_is_imported_on_first_use(tmp_path, monkeypatch):
    Path("bytes_mode.py").write_text(BYTES_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    omnitok.register("bytes", "bytes_mode:Bytes")
    assert "bytes_mode" not in sys.modules
    tok = omnitok.from_pretrained("any", mode="bytes", revision="v2")
    assert sys.modules["bytes_mode"].Bytes.called_with == ("any", {"revision": "v2"})
    assert (tok.backend, tok.engine, tok.count("é"), tok.decode([97])) == ("bytes", "Bytes", 2, "a")
    assert pickle.loads(pickle.dumps(tok)) is tok

    class Shouting(sys.modules.pop("bytes_mode").Bytes):
        def encode(self, text, **options):
            return list(text.upper().encode())

    data = pickle.dumps(tok)
    with pytest.warns(UserWarning, match="'bytes' exists already"):
        omnitok.register("bytes", Shouting)
    assert omnitok.from_pretrained("any", mode="bytes", revision="v2").encode("a").tokens == [65]
    with pytest.raises(omnitok.FormatError, match="not the same tokenizer"):
        pickle.loads(data)


def test_a_wrong_registration_is_named():
    for mode, target in (("auto", "a:B"), ("mine", "a.B"), ("mine", "a:")):
        with pytest.raises(ValueError, match=r"cannot be registered|not of the form"):
            omnitok.register(mode, target)
    omnitok.register("absent", "no_such_module:Class")
    with pytest.raises(ImportError, match="'absent' is registered as 'no_such_module:Class'"):
        omnitok.from_pretrained("any", mode="absent")
    omnitok.register("hollow", type("Hollow", (), {"from_pretrained": lambda name: name}))
    with pytest.raises(TypeError, match="needs encode and decode_bytes"):
        omnitok.from_pretrained("any", mode="hollow")
