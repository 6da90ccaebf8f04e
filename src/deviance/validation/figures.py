"""What the figures of validations and comparisons need from their results."""

from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from deviance.display.figures import estimates, marks, scores, style
from deviance.display.figures.kinds import Drawings
from deviance.display.figures.words import Say
from deviance.metrics.figures import of_evaluation
from deviance.metrics.scores import LOSSES
from deviance.runtime.errors import DevianceError, check_choice
from deviance.validation.compare import Comparison, default_metric
from deviance.validation.result import Validation

_USUAL = ("rmse", "mae", "r_squared", "accuracy", "kappa", "auc", "brier")
_MOST_MODELS = 20


def of_validation(result: Validation) -> Drawings:
    pooled = of_evaluation(lambda: result.pooled, len(result._truth.classes), "On held-out rows.")
    return {"scores": partial(_scores, result), **pooled, "selected": partial(_selected, result)}


def of_comparison(result: Comparison) -> Drawings:
    return {"scores": partial(_compared, result), "differences": partial(_differences, result)}


def _chosen(table: pd.DataFrame, metrics: Any) -> list[str]:
    if metrics is None:
        return [name for name in _USUAL if name in table and table[name].notna().any()]
    names = list(metrics) if pd.api.types.is_list_like(metrics) else [metrics]
    for name in names:
        check_choice("metric", name, list(table.columns))
    if not names:
        raise DevianceError("The list of metrics is empty. Name at least one.")
    return list(dict.fromkeys(names))


def _scores(result: Validation, say: Say, *, metrics: Any = None) -> Figure:
    table = result.scores.dropna(how="all")
    notes = [say("Resamples: {:,}.", len(table))]
    return scores.resampled(say, {"": table[_chosen(table, metrics)]}, result.apparent, notes)


def _selected(result: Validation, say: Say) -> Figure:
    return estimates.bars(say, result.selected, say("Terms used"), say("Share of the resamples"))


def _compared(result: Comparison, say: Say, *, metrics: Any = None) -> Figure:
    names, metric = _chosen(result.scores, metrics), default_metric(result._fit)
    ranked = result.summary()[metric].sort_values(kind="stable").index
    tables = {model: result.scores.loc[model][names] for model in ranked[:_MOST_MODELS]}
    notes = [say("Resamples: {:,}.", len(tables[ranked[0]])), say("The best by {} is at the top.", metric)]
    return scores.resampled(say, tables, None, [*notes, marks.selection_note(say, len(tables), len(ranked))])


def _differences(
    result: Comparison, say: Say, *, metric: str | None = None, against: str | None = None, level: float = 0.95
) -> Figure:
    table, metric = result.differences(metric, against, level), metric or default_metric(result._fit)
    shown = table.sort_values("difference", ascending=metric in LOSSES, kind="stable").head(estimates.MOST_ROWS)
    notes = [
        say("Lower is better.") if metric in LOSSES else say("Higher is better."),
        say("With {:g}% confidence intervals.", 100 * level),
        marks.selection_note(say, len(shown), len(table)),
    ]
    title = say("Paired differences from {}", style.short(table["against"].iloc[0]))
    return estimates.forest(say, shown[["difference", "lower", "upper"]], title, metric, notes)
