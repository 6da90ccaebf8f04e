"""Marks that several figures put on their axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes

from deviance.display.figures import style
from deviance.display.figures.thinning import MOST_POINTS, Array, cells, thinned
from deviance.display.figures.words import Say


def points(
    axes: Axes, x: Array, y: Array, classes: Array | None = None, most: int = MOST_POINTS, scale: float = 1
) -> bool:
    """A scatter, the commonest class underneath. Returns whether it was thinned."""
    rows = thinned(x, y, classes, most)
    codes = np.zeros(len(rows), np.intp) if classes is None else classes[rows]
    size, alpha = (4.5, 0.8) if len(rows) <= 100 else (3.5, 0.6) if len(rows) <= 1000 else (2.5, 0.45)
    look: dict[str, Any] = {
        "markersize": size * scale,
        "alpha": alpha,
        "markeredgewidth": 0,
        "rasterized": len(rows) > 500,
    }
    for code in np.argsort(-np.bincount(codes), kind="stable"):
        own = rows[codes == code]
        axes.plot(x[own], y[own], linestyle="", marker=style.MARKERS[code], color=style.COLOURS[code], **look)
    return len(x) > most and len(rows) < int((np.isfinite(x) & np.isfinite(y)).sum())


def thinning_note(say: Say, was_thinned: bool) -> str:
    return say("The points are a sample of the rows, with the outlying ones added.") * bool(was_thinned)


def selection_note(say: Say, shown: int, total: int) -> str:
    return say("Showing the top {:,} of {:,}.", shown, total) * (shown < total)


def largest(values: Array, count: int) -> Array:
    """The positions of the largest that are not NaN, the largest first."""
    known = np.flatnonzero(~np.isnan(values))
    top = known[np.argpartition(-values[known], count)[:count]] if len(known) > count else known
    return top[np.argsort(-values[top], kind="stable")]


def name_points(
    axes: Axes,
    x: Array,
    y: Array,
    names: Sequence[Any],
    gap: float = 0.06,
    drop: float = 0,
    outward: bool = False,
    **look: Any,
) -> None:
    """Labels beside the points, `drop` lines lower, and moved up or down until they are clear of each other.

    `gap` is the height of a line, as a share of the axes.
    """
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    across, up = (axes.transData - axes.transAxes).transform(np.column_stack([x, y])).T
    up -= drop * gap
    halo = [patheffects.withStroke(linewidth=2.5, foreground="white")]
    placed: list[tuple[float, float, float]] = []
    for at, text in enumerate(style.shortened(names, 16)):
        length = gap * (0.4 * style.width(text) + 0.3)
        is_left = across[at] + length > 0.98 or (outward and length + 0.02 < across[at] < 0.5)
        side = -1 if is_left else 1
        start = across[at] + 0.02 * side
        low, high = sorted((start, start + side * length))
        heights = [up[at] + gap * step for step in sorted(range(-15, 16), key=abs)]
        clear = (
            height
            for height in heights
            if 0 < height < 1 and not any(a < high and low < b and abs(height - h) < gap * 0.9 for a, b, h in placed)
        )
        placed.append((low, high, height := next(clear, up[at])))
        leader = {
            "arrowstyle": "-",
            "color": style.INK,
            "linewidth": 0.5,
            "shrinkA": 0,
            "relpos": (float(side < 0), 0.5),
        }
        place: dict[str, Any] = {"textcoords": "axes fraction", "in_layout": False, "path_effects": halo}
        place |= {"ha": "left" if side > 0 else "right", "arrowprops": None if height == up[at] else leader}
        style.remark(axes, text, (x[at], y[at]), (start, height), **place, **look)


def line(axes: Axes, x: Any, y: Any, series: int = 0, **look: Any) -> None:
    usual: dict[str, Any] = {"color": style.COLOURS[series], "linestyle": style.DASHES[series], "linewidth": 1.5}
    axes.plot(x, y, **usual | look)


def ranges(axes: Axes, x: Any, y: Any, lower: Any, upper: Any, series: int = 0, size: float = 4) -> None:
    """Points with upright intervals."""
    axes.vlines(x, lower, upper, color=style.COLOURS[series], linewidth=1.1, alpha=0.6)
    line(axes, x, y, series, linestyle="", marker=style.MARKERS[series], markersize=size)


def ring(axes: Axes, x: Any, y: Any) -> None:
    """Around what was chosen."""
    axes.plot(x, y, "o", markersize=10, markerfacecolor="none", markeredgecolor=style.RED, markeredgewidth=1.5)


def boxes(axes: Axes, groups: Sequence[Array], names: Sequence[str], room: int = 20, coloured: bool = True) -> None:
    """Tukey's, lying down. Of outliers that would be drawn over each other, one is kept."""
    places = style.named_rows(axes, names, room)
    for at, values in zip(places, groups, strict=True):
        if not len(values := np.sort(values[np.isfinite(values)])):
            continue
        low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
        first = values.searchsorted(low - 1.5 * (high - low))
        last = values.searchsorted(high + 1.5 * (high - low), "right")
        far = np.concatenate([values[:first], values[last:]])
        if len(far) > 200:
            far = far[np.append(np.unique(cells(far, 200), return_index=True)[1], -1)]
        ends = min(values[first], low), max(values[last - 1], high)
        box(axes, at, [ends[0], low, median, high, ends[1]], far, style.COLOURS[at * coloured])


def box(axes: Axes, at: float, figures: Any, far: Array, colour: str) -> None:
    """From its whisker, quartile, median, quartile and whisker, and the points beyond them."""
    (start, low, median, high, stop), top, bottom = figures, at - 0.28, at + 0.28
    axes.fill([low, high, high, low], [top, top, bottom, bottom], facecolor=(colour, 0.25), edgecolor=colour)
    axes.plot([start, low, np.nan, high, stop], [at] * 5, color=colour, linewidth=1)
    axes.plot([median, median], [top, bottom], color=colour, linewidth=2, solid_capstyle="butt")
    axes.plot(far, np.full(len(far), at), "o", color=colour, markersize=3.5, alpha=0.6, markeredgewidth=0)


def beside(axes: Axes, texts: Sequence[str]) -> None:
    """A column of figures at the right of named rows."""
    axes.grid(axis="y", color=style.PALE, linewidth=0.5)
    for at, text in enumerate(texts):
        style.remark(axes, text, (1, at), (8, 0), xycoords=("axes fraction", "data"))
