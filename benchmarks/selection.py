"""The workloads that choose variables."""

from functools import partial

import numpy as np
import peers
from tables import make_table

import deviance as dv


def stepwise(table, fitter):
    chosen = dv.step(fitter("y ~ .", table))
    return [np.array([len(chosen.terms), chosen.deviance])]


def subsets(table):
    return [dv.best_subsets("y ~ .", table).table["rss"].values]


def same_figures(ours, theirs):
    gap = float(np.max(np.abs(ours[0] / theirs[0] - 1)))
    return f"differs by {gap:.0e}", gap < 1e-7


def lasso(table):
    model = dv.lasso("y ~ .", table, folds=np.arange(len(table)) % 10)
    return model.path["penalty"].values, model.path["cv_mean"].values, model.path["deviance_explained"].values


def lasso_cv(table):
    """On standardised columns, with glmnet's sequence of penalties."""
    from sklearn.linear_model import LassoCV
    from sklearn.model_selection import PredefinedSplit
    from sklearn.preprocessing import scale

    folds = PredefinedSplit(np.arange(len(table)) % 10)
    model = LassoCV(eps=1e-4, cv=folds, n_jobs=-1).fit(scale(peers.dummies(table)), table["y"])
    return model.alphas_, model.mse_path_.mean(axis=1)


def same_curve(ours, theirs):
    """The same penalties and cross-validated error, as far as both paths go."""
    length = min(len(ours[0]), len(theirs[0]))
    gaps = [np.max(np.abs(mine[:length] / other[:length] - 1)) for mine, other in zip(ours[:2], theirs, strict=False)]
    return f"error curve differs by {gaps[1]:.0e}", gaps[0] < 1e-6 and gaps[1] < 0.02


def workload(name, target, table, ours, compare, r_peers, python_peers=None):
    return {
        "name": name,
        "target": target,
        "table": table,
        "ours": ours,
        "compare": compare,
        "r_peers": r_peers,
        "python_peers": python_peers or {},
        "repeats": 3,
    }


STEP = "m <- step({}, trace = 0); list(c(length(labels(terms(m))), deviance(m)))"
LEAPS = "list(summary(leaps::regsubsets(f, d, nvmax = 40))$rss)"
GLMNET = """
    m <- glmnet::cv.glmnet(as.matrix(d[-1]), d$y, family = "{}", foldid = rep_len(1:10, nrow(d)))
    list(m$lambda, m$cvm)
"""
SELECTION = [
    workload(
        "stepwise glm",
        30,
        partial(make_table, 20_000, 27, (3, 4, 6), seed=31),
        partial(stepwise, fitter=dv.glm),
        same_figures,
        {"step": STEP.format("glm(f, binomial, d)")},
    ),
    workload(
        "stepwise lm",
        200,
        partial(make_table, 100_000, 40, (), "number", seed=32),
        partial(stepwise, fitter=dv.lm),
        same_figures,
        {"step": STEP.format("lm(f, d)")},
    ),
    workload(
        "subsets", 5, partial(make_table, 2_000, 40, (), "number", seed=33), subsets, same_figures, {"leaps": LEAPS}
    ),
    workload(
        "lasso, tall",
        10,
        partial(make_table, 100_000, 200, (), "number", seed=34),
        lasso,
        same_curve,
        {"glmnet": GLMNET.format("gaussian")},
        {"scikit-learn": lasso_cv},
    ),
    workload(
        "lasso, binary",
        5,
        partial(make_table, 50_000, 100, seed=35),
        lasso,
        same_curve,
        {"glmnet": GLMNET.format("binomial")},
    ),
    workload(
        "lasso, wide",
        2,
        partial(make_table, 500, 10_000, (), "number", active=30, seed=36),
        lasso,
        same_curve,
        {"glmnet": GLMNET.format("gaussian")},
    ),
]
