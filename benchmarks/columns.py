"""Data sets and model inputs against the peers: `python -m benchmarks.columns [WORD...]`.

Each sample is a new process on all cores, timed once its model is loaded, on text that it has not
seen. The libraries take turns, their outputs must agree, and a ratio is the median over the rounds.
"""

import json
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pyarrow
import pyarrow.parquet

from devkit import corpus, models
from devkit.fixtures import ROOT
from devkit.peers import LIBRARIES

ROUNDS = 5
PASSAGE_CHARS = 600
BATCH_ROWS = 256

#: `setup` loads the model, `work` is timed, and `result` is the bytes that must agree.
_SCRIPT = """
import hashlib, json, re, sys, time, numpy, pyarrow.parquet
model, data, out = sys.argv[1:]
{setup}
cpu, wall = time.process_time(), time.perf_counter()
{work}
figures = {{"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall}}
figures["peak"] = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000
print(json.dumps(figures | {{"digest": hashlib.sha256({result}).hexdigest()}}))
"""
_SHARD = {
    "omnitok": (
        "import omnitok, omnitok.dataset; tok = omnitok.from_pretrained(model)",
        "omnitok.dataset.encode(data, out, field='text', model=tok, eos=False)",
    ),
    "fastokens": (
        "import fastokens; tok = fastokens.Tokenizer.from_file(model)",
        "with open(out + '/data.bin', 'wb') as file:\n"
        "  for batch in pyarrow.parquet.ParquetFile(data).iter_batches(1024, columns=['text']):\n"
        "    ids, _ = tok.encode_batch_flat(batch['text'].to_pylist())\n"
        "    numpy.frombuffer(ids, 'u4').astype('u2').tofile(file)",
    ),
    "gigatoken": (
        "import awkward, gigatoken; tok = gigatoken.Tokenizer.from_json(open(model, 'rb').read())",
        "rows = tok.encode_files(gigatoken.ParquetFileSource([data]))\n"
        "awkward.to_numpy(awkward.flatten(rows)).astype('u2').tofile(out + '/data.bin')",
    ),
}
_BATCHES = "batches = json.load(open(data)); "
_INPUTS = {
    "omnitok": (
        _BATCHES + "import omnitok; tok = omnitok.from_pretrained(model)",
        "arrays = [list(tok.model_inputs(texts, max_tokens=256).values()) for texts in batches]",
    ),
    "tokenizers-0.23": (
        _BATCHES + "import tokenizers; tok = tokenizers.Tokenizer.from_file(model)\n"
        "tok.enable_truncation(256); tok.enable_padding()",
        "keys = 'ids', 'type_ids', 'attention_mask'\n"
        "arrays = [[numpy.array([getattr(row, key) for row in rows]) for key in keys]\n"
        "          for rows in map(tok.encode_batch_fast, batches)]",
    ),
}


def sample(library: str, steps: tuple[str, str], result: str, model: Path, data: Path) -> dict:
    script = _SCRIPT.format(setup=steps[0], work=steps[1], result=result)
    path = [*LIBRARIES[library].import_path(), sysconfig.get_path("platlib")]
    # numpy's idle threads spin after they start.
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(path), "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory(dir=data.parent) as out:
        command = [sys.executable, "-c", script, model, data, out]
        return json.loads(subprocess.check_output(command, env=variables, cwd=ROOT))


def compare(libraries: dict, result: str, model: Path, data: Path) -> None:
    rounds = [
        {name: sample(name, steps, result, model, data) for name, steps in libraries.items()}
        for _ in range(ROUNDS)
    ]
    for name in libraries:
        line = f"  {name:16}"
        for unit in ("cpu", "wall"):
            seconds = statistics.median(turn[name][unit] for turn in rounds)
            ratio = statistics.median(turn["omnitok"][unit] / turn[name][unit] for turn in rounds)
            line += f"{unit} {seconds:5.2f} s (omnitok takes {ratio:.3f} of it)  "
        agrees = rounds[0][name]["digest"] == rounds[0]["omnitok"]["digest"]
        print(line + ("" if agrees else "DIFFERS"), flush=True)


def documents() -> list[str]:
    return [text for kind in corpus.KINDS for text in corpus.documents(kind)]


def shards(folder: Path) -> None:
    table = pyarrow.table({"text": documents()})
    pyarrow.parquet.write_table(table, folder / "data.parquet", row_group_size=1000)
    print(f"{table.nbytes / 1e6:.0f} MB of text, from Parquet to a uint16 file, with GPT-2")
    model = models.hub(models.GPT2) / "tokenizer.json"
    compare(_SHARD, "open(out + '/data.bin', 'rb').read()", model, folder / "data.parquet")


def inputs(folder: Path) -> None:
    text = "".join(corpus.documents("prose", 4))
    passages = [text[at : at + PASSAGE_CHARS] for at in range(0, len(text), PASSAGE_CHARS)]
    batches = [passages[at : at + BATCH_ROWS] for at in range(0, len(passages), BATCH_ROWS)]
    (folder / "batches.json").write_text(json.dumps(batches))
    print(f"{len(passages):,} passages as BERT's inputs, {BATCH_ROWS} at a time")
    result = "b''.join(array.tobytes() for batch in arrays for array in batch)"
    compare(_INPUTS, result, models.hub(models.BERT) / "tokenizer.json", folder / "batches.json")


def memory(folder: Path) -> None:
    """The text repeats here, since only memory is measured."""
    table, model = pyarrow.table({"text": documents()}), models.hub(models.GPT2)
    lines = "".join(json.dumps(row) + "\n" for row in table.to_pylist()).encode()
    for megabytes in (200, 2000):
        copies = round(megabytes * 1e6 / table.nbytes)
        pyarrow.parquet.write_table(pyarrow.concat_tables([table] * copies), folder / "a.parquet")
        with pyarrow.output_stream(folder / "a.jsonl.zst") as file:
            for _ in range(copies):
                file.write(lines)
        for name in ("a.parquet", "a.jsonl.zst"):
            peak = sample("omnitok", _SHARD["omnitok"], "b''", model, folder / name)["peak"]
            print(f"{copies * table.nbytes / 1e6:,.0f} MB in {name}: a peak of {peak:.0f} MB")


if __name__ == "__main__":
    for measure in (shards, inputs, memory):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                measure(Path(scratch))
