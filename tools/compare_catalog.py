"""List the names and context windows in which the catalog differs from litellm's table.

    pip download --no-deps litellm
    python tools/compare_catalog.py litellm-*.whl

It covers the models that OpenAI, Anthropic and Google serve themselves. To add a Claude or a
Gemini, put its name under its window in `rust/catalog/catalog.toml`. Check a difference against
the maker's own page first: for some models litellm gives input and output together.
"""

import argparse
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from omnitok import _native

_TABLE = "litellm/model_prices_and_context_window_backup.json"
_PROVIDERS = {"openai", "text-completion-openai", "anthropic", "gemini"}
_TEXT_MODES = {"chat", "completion", "responses", "embedding", "realtime"}


def differences(table: dict[str, dict[str, Any]]) -> Iterator[str]:
    """A line for each of litellm's models that the catalog lacks or gives another window."""
    for name, row in sorted(table.items()):
        if row.get("litellm_provider") not in _PROVIDERS or row.get("mode") not in _TEXT_MODES:
            continue
        theirs = row.get("max_input_tokens")
        if (entry := _native.catalog_entry(name)) is None:
            yield f"{name}: not in the catalog; litellm has {theirs}"
        elif theirs is not None and entry["context_window"] != theirs:
            yield f"{name}: the catalog has {entry['context_window']}; litellm has {theirs}"


def _read(path: Path) -> Any:
    if not zipfile.is_zipfile(path):
        return json.loads(path.read_bytes())
    with zipfile.ZipFile(path) as wheel:
        return json.loads(wheel.read(_TABLE))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Compare the catalog with litellm's table.")
    parser.add_argument("table", type=Path, help="litellm's wheel, or its table as JSON")
    for line in differences(_read(parser.parse_args().table)):
        print(line)
