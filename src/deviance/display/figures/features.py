"""Columns of data, by class or against a number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deviance.display.figures import marks, style
from deviance.display.figures.thinning import Array, profile, sample, trend
from deviance.display.figures.words import Say

MOST_LEVELS = 12
_GRID = 512
_ELLIPSE = np.sqrt(-2 * np.log(0.05))  # deviations that hold 95% of a bivariate normal


@dataclass(frozen=True)
class Classes:
    """A code for every row. Without a response there is one class, which has no name."""

    codes: Array
    names: Sequence[str]
    title: str = ""

    @cached_property
    def rows(self) -> list[Array]:
        return [np.flatnonzero(self.codes == code) for code in range(len(self.names))]

    @cached_property
    def jitter(self) -> Array:
        return np.random.default_rng(0).uniform(-1, 1, len(self.codes))

    def key(self, axes: Axes, of: str = "points") -> None:
        if self.title:
            style.key(axes, self.names, self.title, of)


def density(axes: Axes, values: Array, classes: Classes) -> None:
    """Gaussian kernels with Silverman's bandwidth, applied to counts on a grid."""
    own = [each[~np.isnan(each)] for each in (values[rows] for rows in classes.rows)]
    widths = np.array([_bandwidth(each) for each in own])
    low, high = np.nanmin(values), np.nanmax(values)
    reach = 3 * widths.max() or 0.05 * (high - low) or 0.5
    step, offsets = (high - low + 2 * reach) / _GRID, np.arange(1 - _GRID, _GRID)
    grid = low - reach + step * (np.arange(_GRID) + 0.5)
    for series, (each, width) in enumerate(zip(own, widths, strict=True)):
        if len(each):
            places = np.minimum((each - low + reach) / step, _GRID - 1).astype(np.intp)
            kernel = np.exp(-0.5 * (offsets * step / max(width or widths.max() / 4, step)) ** 2)
            heights = np.convolve(np.bincount(places, minlength=_GRID), kernel, "valid") / (
                kernel.sum() * step * len(each)
            )
            axes.fill_between(grid, heights, color=style.COLOURS[series], alpha=0.3 / max(len(own), 3), linewidth=0)
            marks.line(axes, grid, heights, series, linewidth=1.3)
    axes.set_ylim(bottom=0)


def _bandwidth(values: Array) -> float:
    if len(values) < 2:
        return 0.0
    spread, middle = values.std(ddof=1), np.ptp(np.quantile(values[sample(len(values))], [0.25, 0.75])) / 1.34
    return float(0.9 * (min(spread, middle) or spread) * len(values) ** -0.2) if np.ptp(values) else 0.0


def strip(axes: Axes, values: Array, classes: Classes) -> bool:
    """Each class on a line of its own, jittered. Of two, the second's share runs between the lines."""
    is_pair = len(classes.names) == 2
    heights = classes.codes + classes.jitter * (0.07 if is_pair else 0.25)
    was_thinned = marks.points(axes, values, heights, classes.codes, 1500)
    style.named_rows(axes, classes.names, 16)
    if is_pair:
        _, x, share = profile(values, classes.codes, min(max(len(values) // 15, 2), 12))
        marks.line(axes, x, share, color=style.INK, marker="o", markersize=3, linewidth=1.1)
        axes.set_ylim(-0.15, 1.15)
    return was_thinned


def against(axes: Axes, x: Array, y: Array) -> bool:
    marks.line(axes, *trend(x, y), color=style.RED, zorder=3)
    return marks.points(axes, x, y, most=1500)


def commonest(counts: Array, most: int = MOST_LEVELS) -> Array:
    """In their own order."""
    return np.sort(marks.largest(counts.astype(float), most))


def stacked(axes: Axes, say: Say, counts: pd.DataFrame, name: str, most: int = MOST_LEVELS, levels: int = 0) -> None:
    """A row for each level and a column for each class. `levels` is their number, if not all are given."""
    shown = counts.iloc[commonest(counts.sum(axis=1).to_numpy(), most)]
    places, values = style.named_rows(axes, shown.index, 18 if most == MOST_LEVELS else 34), shown.to_numpy(float).T
    for colour, own, end in zip(style.COLOURS, values, values.cumsum(axis=0), strict=False):
        axes.barh(places, own, 0.7, end - own, color=colour, edgecolor="white", linewidth=0.5)
    axes.set_xlim(0, 1.04 * values.sum(axis=0).max(initial=1))
    style.whole_numbers(axes.xaxis, 4 if values.max(initial=0) < 1e4 else 2)
    style.labelled(axes, say("Rows"), title=with_share(name, len(shown), max(len(counts), levels)))


def with_share(name: str, shown: int, total: int) -> str:
    return style.short(name, 24) + f" ({shown}/{total:,})" * (shown < total)


def pairs(say: Say, columns: Mapping[str, Array], classes: Classes, ellipses: bool, notes: Sequence[str]) -> Figure:
    """Densities on the diagonal, and scatters under it."""
    count, names, values = len(columns), style.shortened(columns, 20), list(columns.values())
    side = max(1.55 * count, 5)
    figure, was_thinned = style.chart((side + 0.6 + 1.2 * bool(classes.title), side + 0.8)), False
    grid = figure.add_gridspec(count, count)
    every = {
        place: style.styled(figure.add_subplot(grid[place]), 4)
        for place in np.ndindex(count, count)
        if place[0] >= place[1]
    }
    for (row, column), axes in every.items():
        if row == column:
            density(axes, values[row], classes)
            axes.set_yticks([])
        else:
            was_thinned |= marks.points(axes, values[column], values[row], classes.codes, 1000, 0.8)
            for series, rows in enumerate(classes.rows if ellipses else ()):
                _ellipse(axes, values[column][rows], values[row][rows], series)
            axes.set(xlim=every[column, column].get_xlim())
        axes.tick_params(labelbottom=row == count - 1, labelleft=column == 0)
        style.labelled(axes, names[column] * (row == count - 1), names[row] * (column == 0))
    for (row, column), axes in every.items():
        if row != column:
            axes.set(ylim=every[row, row].get_xlim())
    classes.key(axes)
    more = [say("An ellipse holds 95% of a class, if it is normal.") * ellipses, marks.thinning_note(say, was_thinned)]
    return style.finished(axes, say("Scatter matrix"), [*notes, *more])


def _ellipse(axes: Axes, x: Array, y: Array, series: int) -> None:
    if not (known := ~np.isnan(x + y)).all():
        x, y = x[known], y[known]
    if len(x) > 2:
        covariance, turns = np.cov(x, y), np.linspace(0, 2 * np.pi, 100)
        across, up = np.sqrt(covariance.diagonal())
        tilt = np.arccos(np.clip(np.nan_to_num(covariance[0, 1] / (across * up)), -1, 1))
        outline = x.mean() + _ELLIPSE * across * np.cos(turns), y.mean() + _ELLIPSE * up * np.cos(turns + tilt)
        marks.line(axes, *outline, series, linewidth=1, zorder=3)
