"""Each test of the plugin runs in the oldest Neovim that is supported, and in the newest."""

import functools
import http.server
import socket
import threading

import pytest
import tiktoken

from devkit import models
from devkit.neovim import NEWEST, OLDEST, Editor


@pytest.fixture(params=[pytest.param(OLDEST, marks=pytest.mark.builds), NEWEST])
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


@pytest.fixture
def server_url():
    """Serves SmolLM2's files."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=models.hub(models.SMOLLM2))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def silent_url():
    """A download that never ends: the server takes connections, and does not answer."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}/tokenizer.json"


@pytest.fixture(scope="session")
def reference():
    """tiktoken's count for the default model."""
    encoding = tiktoken.get_encoding("o200k_base")

    def count(text):
        text = text.decode(errors="replace") if isinstance(text, bytes) else text
        return len(encoding.encode_ordinary(text))

    return count
