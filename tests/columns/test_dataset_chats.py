"""Chat rows: a shard has the ids and masks of `encode_chat`, and a count is a request's."""

import json
import os
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import omnitok
from devkit import models
from omnitok import dataset
from omnitok.dataset import inputs
from tests.chat.chats import said
from tests.cli.shell import Terminal
from tests.columns.data_files import chat_model, chat_rows, contents, read_chats, write, write_rows

ROWS = chat_rows(120)
HELLO = [said("user", "Hello"), said("assistant", "Good day.")]


@pytest.fixture(autouse=True)
def small_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(inputs, "BATCH_BYTES", 20_000)


@pytest.fixture(scope="module")
def tok(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("model"))


def encoded(tok, rows):
    return [
        tuple(tok.encode_chat(row["messages"], tools=row.get("tools")))
        if row["messages"]
        else ([], [])
        for row in rows
    ]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.parquet", "a.arrow"])
def test_a_shard_has_the_ids_and_masks_of_encode_chat(tok, name):
    summary = dataset.encode(write_rows(name, ROWS), "out", field="messages", model=tok)
    expected = encoded(tok, ROWS)
    assert read_chats("out/a.bin") == expected
    assert np.load("out/a.mask.npy", mmap_mode="r").dtype == np.uint8
    assert json.loads(Path("out/a.shard.json").read_text())["eos_id"] is None
    assert (summary.rows, summary.null_rows, summary.exact) == (len(ROWS), 1, True)
    assert summary.trained_tokens == sum(sum(mask) for _, mask in expected)
    again = dataset.encode(name, "out", field="messages", model=tok)
    assert vars(again) == vars(summary) | {"skipped": 1}


def test_mistrals_chats():
    tok = omnitok.from_pretrained(models.mistral("tekken_240911.json"), mode="mistral")
    rows = [{"messages": HELLO}] * 40
    dataset.encode(write_rows("a.jsonl", rows), "out", field="messages", model=tok)
    assert read_chats("out/a.bin") == encoded(tok, rows[:1]) * 40


SHAREGPT = [{"from": "human", "value": "Hello"}, {"from": "gpt", "value": "Good day."}]
GEMINI = [
    {"role": "user", "parts": [{"text": "Hello"}]},
    {"role": "model", "parts": [{"text": "Good day."}]},
]
WITH_SYSTEM = [said("system", "Be brief."), *HELLO]


@pytest.mark.parametrize(
    ("field", "row"),
    [
        ("conversations", {"conversations": [{"from": "system", "value": "Be brief."}, *SHAREGPT]}),
        ("turns", {"turns": SHAREGPT, "system": "Be brief.", "tools": ""}),
        ("messages", {"messages": WITH_SYSTEM, "system": "Be brief."}),
        ("body", {"custom_id": "1", "body": {"model": "gpt-4o", "messages": WITH_SYSTEM}}),
        ("body.messages", {"body": {"messages": WITH_SYSTEM}}),
        ("params", {"params": {"system": "Be brief.", "messages": HELLO, "max_tokens": 9}}),
        ("contents", {"contents": GEMINI, "systemInstruction": {"parts": [{"text": "Be brief."}]}}),
    ],
)
def test_each_shape_of_a_chat(tok, field, row):
    options = {"field": field, "model": tok}
    dataset.encode(write_rows("a.jsonl", [row]), "out", **options)
    [(ids, mask)] = read_chats("out/a.bin")
    assert (ids, mask) == tuple(tok.encode_chat(WITH_SYSTEM))
    summary = dataset.count("a.jsonl", **options)
    assert (summary.num_tokens, summary.trained_tokens) == (
        tok.count_messages(WITH_SYSTEM),
        sum(mask),
    )


@pytest.mark.parametrize("name", ["open", "gpt-4o", "claude-sonnet-5", "gemini-2.5-pro"])
def test_a_chat_counts_as_a_request(tok, name):
    model = tok if name == "open" else omnitok.from_pretrained(name, estimate=True)
    totals = [model.count_request(row).total for row in ROWS if row["messages"]]
    options = {"field": "messages", "model": model, "budget_each": max(totals) - 1}
    summary = dataset.count(write_rows("a.jsonl", ROWS), **options)
    assert (summary.num_tokens, summary.exact) == (sum(totals), name == "open")
    assert {row.num_tokens for row in summary.over_budget} == {max(totals)}
    assert 0 < summary.trained_tokens < summary.num_tokens


