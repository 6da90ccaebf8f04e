"""The workloads that prepare and validate."""

import numpy as np
from tables import make_table

import deviance as dv


def gappy_table(rows=30_000):
    table = make_table(rows, 20, seed=41).drop(columns="y")
    return table.mask(np.random.default_rng(42).random(table.shape) < 0.02)


def impute(table):
    return dv.Impute("knn").fit(table).apply(table).to_numpy(), table


def knn_imputer(table):
    from sklearn.impute import KNNImputer

    centre, scale = table.mean().to_numpy(), table.std().to_numpy()
    return (KNNImputer(n_neighbors=10).fit_transform((table - centre) / scale) * scale + centre,)


def as_near_the_truth(ours, theirs):
    """The two define their neighbours differently, so they are held to the same error against the hidden values."""
    gaps, truth = ours[1].isna().to_numpy(), make_table(len(ours[1]), 20, seed=41).drop(columns="y")
    mine, other = (np.sqrt((((each[0] - truth) / truth.std()).to_numpy()[gaps] ** 2).mean()) for each in (ours, theirs))
    return f"error {mine:.3f} sd against its {other:.3f}", mine < 1.02 * other


def glass():
    table = dv.dataset("fgl")
    numbers = table.drop(columns="type")
    return ((numbers - numbers.mean()) / numbers.std()).assign(y=table["type"])[["y", *numbers]]


def holdouts(table):
    found = dv.validate(dv.multinom("y ~ .", table), dv.holdout(0.7, 100, seed=dv.RSeed(1)))
    return [found.scores["accuracy"].values]


NNET = """
    set.seed(1)
    rows <- replicate(100, sample(214, 149), simplify = FALSE)
    predicted <- function(i) as.character(predict(nnet::multinom(f, d[i, ], trace = FALSE), d[-i, ]))
    list(sapply(rows, function(i) mean(predicted(i) == d$y[-i])))
"""


def as_accurate(ours, theirs):
    gaps = ours[0] - theirs[0]
    return f"accuracy {ours[0].mean():.3f} against its {theirs[0].mean():.3f}", abs(gaps.mean()) < 0.01


VALIDATION = [
    {
        "name": "imputation",
        "target": 10,
        "table": gappy_table,
        "ours": impute,
        "python_peers": {"scikit-learn": knn_imputer},
        "repeats": 3,
        "compare": as_near_the_truth,
    },
    {
        "name": "glass hold-outs",
        "target": 2,
        "table": glass,
        "ours": holdouts,
        "python_peers": {},
        "r_peers": {"nnet": NNET},
        "compare": as_accurate,
    },
]
