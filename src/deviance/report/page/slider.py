"""The threshold slider: counts and rates at a grid of thresholds, so that the page holds no prediction of any row."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from deviance.data.columns import label
from deviance.metrics.roc import Roc
from deviance.report.page.blocks import Block, Text, count_text, share_text
from deviance.report.page.subject import Subject

COUNTS = ("tp", "fp", "fn", "tn")
RATES = ("sensitivity", "specificity", "precision", "accuracy")
_MOST_CORNERS = 400
_RARE = 0.05  # a class's share, under which thresholds go in thousandths


@dataclass(frozen=True)
class Slider(Block):
    stops: list[dict[str, str]]  # the text of each cell, and the point on the curve
    start: int  # the model's own threshold
    curve: str
    event: str
    other: str
    area: str


def slider(subject: Subject) -> Iterator[Block]:
    say, fit, validation, plan = subject.say, subject.fit, subject.validation, subject.resampling
    roc = validation.pooled.roc
    assert isinstance(roc, Roc)
    is_rare = not _RARE <= validation.confusion["prevalence"] <= 1 - _RARE
    steps = 1000 if is_rare or round(fit.threshold, 2) != fit.threshold else 100
    thresholds, start = np.arange(steps + 1) / steps, round(fit.threshold * steps)
    thresholds[start] = fit.threshold
    stops = [
        {
            "threshold": f"{row['threshold']:.10g}",
            "x": f"{1 - row['specificity']:.4f}",
            "y": f"{row['sensitivity']:.4f}",
        }
        | {name: count_text(row[name]) for name in COUNTS}
        | {name: share_text(row[name]) for name in RATES}
        for row in roc.at(thresholds).to_dict("records")
    ]
    corners = roc.curve[["fpr", "tpr"]].to_numpy()
    # Evenly along the curve, so that a rare class keeps its steps.
    kept = np.unique(np.searchsorted(corners.sum(axis=1), np.linspace(0, 2, _MOST_CORNERS)).clip(max=len(corners) - 1))
    corners = corners[np.union1d(kept, np.maximum(kept - 1, 0))]
    area = f"AUC {roc['auc']:.3f}"
    if plan.repeats == 1 and plan.groups is None and fit.recipe.weights is None and roc.variance > 1e-30:
        area = say("area_interval", area=area, lower=roc.auc_interval[0], upper=roc.auc_interval[1])
    event, other = label(fit.response.event), label(fit.response.classes[fit.response.reference])
    yield Text(say("threshold_heading"), "heading")
    yield Text(say("threshold_help", event=f"{fit.response_name} = {event}"))
    yield Slider(stops, start, " ".join(f"{x:.4f},{y:.4f}" for x, y in corners), event, other, area)
    yield Text(say("threshold_caveat") + f" {say('counted_again')}" * (plan.repeats > 1), "aside")
