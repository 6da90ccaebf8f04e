"""How a search or a training run went."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from deviance.display import numbers
from deviance.display.figures import estimates, marks, style
from deviance.display.figures.thinning import Array, along
from deviance.display.figures.words import Say

_MOST_STEPS, _MOST_COLOURED, _MOST_PATHS = 40, 7, 300


def steps(say: Say, values: pd.Series, label: str, notes: Sequence[str]) -> Figure:
    """The value after each named move."""
    half, count = _MOST_STEPS // 2, len(values)
    shown = values if count <= _MOST_STEPS else pd.concat([values[:half], pd.Series({"…": np.nan}), values[-half:]])
    axes = style.listed(len(shown))
    places = style.named_rows(axes, shown.index)
    marks.line(axes, shown, places, marker="o", markersize=4.5)
    marks.ring(axes, shown.iloc[-1], places[-1])
    marks.beside(axes, [f"{value:,.2f}" * bool(np.isfinite(value)) for value in shown])
    style.labelled(axes, label)
    return style.finished(axes, say("Stepwise selection"), notes)


def criteria(say: Say, sizes: Array, values: Mapping[str, tuple[Array, int]]) -> Figure:
    """For each criterion: its value for every subset, and -1 if higher is better."""
    every = style.panels(len(values))
    for axes, (name, (own, sign)) in zip(every, values.items(), strict=True):
        best = sign * pd.Series(sign * own).groupby(sizes).min().dropna()
        axes.plot(sizes, own, "o", color="#BBBBBB", markersize=3)
        marks.line(axes, best.index, best, marker="o", markersize=4)
        if len(best):
            marks.ring(axes, size := (sign * best).idxmin(), best[size])
        style.whole_numbers(axes.xaxis)
        style.labelled(axes, say("Number of terms"), name)
    return style.finished(every[0], say("Best subsets"), [say("The ring marks the best.")])


def members(say: Say, subsets: Sequence[Sequence[str]], values: Array, criterion: str) -> Figure:
    """Which terms the subsets have. They come best first."""
    best = range(min(len(values), 20))
    terms = pd.Series([term for at in best for term in subsets[at]]).value_counts(sort=False)
    shown = terms.index[np.sort(marks.largest(terms.to_numpy(float), 40))]
    table = pd.DataFrame([shown.isin(subsets[at]) for at in best], numbers.column(values[best], 4), shown)
    axes = estimates.shaded(table, None, "")
    style.labelled(axes, y=criterion)
    notes = [say("A row is a subset, with its terms filled."), marks.selection_note(say, len(shown), len(terms))]
    return style.finished(axes, say("Best subsets"), notes)


def paths(say: Say, table: pd.DataFrame, chosen: float, title: str) -> Figure:
    """A column for each coefficient, by falling penalty."""
    axes, x, values = style.single((8, 4.6)), table.index.to_numpy(), table.to_numpy().T
    sizes = np.abs(values).max(axis=1, initial=0)
    order = np.lexsort([-sizes, (values != 0).argmax(axis=1)])
    shown = order[sizes[order] > 0][:_MOST_PATHS]
    rest = [np.column_stack([x, values[at]]) for at in shown[_MOST_COLOURED:]]
    axes.add_collection(LineCollection(rest, colors="#BBBBBB", linewidths=0.6, zorder=1))
    for series, at in enumerate(shown[:_MOST_COLOURED]):
        marks.line(axes, x, values[at], series)
    style.guide(axes, x=chosen)
    style.logarithmic(axes, x.max() * 1.1, x.min() / 1.1)
    style.labelled(axes, say("{} (log scale)", say("Penalty")), say("Coefficient"))
    if len(shown):
        style.key(axes, list(table.columns[shown[:_MOST_COLOURED]]))
    notes = [
        say("The dotted line marks the model's choice."),
        say("The earliest and largest are in colour.") * bool(rest),
    ]
    return style.finished(axes, title, [*notes, marks.selection_note(say, len(shown), int(np.count_nonzero(sizes)))])


def errors(
    say: Say,
    curves: Mapping[str, pd.DataFrame],
    chosen: tuple[float, float],
    labels: tuple[str, str, str],
    scale: str,
    level: float | None = None,
) -> Figure:
    """Each curve has a mean and a standard error by x. `labels` are the title, x and y.

    `scale` is "plain", "whole", "log", or "falling" for a reversed log.
    """
    axes, x = style.single((7.6, 4.4)), np.concatenate([curve.index for curve in curves.values()])
    for series, curve in enumerate(curves.values()):
        mean, se = curve.to_numpy(float).T
        marks.line(axes, curve.index, mean, series, linewidth=1)
        marks.ranges(axes, curve.index, mean, mean - se, mean + se, series, 4 if len(curve) < 40 else 2.5)
    marks.ring(axes, *chosen)
    if is_log := scale in ("log", "falling"):
        style.logarithmic(axes, *sorted((x.min() / 1.15, x.max() * 1.15), reverse=scale == "falling"))
    elif scale == "whole":
        style.whole_numbers(axes.xaxis)
    if level is not None:
        style.guide(axes, y=level)
    if len(curves) > 1:
        style.key(axes, list(curves), of="both")
    style.labelled(axes, say("{} (log scale)", labels[1]) if is_log else labels[1], labels[2])
    rule = say("The dotted line is one standard error above the least error.") * (level is not None)
    return style.finished(axes, labels[0], [say("Bars are one standard error. The ring marks the choice."), rule])


def candidates(say: Say, table: pd.DataFrame, metric: str, total: int) -> Figure:
    """A mean and a standard error for each named candidate, the chosen one first."""
    axes, (mean, se) = style.listed(len(table), 7.6), table.to_numpy(float).T
    places = style.named_rows(axes, table.index, 50)
    axes.hlines(places, mean - se, mean + se, color=style.BLUE, linewidth=1.2)
    axes.plot(mean, places, "o", color=style.BLUE, markersize=4.5)
    marks.ring(axes, mean[0], 0)
    marks.beside(axes, [f"{value:.4g}" for value in mean])
    style.labelled(axes, metric)
    notes = [say("Bars are one standard error. The ring marks the choice.")]
    return style.finished(axes, say("Tuning"), [*notes, marks.selection_note(say, len(table), total)])


def progress(say: Say, table: pd.DataFrame, labels: tuple[str, str, str], kept: Any = None) -> Figure:
    """A column for each curve, by a count. `labels` are the title, x and y."""
    axes = style.single()
    for series, (_, values) in enumerate(table.items()):
        values = values[np.isfinite(values)]
        values = values.iloc[along(values.index.to_numpy(float), values.to_numpy())]
        marks.line(axes, values.index, values, series, marker="o" * (len(values) < 3))
    if kept is not None:
        style.guide(axes, x=kept)
    if table.shape[1] > 1:
        style.key(axes, list(table.columns))
    style.whole_numbers(axes.xaxis)
    style.labelled(axes, *labels[1:])
    return style.finished(axes, labels[0], [say("The dotted line marks the model's choice.") * (kept is not None)])
