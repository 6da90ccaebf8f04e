"""Models fitted by least squares or maximum likelihood."""

from collections.abc import Mapping
from itertools import compress

import pandas as pd

from deviance.fitting import residuals
from deviance.inference import ratios, wald
from deviance.models.model import Model
from deviance.runtime.errors import check_choice


class LikelihoodModel(Model):
    """What `lm`, `glm` and `multinom` return."""

    @property
    def family(self) -> str:
        return self._fit.family_name

    @property
    def link(self) -> str:
        return self._fit.link_name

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
    def deviance(self) -> float:
        """For `lm`, the residual sum of squares."""
        return self._fit.estimates.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and any offset."""
        return self._fit.estimates.null_deviance

    @property
    def df_residual(self) -> int:
        return self._fit.df_residual

    @property
    def dispersion(self) -> float:
        """Estimated from the Pearson residuals, or 1 where the family fixes it."""
        return self._fit.dispersion

    @property
    def loglik(self) -> float:
        return self._fit.criterion("loglik")

    @property
    def aic(self) -> float:
        return self._fit.criterion("aic")

    @property
    def bic(self) -> float:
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
    def fitted(self) -> pd.Series | pd.DataFrame:
        """The fitted means of the training rows without gaps."""
        return residuals.fitted(self._fit)

    def residuals(self, type: str | None = None) -> pd.Series | pd.DataFrame:
        """ "deviance" (the default for `glm`), "response" (for the others), "pearson" or "working"."""
        return residuals.residuals(self._fit, type)

    def table(self) -> pd.DataFrame:
        """A row for each coefficient: `estimate`, `se`, `statistic` and `p`."""
        return wald.coefficient_table(self._fit)

    def confint(self, level: float = 0.95, method: str = "wald") -> pd.DataFrame:
        """Confidence intervals: `lower` and `upper`."""
        check_choice("method", method, ("wald",))
        return wald.intervals(self._fit, level)

    def odds_ratios(
        self, per: Mapping[str, float] | None = None, level: float = 0.95, method: str = "wald"
    ) -> pd.DataFrame:
        """`odds_ratio`, `lower` and `upper` under a logit link. `per={"age": 10}` gives it for ten units."""
        return ratios.ratios(self._fit, "logit", per, lambda: self.confint(level, method))

    def ratios(self, per: Mapping[str, float] | None = None, level: float = 0.95, method: str = "wald") -> pd.DataFrame:
        """Rate or risk ratios under a log link, as `odds_ratios` gives them under the logit."""
        return ratios.ratios(self._fit, "log", per, lambda: self.confint(level, method))
