"""The response in one piece, for work that needs all the rows at once."""

import numpy as np

from deviance.data.source import Source
from deviance.solve.family import Outcome
from deviance.solve.sample import Part


def whole_outcome(parts: Source[Part]) -> Outcome:
    pieces = parts.reduce(lambda part: [(part[1].values, part[1].weights, part[1].offset)])
    values, weights, offset = (
        None if each[0] is None else np.concatenate(each, axis=-1) for each in zip(*pieces, strict=True)
    )
    assert values is not None
    return Outcome(values, weights, offset)
