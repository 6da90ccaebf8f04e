import itertools
import sqlite3
import unicodedata
from contextlib import closing

import numpy as np
import pandas as pd
import psycopg
import pytest
import sqlalchemy as sa
from helpers import DATA, close, load, quietly, random_table, refuses

import deviance as dv
from deviance.design.functions import FUNCTIONS
from deviance.store.sql import to_sql
from deviance.store.sql.dialects import DIALECTS

NUMBERS = itertools.count()


class Database:
    def __init__(self, url):
        self.engine = sa.create_engine(url)
        self.dialect = self.engine.dialect.name
        self.connection = self.engine.connect().execution_options(isolation_level="AUTOCOMMIT")

    def run(self, sql):
        result = self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
        return pd.DataFrame(result.all(), columns=list(result.keys()), dtype=object) if result.returns_rows else None

    def store(self, frame):
        """Under plain names first, since drivers trip over awkward ones."""
        name, frame = f"t{next(NUMBERS)}", frame.assign(row=range(len(frame)))
        plain = frame.set_axis([f"c{at}" for at in range(frame.shape[1])], axis=1)
        types = dict.fromkeys(plain.select_dtypes(float), sa.Double)
        plain.to_sql(f"plain_{name}", self.connection, index=False, dtype=types)
        mark = "`" if self.dialect == "mysql" else '"'
        columns = (f"c{at} AS {mark}{column.replace(mark, mark * 2)}{mark}" for at, column in enumerate(frame))
        self.run(f"CREATE TABLE {name} AS SELECT {', '.join(columns)} FROM plain_{name}")
        return name

    def check(self, model, frame, table=None):
        """Returns what the SQL gave, once that is known to be what `predict` gives."""
        found = self.run(to_sql(model._fit, self.dialect, table or self.store(frame), ["row"])).sort_values("row")
        expected = quietly(model.predict, frame, unseen="missing")
        if "p_" not in found.columns[-1]:
            close(found.predicted, expected, 1e-9, 1e-11)
            return found
        for name, chances in pd.DataFrame(expected).items():
            close(found[f"p_{str(name).upper() if isinstance(name, bool) else name}"], chances, 1e-9, 1e-290)
        close(found.iloc[:, 2:].astype(float).sum(axis=1), pd.DataFrame(expected).notna().all(axis=1), 1e-12)
        classes = quietly(model.predict, frame, type="class", unseen="missing")
        assert list(found.predicted) == [None if pd.isna(each) else each for each in classes]
        return found


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def database(request):
    url = "sqlite://" if request.param == "sqlite" else request.getfixturevalue("postgresql")
    database = Database(url.replace("postgresql", "postgresql+psycopg"))
    yield database
    database.connection.close()
    database.engine.dispose()


@pytest.fixture(scope="module")
def data():
    frame = dv.read(DATA / "formulas/data.csv", levels={"o": ["lo", "mid", "hi"], "ch": ["apple", "Banana", "cherry"]})
    days = pd.to_timedelta(frame.index * 7 % 50, "D")
    return frame.assign(
        o=frame.o.cat.as_ordered(),
        gap=frame.z.mask(frame.index % 11 == 2),
        twin=np.roll(frame.a, 1),
        grade=pd.Categorical(frame.k / 2),
        digits=frame.s.astype(str),
        day=pd.Timestamp("2024-01-01") + days,
        start=pd.Timestamp("2023-12-01 06:00") + days % pd.Timedelta(days=3),
    )


@pytest.fixture(scope="module")
def new(data):
    """Rows of the training table, then some with gaps, unseen levels and awkward numbers."""
    random = np.random.default_rng(1)
    odd = data.sample(150, replace=True, random_state=1, ignore_index=True)
    awkward = [0, 0, 1, -1, 2, 0.5, 2.5, 0.15, 2.1, -0.7, 10, 1e4, -800, 1e-7, 1e-200, np.inf, -np.inf]
    for name in ("x", "z", "gap"):
        odd[name] = odd[name].mask(random.random(150) < 0.5, random.choice(awkward, 150))
    odd["k"] = odd.k.mask(random.random(150) < 0.2, random.choice([0, -3, 7], 150))
    odd["a"] = odd.a.mask(random.random(150) < 0.1, random.choice(["new", "A1", "a1 ", ""], 150))
    return pd.concat([data[:30], odd.astype({"l": "boolean"}).mask(random.random(odd.shape) < 0.04)], ignore_index=True)


