"""Does the main job with the omnitok that is installed: `python smoke.py BACKEND`."""

import os
import subprocess
import sys
import sysconfig
from typing import Any

import omnitok

TEXT = "Hello, world! 你好"
IDS = [13225, 11, 2375, 0, 220, 177519]

backend: Any = sys.argv[1]
tok = omnitok.from_pretrained("gpt-4o", backend=backend)
assert tuple(tok.encode(TEXT)) == (IDS, 6, 16)
assert tok.decode(IDS) == TEXT
assert tok.truncate(TEXT, 3) == "Hello, world"
# Lists share their integers, so a wrong count of references would free one too soon, or never.
shared = tok.encode(TEXT).tokens[0]
references = sys.getrefcount(shared)
assert all(tok.decode(ids) == TEXT for ids in [tok.encode(TEXT).tokens for _ in range(100)])
assert sys.getrefcount(shared) == references
# Long enough for the vector code, and for more than one thread.
assert tok.count_batch([f"{TEXT}\n" * 20_000] * 2) == [7 * 20_000] * 2

command = [os.path.join(sysconfig.get_path("scripts"), "omnitok"), "count", "-m", "gpt-4o"]
environment = {**os.environ, "OMNITOK_BACKEND": backend}
assert subprocess.check_output(command, input=TEXT.encode(), env=environment).strip() == b"6"
