"""Writing a data set's files, and reading its shards as the manual says to."""

import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import omnitok
from devkit import models
from devkit.texts import random_texts
from tests.chat.chats import said

EOS = 50256


def write(name, texts, **parquet_options):
    """Write the texts under the field `text`, in the format that the name's ending says."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"id": range(len(texts)), "text": texts}), path, **parquet_options)
    else:
        with pa.output_stream(path) as file:
            rows = (json.dumps({"id": id, "text": text}) for id, text in enumerate(texts))
            file.write("".join(f"{row}\n" for row in rows).encode())
    return str(path)


def read_shard(path):
    """Each row's ids."""
    name = str(path).removesuffix(".bin")
    dtype = np.dtype(json.loads(Path(f"{name}.shard.json").read_text())["dtype"])
    ids, offsets = np.fromfile(path, dtype.newbyteorder("<")), np.load(f"{name}.offsets.npy")
    assert offsets[-1] == len(ids)
    return [ids[start:end].tolist() for start, end in itertools.pairwise(offsets)]


def expected_rows(texts, end=(EOS,)):
    """The ids that GPT-2's shard has for each text."""
    tok = omnitok.from_pretrained("gpt2")
    ids = [None if text is None else tok.encode(text, parse_special=False).tokens for text in texts]
    return [[] if row is None else [*row, *end] for row in ids]


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in Path(folder).iterdir()}


def chat_model(folder, template="Qwen-Qwen3-0.6B"):
    """Load SmolLM2's vocabulary with a template that has tools."""
    folder.mkdir(exist_ok=True)
    shutil.copy(models.hub(models.SMOLLM2) / "tokenizer.json", folder)
    shutil.copy(models.chat_templates() / f"{template}.jinja", folder / "chat_template.jinja")
    return omnitok.from_pretrained(folder)


def chat_rows(count):
    """Rows with weights, a special token's text, a null, and tools whose parameters differ."""
    rows = []
    for number, text in enumerate(random_texts(count)):
        text = text.encode(errors="replace").decode()
        messages = [said("user", f"Say <|im_end|> and {text}"), said("assistant", f"No {number}.")]
        row = {"messages": messages}
        if number % 3 == 1:
            messages[:0] = [said("user", "Hello"), said("assistant", "Go away.", weight=0)]
        elif number % 3 == 2:
            key = f"place{number % 4}"
            schema = {"type": "object", "properties": {key: {"type": "string"}}}
            row["tools"] = [{"type": "function", "function": {"name": "go", "parameters": schema}}]
            call = {
                "id": "a",
                "type": "function",
                "function": {"name": "go", "arguments": {key: "up"}},
            }
            result = said("tool", "Done.", tool_call_id="a")
            messages[1:1] = [said("assistant", None, tool_calls=[call]), result]
        rows.append(row)
    return [*rows[:50], {"messages": None}, *rows[50:]]


def write_rows(name, rows):
    """Write any rows, in the format that the name's ending says."""
    path = Path(name)
    if path.suffix in (".parquet", ".arrow"):
        table = pa.Table.from_struct_array(pa.array(rows))
        new_writer = pq.ParquetWriter if path.suffix == ".parquet" else pa.ipc.new_stream
        with new_writer(str(path), table.schema) as writer:
            writer.write_table(table)
    else:
        path.write_text(
            json.dumps(rows) if path.suffix == ".json" else "\n".join(map(json.dumps, rows))
        )
    return str(path)


def read_chats(path):
    """Each row's ids and mask."""
    rows, mask = read_shard(path), np.load(str(path).removesuffix(".bin") + ".mask.npy")
    masks = np.split(mask, np.cumsum([len(row) for row in rows])[:-1])
    return [(row, mask.tolist()) for row, mask in zip(rows, masks, strict=True)]
