"""Trees and networks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from deviance.display.figures import marks, style
from deviance.display.figures.words import Say

ROOM = 18  # letters across a node
_MOST_UNITS, _MOST_LINKS, _MOST_WRITTEN = 20, 80, 12
_ON_WHITE: dict[str, Any] = {"bbox": {"facecolor": "white", "edgecolor": "none", "pad": 1}, "ha": "center"}


@dataclass(frozen=True)
class Node:
    answer: Sequence[str]  # to its parent's question: a comparison, or some levels
    lines: Sequence[str]
    question: str  # empty for a leaf
    series: int
    strength: float  # of its colour, from 0 to 1


def _blank(size: tuple[float, float]) -> Axes:
    axes = style.single(size)
    axes.set(xticks=[], yticks=[])
    axes.set_axis_off()
    return axes


def tree(say: Say, nodes: Mapping[int, Node], title: str, notes: Sequence[str]) -> Figure:
    """The nodes come depth first, and the children of k are 2k and 2k + 1. One without them is drawn as an end."""
    across = {number: float(at) for at, number in enumerate(number for number in nodes if 2 * number not in nodes)}
    ends, levels = len(across), max(nodes).bit_length()
    for number in reversed(list(nodes)):
        if number not in across:
            across[number] = (across[2 * number] + across[2 * number + 1]) / 2
    axes = _blank((max(1.25 * ends, 5), 1.3 * levels + 0.6))
    for number, node in nodes.items():
        x, y, is_cut = across[number], number.bit_length(), bool(node.question) and 2 * number not in nodes
        tint = 1 - (0.06 + 0.4 * node.strength) * (1 - np.array(to_rgb(style.COLOURS[node.series])))
        box = {"boxstyle": "round,pad=0.35", "facecolor": tint, "edgecolor": style.GREY, "linewidth": 0.7}
        text = "\n".join(node.lines)
        style.remark(axes, text, (x, y), ha="center", bbox=box | {"linestyle": "--" if is_cut else "-"})
        if 2 * number in nodes:
            style.remark(axes, style.short(node.question, 26), (x, y + 0.33), **_ON_WHITE)
        if number > 1:
            above = across[number // 2]
            axes.plot([above, above, x, x], [y - 1, y - 0.55, y - 0.55, y], color=style.GREY, linewidth=0.8)
            style.remark(axes, _two_lines(say, node.answer), (x, y - 0.37), fontsize=style.SMALL - 1, **_ON_WHITE)
    axes.set(xlim=(-0.55, ends - 0.45), ylim=(levels + 0.3, 0.7))
    is_cut = any(node.question and 2 * number not in nodes for number, node in nodes.items())
    return style.finished(axes, title, [*notes, say("A dashed box splits further.") * is_cut])


def _two_lines(say: Say, answer: Sequence[str]) -> str:
    lines: list[list[str]] = [[]]
    for text in style.shortened(answer, ROOM + 2):
        if lines[-1] and style.width(", ".join([*lines[-1], text])) > ROOM + 2:
            lines.append([])
        lines[-1].append(text)
    if len(lines) > 2:
        lines = [lines[0], [say("and {:,} more", len(answer) - len(lines[0]))]]
    return "\n".join(map(", ".join, lines))


def network(say: Say, layers: Sequence[pd.DataFrame], title: str, notes: Sequence[str]) -> Figure:
    """Each layer has a column for each of its units, with the bias first and then a row for each unit before."""
    matrices = [layer.to_numpy() for layer in layers]
    strengths = [*(np.abs(each[1:]).sum(axis=1) for each in matrices), np.abs(matrices[-1]).sum(axis=0)]
    kept = [np.sort(marks.largest(each, _MOST_UNITS)) for each in strengths]
    tallest = max(map(len, kept))
    heights = [(np.arange(len(units)) + 0.5) / max(len(units), 1) for units in kept]
    axes, top = _blank((3.5 + 2 * len(layers), max(0.27 * tallest, 3) + 1.5)), -0.08
    for at, matrix in enumerate(matrices):
        weights = matrix[np.append(0, kept[at] + 1)][:, kept[at + 1]]
        starts = [(at + 0.4, top), *((at, y) for y in heights[at])]
        _links(axes, np.array([(start, (at + 1, y)) for start in starts for y in heights[at + 1]]), weights)
        axes.plot(at + 0.4, top, "s", markersize=7, color=style.PALE, markeredgecolor=style.GREY)
        style.remark(axes, say("Bias"), (at + 0.4, top), (-8, 0), ha="right")
    for at, own in enumerate(heights):
        axes.plot([at] * len(own), own, "o", markersize=11, color="white", markeredgecolor=style.INK)
    for at, names, side in ((0, layers[0].index[1:], -1), (len(layers), layers[-1].columns, 1)):
        for y, name in zip(heights[at], style.shortened(names[kept[at]], 26), strict=True):
            style.remark(axes, name, (at, y), (10 * side, 0), ha="left" if side > 0 else "right")
    axes.set(xlim=(-0.06, len(layers) + 0.06), ylim=(1.02, top - 0.04))
    cut = say("Of a large layer, only the units and links with the largest weights are shown.")
    is_cut = max(map(len, strengths)) > _MOST_UNITS or max(each.size for each in matrices) > _MOST_LINKS
    colours = say("Solid blue is a positive weight, dashed orange a negative one, and width is size.")
    return style.finished(axes, title, [colours, *notes, cut * is_cut])


def _links(axes: Axes, ends: np.ndarray, weights: np.ndarray) -> None:
    """The strongest, and each unit's own strongest, so that none looks cut off."""
    strengths = np.abs(weights)
    is_best = (strengths == strengths.max(axis=0)) | (strengths == strengths.max(axis=1, keepdims=True))
    drawn = np.union1d(marks.largest(strengths.ravel(), _MOST_LINKS), np.flatnonzero(is_best))
    ends, weights = ends[drawn], weights.ravel()[drawn]
    sizes = np.abs(weights) / (np.abs(weights).max() or 1)
    for own, colour, dash in ((weights >= 0, style.BLUE, "-"), (weights < 0, style.RED, "--")):
        colours = [(*to_rgb(colour), 0.25 + 0.65 * size) for size in sizes[own]]
        look: dict[str, Any] = {"colors": colours, "linewidths": 0.3 + 2 * sizes[own], "linestyles": dash, "zorder": 1}
        if own.any():
            axes.add_collection(LineCollection(list(ends[own]), **look))
    if len(weights) <= _MOST_WRITTEN:
        for (start, stop), weight in zip(ends, weights, strict=True):
            style.remark(axes, f"{weight:.2f}", tuple(0.7 * start + 0.3 * stop), **_ON_WHITE)
