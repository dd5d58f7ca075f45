"""`tokenize` gets ids from the server that the variables of OpenAI's client point at."""

from __future__ import annotations

import os

from omnitok.loading import from_pretrained

#: Where OpenAI's models are served, by OpenAI or by Azure. Other hosts of Azure's are anyone's.
_OPENAI_DOMAINS = (
    ".openai.com",
    ".openai.azure.com",
    ".openai.azure.us",
    ".openai.azure.cn",
    ".cognitiveservices.azure.com",
    ".services.ai.azure.com",
    ".api.cognitive.microsoft.com",
)


def tokenize(text: str | bytes, model: str | None = None, api_key: str | None = None) -> list[int]:
    """Encode a text on the server at `$OPENAI_BASE_URL`, or else at `$OPENAI_API_BASE`.

    With neither set, or with a host of OpenAI's or Azure's, nothing is sent: the text is encoded
    here, and `model` defaults to `gpt-4o`. `api_key` defaults to `$OPENAI_API_KEY`.

    >>> import omnitok
    >>> omnitok.tokenize("Hello, world!")
    [13225, 11, 2375, 0]

    Raises:
        RemoteError: The server cannot be reached, or gives no ids.
        ModelNotFoundError: The text is to be encoded here, and no model has this name.
    """
    from omnitok.tracing import trace

    base_url = _variable("OPENAI_BASE_URL") or _variable("OPENAI_API_BASE")
    if not base_url or _is_openai(base_url):
        tokenizer = from_pretrained(model or "gpt-4o")
    else:
        api_key = api_key or _variable("OPENAI_API_KEY")
        tokenizer = from_pretrained(model or "", base_url=base_url, api_key=api_key)
    trace("tokenizing for %r on the %s backend", tokenizer.name, tokenizer.backend)
    return tokenizer.encode(text).tokens


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _is_openai(base_url: str) -> bool:
    from urllib.parse import urlsplit

    host = urlsplit(base_url if "//" in base_url else f"//{base_url}").hostname or ""
    return f".{host.removesuffix('.')}".endswith(_OPENAI_DOMAINS)
