"""Coefficients whose Wald statistic would shrink if they moved away from 0 (Yee, 2022)."""

import numpy as np

from deviance.data.columns import Array
from deviance.design.builder import Builder, builder_for
from deviance.fitting.fit import Fit
from deviance.fitting.scored import Scored
from deviance.fitting.training import outcome_of, scored_training
from deviance.runtime.threads import Computing
from deviance.solve.multinomial import with_reference


def hauck_donner(fit: Fit) -> Array:
    """For each coefficient, whether it shows the effect."""
    builder, flagged = builder_for(fit.blueprint.layout, fit.estimates.n), np.zeros(len(fit.names), bool)
    count = len(fit.response.modelled or "1")
    with Computing():
        steepest = np.max(scored_training(fit).reduce(lambda part: [_steepest(part, builder)]), axis=0)
        suspects = np.flatnonzero(np.abs(fit.coefficients) * np.tile(steepest, count) > 2)
        if len(suspects):
            toward = fit.functions[suspects] @ fit.estimates.covariance
            parts = scored_training(fit, 4 * len(suspects) * count)
            slopes = parts.reduce(lambda part: _slopes(part, builder, suspects, toward))
            flagged[suspects] = fit.coefficients[suspects] * slopes < -2 * fit.covariance.diagonal()[suspects]
    return flagged


def _weight_slopes(part: Scored) -> tuple[Array, Array]:
    """Each row's weight in the information, and its slope against the linear predictor."""
    family, outcome, eta = part.fit.family, outcome_of(part), part.finite
    step = 1e-6 * (np.abs(eta) if family.link.has_units or family.reaches_bound else 1)
    up, down = (np.asarray(family.derivatives(outcome, eta + sign * step, "expected")[2]) for sign in (1, -1))
    return (up + down) / 2, (up - down) / (2 * step)


def _steepest(part: Scored, builder: Builder) -> Array:
    """For each column, a bound on how fast its coefficient changes the log of any weight, and so of its variance."""
    rate = 1.0
    if not part.fit.family.leading and part.fit.link_name != "logit":
        weights, slopes = _weight_slopes(part)
        rate = np.abs(slopes / weights).max(initial=0, where=weights > 0)
    design, sizes = builder.build(part.rows), np.zeros(builder.places.width + 1)
    sizes[design.places.dense] = np.maximum(design.dense.max(axis=1), -design.dense.min(axis=1))
    for slot, levels in zip(design.slots, design.places.coded, strict=True):
        sizes[levels] = 1 if slot.values is None else np.abs(slot.values).max()
    return rate * sizes[:-1]


def _slopes(part: Scored, builder: Builder, suspects: Array, toward: Array) -> Array:
    """Of the information in each suspect's own direction, against that coefficient."""
    predictors, columns = np.divmod(suspects, builder.places.width)
    values = builder.build(part.rows).times(1.0 * (columns[:, None] == np.arange(builder.places.width)))
    moves = part.block.times(toward.reshape(-1, part.block.places.width))
    if not part.fit.family.leading:
        return np.einsum("jn,jn,jn->j", values * _weight_slopes(part)[1], moves, moves)
    chances = np.exp(part.log_chances)
    by_class = moves.reshape(len(suspects), len(chances) - 1, -1).transpose(1, 0, 2)
    scores = with_reference(by_class.reshape(len(by_class), -1)).reshape(len(chances), len(suspects), -1)
    squares = (scores - np.einsum("cjn,cn->jn", scores, chances)) ** 2
    skew = squares[predictors + 1, np.arange(len(suspects))] - np.einsum("cjn,cn->jn", squares, chances)
    return np.einsum("jn,jn->j", values, skew * outcome_of(part).weighted(chances[predictors + 1]))
