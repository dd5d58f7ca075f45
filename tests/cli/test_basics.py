"""`count`, `encode` and `decode` on files and pipes, and what every command shares."""

import json
import os
import random
import signal
import subprocess

import pytest

from omnitok import _native
from omnitok._fallback import input as fallback
from tests.cli.shell import COMMAND, plant, records, run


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
        "context_window": 128_000,
        "skipped": {"binary": 0, "links": 0},
        "files": [{"path": "hello.txt", "num_tokens": 4, "num_chars": 13, "exact": True}],
    }


def test_the_model_comes_from_the_flag_then_the_environment():
    assert run("encode", "hello.txt")[1] == "13225 11 2375 0\n"
    assert run("encode", "hello.txt", OMNITOK_MODEL="gpt2")[1] == "15496 11 995 0\n"
    assert run("encode", "-m", "gpt-4", "hello.txt", OMNITOK_MODEL="gpt2")[1] == "9906 11 1917 0\n"


def test_special_token_options():
    assert run("count", stdin=b"<|endoftext|>")[1] == "7\n"
    assert run("count", "--parse-special", stdin=b"<|endoftext|>")[1] == "1\n"
    assert run("decode", "--skip-special-tokens", stdin=b"13225 199999")[1] == "Hello"


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_decode_reads_what_encode_prints(flags):
    text = "naïve 中文\0\x1b[0m\n"
    assert run("decode", stdin=run("encode", *flags, stdin=text.encode())[1].encode()) == (
        0,
        text,
        "",
    )
    assert run("decode", stdin=b"[13225, 11]")[1] == "Hello,"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["count", "absent.txt"], b"", "absent.txt: No such file"),
        (["count", "Hello there"], b"", "text and ids go on standard input"),
        (["count", "-m", "gpt4o"], b"", "gpt-4o"),
        (["count", "-m", "claude-x"], b"", "--estimate"),
        (["count", "--budget", "80%", "-m", "o200k_base"], b"", "or pass --context-window"),
        (["count", "--exclude", "[z-a]"], b"", "write a pattern as in .gitignore"),
        (["encode", "--include", "[abc"], b"", "write a pattern as in .gitignore"),
        (["count", "--exclude", "#a"], b"", "can match nothing"),
        (["count", "--exclude", "./docs"], b"", "can match nothing"),
        (["encode", "-m", "gpt2", "-m", "gpt-4"], b"", "encode takes one model"),
        (["chunk", "-n", "5", "--overlap", "5"], b"", "must be less than --max-tokens"),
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["count", "--budget", "-1"], "'-1' is not a number of tokens"),
        (["count", "--budget", "1,5k"], "'1,5k' is not a number of tokens"),
        (["count", "--encoding", "hex"], "'hex' is not a text encoding"),
        (["count", "--\x1b[2J"], r"unrecognized arguments: --\x1b[2J"),
        (["count", "--budget", "%"], "'%' is not a share of the context window"),
        (["count", "--top", "-1"], "'-1' is not a whole number"),
        (["chunk", "-n5", "--tree"], "usage: omnitok chunk"),
        (["truncate"], "required: -n/--max-tokens"),
        (["-m", "gpt-4", "count"], "the command comes first"),
        ([], "required: COMMAND"),
    ],
)
def test_wrong_arguments_are_status_2(arguments, message):
    status, output, error = run(*arguments)
    assert (status, output) == (2, "")
    assert message in error


def test_options_may_come_between_paths():
    plant({"again.txt": "Hello, world!"})
    assert run("count", "hello.txt", "-m", "gpt2", "again.txt")[1].endswith("8 total\n")


def test_models_side_by_side():
    plant({"zh.txt": "你好，世界"})
    models = ["-m", "gpt-4o", "-m", "gpt2"]
    assert run("count", *models, "zh.txt")[1] == "3 11\n"
    assert run("count", *models, "zh.txt", "hello.txt")[1].splitlines() == [
        "3 11 zh.txt",
        "4  4 hello.txt",
        "7 15 total",
    ]
    [both] = records("count", "--json", *models, "zh.txt")
    assert [(one["model"], one["num_tokens"]) for one in both] == [("gpt-4o", 3), ("gpt2", 11)]


def test_the_budget_is_for_the_total_of_every_model():
    assert run("count", "--budget", "4", "hello.txt") == (0, "4\n", "")
    assert run("count", "--budget", "3", "hello.txt") == (
        1,
        "4\n",
        "omnitok: 4 tokens for gpt-4o: 1 over the budget of 3\n",
    )
    assert run("count", "--budget", "7", "hello.txt", "-", stdin=b"Hello, world!")[0] == 1
    assert run("count", "--budget=5", "-mgpt-4o", "-mgpt2", stdin="你好，世界".encode())[0] == 1
    assert run("count", "--budget", "0", "hello.txt", "absent.txt")[0] == 2


@pytest.mark.parametrize("amount", ["2k", "2K", "2,000", "2_000", "2.0k"])
def test_amounts_as_people_type_them(amount):
    assert "1 over the budget of 2,000" in run("count", "--budget", amount, stdin=b" a" * 2001)[2]


