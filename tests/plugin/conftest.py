"""Each test of the plugin runs in the oldest Neovim that is supported, and in the newest."""

import pytest
import tiktoken

from devkit.neovim import VERSIONS, Editor


@pytest.fixture(params=VERSIONS)
def version(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind in ["CACHE", "CONFIG", "DATA", "STATE"]:
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / "home"))
    return request.param


@pytest.fixture
def editor(version):
    with Editor(version) as editor:
        editor.lua("require('omnitok').setup({ context_window = 100 })")
        yield editor


@pytest.fixture(scope="session")
def judge():
    """tiktoken's count for the default model."""
    encoding = tiktoken.get_encoding("o200k_base")

    def count(text):
        text = text.decode(errors="replace") if isinstance(text, bytes) else text
        return len(encoding.encode(text, allowed_special="all"))

    return count
