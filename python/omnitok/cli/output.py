"""Writes the user's text. On a terminal, control characters are shown and not obeyed."""

import os
import sys

OVER_BUDGET = 1
FAILURE = 2

BOLD, DIM, RED = "1", "2", "1;31"

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))}
# These break a line, or reorder what follows them.
_CONTROLS |= {code: f"\\u{code:04x}" for code in (*range(0x2028, 0x202F), *range(0x2066, 0x206A))}
_CONTROLS_BUT_LAYOUT = {code: shown for code, shown in _CONTROLS.items() if chr(code) not in "\t\n"}


class OutputError(Exception):
    """Standard output cannot be written. An `OSError` would be blamed on the current input."""


def one_line(text: str) -> str:
    """Make a name or a message safe to print on a line of its own."""
    if text.isprintable():
        return text
    return text.encode(errors="backslashreplace").decode().translate(_CONTROLS)


def escaped(text: str) -> str:
    """Show control characters as escapes, except for line ends and tabs."""
    return text.translate(_CONTROLS_BUT_LAYOUT)


def counted(number: int, noun: str) -> str:
    """Return a phrase such as `1 file` or `2,000 files`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def wants_colour() -> bool:
    """Whether standard output is to be coloured; see no-color.org and force-color.org."""
    if os.environ.get("NO_COLOR"):
        return False
    is_capable = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    return is_capable or os.environ.get("FORCE_COLOR", "") not in ("", "0")


def paint(text: str, style: str) -> str:
    """Wrap text in a style, given as the parameters of a terminal's SGR sequence."""
    return f"\x1b[{style}m{text}\x1b[0m" if text and style else text


def write(data: bytes) -> None:
    """Write users' text to standard output: byte for byte, unless it is a terminal."""
    if sys.stdout.isatty():
        write_line(escaped(data.decode(errors="replace")).removesuffix("\n"))
    else:
        _write_all(data)


def write_line(line: str) -> None:
    """Write what is already safe to print, in UTF-8 whatever the locale."""
    _write_all(f"{line}\n".encode())


def write_json(value: object) -> None:
    """Write a line of JSON. It is all printable ASCII."""
    import json

    write_line(json.dumps(value))


def report(message: str) -> None:
    """Tell the user of an error, or warn them."""
    if sys.stderr is not None:
        print(f"omnitok: {one_line(message)}", file=sys.stderr)


def report_estimate(model: str) -> None:
    """Warn of an estimate when the output has no room for a `~`, as with a lone number."""
    report(f"this is an estimate for {model or 'this model'}")


def report_excess(size: str, model: str, number: int, budget: int) -> None:
    """Say that `number` is over the budget. `size` is that number in words."""
    excess = f"{number - budget:,} over the budget of {budget:,}"
    report(f"{size}{f' for {model}' if model else ''}: {excess}")


def _write_all(data: bytes) -> None:
    """Write with no buffer, so that a message never overtakes the output before it."""
    rest = memoryview(data)
    try:
        while rest:
            rest = rest[os.write(sys.stdout.fileno(), rest) :]
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"the output cannot be written: {error.strerror}") from error
