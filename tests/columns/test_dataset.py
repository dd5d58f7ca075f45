"""`omnitok.dataset`: the shards, what a second run skips, and files that are damaged or untidy."""

import gzip
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import omnitok
from devkit import models
from devkit.texts import random_texts
from omnitok import dataset, progress
from omnitok.dataset import inputs
from tests.cli.shell import run
from tests.columns.data_files import contents, read_shard, write

TEXTS = ["Hello, world!", None, "", *random_texts(600), None]
FILES = ["a.parquet", "a.jsonl", "a.jsonl.gz", "a.jsonl.zst"]
GPT2 = {"field": "text", "model": "gpt2"}
EOS = 50256


@pytest.fixture(autouse=True)
def small_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(inputs, "BATCH_BYTES", 5000)


def expected_rows(texts, end=(EOS,)):
    tok = omnitok.from_pretrained("gpt2")
    return [[] if text is None else [*tok.encode(text).tokens, *end] for text in texts]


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


def test_inputs_with_one_name_do_not_collide_in_one_run_or_across_runs():
    names = ["x/a.jsonl", "y/a.jsonl", "y/a.parquet", "y/A.jsonl.gz", "y/b.jsonl"]
    for name in names:
        write(name, [name])
    [first] = dataset.encode(names[0], "out", **GPT2).shards
    dataset.encode(names[1], "out", **GPT2)
    summary = dataset.encode([*names, "./x/a.jsonl"], "out", **GPT2)
    assert [read_shard(shard) for shard in summary.shards] == [expected_rows([n]) for n in names]
    assert (summary.shards[0], summary.skipped, len(os.listdir("out"))) == (first, 2, 15)
    assert len({shard.lower() for shard in summary.shards}) == 5
    assert summary.shards[-1].endswith("/b.bin")


def test_a_folder_stands_for_its_data_files():
    for name in ["data/a.jsonl", "data/deep/b.parquet", "data/.cache/c.jsonl", "data/info.json"]:
        write(name, ["a"])
    assert dataset.encode("data", "data", **GPT2).rows == 2
    assert dataset.encode("data", "data", **GPT2).skipped == 2


def test_a_second_run_leaves_finished_shards_alone():
    paths = [write("a.jsonl", TEXTS), write("b.parquet", TEXTS)]
    first = dataset.encode(paths, "out", **GPT2)
    stamps = {path: path.stat().st_ino for path in Path("out").iterdir()}
    Path("out/.a.0123456789abcdef.tmp").write_text("left by a process that was killed")
    second = dataset.encode(paths, "out", **GPT2)
    assert vars(second) == vars(first) | {"skipped": 2}
    assert {path: path.stat().st_ino for path in Path("out").iterdir()} == stamps


def replace_keeping_size_and_time():
    before = os.stat("a.jsonl")
    while os.stat("a.jsonl").st_ctime_ns == before.st_ctime_ns:
        Path("a.jsonl").write_text(Path("a.jsonl").read_text().replace("one", "two"))
        os.utime("a.jsonl", ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda: {"model": "p50k_base"},
        lambda: {"field": "title"},
        lambda: {"dtype": "uint32"},
        lambda: {"eos": False},
        lambda: {"parse_special": False},
        replace_keeping_size_and_time,
        lambda: os.remove("out/a.offsets.npy"),
        lambda: os.truncate("out/a.bin", 2),
        lambda: os.truncate("out/a.shard.json", 20),
    ],
)
def test_a_shard_is_made_again_after_any_change(change):
    Path("a.jsonl").write_text('{"text": "one     <|endoftext|>", "title": "a title"}')
    dataset.encode("a.jsonl", "out", **GPT2)
    options = GPT2 | (change() or {})
    assert dataset.encode("a.jsonl", "out", **options).skipped == 0
    dataset.encode("a.jsonl", "fresh", **options)
    assert contents("out") == contents("fresh")


@pytest.mark.parametrize("name", ["b.jsonl", "b.jsonl.gz", "misnamed.txt"])
def test_a_bom_crlf_and_blank_lines_change_nothing(name):
    clean = Path(write("a.jsonl", TEXTS)).read_bytes()
    untidy = b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n\r\n \t\n").rstrip()
    Path(name).write_bytes(untidy if name == "b.jsonl" else gzip.compress(untidy))
    assert read_shard(dataset.encode(name, "out", **GPT2).shards[0]) == expected_rows(TEXTS)


def test_what_python_writes_is_read():
    Path("a.jsonl").write_text(json.dumps({"score": float("nan"), "text": "half \ud83d"}))
    dataset.encode("a.jsonl", "out", **GPT2)
    assert read_shard("out/a.bin") == expected_rows(["half \ud83d"])


def refusal(path, **options):
    with pytest.raises(omnitok.FormatError) as caught:
        dataset.encode(path, "out", **GPT2 | options)
    assert os.listdir("out") == []
    return str(caught.value).removeprefix(os.path.realpath(".") + os.sep)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"body": "a"}', "there is no field 'text'; it has 'body'"),
        (b'{"text": "a', "it is not valid JSON"),
        (b'{"text": "a"} {"text": "b"}', "it is not valid JSON"),
        (b'{"text": 3}', "the field 'text' is a number"),
        (b'["a"]', "it is a list"),
        (b'{"text": "caf\xe9"}', "it is not UTF-8"),
        pytest.param(b"[" * 200_000, "its JSON is nested too deeply", id="deep"),
    ],
)
def test_a_bad_line_names_the_file_and_the_row(line, reason):
    Path("a.jsonl").write_bytes(b'{"text": "good"}\n' * 500 + b"\n" + line + b'\n{"text": "b"}')
    assert refusal("a.jsonl").startswith(f"a.jsonl, row 501 (line 502): {reason}")


def test_a_line_past_the_limit(monkeypatch):
    monkeypatch.setattr(inputs, "MAX_LINE_BYTES", 100)
    with pytest.raises(omnitok.LimitError, match=r"a\.jsonl, row 2: the line has more than"):
        dataset.count(write("a.jsonl", ["a", "b" * 100]), **GPT2)


def test_a_wrong_parquet_column():
    write("a.parquet", TEXTS)
    assert refusal("a.parquet", field="x") == (
        "a.parquet, row 1: there is no field 'x'; it has 'id', 'text'"
    )
    assert "row 1: the field 'id' holds int64" in refusal("a.parquet", field="id")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl.gz", "a.jsonl.zst"])
@pytest.mark.parametrize("share", [0, 0.7, 0.99999])
def test_a_file_that_was_cut_off(name, share):
    texts = TEXTS * 2 + [f"row {number * 7919}" for number in range(10_000)]
    os.truncate(write(name, texts), int(os.path.getsize(name) * share))
    row = re.match(rf"{name}, row (\d+): .*cut off", refusal(name))[1]
    # A Parquet file cannot be opened without its end.
    assert (int(row) > 1000) == (share > 0 and name != "a.parquet")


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
        ("count --field text", "not standard input"),
        ("count --field text --tree a.jsonl", "--tree does not go with --field"),
    ],
)
def test_options_that_do_not_go_together(arguments, message):
    status, output, error = run(*arguments.split())
    assert (status, output) == (2, "") and message in error
