"""One client's open files and settings.

Everything runs on the event loop except loading a model. That has its own thread, which nothing
waits for at exit. Each problem is one message to the user, and the session goes on.
"""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import unquote

from lsprotocol import types
from pygls.lsp.server import LanguageServer

import omnitok
from omnitok.lsp.views import CountedFile, Model, printable

#: How long requests wait for a model that is loading. After that they use the previous model.
_LOAD_WAIT_SECONDS = 3
_FAILURES = (omnitok.Error, OSError, ValueError)


@dataclass(frozen=True)
class Flags:
    """What the command line gives. `model` and `budget` apply where the settings name none."""

    model: str
    budget: int | None
    load: Callable[[str], Model]
    parse_budget: Callable[[str], int]


@dataclass
class OpenFile:
    """A file that the client has open."""

    uri: str
    is_markdown: bool
    version: int
    counted: CountedFile | None = None
    #: Until a model has counted the file, its text and the edits to that text wait here.
    waiting_text: str = ""
    waiting_edits: list[tuple[types.Range, str]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return unquote(self.uri.rpartition("/")[2])


class Session:
    """Keeps each open file counted with the last model that loaded."""

    def __init__(self, server: LanguageServer, flags: Flags) -> None:
        self._server, self._flags = server, flags
        self._files: dict[str, OpenFile] = {}
        self._settings: dict[str, object] = {}
        self.budget = flags.budget
        self._model: Model | None = None
        self._wanted_model: str | None = None
        self._may_answer = asyncio.Event()
        self._load_timer: asyncio.TimerHandle | None = None

    def open(self, item: types.TextDocumentItem) -> None:
        """Start following a file."""
        is_markdown = item.language_id == "markdown" or item.uri.lower().endswith(".md")
        file = self._files[item.uri] = OpenFile(item.uri, is_markdown, item.version)
        self._set_text(file, item.text)
        self._publish_diagnostics(file)

    def change(self, params: types.DidChangeTextDocumentParams) -> None:
        """Apply a file's changes, in their order."""
        if file := self._files.get(params.text_document.uri):
            file.version = params.text_document.version
            for change in params.content_changes:
                if isinstance(change, types.TextDocumentContentChangePartial):
                    self._edit(file, change.range, change.text)
                else:
                    self._set_text(file, change.text)
            self._publish_diagnostics(file)

    def save(self, uri: str, text: str | None) -> None:
        """Adopt the saved text if the file has no count, or if its count may be out of sync."""
        file = self._files.get(uri)
        if file and text is not None and not (file.counted and file.counted.is_in_sync):
            self._set_text(file, text)
            self._publish_diagnostics(file)
            self._refresh_hints()

    def close(self, uri: str) -> None:
        """Forget a file, and remove its diagnostics."""
        if file := self._files.pop(uri, None):
            file.counted = None
            self._publish_diagnostics(file)

    async def counted(self, document: types.TextDocumentIdentifier) -> CountedFile | None:
        """Return a file's count, after a short wait for a model that is loading."""
        await self._may_answer.wait()
        file = self._files.get(document.uri)
        return file.counted if file else None

    def store_settings(self, settings: object) -> None:
        """Update the settings that are given, either bare or in an `omnitok` section."""
        section = settings.get("omnitok", settings) if isinstance(settings, dict) else None
        if not isinstance(section, dict):
            return
        previous_budget = self.budget
        budget = section.get("budget", self._settings.get("budget"))
        try:
            if budget is None:
                self.budget = self._flags.budget
            elif budget != self._settings.get("budget"):
                self.budget = self._flags.parse_budget(str(budget))
        except ValueError as error:
            self._warn(f"the setting budget is ignored: {error}")
        self._settings.update(section)
        if self.budget != previous_budget:
            self._refresh_hints()

    def apply_settings(self) -> None:
        """Start loading the model if it has changed, and update the diagnostics."""
        name = str(self._settings.get("model") or self._flags.model)
        if name != self._wanted_model:
            self._start_loading(name)
        else:
            for file in self._files.values():
                self._publish_diagnostics(file)

    def _start_loading(self, name: str) -> None:
        loop = asyncio.get_running_loop()
        self._wanted_model = name
        self._may_answer.clear()
        if self._load_timer:
            self._load_timer.cancel()
        self._load_timer = loop.call_later(_LOAD_WAIT_SECONDS, self._may_answer.set)

        def load() -> None:
            outcome: Model | Exception
            try:
                outcome = self._flags.load(name)
            except _FAILURES as error:
                outcome = error
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(self._finish_loading, name, outcome)

        threading.Thread(target=load, daemon=True).start()

    def _finish_loading(self, name: str, outcome: Model | Exception) -> None:
        if name != self._wanted_model:
            return
        self._may_answer.set()
        if isinstance(outcome, Model):
            self._model = outcome
            for file in self._files.values():
                self._recount(file)
            self._refresh_hints()
        elif self._model:
            self._warn(f"{outcome} (still counting with {self._model.name})")
        else:
            self._warn(f"{outcome} (nothing is counted until the model changes)")
        self.apply_settings()

    def _set_text(self, file: OpenFile, text: str) -> None:
        file.counted, file.waiting_text, file.waiting_edits = None, text, []
        self._recount(file)

    def _recount(self, file: OpenFile) -> None:
        """Count a file with the present model, if one has loaded."""
        if not self._model:
            return
        previous, file.counted = file.counted, None
        if previous:
            file.waiting_text = previous.text
        encoding = self._server.workspace.position_encoding or "utf-16"
        try:
            file.counted = CountedFile(
                file.waiting_text, self._model, encoding, is_markdown=file.is_markdown
            )
        except _FAILURES as error:
            self._warn(f"{file.name} is not counted: {error}")
            return
        file.counted.is_in_sync = previous is None or previous.is_in_sync
        edits, file.waiting_text, file.waiting_edits = file.waiting_edits, "", []
        for span, text in edits:
            self._edit(file, span, text)

    def _edit(self, file: OpenFile, span: types.Range, text: str) -> None:
        if not file.counted:
            file.waiting_edits.append((span, text))
            return
        try:
            file.counted.replace(span, text)
        except _FAILURES as error:
            if file.counted.is_in_sync:
                cause = (
                    "cannot be counted" if isinstance(error, omnitok.Error) else "is out of range"
                )
                problem = f"an edit of {file.name} {cause} ({error}), and was left out"
                self._warn(f"{problem}; save or reopen the file for an exact count")
            file.counted.is_in_sync = False

    def _publish_diagnostics(self, file: OpenFile) -> None:
        found = file.counted.diagnostics(self.budget) if file.counted else []
        params = types.PublishDiagnosticsParams(file.uri, found, file.version)
        self._server.text_document_publish_diagnostics(params)

    def _refresh_hints(self) -> None:
        workspace = self._server.client_capabilities.workspace
        hints = workspace and workspace.inlay_hint
        if self._files and hints and hints.refresh_support:
            self._server.workspace_inlay_hint_refresh(None)

    def _warn(self, problem: str) -> None:
        message = printable(f"omnitok: {problem}")
        self._server.window_show_message(
            types.ShowMessageParams(types.MessageType.Warning, message)
        )
