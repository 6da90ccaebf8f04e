"""How well predictions did."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deviance.display.figures import estimates, marks, style
from deviance.display.figures.thinning import Array, along, trend
from deviance.display.figures.words import Say


def _square(axes: Axes, x: str, y: str, title: str = "", top: float = 1) -> Axes:
    axes.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.02 * top, 1.02 * top))
    style.labelled(axes, x, y, title)
    return axes


def _unit_square(x: str, y: str, has_key: bool) -> Axes:
    return _square(style.single((style.SQUARE[0] + 1.7 * has_key, style.SQUARE[1])), x, y)


def _curves(axes: Axes, curves: Mapping[str, tuple[Array, Array]], drawstyle: str = "default") -> None:
    for series, (x, y) in enumerate(curves.values()):
        kept = along(x, y)
        marks.line(axes, x[kept], y[kept], series, drawstyle=drawstyle)
    if len(curves) > 1:
        style.key(axes, list(curves))


def roc(
    say: Say, curves: Mapping[str, tuple[Array, Array]], cuts: pd.DataFrame | None, title: str, notes: Sequence[str]
) -> Figure:
    """A curve alone has its name written under it, and `cuts` to mark, with `text`, `fpr`, `tpr` and `best`."""
    axes = _unit_square(say("False positive rate (1 - specificity)"), say("Sensitivity"), len(curves) > 1)
    style.guide(axes)
    _curves(axes, curves)
    if cuts is not None:
        x, y, best = (cuts[name].to_numpy() for name in ("fpr", "tpr", "best"))
        axes.plot(x, y, "o", color=style.BLUE, markersize=4)
        marks.ring(axes, x[best], y[best])
        marks.name_points(axes, x, y, list(cuts["text"]), 0.04, drop=0.5)
        style.remark(axes, next(iter(curves)), (1, 0.03), ha="right", fontsize=style.NORMAL)
    return style.finished(axes, title, notes)


def precision_recall(say: Say, curves: Mapping[str, tuple[Array, Array]], title: str, notes: Sequence[str]) -> Figure:
    axes = _unit_square(say("Recall"), say("Precision"), len(curves) > 1)
    _curves(axes, curves, "steps-pre")
    return style.finished(axes, title, notes)


def by_threshold(say: Say, table: pd.DataFrame, best: float, title: str, notes: Sequence[str]) -> Figure:
    """A column for each metric, by rising cut-off."""
    axes = style.single((7.6, 4.4))
    for series, (_, values) in enumerate(table.items()):
        marks.line(axes, table.index, values, series, drawstyle="steps-pre")
    if np.isfinite(best):
        style.guide(axes, x=best)
    axes.set_ylim(-0.02, 1.02)
    style.labelled(axes, say("Cut-off"), say("Metric"))
    style.key(axes, list(table.columns))
    return style.finished(axes, title, notes)


def calibration(say: Say, curves: Mapping[str, pd.DataFrame], title: str, notes: Sequence[str]) -> Figure:
    """A panel for each curve, whose scale shrinks to suit a rare event."""
    every = style.panels(len(curves), (3.4, 3.2), style.SQUARE)
    for axes, (name, curve) in zip(every, curves.items(), strict=True):
        _square(
            axes,
            say("Predicted probability"),
            say("Observed share"),
            name,
            min(1.1 * curve[["predicted", "upper"]].max(axis=None), 1),
        )
        style.guide(axes)
        marks.line(axes, curve["predicted"], curve["observed"], linewidth=0.9)
        marks.ranges(axes, curve["predicted"], curve["observed"], curve["lower"], curve["upper"])
    return style.finished(axes, title, [say("Groups of equal size, with {:g}% intervals.", 95), *notes])


def confusion(say: Say, counts: pd.DataFrame, totals: Array, title: str, notes: Sequence[str]) -> Figure:
    """Predicted classes down the side. `totals` are of the actual classes."""
    texts = [[f"{count:,.0f}" if count % 1 == 0 else estimates.brief(count) for count in row] for row in counts.values]
    axes = estimates.shaded(counts / totals, texts, say("Share of the actual class"))
    style.labelled(axes, say("Actual"), say("Predicted"))
    return style.finished(axes, title, notes)


def predicted(say: Say, numbers: tuple[Array, Array], notes: Sequence[str]) -> Figure:
    actual, predictions = numbers
    axes = style.single(style.SQUARE)
    was_thinned = marks.points(axes, predictions, actual)
    marks.line(axes, *trend(predictions, actual), color=style.RED)
    limits = np.min([axes.get_xlim(), axes.get_ylim()]), np.max([axes.get_xlim(), axes.get_ylim()])
    axes.set(xlim=limits, ylim=limits)
    style.guide(axes)
    style.labelled(axes, say("Predicted"), say("Actual"))
    return style.finished(axes, say("Actual against predicted"), [*notes, marks.thinning_note(say, was_thinned)])


def resampled(say: Say, scores: Mapping[str, pd.DataFrame], apparent: pd.Series | None, notes: Sequence[str]) -> Figure:
    """For each model, a row for each resample and a column for each metric."""
    metrics = next(iter(scores.values())).columns
    size = (style.PANEL[0], 1 + 0.3 * len(scores))
    every = style.panels(len(metrics), size, alone=(style.WIDE[0], size[1] + 1))
    for axes, metric in zip(every, metrics, strict=True):
        marks.boxes(axes, [table[metric].to_numpy() for table in scores.values()], list(scores), coloured=False)
        if apparent is not None:
            axes.plot(apparent[metric], 0, "D", color=style.RED, markersize=5)
        axes.tick_params(labelleft=style.starts_a_row(axes))
        style.labelled(axes, title=metric)
    note = say("A diamond is the score on the training rows.") * (apparent is not None)
    return style.finished(every[0], say("Scores on held-out rows"), [*notes, note])
