"""Going back to a fit's training rows: scored, as a likelihood, or under fewer terms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from deviance.data.columns import Array
from deviance.data.source import Source
from deviance.design.rows import Rows
from deviance.fitting.base import BaseFit
from deviance.fitting.fit import Fit
from deviance.fitting.likelihood import parts_of, precision_of, with_weight
from deviance.fitting.scored import Scored, scored
from deviance.solve.estimate import Estimates, design_problem, estimate
from deviance.solve.families import family_named
from deviance.solve.family import Outcome
from deviance.solve.multinomial import Multinomial
from deviance.solve.newton import least_squares
from deviance.solve.problem import Batch, Problem
from deviance.solve.sample import Part


def _complete_rows(fit: BaseFit) -> Source[Rows]:
    return fit.blueprint.rows(fit.training_table, observed=True, weights=fit.recipe.weights, only=fit.usable)


def training_parts(fit: BaseFit) -> Source[Part]:
    """The rows that count, with their outcomes."""
    return parts_of(with_weight(_complete_rows(fit)), fit.response, fit.family)


def scored_training(
    fit: Fit, working: int = 0, weightless: bool = False, pack: bool = True, parts: Source[Part] | None = None
) -> Source[Scored]:
    """The rows that count, or with `weightless` all that have no gaps."""
    rows = _complete_rows(fit) if weightless else (parts or training_parts(fit)).view(lambda part: part[0])
    return scored(fit, rows, fit.estimates.n, working, pack)


def outcome_of(part: Scored) -> Outcome:
    return part.fit.response.outcome(part.rows, bool(part.fit.family.leading))


def scores_and_weights(part: Scored) -> tuple[Array, Array]:
    """Each row's score, by linear predictor, and its expected information, as a matrix over them."""
    family, outcome, eta = part.fit.family, outcome_of(part), part.finite
    if part.drift is not None and isinstance(family, Multinomial):
        outcome = replace(outcome, closed=np.isneginf(part.log_chances))
    elif part.drift is not None:
        gone = np.isinf(part.link)
        outcome, eta = replace(outcome, weights=outcome.weighted(1.0 - gone)), np.where(gone, -1.0, eta)
    _, scores, weights = family.derivatives(outcome, eta, "expected")
    return np.atleast_2d(scores), family.weight_matrices(np.ones(len(part.block)) if weights is None else weights)


def problem_of(fit: Fit) -> Problem:
    basis = fit.estimates.basis
    return basis.applied(design_problem(training_parts(fit), fit.blueprint.layout, fit.family, basis.centres)[0])


def with_only(fit: Fit, parts: Source[Part], terms: Sequence[int]) -> Estimates:
    """The fit to some of the terms, on the same rows and with the same coding."""
    layout = fit.blueprint.layout.only(terms, fit.blueprint.layout.intercept)
    return estimate(parts, layout, fit.family, precision_of(fit.blueprint, layout))


def left_by_design(fit: Fit, positions: Array, values: Array) -> float:
    """The residual sum of squares of a value for each training row, regressed on the design without weights."""
    by_row = np.empty(fit.training_table.size)
    by_row[positions] = values
    parts = scored_training(fit)
    batches = parts.view(lambda part: Batch(Outcome(by_row[part.rows.numbers]), lambda: part.block))
    places = parts.first().block.places
    problem = Problem(family_named("gaussian"), batches, places, len(values), len(values), np.array(0.0), False)
    return least_squares(problem, np.zeros(places.width), None).deviance
