"""The folds in which a fit cross-validates its own choices."""

import numpy as np

from deviance.data.columns import Array, as_factor, label
from deviance.data.folds import HashedFolds, dealt
from deviance.data.table import GIVEN_FOLDS, MOST_GATHERED
from deviance.design.factors import Tally, recoded
from deviance.fitting.likelihood import Setup, positions_of
from deviance.runtime.errors import DevianceError, counted, whole_number
from deviance.runtime.seeds import RSeed, Seed, generator, sampler


def streamed_folds(setup: Setup, folds: int | str, seed: Seed) -> Array | HashedFolds:
    """Those that the table would get in memory, unless they are random and it is too long to draw them."""
    if isinstance(folds, int):
        salt = int(generator(seed).integers(2**62))
        return (
            fold_codes(setup, folds, seed)
            if setup.rows <= MOST_GATHERED
            else HashedFolds(whole_number("folds", folds, 2, 1_000), salt)
        )
    setup.table.require(folds)
    levels = Tally.over(setup.table, folds).levels()
    whole_number("The number of folds", len(levels.values), 2, 1_000)
    codes = np.concatenate(
        setup.table.chunks.reduce(lambda chunk: [recoded(chunk[folds], levels, folds, "error").codes])
    )
    if codes.min() < 0:
        raise DevianceError(f"The fold is a gap in {setup.table.row_name(int(codes.argmin()))}. Fill it in.")
    return codes


def fold_codes(setup: Setup, folds: int | str, seed: Seed) -> Array:
    """A code for each row of the table: from a column of labels, or at random within classes and whole units."""
    table, positions = setup.table, positions_of(setup.parts)
    if folds == GIVEN_FOLDS and folds not in table.names:
        folds = 10  # the labels belonged to other rows
    if isinstance(folds, str):
        labels = as_factor(table.column(folds)).codes[positions]
        if labels.min() < 0:
            raise DevianceError(f"The fold is a gap in {table.row_name(int(positions[labels.argmin()]))}. Fill it in.")
        codes = np.unique(labels, return_inverse=True)[1]
        if table.units is not None and _divides(codes, table.units[positions]):
            return fold_codes(setup, int(codes.max()) + 1, seed)
    elif isinstance(seed, RSeed) and table.units is None and folds <= len(positions):
        codes = sampler(seed).sample(len(positions), len(positions)) % folds  # as cv.glmnet and rpart
    elif table.units is None:
        codes = dealt(_strata(setup), None, folds, sampler(seed))
    else:
        units = table.units[positions]
        codes = dealt(
            _strata(setup), units, max(min(folds, int(np.count_nonzero(np.bincount(units)))), 2), sampler(seed)
        )
    if not 2 <= codes.max() + 1 <= 1_000:
        raise DevianceError(f"Cross-validation needs from 2 to 1,000 folds, not {codes.max() + 1:,}.")
    by_row = np.zeros(table.size, np.intp)
    by_row[positions] = codes
    return by_row


def _divides(codes: Array, units: Array) -> bool:
    """Whether any unit has rows in two folds."""
    last = np.empty(units.max() + 1, codes.dtype)
    last[units] = codes
    return bool((last[units] != codes).any())


def _strata(setup: Setup) -> Array:
    if not setup.family.can_separate:
        return np.zeros(setup.rows, np.intp)
    return np.concatenate(setup.parts.reduce(lambda part: [np.asarray(setup.family.strata(part[1])[0], np.intp)]))


def check_classes(setup: Setup, folds: Array) -> None:
    """That every training set has two rows of each class."""
    codes = folds[positions_of(setup.parts)]
    observed = np.concatenate(setup.parts.reduce(lambda part: [setup.family.observed(part[1])]), axis=1)
    response = setup.response
    names = [label(response.classes[k]) for k in response.order] if response.classes else ["0", "above 0"]
    for name, rows in zip(names, observed, strict=True):
        if rows.sum() - np.bincount(codes[rows], minlength=1).max() < 2:
            raise DevianceError(
                f"The class {name} has {counted(int(rows.sum()), 'row')}, too few for these folds: every training "
                "set needs two. Pool it with another, change the folds, or give penalty=."
            )
