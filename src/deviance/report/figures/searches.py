"""How a fit's terms, penalty or options were chosen."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deviance.display.figures import estimates, searches, style
from deviance.display.figures.kinds import Drawings
from deviance.display.figures.words import Say
from deviance.fitting.base import BaseFit
from deviance.fitting.fit import Fit
from deviance.metrics.scores import LOSSES
from deviance.report import net
from deviance.report.figures.coefficients import slopes
from deviance.report.figures.effects import subject
from deviance.runtime.errors import is_within
from deviance.selection.figures import of_trace
from deviance.selection.stepwise import Stepwise
from deviance.selection.trace import trace
from deviance.validation.tune import Tuned, tuning_table


def suited_to(fit: BaseFit) -> Drawings:
    found: dict[str, Any] = {}
    if isinstance(fit, Fit) and fit.net is not None and np.count_nonzero(fit.net.penalties) > 1:
        found = {"path": _path} | ({} if fit.net.errors is None else {"cv": _cross_validation})
    if isinstance(fit.search, Stepwise):
        found["trace"] = lambda fit, say: of_trace(trace(fit), say)
    return found | ({"tuning": _tuning} if isinstance(fit.search, Tuned) else {})


def _path(fit: Fit, say: Say) -> Figure:
    table = net.path_coefficients(fit)
    table = table.loc[table.index > 0, slopes(fit, table.shape[1])]
    return searches.paths(say, table, net.net_of(fit).penalty, f"{say('Coefficient path')}: {subject(fit)}")


def _cross_validation(fit: Fit, say: Say) -> Figure:
    table, penalty = net.path(fit).set_index("penalty")[["cv_mean", "cv_se"]], net.net_of(fit).penalty
    chosen = penalty, table["cv_mean"].iloc[np.abs(table.index - penalty).argmin()]
    measure = say("Mean squared error") if fit.family.is_least_squares else say("Mean deviance")
    labels = f"{say('Cross-validation')}: {subject(fit)}", say("Penalty"), measure
    return searches.errors(say, {"": table}, chosen, labels, "falling", table.loc[table["cv_mean"].idxmin()].sum())


def _tuning(fit: BaseFit, say: Say) -> Figure:
    """Curves if an option is a number, and otherwise a list of the candidates."""
    assert isinstance(fit.search, Tuned)
    grid, metric, table = fit.search.grid, fit.search.metric, tuning_table(fit)
    figures, best = table[[metric, "se"]], int(table["best"].to_numpy().argmax())
    numeric = [name for name in grid[0] if all(_is_number(each.get(name)) for each in grid)]
    if numeric:
        along = max(numeric, key=lambda name: table[name].nunique())
        x, groups = table[along].to_numpy(float), [_spelled(each, along) for each in grid]
        if len(set(groups)) <= len(style.COLOURS) and len(set(x)) > 2:
            by_group = figures.set_axis(x).groupby(np.array(groups), sort=False)
            curves = {name: curve.sort_index() for name, curve in by_group}
            scale = "log" if 0 < 50 * x.min() <= x.max() else "plain" if (x % 1).any() else "whole"
            return searches.errors(say, curves, (x[best], figures.iloc[best, 0]), (say("Tuning"), along, metric), scale)
    ranked = figures.set_axis(list(map(_spelled, grid))).dropna(subset=metric)
    ranked = ranked.sort_values(metric, ascending=metric in LOSSES, kind="stable")
    return searches.candidates(say, ranked.head(estimates.MOST_ROWS), metric, len(grid))


def _is_number(value: Any) -> bool:
    return is_within(value, -1e300, 1e300) and not pd.api.types.is_bool(value)


def _spelled(settings: dict[str, Any], without: str = "") -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items() if name != without)
