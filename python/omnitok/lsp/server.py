"""Routes the protocol's messages to a `Session`."""

import contextlib
import gc
import logging
from types import SimpleNamespace
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidRequest, JsonRpcServerNotInitialized
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol

import omnitok
from omnitok.lsp.session import Flags, Session


class _Protocol(LanguageServerProtocol):
    """Adapts pygls to a server that keeps each file's text itself."""

    # pygls would keep its own copy of the text, and split that into lines at every edit.
    lsp_text_document__did_open = None  # type: ignore[assignment]
    lsp_text_document__did_change = None  # type: ignore[assignment]

    def handle_message(self, message: Any) -> None:
        """Refuse what comes before `initialize` or after `shutdown`, as the protocol asks."""
        method = getattr(message, "method", None)
        refusal: JsonRpcException
        if self._shutdown and method not in (None, types.EXIT):
            refusal = JsonRpcInvalidRequest("the server has been shut down")
        elif self._workspace is None and method not in (None, types.EXIT, types.INITIALIZE):
            refusal = JsonRpcServerNotInitialized("the first request must be initialize")
        else:
            super().handle_message(message)
            return
        if hasattr(message, "id"):
            self._send_response(message.id, error=refusal.to_response_error())

    def get_result_type(self, method: str) -> type[Any] | None:
        """Skip the conversion of hints, which are plain JSON already."""
        return dict if method == types.TEXT_DOCUMENT_INLAY_HINT else super().get_result_type(method)


def serve(flags: Flags) -> int:
    """Serve one client on standard input and output. Return 0 if it asked for the shutdown."""
    # Editors show standard error as errors, and pygls warns there of every cancelled request.
    logging.getLogger("pygls").setLevel(logging.ERROR)
    server = LanguageServer("omnitok", omnitok.__version__, protocol_cls=_Protocol)
    session = Session(server, flags)
    _follow_settings(server, session)
    _follow_files(server, session)
    _answer_requests(server, session)
    status = 1

    @server.feature(types.SHUTDOWN)
    def shut_down(_: None) -> None:
        nonlocal status
        status = 0

    # A full collection would go through all of lsprotocol's classes, in the middle of an answer.
    gc.freeze()
    server.start_io()
    return status


def _follow_settings(server: LanguageServer, session: Session) -> None:
    async def ask_for_settings() -> None:
        workspace = server.client_capabilities.workspace
        if workspace and workspace.configuration:
            params = types.ConfigurationParams([types.ConfigurationItem(section="omnitok")])
            with contextlib.suppress(JsonRpcException):
                for section in await server.workspace_configuration_async(params) or []:
                    session.store_settings(section)
                session.apply_settings()

    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        session.store_settings(params.initialization_options)

    @server.feature(types.INITIALIZED)
    async def initialized(_: types.InitializedParams) -> None:
        session.apply_settings()
        await ask_for_settings()

    @server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
    async def change_settings(params: types.DidChangeConfigurationParams) -> None:
        # Some clients send the settings, and others only say that they have changed.
        if params.settings:
            session.store_settings(params.settings)
            session.apply_settings()
        else:
            await ask_for_settings()


def _follow_files(server: LanguageServer, session: Session) -> None:
    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def open_file(params: types.DidOpenTextDocumentParams) -> None:
        session.open(params.text_document)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def change(params: types.DidChangeTextDocumentParams) -> None:
        session.change(params)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE, types.SaveOptions(include_text=True))
    def save(params: types.DidSaveTextDocumentParams) -> None:
        session.save(params.text_document.uri, params.text)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def close(params: types.DidCloseTextDocumentParams) -> None:
        session.close(params.text_document.uri)


def _answer_requests(server: LanguageServer, session: Session) -> None:
    @server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
    async def hints(params: types.InlayHintParams) -> list[SimpleNamespace]:
        file = await session.counted(params.text_document)
        return file.hints(params.range, session.budget) if file else []

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        file = await session.counted(params.text_document)
        return file.hover(params.position, _hover_format(server)) if file else None

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION)
    async def actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        file = await session.counted(params.text_document)
        # A client that asks for certain kinds wants edits to apply, as on save, and we have none.
        return file.actions(params.range) if file and not params.context.only else []


def _hover_format(server: LanguageServer) -> types.MarkupKind:
    """Choose Markdown if the client takes it, since some render plain text as Markdown too."""
    documents = server.client_capabilities.text_document
    formats = (documents and documents.hover and documents.hover.content_format) or []
    markdown = types.MarkupKind.Markdown
    return markdown if markdown in formats else types.MarkupKind.PlainText
