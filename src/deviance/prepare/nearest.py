"""The exact nearest neighbours, by brute force in cache-sized runs."""

import numpy as np

from deviance.data.columns import Array
from deviance.runtime.compiled import compiled

_RUN = 512


@compiled()
def find_nearest(donors: Array, inverse: Array, points: Array, caps: Array, nearest: Array, squares: Array) -> None:
    """Each point's nearest donors, ties to the earlier, and their squared distances, which start as infinite.

    A column adds its scaled difference squared, or the point's cap for it if that is less. So a cap of 1 makes
    codes count as the same or not, and a cap of 0 skips a gap.
    """
    width, count = donors.shape
    totals, last = np.empty(_RUN), nearest.shape[1] - 1
    for start in range(0, count, _RUN):
        size = min(_RUN, count - start)
        for point in range(len(points)):
            totals[:] = 0.0
            for column in range(width):
                values, own = donors[column, start : start + size], points[point, column]
                scale, cap = inverse[column], caps[point, column]
                for at in range(size):
                    square = ((values[at] - own) * scale) ** 2
                    totals[at] += square if square < cap else cap
            worst = squares[point, last]
            for at in range(size):
                if totals[at] < worst:
                    place = last
                    while place and squares[point, place - 1] > totals[at]:
                        squares[point, place] = squares[point, place - 1]
                        nearest[point, place] = nearest[point, place - 1]
                        place -= 1
                    squares[point, place], nearest[point, place] = totals[at], start + at
                    worst = squares[point, last]
