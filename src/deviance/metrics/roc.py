"""How well a score ranks events above other rows, at every cut-off."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, label
from deviance.data.source import not_in_memory
from deviance.data.table import is_dask
from deviance.display.document import Lines, Section
from deviance.display.figures.kinds import Drawings
from deviance.display.grids import noted
from deviance.display.numbers import number
from deviance.metrics.classes import Outcomes, outcomes
from deviance.metrics.delong import AreaTest, area_and_variance, interval, paired_test, unpaired_test
from deviance.metrics.ranks import both_ranked, in_precision_of
from deviance.metrics.result import ByClass, Scored, rates
from deviance.metrics.tallies import of_tallies
from deviance.runtime.errors import DevianceError, check_choice, check_flag, check_level, is_within, listing
lazy from deviance.metrics.figures import of_roc


def roc(actual: Any, score: Any, *, positive: Any = None, weights: Any = None, level: float = 0.95) -> Roc | ByClass:
    """The ROC curve, and the area under it with DeLong's interval.

    A higher score should mean the event, and is never flipped. The event is `positive`, or the class that the score is
    named after, or else the second. A table with a score for each class sets each against the rest.
    `weights` count as repeated rows, and `level` is that of the interval.
    """
    check_level(level)
    if any(map(is_dask, (actual, score))):
        return of_tallies(partial(roc, positive=positive, level=level), actual, score, weights)
    return roc_of(outcomes(actual, score, "score", positive, weights, chances=False), float(level))


def roc_of(found: Outcomes, level: float = 0.95) -> Roc | ByClass:
    if found.event is not None:
        return Roc(found, level)
    each = {found.classes[code]: Roc(found.against_rest(code), level) for code in found.occurring}
    return ByClass("ROC curves", found, each, {"auc": sum(curve["auc"] for curve in each.values()) / len(each)})


class Threshold(float):
    """A cut-off, usable as a number. `ties` lists all that do equally well, and `table` has their metrics."""

    by: str
    table: pd.DataFrame

    @property
    def ties(self) -> list[float]:
        """Every cut-off that does as well, from the highest."""
        return self.table["threshold"].tolist()

    def __repr__(self) -> str:
        best = self.table.iloc[0]
        figures = ", ".join(f"{name} {number(best[name])}" for name in (self.by, "sensitivity", "specificity"))
        tied = f"; tied with {listing(self.ties[1:])}" if len(self.table) > 1 else ""
        return f"{float(self)} ({figures}{tied})"

    def __format__(self, spec: str) -> str:
        return format(float(self), spec)


class Roc(Scored):
    """`auc`, `auc_interval`, `gini` and `ks` sum up the curve. A score at or above a threshold predicts the event."""

    def __init__(self, found: Outcomes, level: float) -> None:
        assert found.event is not None
        self._found, self.level = found, level
        self._events, self._others = both_ranked(found.scores, found.happened, found.weights)
        auc, self.variance = area_and_variance(self._events, self._others)
        lower, upper = np.clip(interval(auc, self.variance, level), 0, 1).tolist()
        self.auc_interval, event = (lower, upper), found.classes[found.event]
        scores = {"auc": auc, "auc_lower": lower, "auc_upper": upper, "gini": 2 * auc - 1}
        super().__init__(scores, len(found.scores), event, found.notes)
        if auc < 0.5:
            other = found.classes[1 - found.event]
            self.notes.append(
                f"The area is below 0.5: higher scores go with {label(other)}, not {label(event)}. "
                f"Did you mean positive={other!r}?"
            )
        if not self.variance > 1e-30:
            self.notes.append("DeLong's interval means nothing here: it needs classes of several rows that overlap.")

    @cached_property
    def _counts(self) -> tuple[Array, Array, Array]:
        """Each distinct score from the highest, with its true and false positives. First comes calling nothing."""
        cuts = np.unique(np.concatenate([self._events.values, self._others.values]))
        tp, fp = (np.append(0, each[::-1]) for each in self._called(cuts))
        return np.append(np.inf, cuts[::-1]), tp, fp

    def _called(self, cuts: Array) -> tuple[Array, Array]:
        return self._events.total - self._events.below(cuts), self._others.total - self._others.below(cuts)

    @cached_property
    def curve(self) -> pd.DataFrame:
        """The false and true positive rates, `fpr` and `tpr`, at each `threshold`."""
        cuts, tp, fp = self._counts
        return pd.DataFrame({"threshold": cuts, "fpr": fp / self._others.total, "tpr": tp / self._events.total})

    @cached_property
    def precision_recall(self) -> pd.DataFrame:
        """The `recall` and `precision` at each `threshold`."""
        cuts, tp, fp = (each[1:] for each in self._counts)
        return pd.DataFrame({"threshold": cuts, "recall": tp / self._events.total, "precision": tp / (tp + fp)})

    @cached_property
    def average_precision(self) -> float:
        """The area under the precision-recall steps."""
        _, tp, fp = self._counts
        return float((np.diff(tp) * tp[1:] / (tp + fp)[1:]).sum() / self._events.total)

    @cached_property
    def ks(self) -> float:
        """The Kolmogorov-Smirnov distance between the scores of the two classes."""
        _, tp, fp = self._counts
        return float(np.abs(tp / self._events.total - fp / self._others.total).max())

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every metric at every cut-off."""
        return self._metrics(*self._counts)

    def at(self, thresholds: Any) -> pd.DataFrame:
        """Every metric at these cut-offs."""
        cuts = np.ravel(pd.Series(thresholds) if isinstance(thresholds, list | tuple) and thresholds else thresholds)
        if cuts.dtype.kind not in "fiu" or np.isnan(cuts).any():
            raise DevianceError(f"thresholds must be numbers, not {thresholds!r}.")
        return self._metrics(cuts.astype(float), *self._called(in_precision_of(self._found.scores, cuts)))

    def _metrics(self, cuts: Array, tp: Array, fp: Array) -> pd.DataFrame:
        events, others = self._events.total, self._others.total
        fn, tn = events - tp, others - fp
        each = rates(tp, fp, fn, tn)
        overall = {
            "accuracy": (tp + tn) / (events + others),
            "error_rate": (fp + fn) / (events + others),
            "kappa": 2 * (tp * tn - fp * fn) / ((tp + fp) * others + (fn + tn) * events),
            "youden": tp / events - fp / others,
        }
        return pd.DataFrame({"threshold": cuts, "tp": tp, "fp": fp, "fn": fn, "tn": tn, **overall, **each}, copy=False)

    def best_threshold(
        self, by: str | None = None, *, false_positive: float | None = None, false_negative: float | None = None
    ) -> Threshold:
        """The cut-off that is best by "youden" (the default), "accuracy", or the "cost" of the two mistakes.

        `false_positive` and `false_negative` are those costs, each 1 unless given. Of several that tie it is the
        highest, and shows the others.
        """
        costs = [cost for cost in (false_positive, false_negative) if cost is not None]
        by = ("cost" if costs else "youden") if by is None else by
        check_choice("by", by, ("youden", "accuracy", "cost"))
        if (by == "cost") != bool(costs) or not all(is_within(cost, 1e-300, 1e300) for cost in costs):
            raise DevianceError('Costs above 0 go with by="cost", as in false_positive=1, false_negative=5.')
        events, others = self._events.total, self._others.total
        alarm, miss = (1 / others, 1 / events) if by == "youden" else (false_positive or 1, false_negative or 1)
        cuts, tp, fp = self._counts
        loss = alarm * fp + miss * (events - tp)
        tied = np.flatnonzero(loss <= loss.min() * (1 + 1e-13))
        best = Threshold(cuts[tied[0]])
        best.by, best.table = by, self._metrics(cuts[tied], tp[tied], fp[tied])
        if by == "cost":
            best.table.insert(1, "cost", loss[tied] / (events + others))
        return best

    def test(self, other: Roc, *, paired: bool = True) -> AreaTest:
        """DeLong's test that two areas are equal: of two scores on the same rows, or with `paired=False` on others."""
        check_flag("paired", paired)
        if not isinstance(other, Roc):
            raise DevianceError("test takes another two-class curve, as in roc(y, a).test(roc(y, b)).")
        if paired and (self.is_tallied or other.is_tallied):
            raise not_in_memory("A paired test")
        if paired:
            return paired_test(self._found, other._found, self.level)
        return unpaired_test(*((each["auc"], each.variance, each._weight) for each in (self, other)), level=self.level)

    @property
    def _weight(self) -> float:
        return self._events.total + self._others.total

    def _drawings(self) -> Drawings:
        return of_roc(lambda: self, True)

    def _sections(self) -> list[Section]:
        auc, lower, upper, gini = map(number, self.scores)
        best = self.best_threshold()
        first, ties = best.table.iloc[0], len(best.table) - 1
        lines = [
            f"Area under the curve (AUC): {auc} (DeLong's {100 * self.level:g}% interval {lower} to {upper})",
            f"Gini: {gini}   KS: {number(self.ks)}   Average precision: {number(self.average_precision)}",
            f"Best threshold by Youden's index: {number(best)} (sensitivity {number(first['sensitivity'])}, "
            f"specificity {number(first['specificity'])}){f', tied with {ties:,} more' * (ties > 0)}",
        ]
        return [self._heading("ROC curve"), Lines(lines[: 2 + math.isfinite(best)]), *noted(self.notes)]
