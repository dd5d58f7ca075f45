"""Writing a data set's files, and reading its shards as the manual says to."""

import itertools
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import omnitok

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
