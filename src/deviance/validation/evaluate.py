"""Every score of a fit on one table."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import column_name, label
from deviance.data.source import not_in_memory
from deviance.data.table import GIVEN_WEIGHTS, Table, with_array
from deviance.fitting.base import BaseFit
from deviance.metrics.confusion import Confusion
from deviance.metrics.evaluation import Evaluation
from deviance.metrics.roc import roc
from deviance.metrics.tallies import MERGED, stacked
from deviance.runtime.errors import DevianceError, counted, listing
from deviance.runtime.threads import Computing
from deviance.validation.sums import Sums, confusion_of, sums_of
from deviance.validation.truth import Truth, truth_of


def evaluate(fit: BaseFit, table: Table, weights: Any, unseen: str) -> Evaluation:
    table, name, notes = _weighted_table(fit, table, weights)
    with Computing():
        if table.is_streamed:
            sums = sums_of(fit, replace(fit, table=None, usable=None), table, name, unseen=unseen)
            return StreamedEvaluation(fit, sums, notes + _on_rows_scored(table.size, sums.known, sums.scored, name))
        truth = truth_of(fit, table, name)
        notes += _on_new_classes(truth)
        predictions = truth.predictions(fit, table, unseen)
        rows = np.flatnonzero(kept := truth.scorable(np.arange(table.size), predictions))
        notes += _on_rows_scored(table.size, int(truth.known.sum()), len(rows), name)
        found = truth.evaluation(rows, predictions[..., rows], notes, kept if truth.values.ndim == 1 else None)
        found.n = len(rows)  # a row of counts is scored once for each class, but is one row
        return found


def _weighted_table(fit: BaseFit, table: Table, weights: Any) -> tuple[Table, str | None, list[str]]:
    """The table, the name of its column of weights, and any note on that."""
    name = fit.recipe.weights if weights is None else weights
    if not isinstance(name, str | None):
        return with_array(table, GIVEN_WEIGHTS, weights), GIVEN_WEIGHTS, []
    if weights is None and name is not None and name not in table.names:
        return table, None, ["The model was fitted with weights, but these rows have none, so each counts alike."]
    return table, name and column_name(name), []


def _on_rows_scored(size: int, known: int, scored: int, weights: str | None) -> list[str]:
    if not scored:
        raise DevianceError("No row can be scored: each lacks a response, a weight or a predictor.")
    left_out = (
        f"{counted(size - scored, 'row')} of {size:,} left out: {size - known:,} without a response "
        f"or weight, and {known - scored:,} that the model cannot score."
    )
    return [left_out] * (scored < size) + ([f"The scores are weighted by {weights.strip('()')}."] if weights else [])


def _on_new_classes(truth: Truth) -> list[str]:
    known = truth.fit.response.classes
    if not (new := [repr(each) for each in truth.classes[len(known) :]]):
        return []
    words = f"{truth.fit.response_name} holds {listing(new)}, and the model knows only {listing(map(repr, known), 10)}."
    folded = {label(each).strip().casefold() for each in truth.classes}
    if len(known) == 2 or len(folded) < len(truth.classes) or not (truth.values[truth.known] < len(known)).any():
        raise DevianceError(f"{words} Spell the classes as in training, or leave those rows out.")
    return [f"{words} Those rows count as errors."]


class StreamedEvaluation(Evaluation):
    """It keeps no predictions, so it has `confusion`, and for two classes `roc`, but nothing else by row."""

    def __init__(self, fit: BaseFit, sums: Sums, notes: list[str]) -> None:
        super().__init__(sums.scores(fit.response.event_code), sums.scored, notes)
        self.event, self._fit, self._sums = fit.response.event, fit, sums

    @cached_property
    def confusion(self) -> Confusion:
        return confusion_of(self._fit, self._sums.counts, self.n)

    @cached_property
    def roc(self) -> Any:
        if len(classes := self._fit.response.classes) != 2:
            self._for("ROC curve")
        sides, scores, weights, merged = stacked(self._sums.tallies[0])
        actual = pd.Categorical.from_codes(np.array(self._fit.response.order)[1 - sides], list(classes))
        found = roc(actual, scores, positive=self.event, weights=weights)
        found.n, found.is_tallied = self.n, True
        found.notes += [MERGED] * merged
        return found

    def _for(self, result: str) -> Any:
        if self._fit.response.classes:
            raise not_in_memory(f"This {result}")
        return super()._for(result)

    def _drawings(self) -> Any:
        raise not_in_memory("Drawing an evaluation, unlike its confusion or roc,")

    def _sections(self) -> list[Any]:
        heading, scores, *notes = super()._sections()
        return [heading, scores, *(self.confusion.counts_shown() if self._fit.response.classes else []), *notes]
