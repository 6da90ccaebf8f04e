"""The statistics behind `check`: tests on a fit's residuals, each with the size of what it found."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
lazy from scipy.stats import shapiro

from deviance.data.columns import Array, Numbers
from deviance.fitting.fit import Fit
from deviance.fitting.residuals import residuals_of
from deviance.fitting.scored import Scored, gathered
from deviance.fitting.training import left_by_design, outcome_of, scored_training, scores_and_weights, training_parts
from deviance.inference.influence import dense_width
from deviance.solve.multinomial import Multinomial

_SMALL = 5_000  # rows, up to which Shapiro-Wilk is calibrated and Durbin-Watson's exact moments matter


@dataclass(frozen=True)
class Finding:
    statistic: float
    p: float
    effect: float
    subject: str = ""


class Residuals:
    def __init__(self, fit: Fit) -> None:
        self.fit, self.parts = fit, training_parts(fit)
        self.scored = scored_training(fit, parts=self.parts)

    @cached_property
    def pearson(self) -> tuple[Array, Array]:
        return gathered(self.scored, lambda part: residuals_of(part, "pearson"))

    @cached_property
    def class_totals(self) -> Array:
        totals = self.parts.reduce(lambda part: self.fit.family.totals(part[1]))
        return np.asarray(totals if self.fit.family.leading else [totals, self.fit.estimates.weight - totals])

    @cached_property
    def is_grouped(self) -> bool:
        """Whether rows are counts of several trials."""
        estimates = self.fit.estimates
        return self.fit.response.kind in ("counts", "proportions") and estimates.weight >= 2 * estimates.n

    @cached_property
    def _counts(self) -> tuple[Array, Array, Array]:
        """By row: the weight, and by class the observed share and the fitted probability."""

        def by_class(part: Scored) -> Array:
            outcome, mean, family = outcome_of(part), part.mean, self.fit.family
            y = outcome.values
            pairs = [family.shares(y), mean] if isinstance(family, Multinomial) else [1 - y, y, 1 - mean, mean]
            return np.vstack([outcome.weighted(np.ones(len(part.block))), *pairs])

        values = gathered(self.scored, by_class)[1]
        return values[0], *np.split(values[1:], 2)  # type: ignore[return-value]

    def curvature(self) -> Finding | None:
        """The strongest score test for the square of a numeric term or of the linear predictor, after Bonferroni."""
        fit, layout = self.fit, self.fit.blueprint.layout
        parts = scored_training(fit, 3 * dense_width(fit), pack=False, parts=self.parts)
        first = parts.first()
        plain = [
            term[0].variable
            for term in layout.terms
            if len(term) == 1 and term[0].coding == "numbers" and len(term[0].suffixes) == 1
        ]
        names = [fit.blueprint.terms.variables[at].text for at in plain]
        names += ["the fitted values"] * len(np.atleast_2d(first.finite))

        def bases(part: Scored) -> Array:
            columns = [part.rows.variables[at] for at in plain]
            eta = np.atleast_2d(part.finite) - (0 if part.rows.offset is None else part.rows.offset)
            return np.vstack([*(column.floats() for column in columns if isinstance(column, Numbers)), eta])

        centres = np.median(bases(first), axis=1, keepdims=True) * layout.intercept

        def sums(part: Scored) -> tuple[Array, Array, Array]:
            squares, (scores, weights) = (bases(part) - centres) ** 2, scores_and_weights(part)
            across = [[part.block.transposed_times(squares * weight) for weight in row] for row in weights]
            return scores @ squares.T, np.einsum("kkn->kn", weights) @ (squares**2).T, np.array(across)

        scores, totals, across = parts.reduce(sums)
        across = across.transpose(0, 2, 1, 3).reshape(*scores.shape, -1)
        covariance = fit.estimates.covariance
        variances = totals - np.einsum("kmj,kmj->km", across @ covariance, across)
        if fit.is_penalised:  # whose own scores are not 0
            own = parts.reduce(lambda part: part.block.transposed_times(scores_and_weights(part)[0]).ravel())
            scores = scores - across @ covariance @ own
        testable = variances > 1e-8 * totals  # not where the model has that square already
        if not testable.any():
            return None
        gains = np.where(testable, scores**2 / variances, 0)
        gain, df = float(gains.max()), fit.df_residual
        chisq, p = gain, special.chdtrc(1, gain)
        if fit.family.estimates_dispersion:
            chisq = gain * (df - 1) / max(fit.estimates.pearson - gain, 1e-12 * gain)
            p = special.fdtrc(1, df - 1, chisq)
        subject = names[int((gains.max(axis=0) >= gain * (1 - 1e-6)).argmax())]  # rounding must not settle a tie
        return Finding(chisq, min(float(p) * int(testable.sum()), 1), gain / fit.estimates.deviance, subject)

    def breusch_pagan(self) -> Finding | None:
        """Koenker's studentised form, as `lmtest::bptest`."""
        (positions, residuals), df = self.pearson, self.fit.rank - self.fit.blueprint.layout.intercept
        squares = residuals**2 - np.mean(residuals**2)
        if df < 1 or not squares.any():
            return None
        share = max(1 - left_by_design(self.fit, positions, squares) / squares.dot(squares), 0)
        return Finding(len(squares) * share, float(special.chdtrc(df, len(squares) * share)), share)

    def normality(self) -> Finding | None:
        residuals = self.pearson[1]
        if len(residuals) < 3 or not residuals.std():
            return None
        z = (residuals - residuals.mean()) / residuals.std()
        squares = z * z
        skewness, kurtosis = float(squares.dot(z)) / len(z), float(squares.dot(squares)) / len(z) - 3
        effect = max(skewness, kurtosis / 2, key=abs)
        if len(z) > _SMALL:
            chisq = len(z) * (skewness**2 / 6 + kurtosis**2 / 24)
            return Finding(chisq, math.exp(-chisq / 2), effect, "Jarque-Bera")
        return Finding(*map(float, shapiro(z)), effect, "Shapiro-Wilk")  # type: ignore[call-arg, arg-type]

    def durbin_watson(self) -> Finding:
        """Two-sided, in the order of the rows, by a normal approximation."""
        residuals = self.pearson[1]
        n, df = len(residuals), self.fit.df_residual
        statistic = float(np.square(np.diff(residuals)).sum() / residuals.dot(residuals))
        mean, variance = 2.0, 4 / n
        if n <= _SMALL:
            root = np.linalg.cholesky(self.fit.estimates.covariance).T
            design = gathered(
                self.scored, lambda part: part.block.times(root) * scores_and_weights(part)[1][0, 0] ** 0.5
            )[1]
            steps = np.diff(design)
            first = 2 * (n - 1) - np.square(steps).sum()
            bends = np.diff(steps, prepend=0, append=0)
            second = 2 * (3 * n - 4) - 2 * np.square(bends).sum() + np.square(steps @ steps.T).sum()
            mean, variance = first / df, 2 * (second - first**2 / df) / (df * (df + 2))
        return Finding(
            statistic, float(2 * special.ndtr(-abs(statistic - mean) / np.sqrt(variance))), (mean - statistic) / 2
        )

    def dispersion(self) -> Finding:
        """Pearson's chi-square, against a chi-square widened for the variance that small counts add."""
        fit, df = self.fit, self.fit.df_residual
        statistic = float(np.square(self.pearson[1]).sum())
        if fit.family_name == "poisson":
            extra = 1 / gathered(self.scored, lambda part: outcome_of(part).weighted(part.mean))[1]
        else:
            trials, _, chances = self._counts
            extra = ((1 / chances).sum(axis=0) - len(chances) ** 2 - 2 * len(chances) + 2) / trials
        widening = max(1 + extra[np.isfinite(extra)].sum() / (2 * (df + fit.rank)), 1)
        return Finding(statistic, float(special.chdtrc(df / widening, statistic / widening)), statistic / df)

    def deviance_fit(self) -> Finding | None:
        """None where the expected counts are too small for the deviance to be a chi-square."""
        trials, _, chances = self._counts
        if np.median(trials) < 5 or np.median(trials * chances.min(axis=0)) < 1:
            return None
        deviance, df = self.fit.estimates.deviance, self.fit.df_residual
        # Williams' correction for the deviance's excess over a chi-square in small groups.
        excess = np.minimum(((1 / chances).sum(axis=0) - 1) / (6 * trials * (len(chances) - 1)), 0.2).mean()
        return Finding(deviance, float(special.chdtrc(df, deviance / (1 + excess))), deviance / df)

    def hosmer_lemeshow(self) -> Finding | None:
        """In tenths by fitted probability; for several classes, by that of the reference (Fagerland et al., 2008)."""
        weights, shares, chances = self._counts
        risk = chances[1:].sum(axis=0)
        breaks = np.unique(np.quantile(risk, np.linspace(0, 1, 11)))
        groups = np.searchsorted(breaks[1:-1], risk)
        observed, expected = (
            np.array([np.bincount(groups, row * weights) for row in each]) for each in (shares, chances)
        )
        if (count := int(np.count_nonzero(expected.sum(axis=0)))) < 3:
            return None
        statistic = float(np.where(expected > 0, (observed - expected) ** 2 / expected, 0).sum())
        # Where a group expects almost none of a class, one row would swamp the chi-square.
        steadied = float(((observed - expected) ** 2 / np.maximum(expected, 1)).sum())
        error = np.abs(observed - expected).sum() / (2 * (expected.sum() - expected.sum(axis=1).max()))
        return Finding(statistic, float(special.chdtrc((count - 2) * (len(chances) - 1), steadied)), float(error))
