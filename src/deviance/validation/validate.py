"""A model's scores on rows that it has not seen, with all that made it repeated in each resample."""

from dataclasses import replace
from functools import partial

import numpy as np

from deviance.data.columns import Array
from deviance.data.table import Table
from deviance.fitting.base import BaseFit
from deviance.fitting.recipes import repeatable
from deviance.runtime.errors import DevianceError, collecting_warnings, warn
from deviance.runtime.threads import Computing
from deviance.validation.draws import Resample
from deviance.validation.resampling import Resampling
from deviance.validation.result import Outcome, Validation
from deviance.validation.trials import Plan, over_resamples, table_to_resample, trial
from deviance.validation.truth import Truth, truth_of


def validate(fit: BaseFit, resampling: Resampling) -> Validation:
    with Computing():
        table, plan = table_to_resample(fit, resampling), repeatable(fit)
        bootstrap = resampling.kind == "bootstrap"
        truth = replace(truth_of(fit, table, fit.recipe.weights), with_line=bootstrap)
        outcomes = list(
            over_resamples(partial(_outcome, plan, truth, table, bootstrap), resampling, truth, table, [plan])
        )
        if not any(len(each.rows) for each in outcomes):
            raise nothing_scored([each.problem for each in outcomes if each.predictions is None])
        with collecting_warnings():
            own = truth.predictions(fit, fit.training_table if table is fit.raw_table else table, "missing")
            apparent = _scores_on(truth, np.arange(table.size), own)
    validation = Validation(fit, resampling, truth, table, outcomes, apparent)
    if validation.failed:
        warn(validation.notes[0])
    return validation


def _outcome(plan: Plan, truth: Truth, table: Table, with_optimism: bool, resample: Resample) -> Outcome:
    train, test = resample.train, resample.test
    found = trial(plan, truth, table.taken(train, resample.units), table if with_optimism else table.taken(test))
    about = len(train), int(truth.known[test].sum()), found.problem
    if found.predictions is None:
        return Outcome(*about, test[:0])
    held_out = found.predictions[..., test] if with_optimism else found.predictions
    scorable = truth.scorable(test, held_out)
    rows, held_out = test[scorable], held_out[..., scorable]
    optimism = _optimism(truth, train, found.predictions) if with_optimism else {}
    return Outcome(*about, rows, held_out, found.terms, truth.scores(rows, held_out) if len(rows) else {}, optimism)


def nothing_scored(failures: list[str]) -> DevianceError:
    if failures:
        return DevianceError(f"No resample gave a score. The first failure was: {failures[0]}")
    return DevianceError(
        "No held-out row could be scored: each has a gap, or a level that its training rows lack. "
        "Leave the groups or any identifier out of the formula, or use Impute() and PoolRare()."
    )


def _scores_on(truth: Truth, rows: Array, everyone: Array) -> dict[str, float]:
    rows = rows[truth.scorable(rows, everyone[..., rows])]
    return truth.scores(rows, everyone[..., rows])


def _optimism(truth: Truth, sample: Array, everyone: Array) -> dict[str, float]:
    """How much better a fit scores on its own sample than on the table that this was drawn from."""
    own, whole = (_scores_on(truth, rows, everyone) for rows in (sample, np.arange(len(truth.known))))
    return {name: own[name] - whole[name] for name in own}
