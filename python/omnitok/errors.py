"""omnitok's exceptions. Wrong argument types and values raise the built-in ones."""


class Error(Exception):
    """The base of every exception of omnitok's own."""


class ModelNotFoundError(Error):
    """No model goes by this name."""


class DownloadError(Error):
    """A model's files could not be fetched."""


class FormatError(Error):
    """A tokenizer's files are not what they should be."""


class UnsupportedError(Error):
    """The request is understood, but omnitok cannot answer it exactly."""


class LimitError(Error):
    """The input is past a stated limit."""
