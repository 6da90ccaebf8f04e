"""Which classes there are, which is the event, and which class a score is of."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Column, Factor, Levels, Numbers, as_factor, label
from deviance.design.factors import Tally, recoded
from deviance.metrics.inputs import Paired, has_columns, paired
from deviance.metrics.ranks import area
from deviance.runtime.errors import DevianceError, listing, suggestion

MOST_CLASSES = 1000
_MOST_FRACTIONS = 20  # more such numbers are measurements or probabilities


@dataclass(frozen=True)
class Outcomes:
    """Classes as codes, beside scores."""

    actual: Array
    classes: tuple[Any, ...]
    event: int | None  # None with more than two classes
    scores: Array  # the event's, or without one a row for each class
    weights: Array | None
    notes: Sequence[str] = ()
    kept: Array | None = None  # as in `Paired`
    index: pd.Index | None = None

    @property
    def happened(self) -> Array:
        return self.actual == self.event

    def against_rest(self, code: int) -> Outcomes:
        classes = (f"not {label(self.classes[code])}", self.classes[code])
        scores = self.scores[code] if self.scores.ndim == 2 else self.scores
        return replace(self, actual=(self.actual == code).view(np.int8), classes=classes, event=1, scores=scores)

    @property
    def occurring(self) -> list[int]:
        """The classes that occur, which must be two at least."""
        codes = np.flatnonzero(np.bincount(self.actual)).tolist()
        check_several([self.classes[code] for code in codes])
        return codes


def outcomes(actual: Any, scores: Any, noun: str, positive: Any, weights: Any, chances: bool) -> Outcomes:
    """`scores` is one column or a table with one for each class. `chances` says that they must be probabilities."""
    pairs = paired(actual, scores, noun, weights, has_columns(scores))
    return outcomes_of(pairs, scores, positive, chances)


def outcomes_of(pairs: Paired, source: Any, positive: Any, chances: bool) -> Outcomes:
    truth = classes_in(pairs.actual, "actual")
    check_several(truth.levels)
    rows = [pairs.chances(name) if chances else pairs.numbers(name) for name in pairs.given]
    found = Outcomes(truth.codes, truth.levels, None, rows[0], pairs.weights, pairs.notes, pairs.kept, pairs.index)
    if len(rows) == 1:
        return _of_one_class(found, position(truth.levels, getattr(source, "name", None)), positive, chances)
    if chances and (wrong := np.abs((sums := np.sum(rows, axis=0)) - 1) > max(0.02, 0.005 * len(rows))).any():
        row = int(wrong.argmax())
        raise DevianceError(
            f"The probabilities in {pairs.row_name(row)} add up to {sums[row]:g}, not 1. Give a column for each class."
        )
    names = list(pairs.given)
    if isinstance(source, np.ndarray):
        names = truth.labels
        if len(names) != len(rows):
            raise DevianceError(
                f"The array has {len(rows)} columns for {len(names)} classes. Pass a table with columns named by class."
            )
    return _of_each_class(found, dict(zip(names, rows, strict=True)), positive)


def _of_one_class(found: Outcomes, named: int | None, positive: Any, chances: bool) -> Outcomes:
    """`named` is the class that the scores are named after."""
    classes = found.classes
    if len(classes) > 2 and positive is None:
        raise DevianceError(
            f"actual has {len(classes)} classes ({listing(map(label, classes))}), and one score is for two. "
            "Pass a table with a column for each class, or positive= to set one class against the rest."
        )
    event = chosen(classes, positive) if positive is not None else 1 if named is None else named
    if named not in (None, event):
        # `1 - p` keeps the name of p, so the name alone cannot tell a mistake.
        clash = f"The scores are named after {label(classes[named or 0])}, but positive= is {label(classes[event])}"
        if chances and area(found.scores, found.actual == event, found.weights) < 0.5:
            raise DevianceError(f"{clash}. Pass the probabilities of that class, as 1 - p, or drop their name.")
        found = replace(found, notes=[*found.notes, f"{clash}. They are used as they stand."])
    return replace(found, event=event) if len(classes) == 2 else found.against_rest(event)


def _of_each_class(found: Outcomes, rows: dict[str, Array], positive: Any) -> Outcomes:
    known = {label(each): each for each in found.classes}
    rows = {name if name in known else _as_label(name): values for name, values in rows.items()}
    if absent := [repr(name) for name in known if name not in rows]:
        raise DevianceError(
            f"The predictions have no column for {listing(absent)}; they have {listing(rows)}. "
            "Name a column after each class."
        )
    classes = found.classes if len(rows) == len(known) else tuple(known.get(name, name) for name in rows)
    codes = recoded(Factor(found.actual, found.classes), Levels(classes), "actual", "error").codes
    found = replace(found, actual=codes, classes=classes, scores=np.array([rows[label(each)] for each in classes]))
    event = 1 if positive is None else chosen(classes, positive)
    if len(classes) == 2:
        return replace(found, event=event, scores=found.scores[event])
    return found if positive is None else found.against_rest(event)


def _as_label(name: str) -> str:
    """A column's name, which is Python's spelling of a class, as the class prints."""
    return name.upper() if name in ("True", "False") else name.removesuffix(".0")


def classes_in(column: Column, noun: str) -> Factor:
    """The column with the classes that occur as its levels, in order."""
    if isinstance(column, Numbers) and column.kind == "number":
        low, high = column.values.min().item(), column.values.max().item()
        is_high = column.values == high
        if np.count_nonzero(is_high) + np.count_nonzero(column.values == low) == len(is_high):  # spares hashing
            return Factor(is_high.view(np.int8), (_whole(low), _whole(high)))
    factor = as_factor(column)
    fractions = isinstance(column, Numbers) and any(isinstance(_whole(each), float) for each in factor.levels)
    if (count := np.count_nonzero(factor.counts())) > (_MOST_FRACTIONS if fractions else MOST_CLASSES):
        raise DevianceError(
            f"{noun} has {count:,} distinct values, too many to be classes. "
            "The actual classes go first; to score numbers, use rmse, mae or r_squared."
        )
    levels = Tally.of(factor).levels()
    if not factor.declared and (clashes := respelled(levels.labels)):
        raise DevianceError(
            f"{noun} has classes that differ only in letter case or spaces: {listing(map(repr, clashes))}. "
            "Spell them alike, or use a categorical if they really differ."
        )
    return Factor(recoded(factor, levels, noun, "error").codes, tuple(map(_whole, levels.values)), factor.declared)


def respelled(labels: Collection[str]) -> list[str]:
    counts = Counter(text.strip().casefold() for text in labels)
    return [text for text in labels if counts[text.strip().casefold()] > 1]


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def check_several(classes: Sequence[Any]) -> None:
    if len(classes) < 2:
        raise DevianceError(
            f"The actual values hold only one class, {listing(map(label, classes))}. Score rows that include another."
        )


def position(classes: Sequence[Any], wanted: Any) -> int | None:
    """Where a class stands, whether it is given as itself or as it prints."""
    if wanted is None or not np.isscalar(wanted):
        return None
    found = (code for code, each in enumerate(classes) if label(each) == label(wanted) or each == wanted)
    return next(found, None)


def chosen(classes: Sequence[Any], wanted: Any) -> int:
    if (code := position(classes, wanted)) is None:
        labels = list(map(label, classes))
        raise DevianceError(f"There is no class {wanted!r}. {suggestion(label(wanted), labels)}")
    return code
