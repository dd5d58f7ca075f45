"""Each test runs in a folder of its own, which holds `hello.txt`."""

import os

import pytest


@pytest.fixture(autouse=True)
def hello(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("TERM", "xterm-256color")
    (tmp_path / "hello.txt").write_text("Hello, world!")
