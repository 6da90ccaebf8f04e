"""Predicted classes against actual ones, with the statistics of caret's `confusionMatrix`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from deviance.data.columns import Array, Column, Factor, Levels, Numbers, label, sorted_levels
from deviance.data.table import is_dask
from deviance.design.factors import recoded
from deviance.display.document import Lines, Section
from deviance.display.figures.kinds import Drawings
from deviance.display.grids import grids, noted
from deviance.display.numbers import number, p_values
from deviance.metrics.classes import Outcomes, check_several, chosen, classes_in, outcomes_of, position, respelled
from deviance.metrics.inputs import Paired, has_columns, paired
from deviance.metrics.ranks import in_precision_of
from deviance.metrics.result import Scored, exact_interval, listed, rates
from deviance.metrics.scores import cross_table, kappa, mean_recall
from deviance.metrics.tallies import of_tallies
from deviance.runtime.errors import DevianceError, is_within, listing
lazy from deviance.metrics.figures import of_confusion

_CLASSES_SHOWN = 30
_AGREEMENT = ((0.2, "slight"), (0.4, "fair"), (0.6, "moderate"), (0.8, "substantial"), (math.inf, "almost perfect"))


def confusion(
    actual: Any, predicted: Any, threshold: float | None = None, *, positive: Any = None, weights: Any = None
) -> Confusion:
    """The table of predicted against actual classes, and its statistics.

    `predicted` holds labels, the event's probabilities, or a column of probabilities for each class. A probability at
    or above `threshold` (0.5) predicts the event. That is `positive`, or the class that the probabilities are named
    after, or else the second. `weights` count as repeated rows.
    """
    if threshold is not None and not (is_within(threshold, 0, 1) or is_within(threshold, math.inf, math.inf)):
        raise DevianceError(f"threshold must be a probability from 0 to 1, not {threshold!r}.")
    if any(map(is_dask, (actual, predicted))):
        return of_tallies(
            partial(confusion, threshold=threshold, positive=positive),
            actual,
            predicted,
            weights,
            0.5 if threshold is None else threshold,
        )
    pairs = paired(actual, predicted, "predicted", weights, has_columns(predicted))
    if threshold is None and not has_columns(predicted) and not _are_chances(pairs, predicted):
        return _of_labels(pairs, positive)
    found = outcomes_of(pairs, predicted, positive, chances=True)
    return _of_chances(found, threshold, pairs.numbers(next(iter(pairs.given))))


class Confusion(Scored):
    """`table` has a row for each predicted class and a column for each actual one. `by_class` has their rates."""

    def __init__(
        self, found: Outcomes, predicted: Array, threshold: float | None = None, notes: Sequence[str] = ()
    ) -> None:
        counts = cross_table(found.actual, predicted, len(found.classes), found.weights)
        self.classes, self.threshold, self._counts = list(found.classes), threshold, counts
        hits, others = counts.diagonal(), counts - np.diag(counts.diagonal())
        fp, fn = others.sum(axis=1), others.sum(axis=0)
        self._rates = rates(hits, fp, fn, np.maximum(counts.sum() - hits - fp - fn, 0))
        if found.event is None:
            event, own = None, {"balanced_accuracy": mean_recall(counts)}
        else:
            event, own = found.classes[found.event], {name: each[found.event] for name, each in self._rates.items()}
        super().__init__({**_overall(counts), **own}, len(predicted), event, [*found.notes, *notes])
        self.accuracy_interval = (self["accuracy_lower"], self["accuracy_upper"])

    @cached_property
    def table(self) -> pd.DataFrame:
        """The counts, with a row for each predicted class and a column for each actual one."""
        classes = pd.Index(self.classes, name="predicted")
        return pd.DataFrame(self._counts, classes, classes.rename("actual"))

    @cached_property
    def proportions(self) -> pd.DataFrame:
        """The counts as shares of the total."""
        return self.table / self._counts.sum()

    @cached_property
    def by_class(self) -> pd.DataFrame:
        """Each class's rates against the rest."""
        return pd.DataFrame(self._rates, pd.Index(self.classes, name="class"))

    @property
    def agreement(self) -> str:
        """Kappa in the words of Landis and Koch."""
        if not (value := round(self["kappa"], 12)) >= 0:
            return "poor" if value < 0 else "undefined"
        return next(word for limit, word in _AGREEMENT if value <= limit)

    def __getattr__(self, name: str) -> Any:
        """With more than two classes, a rate such as `sensitivity` is a Series by class."""
        if "_scores" in self.__dict__ and name not in self and name in self._rates:
            return self.by_class[name]
        return super().__getattr__(name)

    def counts_shown(self, title: str = "Predicted") -> list[Section]:
        cut = "" if self.threshold is None else f", at a threshold of {number(self.threshold)}"
        table = self.table.iloc[:, :_CLASSES_SHOWN].rename(index=label, columns=label)
        return grids(f"{title} (rows) against actual (columns){cut}:", table, _CLASSES_SHOWN)

    def _drawings(self) -> Drawings:
        return of_confusion(lambda: self)

    def _sections(self) -> list[Section]:
        text = {name: number(value) for name, value in self.scores.items()}
        beats, mcnemar = (p_values([self[name]])[0] for name in ("accuracy_p", "mcnemar_p"))
        lines = [
            f"Accuracy: {text['accuracy']} (95% interval {text['accuracy_lower']} to {text['accuracy_upper']})",
            f"Error rate: {text['error_rate']}",
            f"No-information rate: {text['no_information_rate']} (p-value that accuracy is higher: {beats})",
            f"Kappa: {text['kappa']} ({self.agreement} agreement)",
            f"McNemar's test p-value: {mcnemar}",
        ]
        each = [listed(self.scores[list(self._rates)])] if self.event is not None else None
        rest = each or grids("Each class against the rest:", self.by_class[:_CLASSES_SHOWN].T.rename(columns=label))
        return [self._heading("Confusion table"), *self.counts_shown(), Lines(lines), *rest, *noted(self.notes)]


