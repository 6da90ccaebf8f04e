"""One seeded table in each shape and container, and what both sides make of it."""

import tempfile
from functools import cached_property
from pathlib import Path

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder
from tables import make_table

import deviance as dv

TABLES = ("narrow", "wide", "text", "gaps", "levels")
MODELS = ("weights", "interactions")
CONTAINERS = ("polars", "csv", "parquet")
SHAPES = (*TABLES, *MODELS, *CONTAINERS)
MOST_DENSE = 1.3e8  # numbers in a peer's design, past which its copies do not fit in memory


class TooLarge(Exception):
    """The peer would need a dense design that does not fit in memory, or too long to set up."""


class Case:
    """The responses are `y` (two classes), `kind` (four), `amount` (positive) and `count`."""

    def __init__(self, shape, rows, seed):
        self.shape, self.rows, self._folder = shape, rows, tempfile.TemporaryDirectory()
        factors = {"wide": (), "levels": (4, 9, 2_000)}.get(shape, (4, 9))
        table = make_table(rows, 50 if shape == "wide" else 6, factors, text=shape in ("text", *CONTAINERS), seed=seed)
        random, self.names = np.random.default_rng(seed + 1), list(table.columns[1:])
        self.numbers = [name for name in self.names if name.startswith("x")]
        self.factors = [name for name in self.names if name.startswith("f")]
        signal = table["y"].to_numpy() + 0.5 * (table["x0"] - table["x0"].mean()).to_numpy() / table["x0"].std()
        self.table = table.assign(
            amount=random.gamma(5, np.exp(signal / 2)),
            count=random.poisson(np.exp(signal / 2)),
            kind=pd.cut(signal + random.logistic(size=rows), [-np.inf, -1, 0.3, 1.5, np.inf], False, list("abcd")),
            w=random.uniform(0.5, 2, rows),
            group=random.integers(0, rows // 10, rows),
        ).astype({"kind": pd.CategoricalDtype(list("abcd"))})
        for name in ("x1", "x3", "f0") if shape == "gaps" else ():
            self.table[name] = self.table[name].mask(random.random(rows) < 0.03)
        if shape == "levels" and rows >= 2_000:  # so that even the rarest occurs
            self.table.loc[random.choice(rows, 2_000, replace=False), "f2"] = table["f2"].cat.categories
        for name in self.factors if shape not in ("text", *CONTAINERS) else ():
            self.table[name] = self.table[name].cat.remove_unused_categories()
        self.terms = " + ".join(self.names) + (" + x0:f1 + x1:x2 + x2:f0" if shape == "interactions" else "")
        self.weights = "w" if shape == "weights" else None
        self.data = self._contained(self.table, "data")

    def path(self, name):
        return Path(self._folder.name, name)

    def _contained(self, table, name):
        if self.shape == "polars":
            return pl.from_pandas(table)
        if self.shape in CONTAINERS:
            getattr(pl.from_pandas(table), f"write_{self.shape}")(path := self.path(f"{name}.{self.shape}"))
            return path
        return table

    @cached_property
    def features(self):
        """The predictors alone, in the case's container."""
        return self._contained(self.table[self.names], "features")

    @cached_property
    def scores(self):
        """Actual classes, probabilities and predicted classes."""
        chances = 1 / (1 + np.exp(1 - self.table["y"] - np.random.default_rng(3).standard_normal(self.rows)))
        columns = pd.DataFrame({"actual": self.table["y"], "chance": chances, "predicted": (chances > 0.5) * 1})
        if self.shape == "text":
            columns = columns.assign(**{n: columns[n].map({0: "no", 1: "yes"}) for n in ("actual", "predicted")})
        return [(pl.from_pandas(columns) if self.shape == "polars" else columns)[name] for name in columns]

    def formula(self, response):
        return f"{response} ~ {self.terms}"

    def fit(self, fitter=dv.glm, response="y", **options):
        return fitter(self.formula(response), self.data, weights=self.weights, **options)

    def frame(self, data=None):
        """What a peer must do first to have a pandas table."""
        data = self.data if data is None else data
        if self.shape == "csv":
            return pd.read_csv(data, engine="pyarrow")
        return (
            pd.read_parquet(data) if self.shape == "parquet" else data.to_pandas() if self.shape == "polars" else data
        )

    def complete(self):
        return self.frame().dropna() if self.shape == "gaps" else self.frame()

    def check_dense(self):
        if self.rows * (len(self.names) + sum(self.table[name].nunique() for name in self.factors)) > MOST_DENSE:
            raise TooLarge

    def arrays(self, response="y", dense=False):
        """A design, a response and weights, as scikit-learn wants them. Many levels are sparse where it allows."""
        frame = self.complete()
        if self.shape == "interactions":
            design = formulaic.model_matrix(self.terms, frame, output="numpy")[:, 1:]
        elif self.shape == "levels" and not dense:
            codes = OneHotEncoder(drop="first").fit_transform(frame[self.factors])
            design = sparse.hstack([frame[self.numbers].to_numpy(), codes], "csr")
        else:
            self.check_dense()
            design = pd.get_dummies(frame[self.names], drop_first=True, dtype=float).to_numpy()
        return design, frame[response], frame["w"] if self.weights else None

    def statsmodels(self, response="y", family=None):
        """An unfitted model: least squares for `amount`, and otherwise logistic, unless a family is given."""
        self.check_dense()
        frame = self.complete()
        if response == "amount" and family is None:
            formula = self.formula(response)
            return smf.wls(formula, frame, weights=frame["w"]) if self.weights else smf.ols(formula, frame)
        weights = frame["w"] if self.weights else None
        return smf.glm(self.formula(response), frame, family=family or sm.families.Binomial(), var_weights=weights)

    @cached_property
    def _fitted(self):
        return {}

    def their_fit(self, response="y"):
        """A statsmodels result that has forgotten what it worked out for an earlier job."""
        if response not in self._fitted:
            self._fitted[response] = None  # so that one which ran out of time is not tried again
            self._fitted[response] = self.statsmodels(response).fit()
        if self._fitted[response] is None:
            raise TooLarge
        self._fitted[response]._results._cache.clear()
        return self._fitted[response]

    @cached_property
    def their_classifier(self):
        design, y, weights = self.arrays(dense=True)
        return LogisticRegression(alpha=0, solver="newton-cholesky").fit(design, y, weights), design, y
