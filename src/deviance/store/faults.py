"""The words in which the checks of a loaded fit are written."""

from typing import Any

import numpy as np

from deviance.data.columns import Array


def require(holds: Any, part: str) -> None:
    if not holds:
        raise ValueError(f"there is a fault in its {part}")


def has_floats(array: Array, *shape: int, finite: bool = True) -> bool:
    return array.dtype.kind == "f" and array.shape == shape and (not finite or bool(np.isfinite(array).all()))


def has_positions(array: Array, count: int, least: int = 0) -> bool:
    """Whether it is a list of whole numbers from `least` to under `count`."""
    if array.dtype.kind not in "iu" or array.ndim != 1:
        return False
    return not len(array) or (least <= int(array.min()) and int(array.max()) < count)
