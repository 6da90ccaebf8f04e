"""A model's scores on rows that it has not seen, with all that made it repeated in each resample."""

from dataclasses import replace

from deviance.fitting.base import BaseFit
from deviance.fitting.recipes import repeatable
from deviance.runtime.errors import collecting_warnings, warn
from deviance.runtime.threads import Computing
from deviance.validation import streamed
from deviance.validation.resampling import Resampling
from deviance.validation.result import Validation
from deviance.validation.trials import Entrant, nothing_scored, race, table_to_resample
from deviance.validation.truth import truth_of


def validate(fit: BaseFit, resampling: Resampling) -> Validation:
    with Computing():
        validation = (streamed.validate if fit.raw_table.is_streamed else _in_memory)(fit, resampling)
    if not any(each.scored for each in validation._outcomes):
        raise nothing_scored(each.problem for each in validation._outcomes if each.failed)
    if validation.failed:
        warn(validation.notes[0])
    return validation


def _in_memory(fit: BaseFit, resampling: Resampling) -> Validation:
    table = table_to_resample(fit, resampling)
    truth = replace(truth_of(fit, table, fit.recipe.weights), with_optimism=resampling.kind == "bootstrap")
    (outcomes,) = race([Entrant(repeatable(fit), truth, table)], resampling)
    with collecting_warnings():
        own = truth.predictions(fit, fit.training_table if table is fit.raw_table else table, "missing")
    return Validation(fit, resampling, truth, table, outcomes, truth.scores_among(own))
