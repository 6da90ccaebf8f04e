import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import refuses

import deviance as dv
from deviance.data.columns import sorted_levels
from deviance.data.quantiles import quantiles
from deviance.data.source import Source
from deviance.data.table import as_table
from deviance.runtime.closures import pickled


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ([1, None, 2.5, pd.NA], "number", [1, np.nan, 2.5, np.nan]),
        ([True, None], "logical", [1, np.nan]),
        ([np.timedelta64(1, "D"), datetime.timedelta(hours=3), None], "duration", [1, 0.125, np.nan]),
        (pl.Series([1, None], dtype=pl.Int128), "number", [1, np.nan]),
    ],
)
def test_values_keep_their_meaning(values, kind, expected):
    column = as_table({"x": values}).column("x")
    assert column.kind == kind
    np.testing.assert_array_equal(column.values, expected)


def test_text_in_chunks_is_coded_as_one():
    column = as_table(pa.table({"g": pa.chunked_array([["b", None], [], ["a", "b"], ["c"]])})).column("g")
    assert column.looked_up(column.levels, None, object).tolist() == ["b", None, "a", "b", "c"]


def test_a_polars_frame_is_a_snapshot_whose_unused_columns_may_hold_anything():
    frame = pl.DataFrame({"x": [1.0, 2.0], "lists": [[1], [2]], "things": pl.Series([{}, []], dtype=pl.Object)})
    table = as_table(frame)
    frame[0, "x"] = 9.0
    assert table.column("x").values.tolist() == [1, 2]
    assert table.unusable(table.names) == ["lists", "things"]
    assert as_table(frame.select("x").lazy()).column("x").values.tolist() == [9, 2]


@pytest.mark.parametrize("option", [{"columns": {"a", "b"}}, {"merge_case": "no"}, {"sheet": 1.5}, {"types": "text"}])
def test_a_misshapen_option_is_named(option):
    with refuses(*option, "Write it as"):
        dv.read("any.csv", **option)


def test_inner_functions_reach_a_worker_with_what_they_hold():
    step = 3
    source = Source([1, 2]).view(lambda part: part + step).view(str)
    assert pickle.loads(pickled(source)).collect() == ["4", "5"]


def test_marks_sort_before_digits():
    """As R's `sort` gives them with ICU's English collation."""
    expected = ["<25", ">35", "1:5", "11:15", "25-29", "a b", "a_b", "a-b", "a.b", "a/b", "a+", "a$", "a1", "ab"]
    assert sorted_levels(sorted(expected)) == expected


def test_quantiles_have_the_bits_of_r():
    """R: quantile((1:37 * 0.731) %% 1.3, c(0.1, 0.3, 1/3, 0.7, 0.9))"""
    found = quantiles(Source([[np.arange(1, 38) * 0.731 % 1.3]]), [0.1, 0.3, 1 / 3, 0.7, 0.9])
    assert found[0].tolist() == [
        0.16039999999999957,
        0.40219999999999934,
        0.48200000000000021,
        0.90799999999999992,
        1.1655999999999991,
    ]
