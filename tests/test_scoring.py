import csv
import io
import sqlite3
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from helpers import close, refuses, table

import deviance as dv
from deviance.cli.predict import predict
from deviance.data import blocks

CODES = ["007", "7", "A", "B"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(blocks, "BLOCK", 1_000)
    return tmp_path


@pytest.fixture
def exact():
    """y = x + 10 * the code's position + days since 2024 began."""
    random = np.random.default_rng(1)
    x, code, days = random.normal(size=40), np.arange(40) % 4, random.integers(99, size=40)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    frame = pd.DataFrame({"x": x, "code": pd.Categorical.from_codes(code, CODES), "day": day})
    model = dv.lm("y ~ x + code + as.numeric(day)", frame.assign(y=x + 10 * code + days + random.normal(size=40) / 1e7))
    model.save("m")
    return model


def run(*arguments, **options):
    return CliRunner().invoke(predict, ["m", *arguments], catch_exceptions=False, **options).stdout


def rows(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("1,007,2024-01-01\n1,7,2024-01-02\n", [1, 12]),
        ('"1,234.5",7,13/01/2024\n,,\n0,7,01/02/2024\n', [1256.5, np.nan, 41]),
        ("?,7,2024-01-01\n", [np.nan]),
    ],
)
def test_a_small_file_is_read_as_the_models_types(exact, folder, body, expected):
    (folder / "new.csv").write_text("x,code,day\n" + body)
    close(exact.predict("new.csv"), expected, atol=1e-3)
    close(pd.read_csv(io.StringIO(run("new.csv"))).predicted, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ('"1,234",7,2024-01-01', ["decimal="]),
        ("1,7,01/02/2024", ["order", "types="]),
        ("lost,7,", ["row 1", "lost"]),
        ("1,7,45000", ["spreadsheet"]),
    ],
)
def test_what_stays_unclear_is_refused(exact, folder, row, words):
    (folder / "new.csv").write_text(f"x,code,day\n{row}\n")
    with refuses(*words):
        exact.predict("new.csv")


@pytest.mark.parametrize(
    ("late", "words"),
    [
        ("1,Z,13/01/2024", ["row 9,001", "'Z'", "--unseen missing"]),
        ("lost,7,13/01/2024", ["row 9,001", "lost"]),
        ("1,7,01/13/2024", ["row 9,001"]),
        ("1,7", ["line 9,002"]),
    ],
)
def test_a_late_error_names_its_row_and_writes_nothing(exact, folder, late, words):
    (folder / "new.csv").write_text("x,code,day\n" + "1,7,13/01/2024\n" * 9_000 + late + "\n")
    with refuses(*words):
        run("new.csv", "-o", "out.csv")
    assert sorted(path.name for path in folder.iterdir()) == ["m", "new.csv"]


def test_cells_stay_as_they_were_through_many_batches(exact, folder):
    notes = ['a, "b"', "two\nlines,\n", " padded ", "-5", "NA", "1.50"]
    body = [[f"{k}.50", "7", "01/02/2024" if k else "13/01/2024", notes[k % 6], str(k)] for k in range(6_000)]
    body[-1][3:] = ["서울특별시 강남구", "007"]
    with open("new.csv", "w", newline="", encoding="cp949") as file:
        csv.writer(file).writerows([["x", "code", "day", "note", "id"], *body])
    found = rows(run("-", input=(folder / "new.csv").read_bytes()))[1:]
    assert [row[:-1] for row in found] == body
    close([row[-1] for row in found[1:]], np.arange(1, 6_000) + 41.5, atol=1e-2)
    run("-", "-o", "out.parquet", input=(folder / "new.csv").read_bytes())
    stored = pd.read_parquet("out.parquet")
    assert stored.id.tolist() == [row[4] for row in body] and stored.x.tolist() == [k + 0.5 for k in range(6_000)]


def test_formulas_stay_text_and_numbers_stay_numbers():
    dv.glm("y ~ x", {"x": [1, 2, 3, 4], "y": ["=a", "@b", "=a", "@b"]}).save("m")
    cells = ["=1+1", "+cmd", "-2+3", "@x", " =1", "-1.5e-3", "-1,200", "-", "a=b"]
    found = rows(run("-", input="x,=note\n" + "".join(f'-1,"{cell}"\n' for cell in cells)))
    assert found[0] == ["x", "'=note", "predicted", "p_@b", "p_=a"]  # as R sorts them in English
    assert [row[1] for row in found[1:]] == ["'" + cell for cell in cells[:5]] + cells[5:]
    assert {(row[0], row[2]) for row in found[1:]} == {("-1", "'=a")}


