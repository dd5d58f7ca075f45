"""A file of chats to ids and masks: `python -m benchmarks.chat_shards [speed] [memory]`.

The peer is `datasets.map` with transformers, in batches and with a process for each core. Each
sample is a new process, timed once its model is loaded. The two take turns, their ids and masks
must agree, and the ratio is the median over the rounds.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from devkit import corpus, models

CHATS = 50_000

#: transformers finds the replies only if the template marks them, as this copy of SmolLM2's does.
MARKED_TEMPLATE = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\\n' }}"
    "{% if m.role == 'assistant' %}{% generation %}{{ m.content + '<|im_end|>' }}"
    "{% endgeneration %}{% else %}{{ m.content + '<|im_end|>' }}{% endif %}{{ '\\n' }}{% endfor %}"
)

_SCRIPT = """
import hashlib, json, os, re, sys, time, numpy, pyarrow
model, data, out, template = sys.argv[1:]
{setup}
cpu, wall = sum(os.times()[:4]), time.perf_counter()
{work}
figures = {{"cpu": sum(os.times()[:4]) - cpu, "wall": time.perf_counter() - wall}}
figures["peak"] = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000
{result}
digests = [hashlib.sha256(array.astype("u2")).hexdigest() for array in (ids, mask)]
print(json.dumps(figures | {{"digests": digests, "tokens": len(ids)}}))
"""
_OMNITOK = {
    "setup": "import omnitok, omnitok.dataset; tok = omnitok.from_pretrained(model)",
    "work": "omnitok.dataset.encode(data, out, field='messages', model=tok)",
    "result": "ids = numpy.memmap(out + '/chats.bin', 'u2', 'r')\n"
    "mask = numpy.load(out + '/chats.mask.npy')",
}
_PEER = {
    "setup": """
import datasets, transformers
datasets.disable_progress_bars()
# AutoTokenizer's class for this model drops the split at digits that tokenizer.json has.
tok = transformers.PreTrainedTokenizerFast.from_pretrained(model)
def encode(batch):
    rows = tok.apply_chat_template(
        batch["messages"], chat_template=template, return_assistant_tokens_mask=True
    )
    return {"ids": rows["input_ids"], "mask": rows["assistant_masks"]}
""",
    "work": "rows = datasets.Dataset.from_json(data, cache_dir=out)\n"
    "rows = rows.map(encode, batched=True, remove_columns='messages', num_proc=os.cpu_count())",
    "result": "ids, mask = (rows.data[it].combine_chunks().flatten().to_numpy() "
    "for it in ('ids', 'mask'))",
}


def write_chats(path: Path, count: int) -> None:
    """Write chats of one to three exchanges. The corpus repeats only once it has all been used."""
    text = "".join(corpus.documents("prose") + corpus.documents("code"))
    # The peer would read text such as <filename> in a message as a special token.
    text = text.replace("<", "< ")
    rng, at = random.Random(0), 0

    def message(role: str, longest: int) -> dict:
        nonlocal at
        start = at % (len(text) - longest)
        at = start + rng.randint(20, longest)
        return {"role": role, "content": f"So {text[start:at].strip()}."}

    with path.open("w") as file:
        for _ in range(count):
            messages = [{"role": "system", "content": "You are a helpful assistant."}]
            for _ in range(rng.randint(1, 3)):
                messages += [message("user", 300), message("assistant", 900)]
            file.write(json.dumps({"messages": messages}) + "\n")


def sample(steps: dict[str, str], data: Path) -> dict:
    # numpy's idle threads spin after they start.
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
    with tempfile.TemporaryDirectory(dir=data.parent) as out:
        arguments = [models.hub(models.SMOLLM2), data, out, MARKED_TEMPLATE]
        command = [sys.executable, "-c", _SCRIPT.format(**steps), *arguments]
        return json.loads(subprocess.check_output(command, env=variables))


def speed(data: Path, arguments: argparse.Namespace) -> None:
    write_chats(data, arguments.chats)
    rounds = [(sample(_OMNITOK, data), sample(_PEER, data)) for _ in range(arguments.rounds)]
    ours, theirs = rounds[0]
    size = f"{data.stat().st_size / 1e6:.0f} MB and {ours['tokens']:,} tokens"
    if ours["digests"] != theirs["digests"]:
        raise SystemExit("The two give different ids or masks.")
    print(f"{arguments.chats:,} chats, {size}, with SmolLM2")
    for unit in ("cpu", "wall"):
        seconds = [statistics.median(turn[side][unit] for turn in rounds) for side in (0, 1)]
        ratio = statistics.median(theirs[unit] / ours[unit] for ours, theirs in rounds)
        print(
            f"  {unit:4} omnitok {seconds[0]:.2f} s, the peer {seconds[1]:.1f} s: {ratio:.1f} times"
        )


def memory(data: Path, arguments: argparse.Namespace) -> None:
    write_chats(data, 10 * arguments.chats)
    print(f"{10 * arguments.chats:,} chats: a peak of {sample(_OMNITOK, data)['peak']:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", default=["speed", "memory"])
    parser.add_argument("--chats", type=int, default=CHATS)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    for measure in (speed, memory):
        if measure.__name__ in arguments.measures:
            with tempfile.TemporaryDirectory() as scratch:
                measure(Path(scratch) / "chats.jsonl", arguments)