def _overall(counts: Array) -> dict[str, float]:
    total, hits = float(counts.sum()), float(counts.trace())
    misses, commonest = float((counts - np.diag(counts.diagonal())).sum()), counts.sum(axis=0).max() / total
    lower, upper = exact_interval(hits, misses)
    return {
        "accuracy": hits / total,
        "accuracy_lower": float(lower),
        "accuracy_upper": float(upper),
        "error_rate": misses / total,
        "no_information_rate": commonest,
        "accuracy_p": special.betainc(hits, misses + 1, min(commonest, 1)) if hits else 1.0,
        "kappa": kappa(counts),
        "mcnemar_p": _mcnemar(counts),
    }


def _mcnemar(counts: Array) -> float:
    """With a continuity correction for two classes, and Bowker's test for more. NaN if a pair is never confused."""
    upper = np.triu_indices(len(counts), 1)
    differences, sums = np.abs(counts - counts.T)[upper].astype(float), (counts + counts.T)[upper]
    if not sums.all():
        return math.nan
    corrected = np.maximum(differences - (len(counts) == 2), 0)
    return special.chdtrc(len(sums), (corrected**2 / sums).sum())


def _are_chances(pairs: Paired, source: Any) -> bool:
    """Floats that are not the classes themselves, or that are named after a class."""
    column = pairs.given["predicted"]
    if isinstance(column, Factor) or column.values.dtype.kind != "f" or column.kind != "number":
        return False
    classes = classes_in(pairs.actual, "actual").levels
    if position(classes, getattr(source, "name", None)) is not None:
        return True
    fractions = column.values[column.values != np.floor(column.values)]
    return not np.isin(fractions, [each for each in classes if isinstance(each, float)]).all()


def _of_chances(found: Outcomes, threshold: float | None, given: Array) -> Confusion:
    if found.event is None:
        if threshold is not None:
            raise DevianceError("A threshold is for two classes. Leave it out, or name one class with positive=.")
        return Confusion(found, found.scores.argmax(axis=0))
    threshold = 0.5 if threshold is None else float(threshold)
    reaches = found.scores >= in_precision_of(given, threshold)
    return Confusion(found, reaches if found.event else ~reaches, threshold)


def _of_labels(pairs: Paired, positive: Any) -> Confusion:
    given = pairs.given["predicted"]
    truth = classes_in(pairs.actual, "actual")
    check_several(truth.levels)
    guesses = _in_type_of(truth, classes_in(given, "predicted"))
    strangers = [each for each in guesses.levels if label(each) not in truth.labels]
    levels = _all_classes(truth, strangers, [pairs.actual, given])
    actual, predicted = (recoded(each, levels, "", "error").codes for each in (truth, guesses))
    notes = [f"Predicted but never the actual class: {listing(map(label, strangers))}."] if strangers else []
    event = 1 if positive is None else chosen(levels.values, positive)
    found = Outcomes(actual, levels.values, event, predicted, pairs.weights, pairs.notes)
    if len(levels.values) == 2:
        return Confusion(found, predicted)
    if positive is None:
        return Confusion(replace(found, event=None), predicted, notes=notes)
    return Confusion(found.against_rest(event), predicted == event, notes=notes)


def _in_type_of(truth: Factor, guesses: Factor) -> Factor:
    """Logicals stand for 0 and 1. Other types do not mix."""
    mine, theirs = _type(truth), _type(guesses)
    if {mine, theirs} == {"logicals", "numbers"} and {*truth.levels, *guesses.levels} <= {0, 1}:
        return replace(guesses, levels=tuple(map(bool if mine == "logicals" else int, guesses.levels)))
    if mine != theirs:
        raise DevianceError(
            f"The labels are of different types: actual holds {mine} ({listing(map(repr, truth.levels), 3)}) and "
            f"predicted holds {theirs} ({listing(map(repr, guesses.levels), 3)}). Convert one to match, "
            "or pass threshold= if predicted holds probabilities."
        )
    return guesses


def _type(factor: Factor) -> str:
    if any(isinstance(each, str) for each in factor.levels):
        return "text"
    return "logicals" if isinstance(factor.levels[0], bool) else "numbers"


def _all_classes(truth: Factor, strangers: list[Any], columns: list[Column]) -> Levels:
    """A small test set can lack a class that was predicted; a second spelling or coding is a mistake."""
    if not strangers:
        return Levels(truth.levels)
    every = {label(each): each for each in (*truth.levels, *strangers)}
    for column in columns:
        if not isinstance(column, Numbers) and column.declared and every.keys() <= set(column.labels):
            return Levels(tuple(every[text] for text in dict.fromkeys(column.labels) if text in every))
    if len(truth.levels) == 2 or respelled(every) or len(strangers) >= len(truth.levels):
        raise DevianceError(
            f"predicted holds {listing(map(repr, strangers))}, but the actual classes are "
            f"{listing(map(repr, truth.levels))}. Label both alike, or declare every class in a categorical."
        )
    return Levels(tuple(every.values() if truth.declared else sorted_levels(every.values())))
