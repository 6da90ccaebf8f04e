"""Classes that never occur in a level of a large factor: separation that counting finds, with no search."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import csc_array
lazy from scipy.sparse.linalg import splu

from deviance.data.columns import Array
from deviance.solve.cone import FLAT, generic, margins
from deviance.solve.problem import Batch, Problem

_MANY_LEVELS = 50  # under this, the general search is as quick as the pass that counts


@dataclass(frozen=True)
class Absences:
    problem: Problem
    slot: int
    absent: Array  # by class and level

    @cached_property
    def _cells(self) -> tuple[Array, Array]:
        """The class of each absence, and its level's column."""
        classes, levels = np.nonzero(self.absent)
        return classes, self.problem.places.coded[self.slot][levels]

    @cached_property
    def directions(self) -> Any:
        """A sparse column for each absence, which lowers that class by 1 on that level and moves nothing else."""
        (classes, columns), width = self._cells, self.problem.places.width
        lowered = np.eye(len(self.absent))[classes]
        against_reference = lowered[:, :1] - lowered[:, 1:]
        which, predictors = np.nonzero(against_reference)
        entries = against_reference[which, predictors], (predictors * width + columns[which], which)
        return csc_array(entries, shape=((len(self.absent) - 1) * width, len(classes)))

    @cached_property
    def direction(self) -> Array:
        return self.directions.sum(axis=1)

    @cached_property
    def pinned(self) -> Array:
        """A coefficient for each direction. The reference class has none, so a class that did occur lends its own."""
        classes, columns = self._cells
        present = self.absent.argmin(axis=0)[np.nonzero(self.absent)[1]]
        return (np.where(classes == 0, present, classes) - 1) * self.problem.places.width + columns

    def unpinned(self, vectors: Array) -> Array:
        """The columns, each moved along the directions until it is 0 at every pinned coefficient."""
        return self._less(self.directions[self.pinned], vectors[self.pinned], vectors)

    def orthogonal(self, vectors: Array, metric: Array) -> Array:
        """The columns, less their projection on the directions."""
        return self._less(self.directions.T @ metric @ self.directions, self.directions.T @ (metric @ vectors), vectors)

    def _less(self, matrix: Any, targets: Array, vectors: Array) -> Array:
        return vectors - self.directions @ splu(csc_array(matrix)).solve(targets)

    def divided_by(self, subspace: Array) -> tuple[Absences | None, Array]:
        """Those whose levels the subspace leaves alone; and the others' directions, which must be searched with it."""
        problem, probe = self.problem, subspace @ generic(subspace.shape[1])

        def moved(batch: Batch) -> Array:
            block = batch.block()
            gaps = margins(problem, block, problem.family.observed(batch.outcome), probe)
            return np.bincount(block.slots[self.slot].codes, (np.abs(gaps) > FLAT).any(axis=0), self.absent.shape[1])

        alone = problem.batches.reduce(moved) == 0
        others = replace(self, absent=self.absent & ~alone).directions.toarray()
        return (replace(self, absent=left) if (left := self.absent & alone).any() else None), others


def absences_in(problem: Problem) -> Absences | None:
    """Of the large factor that has most. Levels without a coefficient of their own are left to the search."""
    large = [at for at, levels in enumerate(problem.places.coded) if len(levels) >= _MANY_LEVELS]
    if not large or not problem.family.can_separate:
        return None

    def counts(batch: Batch) -> tuple[Array, ...]:
        slots, observed = batch.block().slots, problem.family.observed(batch.outcome)
        # A slope within each level is no indicator, so every class counts as present there.
        return tuple(
            np.array([np.bincount(slots[at].codes, row, len(problem.places.coded[at])) for row in observed])
            + (slots[at].values is not None)
            for at in large
        )

    found = [
        Absences(problem, at, (seen == 0) & seen.any(axis=0) & (problem.places.coded[at] < problem.places.width))
        for at, seen in zip(large, problem.batches.reduce(counts), strict=True)
    ]
    most = max(found, key=lambda each: np.count_nonzero(each.absent))
    return most if most.absent.any() else None
