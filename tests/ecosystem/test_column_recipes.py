"""The recipes of docs/columns.md, as they are printed, and other columns of the same packages."""

import re

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from transformers import AutoTokenizer

import omnitok
from devkit.fixtures import ROOT

pytestmark = pytest.mark.slow

TOK = omnitok.from_pretrained("gpt-4o")
TEXTS = ["Hello, world!", None, "a text that is too long to lie within its view", ""]


def recipe(heading):
    """Run the code under a heading, and return its variables."""
    page = (ROOT / "docs/columns.md").read_text()
    code = re.search(rf"^### {heading}\n.*?^```python\n(.*?)^```", page, re.M | re.S)[1]
    variables = {"omnitok": omnitok, "tok": TOK}
    exec(code, variables)
    return variables


def test_polars():
    assert recipe("Polars")["frame"]["tokens"].to_list() == [4, None]


def test_pandas():
    tokens = recipe("pandas")["frame"]["tokens"]
    assert tokens["a"] == 4 and tokens["b"] is pd.NA


def test_duckdb():
    assert recipe("DuckDB")["rows"] == [(4,), (None,)]


def test_datasets():
    assert recipe("Hugging Face datasets")["data"][:]["ids"] == [[13225, 11, 2375, 0], None]


def test_onnx_embeddings_equal_those_from_the_inputs_of_transformers():
    found = recipe("Embeddings with ONNX Runtime")
    reference = AutoTokenizer.from_pretrained(found["name"])
    inputs = reference(found["texts"], padding=True, truncation=True, return_tensors="np")
    np.testing.assert_array_equal(found["embeddings"], found["embed"](dict(inputs)))
    cat, kitten, markets = found["embeddings"]
    assert cat @ kitten > 0.4 > cat @ markets


@pytest.mark.parametrize(
    "make",
    [
        lambda: pl.Series(["x", *TEXTS])[1:],
        lambda: pl.concat([pl.Series(TEXTS[:2]), pl.Series(TEXTS[2:])], rechunk=False),
        lambda: pl.Series(TEXTS, dtype=pl.Categorical),
        lambda: pl.Series(TEXTS).cast(pl.Binary),
        lambda: pl.DataFrame({"text": TEXTS}),
        lambda: pd.Series(["x", *TEXTS]).iloc[1:],
        lambda: pd.DataFrame({"text": ["x", *TEXTS]}, index=[7, 3, 9, 1, 2]).iloc[1:],
        lambda: pd.Series(TEXTS, dtype=object),
        lambda: pd.Series(TEXTS, dtype="category"),
        lambda: duckdb.sql("select unnest($texts)", params={"texts": TEXTS}),
        lambda: duckdb.sql("select encode(unnest($texts))", params={"texts": TEXTS}),
    ],
)
def test_each_packages_columns(make):
    expected = [None if text is None else TOK.encode(text).tokens for text in TEXTS]
    assert pl.Series(TOK.encode_column(make())).to_list() == expected


def test_columns_of_nothing_but_nulls():
    for column in (pl.Series([None]), pl.DataFrame({"text": [None]}), pd.Series([None])):
        assert TOK.count_column(column).tolist() == [None]


def test_polars_objects_are_refused():
    objects = pl.Series(["hello world"], dtype=pl.Object)
    for column in (objects, objects.to_frame()):
        with pytest.raises(TypeError, match="not Object"):
            TOK.count_column(column)
