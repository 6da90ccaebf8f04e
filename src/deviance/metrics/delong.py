"""The uncertainty of areas under ROC curves, by DeLong, DeLong and Clarke-Pearson (1988)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from deviance.data.columns import Array
from deviance.display.document import Document, Lines, Section
from deviance.display.numbers import number, p_values
from deviance.metrics.classes import Outcomes, check_several
from deviance.metrics.ranks import Ranked, both_ranked, on_threads
from deviance.metrics.scores import mean
from deviance.runtime.errors import DevianceError, counted


def area_and_variance(events: Ranked, others: Ranked) -> tuple[float, float]:
    def side(pair: tuple[Ranked, Ranked]) -> tuple[float, float]:
        own, rest = pair
        return _mean_and_variance(rest.placements(own.values), own.weights if own.is_weighted else None)

    size = len(events.values) + len(others.values)
    (auc, of_events), (_, of_others) = on_threads(side, [(events, others), (others, events)], size)
    return min(auc, 1.0), of_events + of_others


def _mean_and_variance(values: Array, weights: Array | None) -> tuple[float, float]:
    """The mean, and the variance of that mean."""
    centre, total = mean(values, weights), len(values) if weights is None else float(weights.sum())
    deviations = values - centre
    return centre, mean(np.square(deviations, out=deviations), weights) / (total - 1) if total > 1 else math.nan


def interval(estimate: float, variance: float, level: float, df: float = math.inf) -> tuple[float, float]:
    margin = float(special.stdtrit(df, (1 + level) / 2)) * math.sqrt(variance)
    return estimate - margin, estimate + margin


@dataclass(frozen=True, repr=False)
class AreaTest(Document):
    """`difference` is the first area less the second, and `p` is two-sided."""

    aucs: tuple[float, float]
    variance: float
    df: float  # infinite for the paired test, whose statistic is normal
    level: float
    rows: str

    @property
    def difference(self) -> float:
        """The first area less the second."""
        return self.aucs[0] - self.aucs[1]

    @property
    def interval(self) -> tuple[float, float]:
        """The limits of the difference, at the first curve's level."""
        return interval(self.difference, self.variance, self.level, self.df)

    @property
    def statistic(self) -> float:
        """The difference over its standard error."""
        if self.variance == 0:
            return math.copysign(math.inf, self.difference) if self.difference else 0.0
        return self.difference / math.sqrt(self.variance)

    @property
    def p(self) -> float:
        """The two-sided p-value."""
        return float(2 * special.stdtr(self.df, -abs(self.statistic)))

    def _sections(self) -> list[Section]:
        lower, upper = map(number, self.interval)
        lines = [
            f"DeLong's test of two ROC curves on {self.rows}",
            f"Areas: {number(self.aucs[0])} and {number(self.aucs[1])}",
            f"Difference: {number(self.difference)} ({100 * self.level:g}% interval {lower} to {upper})",
            f"{'z' if self.df == math.inf else 't'} = {number(self.statistic)}, p-value: {p_values([self.p])[0]}",
        ]
        return [Lines(lines)]


def paired_test(first: Outcomes, second: Outcomes, level: float) -> AreaTest:
    mine, theirs = _common_rows(first, second)
    happened, weights = first.happened[mine], None if first.weights is None else first.weights[mine]
    check_several(np.unique(first.actual[mine]).tolist())
    scores = first.scores[mine], second.scores[theirs]
    (events, others), (rival_events, rival_others) = (_placements(each, happened, weights) for each in scores)
    of_events, of_others = (None, None) if weights is None else (weights[happened], weights[~happened])
    variance = _mean_and_variance(events - rival_events, of_events)[1]
    variance += _mean_and_variance(others - rival_others, of_others)[1]
    aucs = mean(events, of_events), mean(rival_events, of_events)
    return AreaTest(aucs, variance, math.inf, level, f"the {counted(len(happened), 'row')} that both score")


def _placements(scores: Array, happened: Array, weights: Array | None) -> tuple[Array, Array]:
    events, others = both_ranked(scores, happened, weights)
    return _placed(scores[happened], others), _placed(scores[~happened], events)


def _placed(scores: Array, among: Ranked) -> Array:
    order, shares = scores.argsort(), np.empty(len(scores))
    shares[order] = among.placements(scores[order])
    return shares


def _common_rows(first: Outcomes, second: Outcomes) -> tuple[Array, Array]:
    """Which rows of each the other has too."""
    kept, other = (np.ones(len(each.actual), bool) if each.kept is None else each.kept for each in (first, second))
    labelled = first.index is not None and second.index is not None
    if len(kept) == len(other) and (not labelled or first.index.equals(second.index)):  # type: ignore[union-attr]
        mine, theirs = other[kept], kept[other]
        weights = [np.ones(len(each.actual)) if each.weights is None else each.weights for each in (first, second)]
        same_weights = np.array_equal(weights[0][mine], weights[1][theirs])
        if same_weights and np.array_equal(first.happened[mine], second.happened[theirs]):
            return mine, theirs
    raise DevianceError(
        "The curves differ in their rows, outcomes, event or weights, so they cannot be paired. "
        "Score the same rows in the same order, or pass paired=False for separate samples."
    )


def unpaired_test(*curves: tuple[float, float, float], level: float) -> AreaTest:
    """Each curve is an area, its variance and its number of rows. The degrees of freedom are Welch's, as in pROC."""
    aucs, variances, sizes = np.array(curves).T
    with np.errstate(all="ignore"):
        df = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    return AreaTest((float(aucs[0]), float(aucs[1])), float(variances.sum()), float(df), level, "separate samples")
