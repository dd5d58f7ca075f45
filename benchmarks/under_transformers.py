"""transformers alone, accelerated, and with fastokens: `python -m benchmarks.under_transformers`.

Each sample is a new tokenizer in a forked process on one core, timed on prose that the process has
not seen. The libraries take turns, their ids must agree, and a ratio is the median over the rounds.
"""

import hashlib
import multiprocessing
import os
import statistics
import sys
import time

from transformers import AutoTokenizer

from devkit import corpus, models
from devkit.peers import LIBRARIES

REPOS = [models.BERT, models.ROBERTA, models.XLM_ROBERTA, models.T5, models.GPT2, models.SMOLLM2]
ROUNDS = 5
PASSAGE_CHARS = 1000
PASSAGE_COUNT = 1024
BATCH_ROWS = 256
SHORT_CHARS = 40


def load(library: str, repo: str):
    """Return the tokenizer, and the seconds that `accelerate` took."""
    if library == "fastokens":
        sys.path += LIBRARIES[library].import_path()
        import fastokens

        fastokens.patch_transformers()
    tokenizer = AutoTokenizer.from_pretrained(models.hub(repo))
    start = time.perf_counter()
    if library == "omnitok":
        from omnitok.compat.transformers import accelerate

        accelerate(tokenizer)
    return tokenizer, time.perf_counter() - start


def sample(library: str, repo: str, text: str) -> dict | None:
    """Return the seconds for each job, or None if the library does not take over the model."""
    try:
        tokenizer, setup = load(library, repo)
    except ValueError:
        return None
    if library == "fastokens" and "fastokens" not in type(tokenizer._tokenizer).__module__:
        return None
    passages = [text[at : at + PASSAGE_CHARS] for at in range(0, len(text), PASSAGE_CHARS)]
    long, short = passages[:PASSAGE_COUNT], [it[:SHORT_CHARS] for it in passages[PASSAGE_COUNT:]]
    batches = [long[at : at + BATCH_ROWS] for at in range(0, len(long), BATCH_ROWS)]
    start = time.process_time()
    ids = [tokenizer(texts, truncation=True, max_length=256)["input_ids"] for texts in batches]
    middle = time.process_time()
    ids += [tokenizer(text)["input_ids"] for text in short]
    figures = {"batch": middle - start, "short": time.process_time() - middle, "setup": setup}
    return figures | {"digest": hashlib.sha256(repr(ids).encode()).hexdigest()}


def in_new_process(*arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(sample, arguments)


def main(repos: list[str]) -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    os.environ.update(OMNITOK_THREADS="1", RAYON_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    text = "".join(corpus.documents("prose", 3))[: 2 * PASSAGE_COUNT * PASSAGE_CHARS]
    print("How many times as fast as transformers alone")
    for repo in repos:
        in_new_process("omnitok", repo, "")  # Fills the compiled cache.
        libraries = ["transformers", "omnitok", "fastokens"]
        rounds = [{it: in_new_process(it, repo, text) for it in libraries} for _ in range(ROUNDS)]
        setup = statistics.median(turn["omnitok"]["setup"] for turn in rounds)
        print(f"{repo}: accelerate takes {setup:.2f} s")
        for library in libraries[1:]:
            if rounds[0][library] is None:
                print(f"  {library:10} does not load it")
                continue
            batch, short = (
                statistics.median(turn["transformers"][job] / turn[library][job] for turn in rounds)
                for job in ("batch", "short")
            )
            agrees = rounds[0][library]["digest"] == rounds[0]["transformers"]["digest"]
            verdict = "" if agrees else "  DIFFERS"
            print(
                f"  {library:10} batch {batch:5.1f}  short call {short:4.2f}{verdict}", flush=True
            )


if __name__ == "__main__":
    main(sys.argv[1:] or REPOS)