@pytest.mark.parametrize("source", ["csv", "parquet", "xlsx", "db"])
@pytest.mark.parametrize("output", ["out.csv.gz", "out.parquet"])
def test_each_format_gives_the_models_probabilities(source, output):
    frame = table("pid")
    model = dv.multinom("PID ~ Age + Income", frame, reference="Independent")
    model.save("m")
    if source == "db":
        frame.to_sql("t", connection := sqlite3.connect("new.db"), index=False)
        connection.close()
    else:
        getattr(frame, "to_" + source.replace("xlsx", "excel"))(f"new.{source}", index=False)
    query = ["--query", "select * from t where Age + 0 > :age", "--param", "age=0"] if source == "db" else []
    run(f"new.{source}", "-o", output, *query)
    found, expected = dv.read(output), model.predict(frame)
    assert list(found) == [*frame, "predicted", *(f"p_{each}" for each in expected)]
    close(found.iloc[:, -3:], expected, rtol=1e-12)
    assert found.predicted.tolist() == model.predict(frame, "class").tolist()


def test_threshold_unseen_and_letter_case():
    frame = table("german")
    model = dv.glm("y ~ x1 + x2", frame, positive=0)
    model.save("m")
    found = pd.read_csv(io.StringIO(run("example:german", "--threshold", "0.8")))
    close(found.p_0, model.predict(frame), rtol=1e-12)
    assert found.predicted.tolist() == (found.p_0 < 0.8).astype(int).tolist()
    found = rows(run("-", "--unseen", "missing", "--merge-case", input="x1,x2\nZ,6\na11,6\nA11,6\n"))
    assert found[1][2:] == ["", "", ""] and found[2][2:] == found[3][2:] != found[1][2:]
    assert rows(run("-", input="x1,x2\n")) == [["x1", "x2", "predicted", "p_0", "p_1"]]


def test_nothing_is_overwritten(exact, folder):
    (folder / "new.csv").write_text("x,code,day,predicted\n1,7,2024-01-01,9\n")
    (folder / "link.csv").symlink_to("new.csv")
    for output in ("new.csv", "link.csv", "m"):
        with refuses("would replace"):
            run("new.csv", "-o", output)
    with refuses("'predicted'", "--prefix"):
        run("new.csv")
    assert rows(run("new.csv", "--prefix", "new_"))[0][-2:] == ["predicted", "new_predicted"]


@pytest.mark.parametrize("size", [3, 9_000])
def test_a_total_is_dropped_from_a_file_of_any_size(exact, folder, size):
    (folder / "new.csv").write_text("x,code,day\n" + "2,7,2024-01-01\n" * size + f"{2 * size},Total,\n")
    assert len(rows(run("new.csv"))) == 1 + size
    (folder / "new.csv").write_text("x,code,day\n" + "2,7,2024-01-01\n" * size + "5,Total,\n")
    assert len(rows(run("new.csv", "--unseen", "missing"))) == 2 + size


