"""A URL's password and query appear in no output, and a request never names a URL to load."""

import json
import subprocess
import sys

import pytest

import omnitok
from devkit import neovim
from tests.sources.stores import PROBE, expected

BODY = {"messages": [{"role": "user", "content": "Hello"}]}


def secret_url(server, file="tokenizer.json"):
    return server.url.replace("//", "//me:secret1@") + f"/files/{file}?token=secret2"


def command(*arguments, stdin=""):
    arguments = [sys.executable, "-m", "omnitok", *arguments]
    done = subprocess.run(arguments, input=stdin, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_python_shows_no_secret(server):
    tok = omnitok.from_pretrained(secret_url(server))
    assert tok.encode(PROBE).tokens == expected()
    assert tok.name == f"{server.url}/files/tokenizer.json"
    shown = [repr(tok)]
    for fail in [
        lambda: tok.decode([10**6]),
        lambda: tok.count_request(BODY).cost(),
        lambda: omnitok.from_pretrained(secret_url(server, "absent.json")),
        lambda: omnitok.from_pretrained(secret_url(server), backend="python"),
    ]:
        with pytest.raises((omnitok.Error, ValueError)) as error:
            fail()
        shown.append(str(error.value))
    assert "secret" not in "".join(shown)


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        ["request"],
        ["request", "--json"],
        ["request", "--budget", "1"],
        ["count", "--json"],
        ["count", "--budget", "1", "--cost"],
    ],
    ids=" ".join,
)
def test_the_command_shows_no_secret(server, arguments):
    _, output = command(*arguments, "-m", secret_url(server), stdin=json.dumps(BODY))
    assert "127.0.0.1" in output and "secret" not in output


@pytest.mark.slow
def test_neovim_shows_no_secret(server):
    script = f"""
    local omnitok, shown = require("omnitok"), {{}}
    vim.notify = function(message) table.insert(shown, message) end
    vim.cmd("runtime plugin/omnitok.lua")
    table.insert(shown, select(2, pcall(omnitok.from_pretrained, {secret_url(server, "x.json")!r})))
    omnitok.setup({{ model = {secret_url(server)!r} }})
    vim.cmd("Omnitok count")
    vim.wait(5000, function() return #shown > 1 end)
    return shown
    """
    shown = neovim.run_lua(script)[0]
    assert len(shown) > 1 and all("127.0.0.1" in line for line in shown)
    assert "secret" not in "".join(shown)


@pytest.mark.slow
def test_a_requests_model_is_never_a_url(server):
    status, output = command("request", stdin=json.dumps({**BODY, "model": secret_url(server)}))
    assert (status, server.requests) == (2, [])
    assert "-m" in output and "secret" not in output
