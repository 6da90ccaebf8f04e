"""Training a network from given weights: by L-BFGS, or in batches by Adam or plain gradient steps."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.optimize import minimize

from deviance.data.columns import Array
from deviance.solve.layers import Architecture, Examples, Network

_FIRST_MEMORY, _SECOND_MEMORY, _EPSILON = 0.9, 0.999, 1e-8  # Kingma and Ba's
_NUDGE = 1e-12  # keeps a dead unit's moments from sinking to subnormal numbers, which are slow
_WORST = 1e100


@dataclass(frozen=True)
class Trained:
    weights: Array
    curve: Array  # for each epoch, the mean loss with its share of the decay
    held_out: Array | None  # the mean loss of the rows that stopped it
    epoch: int  # whose weights these are, from 1
    finished: bool  # whether it converged or stopped early, before the epochs ran out


def lbfgs(
    architecture: Architecture, start: Array, examples: Examples, decay: float, iterations: int, tick: Callable
) -> Trained:
    """Without hidden layers there is one optimum, and it is reached; with them, slow progress ends the search."""
    network, weight, curve = Network(architecture, start), examples.outcome.weight, []
    runs = network.runs(examples)

    def objective(weights: Array) -> tuple[float, Array]:
        network.weights[:] = weights
        loss = network.objective(runs, decay) / weight
        return (loss, network.gradient / weight) if loss < _WORST else (_WORST, np.zeros(len(weights)))

    def record(intermediate_result: Any) -> None:
        curve.append(intermediate_result.fun)
        tick()

    exact = len(architecture.sizes) == 2
    limits = {"ftol": 0, "gtol": 1e-10} if exact else {"ftol": 1e-7, "gtol": 1e-6}
    memory = 50 if exact and len(start) <= 10_000 else 10
    options = {"maxiter": iterations, "maxfun": min(100 * iterations, 10**9), "maxcor": memory, **limits}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", callback=record, options=options)
    curve = curve or [found.fun]
    return Trained(found.x, np.array(curve), None, len(curve), found.nit < iterations)


class _Adam:
    def __init__(self, network: Network, rate: float) -> None:
        self.network, self.rate, self.steps = network, rate, 0
        # The moments are held without their factors of 1 - memory, which join the step size.
        self.first, self.second = np.zeros_like(network.weights), np.zeros_like(network.weights)

    def step(self, weight: float) -> None:
        gradient = self.network.gradient
        self.steps += 1
        gradient *= 1 / weight
        gradient += _NUDGE
        self.first *= _FIRST_MEMORY
        self.first += gradient
        self.second *= _SECOND_MEMORY
        self.second += np.square(gradient, gradient)
        spread = math.sqrt((1 - _SECOND_MEMORY) / (1 - _SECOND_MEMORY**self.steps))
        np.sqrt(self.second, gradient)
        gradient += _EPSILON / spread
        np.divide(self.first, gradient, gradient)
        gradient *= self.rate * (1 - _FIRST_MEMORY) / (1 - _FIRST_MEMORY**self.steps) / spread
        self.network.weights -= gradient


@dataclass(frozen=True)
class Batches:
    """How to train in batches."""

    adam: bool
    rate: float
    size: int
    epochs: int
    patience: int  # epochs without a better held-out loss before it stops
    shuffle: bool

    def train(
        self,
        network: Network,
        examples: Examples,
        held_out: Examples | None,
        decay: float,
        random: np.random.Generator,
        tick: Callable,
    ) -> Trained:
        """Adam slows down while the held-out loss does not improve. It ends at once if the loss overflows."""
        adam = _Adam(network, self.rate) if self.adam else None
        curve: list[float] = []
        checks: list[float] = []
        best, kept = 0, network.weights
        for epoch in range(self.epochs):
            order = random.permutation(len(examples)) if self.shuffle else np.arange(len(examples))
            loss, weights = self._epoch(network, adam, examples, order, decay)
            curve.append(loss)
            if held_out is not None:
                checks.append(Network(network.architecture, weights, weights.dtype.type).mean_loss(held_out))
            if not checks or checks[-1] <= checks[best] or not epoch:
                best, kept = epoch, weights
            elif adam and (epoch - best) % max(self.patience // 2, 1) == 0:
                adam.rate /= 2
            tick()
            if not math.isfinite(loss) or self._stalled(checks):
                break
        held = np.array(checks) if checks else None
        return Trained(kept.astype(np.float64), np.array(curve), held, best + 1, self._stalled(checks))

    def _stalled(self, checks: list[float]) -> bool:
        return len(checks) > self.patience and min(checks[-self.patience :]) > 0.9999 * min(checks[: -self.patience])

    def _epoch(
        self, network: Network, adam: _Adam | None, examples: Examples, order: Array, decay: float
    ) -> tuple[float, Array]:
        """The mean loss on the way, and the weights. Adam's are averaged over the second half, to cancel its jitter."""
        count, total = -(-len(order) // self.size), examples.outcome.weight
        averaged = count - count // 2 if adam else 1
        loss, weights = 0.0, np.zeros_like(network.weights)
        for number in range(count):
            # Equal batches, since a last one of a few rows would take as long a step on far less evidence.
            batch = examples.taken(order[number * len(order) // count : (number + 1) * len(order) // count])
            share = len(batch) / len(order)
            loss += network.back_propagate(batch) + (network.decayed(decay * share) if decay else 0)
            if adam:
                adam.step(total * share)
            else:
                network.weights -= self.rate / (total * share) * network.gradient
            if number >= count - averaged:
                weights += network.weights
        return loss / total, weights / averaged