@pytest.fixture(scope="module")
def stored(database, new):
    return database.store(new)


TERMS = [
    *["pmin(x / z, 3)", "pmax(log(abs(x)), -4)", "I(1 / x > 2)", "is.na(log(x))", "exp(-1 / x^2)", "I(z^x)"],
    *[
        "I(x^k)",
        "I(x^-2)",
        "I(z^0.5)",
        "I(k / s > 1)",
        "I(k / 3)",
        "I(x %% round(z, 3))",
        "I(x %/% -0.1)",
        "I(k %/% f > 0)",
    ],
    *["pmin(abs(x * z - gap + 1), 9)", "log(k, z)", "log1p(x)", "cut(log10(z), c(-Inf, 0.2, 1, 3, Inf))", "I(+x)"],
    *["pmax(x, z, k, s, f, gap, 1, y / 9, na.rm = TRUE)", "I(a == twin)", "I(o > ifelse(l, 'lo', 'mid'))"],
    *["I(a %in% c('a1', NA))", "is.na(factor(a, exclude = 'a1'))", "ifelse(l, k, 'none')", "ifelse(x > 1, NA, l)"],
    *["sin(x) + cos(z)", "asin(x / 3)", "floor(x) + ceiling(z)", "qlogis(k / 7) + plogis(z)", "as.integer(x)"],
    *["unclass(o)", "I((x - mean(x)) / sd(x))", "pmin(pmax(z, median(z)), quantile(z, 0.9))", "I(x / max(x))"],
    *["as.numeric(day - min(day))"],
    *["grade", "as.numeric(grade)", "as.numeric(digits)", "as.numeric(ifelse(l, '5', '7'))", "I(poly(x, 2) * z)"],
    *["as.numeric(day)", "as.numeric(day - start)", "I(day + 1 >= '2024-01-20')", "factor(start)", "I(k == '2')"],
    *["ns(x, 3):o + a:poly(z, 2)", "bs(z, df = 12, degree = 7)", "poly(나이, 12)", "I(l | NA) + x", "I(x > -Inf & l)"],
    *[
        "x + I(2 * x + (k > 4))",
        "I(abs(z) * (1 + 1 / 2))",
        "I(2 %% round(z, 3))",
        "round(z * 100, -1)",
        "0 + offset(x)",
    ],
]
SHARED = [entry["formula"] for entry in load("formulas/expected.json")]
GENERATED = [entry["formula"] for entry in load("formulas/generated.json")]
FORMULAS = [*SHARED, *GENERATED[:130], *GENERATED[130::15], *(f"y ~ {term}" for term in TERMS)]
FORMULAS = [formula for formula in FORMULAS if "interaction(" not in formula]


def test_every_function_is_tried(data):
    assert {name for name in FUNCTIONS if not any(f"{name}(" in formula for formula in FORMULAS)} == {"interaction"}
    with pytest.raises(dv.DevianceError, match="cannot be written in SQL"):
        dv.lm("y ~ interaction(a, g)", data).to_sql("sqlite")


@pytest.mark.parametrize("formula", FORMULAS)
def test_formulas(formula, database, data, new, stored):
    used = data[["y", "x", "z", "a"]] if "~ ." in formula else data
    model = quietly(dv.lm if formula.startswith(("y", "log")) else dv.glm, formula, used)
    assert database.check(model, new, stored).predicted.notna().any()


@pytest.fixture(scope="module")
def rows():
    frame = random_table(400)
    return frame.assign(share=frame.event * 0.6 + 0.2, truth=frame.event == 1, rank=frame.w)


@pytest.fixture(scope="module")
def far(rows):
    sizes = np.geomspace(0.01, 1e5, 60)
    return rows[:130].assign(
        v=[*sizes, *-sizes, 1e300, -1e300, 1e-320, 0, *[np.nan] * 6], many=[*rows.many[:129], "new"]
    )


