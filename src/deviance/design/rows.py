"""A run of rows with the formula's variables evaluated, and the search for gaps in them."""

from dataclasses import dataclass

import numpy as np

from deviance.data.columns import Array, Column, Factor, Numbers, taken

LARGEST = 1e100  # so that squares and their sums stay within floating point


class _Packed(Numbers):
    def __reduce__(self) -> str:
        """By name, so that it is still itself after coming back from a worker."""
        return "PACKED"


PACKED = _Packed(np.zeros(0))


@dataclass(slots=True)
class Rows:
    positions: range | Array  # where each stands in the table
    variables: list[Column]
    offset: Array | None = None
    response: Column | None = None
    weights: Array | None = None
    packed: Array | None = None  # plain numeric variables as one matrix; `variables` then has PACKED for each

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def numbers(self) -> Array:
        if isinstance(self.positions, range):
            return np.arange(self.positions.start, self.positions.stop)
        return self.positions

    def taken(self, which: Array | slice) -> Rows:
        positions = self.positions[which] if isinstance(which, slice) else self.numbers[which]
        return Rows(
            positions,
            [column if column is PACKED else taken(column, which) for column in self.variables],
            None if self.offset is None else self.offset[which],
            None if self.response is None else taken(self.response, which),
            None if self.weights is None else self.weights[which],
            None if self.packed is None else _columns_of(self.packed, which),
        )

    def runs(self, size: int) -> list[slice]:
        """About equal runs of at most this many rows."""
        count = -(-len(self) // size)
        return [slice(run * len(self) // count, (run + 1) * len(self) // count) for run in range(count)]


def _columns_of(matrix: Array, which: Array | slice) -> Array:
    # Row by row, which reads memory in order where NumPy's own indexing would not.
    return matrix[:, which] if isinstance(which, slice) else np.array([row.take(which) for row in matrix])


def is_plain(column: Column) -> bool:
    """True if a quick look shows no gap and no value of extreme size."""
    if isinstance(column, Factor):
        return not len(column.codes) or column.codes.min() >= 0
    if column.values.dtype.kind != "f":
        return True
    values = column.values if column.values.ndim == 1 else column.values.ravel()
    return LARGEST**-2 < float(values.dot(values)) < LARGEST**2
