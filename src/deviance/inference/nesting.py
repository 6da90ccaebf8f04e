"""Whether two fits can be compared by their deviances."""

import numpy as np

from deviance.data.columns import Array
from deviance.fitting.fit import Fit
from deviance.fitting.scored import Scored, gathered
from deviance.fitting.streamed import counting_fits, on_part
from deviance.fitting.training import left_by_design, outcome_of, problem_of, scored_training
from deviance.runtime.errors import DevianceError
from deviance.runtime.threads import Computing
from deviance.solve.curvature import Curvature

_OTHER_ROWS = "The models were fitted to different rows, responses or weights. Fit both to the same table."


def check(smaller: Fit, larger: Fit) -> None:
    kinds = [f"{fit.family_name} ({fit.link_name}{', Firth' if fit.is_penalised else ''})" for fit in (smaller, larger)]
    if kinds[0] != kinds[1]:
        raise DevianceError(f"The models are of different kinds, {kinds[0]} and {kinds[1]}, so they are not nested.")
    if smaller.estimates.n != larger.estimates.n:
        raise DevianceError(
            f"The models were fitted to different rows ({smaller.estimates.n:,} and {larger.estimates.n:,}), perhaps "
            "because of gaps. Fit both to the rows that are complete for the larger one."
        )
    with Computing():
        # If a random mix of the smaller design lies within the larger, all of it does.
        spreads = np.sqrt(problem_of(smaller).gram(lambda *_: None).diagonal() / smaller.estimates.n)
        mix = np.random.default_rng(0).uniform(1, 2, len(spreads)) / spreads
        if smaller.training_table.is_streamed or larger.training_table.is_streamed:
            nested = _within_by_sums(smaller, larger, mix)
        else:
            positions, values = _mixed(smaller, larger, mix)
            nested = left_by_design(larger, positions, values) <= 1e-12 * values.dot(values)
    if not nested:
        raise DevianceError(
            f"The models are not nested: {smaller.recipe.formula} is not a special case of "
            f"{larger.recipe.formula} on these rows. Compare them by AIC instead."
        )


def _mixed(smaller: Fit, larger: Fit, mix: Array) -> tuple[Array, Array]:
    """The rows' positions, and the mix of the smaller design with the difference in offsets."""
    (_, first), (positions, second) = (gathered(scored_training(fit), _observations) for fit in (smaller, larger))
    if first.shape != second.shape or not np.allclose(first[1:], second[1:], rtol=1e-12, atol=0):
        raise DevianceError(_OTHER_ROWS)
    return positions, gathered(scored_training(smaller), lambda part: part.block.times(mix))[1] + first[0] - second[0]


def _within_by_sums(smaller: Fit, larger: Fit, mix: Array) -> bool:
    """On the larger fit's rows, once the responses and weights of both add up alike."""
    totals = [
        scored_training(fit).reduce(lambda part: _observations(part)[1:].sum(axis=1)) for fit in (smaller, larger)
    ]
    if totals[0].shape != totals[1].shape or not np.allclose(totals[0], totals[1], rtol=1e-9, atol=0):
        raise DevianceError(_OTHER_ROWS)

    def sums(own: Fit) -> tuple[Array, Array, float]:
        by_row = np.empty(own.raw_table.size)
        positions, values = _mixed(on_part(smaller, own.raw_table), own, mix)
        by_row[positions] = values
        moments = scored_training(own).reduce(lambda part: part.block.transposed_times(by_row[part.rows.numbers]))
        return problem_of(own).gram(lambda *_: None), moments, float(values.dot(values))

    gram, moments, squares = counting_fits(larger).reduce(sums)
    return bool(squares - moments @ Curvature(gram).solve(moments) <= 1e-9 * squares)


def _observations(part: Scored) -> Array:
    """The offset, the weight and the response of each row, whichever class is the reference."""
    outcome, zeros = outcome_of(part), np.zeros(len(part.block))
    values, order = outcome.values, np.array(part.fit.response.order)
    if part.fit.family.leading:
        values = order[values] if values.ndim == 1 else values[np.argsort(order)]
    return np.vstack([zeros if outcome.offset is None else outcome.offset, outcome.weighted(zeros + 1), values])


def extra_terms(smaller: Fit, larger: Fit) -> list[int]:
    """The larger fit's terms that the smaller lacks."""
    few, many = ([frozenset(term) for term in fit.blueprint.terms.terms] for fit in (smaller, larger))
    extra = [at for at, term in enumerate(many) if term not in few]
    if (
        not set(few) <= set(many)
        or larger.rank - (~larger.aliased[larger.coefficients_of(extra)]).sum() != smaller.rank
    ):
        raise DevianceError("Firth fits can be compared only if one has all the terms of the other, and more.")
    return extra
