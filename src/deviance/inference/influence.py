"""How much each row, and each term, bears on a fit: influence, variance inflation, and the Hauck-Donner effect."""

import math
from collections import defaultdict

import numpy as np
import pandas as pd

from deviance.data.columns import Array
from deviance.design.builder import builder_for
from deviance.fitting.fit import Fit
from deviance.fitting.likelihood import check_gatherable, positions_of
from deviance.fitting.residuals import residuals_of
from deviance.fitting.scored import Scored
from deviance.fitting.streamed import counting_fits
from deviance.fitting.training import problem_of, scored_training, scores_and_weights, training_parts
from deviance.formula.nodes import names_in
from deviance.runtime.errors import DevianceError, check_flag, listing
from deviance.runtime.threads import Computing
from deviance.solve.multinomial import predictor_covariances

_MEASURES = ("leverage", "standardised", "studentised", "cooks_distance", "dffits", "covratio")
_CLASS_MEASURES = ("leverage", "cooks_distance")
_MAX_CELLS = 500_000_000


def dense_width(fit: Fit) -> int:
    """How many numbers a row needs for its leverage: a factor of many levels counts once, not once a level."""
    places = builder_for(fit.blueprint.layout, fit.estimates.n).places
    return (len(places.dense) + len(places.coded)) * math.prod(fit.family.leading)


def influence(fit: Fit, dfbetas: bool = True) -> pd.DataFrame:
    """R's measures, a row for each row that counts. Each block writes straight into the result."""
    check_flag("dfbetas", dfbetas)
    if not fit.rank:
        raise DevianceError("The model has no coefficients for a row to influence.")
    measures = _CLASS_MEASURES if fit.family.leading else _MEASURES
    names = [*measures, *(f"dfbetas:{name}" for name in fit.names if dfbetas)]
    if len(names) * min(fit.estimates.n, fit.training_table.size) > _MAX_CELLS:
        raise DevianceError(f"DFBETAS would take more than {_MAX_CELLS:,} cells. Pass dfbetas=False.")
    with Computing():
        parts = training_parts(fit)
        if parts.is_streamed:  # where a worker's block could not write into the result
            check_gatherable(parts.view(lambda part: part[0]))
            return pd.concat(counting_fits(fit).reduce(lambda own: [influence(own, dfbetas)]))
        positions = positions_of(parts)
        values = np.empty((len(names), len(positions)))
        to_user = _standardised_moves(fit) if dfbetas else np.zeros(0)

        def write(part: Scored) -> None:
            start = int(np.searchsorted(positions, part.rows.positions[0]))
            out = values[:, start : start + len(part.block)]
            out[: len(measures)], pulls = (_of_classes if fit.family.leading else _of_rows)(part)
            for k, pull in enumerate(pulls if dfbetas else ()):
                moved = part.block.times(to_user.reshape(len(to_user), len(pulls), -1)[:, k])
                if k == 0:
                    np.multiply(moved, pull, out[len(measures) :])
                else:
                    out[len(measures) :] += moved * pull

        working = fit.rank if dfbetas else dense_width(fit)
        scored_training(fit, working * len(fit.response.classes or "1"), parts=parts).reduce(write)
    return pd.DataFrame(values.T, fit.training_table.index_at(positions), names, copy=False)


def _standardised_moves(fit: Fit) -> Array:
    """From a change in the score to the change in each coefficient, in its standard errors."""
    moves = fit.estimates.original(fit.estimates.covariance).T
    moves /= np.sqrt(np.einsum("jk,jk->j", moves, fit.functions))[:, None]
    moves[fit.aliased | fit.separated] = np.nan
    return moves


