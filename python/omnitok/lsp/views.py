"""What the editor shows of one open file: hints, a hover, a code action and diagnostics."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import cast

from lsprotocol import types

from omnitok import Tokenizer, _native
from omnitok.lsp.sections import Sections
from omnitok.lsp.text import Text


@dataclass(frozen=True)
class Model:
    """A loaded model, and how to count with it."""

    name: str
    tokenizer: Tokenizer
    window: int | None
    text_options: dict[str, bool]


class CountedFile:
    """A file's count with one model. The `Document` always holds `text.counted()`."""

    def __init__(self, text: Text, model: Model, *, is_markdown: bool) -> None:
        self.model = model
        self._text = text
        document = model.tokenizer.document(text.counted(), **model.text_options)
        self._document = cast(_native.Document, document)
        self._sections = Sections(text.lines) if is_markdown else None

    def replace(self, span: types.Range, text: str) -> None:
        """Applies a change to the text, and to its count."""
        edit = self._text.replace(span, text)
        self._document.replace(edit.start, edit.end, edit.text)
        if self._sections:
            self._sections.update(edit)

    def hints(self, span: types.Range) -> list[SimpleNamespace]:
        """The file's count, whatever the range, and then those of the sections in it.

        pygls writes a plain object's attributes as they are. It would copy a dict value by value,
        and lsprotocol's classes take 10 ms for the headings of a megabyte.
        """
        total, window = self._document.num_tokens, self.model.window
        share = [f"{_percent(total, window)} of {window:,}"] if window else []
        label = " · ".join([self._tokens(total), *share, printable(self.model.name)])
        # Emacs hangs a hint of any other kind on the character before it, and here there is none.
        first = {"kind": types.InlayHintKind.Type.value, "paddingRight": True}
        hints = [SimpleNamespace(position={"line": 0, "character": 0}, label=label, **first)]
        if self._sections:
            lines = range(span.start.line, span.end.line + 1)
            for line, count in self._sections.counts(lines, self._count_lines):
                end = {"line": line, "character": self._text.line_length(line)}
                hints.append(
                    SimpleNamespace(position=end, label=self._tokens(count), paddingLeft=True)
                )
        return hints

    def hover(self, position: types.Position, kind: types.MarkupKind) -> types.Hover | None:
        """The text and the id of each token that covers the character at a position."""
        offset = self._text.offset(position)
        tokens = offset < self._document.num_chars and self._document._tokens(offset, offset + 1)
        if not tokens:
            return None
        rows = [f'id {id_}  "{printable(self._text.between(*span))}"' for id_, span in tokens]
        start, end = tokens[0][1][0], tokens[-1][1][1]
        # Each row starts with "id" and has no line break, so a token cannot close the fence.
        rows = ["```text", *rows, "```"] if kind == types.MarkupKind.Markdown else rows
        span = types.Range(self._text.position(start), self._text.position(end))
        return types.Hover(types.MarkupContent(kind, "\n".join(rows)), span)

    def actions(self, span: types.Range) -> list[types.CodeAction]:
        """An action that does nothing, and whose title is the selection's count."""
        start, end = sorted([self._text.offset(span.start), self._text.offset(span.end)])
        if start == end:
            return []
        return [types.CodeAction(f"Selection: {self._tokens(self._document.count(start, end))}")]

    def diagnostics(self, budget: int | None) -> list[types.Diagnostic]:
        """A mark from the first token past each limit to the end of its line."""
        total, found = self._document.num_tokens, []
        for name, limit, severity in [
            ("budget", budget, types.DiagnosticSeverity.Warning),
            ("context window", self.model.window, types.DiagnosticSeverity.Error),
        ]:
            if limit is not None and total > limit:
                start = self._text.position(self._document._budget_end(limit))
                span = types.Range(
                    start, types.Position(start.line, self._text.line_length(start.line))
                )
                over = self._tokens(total - limit)
                message = f"The {name} of {limit:,} runs out here: {over} over"
                found.append(types.Diagnostic(span, message, severity, source="omnitok"))
        return found

    def _count_lines(self, first: int, end: int) -> int:
        return self._document.count(self._text.line_offset(first), self._text.line_offset(end))

    def _tokens(self, count: int) -> str:
        mark = "" if self._text.is_in_sync and self.model.tokenizer.exact else "~"
        return f"{mark}{count:,} token{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """One line, with an escape such as `\\n` for each character that cannot be seen."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _percent(count: int, window: int) -> str:
    """Rounded, but never up to 100%."""
    percent = (200 * count + window) // (2 * window)
    return f"{min(percent, 99) if count < window else percent}%"
