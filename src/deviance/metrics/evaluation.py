"""Every score that suits a set of predictions."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from deviance.data.columns import Array
from deviance.display.document import Section
from deviance.display.figures.kinds import Drawings
from deviance.display.grids import noted
from deviance.metrics.calibration import Calibration, calibration_of
from deviance.metrics.classes import Outcomes, check_several
from deviance.metrics.confusion import Confusion
from deviance.metrics.result import ByClass, Scored, listed
from deviance.metrics.roc import Roc, roc_of
from deviance.metrics.scores import LEAST_CHANCE, class_scores, number_scores
from deviance.runtime.errors import DevianceError, counted
lazy from deviance.metrics.figures import of_evaluation


class Evaluation(Scored):
    """`scores` has the headline figures. For classes, `confusion`, `roc` and `calibration` have the rest."""

    def __init__(
        self,
        scores: Mapping[str, float],
        n: int,
        notes: Sequence[str],
        classes: tuple[Outcomes, Array] | None = None,
        numbers: tuple[Array, Array] | None = None,
    ) -> None:
        event = None if classes is None or classes[0].event is None else classes[0].classes[classes[0].event]
        super().__init__(scores, n, event, notes)
        self._classes = classes  # with the predicted codes
        self._numbers = numbers  # actual and predicted

    @cached_property
    def confusion(self) -> Confusion:
        """The predicted classes against the actual ones, as `confusion` gives them."""
        return Confusion(*self._for("confusion table"))

    @cached_property
    def roc(self) -> Roc | ByClass:
        """The ROC curve, or one for each class, as `roc` gives it."""
        found = self._for("ROC curve")[0]
        check_several([found.classes[code] for code in np.unique(found.actual)])
        return roc_of(found)

    @cached_property
    def calibration(self) -> Calibration | ByClass:
        """The calibration curve, or one for each class, as `calibration` gives it."""
        return calibration_of(self._for("calibration curve")[0])

    def _for(self, result: str) -> tuple[Outcomes, Array]:
        if self._classes is None:
            raise DevianceError(f"A {result} is for classes, and these predictions are numbers. See scores.")
        return self._classes

    def _drawings(self) -> Drawings:
        return of_evaluation(lambda: self, 0 if self._classes is None else len(self._classes[0].classes))

    def _sections(self) -> list[Section]:
        table = [] if self._classes is None else self.confusion.counts_shown()
        return [self._heading("Scores"), listed(self.scores), *table, *noted(self.notes)]


def evaluation_of_numbers(
    actual: Array, predicted: Array, weights: Array | None = None, notes: Sequence[str] = ()
) -> Evaluation:
    """The arrays have no gaps."""
    used = slice(None) if weights is None else weights > 0
    scores = number_scores(actual, predicted, weights)
    return Evaluation(scores, _rows(actual, weights), notes, numbers=(actual[used], predicted[used]))


def evaluation_of_classes(
    actual: Array,
    predicted: Array,
    chances: Array,
    classes: Sequence[Any],
    event: int | None,
    weights: Array | None = None,
    notes: Sequence[str] = (),
    kept: Array | None = None,
) -> Evaluation:
    """Arrays as for `class_scores`. `kept` marks which of a table's rows these are, for pairing two ROC curves."""
    size = _rows(actual, weights)
    if weights is not None and size < len(actual):
        used = weights > 0
        actual, predicted, chances, weights = actual[used], predicted[used], chances[:, used], weights[used]
        kept = used if kept is None else kept & np.append(False, used)[kept.cumsum()]
    found = Outcomes(actual, tuple(classes), event, chances if event is None else chances[event], weights, notes, kept)
    if (actual == actual[0]).all():
        notes = [*notes, "Only one class occurs in these rows, so some scores are undefined."]
    if hopeless := int((chances[actual, np.arange(size)] < LEAST_CHANCE).sum()):
        notes = [*notes, f"In {counted(hopeless, 'row')} the actual class had no chance; log loss takes it as 1e-15."]
    return Evaluation(class_scores(actual, predicted, chances, event, weights), size, notes, (found, predicted))


def _rows(actual: Array, weights: Array | None) -> int:
    if not (size := len(actual) if weights is None else int(np.count_nonzero(weights))):
        raise DevianceError("There are no rows to score: each has a gap, no weight or no prediction.")
    return size
