"""Seeds, and the random draws that follow from them: NumPy's, or R's own."""

import numbers
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from deviance.runtime.errors import DevianceError, check_choice

_STATE_WORDS = 624
_WORD = 2**32
_IN_CACHE = 1_000_000  # positions


@dataclass(frozen=True)
class RSeed:
    """Draws as R does after `set.seed(seed)`, afresh at each use.

    `sample_kind="Rounding"` is the sampler of R before 3.6.
    """

    seed: int
    sample_kind: str = "Rejection"

    def __post_init__(self) -> None:
        if not isinstance(self.seed, numbers.Integral) or not abs(self.seed) < 2**31:
            raise DevianceError(f"R's seeds are whole numbers of less than 2**31 in size, not {self.seed!r}.")
        object.__setattr__(self, "seed", int(self.seed))
        object.__setattr__(self, "sample_kind", str(self.sample_kind).capitalize())
        check_choice("sample_kind", self.sample_kind, ("Rejection", "Rounding"))


Seed = int | RSeed


def checked_seed(seed: object) -> Seed:
    """A user's seed as plain data. None is 0, so that results repeat unless the user asks otherwise."""
    if isinstance(seed, RSeed):
        return seed
    if seed is not None and not (isinstance(seed, numbers.Integral) and int(seed) >= 0):
        raise DevianceError(f"seed must be a whole number from 0 up, or an RSeed, not {seed!r}.")
    return int(seed or 0)


def generator(seed: Seed, *stream: int) -> np.random.Generator:
    """For draws that have no counterpart in R. Each `stream`, such as a tree's number, is independent."""
    return np.random.default_rng(
        np.random.SeedSequence(seed.seed % _WORD if isinstance(seed, RSeed) else seed, spawn_key=stream)
    )


class Sampler(Protocol):
    def sample(self, count: int, size: int, replace: bool = False) -> np.ndarray:
        """`size` of the positions under `count`."""


def sampler(seed: Seed) -> Sampler:
    return _RSampler(seed) if isinstance(seed, RSeed) else _NumPySampler(seed)


class _NumPySampler:
    def __init__(self, seed: int) -> None:
        self._random = generator(seed)

    def sample(self, count: int, size: int, replace: bool = False) -> np.ndarray:
        if replace:
            return self._random.integers(count, size=size)
        # The same order either way, but more of the narrow numbers stay in the cache.
        order = np.arange(count, dtype=np.int32 if _IN_CACHE < count < 2**31 else np.intp)
        self._random.shuffle(order)
        return order[:size].astype(np.intp, copy=False)


class _RSampler:
    """R's `sample`, less 1, on its default Mersenne Twister."""

    def __init__(self, seed: RSeed) -> None:
        self._rounds, self._words = seed.sample_kind == "Rounding", _twister_words(seed.seed)

    def _below(self, count: int) -> int:
        if self._rounds:
            return int(count * (next(self._words) / _WORD))
        bits = (count - 1).bit_length()
        while True:
            value = next(self._words) >> 16
            for _ in range(bits // 16):
                value = value << 16 | next(self._words) >> 16
            if (value := value & (1 << bits) - 1) < count:
                return value

    def sample(self, count: int, size: int, replace: bool = False) -> np.ndarray:
        if replace:
            return np.array([self._below(count) for _ in range(size)], np.intp)
        if count > 1e7 and size <= count / 2:  # here R draws again on a repeat
            distinct: dict[int, None] = {}
            while len(distinct) < size:
                distinct[self._below(count)] = None
            return np.array(list(distinct), np.intp)
        left, drawn = list(range(count)), []
        for _ in range(size):
            drawn.append(left[at := self._below(len(left))])
            left[at] = left[-1]
            left.pop()
        return np.array(drawn, np.intp)


def _twister_words(seed: int) -> Iterator[int]:
    """R fills the state from a congruential generator, after 51 of its steps."""
    state = []
    for _ in range(51 + _STATE_WORDS):
        state.append(seed := (69069 * seed + 1) % _WORD)
    twister = np.random.MT19937()
    twister.state = {"bit_generator": "MT19937", "state": {"key": np.array(state[51:], np.uint32), "pos": _STATE_WORDS}}
    while True:
        yield from twister.random_raw(1024).tolist()
