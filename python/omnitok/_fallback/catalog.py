"""The models that the fallback backends know by name, from the same file as the core.

They accept `openai/gpt-4o`, but not a name as Bedrock or Vertex writes it. They have no vocabulary
for Claude or Gemini.
"""

import difflib
import functools
import os
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

#: Claude and Gemini, by their makers' names or by those of Bedrock and Vertex AI.
_NATIVE_ONLY = r"(?:(?:bedrock[/:])?(?:[a-z-]+\.)?anthropic\.|models/)?(?:claude|gemini)[^/\\]*$"


class Entry(NamedTuple):
    """What the catalog has for a name."""

    encoding: str | None
    """None for a model whose vocabulary only the extension has."""
    exact: bool = True
    """False for a model of OpenAI's whose encoding is not published."""


@functools.cache
def table() -> dict[str, Any]:
    """The whole catalog. Its file explains each field."""
    return tomllib.loads((Path(__file__).parent / "catalog.toml").read_text(encoding="utf-8"))


def find(name: str) -> Entry | None:
    """Look up a model or an encoding. An existing path wins over a match by prefix alone."""
    if os.path.exists(name) and _bare(name) not in names() and context_window(name) is None:
        return None
    name = _bare(name)
    if re.match(_NATIVE_ONLY, name):
        return Entry(None, exact=False)
    # A name that still has a slash is a path or a repository, whatever it starts with.
    if "/" in name or "\\" in name:
        return None
    if name in table()["encodings"]:
        return Entry(name)
    # A fine-tuned model has the encoding of its base.
    base = name.removeprefix("ft:").partition(":")[0] if name.startswith("ft:") else name
    if encoding := encoding_of_model(base) or encoding_of_model(name):
        return Entry(encoding)
    for encoding, row in table()["encodings"].items():
        if base.startswith(tuple(row.get("more_prefixes", ()))):
            return Entry(encoding)
    if context_window(name) or name in names():
        return Entry(encoding_of_model(table()["families"]["openai"]["newest"]), exact=False)
    return None


def names() -> set[str]:
    """Each name that the catalog lists."""
    encodings, windows = table()["encodings"], table()["context_windows"]
    lists = [encodings, *windows.values(), *(row.get("models", ()) for row in encodings.values())]
    return {name for listed in lists for name in listed}


def encoding_of_model(model: str) -> str | None:
    """Return the encoding that lists this model, or else the one with its longest prefix."""
    prefixes: dict[str, str] = {}
    for encoding, row in table()["encodings"].items():
        if model in row.get("models", ()):
            return str(encoding)
        prefixes |= dict.fromkeys(filter(model.startswith, row.get("prefixes", ())), encoding)
    return prefixes[max(prefixes, key=len)] if prefixes else None


def context_window(name: str) -> int | None:
    """Return the context window of a model. Snapshots and fine-tunes have their base's."""
    name = _bare(name).removeprefix("ft:").partition(":")[0]
    tag = "|".join(table()["snapshot_tags"])
    snapshot = re.compile(f"(?:[-@](?:{tag}|[0-9]{{3,}})(?:[-@](?:{tag}|[0-9]+))*)?")
    sizes = {
        model: int(size) if size.isdigit() else None
        for size, models in table()["context_windows"].items()
        for model in models
        if name.startswith(model) and snapshot.fullmatch(name, len(model))
    }
    return sizes[max(sizes, key=len)] if sizes else None


def suggestion(name: str) -> str:
    """Return a clause that tells someone who gave an unknown name what to try."""
    nearest = ", ".join(difflib.get_close_matches(_bare(name)[:100], names(), cutoff=0.7))
    otherwise = "give a Hub repository as owner/name, a path, or a name that `omnitok models` lists"
    return f"the nearest names are {nearest}" if nearest else otherwise


def pattern(encoding: str) -> str:
    """An encoding's split pattern, in tiktoken's dialect."""
    return str(table()["patterns"][table()["encodings"][encoding]["pattern"]])


def special_tokens(row: dict[str, Any]) -> dict[str, int]:
    """Return the ids of a row's special tokens, with the named tokens before the reserved ones."""
    reserved = (id for first, last in row.get("reserved", ()) for id in range(first, last + 1))
    return {**row["special"], **{f"<|reserved_{id}|>": id for id in reserved}}


def _bare(name: str) -> str:
    providers = "|".join(map(re.escape, table()["providers"]))
    return re.sub(f"^(?:(?:{providers})[/:])+", "", name.lower().strip())
