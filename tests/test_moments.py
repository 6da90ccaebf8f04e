import math
import operator
import statistics
from functools import reduce

import numpy as np
import pytest

from deviance.data.moments import Moments


def merged(values, parts):
    return reduce(operator.add, map(Moments.of, np.array_split(values, parts)))


@pytest.mark.parametrize("centre", [0, 1e6, -1e12])
@pytest.mark.parametrize("parts", [1, 7, 300])
def test_parts_add_up_to_the_exact_mean_and_deviation(centre, parts):
    random = np.random.default_rng(parts)
    values = centre + random.normal(size=200)
    values[random.random(200) < 0.1] = np.nan
    found, known = merged(values, parts), values[~np.isnan(values)].tolist()
    assert (found.count, found.low, found.high) == (len(known), min(known), max(known))
    assert found.mean == pytest.approx(statistics.mean(known), rel=1e-15, abs=1e-15)
    assert found.sd == pytest.approx(statistics.stdev(known), rel=1e-14)


def test_a_constant_has_its_own_value_and_no_spread():
    found = merged(np.full(100, 0.1), 7)
    assert (found.mean, found.sd) == (0.1, 0)


@pytest.mark.parametrize("parts", [1, 3])
def test_what_is_undefined_is_nan(parts):
    assert merged(np.full(3, np.nan), parts).count == 0
    assert math.isnan(merged(np.array([4]), parts).sd)
    infinite = merged(np.array([1, np.inf, 2]), parts)
    assert infinite.mean == math.inf and math.isnan(infinite.sd)
    assert math.isnan(merged(np.array([-np.inf, 1, np.inf]), parts).mean)