def _of_rows(part: Scored) -> tuple[list[Array], Array]:
    """The measures, and what multiplies a row's change in the coefficients. NaN where the leverage is 1."""
    fit, weights = part.fit, scores_and_weights(part)[1][0, 0]
    leverage = np.minimum(weights * part.block.quadratic(fit.estimates.covariance), 1)
    left = np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
    pearson = residuals_of(part, "pearson")
    residual = pearson if fit.family.is_least_squares else residuals_of(part, "deviance")
    deleted = np.sqrt(np.maximum(fit.estimates.deviance - residual**2 / left, 0) / (fit.df_residual - 1 or np.nan))
    studentised = np.copysign(np.sqrt(residual**2 + leverage * pearson**2 / left), residual)
    outward = residual / (deleted * np.sqrt(left))
    measures = [
        leverage,
        residual / np.sqrt(fit.dispersion * left),
        studentised / deleted if fit.family.estimates_dispersion else studentised,
        (pearson / left) ** 2 * leverage / (fit.dispersion * fit.rank),
        outward * np.sqrt(leverage / left),
        1 / (left * ((fit.df_residual - 1 + outward**2) / fit.df_residual) ** fit.rank),
    ]
    return measures, (outward * np.sqrt(weights / left))[None]


def _of_classes(part: Scored) -> tuple[list[Array], Array]:
    """One Newton step after deleting the row, as in Lesaffre and Albert (1989)."""
    scores, weights = scores_and_weights(part)
    covariances = predictor_covariances(part.block, part.fit.estimates.covariance)
    hat = np.einsum("kln,lmn->nkm", weights, covariances)
    left = np.eye(len(scores)) - hat
    alone = np.linalg.det(left) < 1e-10
    left[alone] = np.eye(len(scores))
    pulls = np.where(alone, np.nan, np.linalg.solve(left, scores.T[..., None])[..., 0].T)
    return [np.einsum("nkk->n", hat), np.einsum("kn,kln,ln->n", pulls, covariances, pulls) / part.fit.rank], pulls


def vif(fit: Fit, essential: bool = False) -> pd.Series:
    """Fox and Monette's generalised variance inflation, from the correlations of the estimates.

    With `essential`, a power or interaction is first freed of the earlier terms made of its own columns. That
    overlap depends only on where their 0 lies, and harms no test of the highest term and no prediction.
    """
    layout, basis = fit.blueprint.layout, fit.estimates.basis
    if len(basis.aliases):
        aliased = listing(fit.aliased_columns)
        raise DevianceError(f"The variance inflation is infinite, because {aliased} is aliased. Drop it first.")
    with Computing():
        covariance = fit.estimates.covariance
        if fit.family.leading or fit.estimates.divergence is not None:  # no single weighting, so the design's own
            covariance = (problem := problem_of(fit)).factorised(problem.gram()).inverse
        first = int(layout.intercept)
        # With a square root of the covariance, nearly collinear terms keep their digits.
        root = basis.original(np.linalg.cholesky(covariance).T)[:, first:]
        root = _triangle(root / np.linalg.norm(root, axis=0))
        design = np.linalg.inv(root).T  # whose columns lie at the same angles as the real ones
        spans = [np.array(span) - first for span in layout.spans]
        for term, lower in _lower_terms(fit).items() if essential else ():
            own, others = spans[term], np.concatenate([spans[at] for at in lower])
            shares = np.linalg.lstsq(design[:, others], design[:, own], rcond=None)[0]
            design[:, own] -= design[:, others] @ shares
            root[:, others] += root[:, own] @ shares.T
        logs = [_log_volume(root[:, span]) + _log_volume(design[:, span]) for span in spans]
        return pd.Series(np.exp(2 * np.array(logs)), list(fit.blueprint.terms.labels), float, "vif")


def _lower_terms(fit: Fit) -> dict[int, list[int]]:
    """For each term that has any, the earlier ones that use only its columns."""
    uses = [{name for node in term for name in names_in(node)} for term in fit.blueprint.terms.terms]
    earlier: dict[str, list[int]] = defaultdict(list)
    found = {}
    for term, names in enumerate(uses):
        if lower := sorted(at for name in names for at in earlier[name] if uses[at] <= names):
            found[term] = lower
        earlier[min(names)].append(term)
    return found


def _triangle(matrix: Array) -> Array:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _log_volume(columns: Array) -> float:
    """A logarithm, since the volume of a thousand columns is beyond floating point."""
    sides = np.linalg.norm(columns) if columns.shape[1] == 1 else _triangle(columns).diagonal()
    return float(np.log(np.abs(sides)).sum())
