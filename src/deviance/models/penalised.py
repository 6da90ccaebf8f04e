"""The lasso, ridge regression and the elastic net."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from deviance.fitting.penalty import Penalty
from deviance.fitting.recipes import fit_to, recipe_from, with_folds
from deviance.models.fitters import Baseline, Steps
from deviance.models.linear import LinearModel
from deviance.report import net
from deviance.runtime.errors import DevianceError


class PenalisedModel(LinearModel):
    """What `elastic_net`, `lasso` and `ridge` return. Its estimates are shrunk, so it has no p-values."""

    @property
    def coef(self) -> pd.Series:
        """In the columns' own units. A multinomial has a set for every class, as in glmnet."""
        return net.coefficients(self._fit)

    @property
    def penalty(self) -> float:
        """glmnet's lambda, as given or as chosen."""
        return net.net_of(self._fit).penalty

    @property
    def path(self) -> pd.DataFrame:
        """For each `penalty`: `df`, `deviance_explained`, and from cross-validation `cv_mean` and `cv_se`."""
        return net.path(self._fit)

    @property
    def path_coef(self) -> pd.DataFrame:
        """The coefficients at each penalty of the path."""
        return net.path_coefficients(self._fit)

    def summary(self) -> net.NetSummary:
        """The coefficients that are not 0, and how the penalty was chosen. Printing the model shows the same."""
        return net.summarise(self._fit)


def elastic_net(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    alpha: float = 1,
    penalty: float | None = None,
    folds: Any = 10,
    rule: str = "1se",
    penalty_factor: Mapping[str, float] | Sequence[float] | None = None,
    seed: Any = None,
    weights: Any = None,
    prepare: Steps = (),
    positive: Any = None,
    baseline: Baseline = None,
    contrasts: str = "polynomial",
) -> PenalisedModel:
    """The elastic net of R's `glmnet`, for a gaussian, binomial, multinomial or poisson `family`.

    `alpha` runs from ridge at 0 to the lasso at 1. `penalty` is glmnet's lambda. Without it the path is
    cross-validated over `folds` (a count, a column name, or a label for each row), and `rule` takes the best
    penalty ("min") or the largest within a standard error of it ("1se"). `penalty_factor={"age": 0}` scales
    a term's penalty. Other arguments are as in `glm`.
    """
    table, folds = with_folds(data, folds)
    learner = Penalty(alpha, penalty, folds, rule, penalty_factor, seed)
    options = {"positive": positive, "contrasts": contrasts, "prepare": prepare, "learner": learner}
    return PenalisedModel(fit_to(recipe_from("elastic_net", formula, family, baseline, **options), table, weights))


def lasso(formula: str, data: Any, **options: Any) -> PenalisedModel:
    """`elastic_net` with `alpha=1`, which sets some coefficients to 0. It takes the same other options."""
    return _with_alpha(1, formula, data, options)


def ridge(formula: str, data: Any, **options: Any) -> PenalisedModel:
    """`elastic_net` with `alpha=0`, which shrinks every coefficient. It takes the same other options."""
    return _with_alpha(0, formula, data, options)


def _with_alpha(alpha: int, formula: str, data: Any, options: dict[str, Any]) -> PenalisedModel:
    if "alpha" in options:
        raise DevianceError("lasso and ridge fix alpha. Give the strength as penalty=, or use elastic_net for a mix.")
    return elastic_net(formula, data, alpha=alpha, **options)
