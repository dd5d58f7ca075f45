"""Writes a release's surface, examples and stored data: `python -m tests.release.record CHECKOUT`.

Python must import the omnitok of that checkout, where `make` has built the Neovim library.
Afterwards, delete the surface and the examples of the release before it, and empty `changes.py`.
"""

import json
import sys
import tempfile
from pathlib import Path

import omnitok
from devkit import fixtures
from tests.release import manual, stored, surface


def main(checkout):
    fixtures.seed_tiktoken()
    out = Path(__file__).with_name(omnitok.__version__)
    out.mkdir(exist_ok=True)
    fronts = {"python": surface.python(), "shell": surface.shell(), "lua": surface.lua(checkout)}
    fronts["variables"] = surface.variables(checkout)
    for front, lines in fronts.items():
        (out / f"{front}.txt").write_text("".join(f"{line}\n" for line in sorted(lines)))

    with tempfile.TemporaryDirectory() as name:
        stored.make_files(folder := Path(name))
        pickles = {
            name: {"pickle": stored.dumps(tok, folder), "ids": tok.encode(stored.TEXT).tokens}
            for name, tok in stored.tokenizers(folder).items()
        }
        for name, thing in stored.others(folder).items():
            pickles[name] = {"pickle": stored.dumps(thing, folder)}
        (out / "cache.json").write_text(json.dumps(stored.filled_cache(folder), indent=1) + "\n")
    write_lines(
        out / "pickles.jsonl", ({"name": name, **pickles[name]} for name in sorted(pickles))
    )
    write_lines(out / "examples.jsonl", manual.examples(checkout))


def write_lines(path, rows):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
