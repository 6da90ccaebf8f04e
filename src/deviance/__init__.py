"""Applied regression and classification from R formulas, with R's numbers."""

# The public names. They load on first use, so that `--help` is quick.
lazy from .data.datasets import dataset as dataset
lazy from .data.read import read as read
lazy from .data.scan import scan as scan
lazy from .explore.correlation import find_correlated as find_correlated
lazy from .explore.describe import describe as describe
lazy from .explore.features import plot_features as plot_features
lazy from .explore.gaps import gaps as gaps
lazy from .explore.pca import pca as pca
lazy from .explore.ranking import rank_features as rank_features
lazy from .explore.variance import near_zero_variance as near_zero_variance
lazy from .inference.odds import inverse_logit as inverse_logit
lazy from .inference.odds import logit as logit
lazy from .inference.odds import odds as odds
lazy from .inference.odds import odds_ratio as odds_ratio
lazy from .metrics.calibration import calibration as calibration
lazy from .metrics.confusion import confusion as confusion
lazy from .metrics.numeric import mae as mae
lazy from .metrics.numeric import r_squared as r_squared
lazy from .metrics.numeric import rmse as rmse
lazy from .metrics.roc import roc as roc
lazy from .models.fitters import firth as firth
lazy from .models.fitters import glm as glm
lazy from .models.fitters import lm as lm
lazy from .models.fitters import model_matrix as model_matrix
lazy from .models.fitters import multinom as multinom
lazy from .models.likelihood import anova as anova
lazy from .models.likelihood import drop1 as drop1
lazy from .models.loading import load as load
lazy from .models.network import network as network
lazy from .models.penalised import elastic_net as elastic_net
lazy from .models.penalised import lasso as lasso
lazy from .models.penalised import ridge as ridge
lazy from .models.publishing import regression_table as regression_table
lazy from .models.selection import best_subsets as best_subsets
lazy from .models.selection import step as step
lazy from .models.trees import forest as forest
lazy from .models.trees import tree as tree
lazy from .models.validation import compare as compare
lazy from .models.validation import tune as tune
lazy from .models.validation import validate as validate
lazy from .prepare.best import KeepBest as KeepBest
lazy from .prepare.components import PrincipalComponents as PrincipalComponents
lazy from .prepare.filters import DropCorrelated as DropCorrelated
lazy from .prepare.filters import DropNearZeroVariance as DropNearZeroVariance
lazy from .prepare.impute import Impute as Impute
lazy from .prepare.pool import PoolRare as PoolRare
lazy from .prepare.scale import Scale as Scale
lazy from .runtime.errors import DevianceError as DevianceError
lazy from .runtime.errors import DevianceWarning as DevianceWarning
lazy from .runtime.seeds import RSeed as RSeed
lazy from .runtime.threads import set_threads as set_threads
lazy from .validation.resampling import bootstrap as bootstrap
lazy from .validation.resampling import holdout as holdout
lazy from .validation.resampling import kfold as kfold
lazy from .validation.resampling import rolling as rolling
lazy from .validation.resampling import split as split
lazy from .validation.resampling import splits as splits

# Type checkers would take a computed `__all__` for an empty one. Seeing none, they follow the imports above.
globals()["__all__"] = [name for name in dir() if not name.startswith("_")]
__version__ = "0.1.0"
FITTERS = ("lm", "glm", "multinom", "firth", "lasso", "ridge", "elastic_net", "tree", "forest", "network")
