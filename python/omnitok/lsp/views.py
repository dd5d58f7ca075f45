"""What the editor shows of one open file: hints, a hover, a code action and diagnostics."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import cast

from lsprotocol import types

from omnitok import Tokenizer, _native


@dataclass(frozen=True)
class Model:
    """A loaded model, and how to count with it."""

    name: str
    tokenizer: Tokenizer
    window: int | None
    #: An empty document, which has the options for special tokens.
    document: object


class CountedFile:
    """A file's text, and its count with one model."""

    def __init__(self, text: str, model: Model, encoding: str, *, is_markdown: bool) -> None:
        #: False once an edit was left out, so that the text may differ from the editor's.
        self.is_in_sync = True
        self._model, self._is_markdown = model, is_markdown
        self._buffer = _native.Buffer(cast(_native.Document, model.document), encoding)
        self._buffer.replace((0, 0), (0, 0), text)

    @property
    def text(self) -> str:
        return self._buffer.text

    def replace(self, span: types.Range, text: str) -> None:
        """Apply a change. After an error, the text is as it was."""
        self._buffer.replace(_pair(span.start), _pair(span.end), text)

    def hints(self, span: types.Range, budget: int | None) -> list[SimpleNamespace]:
        """Return the file's count, and then the counts of the sections that start in `span`.

        The hints are plain objects, whose attributes pygls writes as they are. It would copy a
        dict value by value, and lsprotocol's classes take 10 ms for the headings of a megabyte.
        """
        total, limit = self._buffer.num_tokens, budget or self._model.window
        share = [f"{_percent(total, limit)} of {limit:,}"] if limit else []
        label = " · ".join([self._tokens(total), *share, printable(self._model.name)])
        # Emacs attaches any other kind of hint to the previous character, and here there is none.
        first = {"kind": types.InlayHintKind.Type.value, "paddingRight": True}
        hints = [SimpleNamespace(position={"line": 0, "character": 0}, label=label, **first)]
        if self._is_markdown:
            for (line, column), count in self._buffer.sections(span.start.line, span.end.line + 1):
                end, label = {"line": line, "character": column}, self._tokens(count)
                hints.append(SimpleNamespace(position=end, label=label, paddingLeft=True))
        return hints

    def hover(self, position: types.Position, kind: types.MarkupKind) -> types.Hover | None:
        """Return the text and the id of each token that covers the character at a position."""
        tokens = self._buffer.tokens_at(_pair(position))
        if not tokens:
            return None
        rows = [f'id {id_}  "{printable(text)}"' for id_, text, _ in tokens]
        # Each row starts with "id" and has no line break, so a token cannot close the fence.
        rows = ["```text", *rows, "```"] if kind == types.MarkupKind.Markdown else rows
        spans = [span for _, _, span in tokens]
        content = types.MarkupContent(kind, "\n".join(rows))
        return types.Hover(content, _range(spans[0][0], spans[-1][1]))

    def actions(self, span: types.Range) -> list[types.CodeAction]:
        """Return an action that does nothing, and whose title is the selection's count."""
        start, end = sorted([_pair(span.start), _pair(span.end)])
        if start == end:
            return []
        return [types.CodeAction(f"Selection: {self._tokens(self._buffer.count(start, end))}")]

    def diagnostics(self, budget: int | None) -> list[types.Diagnostic]:
        """Mark where each limit runs out, from the first token past it to the end of that line."""
        total, found = self._buffer.num_tokens, []
        for name, limit, severity in [
            ("budget", budget, types.DiagnosticSeverity.Warning),
            ("context window", self._model.window, types.DiagnosticSeverity.Error),
        ]:
            if limit is not None and total > limit:
                span = _range(*self._buffer.budget_end(limit))
                over = self._tokens(total - limit)
                message = f"The {name} of {limit:,} runs out here: {over} over"
                found.append(types.Diagnostic(span, message, severity, source="omnitok"))
        return found

    def _tokens(self, count: int) -> str:
        mark = "" if self.is_in_sync and self._model.tokenizer.exact else "~"
        return f"{mark}{count:,} token{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Return the text as one line, with an escape such as `\\n` for each invisible character."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _pair(position: types.Position) -> tuple[int, int]:
    return position.line, position.character


def _range(start: tuple[int, int], end: tuple[int, int]) -> types.Range:
    return types.Range(types.Position(*start), types.Position(*end))


def _percent(count: int, limit: int) -> str:
    """Round a share to a whole percent, but never up to 100%."""
    percent = (200 * count + limit) // (2 * limit)
    return f"{min(percent, 99) if count < limit else percent}%"
