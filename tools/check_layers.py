"""Fails if a module of the Rust core uses one that it may not. Crates are held apart by Cargo."""

import re
import sys
from pathlib import Path

CORE = Path(__file__).resolve().parent.parent / "rust/core/src"

#: A module may use those in earlier rows, and none in its own or a later one.
LAYERS = [
    ["error"],
    ["markdown", "parallel", "spec", "text"],
    ["cache", "engine", "formats"],
    ["load"],
    ["tokenizer"],
    ["budget", "column", "document", "request"],
    ["chat"],
    ["chat_rows"],
]
ROW = {module: row for row, modules in enumerate(LAYERS) for module in modules}

#: Only these modules may touch files.
WITH_FILES = {"cache", "load", "tokenizer"}
FILES = re.compile(r"\b(?:omnitok_fetch|fs::|std::fs)")


def faults(path: Path, source: str) -> list[str]:
    """What the file at `path`, relative to the core's sources, uses against the layers."""
    module = path.parts[0].removesuffix(".rs")
    if module not in ROW:
        return [f"{module} is in no layer; add it to LAYERS in {Path(__file__).name}"]
    code = re.sub("//.*", "", re.split(r"#\[cfg\(test\)\]\s+mod \w+ \{", source)[0])
    # As many `super`s as the file is deep lead to the crate's root.
    depth = len(path.parts) - (path.name == "mod.rs")
    used = re.findall(rf"(?<![\w:])(?:crate::|(?:super::){{{depth}}})(\w+|\{{)", code)
    found = [
        f"{module} may not use crate::{other}"
        for other in sorted(set(used) - {module})
        if ROW.get(other, len(LAYERS)) >= ROW[module] and other != "error"
    ]
    if module not in WITH_FILES and FILES.search(code):
        found.append(f"{module} may not touch files")
    return found


def main() -> int:
    paths = sorted(path for path in CORE.rglob("*.rs") if path.name not in ("lib.rs", "tests.rs"))
    found = [
        f"{path}: {fault}"
        for path in paths
        for fault in faults(path.relative_to(CORE), path.read_text(encoding="utf-8"))
    ]
    sys.stderr.writelines(f"{line}\n" for line in found)
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
