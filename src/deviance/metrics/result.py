"""What the results of scoring share."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from deviance.data.columns import Array, label
from deviance.display.document import Document, Grid, Lines, Section
from deviance.display.figures.kinds import Drawings, Plottable
from deviance.display.grids import grids, noted
from deviance.display.numbers import number
from deviance.metrics.classes import Outcomes, chosen
from deviance.runtime.errors import counted, listing, suggestion
lazy from deviance.metrics.figures import of_calibration, of_roc


class Scored(Document, Plottable):
    """`scores` is a Series. Each of them also reads as `result["name"]` and `result.name`."""

    is_tallied = False  # made from counts of a streamed table's values, so its rows cannot be paired with others

    def __init__(self, scores: Mapping[str, float], n: int, event: Any, notes: Sequence[str]) -> None:
        self._scores = {name: float(value) for name, value in scores.items()}
        self.n, self.event, self.notes = n, event, list(notes)

    @cached_property
    def scores(self) -> pd.Series:
        """Every score, by name."""
        return pd.Series(self._scores, dtype=float, name="score")

    def __getitem__(self, name: Any) -> Any:
        if name not in self:
            raise KeyError(f"There is no score {name!r}. {suggestion(str(name), self._scores)}")
        return self._scores[name]

    def __contains__(self, name: object) -> bool:
        return name in self._scores

    def __getattr__(self, name: str) -> Any:
        if "_scores" not in self.__dict__ or name not in self:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._scores]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def keys(self) -> list[str]:
        """The names of the scores."""
        return list(self._scores)

    def to_dict(self) -> dict[str, Any]:
        """The scores as plain values, with `n`, `event` and `notes`."""
        return {"n": self.n, "event": self.event, **self._scores, "notes": self.notes}

    def _heading(self, title: str) -> Lines:
        event = [] if self.event is None else [f"Event: {label(self.event)}"]
        return Lines([f"{title} on {counted(self.n, 'row')}", *event])


class ByClass(Scored):
    """Each class against the rest. `result[class]` is one class's own result, and `by_class` has their scores."""

    def __init__(self, title: str, found: Outcomes, each: Mapping[Any, Scored], scores: Mapping[str, float]) -> None:
        absent = [label(name) for name in found.classes if name not in each]
        notes = [f"Left out classes that do not occur: {listing(absent)}."] if absent else []
        super().__init__(scores, len(found.actual), None, [*found.notes, *notes])
        self._title, self._each, self.classes = title, dict(each), list(each)
        self._sizes = dict(
            zip(found.classes, np.bincount(found.actual, found.weights, len(found.classes)), strict=True)
        )
        self.by_class = pd.DataFrame([result.scores for result in each.values()], pd.Index(self.classes, name="class"))

    def __getitem__(self, name: Any) -> Any:
        if name in self and name not in self._each:
            return super().__getitem__(name)
        return self._each[self.classes[chosen(self.classes, name)]]

    def _drawings(self) -> Drawings:
        return of_roc(lambda: self, False) if "auc" in self else of_calibration(lambda: self)

    def _sections(self) -> list[Section]:
        table = grids("Each class against the rest:", self.by_class.round(12), rest="by_class")
        return [self._heading(self._title), *table, listed(self.scores), *noted(self.notes)]


def listed(scores: pd.Series) -> Grid:
    """Under the names by which they are read."""
    return Grid("", [("", list(scores.index)), (" Score", [number(value) for value in scores])])


def exact_interval(hits: Any, misses: Any) -> tuple[Array, Array]:
    """Clopper and Pearson's 95% limits for a share."""
    lower = np.where(hits > 0, special.betaincinv(hits, misses + 1, 0.025), 0)
    return lower, np.where(misses > 0, special.betaincinv(hits + 1, misses, 0.975), 1)


def rates(tp: Any, fp: Any, fn: Any, tn: Any) -> dict[str, Array]:
    """Everything that follows from true and false positives and negatives. What is undefined is NaN."""
    tp, fp, fn, tn = (np.asarray(count, np.float64) for count in (tp, fp, fn, tn))
    total = tp + fp + fn + tn
    with np.errstate(all="ignore"):
        sensitivity, specificity = tp / (tp + fn), tn / (tn + fp)
        return {
            "sensitivity": sensitivity,
            "specificity": specificity,
            "ppv": tp / (tp + fp),
            "npv": tn / (tn + fn),
            "precision": tp / (tp + fp),
            "recall": sensitivity,
            "f1": 2 * tp / (2 * tp + fp + fn),
            "omission_rate": fn / (tp + fn),
            "prevalence": (tp + fn) / total,
            "detection_rate": tp / total,
            "detection_prevalence": (tp + fp) / total,
            "balanced_accuracy": (sensitivity + specificity) / 2,
        }
