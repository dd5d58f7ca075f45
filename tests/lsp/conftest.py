"""`omnitok lsp` in a process of its own, with pytest-lsp as its client."""

import sys

import pytest_asyncio
import pytest_lsp
from lsprotocol import types

URI = "file:///prompts/100%25%20%1B%5B31m.md"


def span(*numbers):
    return types.Range(types.Position(*numbers[:2]), types.Position(*numbers[2:]))


class Client:
    """One open file."""

    def __init__(self, lsp):
        self.lsp, self.version, self.refresh_count = lsp, 0, 0
        self.document = types.TextDocumentIdentifier(URI)

        @lsp.feature(types.WORKSPACE_INLAY_HINT_REFRESH)
        def refresh(_):
            self.refresh_count += 1

    def open(self, text):
        item = types.TextDocumentItem(URI, "markdown", 0, text)
        self.lsp.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def change(self, *edits):
        self.version += 1
        changes = [
            types.TextDocumentContentChangePartial(where, text)
            if where
            else types.TextDocumentContentChangeWholeDocument(text)
            for where, text in edits
        ]
        document = types.VersionedTextDocumentIdentifier(self.version, URI)
        self.lsp.text_document_did_change(types.DidChangeTextDocumentParams(document, changes))

    def configure(self, settings):
        self.lsp.workspace_did_change_configuration(types.DidChangeConfigurationParams(settings))

    async def hints(self, where=None):
        params = types.InlayHintParams(self.document, where or span(0, 0, 10**6, 0))
        hints = await self.lsp.text_document_inlay_hint_async(params)
        return [(hint.position.line, hint.label) for hint in hints]

    async def label(self):
        return (await self.hints(span(0, 0, 0, 0)))[0][1]

    async def hover(self, *position):
        params = types.HoverParams(self.document, types.Position(*position))
        return await self.lsp.text_document_hover_async(params)

    async def actions(self, where, only=None):
        params = types.CodeActionParams(self.document, where, types.CodeActionContext([], only))
        return [action.title for action in await self.lsp.text_document_code_action_async(params)]

    async def diagnostics(self):
        await self.hints()
        return [(found.range, found.message) for found in self.lsp.diagnostics[URI]]

    def messages(self):
        return [message.message for message in self.lsp.messages]


@pytest_asyncio.fixture
async def start():
    started = []

    async def start(*flags, encoding="utf-16", options=None):
        command = [sys.executable, "-m", "omnitok", "lsp", *flags]
        client = Client(await pytest_lsp.ClientServerConfig(command).start())
        started.append(client.lsp)
        capabilities = types.ClientCapabilities(
            general=types.GeneralClientCapabilities(position_encodings=[encoding]),
            text_document=types.TextDocumentClientCapabilities(
                hover=types.HoverClientCapabilities(content_format=[types.MarkupKind.Markdown]),
                publish_diagnostics=types.PublishDiagnosticsClientCapabilities(),
            ),
            workspace=types.WorkspaceClientCapabilities(
                configuration=True, inlay_hint=types.InlayHintWorkspaceClientCapabilities(True)
            ),
        )
        params = types.InitializeParams(capabilities, initialization_options=options)
        result = await client.lsp.initialize_session(params)
        assert result.capabilities.position_encoding == encoding
        return client

    yield start
    for lsp in started:
        await lsp.shutdown_session()
        await lsp.stop()
