"""Neural networks."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from deviance.fitting.network import NetworkFit, on_training_rows
from deviance.fitting.network_options import NetworkOptions
from deviance.fitting.recipes import fit_to, recipe_from
from deviance.models.fitters import Baseline, Steps
from deviance.models.model import Model
from deviance.report import network as report
from deviance.runtime.errors import check_choice


class NetworkModel(Model[NetworkFit]):
    """What `network` returns."""

    @property
    def weights(self) -> list[pd.DataFrame]:
        """For each layer, a column for each unit: its bias, then a weight for each input. They follow `scaling`."""
        return report.weights(self._fit)

    @property
    def scaling(self) -> pd.DataFrame:
        """The `centre` and `spread` of each input, and of a numeric response."""
        return report.scaling(self._fit)

    @property
    def coef(self) -> pd.Series:
        """The weights in the columns' own units, named `unit:input`. Without hidden layers, they are `glm`'s."""
        return report.coefficients(self._fit)

    @property
    def loss(self) -> float:
        """The final mean loss on the rows that it trained on, without decay."""
        return self._fit.loss

    @property
    def loss_curve(self) -> pd.DataFrame:
        """By epoch, the mean `training` loss with decay, and under early stopping the `held_out` loss."""
        return report.loss_curve(self._fit)

    @property
    def restart_losses(self) -> pd.Series:
        """Where each start ended: its mean loss with decay, or under early stopping its held-out loss."""
        return pd.Series(self._fit.restart_losses, name="loss")

    @property
    def settings(self) -> dict[str, Any]:
        """The options as they were used, with those that the network chose for itself."""
        return report.settings(self._fit)

    @property
    def fitted(self) -> pd.Series | pd.DataFrame:
        """The fitted means of the training rows without gaps."""
        return on_training_rows(self._fit, residuals=False)

    def residuals(self, type: str = "response") -> pd.Series | pd.DataFrame:
        """What was observed, less the fitted mean."""
        check_choice("type", type, ("response",))
        return on_training_rows(self._fit, residuals=True)

    def summary(self) -> report.NetworkSummary:
        """The layers, how they were trained, and the loss. Printing the model shows the same."""
        return report.summarise(self._fit)


def network(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    hidden: int | Sequence[int] = (8,),
    activation: str = "tanh",
    loss: str | None = None,
    solver: str | None = None,
    decay: float | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    early_stopping: bool | float | None = None,
    patience: int | None = None,
    restarts: int | None = None,
    start: Sequence[Any] | None = None,
    scale: bool = True,
    shuffle: bool = True,
    seed: Any = None,
    weights: Any = None,
    prepare: Steps = (),
    positive: Any = None,
    baseline: Baseline = None,
    contrasts: str = "polynomial",
) -> NetworkModel:
    """A feed-forward network, as R's `nnet` and `neuralnet`, for a gaussian, binomial, multinomial or poisson `family`.

    `hidden` gives each hidden layer's size, and `activation` is "tanh", "sigmoid" or "relu". It minimises the
    summed `loss` ("entropy" or "squared") plus `decay` times the squared weights, with the `solver` "lbfgs",
    "adam" or "sgd". `early_stopping` is the share of rows held out, and `patience` the epochs to wait for them to
    improve. Those two solvers step by `learning_rate` after each `batch_size` rows, in a new order in each of the
    `epochs` unless `shuffle=False`. The best of `restarts` random starts is kept, unless `start` gives weights as
    `model.weights` does. `seed` draws the starts, orders and folds.

    What is None is chosen to suit the data, and shown in `model.settings`: small tables get L-BFGS and a
    cross-validated decay, and large ones Adam, which stops early unless `epochs` is 30 or less. Inputs and a
    numeric response are scaled unless `scale=False`. Other arguments are as in `glm`.
    """
    training = (solver, decay, epochs, learning_rate, batch_size, early_stopping, patience, restarts)
    learner = NetworkOptions(hidden, activation, loss, *training, start, scale, shuffle, seed)
    options = {"positive": positive, "contrasts": contrasts, "prepare": prepare, "learner": learner}
    return NetworkModel(fit_to(recipe_from("network", formula, family, baseline, **options), data, weights))
