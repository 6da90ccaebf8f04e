"""What the models with linear predictors share."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from deviance.fitting import residuals
from deviance.fitting.fit import Fit
from deviance.fitting.streamed import by_training_row
from deviance.inference import effects
from deviance.models.model import Model
from deviance.runtime.errors import check_flag, check_level
lazy from deviance.store.sql import to_sql


class LinearModel(Model[Fit]):
    """What the models with linear predictors share: the likelihood fits and the elastic net."""

    @property
    def deviance(self) -> float:
        """For `lm`, the residual sum of squares."""
        return self._fit.estimates.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and any offset."""
        return self._fit.estimates.null_deviance

    @property
    def fitted(self) -> pd.Series | pd.DataFrame:
        """The fitted means of the training rows without gaps."""
        return by_training_row(self._fit, residuals.fitted)

    def residuals(self, type: str | None = None) -> pd.Series | pd.DataFrame:
        """`type` is "deviance" (the default for `glm`), "response" (for the others), "pearson" or "working"."""
        return by_training_row(self._fit, partial(residuals.residuals, type=type))

    def effects(
        self,
        column: str,
        values: Any = None,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        *,
        average: bool = False,
    ) -> pd.DataFrame:
        """Predictions as one column varies, with intervals if the model has standard errors.

        The others are held as `at` says, or else at their mean or commonest level. With `average` they keep
        their values and the predictions are averaged, which is partial dependence and has no intervals.
        """
        check_flag("average", average)
        check_level(level)
        if average:
            return super().effects(column, values, at)
        return effects.effects(self._fit, column, values, at, level)

    def to_sql(self, dialect: str, table: str | Sequence[str] = "data", keep: str | Iterable[str] = ()) -> str:
        """A SELECT that predicts as `predict(unseen="missing")` does: "sqlite", "postgresql", "mysql" or "mssql"."""
        return to_sql(self._fit, dialect, table, keep)
