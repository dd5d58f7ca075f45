"""Loading a model, here or in another process."""

import subprocess
import sys

import omnitok
from tests.sources.stores import PROBE

#: A prelude for `start_load`, since permissions do not bind root. The first load imports what
#: `nobody` might be unable to read.
AS_A_USER = """
import os, omnitok.errors
omnitok.from_pretrained("gpt2").encode("")
os.getuid() or os.setuid(65534)
"""


def ids(name, text=PROBE, **options):
    """The ids from a load that reaches the source, which a memoised one would not."""
    omnitok.loading._loaded.clear()
    return omnitok.from_pretrained(name, **options).encode(text).tokens


def start_load(name, prelude="", **popen):
    """Another process, which prints the ids of `PROBE`."""
    load = f"print(omnitok.from_pretrained({str(name)!r}).encode({PROBE!r}).tokens)"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **popen}
    return subprocess.Popen([sys.executable, "-c", f"import omnitok\n{prelude}\n{load}"], **options)


def leftovers(cache):
    """What a repository's folder has of the tokenizer, whole or in part."""
    return [*cache.glob("snapshots/*/tokenizer.json"), *cache.rglob("partial-*")]
