"""Fitting a neural network: its restarts, and the doubts about the result."""

import math
from dataclasses import dataclass, replace

import numpy as np

from deviance.data.columns import Array
from deviance.data.folds import by_unit, shuffled_within
from deviance.data.table import Table
from deviance.fitting.base import Recipe
from deviance.fitting.likelihood import Setup, positions_of, precision_of, set_up
from deviance.fitting.network import NetworkFit, architecture_of
from deviance.fitting.network_defaults import apart, chosen_decay, is_small, settled
from deviance.fitting.network_inputs import examples_of
from deviance.fitting.network_options import NetworkOptions
from deviance.fitting.notes import on_counts
from deviance.fitting.tallies import is_tally
from deviance.runtime.errors import DevianceError, counted, warn
from deviance.runtime.progress import Progress
from deviance.runtime.seeds import generator, sampler
from deviance.runtime.threads import Computing
from deviance.solve.estimate import estimate
from deviance.solve.layers import Architecture, Examples, Network, random_weights
from deviance.solve.trainers import Batches, Trained, lbfgs

MAX_WEIGHTS = 10_000_000
_MOST_BATCH_CELLS = 250_000_000  # rows in a batch times units
_MOST_REFEREED = 2_000  # coefficients


@dataclass(frozen=True)
class _Attempt:
    trained: Trained
    loss: float
    merit: float  # what restarts are compared by
    worsened: bool


def fit_network(recipe: Recipe, options: NetworkOptions, table: Table) -> NetworkFit:
    with Computing(), Progress("Network", "epochs") as progress:
        setup = set_up(recipe, table)
        architecture = architecture_of(options, setup.blueprint.layout.width, setup.family)
        settings, small = settled(options, setup, architecture), is_small(setup.rows, architecture)
        _check(settings, setup, architecture)
        single = settings.solver == "adam" and not small
        examples, scales = examples_of(setup, settings.scale, np.float32 if single else np.float64)
        decay, errors = chosen_decay(settings, setup, examples, small, progress)
        settings = replace(settings, decay=decay)
        training, held_out = _set_aside(settings, setup, examples)
        best = _attempt(settings, architecture, training, held_out, 0, progress)
        merits = [best.merit]
        for number in range(1, settings.restarts or 1):
            attempt = _attempt(settings, architecture, training, held_out, number, progress)
            merits.append(attempt.merit)
            best = attempt if attempt.merit < best.merit else best
        to_optimum = settings.solver == "lbfgs" and not settings.hidden and options.epochs is None
        grave = _short_of_optimum(setup, settings, best, scales.response_spread) if to_optimum else None
        return NetworkFit(
            **replace(setup, notes=_notes(setup, settings, best, grave)).shared,
            settings=settings,
            scales=scales,
            trained=best.trained,
            loss=best.loss,
            restart_losses=np.array(merits),
            decay_errors=errors,
        )


def _check(settings: NetworkOptions, setup: Setup, architecture: Architecture) -> None:
    if not setup.blueprint.layout.intercept:
        raise DevianceError("Every unit of a network has a bias, so the formula cannot remove the intercept.")
    if settings.loss == "entropy" and setup.family.is_least_squares:
        raise DevianceError('loss="entropy" is for classes. A numeric response takes loss="squared".')
    if architecture.count > MAX_WEIGHTS:
        raise DevianceError(
            f"With {counted(architecture.sizes[0], 'input')} and hidden={settings.hidden}, the network would have "
            f"{architecture.count:,} weights, and the limit is {MAX_WEIGHTS:,}. Use smaller layers or fewer terms."
        )
    if (settings.batch_size or 0) * sum(architecture.sizes[1:]) > _MOST_BATCH_CELLS:
        raise DevianceError(f"batch_size={settings.batch_size} takes too much memory for these layers. Lower it.")
    if settings.start is not None and (shapes := list(map(np.shape, settings.start))) != architecture.shapes:
        raise DevianceError(
            f"start has matrices of shapes {shapes}, but this network needs {architecture.shapes}: for each layer, "
            "a row of biases, then a row for each of its inputs, with a column for each unit."
        )
    if setup.family.name == "poisson" and not setup.parts.reduce(lambda part: setup.family.totals(part[1])):
        raise DevianceError("The response is always 0, so a Poisson network has nothing to learn.")


def _set_aside(settings: NetworkOptions, setup: Setup, examples: Examples) -> tuple[Examples, Examples | None]:
    """The rows to train on and those that stop it, drawn within classes and in whole units."""
    if not settings.early_stopping:
        return examples, None
    if is_tally(setup):
        counts = np.asarray(examples.outcome.weights, np.int64)
        cases = generator(settings.seed, 4).binomial(counts, settings.early_stopping)
        if 0 < cases.sum() < examples.outcome.weight:
            return apart(examples, cases / counts)
    codes, units = setup.family.strata(examples.outcome)[0], setup.table.units
    strata, owners = by_unit(
        np.zeros(len(examples), np.intp) if codes is None else codes.astype(np.intp),
        None if units is None else units[positions_of(setup.parts)],
    )
    held = np.empty(len(strata), bool)
    every_so_often = np.diff(np.floor(np.arange(len(strata) + 1) * settings.early_stopping + 1e-9)) > 0
    held[shuffled_within(strata, sampler(settings.seed))] = every_so_often
    if not held.any():
        raise DevianceError(
            f"{settings.early_stopping:.0%} of {counted(len(strata), 'row' if units is None else 'group')} "
            "leaves none to stop on. Hold out a larger share, or pass early_stopping=False."
        )
    return apart(examples, held[owners])