@pytest.mark.parametrize("name", ["open", "gpt-4o"])
def test_a_reply_with_no_weight_is_not_trained_on(tok, name):
    def trained(*chats):
        path = write_rows("a.jsonl", [{"messages": chat} for chat in chats])
        return dataset.count(
            path, field="messages", model=tok if name == "open" else name
        ).trained_tokens

    ignored = [HELLO[0], said("assistant", "A long and wrong reply.", weight=0)]
    assert trained([*ignored, *HELLO], ignored, HELLO[:1]) == trained(HELLO) > 0


def test_tools_that_a_table_holds_as_json_text(tok):
    rows = [row for row in ROWS if row.get("tools")]
    table = pa.table(
        {
            "messages": [row["messages"] for row in rows],
            "tools": pa.array([list(map(json.dumps, row["tools"])) for row in rows]).cast(
                pa.list_(pa.json_())
            ),
        }
    )
    pq.write_table(table, "a.parquet")
    write_rows("b.parquet", [row | {"tools": json.dumps(row["tools"])} for row in rows])
    summary = dataset.encode(["a.parquet", "b.parquet"], "out", field="messages", model=tok)
    assert list(map(read_chats, summary.shards)) == [encoded(tok, rows)] * 2


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        ([said("user", "No reply.")], "train on"),
        ([{"from": "moderator", "value": "a"}], "moderator"),
        (["a"], "a list, but not of messages"),
        ("a text", "has both texts and chats"),
    ],
)
def test_a_chat_that_is_refused_names_its_row(tok, messages, message):
    write_rows("a.jsonl", [*ROWS, {"messages": messages}, *ROWS])
    with pytest.raises(omnitok.FormatError, match=rf"a\.jsonl, row {len(ROWS) + 1}: .*{message}"):
        dataset.encode("a.jsonl", "out", field="messages", model=tok)
    assert os.listdir("out") == []


def test_reading_ahead_reports_the_first_fault_and_leaves_no_thread(tok, monkeypatch):
    monkeypatch.setattr(inputs, "BATCH_BYTES", 1)
    rows = [{"messages": HELLO}, {"messages": HELLO[:1]}]
    Path("a.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows) + "{broken\n")
    threads = set(threading.enumerate())
    with pytest.raises(omnitok.FormatError, match=r"row 2: the chat has nothing to train on"):
        dataset.encode("a.jsonl", "out", field="messages", model=tok)
    assert set(threading.enumerate()) <= threads


def test_another_template_is_another_model(tok):
    other = omnitok.from_pretrained(chat_model(Path("other"), "Qwen-Qwen2.5-7B-Instruct").name)
    dataset.encode(write_rows("a.jsonl", ROWS[:3]), "out", field="messages", model=tok)
    with pytest.raises(FileExistsError, match="another chat template"):
        dataset.encode(write_rows("b.jsonl", ROWS[:3]), "out", field="messages", model=other)
    dataset.encode("a.jsonl", "out", field="messages", model=other)
    assert read_chats("out/a.bin") == encoded(other, ROWS[:3])


def test_a_mask_goes_when_its_input_no_longer_has_chats(tok):
    dataset.encode(write_rows("a.jsonl", [{"text": HELLO}]), "out", field="text", model=tok)
    assert "a.mask.npy" in contents("out")
    dataset.encode(write("a.jsonl", ["Hello"]), "out", field="text", model=tok)
    assert sorted(contents("out")) == ["a.bin", "a.offsets.npy", "a.shard.json"]


def test_a_terminal_says_how_much_is_trained_on(tok):
    path = write_rows("a.jsonl", [{"messages": HELLO}])
    ids, mask = tok.encode_chat(HELLO)
    lines = Terminal("encode", "--field", "messages", "-m", tok.name, "-o", "out", path).finish()
    assert lines[:2] == [
        f"{len(ids)} tokens in 1 row",
        f"{sum(mask)} of them are trained on ({sum(mask) / len(ids):.0%})",
    ]
