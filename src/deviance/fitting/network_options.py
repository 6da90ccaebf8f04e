"""The options of a neural network."""

import numbers
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from deviance.data.table import Table
from deviance.fitting.base import BaseFit, Recipe
from deviance.runtime.errors import DevianceError, check_choice, check_flag, is_within, whole_number
from deviance.runtime.seeds import Seed, checked_seed
from deviance.solve.layers import ACTIVATIONS
lazy from deviance.fitting.network_training import fit_network

_MOST_LAYERS, _MOST_UNITS = 100, 10_000


@dataclass(frozen=True)
class NetworkOptions:
    """None leaves a choice to the size of the data."""

    hidden: Any  # a tuple of sizes
    activation: str
    loss: str | None
    solver: str | None
    decay: float | None
    epochs: int | None
    learning_rate: float | None
    batch_size: int | None
    early_stopping: float | None  # the share of rows held out, which is 0 for none
    patience: int | None
    restarts: int | None
    start: Any  # a matrix for each layer, as tuples
    scale: bool
    shuffle: bool
    seed: Seed

    whole_columns: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_choice("activation", self.activation, ACTIVATIONS)
        for name, choices in (("loss", ("entropy", "squared")), ("solver", ("lbfgs", "adam", "sgd"))):
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), choices)
        for name in ("epochs", "batch_size", "patience", "restarts"):
            if getattr(self, name) is not None:
                vars(self)[name] = whole_number(name, getattr(self, name), 1)
        for name in ("scale", "shuffle"):
            check_flag(name, getattr(self, name))
            vars(self)[name] = bool(getattr(self, name))
        vars(self).update(
            hidden=_sizes(self.hidden),
            decay=_number("decay", self.decay, 0, 1e12, "from 0 up, such as 0.1"),
            learning_rate=_number("learning_rate", self.learning_rate, 1e-30, 1e30, "above 0, such as 0.01"),
            early_stopping=_number(
                "early_stopping",
                0.1 if self.early_stopping is True else self.early_stopping,
                0,
                0.5,
                "from 0 to 0.5, the share of rows to hold out (or True or False)",
            ),
            start=_matrices(self.start),
            seed=checked_seed(self.seed),
        )
        if self.solver == "lbfgs" and self.wants_batches:
            raise DevianceError(
                "L-BFGS takes no learning_rate, batch_size, early_stopping or patience. "
                'Leave them out, or use solver="adam".'
            )
        if self.start is not None and (self.restarts or 1) > 1:
            raise DevianceError("Restarts draw their own starting weights. Give start= or restarts=, not both.")

    @property
    def wants_batches(self) -> bool:
        return any((self.learning_rate, self.batch_size, self.early_stopping, self.patience))

    def fit(self, recipe: Recipe, table: Table) -> BaseFit:
        if recipe.family is not None:
            check_choice("A network's family", recipe.family, ("gaussian", "binomial", "multinomial", "poisson"))
        return fit_network(recipe, self, table)


def _number(option: str, value: Any, low: float, high: float, wanted: str) -> float | None:
    if value is not None and not is_within(value, low, high):
        raise DevianceError(f"{option} must be a finite number {wanted}, not {value!r}.")
    return None if value is None else float(value)


def _sizes(hidden: Any) -> tuple[int, ...]:
    if hidden is None or (isinstance(hidden, numbers.Integral) and hidden == 0):
        return ()
    sizes = list(hidden) if pd.api.types.is_list_like(hidden, allow_sets=False) else [hidden]
    if len(sizes) > _MOST_LAYERS:
        raise DevianceError(f"hidden lists {len(sizes):,} layers, and the limit is {_MOST_LAYERS}.")
    return tuple(whole_number("Each layer's size in hidden", size, 1, _MOST_UNITS) for size in sizes)


def _matrices(start: Any) -> tuple | None:
    if start is None:
        return None
    wanted = "start must list a matrix of finite numbers for each layer, as a network's `weights` does."
    try:
        matrices = [np.array(layer, float) for layer in start]
    except TypeError, ValueError:
        raise DevianceError(wanted) from None
    if not all(matrix.ndim in (1, 2) and matrix.size and np.isfinite(matrix).all() for matrix in matrices):
        raise DevianceError(wanted)
    return tuple(tuple(map(tuple, matrix.reshape(len(matrix), -1).tolist())) for matrix in matrices)
