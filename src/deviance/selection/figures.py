"""What the figures of searches need from their results."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from deviance.display.figures import searches
from deviance.display.figures.kinds import Drawings
from deviance.display.figures.words import Say
from deviance.runtime.errors import check_choice
from deviance.selection.trace import Trace


def of_trace(trace: Trace, say: Say) -> Figure:
    """A search by p-values has no criterion, so it shows the misfit."""
    is_linear, names = "rss" in trace[0].table, [step.move or say("Start") for step in trace.steps]
    if trace.criterion == "p":
        column, scale = ("rss", say("Residual sum of squares")) if is_linear else ("deviance", say("Deviance"))
        return searches.steps(say, pd.Series([step.table[column].iloc[0] for step in trace.steps], names), scale, [])
    notes = [say("Lower is better."), say("On the scale of R's extractAIC.") * is_linear]
    return searches.steps(
        say, pd.Series([step.criterion for step in trace.steps], names), trace.criterion.upper(), notes
    )


def of_subsets(table: pd.DataFrame) -> Drawings:
    return {"criteria": partial(_criteria, table), "terms": partial(_terms, table)}


def _names(table: pd.DataFrame, say: Say) -> dict[str, str]:
    names = {"bic": "BIC", "aic": "AIC", "cp": say("Mallows' Cp"), "adj_r_squared": say("Adjusted R²")}
    return {key: name for key, name in names.items() if key in table and table[key].notna().any()}


def _criteria(table: pd.DataFrame, say: Say) -> Figure:
    values = {
        name: (table[key].to_numpy(), -1 if key == "adj_r_squared" else 1) for key, name in _names(table, say).items()
    }
    return searches.criteria(say, table["size"].to_numpy(), values)


def _terms(table: pd.DataFrame, say: Say, *, criterion: str = "bic") -> Figure:
    names = _names(table, say)
    check_choice("criterion", criterion, names)
    values = table[criterion].sort_values(ascending=criterion != "adj_r_squared", kind="stable").dropna()
    return searches.members(say, table["terms"][values.index].tolist(), values.to_numpy(), names[criterion])
