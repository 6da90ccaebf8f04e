"""Sandwich standard errors, as R's `vcovHC` and `vcovCL`."""

from dataclasses import replace
from typing import Any

from deviance.data.columns import Array
from deviance.data.table import with_array
from deviance.design.block import Sums
from deviance.fitting.fit import Fit, Robust
from deviance.fitting.scored import Scored
from deviance.fitting.training import scored_training, scores_and_weights
from deviance.inference.clusters import clustered_meat
from deviance.inference.influence import dense_width
from deviance.runtime.errors import DevianceError, check_choice
from deviance.runtime.threads import Computing

_GIVEN_CLUSTERS = "(clusters)"
_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}  # of 1 - leverage, dividing each residual


def robust(fit: Fit, kind: str | None, cluster: Any) -> Fit:
    if kind is None:
        kind = "HC3" if cluster is None and not fit.family.leading else "HC1" if fit.recipe.fitter == "lm" else "HC0"
    check_choice("kind", kind := str(kind).upper(), _POWERS)
    if fit.family.leading and _POWERS[kind]:
        raise DevianceError(f"{kind} needs one leverage for each row, which a multinomial model lacks. Use HC0 or HC1.")
    if not 0 < fit.rank < fit.estimates.n:
        raise DevianceError("Robust standard errors need some coefficients, and more rows than those.")
    n, bread = fit.estimates.n, fit.estimates.covariance
    name, table = cluster, fit.raw_table
    if not isinstance(cluster, str | None):
        name, table = _GIVEN_CLUSTERS, with_array(table, _GIVEN_CLUSTERS, cluster)
    with Computing():
        if cluster is None:
            count, meat = 0, _meat(fit, _POWERS[kind]) * (n / (n - fit.rank) if kind == "HC1" else 1)
        else:
            count, meat = clustered_meat(fit, table, name, _POWERS[kind])
            meat *= (n - 1) / (n - fit.rank) if kind == "HC1" else 1
    notes = [note for note in fit.notes if not note.startswith("There are only")]
    if 0 < count < 30:
        notes.append(f"There are only {count} clusters, so the robust standard errors are likely to be too small.")
    return replace(
        fit, robust=Robust(kind, name, count, bread @ meat @ bread), notes=tuple(notes), memo=fit.lasting_memo
    )


def repeated(before: Fit, after: Fit) -> Fit:
    """The new fit, with the robust standard errors that the old one had."""
    if before.robust is None:
        return after
    if before.robust.cluster == _GIVEN_CLUSTERS:
        raise DevianceError("The clusters were an array, so they cannot be carried over. Make them a column.")
    return robust(after, before.robust.kind, before.robust.cluster)


def _meat(fit: Fit, power: float) -> Array:
    def part_sums(part: Scored) -> Sums:
        scores, weights = scores_and_weights(part)
        if fit.family.leading:
            return part.block.cross((scores[:, None] * scores).reshape(-1, scores.shape[1]))
        squares = scores[0] ** 2
        if power:
            left = 1 - weights[0, 0] * part.block.quadratic(fit.estimates.covariance)
            if left.min() < 1e-10:
                place = fit.training_table.row_name(int(part.rows.positions[left.argmin()]))
                raise DevianceError(f"HC2 and HC3 are undefined, because {place} has leverage 1. Use HC0 or HC1.")
            squares /= left ** (2 * power)
        return part.block.cross(squares)

    parts = scored_training(fit, dense_width(fit))
    crosses = parts.first().block.places.assemble(parts.reduce(part_sums))
    count = fit.family.leading or (1,)
    return crosses.reshape(*count, *count, *crosses.shape[-2:]).transpose(0, 2, 1, 3).reshape(fit.rank, fit.rank)
