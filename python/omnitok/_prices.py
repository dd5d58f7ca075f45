"""Prices tokens by the table that `genai-prices` carries. Nothing is downloaded."""

from __future__ import annotations

import contextlib

from omnitok.errors import UnsupportedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from decimal import Decimal


def cost(model: str, input_tokens: int, output_tokens: int = 0, cached_tokens: int = 0) -> Decimal:
    """Return the list price in US dollars of one request. Cached tokens are part of the input."""
    for name, count in {"output_tokens": output_tokens, "cached_tokens": cached_tokens}.items():
        if not isinstance(count, int):
            raise TypeError(f"{name} must be an int, not {type(count).__name__}")
        if count < 0:
            raise ValueError(f"{name} must be 0 or more, not {count}")
    if cached_tokens > input_tokens:
        raise ValueError(
            f"cached_tokens is {cached_tokens:,}, but the input has only {input_tokens:,} tokens"
        )
    try:
        from genai_prices import Usage, calc_price
    except ImportError:
        raise UnsupportedError(
            "prices need the package genai-prices: pip install 'omnitok[prices]'"
        ) from None

    usage = Usage(
        input_tokens=input_tokens, output_tokens=output_tokens, cache_read_tokens=cached_tokens
    )
    for name, provider in _lookups(model):
        with contextlib.suppress(LookupError):
            found = calc_price(usage, name, provider_id=provider)
            # A fine-tuned model costs more than its base, whose row the table may offer.
            if found.model.id.startswith("ft:") == name.startswith("ft:"):
                return found.total_price
    raise UnsupportedError(
        f"genai-prices has no price for {model!r}; if the model is new, upgrade that package"
    )


def _lookups(model: str) -> list[tuple[str, str | None]]:
    """Return the names to look a model up by, each with its provider or with None for any."""
    given = model.lower().strip().rpartition("/")[2].removeprefix("openai:")
    if given.startswith("ft:"):
        return [(given, "openai")]
    own = None
    with contextlib.suppress(ImportError):
        from omnitok._native import catalog_model

        own = catalog_model(model)
    # The table infers the provider from a name's start, which fails for OpenAI's embedding models.
    is_openai = own is not None or given.startswith("text-embedding-")
    return [(own or given, None), (given, None), *[(own or given, "openai")] * is_openai]
