"""How much each row, and each term, bears on a fit: influence, variance inflation, and the Hauck-Donner effect."""

import numpy as np
import pandas as pd

from deviance.data.columns import Array
from deviance.design.builder import builder_for
from deviance.fitting.fit import Fit
from deviance.fitting.likelihood import check_gatherable, positions_of
from deviance.fitting.residuals import residuals_of
from deviance.fitting.scored import Scored
from deviance.fitting.streamed import counting_fits
from deviance.fitting.training import outcome_of, problem_of, scored_training, scores_and_weights, training_parts
from deviance.runtime.errors import DevianceError, listing
from deviance.runtime.threads import Computing
from deviance.solve.multinomial import predictor_covariances, with_reference
from deviance.solve.newton import Curvature

_MEASURES = ("leverage", "standardised", "studentised", "cooks_distance", "dffits", "covratio")
_CLASS_MEASURES = ("leverage", "cooks_distance")
_MAX_CELLS = 500_000_000


def influence(fit: Fit, dfbetas: bool = True) -> pd.DataFrame:
    """R's measures, a row for each row that counts. Each block writes straight into the result."""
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
        to_user = fit.functions @ fit.estimates.covariance
        to_user /= np.sqrt(np.einsum("jk,jk->j", to_user, fit.functions))[:, None]
        to_user[fit.aliased | fit.separated] = np.nan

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

        scored_training(fit, fit.rank * len(fit.response.classes or "1"), parts=parts).reduce(write)
    return pd.DataFrame(values.T, fit.training_table.index_at(positions), names, copy=False)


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


def vif(fit: Fit) -> pd.Series:
    """Fox and Monette's generalised variance inflation, from the correlations of the estimates."""
    layout, basis = fit.blueprint.layout, fit.estimates.basis
    if len(basis.aliases):
        aliased = listing(fit.aliased_columns)
        raise DevianceError(f"The variance inflation is infinite, because {aliased} is aliased. Drop it first.")
    with Computing():
        covariance = fit.estimates.covariance
        if fit.family.leading or fit.estimates.divergence is not None:  # no single weighting, so the design's own
            covariance = Curvature(problem_of(fit).gram()).inverse
        first = int(layout.intercept)
        # With a square root of the covariance, nearly collinear terms keep their digits.
        root = basis.original(np.linalg.cholesky(covariance).T)[:, first:]
        root = _triangle(root / np.linalg.norm(root, axis=0))
        sides = root, np.linalg.inv(root).T
        values = [
            np.prod([_triangle(side[:, span.start - first : span.stop - first]).diagonal() for side in sides]) ** 2
            for span in layout.spans
        ]
    return pd.Series(values, list(fit.blueprint.terms.labels), float, "vif")


def _triangle(matrix: Array) -> Array:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def hauck_donner(fit: Fit) -> Array:
    """For each coefficient, whether its Wald statistic would shrink if it moved away from 0 (Yee, 2022)."""
    family, estimates = fit.family, fit.estimates
    builder = builder_for(fit.blueprint.layout, estimates.n)
    toward = (fit.functions @ estimates.covariance).reshape(len(fit.names), *estimates.coefficients.shape)

    def slopes(part: Scored) -> Array:
        """Of the information in each coefficient's own direction, against that coefficient."""
        design, outcome, eta = builder.build(part.rows), outcome_of(part), part.finite
        moves = part.block.times(toward.reshape(-1, toward.shape[-1]))
        if not family.leading:
            step = 1e-6 * (np.abs(eta) if family.link.has_units or family.reaches_bound else 1)
            up, down = (family.derivatives(outcome, eta + sign * step, "expected")[2] for sign in (1, -1))
            return design.matched_sums(np.square(moves, moves) * ((up - down) / (2 * step)))  # type: ignore[operator]
        chances, sums = np.exp(part.log_chances), []
        for k, own in enumerate(moves.reshape(len(eta), -1, len(eta), len(design))):
            scores = with_reference(own.transpose(1, 0, 2).reshape(len(eta), -1)).reshape(len(chances), -1, len(design))
            squares = (scores - np.einsum("cjn,cn->jn", scores, chances)) ** 2
            skew = squares[k + 1] - np.einsum("cjn,cn->jn", squares, chances)
            sums.append(design.matched_sums(skew * outcome.weighted(chances[k + 1])))
        return np.concatenate(sums)

    with Computing():
        total = scored_training(fit, 2 * len(fit.names) * len(fit.response.modelled or "1")).reduce(slopes)
        return fit.coefficients * total < -2 * fit.covariance.diagonal()
