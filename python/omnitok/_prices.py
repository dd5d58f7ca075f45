"""What tokens cost, by the table that `genai-prices` carries. Nothing is downloaded."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from omnitok.errors import UnsupportedError

if TYPE_CHECKING:
    from decimal import Decimal


def cost(model: str, input_tokens: int, output_tokens: int = 0) -> Decimal:
    """The list price in US dollars of one request to `model`, with no token cached."""
    try:
        from genai_prices import Usage, calc_price
    except ImportError:
        raise UnsupportedError(
            "prices need the package genai-prices: pip install 'omnitok[prices]'"
        ) from None

    usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens)
    for name in _names(model):
        try:
            return calc_price(usage, name).total_price
        except LookupError:
            continue
    raise UnsupportedError(
        f"genai-prices has no price for {model!r}; if the model is new, upgrade that package"
    )


def _names(model: str) -> list[str]:
    """A model's name as its maker spells it, and else as it was given."""
    names = [model.lower().rpartition("/")[2]]
    with contextlib.suppress(ImportError):
        from omnitok._native import catalog_model

        if own := catalog_model(model):
            names.insert(0, own)
    return names
