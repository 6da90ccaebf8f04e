"""Readers, and commands as whole processes."""

import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import pandas as pd
import pyreadstat
import rdata

import deviance as dv
from sweep.job import Job

TEXT = ("text",)


def to_database(table, path):
    with closing(sqlite3.connect(path)) as connection:
        table.to_sql("cases", connection, index=False)


def to_rds(table, path):
    rdata.write_rds(path, table.astype(dict.fromkeys(table.select_dtypes("str"), "string[python]")), compression=None)


def written(case, suffix, write):
    if not (path := case.path(f"written.{suffix}")).exists():
        write(case.table.astype({"kind": str}), path)
    return path


def csv_of(case):
    return written(case, "csv", lambda table, path: table.to_csv(path, index=False))


def reading(suffix, write, theirs, ours=dv.read, peer="pandas", **limits):
    def side(read):
        return lambda case: partial(read, written(case, suffix, write))

    return Job(f"read, {suffix}", side(ours), {peer: side(theirs)}, TEXT, **limits)


READ = "import sys, pandas as pd; d = pd.read_csv(sys.argv[1]); "
FIT = READ + "import statsmodels.formula.api as smf; m = smf.logit(sys.argv[2], d).fit(); print(m.summary())"
VALIDATE = READ + (
    "from sklearn.linear_model import LogisticRegression as L; from sklearn.model_selection import cross_validate; "
    "x = pd.get_dummies(d.filter(regex='^[xf]'), drop_first=True); "
    "print(cross_validate(L(alpha=0, solver='newton-cholesky'), x, d.y, cv=10, scoring=['accuracy', 'roc_auc']))"
)
PREDICT = READ + (
    "import pickle; x = pd.get_dummies(d.filter(regex='^[xf]'), drop_first=True).to_numpy(float); "
    "d.assign(p=pickle.load(open(sys.argv[2], 'rb')).predict_proba(x)[:, 1]).to_csv(sys.argv[3])"
)


def python(*arguments):
    return partial(subprocess.run, [sys.executable, *map(str, arguments)], check=True, capture_output=True)


def command(name, arguments, peer=None, script="", **limits):
    """`arguments` gives, for a case, what follows the table."""
    peers = {peer: lambda case: python("-c", script, csv_of(case), *arguments(case))} if peer else {}
    return Job(
        f"deviance {name}", lambda c: python("-m", "deviance", name, csv_of(c), *arguments(c)), peers, TEXT, **limits
    )


def our_scoring(case):
    case.fit().save(model := case.path("scoring.model"))
    return python("-m", "deviance", "predict", model, csv_of(case), "-o", case.path("scored.csv"))


def their_scoring(case):
    (model := case.path("scoring.pickle")).write_bytes(pickle.dumps(case.their_classifier[0]))
    return python("-c", PREDICT, csv_of(case), model, case.path("scored.csv"))


def starting(name, ours, theirs):
    return Job(name, lambda _: python(*ours), {"statsmodels": lambda _: python("-c", theirs)}, TEXT, most_rows=200)


FILES = [
    reading("csv", lambda table, path: table.to_csv(path, index=False), partial(pd.read_csv, engine="pyarrow")),
    reading("parquet", pd.DataFrame.to_parquet, pd.read_parquet),
    reading("feather", pd.DataFrame.to_feather, pd.read_feather),
    reading(
        "xlsx", partial(pd.DataFrame.to_excel, index=False), partial(pd.read_excel, engine="calamine"), most_rows=20_000
    ),
    reading("sav", pyreadstat.write_sav, pd.read_spss, most_rows=200_000),
    reading("dta", partial(pd.DataFrame.to_stata, write_index=False), pd.read_stata),
    reading(
        "xpt",
        partial(pyreadstat.write_xport, file_format_version=5),
        partial(pd.read_sas, encoding="utf-8"),
        most_rows=200_000,
    ),
    reading("rds", to_rds, rdata.read_rds, most_rows=200_000, peer="rdata"),
    reading(
        "sqlite",
        to_database,
        lambda path: pd.read_sql("select * from cases", f"sqlite:///{path}"),
        lambda path: dv.read(f"sqlite:///{path}", query="select * from cases"),
    ),
    Job(
        "scan and fit",
        lambda case: lambda: dv.glm(case.formula("y"), dv.scan(case.data)),
        {"statsmodels": lambda case: lambda: case.statsmodels().fit()},
        ("csv", "parquet"),
    ),
    starting("import", ["-c", "import deviance; deviance.glm"], "import statsmodels.formula.api"),
    starting("deviance --help", ["-m", "deviance", "--help"], "import statsmodels.formula.api"),
    command("fit", lambda case: [case.formula("y")], "statsmodels", FIT),
    command("describe", lambda _: [], "pandas", READ + "print(d.describe(include='all'))"),
    command("validate", lambda case: [case.formula("y")], "scikit-learn", VALIDATE),
    command("report", lambda case: [case.formula("y"), "-o", case.path("report.html")]),
    Job("deviance predict", our_scoring, {"scikit-learn": their_scoring}, TEXT),
]
