"""An elastic net's coefficients and path as tables, and its summary."""

from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import label
from deviance.display import numbers
from deviance.display.document import Grid, Lines, Section
from deviance.fitting.elastic_net import chosen_step
from deviance.fitting.fit import Fit, Net
from deviance.fitting.penalty import Penalty
from deviance.report.base import ModelSummary

_MOST_SHOWN = 60


def net_of(fit: Fit) -> Net:
    assert fit.net is not None
    return fit.net


def coefficients(fit: Fit) -> pd.Series:
    names: Any = fit.index
    if fit.family.leading:
        names = [f"{label(group)}:{name}" for group in fit.response.classes for name in fit.blueprint.layout.names]
    return pd.Series(net_of(fit).coefficients, names, name="estimate")


def path_coefficients(fit: Fit) -> pd.DataFrame:
    net = net_of(fit)
    values = np.zeros((len(net.penalties), len(net.coefficients)))
    values[net.path[:2]] = net.path[2]
    return pd.DataFrame(values, pd.Index(net.penalties, name="penalty"), coefficients(fit).index, copy=False)


def path(fit: Fit) -> pd.DataFrame:
    net, layout = net_of(fit), fit.blueprint.layout
    steps, columns = np.unique([net.path[0], net.path[1] % layout.width], axis=1)
    df = np.bincount(steps[columns >= layout.intercept], minlength=len(net.penalties))
    errors = {} if net.errors is None else {"cv_mean": net.errors[0], "cv_se": net.errors[1]}
    return pd.DataFrame({"penalty": net.penalties, "df": df, "deviance_explained": net.explained, **errors})


class NetSummary(ModelSummary[Fit]):
    """A penalised model's summary. `table`, `statistics` and `notes` hold its figures."""

    def _title(self) -> str:
        alpha = self.statistics["alpha"]
        name = {1: "Lasso", 0: "Ridge regression"}.get(alpha, f"Elastic net with alpha {alpha:g}")
        return f"{name}: {self._fit.family_name} family"

    def _body(self) -> list[Section]:
        fit, text = self._fit, {name: numbers.number(value) for name, value in self.statistics.items()}
        kept = self.table["estimate"][self.table["estimate"] != 0]
        shown = kept.head(_MOST_SHOWN)
        title = f"Coefficients that are not 0 ({len(kept):,} of {len(self.table):,}):"
        footer = f"and {len(kept) - len(shown):,} more in coef" * (len(kept) > len(shown))
        lines = [f"Penalty: {text['penalty']}", f"Deviance explained: {self.statistics['deviance_explained']:.1%}"]
        if "cv_mean" in text and isinstance(options := fit.recipe.learner, Penalty):
            lines[0] += f", by the {options.rule} rule in {net_of(fit).folds}-fold cross-validation"
            measure = "mean squared error" if fit.family.is_least_squares else "mean deviance"
            lines.append(f"Cross-validated {measure}: {text['cv_mean']} (standard error {text['cv_se']})")
        grid = Grid(title, [("", list(shown.index)), ("Estimate", numbers.together(shown))], footer)
        return [grid, Lines(lines)]


def summarise(fit: Fit) -> NetSummary:
    net, estimates, options = net_of(fit), fit.estimates, fit.recipe.learner
    assert isinstance(options, Penalty)
    statistics = {"n": estimates.n, "alpha": options.alpha, "penalty": net.penalty, "deviance": estimates.deviance}
    statistics["deviance_explained"] = 1 - estimates.deviance / (estimates.null_deviance or np.nan)
    if net.errors is not None:
        statistics["cv_mean"], statistics["cv_se"] = net.errors[:, chosen_step(net.errors, options.rule)].tolist()
        statistics |= {
            f"penalty_{rule}": float(net.penalties[chosen_step(net.errors, rule)]) for rule in ("min", "1se")
        }
    return NetSummary(coefficients(fit).to_frame(), statistics, list(fit.notes), fit)
