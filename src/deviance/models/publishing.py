"""Tables of models for papers."""

from collections.abc import Mapping, Sequence
from typing import Any

from deviance.fitting.fit import Fit
from deviance.models.linear import LinearModel
from deviance.models.model import Model
from deviance.report.published import RegressionTable
from deviance.report.side_by_side import Options, side_by_side
from deviance.runtime.errors import DevianceError, check_flag, counted


def regression_table(
    *models: Any,
    names: Sequence[str] | None = None,
    uncertainty: str | None = None,
    level: float = 0.95,
    ratios: bool = False,
    stars: bool = True,
    digits: int = 3,
    statistics: Sequence[str] | None = None,
) -> RegressionTable:
    """The coefficients of models side by side, to print or to save as Markdown, HTML, LaTeX or Excel.

    Name the models with `names`, or pass one dict of them. `ratios` shows odds or rate ratios where the link gives
    them. Under each estimate stands its `uncertainty`: "se", or "interval", which is the default for ratios.
    Intervals are those of `confint` at `level`. `stars` marks p-values under 0.05, 0.01 and 0.001, and `digits` is
    the number of decimals. `statistics` chooses the rows at the foot, as in `["n", "aic"]`.
    """
    if len(models) == 1 and isinstance(models[0], Mapping):
        models, names = tuple(models[0].values()), list(models[0]) if names is None else names
    elif len(models) == 1 and isinstance(models[0], list | tuple):
        models = tuple(models[0])
    if not models:
        raise DevianceError("Pass at least one model, as in regression_table(first, second).")
    titles = [f"({number + 1})" for number in range(len(models))] if names is None else _listed(names, "names")
    if len(set(titles)) != len(titles) or len(titles) != len(models):
        raise DevianceError(f"names needs a different name for each of {counted(len(models), 'model')}, not {titles}.")
    chosen = None if statistics is None else _listed(statistics, "statistics")
    check_flag("ratios", ratios)
    check_flag("stars", stars)
    uncertainty = ("interval" if ratios else "se") if uncertainty is None else uncertainty
    options = Options(uncertainty, level, ratios, stars, digits, chosen)
    return side_by_side({title: _fit_of(model, title) for title, model in zip(titles, models, strict=True)}, options)


def _listed(given: Any, option: str) -> list[str]:
    if not hasattr(given, "__iter__"):
        raise DevianceError(f"{option} must be a list, not {given!r}.")
    return [given] if isinstance(given, str) else list(map(str, given))


def _fit_of(model: Any, title: str) -> Fit:
    if isinstance(model, LinearModel):
        return model._fit
    if isinstance(model, Model):
        raise DevianceError(
            f"Model {title} is a {model._fit.recipe.fitter}, which has no coefficients to put in a table. "
            "Use its importance() or explain(), or compare() to set models side by side."
        )
    raise DevianceError(f"regression_table takes fitted models, but {title} is a {type(model).__name__}.")
