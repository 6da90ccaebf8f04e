"""A saved model, opened again."""

from typing import Any

from deviance.models.likelihood import LikelihoodModel
from deviance.models.model import Model
from deviance.models.penalised import PenalisedModel
from deviance.store.saving import read_fit


def load(path: Any) -> Model:
    """The model that `save` wrote. Nothing in the file is executed."""
    fit: Any = read_fit(path)
    return LikelihoodModel(fit) if fit.net is None else PenalisedModel(fit)
