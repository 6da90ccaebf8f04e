"""How a fit scores on its own rows."""

from functools import partial
from typing import Any

import numpy as np

from deviance.display.figures.kinds import Drawings
from deviance.fitting.base import BaseFit
from deviance.metrics.evaluation import Evaluation
from deviance.metrics.figures import of_evaluation
from deviance.runtime.threads import Computing
from deviance.validation.truth import truth_of


def bound_to(fit: BaseFit) -> Drawings:
    basis = "On out-of-bag rows." if fit.recipe.fitter == "forest" else "On the training rows."
    return of_evaluation(partial(_evaluation, fit), len(fit.response.classes), basis)


def _evaluation(fit: Any) -> Evaluation:
    table = fit.training_table
    with Computing():
        truth = truth_of(fit, fit.raw_table, fit.recipe.weights)
        if fit.recipe.fitter == "forest":  # which has learned its own rows by heart
            training = fit.training()
            own = fit.as_means(fit.in_training(training))
            if truth.classes:
                own = (own if own.ndim == 2 else np.array([1 - own, own]))[np.argsort(fit.response.order)]
            predictions = np.full((*own.shape[:-1], table.size), np.nan)
            predictions[..., training.positions] = own
        else:
            predictions = truth.predictions(fit, table, "missing")
        counts = truth.scorable(np.arange(table.size), predictions)
        rows = np.flatnonzero(counts if fit.usable is None else counts & fit.usable)
        return truth.evaluation(rows, predictions[..., rows], [])
