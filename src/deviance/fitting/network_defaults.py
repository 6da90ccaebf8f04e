"""The choices that a network makes for itself: its solver's settings, and the decay."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from deviance.data.columns import Array
from deviance.data.source import Source
from deviance.fitting.folds import fold_codes
from deviance.fitting.likelihood import Setup, positions_of, set_up
from deviance.fitting.network import architecture_of
from deviance.fitting.network_inputs import examples_of
from deviance.fitting.network_options import NetworkOptions
from deviance.fitting.tallies import is_tally
from deviance.prepare.preparation import PreparedTable
from deviance.runtime.progress import Progress
from deviance.runtime.seeds import generator
from deviance.solve.layers import Architecture, Examples, Network, random_weights
from deviance.solve.trainers import lbfgs

_SMALL_ROWS, _SMALL_WORK = 5_000, 10_000_000  # the latter is rows times weights
_FEWEST_TO_VALIDATE, _FEWEST_TO_STOP = 10, 50  # rows, or groups
_ITERATIONS, _FOLD_ITERATIONS, _EXACT_ITERATIONS = 400, 150, 10_000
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
    folds = _folds_of_cases(settings, examples) if tally else _folds(settings, setup, examples)
    losses: dict[int, float] = {}
    # The curve has level stretches and false dips, so its whole range is seen before going downhill.
    wanted = [_DECAYS.index(decay) for decay in (0.01, 0.1, 1, 10, 100)]
    while wanted:
        losses |= {at: _validated(settings, setup, folds, _DECAYS[at] * unit, progress) for at in wanted}
        best = min(losses, key=losses.__getitem__)
        wanted = [at for at in (best - 1, best + 1) if at not in losses and 0 <= at < len(_DECAYS)]
    return _DECAYS[best] * unit, np.array([(_DECAYS[at] * unit, losses[at]) for at in sorted(losses)])


def _folds(settings: NetworkOptions, setup: Setup, examples: Examples) -> list[_Fold]:
    """Preparation steps are learned without the fold."""
    codes = fold_codes(setup, 5 if setup.rows <= 1_000 else 3, settings.seed)
    folds: list[_Fold] = []
    for fold in range(codes.max() + 1):
        own = setup
        if setup.recipe.prepare and isinstance(setup.table, PreparedTable):
            own = set_up(*setup.prepared_by((codes != fold).__getitem__))
            examples = examples_of(own, settings.scale, np.float64)[0]
        folds.append(partial(apart, examples, codes[positions_of(own.parts)] == fold))
    return folds


def _folds_of_cases(settings: NetworkOptions, examples: Examples) -> list[_Fold]:
    counts = generator(settings.seed, 4).multinomial(counts_of(examples), [0.2] * 5)
    return [partial(cases_apart, examples, held) for held in counts.T if 0 < held.sum() < examples.outcome.weight]


def apart(examples: Examples, held: Array) -> tuple[Examples, Examples]:
    """The examples to train on, and those of a mask."""
    return examples.taken(np.flatnonzero(~held)), examples.taken(np.flatnonzero(held))


def counts_of(tally: Examples) -> Array:
    return np.asarray(tally.outcome.weights, np.int64)


def cases_apart(tally: Examples, held: Array) -> tuple[Examples, Examples]:
    """The cases to train on, and this many of each row's."""

    def counting(counts: Array) -> Examples:
        return Examples(tally.inputs, replace(tally.outcome, weights=counts * 1.0)).taken(np.flatnonzero(counts))

    return counting(counts_of(tally) - held), counting(held)


def _validated(settings: NetworkOptions, setup: Setup, folds: list[_Fold], decay: float, progress: Progress) -> float:
    """The mean held-out loss. L-BFGS finds it for any solver, since all have the same objective."""
    losses, weights = [], []
    for fold, divided in enumerate(folds):
        training, held_out = divided()
        architecture = architecture_of(settings, training.inputs.shape[1], setup.family)
        start = random_weights(architecture, training.outcome, generator(settings.seed, 1, fold))
        trained = lbfgs(architecture, start, training, decay, _FOLD_ITERATIONS, progress.advance)
        losses.append(Network(architecture, trained.weights).mean_loss(held_out))
        weights.append(held_out.outcome.weight)
    return float(np.nan_to_num(np.average(losses, weights=weights), nan=np.inf))
