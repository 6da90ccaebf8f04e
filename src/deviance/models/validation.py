"""The public functions that validate, compare and tune models."""

from collections.abc import Mapping
from typing import Any

from deviance.fitting.base import BaseFit
from deviance.models.model import Model
from deviance.runtime.errors import DevianceError
from deviance.validation import compare as comparing
from deviance.validation import tune as tuning
from deviance.validation import validate as validating
from deviance.validation.resampling import Resampling, checked
from deviance.validation.result import Validation


def validate(model: Model[Any], resampling: Resampling | None = None) -> Validation:
    """The model's scores on held-out rows.

    `resampling` comes from `kfold`, `holdout`, `bootstrap`, `rolling` or `splits`, and is by default ten folds.
    The model's preparation, selection and tuning are all repeated in each resample.
    """
    return validating.validate(_fit_of(model), checked(resampling))


def compare(models: Mapping[str, Model[Any]], resampling: Resampling | None = None) -> comparing.Comparison:
    """Models of one table, validated on the same resamples and scored on the same rows, with paired differences.

    `models` maps a name to each, and `resampling` is as in `validate`.
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise DevianceError('compare needs two or more models by name, as in {"small": first, "large": second}.')
    fits = {str(name): _fit_of(model) for name, model in models.items()}
    for fit in fits.values():
        fit.raw_table.require_in_memory("compare, unlike validate,")
    return comparing.compare(fits, checked(resampling))


def tune[M: Model[Any]](model: M, grid: Any, resampling: Resampling | None = None, *, metric: str | None = None) -> M:
    """The model with the options that score best on held-out rows; its `tuning` has every candidate's score.

    `grid` lists values by option, as in `{"alpha": [0, 1], "KeepBest.k": [5, 10]}`, or is a list of settings.
    `metric` is by default "rmse" or "brier". The result remembers the search, so validating it is nested.
    `resampling` is as in `validate`.
    """
    _fit_of(model).raw_table.require_in_memory("tune, unlike validate,")
    return model._after(tuning.tune(_fit_of(model), grid, checked(resampling), metric))


def _fit_of(model: object) -> BaseFit:
    if not isinstance(model, Model):
        raise DevianceError(f"Pass a fitted model, such as glm returns, not a {type(model).__name__}.")
    return model._fit
