"""One measurement: read a pickled job, load its library, run its timing, print the sample."""

import gc
import importlib
import json
import pickle
import sys


def main() -> None:
    module, name, file, timing = pickle.load(sys.stdin.buffer)
    tokenizer = importlib.import_module(f"benchmarks.adapters.{module}").Adapter(name, file)
    # What a library puts off until its first call is load time too.
    tokenizer.count("Prêt, 就绪?")
    tokenizer.decode(tokenizer.encode("Prêt, 就绪?"))
    # A collection would charge a library for the objects that this harness holds.
    gc.disable()
    print(json.dumps(timing(tokenizer)))


if __name__ == "__main__":
    main()
