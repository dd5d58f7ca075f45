"""The `omnitok` command: its models, and its exit status.

`count` is run in loops and hooks, so what it needs imports neither `typing` nor `rich`.
"""

from __future__ import annotations

import os
import sys
import warnings

import omnitok
from omnitok.cli.arguments import parse
from omnitok.cli.count import count
from omnitok.cli.output import FAILURE, OutputError, report
from omnitok.cli.reading import FAULTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Sequence

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    arguments = parse(argv)
    try:
        if sys.stdout is None:
            raise OSError("standard output is closed")
        return _run(arguments)
    except BrokenPipeError:
        return 0  # The reader has all that it wants.
    except KeyboardInterrupt:
        return _INTERRUPTED
    except MemoryError:
        report("there is not enough memory for this input; split it")
        return FAILURE
    except (OutputError, *FAULTS) as error:
        report(str(error))
        return FAILURE


def _run(arguments: Namespace) -> int:
    if arguments.command == "models":
        from omnitok.cli.models import models

        return models(arguments)

    # A server has its own model, and may refuse the name of another.
    is_remote = arguments.base_url is not None or arguments.server is not None
    default = os.environ.get("OMNITOK_MODEL") or ("" if is_remote else "gpt-4o")
    names = [name or default for name in arguments.models or [default]]
    if arguments.command == "count":
        return count([_load(name, arguments) for name in names], arguments)

    from omnitok.cli.commands import chunk, decode, encode, truncate
    from omnitok.cli.show import show

    if len(names) > 1:
        raise ValueError(f"{arguments.command} takes one model; only count compares several")
    commands = {run.__name__: run for run in (encode, decode, truncate, chunk, show)}
    return commands[arguments.command](_load(names[0], arguments), arguments)


def _load(name: str, arguments: Namespace) -> omnitok.Tokenizer:
    with warnings.catch_warnings(record=True) as caught:
        tokenizer = omnitok.from_pretrained(
            name,
            backend=arguments.backend,
            mode=arguments.mode,
            revision=arguments.revision,
            download_dir=arguments.download_dir,
            refresh=arguments.refresh,
            estimate=arguments.estimate,
            pattern=arguments.pattern,
            base_url=arguments.base_url,
            server=arguments.server,
        )
    for warning in caught:
        report(str(warning.message))
    return tokenizer
