"""omnitok's exceptions. Wrong argument types and values raise the built-in ones."""


class Error(Exception):
    """The base of every exception of omnitok's own."""


class ModelNotFoundError(Error):
    """No model goes by this name."""


class DownloadError(Error):
    """A model's files could not be fetched."""


class FormatError(Error):
    """A tokenizer's files are damaged or in the wrong format."""


class UnsupportedError(Error):
    """The request is understood, but omnitok cannot answer it exactly."""


class LimitError(Error):
    """The input is past a stated limit."""


class OutOfMemoryError(LimitError, MemoryError):
    """There is no memory for the job. Callers catch it as either of its bases."""


class GrammarError(Error):
    """A schema, a pattern or a grammar is wrong, or asks for what cannot be enforced."""


class RemoteError(Error):
    """A server gave no usable answer. `status` is its HTTP status, if that was the cause."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def needs_native(feature: str) -> UnsupportedError:
    """The error for a feature that the other backends lack."""
    return UnsupportedError(
        f"{feature} needs the native backend; install omnitok where Rust is available, "
        "and load the model with no other backend chosen"
    )
