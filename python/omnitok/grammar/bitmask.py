"""Masks of tokens: rows of int32, where bit `t % 32` of word `t // 32` allows the token `t`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bitmask = NDArray[np.int32]


def word_count(vocab_size: int) -> int:
    return (vocab_size + 31) // 32


def apply_token_bitmask(logits: NDArray[np.floating[Any]], mask: Bitmask) -> None:
    """Set the logit of each forbidden token to minus infinity, in place.

    Each argument is one row or a batch of rows. Logits past the mask's end are forbidden.

    >>> import numpy
    >>> logits = numpy.zeros(3)
    >>> apply_token_bitmask(logits, numpy.array([0b101], numpy.int32))
    >>> logits.tolist()
    [0.0, -inf, 0.0]

    Raises:
        TypeError: `logits` is not an array of floats, or `mask` is not an array of `int32`.
        ValueError: The two have different numbers of rows.
    """
    if not (isinstance(logits, np.ndarray) and logits.dtype.kind == "f"):
        raise TypeError("logits must be a numpy array of floats")
    if not (isinstance(mask, np.ndarray) and mask.dtype == np.int32):
        raise TypeError("mask must be an int32 array, from allocate_token_bitmask")
    logits, mask = np.atleast_2d(logits, mask)
    if logits.shape[:-1] != mask.shape[:-1]:
        raise ValueError(
            f"logits of shape {logits.shape} need a mask with as many rows, not {mask.shape}"
        )
    octets = np.ascontiguousarray(mask, dtype="<i4").view(np.uint8)
    allowed = np.unpackbits(octets, axis=-1, count=logits.shape[-1], bitorder="little")
    np.putmask(logits, allowed == 0, -np.inf)