@pytest.mark.parametrize(
    ("fitter", "formula", "options"),
    [
        *((dv.glm, "event ~ v + x + few", {"link": link}) for link in ("logit", "probit", "cauchit", "cloglog")),
        *((dv.glm, "cost ~ v + u", {"family": "gamma", "link": link}) for link in ("inverse", "log", "identity")),
        (dv.glm, "count ~ v + few", {"family": "poisson", "link": "sqrt"}),
        (dv.glm, "count ~ v + many + offset(log(u))", {"family": "poisson"}),
        (dv.glm, "share ~ v", {"family": "quasibinomial"}),
        (dv.glm, "truth ~ v", {}),
        (dv.glm, "event ~ v", {"positive": 0}),
        (dv.multinom, "kind ~ v + x * few", {"reference": "b"}),
        (dv.multinom, "rank ~ v + x", {}),
        (dv.multinom, "many ~ v + x", {}),
        (dv.multinom, "event ~ v + x", {}),
        (dv.firth, "event ~ v + many", {}),
        (dv.firth, "kind ~ v + few", {}),
        (dv.lasso, "number ~ v + x + z + many + few:u", {"penalty": 0.15}),
        (dv.ridge, "event ~ v + x + many", {"penalty": 0.1}),
        (dv.elastic_net, "kind ~ v + x + z + many", {"penalty": 0.03, "alpha": 0.5}),
    ],
)
def test_models_far_from_their_training_rows(fitter, formula, options, database, rows, far):
    database.check(quietly(fitter, formula, rows, **options), far)


def test_the_threshold(database, rows):
    model = dv.glm("event ~ x", rows)
    strict, usual = (database.check(each, rows).predicted.sum() for each in (model.with_threshold(0.7), model))
    assert 0 < strict < usual


@pytest.mark.parametrize(
    ("formula", "options"),
    [("event ~ x + few", {}), ("count ~ x + few", {"family": "poisson"}), ("kind ~ x + few", {})],
)
def test_separated_fits(formula, options, database, rows, far):
    frame = rows.copy()
    frame.loc[frame.few == "high", ["event", "count"]] = 0
    frame.loc[(frame.few == "high") & (frame.kind == "a"), "kind"] = "c"
    model = quietly(dv.glm, formula, frame, **options)
    assert model.separated
    assert (database.check(model, far.assign(x=far.x.mask(far.index < 9))).iloc[:, 1:] == 0).any(axis=None)


def test_rows_that_an_aliased_fit_cannot_determine(database, rows):
    model = dv.lm("number ~ x + few * many", rows[(rows.few != "high") | (rows.many != "m01")])
    assert database.check(model, rows).predicted.isna().any()


AWKWARD = ["O'Brien", 'say "hi"', "서울", "select", "a\\", "\\'; --", "50%", "%(x)s", " :name", "?", "[a]`", "줄\n바꿈"]


def test_awkward_names_and_levels(database):
    random = np.random.default_rng(0)
    names = ["order", 'a "b"', "나 이", "it's", "50% :x", "back\\slash", "[v1]`", "v1", "%(y)s"]
    frame = pd.DataFrame(random.standard_normal((600, len(names))), columns=names)
    frame["group by"] = pd.Categorical(random.choice([*AWKWARD, "SELECT", "select "], 600))
    model = dv.multinom("y ~ .", frame.assign(y=random.choice(AWKWARD[:7], 600)))
    decomposed = [unicodedata.normalize("NFD", text) for text in frame["group by"]]
    found = database.check(model, pd.concat([frame, frame.assign(**{"group by": decomposed})], ignore_index=True))
    assert found.predicted.notna().all()


def test_table_names_and_kept_columns(database, rows):
    fit, table = dv.lm("number ~ x", rows)._fit, database.store(rows[:3])
    database.run(f'CREATE TABLE "고객 ""a.b"" from" AS SELECT * FROM {table}')
    schema = "main" if database.dialect == "sqlite" else "public"
    for name in (f"{schema}.{table}", (schema, '고객 "a.b" from')):
        found = database.run(to_sql(fit, database.dialect, name, ["many", "x"]))
        assert found.iloc[:, :2].to_dict("list") == rows[["many", "x"]][:3].to_dict("list")
    with pytest.raises(sa.exc.DBAPIError, match="absent"):
        database.run(to_sql(fit, database.dialect, table, "absent"))


@pytest.mark.parametrize(
    "steps",
    [
        lambda: [dv.Impute()],
        lambda: [dv.Impute("mean", indicator=True), dv.Scale()],
        lambda: [dv.PoolRare(0.3), dv.Impute(), dv.KeepBest(4)],
        lambda: [dv.Impute(indicator=True), dv.PoolRare(0.2)],
        lambda: [dv.DropNearZeroVariance(), dv.DropCorrelated(0.1), dv.Scale()],
        lambda: [dv.Impute(), dv.Scale(), dv.PrincipalComponents(k=2)],
    ],
)
@pytest.mark.parametrize("formula", ["y ~ .", "y ~ log(z) + a * x + factor(k) + as.numeric(o)"])
def test_steps(steps, formula, database, data, new, stored):
    frame = data[["x", "z", "k", "a", "o", "l", "grade", "나이"]].astype({"l": "boolean"})
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.05).assign(y=data.y)
    database.check(quietly(dv.lm, formula, frame, prepare=steps()), new, stored)


