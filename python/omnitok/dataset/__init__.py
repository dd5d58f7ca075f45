"""Count the tokens of a data set, or write them as shards for training.

Each input is one task, which runs in this process or on a Dask cluster. A task reads a batch at a
time, so memory does not grow with the input.
"""

from __future__ import annotations

import codecs
import dataclasses
import operator
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from omnitok.dataset.summary import Summary
from omnitok.errors import UnsupportedError, needs_native

if TYPE_CHECKING:
    from distributed import Client
    from numpy.typing import DTypeLike

    from omnitok.dataset.jobs import Job
    from omnitok.tokenizer import Tokenizer

    _Path = str | os.PathLike[str]

__all__ = ["Summary", "count", "encode"]


def count(
    paths: _Path | Iterable[_Path],
    *,
    field: str,
    model: _Path | Tokenizer,
    budget_each: int | None = None,
    encoding: str | None = None,
    client: Client | None = None,
    parse_special: bool = False,
    add_special_tokens: bool = False,
) -> Summary:
    """Count the rows and the tokens of one field, which holds a text or a chat.

    For example, `count("train.jsonl", field="messages", model="gpt-4o").num_tokens`.

    Args:
        paths: Parquet, Arrow, JSON Lines, JSON or CSV files, which may be compressed, or folders
            of them. `-` is standard input.
        field: The column or the key. A dot leads into an object, as in `meta.title`.
        model: A tokenizer, or a name for `from_pretrained`.
        budget_each: Rows with more tokens than this are listed in the summary's `over_budget`.
        encoding: The encoding of the text files, if it is not UTF-8 and they have no BOM.
        client: A Dask client, whose workers see the files under the same paths.
        parse_special: Whether text such as `<|endoftext|>` in a row is its special token.

    Raises:
        FormatError: A file is damaged, or a row has no text or chat in the field.
    """
    job = _job(model, field, encoding, parse_special, add_special_tokens)
    from omnitok.dataset import running

    if budget_each is not None and (budget_each := operator.index(budget_each)) < 0:
        raise ValueError(f"budget_each must be 0 or more, not {budget_each}")
    return running.count(dataclasses.replace(job, budget_each=budget_each), _listed(paths), client)


def encode(
    paths: _Path | Iterable[_Path],
    out: _Path,
    *,
    field: str,
    model: _Path | Tokenizer,
    dtype: DTypeLike | None = None,
    eos: bool = True,
    encoding: str | None = None,
    client: Client | None = None,
    parse_special: bool = False,
    add_special_tokens: bool = False,
) -> Summary:
    """Write a shard of ids for each input into the folder `out`, unless it is there already.

    For example, `encode("data", "shards", field="text", model="gpt2").shards`. For chats, a shard
    also has the mask of the tokens to train on. The other arguments are those of `count`.

    Args:
        dtype: The ids' integer type. The default is `uint16` if they fit, else `uint32`.
        eos: Whether to end each text with the model's EOS token. A chat never gets one added.

    Raises:
        FormatError: A file is damaged, or a row has no text or chat in the field.
        FileExistsError: The folder has other inputs' shards of another model or dtype.
    """
    job = _job(model, field, encoding, parse_special, add_special_tokens).for_shards(dtype, eos)
    from omnitok.dataset import running

    return running.encode(job, _listed(paths), os.path.abspath(os.path.expanduser(out)), client)


def _job(
    model: _Path | Tokenizer,
    field: str,
    encoding: str | None,
    parse_special: bool,
    add_special_tokens: bool,
) -> Job:
    try:
        import numpy  # noqa: F401
        import pyarrow  # noqa: F401
    except ImportError as error:
        raise UnsupportedError(
            f"data sets need {error.name}: pip install 'omnitok[datasets]'"
        ) from error
    from omnitok.loading import from_pretrained
    from omnitok.tokenizer import Tokenizer

    if not isinstance(field, str):
        raise TypeError(f"field must be str, not {type(field).__name__}")
    tokenizer = model if isinstance(model, Tokenizer) else from_pretrained(model)
    if tokenizer.backend != "native":
        raise needs_native("a data set")
    from omnitok.dataset.batches import Encoder
    from omnitok.dataset.jobs import Job

    encoding = None if encoding is None else codecs.lookup(encoding).name
    return Job(Encoder(tokenizer, bool(parse_special), bool(add_special_tokens)), field, encoding)


def _listed(paths: _Path | Iterable[_Path]) -> list[str]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not listed:
        raise ValueError("paths is empty; name a data set's files, or a folder of them")
    return [os.path.expanduser(path) for path in listed]


def __dir__() -> list[str]:
    return __all__
