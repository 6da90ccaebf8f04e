"""Models fitted by least squares or maximum likelihood."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import Any, Self

import pandas as pd

from deviance.fitting.fit import Fit
from deviance.fitting.streamed import by_new_row, by_training_row
from deviance.inference import anova as tables
from deviance.inference import checks, influence, intervals, margins, profile, ratios, robust, tests, wald
from deviance.models.linear import LinearModel
from deviance.report.summary import Summary, summarise
from deviance.runtime.errors import DevianceError, check_level
from deviance.selection.trace import Trace, trace


class LikelihoodModel(LinearModel):
    """What `lm`, `glm`, `multinom` and `firth` return."""

    @property
    def coef(self) -> pd.Series:
        """The estimates: NaN where aliased; under separation infinite, or NaN if even the sign is open."""
        return pd.Series(self._fit.coefficients, self._fit.index, name="estimate")

    @property
    def se(self) -> pd.Series:
        """The standard errors."""
        return pd.Series(wald.standard_errors(self._fit), self._fit.index, name="se", copy=False)

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance matrix of the estimates."""
        return pd.DataFrame(self._fit.covariance, self._fit.index, self._fit.index)

    @property
    def separated(self) -> list[str]:
        """The coefficients that have no finite estimate."""
        return list(compress(self._fit.names, self._fit.separated))

    @property
    def df_residual(self) -> int:
        """The rows that count, less the coefficients that were estimated."""
        return self._fit.df_residual

    @property
    def dispersion(self) -> float:
        """Estimated from the Pearson residuals, or 1 where the family fixes it."""
        return self._fit.dispersion

    @property
    def loglik(self) -> float:
        """The log-likelihood, as R's `logLik`; for `firth`, with its penalty. A quasi family has none."""
        return self._fit.criterion("loglik")

    @property
    def aic(self) -> float:
        """Akaike's information criterion, as R's `AIC`."""
        return self._fit.criterion("aic")

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, as R's `BIC`."""
        return self._fit.criterion("bic")

    @property
    def sigma(self) -> float:
        """The residual standard error of a linear model."""
        return wald.linear_statistics(self._fit)["sigma"]

    @property
    def r_squared(self) -> float:
        """Of a linear model."""
        return wald.linear_statistics(self._fit)["r_squared"]

    @property
    def adj_r_squared(self) -> float:
        """Of a linear model."""
        return wald.linear_statistics(self._fit)["adj_r_squared"]

    @property
    def mcfadden_r_squared(self) -> float:
        """One less the log-likelihood over the null model's, for a binomial, multinomial or Poisson fit."""
        return wald.pseudo_r_squared(self._fit)["mcfadden_r_squared"]

    @property
    def nagelkerke_r_squared(self) -> float:
        """Cox and Snell's R-squared over its greatest possible value, for a binomial, multinomial or Poisson fit."""
        return wald.pseudo_r_squared(self._fit)["nagelkerke_r_squared"]

    @cached_property
    def trace(self) -> Trace:
        """Of a model from `step`: every candidate at every step."""
        return trace(self._fit)

    def summary(self) -> Summary:
        """R's summary, then the notes. Printing the model shows the same."""
        return summarise(self._fit)

    def table(self) -> pd.DataFrame:
        """A row for each coefficient: `estimate`, `se`, `statistic` and `p`.

        The statistic is t or z, or for `firth` the penalised likelihood-ratio chi-square.
        """
        return profile.coefficient_table(self._fit)

    def confint(self, level: float = 0.95, method: str | None = None) -> pd.DataFrame:
        """Confidence intervals: `lower` and `upper`.

        `method` is "profile", or "wald", which is the default for `lm` and with robust standard errors.
        """
        return profile.intervals(self._fit, level, method)

    def odds_ratios(
        self, per: Mapping[str, float] | None = None, level: float = 0.95, method: str | None = None
    ) -> pd.DataFrame:
        """`odds_ratio`, `lower` and `upper` under a logit link. `per={"age": 10}` gives it for ten units."""
        return ratios.ratios(self._fit, "logit", per, lambda: self.confint(level, method))

    def ratios(
        self, per: Mapping[str, float] | None = None, level: float = 0.95, method: str | None = None
    ) -> pd.DataFrame:
        """Rate or risk ratios under a log link, as `odds_ratios` gives them under the logit."""
        return ratios.ratios(self._fit, "log", per, lambda: self.confint(level, method))

    def predict(
        self,
        data: Any,
        type: str = "response",
        *,
        unseen: str = "error",
        interval: str | None = None,
        level: float = 0.95,
        weights: Any = None,
    ) -> pd.Series | pd.DataFrame:
        """A prediction for every row, missing where a column has a gap.

        `type` is "response", "link" or "class". A level not seen in training is an error, unless
        `unseen="missing"`. `interval="confidence"` gives `fit`, `se`, `lower` and `upper` for the mean.
        `"prediction"` widens the limits to cover a new value of a linear model, given its `weights` if it had any.
        """
        check_level(level)
        if weights is not None and interval != "prediction":
            raise DevianceError('weights= only widens a prediction interval. Pass interval="prediction" with it.')
        if interval is None:
            return super().predict(data, type, unseen=unseen)
        return by_new_row(
            self._fit,
            data,
            self._typed,
            lambda fit, table: intervals.predict_intervals(fit, table, type, unseen, interval, level, weights),
            weights,
        )

    def test(self, terms: str | Sequence[str], method: str = "wald") -> tests.Test:
        """Whether these terms add anything: by "wald", likelihood ratio ("lr"), or an "f" test of the deviance."""
        return tests.test(self._fit, terms, method)

    def robust(self, kind: str | None = None, cluster: Any = None) -> Self:
        """The same model with sandwich standard errors, "HC0" to "HC3". `cluster` is a column name or an array."""
        return type(self)(robust.robust(self._fit, kind, cluster))

    def vif(self) -> pd.Series:
        """The generalised variance inflation factor of each term, as `car::vif`."""
        return influence.vif(self._fit)

    def influence(self, dfbetas: bool = True) -> pd.DataFrame:
        """For each row: its leverage, scaled residuals, Cook's distance, DFFITS and `dfbetas:NAME`."""
        return by_training_row(self._fit, partial(influence.influence, dfbetas=dfbetas), weightless=False)

    def check(self) -> checks.Checks:
        """A verdict on each assumption of the model, with its statistic and the next step."""
        return checks.check(self._fit)

    def margins(self, columns: str | Sequence[str] | None = None, level: float = 0.95) -> pd.DataFrame:
        """Average marginal effects on the mean: a slope for each number, and a difference for each level."""
        return margins.margins(self._fit, columns, level)

    def _after(self, fit: Fit) -> Self:
        return type(self)(robust.repeated(self._fit, fit))


def anova(*models: LikelihoodModel, test: str | None = None) -> pd.DataFrame:
    """Of one model, each term added in turn; of several nested models, each against the one before.

    `test` is "f" where the dispersion is estimated and "lr" otherwise, unless given.
    """
    return tables.anova(fits_of(models), test)


def drop1(model: LikelihoodModel, test: str | None = None) -> pd.DataFrame:
    """The effect of dropping each term that no other contains. `test` is as in `anova`."""
    return tables.drop1(fits_of([model])[0], test)


def fits_of(models: Sequence[LikelihoodModel]) -> list[Fit]:
    if not models or not all(isinstance(model, LikelihoodModel) for model in models):
        raise DevianceError("Pass models from lm, glm, multinom or firth, each as its own argument.")
    return [model._fit for model in models]
