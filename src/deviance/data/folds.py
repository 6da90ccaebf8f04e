"""Dealing rows into folds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from deviance.data.columns import Array
from deviance.runtime.errors import DevianceError, counted
from deviance.runtime.seeds import Sampler


def by_unit(strata: Array, units: Array | None) -> tuple[Array, Array | slice]:
    """Each unit's stratum, which is the commonest among its rows, and each row's unit. By default a row is a unit."""
    if units is None:
        return strata, slice(None)
    owners = np.unique(units, return_inverse=True)[1]
    count = int(strata.max()) + 1
    pairs, sizes = np.unique(owners * count + strata, return_counts=True)
    commonest = np.empty(owners.max() + 1, np.intp)
    order = np.argsort(sizes, kind="stable")
    commonest[pairs[order] // count] = pairs[order] % count  # the last assignment to each unit stands
    return commonest, owners


def shuffled_within(strata: Array, draws: Sampler) -> Array:
    """The positions in a random order, stratum by stratum."""
    shuffled = draws.sample(len(strata), len(strata))
    return shuffled[np.argsort(strata[shuffled], kind="stable")]


def hands(strata: Array, folds: int, draws: Sampler, noun: str) -> list[Array]:
    """The positions in each fold, spread evenly within strata."""
    if folds > len(strata):
        raise DevianceError(f"There are {folds:,} folds for {counted(len(strata), noun)}. Use fewer.")
    shuffled = shuffled_within(strata, draws)
    return [shuffled[fold::folds] for fold in range(folds)]


def dealt(strata: Array, units: Array | None, folds: int, draws: Sampler) -> Array:
    """A fold for each row, the same for all the rows of a unit."""
    strata, owners = by_unit(strata, units)
    codes = np.empty(len(strata), np.intp)
    for fold, hand in enumerate(hands(strata, folds, draws, "row" if units is None else "group")):
        codes[hand] = fold
    return codes[owners]


@dataclass(frozen=True)
class HashedFolds:
    """Stands for an array with a random fold for each row of a table that is too long for one."""

    count: int
    salt: int = 0

    def __getitem__(self, keys: Array) -> Array:
        """The keys are row numbers, or the hashes of groups."""
        mixed = pd.util.hash_array(keys.astype(np.uint64) + np.uint64(self.salt))
        return (mixed % np.uint64(self.count)).astype(np.intp)

    def max(self) -> int:
        return self.count - 1
