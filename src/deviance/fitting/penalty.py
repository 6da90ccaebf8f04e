"""The options of an elastic net."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from deviance.data.table import Table
from deviance.fitting.base import BaseFit, Recipe
from deviance.runtime.errors import DevianceError, check_choice, is_within
from deviance.runtime.seeds import Seed, checked_seed
lazy from deviance.fitting.elastic_net import fit_net


@dataclass(frozen=True)
class Penalty:
    alpha: float
    penalty: float | None  # None cross-validates the path
    folds: int | str  # a count, or the column of labels
    rule: str
    penalty_factor: Any  # a dict by term, or a tuple by column
    seed: Seed

    whole_columns: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_choice("rule", self.rule, ("1se", "min"))
        if not is_within(self.alpha, 0, 1):
            raise DevianceError(f"alpha must lie from 0 (ridge) to 1 (lasso), not {self.alpha!r}.")
        if self.penalty is not None and not is_within(self.penalty, 0, 1e100):
            raise DevianceError(
                f"The penalty must be one number and not negative, or None to choose it; not {self.penalty!r}."
            )
        given = self.penalty_factor
        named = isinstance(given, Mapping | pd.Series | None)
        factors = dict({} if given is None else given.items()) if named else tuple(np.ravel(given).tolist())
        if not all(is_within(each, 0, 1e100) for each in (factors.values() if isinstance(factors, dict) else factors)):
            raise DevianceError("Each penalty factor must be a finite number and not negative.")
        penalty = None if self.penalty is None else float(self.penalty)
        vars(self).update(
            alpha=float(self.alpha), penalty=penalty, penalty_factor=factors, seed=checked_seed(self.seed)
        )

    def fit(self, recipe: Recipe, table: Table) -> BaseFit:
        if recipe.family is not None:
            families = ("gaussian", "binomial", "multinomial", "poisson")
            check_choice("A penalised model's family", recipe.family, families)
        return fit_net(recipe, self, table)
