"""The area under a ROC curve, and describing a table."""

from functools import partial

import numpy as np
import pandas as pd
from selection import same_figures, workload
from tables import make_table

import deviance as dv

FIGURES = ["mean", "sd", "min", "25%", "50%", "75%", "max"]


def make_scores(rows, rate=0.35, decimals=None, seed=41):
    random = np.random.default_rng(seed)
    y = (random.random(rows) < rate).astype(np.int64)
    score = 1 / (1 + np.exp(1 - y - random.standard_normal(rows)))
    return pd.DataFrame({"y": y, "score": score if decimals is None else score.round(decimals)})


def area(table):
    curve = dv.roc(table["y"], table["score"])
    return np.array(curve.auc), np.array(curve.auc_interval)


def roc_auc_score(table):
    from sklearn import metrics

    return [np.array(metrics.roc_auc_score(table["y"], table["score"]))]


def make_numbers(rows, columns, seed=42):
    return make_table(rows, columns - 1, (), "number", seed=seed)


def describe(table):
    return [dv.describe(table).table[FIGURES].to_numpy()]


def pandas_describe(table):
    return [table.describe().rename({"std": "sd"}).loc[FIGURES].to_numpy().T]


SCORES = [
    *(
        workload(
            name, 5, partial(make_scores, 5_000_000, **shape), area, same_figures, {}, {"scikit-learn": roc_auc_score}
        )
        for name, shape in {"roc": {}, "roc, rare": {"rate": 0.01}, "roc, tied": {"decimals": 3}}.items()
    ),
    workload(
        "describe", 2, partial(make_numbers, 1_000_000, 50), describe, same_figures, {}, {"pandas": pandas_describe}
    ),
]
