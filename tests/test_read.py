import gzip
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import REFERENCE, needs_reference, refuses

import deviance as dv
from deviance.data.datasets import NAMES

CLEAN = "지역,dose,n,cover\n서울,1.5,1200,None\n부산,-2.25,30,Full\n서울,,7,NA\n대구,0.5,45000,Full\n"
EXPECTED = pd.DataFrame(
    {
        "지역": ["서울", "부산", "서울", "대구"],
        "dose": [1.5, -2.25, np.nan, 0.5],
        "n": [1200, 30, 7, 45000],
        "cover": ["None", "Full", None, "Full"],
    }
)


def read(content, **options):
    return dv.read(io.BytesIO(content.encode() if isinstance(content, str) else content), **options)


SAVED = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "cp949")},
    "gzip": gzip.compress(CLEAN.encode()),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands": CLEAN.replace("1200", '"1,200"').replace("45000", '"45,000"'),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",Full", ', "Full"'),
    "title": "Trial results, 2024\n\n" + CLEAN,
    "title in cells": "Trial results,,,\n,,,\n" + CLEAN,
    "empty rows and columns": CLEAN.replace("\n", ",,\n\n,,,,,\n"),
    "gap marks": CLEAN.replace(",,", ",#N/A,"),
    "accountant's minus": CLEAN.replace("-2.25", "(2.25)"),
    "full-width digits": CLEAN.replace("30", "３０"),
    "total": CLEAN + "합계,-0.25,46237,\n",
    "total first": CLEAN.replace("cover\n", "cover\nAll,-0.25,46237,\n"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it(way):
    pd.testing.assert_frame_equal(read(SAVED[way]), EXPECTED)


@pytest.mark.parametrize("content", ['"","x","g"\n"a",1,"u"\n"b",2,"v"\n', '"x" "g"\n"a" 1 "u"\n"b" 2 "v"\n'])
def test_rs_row_names_become_the_index(content):
    assert read(content).to_dict() == {"x": {"a": 1, "b": 2}, "g": {"a": "u", "b": "v"}}


@pytest.mark.parametrize(
    ("content", "options", "first"),
    [
        ("y,x\n10,2,\n40,5,\n70,8,check\n", {}, [10, 40, 70]),
        ("y,x,,\n1,2,,\n3,4,mean,2.5\n5,6,,\n", {}, [1, 3, 5]),
        ("Weight, kg;Height, cm\n70,5;170,2\n65,1;160,4\n", {}, [70.5, 65.1]),
        ("town\nNew York\nSan Jose\n", {}, ["New York", "San Jose"]),
        ("y,x\n" + "1,1\n" * 300 + "1.5,1\n", {}, [1] * 300 + [1.5]),
        ("y,x\n" + "1,1\n" * 300 + "007,1\n", {}, ["1"] * 300 + ["007"]),
        ("y,x\n" + "1.5,1\n" * 300 + '"1,234.5",1\n', {}, [1.5] * 300 + [1234.5]),
        ("y,x\n-99.00,1\n2.5,2\n", {"missing": [-99]}, [np.nan, 2.5]),
        ("y,id\n1,a\n3,b\n4,Total (n=2)\n,Source: us\n", {}, [1, 3, np.nan]),
    ],
)
def test_notes_and_marks_beside_the_data(content, options, first):
    np.testing.assert_array_equal(read(content, **options).iloc[:, 0], first)


def test_hangul_that_first_appears_late():
    content = "x,g\n" + "1,a\n" * 100_000 + "2,서울\n"
    assert read(content.encode("cp949")).g.iloc[-1] == "서울"


def test_types():
    frame = read(
        "code,long,flag,sex,day,unclear,stray\n"
        "007,12345678901234567890,TRUE,F,31/01/2024,01/02/2024,1\n"
        "012,12345678901234567891,false,F,01/02/2024,03/04/2024,lost\n"
    )
    expected = ["012", "12345678901234567891", False, "F", pd.Timestamp("2024-02-01"), "03/04/2024", "lost"]
    assert frame.iloc[1].tolist() == expected
    with refuses("order is not certain", "%d/%m/%Y"):
        dv.model_matrix("~ unclear", frame)


def test_options_override_guesses():
    frame = read(
        "007;1,234;lo;01/02/2024\n-9;2,500;hi;03/02/2024\n",
        columns=["a", "b", "g", "day"],
        types={"a": "number", "day": "%d/%m/%Y"},
        levels={"g": ["lo", "hi"]},
        missing=[-9],
        decimal=",",
    )
    assert frame.iloc[0].tolist() == [7, 1.234, "lo", pd.Timestamp("2024-02-01")]
    assert frame.a.isna()[1] and list(frame.g.cat.categories) == ["lo", "hi"]


def test_parquet_keeps_types_and_declared_levels(tmp_path):
    pid = dv.dataset("pid")
    pid.to_parquet(tmp_path / "pandas.parquet")
    pd.testing.assert_frame_equal(dv.read(tmp_path / "pandas.parquet"), pid)
    pl.DataFrame({"g": pl.Series(["b", "a"], dtype=pl.Categorical)}).write_parquet(tmp_path / "polars.parquet")
    assert list(dv.model_matrix("~ g", tmp_path / "polars.parquet").columns) == ["(Intercept)", "gb"]


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("", {}, ["is empty"]),
        ("a,b\n1,2\n3\n4,5\n", {}, ["1 cell instead of 2 on line 3"]),
        ('a,b\n1,"x\n2,y\n', {}, ["never closed"]),
        ("a,a\n1,2\n", {}, ["duplicate column names"]),
        ("A11 6 1169\nA12 48 5951\n", {}, ["no header", "columns="]),
        ("a;b\n1,234;x\n2,500;y\n", {}, ["'1,234'", "decimal="]),
        (CLEAN + "Total,9,9,\n", {}, ["no column adds up"]),
        ("y,x\n1,2\n3,1\n5,9\n2,8\n11,20\n", {}, ["row 5", "sum of its column"]),
        ("dose\tsites\n1.234\t1,2\n2.345\t3\n", {}, ["'1.234'", "decimal="]),
        ("price\n1,234\n2,500\n3,100\n", {}, ["one more cell"]),
        ('y,g,x\n1,a,3\n2,",4\n3,",5\n4,b,6\n', {}, ["stray quote in row 2"]),
        (b"PK\x03\x04...", {}, ["Excel"]),
        (b"PAR1\x15 cut short", {}, ["damaged Parquet"]),
        (gzip.compress(CLEAN.encode())[:30], {}, ["cannot be read"]),
        (CLEAN.encode("cp949"), {"encoding": "utf-8"}, ["not valid utf-8 at line 1"]),
        (CLEAN, {"types": {"cover": "number"}}, ["row 1 has 'None'"]),
        (CLEAN, {"types": {"dos": "text"}}, ["Did you mean 'dose'"]),
        (CLEAN, {"levels": {"cover": ["Full"]}}, ["'None'", "do not list"]),
        (CLEAN, {"columns": ["a"]}, ["1 name", "4 columns"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_bad_files_are_named(content, options, words):
    with refuses(*words):
        read(content, **options)


@needs_reference
@pytest.mark.parametrize("name", NAMES)
def test_example_tables_are_the_tutorials(name):
    ours, theirs = dv.dataset(name), pd.read_csv(REFERENCE / f"data/{name}.csv", dtype=str)
    assert list(ours.columns) == list(theirs.columns)
    for column in ours:
        if pd.api.types.is_numeric_dtype(ours[column]):
            np.testing.assert_allclose(ours[column], theirs[column].astype(float), rtol=1e-13)
        else:
            pd.testing.assert_series_equal(ours[column].astype("str"), theirs[column])


def test_example_tables_declare_their_levels():
    assert list(dv.dataset("fgl").type.cat.categories) == ["WinF", "WinNF", "Veh", "Con", "Tabl", "Head"]
    assert list(dv.dataset("default").student.cat.categories) == ["No", "Yes"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "id,tags,y\n1,a|b,2.5\n2,c|d,3\n3,a|d,4\n",
            {"id": [1, 2, 3], "tags": ["a|b", "c|d", "a|d"], "y": [2.5, 3, 4]},
        ),
        ("a, b\nx;y, 1\nq;r, 2\nu;v, 3\n", {"a": ["x;y", "q;r", "u;v"], "b": [1, 2, 3]}),
        ("a,b\nx;y,1\nx;y;z,2\nq;r,3\n", {"a": ["x;y", "x;y;z", "q;r"], "b": [1, 2, 3]}),
        ("Prices, 2024\na;b, EUR\nx;1,5\ny;2,5\n\nSource: a, b\n", {"a": ["x", "y"], "b, EUR": [1.5, 2.5]}),
    ],
)
def test_a_mark_within_cells_is_not_the_separator(text, expected, tmp_path):
    (path := tmp_path / "marks.csv").write_text(text)
    assert dv.read(path).to_dict("list") == expected
