"""Named numbers: as bars, as estimates with intervals, and as a table of shades."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap
from matplotlib.figure import Figure

from deviance.display.figures import marks, style
from deviance.display.figures.thinning import Array
from deviance.display.figures.words import Say

MOST_ROWS = 30
_MOST_WRITTEN = 14  # rows or columns of cells that have room for their numbers


def brief(value: float) -> str:
    if not np.isfinite(value):
        return "NA" if np.isnan(value) else "∞" if value > 0 else "-∞"
    return f"{value:z,.0f}" if 100 <= abs(value) < 1e9 or not value else f"{value:#.3g}"


def bars(
    say: Say, values: pd.Series, title: str, label: str, notes: Sequence[str] = (), top: int = MOST_ROWS
) -> Figure:
    """The first so many, in the order given."""
    shown = values.head(top)
    axes = style.listed(len(shown))
    lengths = np.nan_to_num(shown.to_numpy(float), posinf=0, neginf=0)
    places = style.named_rows(axes, shown.index)
    axes.barh(places, lengths, 0.65, color=style.BLUE)
    for at, length, value in zip(places, lengths, shown, strict=True):
        style.remark(axes, f"{value:,}" if isinstance(value, int) else brief(value), (max(length, 0), at), (3, 0))
    axes.margins(x=0.12)
    style.labelled(axes, label)
    if shown.empty:
        style.empty(axes, say("Nothing to draw"))
    return style.finished(axes, title, [*notes, marks.selection_note(say, len(shown), len(values))])


def forest(say: Say, table: pd.DataFrame, title: str, label: str, notes: Sequence[str], ratios: bool = False) -> Figure:
    """Estimates with their lower and upper limits. An arrow marks what runs off the scale."""
    axes, values = style.listed(len(table), 7.6), table.to_numpy(float).T
    places, scaled = style.named_rows(axes, table.index), np.log(values) if ratios else values
    low, high = _extent(scaled, 12 if ratios else np.inf)
    back = np.exp if ratios else np.asarray
    estimate, lower, upper = back(np.clip(scaled, low, high))
    axes.hlines(places, lower, upper, color=style.BLUE, linewidth=1.4)
    is_inside = (low < scaled[0]) & (scaled[0] < high)
    axes.plot(estimate[is_inside], places[is_inside], "o", color=style.BLUE, markersize=4.5)
    for beyond, edge, arrow in ((scaled <= low, low, "<"), (scaled >= high, high, ">")):
        rows = places[beyond.any(axis=0)]
        axes.plot(np.full(len(rows), back(edge)), rows, arrow, color=style.RED, markersize=5, clip_on=not len(rows))
    style.guide(axes, x=float(ratios))
    if ratios:
        style.logarithmic(axes, np.exp(low), np.exp(high))
    else:
        axes.set_xlim(low, high)
    marks.beside(axes, [_with_limits(row) for row in values.T])
    style.labelled(axes, label)
    if table.empty:
        style.empty(axes, say("Nothing to draw"))
    runs_off = ((scaled <= low) | (scaled >= high)).any()
    return style.finished(axes, title, [*notes, say("An arrow marks a value beyond the scale.") * bool(runs_off)])


def _with_limits(values: Array) -> str:
    """With more digits where a ratio is so near 1 that its limits would look alike."""
    digits = next((count for count in range(3, 10) if f"{values[1]:.{count}g}" != f"{values[2]:.{count}g}"), 3)
    plain = [
        "0" if not value else f"{value:.0f}" if 1000 <= abs(value) < 1e6 else f"{value:#.{digits}g}".rstrip(".")
        for value in values
    ]
    return "{} ({}, {})".format(
        *(text if np.isfinite(value) else brief(value) for text, value in zip(plain, values, strict=True))
    )


def _extent(values: Array, farthest: float) -> tuple[float, float]:
    """Around 0 and the values within reach."""
    near = np.append(values[np.abs(values) < farthest], 0)
    margin = 0.06 * np.ptp(near) or 1
    return near.min() - margin, near.max() + margin


def shades_of(signed: bool) -> Colormap:
    colours = [style.RED] * signed + ["#F5F5F5", style.BLUE]
    return LinearSegmentedColormap.from_list("", colours).with_extremes(bad="#BBBBBB")


def shaded(shades: pd.DataFrame, texts: Any, scale: str, signed: bool = False) -> Axes:
    """Shades from 0, or from -1, to 1. `texts` go in the cells if there is room."""
    rows, columns = shades.shape
    is_written = texts is not None and max(rows, columns) <= _MOST_WRITTEN
    cell = max(0.42, 0.075 * max(len(text) for row in texts for text in row)) if is_written else 0.2
    margin = 0.07 * min(max(style.width(str(name)) for name in shades.index), 22)
    axes = style.single((max(cell * columns, 3) + 2 + margin, max(min(cell, 0.42) * rows, 2.6) + 1.3 + 0.7 * margin))
    values = shades.to_numpy(float)
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    look: dict[str, Any] = {"vmin": -signed, "vmax": 1, "edgecolors": "white", "linewidth": 0.5}
    mesh = axes.pcolormesh(*edges, values, cmap=shades_of(signed), **look)
    style.named_rows(axes, shades.index, 22)
    style.named_columns(axes, shades.columns, int(13 * max(cell * columns, 3)), 22)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    size = style.LARGE if max(rows, columns) <= 3 else style.SMALL
    for (row, column), value in np.ndenumerate(values) if is_written else ():
        colour = "white" if abs(value) > 0.7 else style.INK
        style.remark(axes, texts[row][column], (column, row), ha="center", color=colour, in_layout=False, fontsize=size)
    if scale:
        bar = axes.figure.colorbar(mesh, shrink=0.7)
        bar.set_label(scale, fontsize=style.SMALL, color=style.INK)
        bar.ax.tick_params(labelsize=style.SMALL, length=0, labelcolor=style.INK)
        bar.ax.spines[:].set_visible(False)
    return axes
