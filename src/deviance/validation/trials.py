"""Fitting recipes to resamples and scoring the rows that they left out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from deviance.data.columns import Array, Factor, Numbers
from deviance.data.table import Table
from deviance.fitting.base import BaseFit, Recipe, Search
from deviance.fitting.likelihood import set_up
from deviance.fitting.tallies import as_cases, as_counts, is_tally
from deviance.runtime.errors import DevianceError, collecting_warnings
from deviance.runtime.progress import Progress
from deviance.runtime.threads import ordered_map
from deviance.runtime.workers import cluster_client, on_workers
from deviance.validation.draws import Resample, strata_of
from deviance.validation.resampling import Resampling, kfold
from deviance.validation.truth import Truth

T = TypeVar("T")
Plan = Recipe | Search

_WORTH_THREADS = 100_000  # cells; smaller linear fits only queue for the interpreter


@dataclass(frozen=True, eq=False)
class Trial:
    """One plan on one resample."""

    predictions: Array | None = None  # None if it failed
    terms: tuple[str, ...] = ()
    problem: str = ""  # why it failed, or else what it warned of


def checked(resampling: object) -> Resampling:
    if resampling is None:
        return kfold()
    if not isinstance(resampling, Resampling):
        raise DevianceError(f"The resampling must be such as kfold(10) or bootstrap(200), not {resampling!r}.")
    return resampling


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


def trial(plan: Plan, truth: Truth, training: Table, testing: Table) -> Trial:
    plan, start = without_reference(plan), _start(plan)
    if start.learner is not None and start.learner.whole_columns:  # a tree's least node sizes count rows, not cases
        training = as_counts(training, start.weights)
    try:
        with collecting_warnings() as doubts:
            fit: BaseFit = plan.fit(training)
            return Trial(truth.predictions(fit, testing, "missing"), fit.chosen_terms, doubts[0] if doubts else "")
    except DevianceError as error:
        return Trial(problem=str(error))


def over_resamples(
    work: Callable[[Resample], T], resampling: Resampling, truth: Truth, table: Table, plans: Sequence[Plan]
) -> Iterator[T]:
    """The work's results in order. The resamples are drawn as they are needed, on the calling thread."""
    learners = [_start(plan).learner for plan in plans]
    compiled = any(learner is not None and learner.whole_columns for learner in learners)
    threaded = len(resampling) > 1 and (compiled or table.size * len(table.names) >= _WORTH_THREADS)
    resamples = resampling.resamples(table, strata_by_response(truth), truth.fit.response.kind == "classes")
    with Progress("Validation", "resamples") as progress:
        client = cluster_client() if len(resampling) > 1 else None
        for result in (
            on_workers(client, work, resamples) if client else (ordered_map if threaded else map)(work, resamples)
        ):
            progress.advance()
            yield result


def strata_by_response(truth: Truth) -> Array:
    values = truth.values if truth.values.ndim == 1 else truth.values[0] / truth.values.sum(axis=0)
    if truth.fit.response.kind == "classes":
        return strata_of(Factor(values, truth.classes))
    return strata_of(Numbers(np.asarray(values, float)))
