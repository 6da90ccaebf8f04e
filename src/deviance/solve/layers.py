"""A feed-forward network on arrays: the pass forward, the loss at its output, and back-propagation."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deviance.data.columns import Array
from deviance.solve.family import Family, Outcome
from deviance.solve.inputs import Inputs
from deviance.solve.multinomial import Multinomial

_RUN_NUMBERS = 100_000  # units times rows, so that a run's activations stay in the cache


@dataclass(frozen=True)
class Activation:
    """Both functions overwrite their first argument."""

    apply: Callable[[Array], object]
    slope: Callable[[Array], Array]  # from the activations themselves
    gain: float  # the spread of starting weights, times the root of the number of inputs


def _sigmoid(values: Array) -> None:
    """Through tanh, which cannot overflow."""
    np.tanh(np.multiply(values, 0.5, values), values)
    np.add(np.multiply(values, 0.5, values), 0.5, values)


def _relu(values: Array) -> None:
    np.maximum(values, np.zeros((1, values.shape[1]), values.dtype), out=values)  # a scalar takes a slower loop


ACTIVATIONS = {
    "sigmoid": Activation(_sigmoid, lambda a: np.subtract(a, a * a, a), 2.0),
    "tanh": Activation(lambda a: np.tanh(a, a), lambda a: np.subtract(1, np.square(a, a), a), 1.0),
    "relu": Activation(_relu, lambda a: a > 0, 1.0),
}


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    outcome: Outcome

    def __len__(self) -> int:
        return len(self.inputs)

    def taken(self, which: Array | slice) -> Examples:
        return Examples(self.inputs.taken(which), self.outcome.taken(which))


@dataclass(frozen=True)
class Architecture:
    """The weights are one flat vector. A layer's are a matrix with a column for each unit, and biases on top."""

    sizes: tuple[int, ...]  # inputs, hidden layers, outputs
    activation: str
    family: Family
    squared: bool  # whether the loss is the squared error of the mean, and not the deviance

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        return [(before + 1, after) for before, after in itertools.pairwise(self.sizes)]

    @cached_property
    def count(self) -> int:
        return sum(map(math.prod, self.shapes))

    def matrices(self, weights: Array) -> list[Array]:
        """Views of the vector."""
        pieces = np.split(weights, np.cumsum([math.prod(shape) for shape in self.shapes])[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]

    def predictors(self, outputs: Array, offset: Array | None) -> Array:
        """Every class has an output, so that decay treats them alike; the family wants them against the first."""
        if self.family.leading:
            return outputs[1:] - outputs[0]
        return outputs[0] if offset is None else outputs[0] + offset

    def means(self, eta: Array) -> Array:
        return np.exp(self.family.log_mean(eta)) if isinstance(self.family, Multinomial) else self.family.mean(eta)

    def loss(self, outputs: Array, outcome: Outcome) -> float:
        """Half the deviance or squared error. The outputs are overwritten with its derivatives."""
        eta = self.predictors(outputs, outcome.offset)
        total, score = self._squared(outcome, eta) if self.squared else self.family.derivatives(outcome, eta, None)[:2]
        if self.family.leading:
            outputs[0] = score.sum(axis=0)
        np.negative(score, outputs[1:] if self.family.leading else outputs[0])
        return total / 2

    def _squared(self, outcome: Outcome, eta: Array) -> tuple[float, Array]:
        means = self.means(eta)
        if not isinstance(self.family, Multinomial):
            errors = outcome.values - means
            return outcome.total(errors * errors), outcome.weighted(errors * self.family.link.slope(eta))
        errors = self.family.shares(outcome.values) - means
        score = means * (errors - (errors * means).sum(axis=0))
        return outcome.total((errors * errors).sum(axis=0)), outcome.weighted(score[1:])


class Network:
    """Weights, with the room that passes over them need. One thread uses it at a time."""

    def __init__(self, architecture: Architecture, weights: Array, dtype: type = np.float64) -> None:
        self.architecture, self._activation = architecture, ACTIVATIONS[architecture.activation]
        self.weights: Array = weights.astype(dtype)
        self.gradient = np.zeros_like(self.weights)
        self._layers, self._gradients = architecture.matrices(self.weights), architecture.matrices(self.gradient)
        self._rooms: dict[int, tuple[list[Array], list[Array]]] = {}

    def _room(self, rows: int) -> tuple[list[Array], list[Array]]:
        """By unit and row: each hidden layer's activations under a row of ones, and each layer's derivatives."""
        if rows not in self._rooms:
            sizes, dtype = self.architecture.sizes, self.weights.dtype
            self._rooms[rows] = (
                [np.ones((size + 1, rows), dtype) for size in sizes[1:-1]],
                [np.empty((size, rows), dtype) for size in sizes[1:]],
            )
        return self._rooms[rows]

    def outputs(self, inputs: Inputs) -> Array:
        """By output and row, before the link. The next pass overwrites them."""
        hidden, deltas = self._room(len(inputs))
        sums = [*(units[1:] for units in hidden), deltas[-1]]
        inputs.times(self._layers[0], sums[0])
        for at, units in enumerate(hidden):
            self._activation.apply(sums[at])
            np.dot(self._layers[at + 1].T, units, sums[at + 1])
        return deltas[-1]

    def back_propagate(self, examples: Examples) -> float:
        """The summed loss, whose gradient is left in `gradient`."""
        loss = self.architecture.loss(self.outputs(examples.inputs), examples.outcome)
        hidden, deltas = self._room(len(examples))
        for at in range(len(hidden), 0, -1):
            units, delta, layer = hidden[at - 1], deltas[at], self._layers[at][1:]
            np.dot(units, delta.T, self._gradients[at])
            (np.multiply if len(delta) == 1 else np.dot)(layer, delta, deltas[at - 1])
            deltas[at - 1] *= self._activation.slope(units[1:])
        examples.inputs.transposed_times(deltas[0], self._gradients[0])
        return loss

    def decayed(self, decay: float) -> float:
        """Decay times the sum of the squared weights, but for the output's biases. Its gradient is added in."""
        pull = self.weights * (2 * decay)
        biases = len(pull) - self._layers[-1].size
        pull[biases : biases + self.architecture.sizes[-1]] = 0
        self.gradient += pull
        return float(pull.dot(self.weights)) / 2

    def runs(self, examples: Examples) -> list[Examples]:
        step = max(_RUN_NUMBERS // (examples.inputs.dense.shape[1] + sum(self.architecture.sizes[1:]) - 1), 256)
        return [examples.taken(slice(start, start + step)) for start in range(0, len(examples), step)]

    def mean_loss(self, examples: Examples) -> float:
        total = sum(self.architecture.loss(self.outputs(run.inputs), run.outcome) for run in self.runs(examples))
        return total / examples.outcome.weight

    def objective(self, runs: Sequence[Examples], decay: float) -> float:
        """The summed loss and the decay, whose gradient is left in `gradient`."""
        loss = self.back_propagate(runs[0])
        for run in runs[1:]:
            so_far = self.gradient.copy()
            loss += self.back_propagate(run)
            self.gradient += so_far
        return loss + self.decayed(decay)


def random_weights(architecture: Architecture, outcome: Outcome, random: np.random.Generator) -> Array:
    """Small enough that no unit starts saturated, with the output near the response's mean."""
    weights, family = random.standard_normal(architecture.count), architecture.family
    *hidden, last = architecture.matrices(weights)
    for layer in hidden:
        layer *= ACTIVATIONS[architecture.activation].gain / math.sqrt(len(layer))
    last *= bool(hidden) * 0.5 / math.sqrt(len(last))
    mean = np.asarray(family.totals(outcome)) / outcome.weight
    if family.can_separate:
        mean = np.clip(mean, 1e-6, np.inf if family.power else 1 - 1e-6)
    last[0] = np.log(mean) - np.log(mean).mean() if family.leading else family.constant_predictor(mean)
    last[0] -= 0 if outcome.offset is None else outcome.offset.mean()
    return weights
