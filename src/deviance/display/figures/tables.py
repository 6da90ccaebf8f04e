"""A whole table at a glance: summaries, correlations, gaps and components."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deviance.display.figures import estimates, marks, style
from deviance.display.figures.thinning import Array
from deviance.display.figures.words import Say

_MOST_COMPONENTS, _MOST_ARROWS, _MOST_NAMED_ROWS = 20, 12, 30


def spreads(axes: Axes, table: pd.DataFrame) -> None:
    """A row for each box: its minimum, 5%, 25%, 50%, 75%, 95% and maximum."""
    for at, row in zip(style.named_rows(axes, table.index, 18), table.to_numpy(float), strict=True):
        row = np.where(np.isfinite(row), row, np.nan)
        marks.box(axes, at, row[1:-1], row[[0, -1]], style.COLOURS[at])


def correlations(say: Say, matrix: pd.DataFrame, notes: Sequence[str]) -> Figure:
    texts = [["" if np.isnan(value) else f"{value:z.2f}" for value in row] for row in matrix.to_numpy()]
    axes = estimates.shaded(matrix, texts, say("Correlation"), signed=True)
    undefined = say("Grey is undefined.") * bool(matrix.isna().any(axis=None))
    return style.finished(axes, say("Correlations"), [*notes, undefined])


def gap_patterns(say: Say, patterns: pd.DataFrame, rows: Array, notes: Sequence[str]) -> Figure:
    """A row of flags for each pattern, and how many rows have it."""
    axes = estimates.shaded(patterns.set_axis([f"{count:,}" for count in rows]), None, "")
    style.labelled(axes, y=say("Rows"))
    return style.finished(axes, say("Patterns of gaps"), [say("A filled cell is a gap."), *notes])


def gap_map(say: Say, shares: pd.DataFrame, size: int, notes: Sequence[str]) -> Figure:
    """For each column, its share of gaps in equal runs of the rows. However small, a share can be seen."""
    axes = style.listed(shares.shape[1], 7.6)
    places, edges = style.named_rows(axes, shares.columns), np.linspace(0, size, len(shares) + 1) - 0.5
    shades = np.where(shares.T > 0, 0.3 + 0.7 * shares.T, 0)
    look: dict[str, Any] = {"cmap": estimates.shades_of(False), "vmin": 0, "vmax": 1, "rasterized": True}
    axes.pcolormesh(edges, np.append(places, len(places)) - 0.5, shades, **look)
    axes.hlines(places - 0.5, edges[0], edges[-1], "white", linewidth=1.5)
    style.whole_numbers(axes.xaxis)
    style.labelled(axes, say("Row"))
    return style.finished(axes, say("Gaps by row"), [say("Darker means more gaps."), *notes])


def variety(say: Say, table: pd.DataFrame, limits: tuple[float, float]) -> Figure:
    """Each column's `frequency_ratio` against its `percent_unique`. A constant one lies beyond the largest ratio."""
    axes, is_flagged = style.single(), table["near_zero"].to_numpy()
    ratios, y = table["frequency_ratio"].to_numpy(), table["percent_unique"].to_numpy()
    limit = min(limits[0], 1e9)
    edge = 4 * max(ratios.max(), limit)
    x = np.where(table["constant"], edge, ratios)
    marks.points(axes, x, y, is_flagged.astype(np.intp))
    style.logarithmic(axes, 0.8, 1.5 * edge)
    axes.set_ylim(-0.06 * (top := 1.08 * max(y.max(), 2 * limits[1], 1)), top)
    axes.fill_between([limit, 1.5 * edge], -top, limits[1], color=style.PALE, linewidth=0, zorder=0)
    named = marks.largest(np.where(is_flagged, x, np.nan), 10)
    marks.name_points(axes, x[named], y[named], list(table.index[named]), 0.05)
    style.labelled(axes, say("{} (log scale)", say("Commonest value over the next")), say("Distinct values (%)"))
    notes = [
        say("Columns flagged: {:,} of {:,}.", is_flagged.sum(), len(table)),
        say("Constant ones are at the right edge.") * bool(table["constant"].any()),
    ]
    return style.finished(axes, say("Near-zero variance"), notes)


def scree(say: Say, shares: Array) -> Figure:
    axes, shown = style.single(), 100 * shares[:_MOST_COMPONENTS]
    numbers = np.arange(1, len(shown) + 1)
    axes.bar(numbers, shown, 0.7, color=style.BLUE)
    marks.line(axes, numbers, shown.cumsum(), 1, marker=style.MARKERS[1], markersize=4)
    axes.set(ylim=(0, 103), xticks=numbers)
    axes.grid(axis="y", color=style.PALE, linewidth=0.5)
    style.labelled(axes, say("Component"), say("Share of variance (%)"))
    notes = [say("The line is the running total."), marks.selection_note(say, len(shown), len(shares))]
    return style.finished(axes, say("Scree plot"), notes)


def biplot(say: Say, scores: pd.DataFrame, loadings: pd.DataFrame, labels: Sequence[str]) -> Figure:
    """Both have two columns. The axes have one scale, so that angles are true."""
    axes, (x, y) = style.single((6.4, 6.4)), scores.to_numpy().T
    was_thinned = marks.points(axes, x, y)
    for dots in axes.lines:
        dots.set_color(style.COLOURS[5])  # pale, under the arrows
    lengths, reach = np.hypot(*loadings.to_numpy().T), np.nanmax(np.abs(scores.to_numpy()))
    longest = marks.largest(lengths, _MOST_ARROWS)
    tips = loadings.to_numpy()[longest] * 0.8 * reach / lengths.max()
    axes.set(xlim=(-1.1 * reach, 1.1 * reach), ylim=(-1.1 * reach, 1.1 * reach), aspect="equal")
    for tip in tips:
        arrow = {"arrowstyle": "->", "color": style.RED, "linewidth": 1.1, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", tuple(tip), (0, 0), arrowprops=arrow)
    marks.name_points(axes, tips[:, 0], tips[:, 1], list(loadings.index[longest]), 0.032, outward=True)
    if len(rows := np.flatnonzero(~np.isnan(x))) <= _MOST_NAMED_ROWS:
        marks.name_points(axes, x[rows], y[rows], list(scores.index[rows]), 0.032, color=style.BLUE)
    style.guide(axes, x=0)
    style.guide(axes, y=0)
    style.labelled(axes, *labels)
    notes = [say("Arrows are the loadings, enlarged."), marks.selection_note(say, len(longest), len(lengths))]
    return style.finished(axes, say("Biplot"), [*notes, marks.thinning_note(say, was_thinned)])
