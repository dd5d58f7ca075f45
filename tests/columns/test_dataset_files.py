"""Data sets' files as people save them give the clean file's rows, or a message with the cause."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import re
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import omnitok
from devkit.texts import random_texts
from omnitok import dataset
from omnitok.dataset import inputs, reading
from tests.cli.shell import run
from tests.columns.data_files import expected_rows, read_shard, write

TEXTS = ["Hello, world!", None, "", *random_texts(600), None]
GPT2 = {"field": "text", "model": "gpt2"}


@pytest.fixture(autouse=True)
def small_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(inputs, "BATCH_BYTES", 5000)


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


CELLS = ["Hello, world!", 'She said "yes"; twice\tor so', None, "two\nlines", " naïve café ", "1,5"]
ROWS = [{"id": id, "text": text, "by": "me"} for id, text in enumerate(CELLS)]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS).encode()
TABLE = pa.Table.from_pylist(ROWS)


def as_csv(separator=",", end="\n", columns=("id", "text", "by"), rows=ROWS):
    file = io.StringIO()
    writer = csv.DictWriter(file, columns, None, "ignore", delimiter=separator, lineterminator=end)
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def as_arrow(new_writer, table=TABLE, **options):
    file = io.BytesIO()
    with new_writer(file, table.schema, **options) as writer:
        writer.write_table(table)
    return file.getvalue()


def with_long_window(data):
    zstd = reading._zstd
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return compressor.compress(data) + compressor.flush()


PARQUET = as_arrow(pq.ParquetWriter)
DICTIONARY = pa.table({"text": TABLE["text"].dictionary_encode()})
SAVED = {
    "array.json": json.dumps(ROWS),
    "indented.json": "\ufeff"
    + json.dumps(ROWS, indent=2, ensure_ascii=False).replace("\n", "\r\n"),
    "objects.jsonl": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "lines.json": LINES,
    "utf-16.jsonl": LINES.decode().encode("utf-16"),
    "A.JSONL.BZ2": bz2.compress(LINES[:50]) + bz2.compress(LINES[50:]),
    "a.jsonl.xz": lzma.compress(LINES),
    "padded.jsonl.gz": gzip.compress(LINES) + bytes(512),
    "long.jsonl.zst": with_long_window(LINES),
    "commas.csv": as_csv(),
    "semicolons.CSV": "\ufeff" + as_csv(";", "\r\n"),
    "all-crlf.csv": as_csv().replace("\n", "\r\n"),
    "old-mac.csv": as_csv().replace("\n", "\r"),
    "tabs.tsv": as_csv("\t"),
    "unicode-text.tsv": as_csv("\t", "\r\n").encode("utf-16"),
    "title.csv": "Reviews of 2024,,\n\nExported today\n,,\n" + as_csv(),
    "capitals.csv": as_csv().replace("id,text,by", "ID, Text ,By"),
    "sep.csv": "sep=;\n" + as_csv(";"),
    "empty-rows.csv": as_csv(end="\n,,\n\n"),
    "joined.csv": as_csv(rows=ROWS[:2]) + "\ufeff" + as_csv(rows=ROWS[2:]),
    "a.csv.gz": gzip.compress(as_csv().encode()),
    "a.feather": as_arrow(pa.ipc.new_file, options=pa.ipc.IpcWriteOptions(compression="zstd")),
    "stream.arrow": as_arrow(pa.ipc.new_stream),
    "dictionary.arrow": as_arrow(pa.ipc.new_stream, DICTIONARY),
    "view.arrow": as_arrow(pa.ipc.new_file, pa.table({"text": pa.array(CELLS, pa.string_view())})),
    "dictionary.parquet": as_arrow(pq.ParquetWriter, DICTIONARY),
    "a.parquet.gz": gzip.compress(PARQUET),
}


def save(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return name


def rows_of(path, **options):
    return read_shard(dataset.encode(path, "out", **GPT2 | options).shards[0])


@pytest.mark.parametrize("name", SAVED)
def test_a_file_in_a_folder_gives_the_clean_rows(name):
    save(f"data/{name}", SAVED[name])
    assert rows_of("data") == expected_rows(CELLS)


@pytest.mark.parametrize("name", SAVED)
def test_standard_input_is_told_by_its_content(name, monkeypatch):
    data = Path(save(name, SAVED[name])).read_bytes()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert rows_of("-") == expected_rows(CELLS)


def test_each_standard_input_has_a_shard_of_its_own():
    command = ["encode", "--field", "text", "-m", "gpt2", "-o", "out"]
    for text in ("one", "two", "two"):
        assert run(*command, stdin=json.dumps({"text": text}).encode()) == (0, "2\n", "")
    shards = sorted(map(read_shard, Path("out").glob("stdin*.bin")))
    assert shards == [expected_rows(["one"]), expected_rows(["two"])]


def test_a_long_json_array_is_read_a_piece_at_a_time():
    texts = [*TEXTS * 3, "long " * 50_000, "é\U0001f600" * 20_000]
    save("a.json", json.dumps([{"n": 1.5e10, "ok": False, "text": text} for text in texts]))
    assert rows_of("a.json") == expected_rows(texts)


def test_a_csv_file_with_one_column_may_have_any_separator_in_its_text():
    save("a.csv", 'text\nyes, no; maybe\n"two\nlines"\ntext\n')
    assert rows_of("a.csv") == expected_rows(["yes, no; maybe", "two\nlines", "text"])


def test_an_encoding_can_be_named():
    save("a.csv", as_csv().encode("cp1252"))
    assert re.match(r"a.csv, row 5 \(line 7\): it is not UTF-8.*--encoding", refusal("a.csv"))
    assert rows_of("a.csv", encoding="cp1252") == expected_rows(CELLS)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", "id;body\n1;text\n", "row 1: there is no field 'text'; it has 'id', 'body'"),
        (
            "a.csv",
            "id,text\n1,a\n2,b,c\n",
            "row 2 (line 3): the header has 2 cells, and this row has 3",
        ),
        (
            "a.csv",
            "text,id\na,1\nb\n",
            "row 2 (line 3): the header has 2 cells, and this row has 1",
        ),
        ("a.csv", 'id,text\n1,"cut off\n2,b\n', "row 1 (line 2): it is not valid CSV"),
        ("a.csv", "text,text\na,b\n", "row 1: several columns are named 'text'"),
        (
            "a.json",
            '[{"text": "a"}, {"text": "b"}',
            "row 3: it is not valid JSON (the array is cut",
        ),
        ("a.json", '[{"text": "a"}, {"text": "b', "row 2: it is not valid JSON (Unterminated"),
        ("a.json", '{"rows": [{"text": "a"}]}', "row 1: there is no field 'text'; it has 'rows'"),
        ("a.jsonl", 'Reviews\n{"text": "a"}', "row 1: it is not valid JSON"),
        ("a.jsonl.xz", lzma.compress(LINES)[:-9], "row 1: the file is cut off or damaged"),
        ("a.jsonl.bz2", bz2.compress(LINES)[:-9], "row 1: the file is cut off or damaged"),
        ("a.xlsx", b"PK\x03\x04", "row 1: it is a workbook or a ZIP archive; save it as CSV"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(name, data, message):
    assert refusal(save(name, data)).startswith(f"{name}, {message}")


@pytest.mark.parametrize(
    ("data", "remedy"),
    [
        ('// Reviews\n[{"text": "a"}]', "remove the comment"),
        ('```json\n[{"text": "a"}]\n```', "remove the code fence"),
        ('[{"text": "a"},\n]', "remove the comma after the last item"),
        ('{"text": "a", }', "remove the comma after the last item"),
        ('[{"text": "a,]" "b": 1}]', "correct the file"),
    ],
)
def test_json_as_people_type_it_names_what_to_remove(data, remedy):
    assert refusal(save("a.json", data)).endswith(remedy)


@pytest.mark.parametrize("name", ["a.json", "a.parquet", "a.arrow"])
def test_nested_keys(name):
    rows = [
        {"meta": {"a.b": {"title": "one"}}},
        {"meta": None},
        {"meta": {"a.b": {"title": "two"}}},
    ]
    writer = pq.ParquetWriter if name == "a.parquet" else pa.ipc.new_file
    save(
        name, json.dumps(rows) if name == "a.json" else as_arrow(writer, pa.Table.from_pylist(rows))
    )
    assert rows_of(name, field="meta.a.b.title") == expected_rows(["one", None, "two"])
    with pytest.raises(omnitok.FormatError, match=r"no field 'meta\.x'; it has 'meta\.a\.b'"):
        dataset.count(name, field="meta.x", model="gpt2")


def test_a_data_set_that_git_ignores_is_read():
    write("data/a.jsonl", ["a"])
    save(".gitignore", "*.jsonl")
    subprocess.run(["git", "init", "--quiet"], check=True)
    assert rows_of("data") == expected_rows(["a"])


def test_each_file_in_a_folder_is_read_once_or_reported():
    for name in ["data/a.jsonl", "data/b.json", "data/deep/c.parquet", "disk/d.jsonl"]:
        write(name, ["a"])
    os.symlink("../disk", "data/linked")
    os.symlink("a.jsonl", "data/0.jsonl")
    os.symlink("..", "data/deep/loop")
    write("data/.cache/e.jsonl", ["a"])
    left_out = ["data/.cache", save("data/README.md", "a"), save("data/info.json", '{"rows": 4}')]
    for skipped in (0, 4):
        with pytest.warns(UserWarning, match="not read.*README"):
            summary = dataset.encode("data", "data", **GPT2)
        assert (summary.rows, summary.skipped, sorted(summary.left_out)) == (4, skipped, left_out)
    assert os.path.abspath("data/a.bin") in summary.shards


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('[{"other": 1}, {"text": "b c d"}]', "there is no field 'text'; it has 'other'"),
        ('{"other": 1}\n{"other": 2}\n{"text": "b c d"}', "there is no field 'text'"),
        ('[null, {"text": "b c d"}]', "it is null"),
        ('[[{"text": "b c d"}]]', "it is a list"),
        ('{"version": 1, "data": [{"text": "b c d"}]}', "there is no field 'text'"),
    ],
)
def test_a_file_with_the_field_in_any_row_is_data(data, message):
    write("data/a.jsonl", ["a"]), save("data/b.json", data)
    with pytest.raises(omnitok.FormatError, match=f"b.json, row 1: {message}"):
        dataset.count("data", **GPT2)


def test_a_header_in_another_encoding_is_not_taken_for_other_fields():
    save("data/a.csv", "Größe\na\n"), save("data/b.csv", "Größe\nb\n".encode("cp1252"))
    with pytest.raises(omnitok.FormatError, match=r"b\.csv, row 1: it is not UTF-8"):
        dataset.count("data", field="Größe", model="gpt2")


@pytest.mark.parametrize("option", ["--budget", "--budget-each"])
def test_a_budget_does_not_pass_on_data_that_was_not_read(option):
    write("data/a.jsonl", ["a"]), save("data/README.md", "# The text"), save("data/_SUCCESS", "")
    save("data/info.json", '{"features": {"text": {"dtype": "string"}}, "splits": [{"rows": 1}]}')
    assert run("count", "--field", "text", option, "2", "data")[:2] == (0, "1\n")
    save("data/part-00000", '{"text": "b c d"}')
    status, _, error = run("count", "--field", "text", option, "2", "data")
    assert status == 2 and "data/part-00000 looks like data" in error
    assert run("count", "--field", "text", option, "4", "data", "data/part-00000")[:2] == (0, "4\n")


def test_the_command_reports_what_it_leaves_out():
    write("data/a.jsonl", ["a"]), save("data/notes.txt", "a")
    status, output, error = run("count", "--field", "text", "data")
    assert (status, output) == (0, "1\n") and error.endswith(": data/notes.txt\n")


@pytest.mark.parametrize("small_chunk_bytes", [0, 1 << 20])
@pytest.mark.parametrize("store_schema", [True, False])
def test_a_repeated_long_row_is_not_held_many_times(monkeypatch, small_chunk_bytes, store_schema):
    monkeypatch.setattr("omnitok.dataset.tables._SMALL_CHUNK_BYTES", small_chunk_bytes)
    column = pa.DictionaryArray.from_arrays([0] * 10 + [1] * 300, ["a", "word " * 10_000])
    pq.write_table(pa.table({"text": column}), "a.parquet", store_schema=store_schema)
    [source], _ = inputs.find(["a.parquet"], None)
    batches = [batch.values for batch in reading.Reader(source, "text", None).batches(5000)]
    assert [text for batch in batches for text in batch.to_pylist()] == column.to_pylist()
    assert max(batch.get_total_buffer_size() for batch in batches) < 120_000