def test_a_reader_that_stops_early_gets_no_message(exact, folder):
    (folder / "new.csv").write_text("x,code,day\n" + "2,7,2024-01-01\n" * 20_000)
    command = [sys.executable, "-m", "deviance", "predict", "m", "new.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"x,code,day,predicted\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("formula", ["Age ~ Income", "I(Age > 40) ~ Income", "PID ~ Age + Income"])
def test_a_postgresql_query_is_scored_as_to_sql_scores_it(postgresql, formula):
    frame = table("pid").iloc[::9].reset_index(drop=True).rename_axis("id")
    model = {"A": dv.lm, "I": dv.glm, "P": dv.multinom}[formula[0]](formula, frame)
    model.save("m")
    engine = sa.create_engine(postgresql.replace("postgresql", "postgresql+psycopg"))
    frame.to_sql("voters", engine, if_exists="replace")
    engine.dispose()
    sql = model.to_sql("postgresql", table="voters", keep=["id"])
    inside = dv.read(postgresql, query=f"SELECT * FROM ({sql}) AS s WHERE id >= :id ORDER BY id", params={"id": 5})
    run(postgresql, "--query", "SELECT * FROM voters WHERE id >= :id ORDER BY id", "--param", "id=5", "-o", "out.csv")
    outside = dv.read("out.csv").drop(columns=list(frame))
    assert len(outside) == len(frame) - 5
    pd.testing.assert_frame_equal(outside, inside, rtol=1e-9)


def test_a_lone_point_is_in_doubt_where_training_had_thousands():
    training = "y;pay;rate\n1;1.200;1,5\n3;2.500,5;2,25\n2;4.100;3,5\n5;900;1,25\n"
    dv.lm("y ~ pay + rate", dv.read(io.StringIO(training))).save("m")
    with refuses("pay", "'1.234'", "decimal="):
        run("-", input="pay\trate\n1.234\t2\n")

    def scored(row, *options):
        return rows(run("-", *options, input=f"pay\trate\n{row}\n"))[1][-1]

    assert scored("1.234\t2", "--decimal", ",") == scored("1234\t2")
    assert scored("1234\t1.125") == scored("1234\t1.1250")
    assert scored("950.125\t2") == scored("950.1250\t2")


@pytest.mark.parametrize("output", ["out.xlsm", "out.csv.bz2", "out.parquet.gz", "out.db"])
def test_csv_is_not_written_under_another_formats_name(exact, output):
    with refuses("Name a .csv"):
        run("-", "-o", output, input="x,code,day\n1,7,2024-01-01\n")


def test_a_url_in_place_of_a_file_is_not_quoted(exact):
    url = "file://ana:s3cret@/rows"
    for action in (dv.read, dv.load, exact.save, lambda output: run("-", "-o", output)):
        with pytest.raises(dv.DevianceError, match="not a URL") as caught:
            action(url)
        assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize("size", [3, 30_000])
def test_a_total_above_the_rows_is_dropped_too(exact, folder, size):
    body = "2,7,2024-01-01\n" * size
    assert len(rows(run("-", input=f"x,code,day\n{2 * size},Total,\n{body}"))) == 1 + size
    assert len(rows(run("-", "--unseen", "missing", input=f"x,code,day\n5,Total,\n{body}"))) == 2 + size


def test_totals_stay_out_of_a_streamed_fit(folder):
    body = "".join(f"a,{x},{x % 7}\n" for x in range(12_000))
    total = f"{sum(range(12_000))},{sum(x % 7 for x in range(12_000))}\n"
    (folder / "marked.csv").write_text(f"g,x,y\nTotal,{total}{body}")
    assert dv.lm("y ~ x", dv.scan("marked.csv")).n == 12_000
    for text, row in ((f",{total}{body}", "row 1 "), (f"{body},{total}", "row 12,001 ")):
        (folder / "bare.csv").write_text(f"g,x,y\n{text}")
        with refuses(row, "sum of its column"):
            dv.lm("y ~ x", dv.scan("bare.csv"))


@pytest.mark.parametrize("reader", [dv.read, dv.scan])
@pytest.mark.parametrize(
    ("form", "told", "new", "day"),
    [
        ("%d/%m/%Y", False, "01/02/2024", 31),
        ("%m/%d/%Y", False, "01/02/2024", 1),
        ("%d/%m/%Y", True, "01.02.2024", 31),
        ("%d/%m/%Y", True, "01/13/2024", 12),
        ("%y%m%d", True, "240201", 31),
    ],
)
def test_a_model_remembers_how_its_dates_were_written(folder, reader, form, told, new, day):
    days = np.arange(40)
    written = (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).strftime(form)
    pd.DataFrame({"day": written, "y": days + 1e-7 * (-1) ** days}).to_csv("old.csv", index=False)
    model = dv.lm("y ~ as.numeric(day)", reader("old.csv", types={"day": form} if told else None))
    model.save("m")
    (folder / "new.csv").write_text(f"id,day\na,{new}\n")
    close(model.predict("new.csv"), [day], atol=1e-4)
    close(dv.load("m").predict("new.csv"), [day], atol=1e-4)
    close(float(rows(run("new.csv"))[1][-1]), day, atol=1e-4)


@pytest.mark.parametrize("x", [pd.Index([1.5, 4.0, 2.0]), pd.RangeIndex(2000, 2006, 2)])
def test_a_column_may_be_a_parquet_files_index(exact, folder, x):
    frame = pd.DataFrame({"code": "7", "day": pd.Timestamp("2024-01-01")}, x.rename("x"))
    (folder / "parts").mkdir()
    frame.to_parquet("parts/new.parquet", row_group_size=2)
    for source in ("parts/new.parquet", "parts"):
        close(exact.predict(source), x.to_numpy() + 10, atol=1e-3)
        close(pd.read_csv(io.StringIO(run(source))).predicted, x.to_numpy() + 10, atol=1e-3)
    with refuses("index", "reset_index"):
        exact.predict(frame)


def test_renaming_a_parquet_files_columns_keeps_its_index():
    pd.DataFrame({"e\u0301": [1, 2, 3]}, [5, 1, 2]).to_parquet("new.parquet")
    pd.testing.assert_frame_equal(dv.read("new.parquet"), pd.DataFrame({"\u00e9": [1, 2, 3]}, [5, 1, 2]))
