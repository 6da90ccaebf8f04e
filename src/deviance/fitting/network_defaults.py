"""The choices that a network makes for itself: its solver's settings, and the decay."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from deviance.data.columns import Array
from deviance.data.source import Source
from deviance.fitting.holding import Folds
from deviance.fitting.likelihood import Setup, positions_of, set_up
from deviance.fitting.network import architecture_of
from deviance.fitting.network_inputs import examples_of
from deviance.fitting.network_options import NetworkOptions
from deviance.fitting.tallies import is_tally
from deviance.runtime.progress import Progress
from deviance.runtime.seeds import generator
from deviance.solve.layers import Architecture, Examples, Network, random_weights
from deviance.solve.trainers import lbfgs

_SMALL_ROWS, _SMALL_WORK = 5_000, 10_000_000  # the latter is rows times weights
_FEWEST_TO_VALIDATE, _FEWEST_TO_STOP = 10, 50  # rows, or groups
_ITERATIONS, _FOLD_ITERATIONS, _EXACT_ITERATIONS = 400, 150, 10_000
_FEW_ROWS = 100  # for which the folds are drawn twice
_LOTS = 8  # into which a fold is cut, to see how much its loss varies
_SHORT_RUN = 30  # epochs, too few for early stopping to be worth the rows that it takes
_DECAYS = (1e-4, 1e-3, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1e3)  # for rows of weight 1
_Fold = Callable[[], tuple[Examples, Examples]]  # makes the examples to train on, and those held out


def is_small(rows: int, architecture: Architecture) -> bool:
    return rows <= _SMALL_ROWS and rows * architecture.count <= _SMALL_WORK


def unit_count(setup: Setup) -> int:
    units = setup.table.units
    return setup.rows if units is None else len(np.unique(units[positions_of(setup.parts)]))


def settled(options: NetworkOptions, setup: Setup, architecture: Architecture) -> NetworkOptions:
    """The options with every choice made but the decay."""
    hidden, small = options.hidden, is_small(setup.rows, architecture)
    solver = options.solver or ("lbfgs" if (small or not hidden) and not options.wants_batches else "adam")
    loss = options.loss or ("squared" if setup.family.is_least_squares else "entropy")
    restarts = options.restarts or (5 if solver == "lbfgs" and hidden and small and options.start is None else 1)
    chosen = replace(options, solver=solver, loss=loss, restarts=restarts)
    if solver == "lbfgs":
        return replace(chosen, epochs=options.epochs or (_ITERATIONS if hidden else _EXACT_ITERATIONS))
    held_out = options.early_stopping
    if held_out is None:
        suits = solver == "adam" and hidden and not small and unit_count(setup) >= _FEWEST_TO_STOP
        held_out = 0.1 if options.patience or (suits and (options.epochs or math.inf) > _SHORT_RUN) else 0.0
    usual = setup.rows if small and not hidden else min(max(setup.rows // 64, 32), 400)
    size = min(options.batch_size or usual, setup.rows)
    steps = -(-setup.rows // size)
    return replace(
        chosen,
        batch_size=size,
        early_stopping=held_out,
        epochs=options.epochs or max(2_000 // steps, 500 if held_out else 100),
        patience=(options.patience or min(max(3_000 // steps, 20), 100)) if held_out else None,
        learning_rate=options.learning_rate or (0.1 if solver == "sgd" else max(0.2 / max((10, *hidden)), 0.001)),
    )


def chosen_decay(
    settings: NetworkOptions, setup: Setup, examples: Examples, small: bool, progress: Progress
) -> tuple[float, Array | None]:
    """With rows of the decays tried and their losses, if it was cross-validated."""
    if settings.decay is not None or not settings.hidden or settings.solver == "sgd":
        return settings.decay or 0.0, None
    tally = is_tally(setup)
    unit = 1.0 if tally else examples.outcome.weight / len(examples)
    if (examples.outcome.weight if tally else unit_count(setup)) < _FEWEST_TO_VALIDATE:
        return 0.001 * unit, None
    if not small and settings.solver != "lbfgs":
        return 0.1 * unit, None
    if setup.family.name == "poisson":  # the only loss whose size depends on the response's units
        outcome = examples.outcome
        mean = np.array(outcome.total(outcome.values) / outcome.weight)
        unit *= max(setup.family.null_deviance(Source([outcome]), mean, outcome.weight) / outcome.weight, 1)
    repeats = 2 if setup.rows <= _FEW_ROWS and not tally else 1
    folds = [fold for repeat in range(repeats) for fold in _folds(settings, setup, examples, repeat)]
    found: dict[int, Array] = {}
    # The curve has level stretches and false dips, so its whole range is seen before going downhill.
    # From about 10 up a small table's weights vanish, so a weak pattern shows only at 3.
    wanted = [_DECAYS.index(decay) for decay in (0.01, 0.1, 1, 3, 10, 100)]
    while wanted:
        for at in wanted:
            found[at] = _validated(settings, setup, folds, _DECAYS[at] * unit, 1 if tally else _LOTS, progress)
        best = min(found, key=lambda at: _doubted(found[at], found[_DECAYS.index(100)], repeats))
        wanted = [at for at in (best - 1, best + 1) if at not in found and 0 <= at < len(_DECAYS)]
    return _DECAYS[best] * unit, np.array([(_DECAYS[at] * unit, _mean(found[at])) for at in sorted(found)])


def _mean(lots: Array) -> float:
    return float(np.nan_to_num(np.average(lots[0], weights=lots[1]), nan=np.inf))


def _doubted(lots: Array, plain: Array, repeats: int) -> float:
    """The mean loss, plus half the standard error of its lead over a network that has learned next to nothing.

    On few or noisy rows a light decay can win by luck, and it then does far worse than a constant on new ones.
    """
    leads, shares = lots[0] - plain[0], lots[1] / lots[1].sum()
    error = math.sqrt(repeats) * np.linalg.norm(shares * (leads - shares @ leads))
    return _mean(lots) + float(np.nan_to_num(error)) / 2


def _folds(settings: NetworkOptions, setup: Setup, examples: Examples, repeat: int) -> list[_Fold]:
    seed = int(generator(settings.seed, 5, repeat).integers(2**31)) if repeat else settings.seed
    folds, made = Folds(setup, 5 if setup.rows <= 1_000 else 3, seed), list[_Fold]()
    for fold in range(folds.count):
        if (own := folds.setup_without(fold, set_up)) is not setup:
            examples = examples_of(own, settings.scale, np.float64)[0]
        made.append(partial(apart, examples, folds.held(fold)[positions_of(own.parts)]))
    return made


def apart(examples: Examples, shares: Array) -> tuple[Examples, Examples]:
    """The examples to train on, and those held out: this share of each one's weight."""

    def part(shares: Array) -> Examples:
        weights = examples.outcome.weights
        outcome = replace(examples.outcome, weights=None if weights is None else weights * shares)
        return Examples(examples.inputs, outcome).taken(np.flatnonzero(shares))

    return part(1.0 - shares), part(shares)


def _validated(
    settings: NetworkOptions, setup: Setup, folds: list[_Fold], decay: float, lots: int, progress: Progress
) -> Array:
    """The mean loss and the weight of some lots of each fold. L-BFGS serves any solver: the objective is the same."""
    found = []
    for fold, divided in enumerate(folds):
        training, held_out = divided()
        architecture = architecture_of(settings, training.inputs.width, setup.family)
        start = random_weights(architecture, training.outcome, generator(settings.seed, 1, fold))
        trained = lbfgs(architecture, start, training, decay, _FOLD_ITERATIONS, progress.advance)
        network = Network(architecture, trained.weights)
        for first in range(min(lots, len(held_out))):
            lot = held_out.taken(np.arange(first, len(held_out), lots))
            found.append((network.mean_loss(lot), lot.outcome.weight))
    return np.array(found).T