@pytest.mark.parametrize(
    ("arguments", "status"), [(["encode"], 0), (["show"], 0), (["count", "--budget", "1"], 1)]
)
def test_a_closed_pipe_is_no_error(arguments, status):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, *arguments, "hello.txt"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr.count(b"\n")) == (status, status)


def test_a_full_disk_is_not_blamed_on_the_input():
    with open("/dev/full", "wb") as full:
        command = [*COMMAND, "encode", "hello.txt", "hello.txt"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    message = "omnitok: the output cannot be written: No space left on device\n"
    assert (done.returncode, done.stderr) == (2, message)


def test_an_estimate_is_marked_beside_an_exact_count():
    output = run("count", "-mgpt-4o", "-mclaude-x", "--estimate", "hello.txt")[1]
    assert [figure[0] for figure in output.split()] == ["4", "~"]


ESTIMATE = ["-mclaude-x", "--estimate", "hello.txt"]


@pytest.mark.parametrize("command", [["count"], ["truncate", "-n9"]])
def test_output_with_no_room_for_a_mark_is_called_an_estimate(command):
    status, output, error = run(*command, *ESTIMATE)
    assert (status, error) == (0, "omnitok: this is an estimate for claude-x\n")
    assert output in ("6\n", "Hello, world!")


@pytest.mark.parametrize("command", ["count", "encode", "truncate -n9", "chunk -n9", "show"])
def test_all_json_says_whether_it_is_exact(command):
    plant({"latin.txt": "café crème".encode("cp1252")})
    arguments = [*command.split(), "--json"]
    assert records(*arguments, "hello.txt")[0]["exact"] is True
    assert records(*arguments, "latin.txt")[0]["exact"] is False
    assert records(*arguments, "-mgpt-9", "--estimate", "hello.txt")[0]["exact"] is False


def test_a_guessed_encoding_marks_its_file_and_each_sum_that_holds_it():
    plant({"x/a": "a", "x/y/latin": "café crème".encode("cp1252")})
    assert run("count", "--tree", "x")[1].splitlines() == [
        "~4 x/",
        "~3 ├── y/",
        "~3 │   └── latin",
        " 1 └── a",
        "~4 total",
    ]
    assert "omnitok: ~4 tokens" in run("count", "--budget=3", "x")[2]
    _, output, error = run("count", "x/y/latin")
    assert output == "3\n" and error.count("\n") == 1 and "is an estimate" in error


def test_ctrl_c_ends_the_wait_for_a_pipe():
    with subprocess.Popen([*COMMAND, "count"], stdin=subprocess.PIPE) as process:
        # A pipe holds less than this, so the command is reading once the write returns.
        process.stdin.write(b" a" * 100_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130


def test_amounts_are_read_alike_without_the_extension():
    rng = random.Random(1)
    parts = ["1", "25", "000", "8192", ",", ",", "_", ".", "k", "M", "e", "-"]
    texts = ["".join(rng.choices(parts, k=rng.randrange(8))) for _ in range(20_000)]
    amounts = {text: _native.parse_amount(text) for text in [*texts, "8.192k", "8.000", "1,000k"]}
    assert amounts == {text: fallback.parse_amount(text) for text in amounts}
    assert [amounts[text] for text in ("8.192k", "8.000", "1,000k")] == [8192, None, 10**6]


@pytest.mark.parametrize("line", ["hello 🦀", "你好，世界"])
def test_truncating_an_endless_pipe_ends(line):
    with subprocess.Popen(["yes", line], stdout=subprocess.PIPE) as yes:
        command = [*COMMAND, "truncate", "-n", "5"]
        done = subprocess.run(command, stdin=yes.stdout, capture_output=True, text=True)
    assert done.stdout == run("truncate", "-n", "5", stdin=f"{line}\n".encode() * 9)[1] != ""
    assert done.returncode == 0


@pytest.mark.parametrize("line_count", [3, 400_000])
def test_truncating_words_before_an_endless_run_ends(line_count):
    script = f"yes hello | head -n {4 * line_count}; exec cat /dev/zero"
    with subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE) as source:
        command = [*COMMAND, "truncate", "-n", str(2 * line_count), "--raw"]
        done = subprocess.run(command, stdin=source.stdout, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("hello\n")) == (0, line_count)


@pytest.mark.slow
def test_digits_are_not_one_piece_as_letters_are():
    assert run("count", stdin=b"123" * (47 << 20)) == (0, f"{47 << 20}\n", "")
    status, _, error = run("count", stdin=b"abc" * (47 << 20))
    assert status == 2 and "unbroken run" in error


def test_counting_a_file_imports_nothing_slow():
    imported = run("count", "hello.txt", PYTHONPROFILEIMPORTTIME="1")[2]
    ours = imported[imported.index(" site\n") :].split()
    assert "omnitok.cli" in ours
    slow = {"json", "rich", "shutil", "threading", "tomllib", "typing"}
    assert slow.isdisjoint(ours)
