"""What validation found, as tables and in words."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, label
from deviance.data.table import Table
from deviance.display import numbers
from deviance.display.document import Document, Grid, Lines, Section
from deviance.display.figures.kinds import Drawings, Plottable
from deviance.display.grids import grids, noted
from deviance.fitting.base import BaseFit
from deviance.fitting.predict import class_labels
from deviance.metrics.evaluation import Evaluation
from deviance.runtime.errors import counted, listing
from deviance.validation.resampling import Resampling
from deviance.validation.trials import Outcome, are_tiny, pooled
from deviance.validation.truth import Truth
lazy from deviance.validation.figures import of_validation


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Document, Plottable):
    """What `validate` returns. `summary()` has the scores in brief."""

    _fit: BaseFit
    resampling: Resampling
    _truth: Truth
    _table: Table
    _outcomes: list[Outcome]
    _apparent: dict[str, float]

    @property
    def scores(self) -> pd.DataFrame:
        """On the held-out rows: a row for each resample, missing if it failed, and a column for each metric."""
        values = [[each.scores.get(name, math.nan) for name in self._apparent] for each in self._outcomes]
        return pd.DataFrame(np.array(values, float), columns=list(self._apparent)).rename_axis("resample")

    @property
    def apparent(self) -> pd.Series:
        """The model's scores on its own training rows, which flatter it."""
        return pd.Series(self._apparent, name="apparent")

    @property
    def resamples(self) -> pd.DataFrame:
        """For each: the rows in `train`, those `scored` and `unscored`, whether it `failed`, and any `problem`."""
        rows = [(each.trained, each.scored, each.unscored, each.failed, each.problem) for each in self._outcomes]
        return pd.DataFrame(rows, columns=["train", "scored", "unscored", "failed", "problem"]).rename_axis("resample")

    @cached_property
    def _fitted(self) -> list[Outcome]:
        return [each for each in self._outcomes if not each.failed]

    @property
    def failed(self) -> int:
        """How many resamples could not be fitted."""
        return len(self._outcomes) - len(self._fitted)

    @property
    def unscored(self) -> int:
        """How many times a fit could not score a held-out row."""
        return sum(each.unscored for each in self._fitted)

    @property
    def selected(self) -> pd.Series:
        """The share of the resamples whose model used each term."""
        counts = Counter(dict.fromkeys(self._fit.blueprint.terms.labels, 0))
        counts.update(term for each in self._fitted for term in each.terms)
        return pd.Series(dict(counts.most_common()), name="selected", dtype=float) / len(self._fitted)

    @cached_property
    def _held_out(self) -> tuple[Array, Array]:
        return pooled(self._fitted)

    @cached_property
    def pooled(self) -> Evaluation:
        """All the held-out predictions scored together."""
        return self._truth.evaluation(*self._held_out, [])

    @property
    def confusion(self) -> Any:
        """Of all the held-out predictions."""
        return self.pooled.confusion

    @property
    def predictions(self) -> pd.DataFrame:
        """For each held-out row: its `resample` and position (`row`), `actual`, `predicted`, and any `p_CLASS`."""
        truth, (rows, predictions) = self._truth, self._held_out
        resamples = np.repeat(np.arange(len(self._outcomes)), [each.scored for each in self._outcomes])
        columns: dict[str, Any] = {"resample": resamples, "row": rows}
        if truth.values.ndim == 2:
            columns |= {f"n_{label(each)}": n[rows] for each, n in zip(truth.classes, truth.values, strict=True)}
        else:
            columns["actual"] = class_labels(truth.classes, truth.values[rows]) if truth.classes else truth.values[rows]
        columns["predicted"] = (
            class_labels(truth.classes, truth.predicted(predictions)) if truth.classes else predictions
        )
        columns |= {f"p_{label(each)}": predictions[at] for at, each in enumerate(truth.classes)}
        return pd.DataFrame(columns, self._table.index.take(rows))

    @property
    def _lacking(self) -> int:
        return int((~self._truth.known).sum())

    @property
    def _pooled_scores(self) -> dict[str, float]:
        return self._truth.scores(*self._held_out)

    @property
    def is_pooled(self) -> bool:
        """Whether the test sets are so small that `summary` scores all their predictions together."""
        return are_tiny(self._fitted)

    def summary(self) -> pd.DataFrame:
        """For each metric: the `validated` mean, its `sd`, `min` and `max` over resamples, and the `apparent` score.

        A bootstrap adds `optimism` and the `corrected` score, as `rms::validate`.
        """
        scores = self.scores
        with np.errstate(all="ignore"):
            table = pd.DataFrame(
                {"validated": scores.mean(), "sd": scores.std(), "min": scores.min(), "max": scores.max()}
            )
        if self.is_pooled:
            table["validated"] = pd.Series(self._pooled_scores)
        table["apparent"] = self.apparent
        if self.resampling.kind == "bootstrap":
            table["optimism"] = pd.DataFrame([each.optimism for each in self._fitted]).mean()
            table["corrected"] = table["apparent"] - table["optimism"]
        return table

    @property
    def notes(self) -> list[str]:
        """What to watch out for, the gravest first."""
        notes, total = [], len(self._outcomes)
        if self.failed:
            first = next(each.problem for each in self._outcomes if each.failed)
            notes.append(
                f"{self.failed:,} of {total:,} resamples failed, and are left out of the scores. First: {first}"
            )
        if self.unscored:
            notes.append(
                f"{self.unscored:,} of {self.unscored + sum(each.scored for each in self._fitted):,} held-out rows "
                "could not be scored, for a gap or a level absent from their training rows. Try Impute() or PoolRare()."
            )
        if doubts := [each.problem for each in self._fitted if each.problem]:
            causes = listing(dict.fromkeys(text.partition(":")[0].partition(". ")[0] for text in doubts), 2)
            notes.append(f"{len(doubts):,} of {total:,} fits warned, and are scored as they are: {causes}.")
        if self._table is not self._fit.raw_table:
            notes.append("The weights count cases, so those were resampled and not the rows.")
        if lacking := self._lacking:
            notes.append(f"{counted(lacking, 'row')} without a response or weight never scored.")
        scored = self.scores.iloc[[at for at, each in enumerate(self._outcomes) if each.scored]]
        if self.is_pooled:
            notes.append("The test sets are so small that the validated scores are of all their predictions pooled.")
        elif undefined := [f"{name} ({count:,})" for name, count in scored.isna().sum().items() if count]:
            notes.append(f"Undefined in some resamples, and averaged over the others: {listing(undefined)}.")
        if self.resampling.kind == "bootstrap":
            notes.append("Validated scores are out of bag. The corrected ones flatter forests and wide searches.")
        return notes

    def to_dict(self) -> dict[str, Any]:
        """The summary and the counts as plain Python values."""
        fit = self._fit
        about = {
            "formula": fit.start.formula,
            "n": fit.n,
            "event": fit.response.event,
            "resampling": repr(self.resampling),
        }
        counts = {"resamples": len(self._outcomes), "failed": self.failed, "unscored": self.unscored}
        return about | counts | self.summary().to_dict() | {"selected": self.selected.to_dict(), "notes": self.notes}

    def _drawings(self) -> Drawings:
        return of_validation(self)

    def _sections(self) -> list[Section]:
        fit, selected = self._fit, self.selected
        lines = [
            f"Validation by {self.resampling}",
            f"Formula: {fit.recipe.formula}"
            + ", chosen afresh in each resample" * (fit.recipe.formula != fit.start.formula),
            *event_line(fit),
        ]
        sections: list[Section] = [Lines(lines), *score_grids("", self.summary())]
        if self._truth.classes:
            sections += self.confusion.counts_shown("All held-out rows, predicted")
        if (selected < 1).any():
            shown = selected.head(20)
            cells = [("", list(shown.index)), ("Resamples", [f"{share:.0%}" for share in shown])]
            sections.append(
                Grid("Terms used:", cells, f"and {len(selected) - 20:,} more in selected" * (len(selected) > 20))
            )
        return sections + noted(self.notes)


def event_line(fit: BaseFit) -> list[str]:
    if fit.response.event is None:
        return []
    return [
        f"Event: {fit.response_name} = {label(fit.response.event)}, predicted at a probability of {fit.threshold:g}"
    ]


def score_grids(title: str, table: pd.DataFrame) -> list[Section]:
    """Each row to its own decimals, since metrics differ in scale."""

    def texts(row: pd.Series) -> pd.Series:
        largest = row[np.isfinite(row)].abs().max()
        if not 1e-4 < largest < 1e9:
            return row.map(numbers.number)
        decimals = max(3 - math.floor(math.log10(largest)), 4 if largest < 10 else 0)
        return row.map(lambda value: f"{round(value, decimals) + 0.0:.{decimals}f}" if math.isfinite(value) else "NA")

    return grids(title, table.apply(texts, axis=1))
