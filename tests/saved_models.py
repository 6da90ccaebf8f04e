"""A small model of each kind, for the tests of saving."""

from functools import cache

import numpy as np
import pandas as pd
from helpers import DATA, quietly

import deviance as dv
from deviance.store.records import RECORDS, record_type, saved_fields

SAVED = DATA / "saved"


@cache
def _rows():
    frame = pd.read_csv(SAVED / "rows.csv", parse_dates=["day"])
    return frame.assign(few=pd.Categorical(frame.few, ["low", "mid", "high"], ordered=True))


def rows():
    return _rows().copy()


def some(frame, *names):
    return frame[[*names, "x", "gappy", "few", "지역", "u"]]


CALLS = "number ~ poly(x, 2) + ns(u, 3) + bs(z, 4) + cut(v, 3) + scale(w) + relevel(many, 2) + as.numeric(day) + `a b`"
KINDS = {
    "lm": lambda d: dv.lm(CALLS, d, weights="w"),
    "aliased": lambda d: dv.lm("number ~ x + I(2 * x) + I(x + z / 1e4) + flag * 지역", d, baseline={"지역": "서울"}),
    "robust": lambda d: dv.glm("count ~ x + offset(log(u))", d, family="poisson").robust(cluster="many"),
    "glm": lambda d: dv.glm("event ~ x + factor(w) + gappy", d, link="probit", family="binomial").with_threshold(0.3),
    "separated": lambda d: dv.glm("I(x > 50 & u > 2) ~ I(x > 50) + z", d, family="binomial"),
    "multinom": lambda d: dv.multinom("kind ~ x + 지역", d, reference="b"),
    "firth": lambda d: dv.firth("event ~ x + few", d),
    "lasso": lambda d: dv.lasso("kind ~ .", some(d, "kind", "z"), folds=3, seed=dv.RSeed(1), rule="min"),
    "ridge": lambda d: dv.ridge("number ~ x + few", d, penalty=0.5, penalty_factor={"x": 0}),
    "stepwise": lambda d: dv.step(dv.lm("number ~ .", some(d, "number", "z")), "~ . + x:few"),
    "subset": lambda d: dv.best_subsets("number ~ .", some(d, "number")).best(),
    "updated": lambda d: dv.step(dv.glm("event ~ x + u + v", d)).update("~ . + z"),
    "tuned": lambda d: dv.tune(
        dv.lm("number ~ .", some(d, "number", "z"), prepare=[dv.KeepBest(2)]),
        {"k": [1, 3]},
        dv.kfold(2, groups="지역"),
    ),
    "prepared": lambda d: dv.glm(
        "event ~ .",
        some(d, "event", "many", "v"),
        prepare=[dv.Impute(indicator=True), dv.PoolRare(), dv.Scale(), dv.KeepBest(7)],
    ),
    "components": lambda d: dv.lm(
        "number ~ .",
        some(d, "number", "z", "v"),
        prepare=[dv.DropNearZeroVariance(), dv.DropCorrelated(0.3), dv.PrincipalComponents(2)],
    ),
    "neighbours": lambda d: dv.lm("number ~ x + gappy + 지역", d, prepare=[dv.Impute("knn", k=3)]),
    "tree": lambda d: dv.tree("kind ~ x + z + gappy + many + few", d, folds=3, prune=0.015),
    "regression_tree": lambda d: dv.tree("number ~ x + gappy + many + flag", d, folds=3),
    "forest": lambda d: dv.forest("kind ~ x + gappy + many + few", d, trees=4, nodesize=10),
    "regression_forest": lambda d: dv.forest("number ~ x + gappy + many", d, trees=3),
    "network": lambda d: dv.network("kind ~ x + z + few", d, hidden=3, decay=0.1, epochs=20, restarts=1),
}


@cache
def model_of(kind):
    return quietly(KINDS[kind], rows())


def predictions(model):
    return np.asarray(quietly(model.predict, rows()))


def observed(model):
    """What a saved file must keep giving. Gaps are None."""
    figures = {"predictions": predictions(model)[:25], "table": model.summary().table.select_dtypes("number")}
    plain = {name: np.asarray(values, float) for name, values in figures.items()}
    words = {"formula": model.formula, "terms": model.terms, "columns": model.columns, "notes": model.notes}
    return words | {name: np.where(np.isfinite(values), values, None).tolist() for name, values in plain.items()}


def schema():
    return [f"{name}: {' '.join(sorted(saved_fields(record_type(name))))}" for name in sorted(RECORDS)]
