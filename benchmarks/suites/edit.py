"""From one edit to the new count: omnitok's document against a recount. One core, CPU time."""

import random
from collections.abc import Iterator
from functools import partial

from benchmarks.processes import InWorker
from benchmarks.rows import Row, Workload
from benchmarks.timings import editing
from devkit import corpus

MODELS = ("o200k_base", "llama3", "bert", "gemma")


def rows(workload: Workload) -> Iterator[Row]:
    small = min(workload.megabytes, 1)
    for kind in ("code", "prose"):
        for megabytes in (small, 10 * small):
            whole = b"".join(workload.texts(kind, megabytes))
            text = whole[: round(megabytes * corpus.MEGABYTE)].decode(errors="ignore").encode()
            baseline = None if megabytes == small else f"{kind}, {small:g} MB"
            measure = InWorker(partial(editing.edit, text))
            yield Row(f"{kind}, {megabytes:g} MB", measure, baseline=baseline)
    for label, text in _hard_to_cut(round(small * corpus.MEGABYTE)).items():
        # Typing more of the same makes no new place to cut.
        timing = partial(editing.edit, text, keys=text.decode()[:9])
        yield Row(label, InWorker(timing), has_peers=False)


def _hard_to_cut(byte_count: int) -> dict[str, bytes]:
    """Texts with few safe cuts, or none."""
    rng = random.Random(0)
    han = [chr(code) for code in range(0x4E00, 0x5A00)]
    units = {
        "digits": lambda: str(rng.randrange(10**9)),
        "dashed lines": lambda: "-" * 72 + "\n",
        "Han prose": lambda: "".join(rng.choices(han, k=rng.randrange(4, 30))) + rng.choice("，。"),
        "CSV": lambda: f"{rng.randrange(10**6)},{rng.random():.4f},name{rng.randrange(99)}\n",
    }
    texts = {
        label: "".join(make() for _ in range(byte_count // 8)) for label, make in units.items()
    }
    return {
        label: text.encode()[:byte_count].decode(errors="ignore").encode()
        for label, text in texts.items()
    }
