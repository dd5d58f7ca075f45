"""What the language server shows, and that its count follows any edit."""

import json
import os
import random
import re
import socket
import subprocess
import sys

import pytest
import tiktoken
from lsprotocol import types

from tests.lsp.conftest import span

pytestmark = pytest.mark.slow

PARTS = ["word", " ", " two", "\n", "\r\n", "\r", "\u2028", "\f", "\x85", "😀", "👩‍💻", "é", "नमस्ते"]
PARTS += ["123", "\n# Title\n", "\n## Part\r\n", "\n```\n", "<|endoftext|>", "\ufeff", "\0", "'s"]


def encode(text):
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    return tiktoken.get_encoding("o200k_base").encode_ordinary(text)


def figure(label):
    return int(re.search(r"([\d,]+) token", label)[1].replace(",", ""))


def position(text, index, encoding):
    *earlier, line = re.split("\r\n|\r|\n", text[:index])
    width = len(line.encode()) if encoding == "utf-8" else len(line.encode("utf-16-le")) // 2
    return len(earlier), len(line) if encoding == "utf-32" else width


@pytest.mark.asyncio
@pytest.mark.parametrize("encoding", ["utf-16", "utf-8", "utf-32"])
async def test_the_count_stays_exact_through_random_edits(start, encoding):
    rng, client = random.Random(encoding), await start("--budget", "50", encoding=encoding)

    def random_range():
        first = rng.choice([0, len(text), *[rng.randint(0, len(text))] * 10])
        ends = first, min(first + rng.choice([0, 0, 1, 3, len(text) // 30]), len(text))
        # No position lies between the halves of a CRLF.
        first, last = (end - (text[end - 1 : end + 1] == "\r\n") for end in ends)
        return first, last, span(*position(text, first, encoding), *position(text, last, encoding))

    text = "".join(rng.choices(PARTS, k=200))
    client.open(text)
    for step in range(100):
        edits = []
        for _ in range(3):
            (first, last, where), new = random_range(), "".join(rng.choices(PARTS, k=step % 3))
            text = text[:first] + new + text[last:]
            edits.append((where, new))
        client.change(*edits)
        assert figure(await client.label()) == len(encode(text)), step
    assert client.messages() == []


@pytest.mark.asyncio
async def test_hints_for_the_file_and_each_section(start):
    client = await start("--context-window", "100")
    one, part, two = "# One\r\nHello\r\n", "## Part\r\n```\r\n# code\r\n```\r\n", "Two\r\n===\r\n"
    client.open("\ufeff" + one + part + two)
    total = len(encode(one + part + two))
    assert await client.hints() == [
        (0, f"{total} tokens · {total}% of 100 · gpt-4o"),
        (0, f"{len(encode(one + part))} tokens"),
        (2, f"{len(encode(part))} tokens"),
        (6, f"{len(encode(two))} tokens"),
    ]
    assert [line for line, _ in await client.hints(span(1, 0, 3, 0))] == [0, 2]
    client.change((None, "a"))
    assert await client.hints() == [(0, "1 token · 1% of 100 · gpt-4o")]


@pytest.mark.asyncio
async def test_hover_and_a_selection(start):
    client = await start()
    client.open("😀 Hello, world!\r\n𓀀\n```\n\x1b")
    hover = await client.hover(0, 12)
    assert hover.contents.value == '```text\nid 2375  " world"\n```'
    assert hover.range == span(0, 9, 0, 15)
    ids = re.findall(r"id (\d+)", (await client.hover(1, 0)).contents.value)
    assert list(map(int, ids)) == encode("𓀀")
    for line, text in [(2, '"``"'), (3, r'"\x1b"')]:
        [_, row, _] = (await client.hover(line, 0)).contents.value.split("\n")
        assert row.endswith(text)
    assert await client.hover(99, 0) is None

    assert await client.actions(span(0, 3, 0, 16)) == ["Selection: 4 tokens"]
    assert await client.actions(span(0, 3, 0, 3)) == []
    assert await client.actions(span(0, 3, 0, 16), ["source.fixAll"]) == []


@pytest.mark.asyncio
async def test_diagnostics_follow_edits_and_settings(start):
    client = await start("--budget", "4", "--context-window", "5")
    client.open("one two\r\nthree four five six")
    budget = (span(1, 5, 1, 19), "The budget of 4 runs out here: 3 tokens over")
    window = (span(1, 10, 1, 19), "The context window of 5 runs out here: 2 tokens over")
    assert await client.diagnostics() == [budget, window]
    assert await client.label() == "7 tokens · 175% of 4 · gpt-4o"
    refresh_count = client.refresh_count
    client.configure({"omnitok": {"budget": "8k"}})
    assert await client.label() == "7 tokens · 0% of 8,000 · gpt-4o"
    assert client.refresh_count == refresh_count + 1
    assert await client.diagnostics() == [window]
    client.configure({"omnitok": {"budget": None}})
    assert await client.diagnostics() == [budget, window]
    client.change((span(0, 0, 1, 0), ""))
    assert await client.diagnostics() == []


@pytest.mark.asyncio
async def test_the_model_changes_while_it_runs(start):
    client = await start("-m", "gpt2", options={"model": "gpt-4"})
    client.open("नमस्ते")
    assert await client.label() == "6 tokens · 0% of 8,192 · gpt-4"
    refresh_count = client.refresh_count
    client.configure({"model": "gpt-4o"})
    assert await client.label() == "4 tokens · 0% of 128,000 · gpt-4o"
    assert client.refresh_count == refresh_count + 1

    client.lsp.set_configuration({"model": "gpt-5"}, section="omnitok")
    client.configure(None)
    await client.label()  # The client has now answered the server's question.
    assert (await client.label()).endswith("gpt-5")


@pytest.mark.asyncio
async def test_each_mistake_is_one_message(start):
    client = await start("-m", "gpt4o")
    client.open("Hello")
    assert await client.hints() == []
    client.configure({"model": "gpt-4o"})
    await client.label()
    for _ in range(2):
        client.configure({"model": "gpt4", "budget": "lots"})
        client.change((span(7, 0, 7, 1), "x"), (span(0, 3, 0, 1), "x"))
    client.change((span(0, 99, 1, 0), ", world!\ud83d"))
    count = len(encode("Hello, world!\ufffd"))
    assert await client.label() == f"~{count} tokens · 0% of 128,000 · gpt-4o"
    client.lsp.text_document_did_save(types.DidSaveTextDocumentParams(client.document, "Hello"))
    assert (await client.label()).startswith("1 token ")

    assert len(client.messages()) == 4
    for part in ["nothing is counted", "'lots'", "still counting", r"100% \x1b[31m.md is out of"]:
        assert sum(part in message for message in client.messages()) == 1, client.messages()


@pytest.mark.asyncio
async def test_a_stalled_download_holds_up_neither_counts_nor_the_exit(start):
    client = await start()
    client.open("Hello")
    label = await client.label()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client.configure({"model": f"http://127.0.0.1:{silent.getsockname()[1]}/tokenizer.json"})
        assert await client.label() == label
        assert client.messages() == []


@pytest.mark.asyncio
async def test_edits_before_a_model_loads_are_counted(start):
    client = await start("-m", "gpt4o")
    client.open("one\r\nthree")
    client.change((span(1, 0, 1, 0), "two "))
    client.configure({"model": "gpt-4o"})
    assert figure(await client.label()) == len(encode("one\ntwo three"))


@pytest.mark.asyncio
async def test_special_text_follows_the_model_and_an_estimate_is_marked(start):
    client = await start("--budget", "1")
    client.open("# A\n<|endoftext|>")
    assert figure(await client.label()) == len(encode("# A\n<|endoftext|>")) == 10
    client.configure({"model": "gpt-oss-20b"})
    assert figure(await client.label()) == 4
    client.configure({"model": "claude-sonnet-4-5"})
    shown = [label for _, label in await client.hints()] + await client.actions(span(0, 0, 1, 0))
    shown += [message for _, message in await client.diagnostics()]
    assert len(shown) == 4 and all(re.search(r"~\d+ token", text) for text in shown)


def test_a_request_before_initialize_or_after_shutdown_gets_an_error():
    hover = {"textDocument": {"uri": "file:///a"}, "position": {"line": 0, "character": 0}}
    messages = [
        {"id": 1, "method": "textDocument/hover", "params": hover},
        {"method": "initialized", "params": {}},
        {"id": 2, "method": "initialize", "params": {"capabilities": {}}},
        {"id": 3, "method": "shutdown"},
        {"id": 4, "method": "textDocument/hover", "params": hover},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}).encode() for message in messages]
    sent = b"".join(b"Content-Length: %d\r\n\r\n%b" % (len(body), body) for body in bodies)
    # Some clients add these two flags to every server's command.
    command = [
        sys.executable,
        "-m",
        "omnitok",
        "lsp",
        "--stdio",
        f"--clientProcessId={os.getpid()}",
    ]
    done = subprocess.run(command, input=sent, capture_output=True, timeout=60)
    answers = [
        json.loads(it) for it in re.split(rb"(?s)Content-Length.*?\r\n\r\n", done.stdout)[1:]
    ]
    codes = {answer["id"]: answer.get("error", {}).get("code") for answer in answers}
    assert codes == {1: -32002, 2: None, 3: None, 4: -32600}
    assert (done.returncode, done.stderr) == (0, b"")


def test_without_pygls_it_names_the_extra():
    script = "import sys, omnitok.cli as c; sys.modules['pygls'] = None; sys.exit(c.main(['lsp']))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 2
    assert "omnitok[lsp]" in done.stderr and done.stderr.count("\n") == 1
