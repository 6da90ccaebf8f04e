"""A network's weights and loss curve as tables, and its summary."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import label
from deviance.display import numbers
from deviance.display.document import Grid, Lines, Section
from deviance.fitting.network import NetworkFit
from deviance.report.base import ModelSummary
from deviance.runtime.errors import counted

BIAS = "(Bias)"
_MOST_SHOWN = 60
_SOLVERS = {"lbfgs": "L-BFGS", "adam": "Adam", "sgd": "gradient descent"}
_OUTPUTS = {"gaussian": "linear", "binomial": "logistic", "multinomial": "softmax", "poisson": "exponential"}


def weights(fit: NetworkFit) -> list[pd.DataFrame]:
    response, sizes = fit.response, fit.settings.hidden
    outputs = [label(response.classes[k]) for k in response.order] if fit.family.leading else [fit.response_name]
    hidden = [[f"h{layer + 1}.{unit + 1}" for unit in range(size)] for layer, size in enumerate(sizes)]
    names = [list(fit.blueprint.layout.names[1:]), *hidden, outputs]
    matrices = fit.architecture.matrices(fit.trained.weights)
    return [pd.DataFrame(matrix, [BIAS, *names[at]], names[at + 1], copy=True) for at, matrix in enumerate(matrices)]


def coefficients(fit: NetworkFit) -> pd.Series:
    """The weights with the scaling folded in. Without hidden layers, they are named as in `glm`."""
    layers, scales = weights(fit), fit.scales
    layers[0] = layers[0].div(scales.spreads, axis=0)
    layers[0].iloc[0] -= scales.centres @ layers[0].to_numpy()
    layers[-1] *= scales.response_spread
    layers[-1].iloc[0] += scales.response_centre
    if not fit.settings.hidden:
        only = layers[0].set_axis(list(fit.blueprint.layout.names))
        if not fit.family.leading:
            return only.iloc[:, 0].rename("estimate")
        layers = [only.iloc[:, 1:].sub(only.iloc[:, 0], axis=0)]
    names = [f"{unit}:{source}" for layer in layers for unit in layer.columns for source in layer.index]
    return pd.Series(np.concatenate([layer.to_numpy().T.ravel() for layer in layers]), names, name="estimate")


def scaling(fit: NetworkFit) -> pd.DataFrame:
    scales, names = fit.scales, list(fit.blueprint.layout.names[1:])
    rows = list(zip(scales.centres[1:], scales.spreads[1:], strict=True))
    if fit.family.is_least_squares:
        names, rows = [*names, fit.response_name], [*rows, (scales.response_centre, scales.response_spread)]
    return pd.DataFrame(rows, names, ["centre", "spread"])


def loss_curve(fit: NetworkFit) -> pd.DataFrame:
    trained = fit.trained
    held_out = {} if trained.held_out is None else {"held_out": trained.held_out}
    return pd.DataFrame({"training": trained.curve, **held_out}, pd.RangeIndex(1, len(trained.curve) + 1, name="epoch"))


def settings(fit: NetworkFit) -> dict[str, Any]:
    return {name: value for name, value in vars(fit.settings).items() if name not in ("start", "seed")}


class NetworkSummary(ModelSummary[NetworkFit]):
    """A network's summary. `table`, `statistics` and `notes` hold its figures."""

    def _title(self) -> str:
        return f"Neural network: {self._fit.family_name} family"

    def _particulars(self) -> Iterator[str]:
        fit, architecture = self._fit, self._fit.architecture
        hidden = f"{fit.settings.activation} hidden units and " * bool(fit.settings.hidden)
        shape, count = "-".join(map(str, architecture.sizes)), counted(architecture.count, "weight")
        yield f"Layers: {shape}, with {hidden}{_OUTPUTS[fit.family_name]} output; {count}"

    def _body(self) -> list[Section]:
        lines = Lines([*self._training(), *self._losses()])
        if len(self.table) > _MOST_SHOWN:
            return [lines]
        title = "Weights, on the scaled columns:" if self._fit.settings.scale else "Weights:"
        grids = [
            Grid(
                title * (not at),
                [("", list(layer.index)), *((unit or " ", [f"{w:.4f}" for w in layer[unit]]) for unit in layer)],
            )
            for at, layer in enumerate(weights(self._fit))
        ]
        return [lines, *grids]

    def _training(self) -> Iterator[str]:
        fit, used, trained = self._fit, self._fit.settings, self._fit.trained
        line = f"Trained by {_SOLVERS[used.solver or '']}: "
        line += counted(len(trained.curve), "iteration" if used.solver == "lbfgs" else "epoch")
        if used.batch_size:
            line += f", batches of {used.batch_size:,}, learning rate {used.learning_rate:.3g}"
        yield line + f", the best of {used.restarts} starts" * (used.restarts != 1)
        yield f"Weight decay: {used.decay:.3g}" + ", chosen by cross-validation" * (fit.decay_errors is not None)
        if used.early_stopping:
            yield f"Early stopping: kept epoch {trained.epoch:,}, the best on {used.early_stopping:.0%} of the rows"

    def _losses(self) -> Iterator[str]:
        fit = self._fit
        measure = "half the squared error" if fit.settings.loss == "squared" else "half the deviance"
        scaled = " of the scaled response" * (fit.family.is_least_squares and fit.settings.scale)
        names = {"loss": "in training", "cv_loss": "cross-validated", "held_out_loss": "held out"}
        found = (f"{numbers.number(self.statistics[key])} {names[key]}" for key in names if key in self.statistics)
        yield f"Mean loss ({measure}{scaled}): {', '.join(found)}"


def summarise(fit: NetworkFit) -> NetworkSummary:
    used, trained = fit.settings, fit.trained
    statistics = {"n": fit.n, "hidden": list(used.hidden), "activation": used.activation, "solver": used.solver}
    statistics |= {"decay": used.decay, "epochs": len(trained.curve), "loss": fit.loss}
    if fit.decay_errors is not None:
        statistics["cv_loss"] = float(fit.decay_errors[np.abs(fit.decay_errors[:, 0] - used.decay).argmin(), 1])
    if trained.held_out is not None:
        statistics["held_out_loss"] = float(trained.held_out[trained.epoch - 1])
    return NetworkSummary(coefficients(fit).to_frame(), statistics, list(fit.notes), fit)
