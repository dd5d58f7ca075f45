"""Time and memory at a usual size and at ten times it: `python -m benchmarks.scaling [WORD...]`.

Each call runs once, on one thread, in a fork of a process that has loaded the model and holds the
input. Its time is the processor's, and its memory is how far the peak rises. It needs Linux.
"""

import json
import os
import random
import re
import resource
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import omnitok
from devkit import fixtures, models, stand_ins

USUAL_CHARS = 200_000
MAX_SECONDS = 30

#: Given a size, it prepares the input and returns the call to measure.
Job = Callable[[int], Callable[[], object]]


def delegated() -> omnitok.Tokenizer:
    """GPT-2 with a normalizer that our own engines lack."""
    content = json.loads((models.hub(models.GPT2) / "tokenizer.json").read_bytes())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tokenizer.json")
        path.write_text(json.dumps({**content, "normalizer": {"type": "Lowercase"}}))
        tok = omnitok.from_pretrained(path)
    assert tok.engine == "tokenizers"
    return tok


ENGINES: dict[str, Callable[[], omnitok.Tokenizer]] = {
    "Byte-level BPE": lambda: omnitok.from_pretrained("gpt-4o"),
    "BPE by regex": lambda: omnitok.from_pretrained(models.gguf("falcon")),
    "SentencePiece BPE": lambda: omnitok.from_pretrained(models.gguf("llama-spm")),
    "WordPiece": lambda: omnitok.from_pretrained(models.hub(models.BERT)),
    "Unigram": lambda: omnitok.from_pretrained(models.hub(models.T5)),
    "Unigram `.model`": lambda: omnitok.from_pretrained(models.hub(models.T5) / "spiece.model"),
    "`tokenizers` crate": delegated,
    "`python` backend": lambda: omnitok.from_pretrained("gpt-4o", backend="python"),
}
CALLS: dict[str, Callable[[omnitok.Tokenizer, str], object]] = {
    "count": lambda tok, text: tok.count(text),
    "encode": lambda tok, text: tok.encode(text),
    "offsets": lambda tok, text: tok.offsets(text),
    "chunk": lambda tok, text: tok.chunk(text, 512),
    "document": lambda tok, text: tok.document(text).num_tokens,
}


@cache
def code(size: int) -> str:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(file.read_text(encoding="utf-8") for file in files)[:size]


@cache
def one_piece(size: int) -> str:
    return "".join(random.Random(0).choices("etaoinshrdlu", k=size))


def text_rows(is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, list[Job]]]:
    for engine, load in ENGINES.items():
        if is_wanted(engine):
            tok = load()
            tok.offsets("Warm")
            for kind, make in (("code", code), ("one piece", one_piece)):
                yield f"{engine}, {kind}", [partial(on_text, tok, c, make) for c in CALLS.values()]


def on_text(
    tok: omnitok.Tokenizer, call: Callable[..., object], make: Callable[[int], str], size: int
) -> Callable[[], object]:
    """The slowest engines get a tenth of the text."""
    return partial(call, tok, make(size if tok.engine == "omnitok" else size // 10))


def chat(name: object, template: str | None, size: int, extra: str = "") -> Callable[[], object]:
    tok, text = omnitok.from_pretrained(str(name)), code(size)
    options = (
        {"chat_template": (models.chat_templates() / template).read_text()} if template else {}
    )
    messages = [
        {"role": ("user", "assistant")[index % 2], "content": text[start : start + 500] + extra}
        for index, start in enumerate(range(0, size, 500))
    ]
    tok.count_messages(messages[:1], **options)
    return partial(tok.count_messages, messages, **options)


def template(size: int) -> Callable[[], object]:
    tok, line = (
        omnitok.from_pretrained("gpt2"),
        "{% if messages %}{{ messages[0].role }}{% endif %}",
    )
    render = partial(tok.apply_chat_template, [{"role": "user", "content": "Hi"}])
    render(chat_template=line)
    return partial(render, chat_template=line * (size // 20 // len(line)))


def reply(url: str, size: int) -> Callable[[], object]:
    return partial(omnitok.from_pretrained("m", base_url=url, server="vllm").count, code(size))


def schema(size: int) -> Callable[[], object]:
    from omnitok.grammar import GuidanceBackend

    properties = {f"field_{n}": {"type": "string"} for n in range(size // 1000)}
    spec = json.dumps({"type": "object", "properties": properties})
    return partial(GuidanceBackend(omnitok.from_pretrained("gpt2")).compile_grammar, "json", spec)


def measure(call: Callable[[], object]) -> tuple[float, float]:
    """Milliseconds and megabytes, which are infinite if the call does not end in time."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            resource.setrlimit(resource.RLIMIT_CPU, (MAX_SECONDS, MAX_SECONDS))
            Path("/proc/self/clear_refs").write_text("5")
            before, start = _peak_megabytes(), time.process_time()
            call()
            cost = 1000 * (time.process_time() - start), _peak_megabytes() - before
            os.write(writer, json.dumps(cost).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        milliseconds, megabytes = json.loads(pipe.read() or "[Infinity, Infinity]")
    os.waitpid(child, 0)
    return milliseconds, megabytes


def _peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def print_row(label: str, jobs: list[Job]) -> None:
    cells = []
    for job in jobs:
        (usual_ms, usual_mb), (ms, mb) = (measure(job(USUAL_CHARS * n)) for n in (1, 10))
        cells.append(f"{usual_ms:,.0f} → {ms:,.0f} ms, {usual_mb:,.0f} → {mb:,.0f} MB")
    print(f"| {' | '.join([label, *cells])} |", flush=True)


def main(*words: str) -> None:
    def is_wanted(label: str) -> bool:
        return not words or any(word in label for word in words)

    fixtures.seed_tiktoken()
    os.environ["OMNITOK_THREADS"] = "1"
    print(f"| Engine and text | {' | '.join(f'`{name}`' for name in CALLS)} |")
    for label, jobs in text_rows(is_wanted):
        print_row(label, jobs)

    def answer(path: str, body: dict[str, str]) -> tuple[int, object]:
        count = len(body["prompt"]) // 4
        return 200, {"tokens": [12345] * count, "token_strs": ["word"] * count}

    smollm2, qwen3 = models.hub(models.SMOLLM2), "Qwen-Qwen3-0.6B.jinja"
    with stand_ins.serving(answer) as server:
        others: dict[str, Job] = {
            "A server's reply": partial(reply, server.url),
            "A chat, in OpenAI's framing": partial(chat, "gpt-4o", None),
            "A chat, in Qwen 3's template": partial(chat, smollm2, qwen3),
            "A chat in it, with a special token in each message": partial(
                chat, smollm2, qwen3, extra="<|im_end|>"
            ),
            "A template, compiled": template,
            "A JSON schema, compiled": schema,
        }
        for label, job in others.items():
            if is_wanted(label):
                print_row(label, [job])


if __name__ == "__main__":
    main(*sys.argv[1:])
