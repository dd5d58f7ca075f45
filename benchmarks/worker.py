"""One measurement: read a pickled job, load its library, run its timing, print the sample."""

import gc
import hashlib
import json
import os
import pickle
import sys
from array import array
from collections.abc import Iterable

from devkit import adapters


def main() -> None:
    module, name, file, timing, check = pickle.load(sys.stdin.buffer)
    tokenizer = adapters.load(module, name, file)
    # What a library puts off until its first call is load time too.
    tokenizer.count("Prêt, 就绪?")
    tokenizer.encode("Prêt, 就绪?")
    # A collection would charge a library for the objects that this harness holds.
    gc.disable()
    figures, outputs = timing(tokenizer)
    print(json.dumps([figures, _digest(outputs) if check else None]), flush=True)
    os._exit(0)  # some libraries take as long to free their tables as to run


def _digest(outputs: Iterable[list[int] | bytes]) -> str:
    digest = hashlib.sha256()
    for output in outputs:
        digest.update(output if isinstance(output, bytes) else array("I", output))
    return digest.hexdigest()


if __name__ == "__main__":
    main()
