"""Reading a large CSV, and scoring one from file to file. Each table is a row that says where its files are."""

import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from tables import make_table

import deviance as dv

PART = 500_000  # rows


@cache
def scratch():
    return tempfile.TemporaryDirectory()


def saved(table, rows):
    """The table over and over, up to so many rows."""
    path, arrow = Path(scratch().name, "data.csv"), pa.Table.from_pandas(table, preserve_index=False)
    with pyarrow.csv.CSVWriter(path, arrow.schema, write_options=pyarrow.csv.WriteOptions(quoting_style="none")) as out:
        for start in range(0, rows, len(table)):
            out.write_table(arrow[: rows - start])
    return pd.DataFrame({"path": [str(path)]})


def to_read(rows, mixed):
    table = make_table(min(rows, PART), 20, (4, 6, 12, 20, 40) if mixed else (), text=True, seed=41)
    if mixed:
        table = table.round(3).assign(**{f"x{j}": (table[f"x{j}"] * 100).astype(int) for j in range(10)})
    return saved(table, rows)


def same_table(ours, theirs):
    agree = ours.equals(theirs.to_pandas())
    return "the same table" if agree else "another table", agree


def to_score(rows):
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    table = make_table(min(rows, PART), 8, (4, 12), text=True, seed=42).round(4)
    training, model = table[:50_000], str(Path(scratch().name, "model"))
    dv.glm("y ~ .", training).save(model)
    coding = make_column_transformer((OneHotEncoder(drop="first"), ["f0", "f1"]), remainder=StandardScaler())
    peer = make_pipeline(coding, LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-10))
    peer.fit(training.drop(columns="y"), training.y)
    return saved(table.drop(columns="y"), rows).assign(model=model, peer=pd.Series([{"model": peer}]))


def command(files):
    output = Path(scratch().name, "ours.csv")
    subprocess.run(
        [sys.executable, "-m", "deviance", "predict", files.model[0], files.path[0], "-o", output], check=True
    )
    return output


def pandas_and_scikit_learn(files):
    table, output = pd.read_csv(files.path[0]), Path(scratch().name, "theirs.csv")
    chances = files.peer[0]["model"].predict_proba(table)
    table.assign(predicted=chances.argmax(axis=1), p_0=chances[:, 0], p_1=chances[:, 1]).to_csv(output, index=False)
    return output


def same_scores(ours, theirs):
    only = pyarrow.csv.ConvertOptions(include_columns=["p_1"])
    mine, other = (pyarrow.csv.read_csv(path, convert_options=only)["p_1"].to_numpy() for path in (ours, theirs))
    gap = np.abs(mine - other).max()
    return f"differs by {gap:.0e}", gap < 1e-6


def reading(name, rows, mixed):
    return {
        "name": name,
        "target": round(1 / 1.3, 2),
        "table": partial(to_read, rows, mixed),
        "ours": lambda files: dv.read(files.path[0]),
        "python_peers": {"pyarrow": lambda files: pyarrow.csv.read_csv(files.path[0])},
        "compare": same_table,
    }


FILES = [
    reading("read, numbers", 2_600_000, mixed=False),  # each about 1 GB
    reading("read, mixed", 6_000_000, mixed=True),
    {
        "name": "score a file",
        "target": 5,
        "table": partial(to_score, 10_000_000),
        "ours": command,
        "python_peers": {"pandas": pandas_and_scikit_learn},
        "compare": same_scores,
        "repeats": 1,
    },
]
