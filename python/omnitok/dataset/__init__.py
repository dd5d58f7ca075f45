"""Count the tokens of a data set, or write them as shards for training.

Each input is one task, which runs in this process or on a Dask cluster. A task reads a batch at a
time, so memory does not grow with the input.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from omnitok.dataset.summary import Summary
from omnitok.errors import UnsupportedError

if TYPE_CHECKING:
    from distributed import Client
    from numpy.typing import DTypeLike

    from omnitok.tokenizer import Tokenizer

    _Path = str | os.PathLike[str]

__all__ = ["Summary", "count", "encode"]


def count(
    paths: _Path | Iterable[_Path],
    *,
    field: str,
    model: _Path | Tokenizer,
    client: Client | None = None,
    parse_special: bool = True,
    add_special_tokens: bool = False,
) -> Summary:
    """Count the rows and the tokens of one field.

    Args:
        paths: Parquet or JSON Lines files, plain, gzip or zstd; or folders of them.
        field: The column or the key that holds the text.
        model: A tokenizer, or a name for `from_pretrained`.
        client: A Dask client, whose workers see the files under the same paths.
    """
    _check_extra()
    from omnitok.dataset import inputs, jobs

    job = jobs.Job.new(model, field, parse_special, add_special_tokens)
    return jobs.count(job, inputs.find(paths), client)


def encode(
    paths: _Path | Iterable[_Path],
    out: _Path,
    *,
    field: str,
    model: _Path | Tokenizer,
    dtype: DTypeLike | None = None,
    eos: bool = True,
    client: Client | None = None,
    parse_special: bool = True,
    add_special_tokens: bool = False,
) -> Summary:
    """Write a shard of ids for each input into the folder `out`, unless it is there already.

    Args:
        dtype: The ids' integer type. The default is `uint16` if they fit, else `uint32`.
        eos: Whether to end each row with the model's EOS token.

    The other arguments are those of `count`.
    """
    _check_extra()
    from omnitok.dataset import inputs, jobs

    job = jobs.Job.new(model, field, parse_special, add_special_tokens).for_shards(dtype, eos)
    return jobs.encode(job, inputs.find(paths), os.path.abspath(os.path.expanduser(out)), client)


def _check_extra() -> None:
    try:
        import numpy  # noqa: F401
        import pyarrow  # noqa: F401
    except ImportError as error:
        raise UnsupportedError(
            f"data sets need {error.name}: pip install 'omnitok[datasets]'"
        ) from error


def __dir__() -> list[str]:
    return __all__
