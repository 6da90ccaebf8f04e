"""Fitting recipes to resamples and scoring the rows that they left out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from deviance.data.columns import Array, Factor, Numbers
from deviance.data.table import Table
from deviance.fitting.base import BaseFit, Recipe, Search
from deviance.fitting.likelihood import set_up
from deviance.fitting.tallies import as_cases, as_counts, is_tally
from deviance.metrics.scores import LOSSES
from deviance.runtime.errors import DevianceError, collecting_warnings
from deviance.runtime.progress import Progress
from deviance.runtime.threads import ordered_map
from deviance.runtime.workers import cluster_client, on_workers
from deviance.validation.draws import Resample, strata_of
from deviance.validation.resampling import Resampling
from deviance.validation.truth import Truth

Plan = Recipe | Search

OF_EACH_ROW = (*LOSSES, "accuracy")
_FEW_ROWS = 10  # a test set with fewer has no scores worth averaging
_WORTH_THREADS = 100_000  # cells; smaller linear fits only queue for the interpreter


@dataclass(frozen=True, eq=False)
class Entrant:
    plan: Plan
    truth: Truth
    table: Table


@dataclass(frozen=True, eq=False)
class Outcome:
    """Of one plan on one resample."""

    trained: int
    problem: str  # why it failed, or else what it warned of
    failed: bool = False
    terms: tuple[str, ...] = ()
    scored: int = 0
    unscored: int = 0  # held-out rows that have a response, but no prediction
    scores: dict[str, float] = field(default_factory=dict)
    optimism: dict[str, float] = field(default_factory=dict)
    weight: float = 0.0  # of the rows that were scored
    held_out: tuple[Array, Array] | None = None  # the rows that were scored, and their predictions


def table_to_resample(fit: BaseFit, resampling: Resampling) -> Table:
    """The fit's own, unless that counts cases: each held-out row would then be a class that its cell never had."""
    table, weights = fit.raw_table, fit.recipe.weights
    by_row = resampling.kind not in ("rolling", "splits") and resampling.groups is None and table.units is None
    if by_row and weights and fit.response.kind == "classes" and is_tally(set_up(fit.recipe, fit.training_table)):
        return as_cases(table, weights)
    return table


def _start(plan: Plan) -> Recipe:
    return plan if isinstance(plan, Recipe) else plan.start


def without_reference(plan: Plan) -> Plan:
    """No prediction depends on the reference class, and a resample may lack it."""
    if _start(plan).reference is None:
        return plan
    start = replace(_start(plan), reference=None)
    return start if isinstance(plan, Recipe) else plan.with_start(start)


def race(entrants: Sequence[Entrant], resampling: Resampling, keeps_predictions: bool = True) -> list[list[Outcome]]:
    """Each entrant's outcome in each resample, on the held-out rows that all of them can score."""
    entrants = [replace(each, plan=without_reference(each.plan)) for each in entrants]
    truth, table, work = entrants[0].truth, entrants[0].table, partial(_heat, entrants, keeps_predictions)
    resamples = resampling.resamples(table, partial(strata_by_response, truth), truth.fit.response.kind == "classes")
    compiled = any(_is_of_trees(each.plan) for each in entrants)
    heats: Iterable[list[Outcome]] = map(work, resamples)
    if len(resampling) > 1 and (client := cluster_client()):
        heats = on_workers(client, work, resamples)
    elif len(resampling) > 1 and (compiled or table.size * len(table.names) >= _WORTH_THREADS):
        heats = ordered_map(work, resamples)
    found: list[list[Outcome]] = [[] for _ in entrants]
    with Progress("Validation", "resamples") as progress:
        for heat in heats:
            for own, outcome in zip(found, heat, strict=True):
                own.append(outcome)
            progress.advance()
    return found


def _is_of_trees(plan: Plan) -> bool:
    learner = _start(plan).learner
    return learner is not None and learner.whole_columns


