"""Choosing a backend, and finding a model's files without the extension."""

import subprocess
import sys

import pytest
import tiktoken.model

import omnitok
from devkit import models, stand_ins
from devkit.fixtures import rank_file
from omnitok._fallback import catalog
from omnitok._fallback.files import openai


def without(modules, script):
    """What a script prints, and what it warns of, where these modules are not installed."""
    script = f"import sys; sys.modules.update(dict.fromkeys({modules}))\nimport omnitok\n{script}"
    done = subprocess.run([sys.executable, "-Walways", "-c", script], capture_output=True)
    return done.stdout.decode().split(), done.stderr.decode()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("missing", "chosen"),
    [
        ([], ["native", "native"]),
        (["omnitok._native"], ["tiktoken", "tokenizers"]),
        (["omnitok._native", "tiktoken", "tokenizers", "regex"], ["python", "python"]),
    ],
)
def test_auto_takes_the_best_that_is_installed_and_warns_once(missing, chosen):
    names = ["gpt2", str(models.hub(models.GPT2))]
    script = f"for tok in map(omnitok.from_pretrained, {names}): print(tok.backend, tok.count('a'))"
    printed, warned = without(missing, script)
    assert printed == [chosen[0], "1", chosen[1], "1"]
    assert warned.count("<string>:3: RuntimeWarning") == bool(missing)
    assert ("without its Rust extension" in warned) == bool(missing)


def test_the_drop_in_needs_neither_rust_nor_tiktoken():
    script = (
        "from omnitok.compat import tiktoken; print(*tiktoken.get_encoding('gpt2').encode('a'))"
    )
    assert without(["omnitok._native", "tiktoken"], script) == (["64"], "")


@pytest.mark.parametrize(
    ("module", "arguments", "hint"),
    [
        ("omnitok._native", "'gpt2', backend='native'", "where cargo is on PATH"),
        ("tiktoken", "'gpt2', backend='tiktoken'", "omnitok[tiktoken]"),
        ("huggingface_hub", "'owner/repo', backend='python'", "omnitok[hub]"),
    ],
)
def test_what_is_missing_is_named(module, arguments, hint):
    assert hint in without([module], f"omnitok.from_pretrained({arguments})")[1].splitlines()[-1]


def test_the_environment_forces_what_the_call_leaves_open(monkeypatch):
    assert omnitok.from_pretrained("gpt2").backend == "native"
    monkeypatch.setenv("OMNITOK_BACKEND", "python")
    assert omnitok.from_pretrained("gpt2").backend == "python"
    assert omnitok.from_pretrained("gpt2", backend="native").backend == "native"
    monkeypatch.setenv("OMNITOK_BACKEND", "rust")
    with pytest.raises(ValueError, match="OMNITOK_BACKEND is 'rust'"):
        omnitok.from_pretrained("gpt2")


def test_the_catalog_reads_alike_in_both_languages():
    prefixed = [f"{prefix}x" for prefix in tiktoken.model.MODEL_PREFIX_TO_ENCODING]
    prefixed += ["ft:gpt-4.1-mini-2025-04-14:org::id", "ft:o4-mini-2025-04-16:org::id"]
    for name in [
        *tiktoken.model.MODEL_TO_ENCODING,
        *prefixed,
        "P50K_edit",
        "gpt-audio",
        "gpt-6-sol",
    ]:
        for spelling in (name, f" Azure/{name.upper()}", f"openrouter:openai/{name}"):
            native, entry = (
                omnitok.from_pretrained(spelling, estimate=True),
                catalog.find(spelling),
            )
            assert native._backend.fingerprint.startswith(f"{entry.encoding}:")
            assert native.exact == entry.exact
    assert catalog.find("someone/gpt-4-tuned") is catalog.find("gpt-4-fans/model") is None
    assert catalog.suggestion("gpt4o").startswith("the nearest names are gpt-4o")


def test_a_built_in_model_has_one_fingerprint_on_every_backend():
    toks = [omnitok.from_pretrained("gpt2", backend=b) for b in ("native", "python", "tiktoken")]
    assert len({tok._backend.fingerprint for tok in toks}) == 1


def test_an_estimate_says_so():
    assert not omnitok.from_pretrained("gpt-6-sol", backend="python").exact


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("claude-3", {}, omnitok.UnsupportedError, "native build"),
        ("ollama:llama3.2", {}, omnitok.UnsupportedError, "native backend"),
        ("owner/repo:Q4_K_M", {}, omnitok.UnsupportedError, "native backend"),
        (".", {"mode": "mistral"}, omnitok.UnsupportedError, "native backend"),
        (".", {}, omnitok.UnsupportedError, "of the mode 'mistral'"),
        (".", {"mode": "hf"}, omnitok.UnsupportedError, "no tokenizer.json"),
        ("./absent", {}, omnitok.ModelNotFoundError, "no file or folder"),
        ("gpt 4o", {}, omnitok.ModelNotFoundError, "nearest names are gpt-4o"),
        ("gpt2", {"backend": "tokenizers"}, omnitok.UnsupportedError, "does not read"),
    ],
)
def test_what_a_fallback_cannot_load(tmp_path, monkeypatch, name, options, error, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tekken.json").touch()
    with pytest.raises(error, match=message):
        omnitok.from_pretrained(name, **{"backend": "python", **options})


@pytest.mark.slow
def test_the_hub_and_then_its_cache(tmp_path, monkeypatch):
    options = {"mode": "slow", "download_dir": tmp_path}
    tok = omnitok.from_pretrained(models.SMOLLM2, **options)
    assert (tok.backend, tok.vocab.token(tok.vocab.eos_id)) == ("python", "<|im_end|>")
    monkeypatch.setattr("huggingface_hub.list_repo_files", None)
    assert omnitok.from_pretrained(f"hf:{models.SMOLLM2}", **options).encode("a") == tok.encode("a")


class TestRanks:
    @pytest.fixture
    def server(self, tmp_path, monkeypatch):
        published = rank_file("r50k_base").read_bytes()
        with stand_ins.serving(lambda *_: (200, published)) as server:
            monkeypatch.setattr(openai, "URL", server.url + "/{}.tiktoken")
            monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
            monkeypatch.setenv("no_proxy", "127.0.0.1")
            yield server

    def test_a_download_is_kept_and_a_damaged_copy_is_replaced(self, server, tmp_path):
        published = rank_file("r50k_base").read_bytes()
        assert openai.rank_file("r50k_base") == openai.rank_file("r50k_base") == published
        assert [request.path for request in server.requests] == ["/r50k_base.tiktoken"]
        [kept] = (tmp_path / "cache").iterdir()
        kept.write_bytes(published[:-9])
        assert openai.rank_file("r50k_base") == published == kept.read_bytes()

    def test_a_cache_that_cannot_be_written_is_no_error(self, server, tmp_path):
        (tmp_path / "cache").touch()
        assert openai.rank_file("r50k_base") == rank_file("r50k_base").read_bytes()

    @pytest.mark.parametrize(
        ("reply", "message"), [((200, b"IQ== 0\n"), "other content"), ((404, b""), "offline wheel")]
    )
    def test_a_bad_download_is_not_kept(self, server, tmp_path, reply, message):
        server.answer = lambda *_: reply
        with pytest.raises(omnitok.DownloadError, match=message):
            openai.rank_file("r50k_base")
        assert not (tmp_path / "cache").exists()
