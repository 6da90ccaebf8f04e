"""Several models on the same resamples and the same scored rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from deviance.data.columns import Array
from deviance.data.table import Table
from deviance.display.document import Document, Lines, Section
from deviance.display.figures.kinds import Drawings, Plottable
from deviance.display.grids import noted
from deviance.fitting.base import BaseFit
from deviance.fitting.recipes import repeatable
from deviance.fitting.tallies import as_cases
from deviance.inference.wald import check_level
from deviance.runtime.errors import DevianceError, check_choice, warn
from deviance.runtime.threads import Computing
from deviance.validation.draws import Resample
from deviance.validation.resampling import Resampling
from deviance.validation.result import FEW_ROWS, event_line, score_grids
from deviance.validation.trials import Plan, over_resamples, table_to_resample, trial
from deviance.validation.truth import Truth, truth_of
from deviance.validation.validate import nothing_scored

LOSSES = ("rmse", "mae", "log_loss", "brier")  # the metrics that are better when lower


@dataclass(frozen=True, eq=False)
class Entrant:
    plan: Plan
    truth: Truth
    table: Table


@dataclass(frozen=True, eq=False)
class Heat:
    """All the entrants on one resample."""

    scores: list[dict[str, float]]  # empty for one that failed, or if no row was scored
    failures: list[str]  # empty for one that did not fail
    trained: int
    scored: int
    unscored: int
    few: tuple[Array, list[Any]] | None  # a small test set's scored rows, and each entrant's predictions, for pooling


def race(entrants: Sequence[Entrant], resampling: Resampling) -> list[Heat]:
    def run(resample: Resample) -> Heat:
        test, predictions, failures = resample.test, [], []
        views = {id(e.table): (e.table.taken(resample.train, resample.units), e.table.taken(test)) for e in entrants}
        common = np.ones(len(test), bool)
        for each in entrants:
            found = trial(each.plan, each.truth, *views[id(each.table)])
            predictions.append(found.predictions)
            failures.append(found.problem if found.predictions is None else "")
            common &= True if found.predictions is None else each.truth.scorable(test, found.predictions)
        scores = [
            {} if own is None or not common.any() else each.truth.scores(test[common], own[..., common])
            for each, own in zip(entrants, predictions, strict=True)
        ]
        scored = int(common.sum())
        unscored = int(entrants[0].truth.known[test].sum()) - scored
        kept = [None if own is None else own[..., common] for own in predictions]
        few = (test[common], kept) if scored < FEW_ROWS else None
        return Heat(scores, failures, len(resample.train), scored, unscored, few)

    first = entrants[0]
    return list(over_resamples(run, resampling, first.truth, first.table, [each.plan for each in entrants]))


def score_table(heats: Sequence[Heat], names: Sequence[Any], among: Sequence[int]) -> pd.DataFrame:
    """By model and resample, for the resamples in which all of these entrants were scored."""
    whole = [at for at, heat in enumerate(heats) if all(heat.scores[each] for each in among)]
    if not whole:
        failures = [f"({names[each]}) {heat.failures[each]}" for heat in heats for each in among if heat.failures[each]]
        raise nothing_scored(failures)
    index = pd.MultiIndex.from_product([[names[each] for each in among], whole], names=["model", "resample"])
    return pd.DataFrame([heats[at].scores[each] for each in among for at in whole], index)


def compare(fits: Mapping[str, BaseFit], resampling: Resampling) -> "Comparison":
    with Computing():
        entrants, notes = _entrants(fits)
        entrants = _by_case(entrants, resampling)
        heats = race(entrants, resampling)
    scores = score_table(heats, list(fits), range(len(fits)))
    if failures := [
        f"({name}) {text}" for heat in heats for name, text in zip(fits, heat.failures, strict=True) if text
    ]:
        lost = sum(any(heat.failures) for heat in heats)
        notes.insert(
            0, f"{lost:,} of {len(heats):,} resamples failed, and are left out for every model. First: {failures[0]}"
        )
        warn(notes[0])
    heats = [heat for heat in heats if not any(heat.failures)]
    if unscored := sum(heat.unscored for heat in heats):
        notes.append(f"{unscored:,} held-out rows that some model could not score are left out for all.")
    means = scores.groupby(level="model", sort=False).mean()
    if len(few := [heat.few for heat in heats if heat.few]) == len(heats):
        rows = np.concatenate([each[0] for each in few])
        pooled = (np.concatenate([each[1][at] for each in few], axis=-1) for at in range(len(entrants)))
        means = pd.DataFrame([e.truth.scores(rows, own) for e, own in zip(entrants, pooled, strict=True)], means.index)
        notes.append("The test sets are so small that the summary is of all their predictions pooled.")
    overlap = sum(heat.scored for heat in heats) / sum(heat.trained for heat in heats)
    return Comparison(scores, resampling, notes, entrants[0].truth.fit, overlap, means)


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
        paired = self.scores[metric].unstack("model")[means.index]
        gaps = paired.drop(columns=against).sub(paired[against], axis=0)
        mean, count = gaps.mean(), gaps.count()
        se = np.sqrt(gaps.var() * (1 / count + self._overlap))
        reach = se * special.stdtrit(count - 1, (1 + level) / 2)
        p = 2 * special.stdtr(count - 1, -(mean / se).abs().mask((mean == 0) & (se == 0), 0))
        table = {"difference": mean, "se": se, "lower": mean - reach, "upper": mean + reach, "p": p}
        return pd.DataFrame(table).assign(against=against)

    def _drawings(self) -> Drawings:
        from deviance.validation.figures import of_comparison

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
