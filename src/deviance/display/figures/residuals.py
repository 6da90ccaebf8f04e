"""Residuals, leverage and influence, row by row."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from deviance.display.figures import marks, style
from deviance.display.figures.thinning import Array, along, cells, equal_groups, group_means, trend
from deviance.display.figures.words import Say

_MOST_SPIKES = 600


@dataclass(frozen=True)
class Cloud:
    """Two values for each row. The `worst` rows are named, by their `index`."""

    x: Array
    y: Array
    x_label: str
    y_label: str
    index: Any
    worst: Array


Panel = Callable[[Axes], tuple[str, list[str]]]  # draws, and gives its title and notes


def together(drawings: Sequence[Panel], title: str, notes: Sequence[str] = ()) -> Figure:
    """One panel alone lends the figure its title."""
    every, found = style.panels(len(drawings)), list(notes)
    for axes, draw in zip(every, drawings, strict=True):
        own, more = draw(axes)
        found += more
        if len(every) > 1:
            style.labelled(axes, axes.get_xlabel(), axes.get_ylabel(), own)
    return style.finished(every[0], title if len(every) > 1 else f"{own}: {title}", found)


def _completed(axes: Axes, say: Say, cloud: Cloud, x: Array | None = None) -> list[str]:
    x = cloud.x if x is None else x
    style.labelled(axes, cloud.x_label, cloud.y_label)
    known = np.isfinite(x) & np.isfinite(cloud.y)
    worst = cloud.worst[known[cloud.worst]]
    axes.plot(x[worst], cloud.y[worst], "o", color=style.BLUE, markersize=3.5)
    marks.name_points(axes, x[worst], cloud.y[worst], list(cloud.index[worst]))
    if not known.any():
        style.empty(axes, say("Nothing to draw"))
    note = say("Rows without a finite value are left out, as under separation, a leverage of 1 or an exact fit.")
    return [note * (not known.all())]


def smoothed(axes: Axes, say: Say, cloud: Cloud, level: float | None = None) -> list[str]:
    was_thinned = marks.points(axes, cloud.x, cloud.y)
    marks.line(axes, *trend(cloud.x, cloud.y), color=style.RED)
    if level is not None:
        style.guide(axes, y=level)
    return [*_completed(axes, say, cloud), marks.thinning_note(say, was_thinned)]


def quantiles(axes: Axes, say: Say, cloud: Cloud) -> list[str]:
    """`y` against the normal's quantiles, at R's plotting positions, with a line through the quartiles."""
    ordered = np.sort(cloud.y[np.isfinite(cloud.y)])
    size, shift = len(ordered), 0.375 if len(ordered) <= 10 else 0.5
    expected = special.ndtri((np.arange(size) + 1 - shift) / (size + 1 - 2 * shift))
    kept = along(expected, ordered, steps=500)
    marks.points(axes, expected[kept], ordered[kept])
    if size > 1:
        (low, high), reach, ends = np.quantile(ordered, [0.25, 0.75]), special.ndtri(0.75), expected[[0, -1]]
        marks.line(axes, ends, (low + high) / 2 + ends * (high - low) / (2 * reach), color=style.RED, linewidth=1)
    x = np.zeros(len(cloud.y))
    x[cloud.worst] = expected[np.minimum(ordered.searchsorted(cloud.y[cloud.worst]), size - 1)] if size else 0
    return _completed(axes, say, cloud, x)


def spikes(axes: Axes, say: Say, cloud: Cloud) -> list[str]:
    """Of rows that would share a spike, the tallest."""
    heights, rows = np.nan_to_num(cloud.y, posinf=0), np.arange(len(cloud.y))
    if len(rows) > _MOST_SPIKES:
        runs = np.split(rows, np.flatnonzero(np.diff(cells(cloud.x, _MOST_SPIKES))) + 1)
        rows = np.array([run[heights[run].argmax()] for run in runs])
    axes.vlines(cloud.x[rows], 0, heights[rows], color=style.BLUE, linewidth=1.5 if len(rows) < 100 else 0.7)
    axes.set_ylim(0, 1.08 * heights.max() or 1)
    style.whole_numbers(axes.xaxis, 4)
    return _completed(axes, say, cloud)


def leverages(axes: Axes, say: Say, cloud: Cloud, rank: int) -> list[str]:
    """Standardised residuals against leverage, with the curves on which Cook's distance is 0.5 and 1."""
    was_thinned = marks.points(axes, cloud.x, cloud.y)
    style.guide(axes, y=0)
    axes.set(xlim=(0, axes.get_xlim()[1]), ylim=axes.get_ylim())
    places, is_seen = np.linspace(0, min(axes.get_xlim()[1], 1), 101)[1:], False
    for distance, dash in ((0.5, "--"), (1, "-")):
        reach = np.sqrt(distance * rank * (1 - places) / places)
        is_seen |= reach[-1] < np.abs(axes.get_ylim()).max()
        axes.plot(places, np.array([reach, -reach]).T, color=style.RED, linestyle=dash, linewidth=0.8)
    curves = say("Beyond the dashed curve Cook's distance exceeds 0.5, and beyond the solid one 1.") * bool(is_seen)
    return [*_completed(axes, say, cloud), marks.thinning_note(say, was_thinned), curves]


def binned(
    axes: Axes, say: Say, chances: Array, observed: Array, weights: Array, dispersion: float, bins: int | None
) -> list[str]:
    """Gelman and Hill's binned residuals, with the band that the model's own variance gives."""
    groups = equal_groups(chances, bins or min(max(math.isqrt(len(chances)), 2), 40))
    sizes, x, y, variance = group_means(groups, weights, chances, observed - chances, chances * (1 - chances))
    reach = 2 * np.sqrt(dispersion * variance / sizes)
    axes.fill_between(x, -reach, reach, color=style.PALE, linewidth=0)
    style.guide(axes, y=0)
    top = max(1.1 * np.abs([y, reach]).max(), 0.01 * x.max(), 1e-9)
    axes.set_ylim(-top, top)
    is_outside = np.abs(y) > reach + 1e-12
    for series, rows in enumerate((~is_outside, is_outside)):
        marks.line(axes, x[rows], y[rows], series, linestyle="", marker=style.MARKERS[series], markersize=4.5)
    style.labelled(axes, say("Predicted probability"), say("Observed less predicted"))
    return [say("If the model is right, about 95% of the groups fall in the grey band.")]
