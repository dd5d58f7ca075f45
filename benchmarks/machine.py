"""The machine that the figures belong to."""

import os
import platform
import re
from functools import cache
from pathlib import Path


@cache
def processor() -> str:
    found = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else "unnamed processor"


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def description() -> str:
    return (
        f"{processor()}, {core_count()} cores, {platform.system()} {platform.machine()}, "
        f"Python {platform.python_version()}"
    )
