"""Applied regression and classification from R formulas, with R's numbers."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `deviance --help` does not wait for pandas.
_HOMES = {
    "DevianceError": "runtime.errors",
    "DevianceWarning": "runtime.errors",
    "set_threads": "runtime.threads",
    "dataset": "data.datasets",
    "read": "data.read",
    "scan": "data.scan",
    "model_matrix": "models.fitters",
    "lm": "models.fitters",
    "glm": "models.fitters",
    "multinom": "models.fitters",
    "firth": "models.fitters",
    "elastic_net": "models.penalised",
    "lasso": "models.penalised",
    "ridge": "models.penalised",
    "step": "models.selection",
    "best_subsets": "models.selection",
    "anova": "models.likelihood",
    "drop1": "models.likelihood",
    "RSeed": "runtime.seeds",
    "describe": "explore.describe",
    "gaps": "explore.gaps",
    "pca": "explore.pca",
    "near_zero_variance": "explore.variance",
    "find_correlated": "explore.correlation",
    "rank_features": "explore.ranking",
    "confusion": "metrics.confusion",
    "roc": "metrics.roc",
    "calibration": "metrics.calibration",
    "rmse": "metrics.numeric",
    "mae": "metrics.numeric",
    "r_squared": "metrics.numeric",
    "tree": "models.trees",
    "forest": "models.trees",
    "network": "models.network",
    "load": "models.loading",
    "Impute": "prepare.impute",
    "Scale": "prepare.scale",
    "PoolRare": "prepare.pool",
    "KeepBest": "prepare.best",
    "DropNearZeroVariance": "prepare.filters",
    "DropCorrelated": "prepare.filters",
    "PrincipalComponents": "prepare.components",
    "split": "validation.resampling",
    "kfold": "validation.resampling",
    "holdout": "validation.resampling",
    "bootstrap": "validation.resampling",
    "rolling": "validation.resampling",
    "splits": "validation.resampling",
    "validate": "models.validation",
    "compare": "models.validation",
    "tune": "models.validation",
    "plot_features": "explore.features",
    "regression_table": "models.publishing",
    "odds": "inference.odds",
    "odds_ratio": "inference.odds",
    "logit": "inference.odds",
    "inverse_logit": "inference.odds",
}
FITTERS = ("lm", "glm", "multinom", "firth", "lasso", "ridge", "elastic_net", "tree", "forest", "network")
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'deviance' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"deviance.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