def test_a_wide_model(database):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(9, size=(20, 1_100), dtype="int16")).add_prefix("x")
    database.check(dv.ridge("x0 ~ .", frame, penalty=1), frame[:2])


def test_timestamps_do_not_cancel_against_the_intercept(database, rows):
    frame = rows.assign(x=1.7e12 + rows.x.round())
    database.check(dv.glm("event ~ x", frame), frame)


def test_float_literals_come_back_as_they_were(database):
    random = np.random.default_rng(0)
    values = (random.standard_normal(1_000) * 10.0 ** random.integers(-30, 30, 1_000)).tolist() + [0.1, 1e22, 3.0]
    sql = DIALECTS[database.dialect].compiled(sa.select(*map(sa.literal, values)))
    assert database.run(sql).iloc[0].tolist() == values


def test_sqlite_does_not_take_text_for_zero_or_ignore_case(rows):
    model = dv.lm("number ~ x + many", rows)
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE data (x TEXT, many TEXT COLLATE NOCASE)")
        connection.execute("INSERT INTO data VALUES ('50.5', 'm01'), ('', 'm01'), ('NA', 'm01'), ('50', 'M01')")
        found = [row[0] for row in connection.execute(to_sql(model._fit, "sqlite"))]
    close(found, [model.predict({"x": 50.5, "many": "m01"})[0], None, None, None], 1e-12)


def test_postgresqls_own_types(postgresql, rows):
    frame = rows.assign(wait=pd.to_timedelta(rows.w, "h"))
    model = dv.lm("number ~ x + truth + many + as.numeric(wait)", frame)
    with psycopg.connect(postgresql) as connection:
        connection.execute("CREATE TEMP TABLE data (x numeric, truth boolean, many char(5), wait interval)")
        connection.execute("INSERT INTO data VALUES (50.1, true, 'm01', '90 min'), ('NaN', true, 'm01', '1 day')")
        found = [row[0] for row in connection.execute(to_sql(model._fit, "postgresql"))]
    row = {"x": [50.1], "truth": [True], "many": ["m01"], "wait": pd.to_timedelta([90], "min")}
    close(found, [model.predict(row)[0], None], 1e-12)


def test_mysql_and_sql_server_get_their_own_spellings(data):
    fit = dv.glm("l ~ log(`my var`) + 성별 + I(k / s > 1) + I(a == 'a1' | a == '\\\\')", data)._fit
    mysql, server = to_sql(fit, "mysql"), to_sql(fit, "SQL Server")
    for expected in ("`data`.`my var`", "ln(", "CAST(CAST('여' AS CHAR CHARACTER SET utf8mb4) AS BINARY)"):
        assert expected in mysql
    for expected in ("[data].[my var]", "log(", "CAST(N'여' AS VARBINARY(max))", "nchar(92)"):
        assert expected in server
    assert "\\" not in mysql + server
    assert "ln(" not in server


def test_what_cannot_be_written_is_refused(rows):
    fit = dv.lm("number ~ x", rows)._fit
    with refuses("oracle", "postgresql"):
        to_sql(fit, "oracle")
    with refuses("'predicted'"):
        to_sql(fit, "sqlite", keep=["predicted"])
    with refuses("table must be"):
        to_sql(fit, "sqlite", table="")
    with refuses("keep must"):
        to_sql(fit, "sqlite", keep=[1])
    with refuses("nearest neighbours"):
        to_sql(dv.lm("number ~ x + v", rows, prepare=[dv.Impute("knn")])._fit, "sqlite")
    with refuses("wait", "duration"):
        to_sql(dv.lm("number ~ as.numeric(wait)", rows.assign(wait=pd.to_timedelta(rows.w, "D")))._fit, "mysql")
    with refuses("selects deep"):
        to_sql(dv.lm(f"number ~ {'abs(' * 70}x{')' * 70}", rows)._fit, "sqlite")
    with refuses("1,664"):
        to_sql(fit, "postgresql", keep=[f"c{at}" for at in range(1_700)])
