"""`omnitok.dataset` and `--field` on texts: the ids, the summary and the command."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import omnitok
from devkit import models
from devkit.texts import random_texts
from omnitok import dataset, progress
from omnitok._prices import cost
from omnitok.dataset import inputs
from tests.cli.shell import Terminal, run
from tests.columns.data_files import EOS, expected_rows, read_shard, write

TEXTS = ["Hello, world!", None, "", *random_texts(600), None]
FILES = ["a.parquet", "a.jsonl", "a.jsonl.gz", "a.jsonl.zst"]
GPT2 = {"field": "text", "model": "gpt2"}


@pytest.fixture(autouse=True)
def small_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(inputs, "BATCH_BYTES", 5000)


@pytest.mark.parametrize("name", FILES)
def test_a_shard_has_the_ids_of_encode(name):
    summary = dataset.encode([write(name, TEXTS, row_group_size=250)], "out", **GPT2)
    assert sorted(os.listdir("out")) == ["a.bin", "a.offsets.npy", "a.shard.json"]
    assert summary.shards == (os.path.abspath("out/a.bin"),)
    assert read_shard("out/a.bin") == expected_rows(TEXTS)
    assert (summary.rows, summary.null_rows) == (len(TEXTS), 2)
    assert summary.num_tokens * 2 == os.path.getsize("out/a.bin")


@pytest.mark.parametrize("name", FILES)
def test_count(name):
    summary = dataset.count(write(name, TEXTS), **GPT2)
    lengths = [len(row) - 1 for row in expected_rows(TEXTS) if row]
    assert (summary.rows, summary.null_rows, summary.num_tokens) == (len(TEXTS), 2, sum(lengths))
    assert list(summary.percentiles) == [0, 25, 50, 75, 90, 95, 99, 100]
    for percent, length in summary.percentiles.items():
        assert length == np.percentile(lengths, percent, method="inverted_cdf")


def test_the_stored_format():
    write("a.jsonl", ["Hello, world", None, ""])
    dataset.encode("a.jsonl", "out", **GPT2)
    assert Path("out/a.bin").read_bytes().hex(" ", 2) == "883c 0b00 e303 50c4 50c4"
    offsets = np.load("out/a.offsets.npy", mmap_mode="r")
    assert (offsets.dtype.str, offsets.tolist()) == ("<i8", [0, 4, 4, 5])
    record = json.loads(Path("out/a.shard.json").read_text())
    promised = {"format": 1, "dtype": "uint16", "eos_id": EOS, "field": "text"}
    assert record.items() >= (promised | {"rows": 3, "null_rows": 1, "num_tokens": 5}).items()
    assert record["input"]["path"] == os.path.realpath("a.jsonl")
    assert os.stat("out/a.bin").st_mode == os.stat("a.jsonl").st_mode


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("texts", [[], [None, None]])
def test_no_text_at_all(name, texts):
    summary = dataset.encode(write(name, texts), "out", **GPT2)
    assert (summary.rows, summary.num_tokens, summary.percentiles) == (len(texts), 0, {})
    assert read_shard("out/a.bin") == [[] for _ in texts]


def test_dtype_and_eos():
    write("a.parquet", TEXTS)
    dataset.encode("a.parquet", "out", **GPT2, dtype=">i4", eos=False)
    assert read_shard("out/a.bin") == expected_rows(TEXTS, end=())
    summary = dataset.encode("a.parquet", "out", field="text", model="gpt-4o")
    assert summary.num_tokens * 4 == os.path.getsize("out/a.bin")


def test_a_model_that_adds_its_own_eos_has_it_once():
    tok = omnitok.from_pretrained(models.hub(models.ROBERTA))
    write("a.jsonl", ["Hello"])
    dataset.encode("a.jsonl", "out", field="text", model=tok, add_special_tokens=True)
    assert read_shard("out/a.bin") == [[0, 31414, 2]]


@pytest.mark.parametrize(
    ("model", "dtype", "message"),
    [
        ("gpt-4o", "uint16", "uint16 is too small for gpt-4o.*use uint32"),
        ("gpt2", np.int16, "int16 is too small for gpt2.*use uint16"),
        ("gpt2", "float32", "must be an integer type"),
        ("gpt2", "wide", "is not a dtype"),
    ],
)
def test_a_wrong_dtype_is_refused_before_any_work(model, dtype, message):
    with pytest.raises(ValueError, match=message):
        dataset.encode(write("a.jsonl", ["a"]), "out", field="text", model=model, dtype=dtype)
    assert not os.path.exists("out")


def test_a_file_in_place_of_the_folder_is_refused():
    path = write("a.jsonl", ["a"])
    with pytest.raises(FileExistsError, match=r"a\.jsonl is a file; name a folder"):
        dataset.encode(path, path, field="text", model="gpt2")


def test_a_failure_keeps_the_shards_before_it():
    Path("b.jsonl").write_text("not JSON")
    with pytest.raises(omnitok.FormatError):
        dataset.encode([write("a.jsonl", TEXTS), "b.jsonl"], "out", **GPT2)
    assert dataset.encode(["a.jsonl", write("b.jsonl", ["b"])], "out", **GPT2).skipped == 1


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_progress_bar_is_for_terminals(monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    dataset.encode(write("a.jsonl", TEXTS), "out", **GPT2)
    assert ("Encoding" in screen.getvalue()) == is_terminal


@pytest.mark.slow
def test_a_job_in_the_process_imports_no_dask():
    script = "import omnitok.dataset, sys; omnitok.dataset.encode('a.parquet', 'out', **%r)"
    write("a.parquet", TEXTS)
    check = "assert not {'dask', 'distributed', 'pandas'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", f"{script % GPT2}; {check}"], check=True)


@pytest.mark.slow
def test_the_commands():
    write("a.parquet", ["Hello, world!", None, "Hello"])
    nulls = "omnitok: 1 of 3 rows has null for 'text'\n"
    assert run("count", "--field", "text", "a.parquet") == (0, "5\n", nulls)
    assert run("count", "--field", "text", "a.parquet", "--budget", "4")[0] == 1
    command = ["encode", "--field", "text", "-m", "gpt2", "-o", "out", "a.parquet", "--json"]
    status, output, _ = run(*command, "--no-eos", "--dtype", "int32")
    assert (status, json.loads(output)["num_tokens"], os.path.getsize("out/a.bin")) == (0, 5, 20)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("encode --field text a.jsonl", "--field needs -o FOLDER"),
        ("encode -o out a.jsonl", "--output needs --field"),
        ("count --field text --field title a.jsonl", "--field takes one field"),
        ("count --field text --tree a.jsonl", "--tree does not go with --field"),
    ],
)
def test_options_that_do_not_go_together(arguments, message):
    status, output, error = run(*arguments.split())
    assert (status, output) == (2, "") and message in error


@pytest.mark.parametrize("model", ["gpt2", models.SMOLLM2])
def test_a_row_never_forges_a_token(model):
    tok = omnitok.from_pretrained(models.hub(model) if "/" in model else model)
    text = "a<|endoftext|>b<|im_end|>"
    plain = tok.encode(text, parse_special=False).tokens
    assert not set(plain) & set(tok.vocab.special.values())
    assert dataset.count(write("a.jsonl", [text]), field="text", model=tok).num_tokens == len(plain)
    status, _, error = run("encode", "--field", "text", "-m", tok.name, "-o", "out", "a.jsonl")
    assert (status, read_shard("out/a.bin")) == (0, [[*plain, tok.vocab.eos_id]]), error


def test_an_estimate_is_marked_in_every_output():
    command = ["count", "--field", "text", "-m", "claude-sonnet-5", "--estimate"]
    status, output, error = run(*command, write("a.jsonl", ["Hello"]))
    assert status == 0 and output.strip().isdigit() and "estimate" in error
    assert json.loads(run(*command, "a.jsonl", "--json")[1])["exact"] is False
    assert (
        Terminal(*command, "a.jsonl").finish()[0]
        == f"~{int(output)} token{'s' * (int(output) > 1)} in 1 row"
    )


def test_the_rows_over_a_budget_are_named():
    Path("a.jsonl").write_text('{"text": "a b c"}\n{"text": null}\n\n{"text": "a b c d"}\n')
    write("b.parquet", [*["a"] * 900, "a b c d e"])
    a, b = map(os.path.realpath, ["a.jsonl", "b.parquet"])
    assert dataset.count([a, b], **GPT2, budget_each=3).over_budget == (
        (a, 3, 4, 4),
        (b, 901, None, 5),
    )
    status, output, error = run("count", "--field", "text", "--budget-each", "3", a, b)
    assert (status, output) == (1, "912\n")
    assert error.splitlines()[1:] == [
        f"omnitok: {a}, row 3 (line 4): 4 tokens for gpt-4o: 1 over the budget of 3",
        f"omnitok: {b}, row 901: 5 tokens for gpt-4o: 2 over the budget of 3",
    ]
    assert run("count", "--field", "text", "--budget-each", "5", a, b)[0] == 0


def test_each_row_is_priced_as_a_request_of_its_own():
    """This model's price for each token is higher in a request of over 272,000 tokens."""
    command = ["count", "--field", "text", "-m", "gpt-5.4", "--cost", "--json"]
    found = json.loads(run(*command, write("a.jsonl", ["word " * 1000] * 300))[1])
    each = cost("gpt-5.4", found["percentiles"]["50"])
    assert found["cost"] == pytest.approx(float(300 * each))
    assert found["cost"] < cost("gpt-5.4", found["num_tokens"])


def test_a_terminal_shows_the_lengths_as_a_histogram():
    write("a.jsonl", ["a b"] * 4 + ["a b c d e"] * 2)
    assert Terminal("count", "--field", "text", "a.jsonl").finish() == [
        "18 tokens in 6 rows",
        "tokens in a row: least 2, median 2, 90% 5, 99% 5, most 5",
        "up to  rows",
        "    2     4  " + "█" * 40,
        "    4     0",
        "    8     2  " + "█" * 20,
    ]
