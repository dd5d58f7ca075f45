"""What a person sees, on an emulated terminal."""

import re
import time

import pytest

import omnitok
from tests.cli.shell import Terminal, command_without, plant

HOSTILE = "a\x1b]0;title\x07\x9b2J\r\u202eb"


def test_the_table_has_the_total_and_the_shares():
    plant({"long.txt": " a" * 12_796})
    terminal = Terminal("count", ".", "-m", "gpt-4o", "-m", "gpt-4", "--budget", "20k")
    assert terminal.finish() == [
        "gpt-4o   gpt-4",
        "     4       4  hello.txt",
        "12,796  12,796  long.txt",
        "12,800  12,800  total, in 2 files",
        " 10.0%  156.2%  of the context window (128,000 / 8,192)",
        " 64.0%   64.0%  of the budget (20,000)",
    ]
    assert [terminal.screen.buffer[4][column].fg for column in (2, 10)] == ["default", "red"]


def test_an_estimate_is_marked_and_a_window_can_be_given():
    terminal = Terminal("count", "hello.txt", "-mclaude-x", "--estimate", "--context-window", "8")
    assert terminal.finish() == [
        "claude-x",
        "      ~6  hello.txt",
        "  ~75.0%  of the context window (8)",
    ]


def test_an_unknown_window_is_left_out():
    assert Terminal("count", "hello.txt", "-m", "o200k_base").finish()[1:] == [
        "         4  hello.txt"
    ]


def test_tokens_take_turns_in_colour():
    terminal = Terminal("show", "hello.txt")
    assert terminal.finish() == ["Hello, world!"]
    colours = [terminal.screen.buffer[0][column].bg for column in range(13)]
    assert [at for at in range(1, 13) if colours[at] != colours[at - 1]] == [5, 6, 12]


@pytest.mark.slow
@pytest.mark.parametrize("environment", [{"NO_COLOR": "1"}, {"TERM": "dumb"}])
@pytest.mark.parametrize("arguments", [["count", "."], ["show", "hello.txt"], ["models", "4o"]])
def test_no_colour(arguments, environment):
    terminal = Terminal(*arguments, **environment)
    assert any(terminal.finish())
    assert b"\x1b" not in terminal.received


@pytest.mark.parametrize(
    "arguments",
    [
        ["count", "x"],
        ["count", "--tree", "x"],
        ["count", "--json", "x"],
        ["show", "x"],
        ["truncate", "-n", "99", "x"],
        ["chunk", "-n", "99", "x"],
        ["decode", "ids"],
        ["count", "-m", f"./{HOSTILE}"],
    ],
)
def test_control_characters_never_reach_a_terminal(arguments):
    ids = omnitok.from_pretrained("gpt-4o").encode(HOSTILE).tokens
    plant({f"x/{HOSTILE}/{HOSTILE}": HOSTILE, "ids": str(ids)})
    terminal = Terminal(*arguments)
    terminal.finish()
    text = re.sub("\x1b\\[[0-9;]*m|\r\n", "", terminal.received.decode())
    assert "title" in text
    assert text.isprintable()


@pytest.mark.slow
def test_long_work_shows_a_bar_and_leaves_no_trace_of_it():
    terminal = Terminal("count", "-m", "o200k_base")
    for pause in (0, 0.6):
        time.sleep(pause)
        terminal.process.stdin.write(b" a" * 3_000_000)
    assert terminal.finish() == ["o200k_base", " 6,000,000  -"]
    assert b"Counting" in terminal.received


@pytest.mark.slow
def test_long_work_needs_no_bar():
    terminal = Terminal("count", "-m", "o200k_base", command=command_without("rich"))
    for pause in (0, 0.6):
        time.sleep(pause)
        terminal.process.stdin.write(b" a" * 3_000_000)
    assert terminal.finish() == ["o200k_base", " 6,000,000  -"]
    assert terminal.process.returncode == 0


def test_a_short_table_still_has_the_total_of_every_file():
    plant({"long.txt": " a" * 12_796})
    assert Terminal("count", ".", "--top", "1").finish()[1:3] == [
        "12,796  long.txt",
        "12,800  total, in 2 files",
    ]
