import datetime
import io
import random
import sys
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from helpers import DATA, close, refuses, table

import deviance as dv
from deviance.data import blocks, quick
from deviance.data.datasets import BUNDLED

FILES = DATA / "formats"
FROM_R = pd.DataFrame(
    {
        "y": [1.5, None, 3.25, -4],
        "n": [1, 2, None, 4],
        "town": ["서울", None, "None", "007"],
        "size": pd.Categorical(["small", "large", None, "small"], ["small", "large"]),
        "day": pd.to_datetime(["2024-01-31", None, "1950-02-01", "2024-03-01"]),
    }
)
SAVED = ["table.rds", "labelled.rds", "one.RData", "table.sav", "table.dta", "table.xpt", "table.sas7bdat.gz"]


@pytest.mark.parametrize("name", SAVED)
def test_files_that_r_wrote(name):
    found = dv.read(FILES / name)
    expected = FROM_R.drop(columns="size") if "xpt" in name or "sas" in name else FROM_R
    pd.testing.assert_frame_equal(found.astype({"day": expected.day.dtype}), expected)
    with pytest.raises(dv.DevianceError):
        dv.read(io.BytesIO((FILES / name).read_bytes()[:-90]))


def test_a_workspace_with_several_tables():
    with refuses("d, other", "sheet="):
        dv.read(FILES / "two.RData")
    other = dv.read(FILES / "two.RData", sheet="other")
    assert other.z.to_dict() == {"a": -1, "b": 0, "c": 1} and other.grade.cat.ordered and other.ok.isna()["b"]


def test_options_apply_to_files_with_types():
    types = {"size": "number", "n": "factor"}
    found = dv.read(FILES / "table.sav", types=types, missing=[-4, "None"])
    assert found["size"].tolist()[:2] == [2, 5] and list(found.n.cat.categories) == ["few", "2", "4"]
    assert found.y.isna()[3] and found.town.isna()[2]
    frame = pd.DataFrame({"k": pd.array([20240131], "Int64"), "g": ["1,5"]})
    found = dv.read(io.BytesIO(frame.to_parquet()), types={"k": "%Y%m%d", "g": "number"})
    assert found.iloc[0].tolist() == [pd.Timestamp("2024-01-31"), 1.5]
    with refuses("separator=", "SPSS"):
        dv.read(FILES / "table.sav", separator=";")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with refuses("pip install pyreadstat"):
        dv.read(FILES / "table.sav")


def workbook(merge=None, **sheets):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at + 1, 1, row)
        if merge:
            sheet.merge_range(*merge)
    file.seek(0)
    return file


def test_a_workbook_as_people_type_it():
    day = datetime.date(2024, 1, 31)
    rows = [["Survey"], [], ["town", "dose", "code", "day"], [None, "(mg)"], ["서울", 1.234, "007", day]]
    rows += [[None, "1,5", 12, "2024.2.1"], [], ["부산", "N/A", 3, day], ["합계", 2.734], ["출처: 통계청"]]
    found = dv.read(workbook(("B6:B7", "서울"), notes=[["Read me"]], data=rows))
    assert found.town.tolist() == ["서울", "서울", "부산"] and found.code.tolist() == ["007", "12", "3"]
    assert found.dose.tolist()[:2] == [1.234, 1.5] and found.day[1] == pd.Timestamp("2024-02-01")
    sheets = {"a": [["x", "y"], [0.5, "1,234"]], "b": [["z"], [2]]}
    assert [list(dv.read(workbook(**sheets), sheet=each)) for each in ("b", 2)] == [["z"], ["z"]]
    for options, words in (({}, "decimal="), ({"sheet": "c"}, "a, b"), ({"sheet": 0}, "count from 1")):
        with refuses(words):
            dv.read(workbook(**sheets), **options)


def test_an_open_document_sheet():
    cells = ['office:value-type="string" office:string-value="x"', 'office:value-type="float" office:value="1.5"']
    rows = "".join(f"<table:table-row><table:table-cell {cell}/></table:table-row>" for cell in cells)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{rows}</table:table>')
    assert dv.read(io.BytesIO(file.getvalue())).to_dict("list") == {"x": [1.5]}


@pytest.mark.parametrize("name", BUNDLED)
def test_each_example_gives_one_model_from_every_format(name, tmp_path):
    import pyreadstat

    frame = table(name).iloc[::5, :5].reset_index(drop=True)
    frame = frame.set_axis([f"c{at}" for at in range(5)], axis=1).assign(y=lambda each: each.index**0.5)
    factors = {key: list(frame[key].cat.categories) for key in frame.select_dtypes("category")}
    plain = frame.astype(dict.fromkeys(factors, "str"))
    ways = [
        lambda path: plain.to_csv(path, sep=";", decimal=",", encoding="utf-16"),
        lambda path: plain.to_csv(path, sep=" ", na_rep="NA", index=False, quoting=2, compression="gzip"),
        lambda path: plain.to_excel(path, index=False, startrow=2),
        plain.to_feather,
        plain.to_parquet,
        *(lambda path, write=write: write(plain, path) for write in (pyreadstat.write_sav, pyreadstat.write_dta)),
    ]
    expected = dv.lm("y ~ .", frame, contrasts="treatment").coef
    for write in ways:
        write(path := tmp_path / "any.xlsx")
        found = dv.lm("y ~ .", dv.read(path, levels=factors)).coef
        assert list(found.index) == list(expected.index)
        close(found, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("head", "names"),
    [
        ("id,y,x\n,(kg),cm\n", ["id", "y", "x"]),
        ("id,y,x\n---,---,---\n", ["id", "y", "x"]),
        ("id,y,x\n단위,원,원\n", ["id", "y", "x"]),
        ("Who,Values,\nid,y,x\n", ["id", "y", "x"]),
        ("id,Dose,\n,low,high\n", ["id", "low", "high"]),
        ("sep=,\nid,y,x\n", ["id", "y", "x"]),
        ("Exported,2024-01-31\nBy,Kim\n\nid,y,x\n", ["id", "y", "x"]),
    ],
)
def test_headers_of_two_rows(head, names):
    found = dv.read(io.StringIO(head + "a,1,2\nb,3,5\nc,4,9\n\nSource: a survey\n"))
    assert list(found) == names and found.iloc[:, 1].tolist() == [1, 3, 4]