def _start(settings: NetworkOptions, architecture: Architecture, examples: Examples, number: int) -> Array:
    if settings.start is None:
        return random_weights(architecture, examples.outcome, generator(settings.seed, 2, number))
    return np.concatenate([np.ravel(layer) for layer in settings.start])


def _attempt(
    settings: NetworkOptions,
    architecture: Architecture,
    examples: Examples,
    held_out: Examples | None,
    number: int,
    progress: Progress,
) -> _Attempt:
    assert settings.epochs and settings.decay is not None
    start, dtype = _start(settings, architecture, examples, number), examples.inputs.dense.dtype.type
    if settings.solver == "lbfgs":
        trained = lbfgs(architecture, start, examples, settings.decay, settings.epochs, progress.advance)
    else:
        assert settings.learning_rate and settings.batch_size
        sizes = settings.batch_size, settings.epochs, settings.patience or 0
        batches = Batches(settings.solver == "adam", settings.learning_rate, *sizes, settings.shuffle)
        network, random = Network(architecture, start, dtype), generator(settings.seed, 3, number)
        trained = batches.train(network, examples, held_out, settings.decay, random, progress.advance)

    def measured(weights: Array) -> tuple[float, float]:
        """The mean loss, and that with the decay."""
        network = Network(architecture, weights, dtype)
        loss = network.mean_loss(examples)
        return loss, loss + network.decayed(settings.decay or 0) / examples.outcome.weight

    before, (loss, after) = measured(start)[1], measured(trained.weights)
    if not (math.isfinite(after + trained.curve[-1]) and after <= 10 * before + 1e-3):
        raise _diverged(settings, before, after, len(trained.curve))
    merit = after if trained.held_out is None else float(trained.held_out[trained.epoch - 1])
    return _Attempt(trained, loss, merit, after > 1.05 * before + 1e-4)


def _remedy(settings: NetworkOptions) -> str:
    if settings.solver == "lbfgs":
        return "Use scale=True, or other starting weights."
    return f"Use a learning_rate below {settings.learning_rate:g}{'' if settings.scale else ', or scale=True'}."


def _diverged(settings: NetworkOptions, before: float, after: float, epochs: int) -> DevianceError:
    end = f"rose from {before:.3g} to {after:.3g}" if before < after < math.inf else "overflowed"
    return DevianceError(f"The network diverged: in {counted(epochs, 'epoch')} its loss {end}. {_remedy(settings)}")


def _notes(setup: Setup, settings: NetworkOptions, best: _Attempt, grave: str | None) -> list[str]:
    trained = best.trained
    about_aic = on_counts(setup.family, setup.parts, setup.recipe.weights is not None)
    notes = [note for note in setup.notes if note not in about_aic]
    recent = trained.curve[-max(len(trained.curve) // 10, 2) :]
    if best.worsened:
        grave = f"Training left the loss higher than it began. {_remedy(settings)}"
    if grave:
        warn(grave)
        notes.insert(0, grave)
    elif not trained.finished and recent[-1] < 0.98 * recent[0]:
        notes.append(f"The loss was still falling after {counted(len(trained.curve), 'epoch')}. More may fit better.")
    sizes = np.sort(np.abs(trained.weights))[: -math.prod(setup.family.leading)]  # less the output biases, if largest
    if settings.hidden and settings.decay and sizes.max(initial=0) < 1e-2:
        notes.append(
            f"A decay of {settings.decay:g} has taken the weights to 0, so every row gets about the same prediction. "
            "If cross-validation chose it, no pattern held up on held-out rows; a regression may find a weak one."
        )
    return notes


def _short_of_optimum(setup: Setup, settings: NetworkOptions, best: _Attempt, spread: float) -> str | None:
    """Without hidden layers there is a known optimum. Where it is `glm`'s, Newton's method referees."""
    family, layout, reached = setup.family, setup.blueprint.layout, best.trained.finished
    is_glm = not settings.decay and (settings.loss == "entropy" or family.is_least_squares)
    if is_glm and layout.width * math.prod(family.leading) <= _MOST_REFEREED:
        exact = estimate(setup.parts, layout, family, precision_of(setup.blueprint, layout))
        if exact.divergence is not None:
            return "Separation: the loss keeps falling as weights grow, so their sizes mean nothing. Give some decay."
        reached = 2 * best.loss * exact.weight * spread**2 <= exact.deviance + 1e-8 * exact.null_deviance
    remedy = "Give some decay, or use glm." if settings.scale else "Use scale=True."
    return None if reached else f"The fit did not converge, so the weights are not the optimum. {remedy}"
