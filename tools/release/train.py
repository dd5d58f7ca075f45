"""Gives an instrumented build the work that profile-guided optimisation is to favour.

Code that does not run here is compiled for size, so each kind of model and of call has a turn. The
text is the checkout's own, and for other languages, tokens drawn from a vocabulary.
"""

import random
from pathlib import Path

import omnitok

ROOT = Path(__file__).parents[2]
MODELS = [
    "gpt-4o",
    "gpt-4",
    "claude-sonnet-5",
    "gemini-2.5-pro",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-bert/bert-base-uncased",
    "FacebookAI/xlm-roberta-base",
    "https://huggingface.co/google/flan-t5-small/resolve/main/spiece.model",
]


def words() -> list[str]:
    """o200k's tokens that are whole characters, commonest first."""
    vocab = omnitok.from_pretrained("gpt-4o").vocab
    tokens = ((vocab.token_bytes(id) or b"").decode(errors="replace") for id in range(199_000))
    return [token for token in tokens if token.strip() and "\ufffd" not in token]


def texts(tokens: list[str]) -> list[str]:
    folders = ("docs", "lua", "python", "rust", "tests")
    files = sorted(file for folder in folders for file in (ROOT / folder).rglob("*"))
    own = [file.read_text("utf-8") for file in files if file.suffix in (".md", ".py", ".rs")]
    foreign, rng = [token for token in tokens if not token.isascii()], random.Random(0)
    weights = [1 / (rank + 20) for rank in range(len(foreign))]
    return own + ["".join(rng.choices(foreign, weights, k=3000)) for _ in range(60)]


def exercise(tok: omnitok.Tokenizer, documents: list[str]) -> None:
    for number, text in enumerate(documents):
        tok.count(text) if number % 2 else tok.decode(tok.encode(text).tokens)
    for text in documents[::10]:
        tok.offsets(text)
        tok.chunk(text, 200)
        for at in range(0, len(text), 50):
            tok.count(text[at : at + 50])
            tok.encode(text[at + 1 : at + 51])
        document = tok.document(text)
        for at in range(0, len(text), 500):
            document.replace(at, at + 1, "x")
    tok.encode_batch(documents[::5])
    tok.encode_column(documents[::5])
    tok.encode("".join(documents))
    tok.encode("中" * 100_000 + " " + "ab" * 100_000)


def main() -> None:
    documents = texts(words())
    for name in MODELS:
        exercise(omnitok.from_pretrained(name, backend="native"), documents)


if __name__ == "__main__":
    main()
