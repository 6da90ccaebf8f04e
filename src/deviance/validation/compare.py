"""Several models on the same resamples and the same scored rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from deviance.display.document import Document, Lines, Section
from deviance.display.figures.kinds import Drawings, Plottable
from deviance.display.grids import noted
from deviance.fitting.base import BaseFit
from deviance.fitting.recipes import repeatable
from deviance.fitting.tallies import as_cases
from deviance.metrics.scores import LOSSES
from deviance.runtime.errors import DevianceError, check_choice, check_level, warn
from deviance.runtime.threads import Computing
from deviance.validation.resampling import Resampling
from deviance.validation.result import event_line, score_grids
from deviance.validation.trials import (
    Entrant,
    Outcome,
    are_tiny,
    nothing_scored,
    pooled,
    race,
    table_to_resample,
    to_average,
)
from deviance.validation.truth import truth_of
lazy from deviance.validation.figures import of_comparison


def scored_by_all(results: Mapping[Any, Sequence[Outcome]]) -> list[int]:
    """The resamples in which every one of these entrants was scored."""
    heats = list(zip(*results.values(), strict=True))
    if whole := [at for at, heat in enumerate(heats) if all(each.scored for each in heat)]:
        return whole
    raise nothing_scored(f"({name}) {problem}" for name, problem in failures_in(results))


def failures_in(results: Mapping[Any, Sequence[Outcome]]) -> list[tuple[Any, str]]:
    """Who failed and why, resample by resample."""
    heats = zip(*results.values(), strict=True)
    return [(name, each.problem) for heat in heats for name, each in zip(results, heat, strict=True) if each.failed]


def compare(fits: Mapping[str, BaseFit], resampling: Resampling) -> Comparison:
    with Computing():
        entrants, notes = _entrants(fits)
        entrants = _by_case(entrants, resampling)
        results = dict(zip(fits, race(entrants, resampling), strict=True))
    whole = scored_by_all(results)
    index = pd.MultiIndex.from_product([list(fits), whole], names=["model", "resample"])
    scores = pd.DataFrame([own[at].scores for own in results.values() for at in whole], index)
    heats = [heat for heat in zip(*results.values(), strict=True) if not any(each.failed for each in heat)]
    if failures := failures_in(results):
        lost, (name, problem) = f"{len(resampling) - len(heats):,} of {len(resampling):,}", failures[0]
        notes.insert(0, f"{lost} resamples failed, and are left out for every model. First: ({name}) {problem}")
        warn(notes[0])
    outcomes = list(zip(*heats, strict=True))
    if unscored := sum(each.unscored for each in outcomes[0]):
        notes.append(f"{unscored:,} held-out rows that some model could not score are left out for all.")
    means = scores.groupby(level="model", sort=False).mean()
    if are_tiny(outcomes[0]):
        together = [each.truth.scores(*pooled(own)) for each, own in zip(entrants, outcomes, strict=True)]
        means = pd.DataFrame(together, means.index)
        notes.append("The test sets are so small that the summary is of all their predictions pooled.")
    overlap = sum(each.scored for each in outcomes[0]) / sum(each.trained for each in outcomes[0])
    paired = pd.concat({name: _to_average([own[at] for at in whole]) for name, own in results.items()})
    return Comparison(scores, resampling, notes, entrants[0].truth.fit, overlap, means, paired.set_axis(index))


def _to_average(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    return pd.DataFrame({metric: to_average(outcomes, metric) for metric in outcomes[0].scores})


def _entrants(fits: Mapping[str, BaseFit]) -> tuple[list[Entrant], list[str]]:
    truths = {name: truth_of(fit, fit.raw_table, fit.recipe.weights) for name, fit in fits.items()}
    (first_name, first), notes = next(iter(truths.items())), []
    for name, truth in truths.items():
        if truth.values.shape != first.values.shape or not truth.fit.raw_table.index.equals(first.fit.raw_table.index):
            raise DevianceError(f"{name} and {first_name} were fitted to different rows. Fit both to the same table.")
        if truth.classes != first.classes or not np.array_equal(truth.values, first.values, equal_nan=True):
            raise DevianceError(
                f"{name} and {first_name} have different responses, so their scores cannot be compared."
            )
        if truth.event != first.event:
            raise DevianceError(f"{name} and {first_name} have different events. Give both the same positive=.")
    weights: list[Any] = [
        np.ones(len(each.known)) if each.weights is None else each.weights for each in truths.values()
    ]
    if not all(np.array_equal(each, weights[0], equal_nan=True) for each in weights):
        truths = {name: replace(truth, weights=None) for name, truth in truths.items()}
        notes.append("The models have different weights, so the scores count every row alike.")
    return [Entrant(repeatable(fit), truths[name], fit.raw_table) for name, fit in fits.items()], notes


def _by_case(entrants: list[Entrant], resampling: Resampling) -> list[Entrant]:
    """If the models share weights that count cases."""
    first = entrants[0]
    if first.truth.weights is None or table_to_resample(first.truth.fit, resampling) is first.table:
        return entrants
    found = []
    for each in entrants:
        weights = each.truth.fit.recipe.weights
        if weights is None:
            return entrants
        table = as_cases(each.table, weights)
        found.append(Entrant(each.plan, truth_of(each.truth.fit, table, weights), table))
    return found


def default_metric(fit: BaseFit) -> str:
    """The Brier score uses the probabilities, as accuracy does not, and unlike log loss survives a 0."""
    return "brier" if fit.response.classes else "rmse"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Document, Plottable):
    """What `compare` returns. `scores` has a row for each model and resample, and a column for each metric."""

    scores: pd.DataFrame
    resampling: Resampling
    notes: list[str]
    _fit: BaseFit
    _overlap: float  # test rows over training rows
    _means: pd.DataFrame
    _paired: pd.DataFrame  # as `scores`, but fit to be averaged even if the test sets are tiny

    def summary(self) -> pd.DataFrame:
        """The mean of each metric, with a row for each model."""
        return self._means.copy()

    def differences(self, metric: str | None = None, against: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """Each model's paired `difference` from the best, or from the one named, with `se`, `lower`, `upper` and `p`.

        Resamples share rows, so the standard error has Nadeau and Bengio's correction.
        """
        metric, means = default_metric(self._fit) if metric is None else metric, self.summary()
        check_level(level)
        check_choice("metric", metric, list(means.columns))
        if against is None:
            against = (means[metric] * (1 if metric in LOSSES else -1)).fillna(np.inf).idxmin()
        check_choice("against", against, list(means.index))
        paired = self._paired[metric].unstack("model")[means.index]
        gaps = paired.drop(columns=against).sub(paired[against], axis=0)
        mean, count = gaps.mean(), gaps.count()
        se = np.sqrt(gaps.var() * (1 / count + self._overlap))
        reach = se * special.stdtrit(count - 1, (1 + level) / 2)
        p = 2 * special.stdtr(count - 1, -(mean / se).abs().mask((mean == 0) & (se == 0), 0))
        table = {"difference": mean, "se": se, "lower": mean - reach, "upper": mean + reach, "p": p}
        return pd.DataFrame(table).assign(against=against)

    def _drawings(self) -> Drawings:
        return of_comparison(self)

    def _sections(self) -> list[Section]:
        metric, gaps = default_metric(self._fit), self.differences()
        return [
            Lines([f"Comparison by {self.resampling}", *event_line(self._fit)]),
            *score_grids("Mean scores on the held-out rows:", self.summary().T),
            *score_grids(
                f"Paired differences in {metric} from {gaps['against'].iloc[0]}, the best:",
                gaps.drop(columns="against"),
            ),
            *noted(self.notes),
        ]
