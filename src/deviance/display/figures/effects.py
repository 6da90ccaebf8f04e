"""Predictions as each of some columns varies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deviance.display.figures import marks, style
from deviance.display.figures.thinning import Array
from deviance.display.figures.words import Say

_DATES = ["%Y", "%Y-%m", "%y-%m-%d", "%m-%d %Hh", "%H:%M", "%H:%M:%S"]  # by how fine the ticks are


@dataclass(frozen=True)
class Effect:
    name: str
    values: Any  # of the column: a list of labels, or an array of numbers or dates
    curves: Array  # by estimate, lower and upper limit; then by series; then by value


def effects(
    say: Say, found: Sequence[Effect], series: Sequence[str], legend: str, title: str, label: str, notes: Sequence[str]
) -> Figure:
    """On one vertical scale, so that their sizes can be compared."""
    every, more = style.panels(len(found)), []
    for axes, effect in zip(every, found, strict=True):
        if isinstance(effect.values, list):
            more.append(_of_levels(axes, say, effect, len(every) == 1))
        else:
            _of_numbers(axes, effect)
        style.labelled(axes, style.short(effect.name, 30), label * style.starts_a_row(axes))
        axes.grid(axis="y", color=style.PALE, linewidth=0.5)
    limits = [axes.get_ylim() for axes in every]
    for axes in every:
        axes.set_ylim(np.min(limits), np.max(limits))
    if len(series) > 1:
        style.key(every[0], series, legend, "both" if any(isinstance(each.values, list) for each in found) else "lines")
    return style.finished(every[0], title, [*notes, *more])


def _of_numbers(axes: Axes, effect: Effect) -> None:
    x, order = effect.values, np.argsort(effect.values)
    if x.dtype.kind == "M":
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=5))
        axes.xaxis.set_major_formatter(
            dates.ConciseDateFormatter(locator, None, _DATES, _DATES, show_offset=False, usetex=False)
        )
    for series, (middle, lower, upper) in enumerate(effect.curves[..., order].transpose(1, 0, 2)):
        axes.fill_between(x[order], lower, upper, color=style.COLOURS[series], alpha=0.16, linewidth=0)
        marks.line(axes, x[order], middle, series, marker="o" * (len(x) == 1))


def _of_levels(axes: Axes, say: Say, effect: Effect, is_alone: bool) -> str:
    count, most = len(effect.values), 30 if is_alone else 12
    shown = np.arange(count)
    if count > most:
        shown = np.argsort(effect.curves[0, -1], kind="stable")[np.r_[: most // 2, count - most // 2 : count]]
        style.guide(axes, x=most / 2 - 0.5)
    places = style.named_columns(
        axes, [effect.values[at] for at in shown], 70 if is_alone else 32, 24 if is_alone else 14
    )
    curves = effect.curves[..., shown].transpose(1, 0, 2)
    for series, (middle, lower, upper) in enumerate(curves):
        marks.ranges(axes, places + (series - (len(curves) - 1) / 2) * 0.5 / len(curves), middle, lower, upper, series)
    axes.set_xlim(-0.6, len(places) - 0.4)
    note = say("{}: the {} lowest and highest of {:,} levels.", style.short(effect.name, 24), most, count)
    return note * (count > most)
