"""Sandwich standard errors, as R's `vcovHC` and `vcovCL`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Factor, as_factor
from deviance.data.source import not_in_memory
from deviance.data.table import with_array
from deviance.design.block import Sums
from deviance.fitting.fit import Fit, Robust
from deviance.fitting.scored import Scored, gathered
from deviance.fitting.streamed import counting_fits
from deviance.fitting.training import scored_training, scores_and_weights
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
    with Computing():
        if cluster is None:
            count, meat = 0, _meat(fit, _POWERS[kind]) * (n / (n - fit.rank) if kind == "HC1" else 1)
        else:
            count, meat = _clustered_meat(fit, cluster, _POWERS[kind])
            meat *= (n - 1) / (n - fit.rank) if kind == "HC1" else 1
    name = cluster if isinstance(cluster, str | None) else _GIVEN_CLUSTERS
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

    parts = scored_training(fit, fit.rank)
    crosses = parts.first().block.places.assemble(parts.reduce(part_sums))
    count = fit.family.leading or (1,)
    return crosses.reshape(*count, *count, *crosses.shape[-2:]).transpose(0, 2, 1, 3).reshape(fit.rank, fit.rank)


def _clustered_meat(fit: Fit, cluster: Any, power: float) -> tuple[int, Array]:
    table = fit.raw_table
    if not isinstance(cluster, str):
        table, cluster = with_array(table, _GIVEN_CLUSTERS, cluster), _GIVEN_CLUSTERS
    table.require(cluster)
    if not table.is_streamed:
        sums = _cluster_scores(fit, as_factor(table.column(cluster)), power).to_numpy()
    elif power:
        raise not_in_memory("Clustered HC2 or HC3")
    else:
        scores = counting_fits(fit).view(lambda own: _cluster_scores(own, as_factor(own.raw_table.column(cluster)), 0))
        sums = scores.reduce(lambda each: each, lambda first, second: first.add(second, fill_value=0)).to_numpy()
    if (count := len(sums)) < 2:
        raise DevianceError("There is only one cluster. Robust standard errors need several.")
    return count, sums.T @ sums * (1 if power else count / (count - 1))


def _cluster_scores(fit: Fit, clusters: Factor, power: float) -> pd.DataFrame:
    """A row for each cluster that occurs, under its label."""
    from scipy.sparse import csr_array

    def row_scores(part: Scored) -> Array:
        (scores, weights), design = scores_and_weights(part), part.block.rows(np.arange(len(part.block))).T
        if power:
            roots = np.sqrt(weights[0, 0])
            return np.vstack([design * roots, np.where(roots > 0, scores / roots, 0)])
        return (scores[:, None] * design).reshape(fit.rank, -1)

    positions, values = gathered(scored_training(fit, 2 * fit.rank), row_scores)
    if (gaps := np.flatnonzero((codes := clusters.codes[positions]) < 0)).size:
        raise DevianceError(
            f"The cluster is a gap in {fit.training_table.row_name(int(positions[gaps[0]]))}. Fill it in."
        )
    distinct, groups = np.unique(codes, return_inverse=True)
    members = csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    if power:
        sums = [_corrected(fit, values[:, rows], power) for rows in np.split(members.indices, members.indptr[1:-1])]
    else:
        sums = members @ values.T
    return pd.DataFrame(sums, pd.Index(clusters.levels, tupleize_cols=False)[distinct])


def _corrected(fit: Fit, values: Array, power: float) -> Array:
    """A cluster's score after Bell and McCaffrey's correction, without its rows-by-rows hat matrix."""
    design, residuals = values[:-1], values[-1]
    span, triangle = np.linalg.qr(design.T)
    leverages, directions = np.linalg.eigh(triangle @ fit.estimates.covariance @ triangle.T)
    # A direction that this cluster alone determines has no residual, so it adds nothing.
    scales = np.where(leverages < 1 - 1e-10, (1 - leverages) ** -power, 0)
    return triangle.T @ (directions @ (scales * (residuals @ span @ directions)))