@pytest.mark.parametrize(
    "cell", ["2024. 1. 31. 오후 3:20", "1/31/2024 3:20 PM", "31JAN2024 15:20", "January 31, 2024 15:20:00"]
)
def test_dates_with_times(cell):
    assert dv.read(io.StringIO(f'x,day\n1,"{cell}"\n')).day[0] == pd.Timestamp("2024-01-31 15:20")


def test_groups_tell_repeated_names_apart():
    found = dv.read(io.StringIO("id,Before,,After,\n,n,sd,n,sd\na,1,2,3,4\nb,5,6,7,8\n"))
    assert list(found) == ["id", "Before_n", "Before_sd", "After_n", "After_sd"] and len(found) == 2


def test_merging_letter_case():
    found = dv.read(io.StringIO("g,x\nyes,1\nYes,2\nYes,3\nNO,4\n"), merge_case=True)
    assert found.g.tolist() == ["Yes", "Yes", "Yes", "NO"]


USUAL = [["1", "20", "0"], ["1.5", "-2"], ["1.234"], ["a", "b c"], ["TRUE", "false"], ["2024-01-31"], [""], ["?", "3"]]
LATE = ["007", "1.5", "1" * 20, "1" * 19, "lost", "서울", "", "NA", "?", " 7 ", "0x10", "NAN", "INF", "+5", "1e3", "T"]
LATE += ['"1,234"', '"1,5"', '"a\nb"', '5"', "2024-02-30", "2024-01-31 10:00", "-0x1", "-99.0", ' "q"', "1.234.567"]


def outcome(content, options):
    try:
        return dv.read(io.BytesIO(content), **options)
    except dv.DevianceError as error:
        return str(error)


@pytest.mark.parametrize("seed", range(60))
def test_numbers_parsed_at_once_and_in_blocks_read_as_cell_by_cell(seed, monkeypatch):
    draw = random.Random(seed)
    columns = draw.choices(USUAL, k=3)
    rows = [[draw.choice(column) for column in columns] for _ in range(1_200)]
    for _ in range(draw.randrange(4)):
        draw.choice(rows[100:])[draw.randrange(3)] = draw.choice(LATE)
    separator, ending = draw.choice(",,;\t"), draw.choice(["\n", "\r\n", "\r"])
    content = ending.join(map(separator.join, [["a", "b", "c"], *rows])).encode()
    options = {"header": True} | draw.choice([{}, {}, {}, {"missing": [-99, "?"]}, {"types": {"a": "number"}}])
    with monkeypatch.context() as patch:
        patch.setattr(quick, "foreseen", lambda *_: [pa.large_string()] * 3)
        expected = outcome(content, options)
    whole = outcome(content, options)
    monkeypatch.setattr(blocks, "BLOCK", 100)
    for found in (whole, outcome(content, options)):
        if isinstance(expected, str):
            assert found == expected
        else:
            pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("row", ["Kim,absent,unknown", "Kim,m,", "Kim,NA,(none)"])
def test_a_first_row_with_stray_words_is_kept(row):
    assert dv.read(io.StringIO(f"id,y,x\n{row}\na,1,2\nb,3,5\n")).id.tolist() == ["Kim", "a", "b"]


def test_a_row_of_many_descriptions_is_dropped_unless_they_mark_gaps():
    text, words = "a,b,c,d\nAge,Weight,Height,Pulse\n1,2,3,4\n5,6,7,9\n", ["Age", "Weight", "Height", "Pulse"]
    assert dv.read(io.StringIO(text)).a.tolist() == [1, 5]
    assert dv.read(io.StringIO(text), missing=words).a.isna().tolist() == [True, False, False]


def test_a_sparse_first_row_without_a_header_is_no_title():
    text = "Results,,,\n7,,,\n1,2,3,4\n5,6,7,9\n"
    assert dv.read(io.StringIO(text), columns=list("abcd")).a.tolist() == [7, 1, 5]


def test_long_codes_beside_a_gap_stay_apart():
    found = dv.read(io.StringIO("y,id\n1,12345678901234567\n2,12345678901234568\n3,\n"))
    assert found.id.dropna().tolist() == [12345678901234567, 12345678901234568]


@pytest.mark.parametrize("options", [{"levels": {"g": [1, 2]}}, {"types": {"g": "factor"}}])
def test_gap_marks_among_a_factors_numeric_codes(options):
    assert dv.read(io.StringIO("y,g\n1,1\n2,?\n4,2\n"), **options).g.cat.codes.tolist() == [0, -1, 1]


def test_a_stray_cell_in_a_sheets_far_corner():
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["x", 1])
        sheet.write("XFD1048576", "stray")
    with refuses("100 million cells", "stray cell"):
        dv.read(io.BytesIO(file.getvalue()))
