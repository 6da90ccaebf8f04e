"""Coefficients as odds ratios, rate ratios and risk ratios."""

import math
import numbers
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from deviance.fitting.fit import Fit
from deviance.formula.nodes import Name, quoted
from deviance.prepare.scale import units_of
from deviance.runtime.errors import DevianceError, suggestion


def ratios(fit: Fit, link: str, per: Mapping[str, float] | None, intervals: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """The exponentials of estimates and limits, each for the number of units in `per`."""
    if fit.link_name != link:
        wanted = "Odds ratios need" if link == "logit" else "Ratios need"
        other = {"logit": " Use odds_ratios().", "log": " Use ratios()."}.get(fit.link_name, " Use table().")
        raise DevianceError(f"{wanted} the {link} link, and this model has the {fit.link_name} link.{other}")
    units = np.tile(_units(fit, {} if per is None else per), math.prod(fit.family.leading))
    limits = intervals()
    with np.errstate(over="ignore"):
        estimate, lower, upper = np.exp(units * [fit.coefficients, limits["lower"], limits["upper"]])
    lower, upper = np.where(units < 0, [upper, lower], [lower, upper])
    columns = {"odds_ratio" if link == "logit" else "ratio": estimate, "lower": lower, "upper": upper}
    return pd.DataFrame(columns, limits.index)


def _scale_of(fit: Fit, coefficient: str) -> float:
    """What `Scale` divided the coefficient's columns by, since `per` is in the data's own units."""
    layout, terms = fit.blueprint.layout, fit.blueprint.terms.terms
    at = layout.names.index(coefficient)
    names = [
        node.name
        for term, span in zip(terms, layout.spans, strict=True)
        if at in span
        for node in term
        if isinstance(node, Name)
    ]
    return math.prod(units_of(fit.preparation, name)[1] for name in names)


def _units(fit: Fit, per: Mapping[str, float]) -> list[float]:
    if not isinstance(per, Mapping):
        raise DevianceError('per must map coefficients to numbers of units, as in per={"age": 10}.')
    units = dict.fromkeys(fit.blueprint.layout.names, 1.0)
    for name, size in per.items():
        known = name if name in units else quoted(str(name))
        if known not in units:
            raise DevianceError(f"per names {name!r}, which is not a coefficient. {suggestion(str(name), units)}")
        if not isinstance(size, numbers.Real) or not math.isfinite(size) or size == 0:
            raise DevianceError(f"per needs a number of units other than 0 for {name}, not {size!r}.")
        units[known] = float(size) / _scale_of(fit, known)
    return list(units.values())
