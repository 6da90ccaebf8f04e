"""The neural network's workloads: two hidden layers, 20 epochs, and a loss as low as scikit-learn's."""

import warnings
from functools import partial

import numpy as np
from tables import make_table

import deviance as dv

HIDDEN, EPOCHS = (64, 32), 20


def ours(table):
    model = dv.network("y ~ .", table, hidden=HIDDEN, activation="relu", epochs=EPOCHS)
    return [np.array([model.loss])]


def scikit_learn(table):
    """In single precision, with its own batch size and rate. Its loss is that of its last epoch."""
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.preprocessing import scale

    numeric = table["y"].dtype == float
    y = scale(table["y"]).astype(np.float32) if numeric else table["y"]
    model = (MLPRegressor if numeric else MLPClassifier)(
        hidden_layer_sizes=HIDDEN, max_iter=EPOCHS, n_iter_no_change=EPOCHS, random_state=0
    )
    with warnings.catch_warnings(action="ignore"):
        model.fit(scale(table.drop(columns="y")).astype(np.float32), y)
    return [np.array([model.loss_])]


def as_low(ours, theirs):
    ratio = float(ours[0][0] / theirs[0][0])
    return f"loss is {ratio:.3f} of theirs", ratio < 1.005


NETWORK = [
    {
        "name": name,
        "target": 2,
        "table": partial(make_table, 100_000, 20, **options),
        "ours": ours,
        "python_peers": {"scikit-learn": scikit_learn},
        "compare": as_low,
        "repeats": 3,
    }
    for name, options in {
        "network": {"seed": 61},
        "network, numbers": {"response": "number", "seed": 62},
        "network, 4 classes": {"response": "classes", "classes": 4, "seed": 63},
    }.items()
]
