"""The mean and spread of numbers that come in parts."""

import math
from dataclasses import dataclass

import numpy as np

from deviance.data.columns import Array


@dataclass(frozen=True)
class Moments:
    """Of numbers, without their gaps. Those of different rows add up, so one pass over a table finds them."""

    count: int = 0
    low: float = math.nan
    high: float = math.nan
    origin: float = math.nan  # near the mean,
    shift: float = 0.0  # which is kept as a distance from it, so that merging loses no digits far from 0
    squares: float = math.nan  # about the mean

    @staticmethod
    def of(values: Array) -> Moments:
        if len(values) and math.isnan(low := float(values.min())):
            return Moments.of(values[~np.isnan(values)])
        if not len(values):
            return Moments()
        count, high = len(values), float(values.max())
        if math.isinf(low) or math.isinf(high):
            return Moments(count, low, high, low + high)
        if low == high:  # or the rounding of its mean would pass for variation
            return Moments(count, low, high, low, 0.0, 0.0)
        origin = float(values.mean(dtype=np.float64))
        deviations = np.subtract(values, origin, dtype=np.float64)
        shift = float(deviations.mean())
        squares = float(np.square(deviations, out=deviations).sum()) - count * shift * shift
        return Moments(count, low, high, origin, shift, max(squares, 0.0))

    def __add__(self, other: Moments) -> Moments:
        if not (self.count and other.count):
            return self if self.count else other
        count, low, high = self.count + other.count, min(self.low, other.low), max(self.high, other.high)
        if math.isinf(low) or math.isinf(high):
            return Moments(count, low, high, low + high)
        gap, share = (other.origin - self.origin) + (other.shift - self.shift), other.count / count
        squares = self.squares + other.squares + gap * gap * self.count * share
        return Moments(count, low, high, self.origin, self.shift + gap * share, squares)

    @property
    def mean(self) -> float:
        return self.origin + self.shift

    @property
    def sd(self) -> float:
        """As R's `sd`, with one less than the count, and so NaN for a single value."""
        return math.sqrt(self.squares / (self.count - 1)) if self.count > 1 else math.nan
