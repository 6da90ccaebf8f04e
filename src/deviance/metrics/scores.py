"""The headline scores, from arrays without gaps. One that is undefined is NaN."""

import math

import numpy as np

from deviance.data.columns import Array
from deviance.metrics.ranks import area

# In log loss a smaller probability counts as this, as in caret, so one certain mistake costs 34.5 and not infinity.
LEAST_CHANCE = 1e-15
LOSSES = ("rmse", "mae", "log_loss", "brier")  # the scores that are better when lower


def number_scores(actual: Array, predicted: Array, weights: Array | None = None) -> dict[str, float]:
    squared, absolute = (mean_loss(loss, actual, predicted, weights) for loss in (np.square, np.abs))
    return {"rmse": squared**0.5, "mae": absolute, "r_squared": explained(squared, actual, weights)}


@np.errstate(all="ignore")
def mean_loss(loss: np.ufunc, actual: Array, predicted: Array | float, weights: Array | None) -> float:
    errors = np.subtract(actual, predicted, dtype=np.float64)
    return mean(loss(errors, errors), weights)


@np.errstate(all="ignore")
def explained(squared: float, actual: Array, weights: Array | None) -> float:
    """1 - SSE / SST about the mean of these rows, so it can be negative."""
    # Measured from one of its values, a constant response has no spread at all, rather than a rounding error.
    origin = actual[:1] if weights is None or not len(weights) else actual[weights.argmax()]
    shifted = np.subtract(actual, origin, dtype=np.float64)
    shifted -= mean(shifted, weights)
    return 1 - ratio(squared, mean(np.square(shifted, shifted), weights))


def class_scores(
    actual: Array, predicted: Array, chances: Array, event: int | None, weights: Array | None = None
) -> dict[str, float]:
    """Classes are codes from 0, `chances` has a row for each, and `event` is a code if there are two.

    Balanced accuracy (the mean recall) and the area (each against the rest) average over the classes that occur.
    """
    counts = cross_table(actual, predicted, len(chances), weights)
    hits, occurs, called = counts.diagonal().tolist(), counts.sum(axis=0).tolist(), counts.sum(axis=1).tolist()
    present = [code for code, count in enumerate(occurs) if count] if np.count_nonzero(occurs) > 1 else []
    ranked = present if event is None or not present else [event]
    scores = {
        "accuracy": ratio(sum(hits), sum(occurs)),
        "kappa": kappa(counts),
        "balanced_accuracy": mean_recall(counts),
        "auc": ratio(sum(area(chances[code], actual == code, weights) for code in ranked), len(ranked)),
        **chance_scores(actual, chances, weights),
    }
    if event is not None:
        scores["sensitivity"] = ratio(hits[event], occurs[event])
        scores["specificity"] = ratio(hits[1 - event], occurs[1 - event])
        scores["precision"] = ratio(hits[event], called[event])
        scores["f1"] = ratio(2 * hits[event], occurs[event] + called[event])
    return scores


def chance_scores(actual: Array, chances: Array, weights: Array | None) -> dict[str, float]:
    """The Brier score is the event's squared error with two classes, and the sum over classes with more."""
    if len(chances) == 2:
        given = np.where(actual, chances[1], chances[0])
        squared = np.where(actual, chances[0], chances[1]) ** 2
    else:
        given = chances[actual, np.arange(len(actual))]
        squared = np.maximum(np.einsum("kn,kn->n", chances, chances) - given * given, 0) + (1 - given) ** 2
    return {"log_loss": 0 - mean(np.log(np.maximum(given, LEAST_CHANCE)), weights), "brier": mean(squared, weights)}


def cross_table(actual: Array, predicted: Array, classes: int, weights: Array | None) -> Array:
    """A row for each predicted class and a column for each actual one, as caret lays it out."""
    cells = np.multiply(predicted, classes, dtype=np.intp) + actual
    return np.bincount(cells, weights, classes * classes).reshape(classes, classes)


def mean_recall(counts: Array) -> float:
    pairs = zip(counts.diagonal().tolist(), counts.sum(axis=0).tolist(), strict=True)
    recalls = [hits / occurs for hits, occurs in pairs if occurs]
    return sum(recalls) / len(recalls) if len(recalls) > 1 else math.nan


def kappa(counts: Array) -> float:
    """Cohen's."""
    occurs, called = counts.sum(axis=0, dtype=np.float64), counts.sum(axis=1, dtype=np.float64)
    total, by_chance = float(occurs.sum()), float(occurs @ called)
    return ratio(total * float(counts.trace()) - by_chance, total * total - by_chance)


def mean(values: Array, weights: Array | None) -> float:
    if weights is None:
        return ratio(values.sum(), len(values))
    return ratio((values * weights).sum(where=weights > 0), weights.sum())


def ratio(top: float, bottom: float) -> float:
    return float(top) / float(bottom) if bottom else math.nan
