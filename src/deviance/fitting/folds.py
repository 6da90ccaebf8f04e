"""The folds in which a fit cross-validates its own penalty."""

import numpy as np

from deviance.data.columns import Array, as_factor, label
from deviance.fitting.fit import Penalty
from deviance.fitting.likelihood import Setup, positions_of
from deviance.runtime.errors import DevianceError, counted


def fold_codes(setup: Setup, options: Penalty) -> Array:
    """A code for each row of the table: from the given labels, or at random within classes."""
    family = setup.family
    positions = positions_of(setup.parts)
    strata = np.zeros(len(positions), np.intp)
    if family.can_separate:
        strata = np.concatenate(setup.parts.reduce(lambda part: [np.asarray(family.strata(part[1])[0], np.intp)]))
    if isinstance(options.folds, str):
        labels = as_factor(setup.table.column(options.folds)).codes[positions]
        if labels.min() < 0:
            raise DevianceError(
                f"The fold is a gap in {setup.table.row_name(int(positions[labels.argmin()]))}. Fill it in."
            )
        codes = np.unique(labels, return_inverse=True)[1]
    elif options.folds > len(positions):
        raise DevianceError(f"There are {options.folds:,} folds for {counted(len(positions), 'row')}. Use fewer.")
    else:
        shuffled = np.random.default_rng(options.seed).permutation(len(positions))
        codes = np.empty(len(positions), np.intp)
        codes[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(positions)) % options.folds
    if not 2 <= codes.max() + 1 <= 1_000:
        raise DevianceError(f"Cross-validation needs from 2 to 1,000 folds, not {codes.max() + 1:,}.")
    if family.can_separate:
        _check_classes(setup, codes)
    folds = np.zeros(setup.table.size, np.intp)
    folds[positions] = codes
    return folds


def _check_classes(setup: Setup, codes: Array) -> None:
    observed = np.concatenate(setup.parts.reduce(lambda part: [setup.family.observed(part[1])]), axis=1)
    response = setup.response
    names = [label(response.classes[k]) for k in response.order] if response.classes else ["0", "above 0"]
    for name, rows in zip(names, observed, strict=True):
        if rows.sum() - np.bincount(codes[rows], minlength=1).max() < 2:
            raise DevianceError(
                f"The class {name} has {counted(int(rows.sum()), 'row')}, too few for these folds: every training "
                "set needs two. Pool it with another, change the folds, or give penalty=."
            )
