"""A saved model, opened again."""

from importlib import import_module
from typing import Any

from deviance.models.model import Model
from deviance.runtime.errors import DevianceError
from deviance.store.saving import read_fit, with_training

_CLASSES = {
    **dict.fromkeys(("lm", "glm", "multinom", "firth"), "likelihood.LikelihoodModel"),
    "elastic_net": "penalised.PenalisedModel",
    "tree": "trees.TreeModel",
    "forest": "trees.ForestModel",
    "network": "network.NetworkModel",
}


def load(path: Any, data: Any = None, *, weights: Any = None, folds: Any = None) -> Model:
    """The model that `save` wrote. Nothing in the file is executed.

    It predicts, prints its summary and can `refit`. What needs the training rows, such as residuals, needs them
    as `data`, which is checked against a fingerprint. If `weights` or `folds` were arrays, pass those too.
    """
    if data is None and not (weights is None and folds is None):
        raise DevianceError("weights= and folds= belong to the training rows. Pass those too, as data=.")
    fit: Any = read_fit(path)
    if data is not None:
        fit = with_training(fit, data, weights, folds)
    module, name = _CLASSES[fit.recipe.fitter].split(".")
    return getattr(import_module(f"deviance.models.{module}"), name)(fit)
