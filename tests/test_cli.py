"""The `omnitok` command, run as a shell runs it."""

import codecs
import json
import os
import pty
import subprocess
import sys

import pytest

import omnitok

COMMAND = [sys.executable, "-m", "omnitok"]


def run(*arguments, stdin=b"", **environment):
    done = subprocess.run(
        [*COMMAND, *arguments], input=stdin, capture_output=True, env={**os.environ, **environment}
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()


@pytest.fixture(autouse=True)
def hello(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hello.txt").write_text("Hello, world!")


def test_one_input_gives_a_bare_number():
    assert run("count", "hello.txt") == (0, "4\n", "")
    assert run("count", stdin=b"Hello, world!") == (0, "4\n", "")
    assert run("count") == (0, "0\n", "")


def test_several_inputs_give_a_total():
    assert (
        run("count", "hello.txt", "-", stdin=b"a b c d e f")[1] == " 4 hello.txt\n 6 -\n10 total\n"
    )
    assert json.loads(run("count", "--json", "hello.txt")[1]) == {
        "model": "gpt-4o",
        "exact": True,
        "num_tokens": 4,
        "files": [{"path": "hello.txt", "num_tokens": 4, "num_chars": 13}],
    }


def test_the_model_comes_from_the_flag_then_the_environment():
    assert run("encode", "hello.txt")[1] == "13225 11 2375 0\n"
    assert run("encode", "hello.txt", OMNITOK_MODEL="gpt2")[1] == "15496 11 995 0\n"
    assert run("encode", "-m", "gpt-4", "hello.txt", OMNITOK_MODEL="gpt2")[1] == "9906 11 1917 0\n"


def test_special_token_options():
    assert run("count", stdin=b"<|endoftext|>")[1] == "1\n"
    assert run("count", "--no-parse-special", stdin=b"<|endoftext|>")[1] == "7\n"
    assert run("decode", "--skip-special-tokens", stdin=b"13225 199999")[1] == "Hello"


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_decode_reads_what_encode_prints(flags):
    text = "naïve 中文\0\x1b[0m\n"
    assert run("decode", stdin=run("encode", *flags, stdin=text.encode())[1].encode()) == (
        0,
        text,
        "",
    )
    assert run("decode", stdin=b"[13225, 11]")[1] == "Hello,"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_file_counts_as_an_editor_shows_it(encoding):
    # Long enough for a CRLF to fall across two reads.
    text = "é\n\n\n\n" * 500_000
    expected = omnitok.from_pretrained("gpt-4o").count(text)
    assert run("count", stdin=text.replace("\n", "\r\n").encode(encoding))[1] == f"{expected}\n"


def test_invalid_bytes_and_a_lone_bom_still_count():
    assert run("encode", stdin=b"a\xff") == run("encode", stdin="a\ufffd".encode())
    assert run("count", stdin=codecs.BOM_UTF8)[1] == "0\n"


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["count", "absent.txt"], b"", "absent.txt: No such file"),
        (["count", "-m", "gpt4o"], b"", "gpt-4o"),
        (["decode"], b"11 999999", "no token with id 999999"),
        (["decode"], b"11 hello", "'hello' is not an id"),
        (["encode", "\x1b[2J"], b"", r"\x1b[2J: No such file"),
    ],
)
def test_an_error_is_one_line_and_status_2(arguments, stdin, message):
    status, output, error = run(*arguments, stdin=stdin)
    assert (status, output, error.count("\n")) == (2, "", 1)
    assert message in error


def test_the_other_files_are_still_counted():
    assert run("count", "absent.txt", "hello.txt")[:2] == (2, "4 hello.txt\n4 total\n")


def test_a_closed_pipe_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "encode", "hello.txt"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_control_characters_never_reach_a_terminal():
    ids = " ".join(map(str, omnitok.from_pretrained("gpt-4o").encode("a\x1b[2Jb").tokens))
    screen, terminal = pty.openpty()
    subprocess.run([*COMMAND, "decode"], input=ids.encode(), stdout=terminal, check=True)
    assert os.read(screen, 100) == b"a\\x1b[2Jb\r\n"
    os.close(screen)
    os.close(terminal)
