import json
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import deviance as dv

DATA = Path(__file__).parent / "data"
REFERENCE = Path(__file__).parents[2] / "shared" / "reference"
needs_reference = pytest.mark.skipif(not REFERENCE.exists(), reason="needs data that we may not distribute")


def load(path):
    return json.loads(Path(DATA, path).read_text(encoding="utf-8"))


@cache
def _table(name):
    return dv.read(DATA / "simulated.csv") if name == "simulated" else dv.dataset(name)


def table(name="simulated"):
    return _table(name).copy()


def fit(spec, formula=None):
    """A model from models.R."""
    return getattr(dv, spec["fitter"])(formula or spec["formula"], table(spec["data"]), **(spec["options"] or {}))


def title(spec):
    return " ".join([spec["fitter"], spec["formula"], *map(str, (spec["options"] or {}).values())])


def close(actual, expected, rtol=1e-6, atol=1e-12):
    np.testing.assert_allclose(np.asarray(actual, float), np.array(expected, float), rtol=rtol, atol=atol)


def quietly(fitter, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dv.DevianceWarning)
        return fitter(*arguments, **options)


def refuses(*words):
    """A DevianceError whose message has all of these."""
    return pytest.raises(dv.DevianceError, check=lambda error: all(word in str(error) for word in words))


def random_table(rows, seed=0):
    """Predictors on different scales, and a response of each kind."""
    random = np.random.default_rng(seed)
    x, z = random.standard_normal((2, rows))
    shares = np.arange(1, 13) ** -1.0
    many = random.choice(12, rows, p=shares / shares.sum())
    few = random.integers(3, size=rows)
    eta = 0.6 * x - 0.4 * z + 0.3 * (few == 1) + np.sin(many) / 2
    scores = np.array([np.zeros(rows), eta, z / 2]) + random.gumbel(size=(3, rows))
    return pd.DataFrame(
        {
            "x": 50 + 10 * x,
            "z": (z + x / 2) / 100,
            "u": random.uniform(1, 3, rows),
            "v": random.standard_normal(rows),
            "many": np.array([f"m{k:02}" for k in range(12)])[many],
            "few": pd.Categorical.from_codes(few, ["low", "mid", "high"]),
            "w": random.integers(1, 4, rows),
            "number": eta + random.standard_normal(rows),
            "cost": random.gamma(4, np.exp(eta / 2)),
            "event": (eta + random.logistic(size=rows) > 0).astype(int),
            "count": random.poisson(np.exp(eta / 2)),
            "kind": np.array(["a", "b", "c"])[scores.argmax(axis=0)],
        }
    )
