"""The middle of a clustered sandwich. Factors stay sparse, however many levels and clusters there are."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.sparse import csr_array, hstack, vstack

from deviance.data.columns import Array, Factor, as_factor
from deviance.data.source import not_in_memory
from deviance.data.table import Table
from deviance.design.block import Block
from deviance.fitting.fit import Fit
from deviance.fitting.scored import Scored
from deviance.fitting.streamed import counting_fits
from deviance.fitting.training import scored_training, scores_and_weights
from deviance.inference.influence import dense_width
from deviance.runtime.errors import DevianceError

_BATCH_NUMBERS = 250_000  # so few that a batch meets only some levels of a large factor


@dataclass(frozen=True)
class _Sums:
    """Of the scores in each cluster. A coefficient's place is as in `Places`, for each linear predictor in turn."""

    clusters: Array
    places: Array  # of the rows of `dense`
    dense: Array  # a column for each cluster
    coded: Any  # a sparse row for each cluster with a column for every place, or None without coded factors


def clustered_meat(fit: Fit, table: Table, cluster: str, power: float) -> tuple[int, Array]:
    """How many clusters there are, and the cross-product of their scores. `power` is as in `robust`."""
    table.require(cluster)
    if not table.is_streamed:
        sums = _of_table(fit, as_factor(table.column(cluster)), power)
    elif power:
        raise not_in_memory("Clustered HC2 or HC3")
    else:
        sums = counting_fits(fit).reduce(lambda own: _labelled(own, cluster), lambda *both: _merged(list(both)))
    if (count := len(sums.clusters)) < 2:
        raise DevianceError("There is only one cluster. Robust standard errors need several.")
    width = len(fit.estimates.basis.kept)
    size = fit.rank // width * (width + 1)
    meat = np.zeros((size, size))
    if sums.coded is not None:
        meat += (sums.coded.T @ sums.coded).toarray()
        across = sums.coded.T @ sums.dense.T
        meat[:, sums.places] += across
        meat[sums.places] += across.T
    meat[np.ix_(sums.places, sums.places)] += sums.dense @ sums.dense.T
    real = np.arange(size) % (width + 1) < width
    return count, meat[np.ix_(real, real)] * (1 if power else count / (count - 1))


def _labelled(fit: Fit, cluster: str) -> _Sums:
    """By label, since codes differ between the parts of a stream."""
    factor = as_factor(fit.raw_table.column(cluster))
    sums = _of_table(fit, factor, 0)
    return _Sums(np.array(factor.levels, object)[sums.clusters], sums.places, sums.dense, sums.coded)


def _of_table(fit: Fit, clusters: Factor, power: float) -> _Sums:
    corrected = _corrected_scores(fit, clusters.codes, power) if power else None

    def of_part(part: Scored) -> list[_Sums]:
        rows = part.rows.numbers
        if (codes := clusters.codes[rows]).min() < 0:
            place = fit.training_table.row_name(int(rows[codes.argmin()]))
            raise DevianceError(f"The cluster is a gap in {place}. Fill it in.")
        return [_of_block(part.block, scores_and_weights(part)[0] if corrected is None else corrected[:, rows], codes)]

    return _merged(scored_training(fit).reduce(of_part))


def _of_block(block: Block, scores: Array, codes: Array) -> _Sums:
    groups, clusters = pd.factorize(codes)
    places = np.add.outer(np.arange(len(scores)) * (block.places.width + 1), block.places.dense).ravel()
    dense = np.array([np.bincount(groups, score * column) for score in scores for column in block.dense])
    coded = None
    if block.slots:
        coded = hstack([_sparse(list(_coded_entries(block)), score, groups, block) for score in scores], "csr")
    return _Sums(clusters, places, dense.reshape(len(places), len(clusters)), coded)


def _merged(pieces: list[_Sums]) -> _Sums:
    if len(pieces) == 1:
        return pieces[0]
    groups, clusters = pd.factorize(np.concatenate([piece.clusters for piece in pieces]))
    places, coded = pieces[0].places, None
    dense = [np.bincount(groups, np.concatenate(rows)) for rows in zip(*(p.dense for p in pieces), strict=True)]
    if pieces[0].coded is not None:
        members = csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
        coded = members @ vstack([piece.coded for piece in pieces])
    return _Sums(clusters, places, np.reshape(dense, (len(places), len(clusters))), coded)


def _coded_entries(block: Block) -> Iterator[tuple[Array, Any]]:
    """For each slot, the place and the value in each row."""
    for slot, levels in zip(block.slots, block.places.coded, strict=True):
        yield levels[slot.codes], 1.0 if slot.values is None else slot.values


def _sparse(entries: list[tuple[Array, Any]], scales: Array, groups: Array, block: Block) -> Any:
    """The block's entries, scaled by row and summed within groups."""
    values = np.concatenate([scales * values for _, values in entries])
    where = np.tile(groups, len(entries)), np.concatenate([places for places, _ in entries])
    return csr_array((values, where), (groups.max() + 1, block.places.width + 1))


def _corrected_scores(fit: Fit, codes: Array, power: float) -> Array:
    """For each row of the table, its score after Bell and McCaffrey's correction within its cluster."""

    def weighted(part: Scored) -> list[tuple[Any, ...]]:
        block, (scores, weights) = part.block, scores_and_weights(part)
        roots = np.sqrt(weights[0, 0])
        dense = [(np.full(len(block), at), values) for at, values in zip(block.places.dense, block.dense, strict=True)]
        design = _sparse([*dense, *_coded_entries(block)], roots, np.arange(len(block)), block)
        return [(design[:, :-1], part.rows.numbers, roots, np.where(roots > 0, scores[0] / roots, 0))]

    designs, *by_row = zip(*scored_training(fit, 4 * dense_width(fit)).reduce(weighted), strict=True)
    design, (positions, roots, residuals) = vstack(designs, "csr"), map(np.concatenate, by_row)
    for members in _batches(codes[positions], fit.rank):
        own = design[members.ravel()]
        used = np.flatnonzero(np.bincount(own.indices))
        rows = own[:, used].toarray().reshape(*members.shape, -1)
        covariance = fit.estimates.covariance[np.ix_(used, used)]
        residuals[members] = _corrected(rows, residuals[members], covariance, power)
    scores = np.zeros((1, len(codes)))
    scores[0, positions] = roots * residuals
    return scores


def _batches(codes: Array, width: int) -> Iterator[Array]:
    """Matrices of rows, in which each line is a cluster, so that clusters of one size are worked on together."""
    order = np.argsort(codes, kind="stable")
    _, starts, sizes = np.unique(codes[order], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        alike, step = starts[sizes == size], max(_BATCH_NUMBERS // (size * width), 1)
        for first in range(0, len(alike), step):
            yield order[alike[first : first + step, None] + np.arange(size)]


def _corrected(design: Array, residuals: Array, covariance: Array, power: float) -> Array:
    """(I - H)^-power times each cluster's residuals, without its rows-by-rows hat matrix H."""
    span, triangle = np.linalg.qr(design)
    leverages, directions = np.linalg.eigh(np.tensordot(triangle, covariance, 1) @ triangle.transpose(0, 2, 1))
    # A direction that one cluster alone determines has no residual, so it adds nothing.
    scales = np.where(leverages < 1 - 1e-10, (1 - leverages) ** -power, 0)
    along = scales * (residuals[:, None] @ span @ directions)[:, 0]
    return (span @ (directions @ along[..., None]))[..., 0]  # what lies outside the span adds nothing to the score
