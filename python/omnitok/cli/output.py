"""Writing users' text. On a terminal it stays text: control characters are shown, not obeyed."""

import sys

FAILURE = 2

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))}
_CONTROLS_BUT_LAYOUT = {code: shown for code, shown in _CONTROLS.items() if chr(code) not in "\t\n"}


def one_line(text: str) -> str:
    """A name or a message, made safe to print on a line of its own."""
    return text.encode(errors="backslashreplace").decode().translate(_CONTROLS)


def write(data: bytes) -> None:
    """Write to standard output: byte for byte, unless it is a terminal."""
    if sys.stdout.isatty():
        text = data.decode(errors="replace").translate(_CONTROLS_BUT_LAYOUT)
        data = (text.removesuffix("\n") + "\n").encode()
    sys.stdout.buffer.write(data)


def write_line(line: str) -> None:
    """Write a line of our own, in UTF-8 whatever the locale."""
    write(f"{line}\n".encode())


def report(message: str) -> None:
    """Tell the user of an error."""
    print(f"omnitok: {one_line(message)}", file=sys.stderr)
