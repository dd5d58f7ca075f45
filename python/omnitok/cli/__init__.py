"""The `omnitok` command: it runs one subcommand, and turns errors into an exit status.

To add a subcommand, see `COMMANDS` in `arguments.py`. `count` is run in loops and hooks, so the
modules that it needs import neither `typing` nor `rich`.
"""

from __future__ import annotations

import sys

from omnitok.cli.arguments import parse
from omnitok.cli.output import FAILURE, OutputError, report
from omnitok.cli.reading import INPUT_ERRORS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    run, arguments = parse(sys.argv[1:] if argv is None else argv)
    try:
        if sys.stdout is None:
            raise OSError("standard output is closed")
        return run(arguments)
    except BrokenPipeError:
        return 0  # The reader, such as `head`, has stopped reading.
    except KeyboardInterrupt:
        return _INTERRUPTED
    except ModuleNotFoundError as error:
        report(f"this needs the package {error.name}; install it with pip")
        return FAILURE
    except MemoryError:
        report("there is not enough memory for this input; split it")
        return FAILURE
    except (OutputError, *INPUT_ERRORS) as error:
        report(str(error))
        return FAILURE
