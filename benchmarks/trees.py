"""The workloads of trees and forests."""

from functools import partial

import numpy as np
import peers
from peers import FOREST_SIZE, is_number, settings
from selection import workload
from tables import make_table

import deviance as dv


def tree(table):
    subtrees = dv.tree("y ~ .", table, cp=1e-4, folds=np.arange(len(table)) % 10).cptable
    return subtrees["nsplit"].values, subtrees["rel_error"].values, subtrees["xerror"].values


def same_subtrees(ours, theirs):
    """Deep in a tree splits tie, and rpart chooses among them by rounding. So compare the curves, not their rows."""
    gap = max(np.max(np.abs(np.interp(theirs[0], ours[0], ours[k]) - theirs[k])) for k in (1, 2))
    return f"pruning table differs by {gap:.0e}", gap < 0.01


def forest(table):
    return [np.array([dv.forest("y ~ .", table, trees=FOREST_SIZE).oob_error])]


def scikit_learn_forest(table, oob_score):
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    kind, (mtry, size) = RandomForestRegressor if is_number(table) else RandomForestClassifier, settings(table)
    model = kind(FOREST_SIZE, max_features=mtry, min_samples_split=size + 1, oob_score=oob_score, n_jobs=-1)
    return model.fit(peers.dummies(table), table["y"])


def scikit_learn(table):
    unexplained = 1 - scikit_learn_forest(table, True).oob_score_
    return [np.array([unexplained * table["y"].var() if is_number(table) else unexplained])]


def as_accurate(ours, theirs):
    return f"error {ours[0][0]:.4f} against {theirs[0][0]:.4f}", ours[0][0] < 1.015 * theirs[0][0]


def with_forests(make):
    """Half of the rows, to be scored, which carry forests grown on the others."""
    table = make()
    training, new = table.iloc[::2], table.iloc[1::2].copy()
    GROWN.update(ours=dv.forest("y ~ .", training, trees=FOREST_SIZE), theirs=scikit_learn_forest(training, False))
    return new


def predict(table):
    return [np.array([np.mean((GROWN["ours"].predict(table) - table["y"]) ** 2)])]


def scikit_learn_predict(table):
    return [np.array([np.mean((GROWN["theirs"].predict_proba(table.iloc[:, 1:])[:, 1] - table["y"]) ** 2)])]


GROWN = {}
RPART = """
    if (!is.double(d$y)) d$y <- factor(d$y)
    subtrees <- rpart::rpart(f, d, cp = 1e-4, xval = rep_len(1:10, nrow(d)))$cptable
    list(subtrees[, "nsplit"], subtrees[, "rel error"], subtrees[, "xerror"])
"""
FOREST_PEERS = {"scikit-learn": scikit_learn, "YDF": peers.ydf}
TABLES = {
    "classes": partial(make_table, 100_000, 20, seed=61),
    "numbers": partial(make_table, 100_000, 20, (), "number", seed=62),
    "mixed": partial(make_table, 100_000, 17, (3, 6, 12), "classes", 4, seed=63),
}
TREES = [
    *(workload(f"tree, {name}", 5, table, tree, same_subtrees, {"rpart": RPART}) for name, table in TABLES.items()),
    *(workload(f"forest, {name}", 4, table, forest, as_accurate, {}, FOREST_PEERS) for name, table in TABLES.items()),
    workload(
        "forest prediction",
        2,
        partial(with_forests, partial(make_table, 200_000, 20, seed=64)),
        predict,
        as_accurate,
        {},
        {"scikit-learn": scikit_learn_predict},
    ),
]