def _heat(entrants: Sequence[Entrant], keeps_predictions: bool, resample: Resample) -> list[Outcome]:
    tables = {id(each.table): each.table for each in entrants}  # so that those of one table share its columns
    views = {key: (own.taken(resample.train, resample.units), own.taken(resample.test)) for key, own in tables.items()}
    trials = [_trial(each, resample, *views[id(each.table)]) for each in entrants]
    common = np.ones(len(resample.test), bool)
    for each, (_, predictions) in zip(entrants, trials, strict=True):
        common &= True if predictions is None else each.truth.scorable(resample.test, predictions)
    rows, outcomes = resample.test[common], []
    for each, (outcome, predictions) in zip(entrants, trials, strict=True):
        if predictions is not None:
            predictions = predictions if common.all() else predictions[..., common]
            outcome = replace(
                outcome,
                scored=len(rows),
                unscored=int(each.truth.known[resample.test].sum()) - len(rows),
                scores=each.truth.scores(rows, predictions) if len(rows) else {},
                weight=each.truth.weight_of(rows),
                held_out=(rows, predictions) if keeps_predictions else None,
            )
        outcomes.append(outcome)
    return outcomes


def _trial(entrant: Entrant, resample: Resample, training: Table, testing: Table) -> tuple[Outcome, Array | None]:
    """The outcome before it is scored, and the predictions for the test rows unless it failed."""
    plan, truth, trained = entrant.plan, entrant.truth, training.size
    if _is_of_trees(plan):  # a tree's least node sizes count rows, not cases
        training = as_counts(training, _start(plan).weights)
    try:
        with collecting_warnings() as doubts:
            fit: BaseFit = plan.fit(training)
            predictions = truth.predictions(fit, entrant.table if truth.with_optimism else testing, "missing")
    except DevianceError as error:
        return Outcome(trained, str(error), failed=True), None
    outcome = Outcome(trained, "".join(doubts[:1]), terms=fit.chosen_terms)
    if not truth.with_optimism:
        return outcome, predictions
    own, whole = truth.scores_among(predictions, resample.train), truth.scores_among(predictions)
    return replace(outcome, optimism={name: own[name] - whole[name] for name in own}), predictions[..., resample.test]


def nothing_scored(failures: Iterable[str]) -> DevianceError:
    if failure := next(iter(failures), ""):
        return DevianceError(f"No resample gave a score. The first failure was: {failure}")
    return DevianceError(
        "No held-out row could be scored: each has a gap, or a level that its training rows lack. "
        "Leave the groups or any identifier out of the formula, or use Impute() and PoolRare()."
    )


def are_tiny(outcomes: Sequence[Outcome]) -> bool:
    """Whether the test sets are so small that their predictions must be pooled: one row's RMSE is its MAE."""
    return bool(np.median([each.scored for each in outcomes if each.scored]) < _FEW_ROWS)


def to_average(outcomes: Sequence[Outcome], metric: str) -> Array:
    """A value for each resample. Their mean is the score, and their spread gives its standard error.

    They are the resamples' own scores, unless those must be pooled: then each one's first-order share in that.
    """
    values = np.array([each.scores[metric] for each in outcomes])
    if metric not in OF_EACH_ROW or not are_tiny(outcomes):
        return values
    weights, power = np.array([each.weight for each in outcomes]), 2 if metric == "rmse" else 1
    mean = np.average(values**power, weights=weights)
    if mean == 0:
        return values
    return mean ** (1 / power) * (1 + weights / weights.mean() * (values**power / mean - 1) / power)


def pooled(outcomes: Sequence[Outcome]) -> tuple[Array, Array]:
    """All the rows that were scored, and their predictions."""
    pieces: list[Any] = [each.held_out for each in outcomes]
    return np.concatenate([rows for rows, _ in pieces]), np.concatenate([each for _, each in pieces], axis=-1)


def strata_by_response(truth: Truth) -> Array:
    values = truth.values if truth.values.ndim == 1 else truth.values[0] / truth.values.sum(axis=0)
    if truth.fit.response.kind == "classes":
        return strata_of(Factor(values, truth.classes))
    return strata_of(Numbers(np.asarray(values, float)))
