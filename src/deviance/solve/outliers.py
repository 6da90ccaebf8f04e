"""Rows so far out, as with a code of 9999999 for a gap, that beside them all the others would look alike."""

from dataclasses import dataclass

import numpy as np

from deviance.data.columns import Array
from deviance.design.block import Block
from deviance.solve.problem import Batch, Problem

_FAR, _NEAR = 1e3, 30  # typical sizes: a row past the first counts as if it were at the second
_MOST_SHRUNK = 1e8  # so that a margin of 1 is never a tie


@dataclass(frozen=True)
class Outliers:
    typical: Array | None  # the size of each column of numbers; None if no row is far out
    farthest: float = 1.0  # the greatest of `sizes`

    @staticmethod
    def among(problem: Problem) -> Outliers:
        def logs(batch: Batch) -> tuple[Array, Array, list[Array]]:
            sizes = _numbers(batch.block())
            return np.log(sizes + (zero := sizes == 0)).sum(axis=1), (~zero).sum(axis=1), [sizes.max(axis=1)]

        total, count, largest = problem.batches.reduce(logs)
        typical = np.exp(total / np.maximum(count, 1))  # the geometric mean, which a few rows hardly move
        reach = float((np.array(largest) / typical).max(initial=0))
        return Outliers(typical, min(reach / _NEAR, _MOST_SHRUNK)) if reach > _FAR else Outliers(None)

    def sizes(self, block: Block) -> Array:
        """What to divide each row by: 1 unless it is far out."""
        if self.typical is None:
            return np.ones(len(block))
        reach = (_numbers(block) / self.typical[:, None]).max(axis=0)
        return np.where(reach > _FAR, np.minimum(reach / _NEAR, _MOST_SHRUNK), 1.0)


def _numbers(block: Block) -> Array:
    slopes = [slot.values for slot in block.slots if slot.values is not None]
    dense = block.dense[: len(block.dense) - block.places.derived]  # what is left of a column may be mostly rounding
    return np.abs(np.vstack([dense, *slopes]) if slopes else dense)
