"""A normal within an interval, against quadrature of its density around the interval's likeliest point."""

import math

import numpy as np
import pytest
from scipy.integrate import quad

from dslbn.lower.truncated_normal import log_masses, quantiles

INF = math.inf
CASES = [  # low, high, mean, sd
    (-INF, INF, 3, 2),
    (-1, 2, 0, 1),
    (0, 0.02, -25, 1),
    (5, INF, 0, 1),
    (0, INF, -40, 1),
    (0, INF, -3e3, 2),
    (0, INF, -1e9, 1),
    (0, 1e-200, -1e100, 1e-20),
    (0, 1e-9, 1e9, 1e9),
    (-1e-7, 3e-7, 0, 1),
    (0, 1e-4, -2, 1),
]
CASES += [(-high, -low, -mean, sd) for low, high, mean, sd in CASES]


def log_mass(low, high, mean, sd):
    """ln of the density at the likeliest point, and ln of the mass over that."""
    top = min(max(mean, low), high)
    z = (top - mean) / sd
    reach = 50 / (1 + abs(z))
    ends = max((low - top) / sd, -reach), min((high - top) / sd, reach)
    area = quad(lambda t: math.exp(-t * (z + t / 2)), *ends, epsabs=0, epsrel=1e-12)[0]
    return -z * z / 2 - math.log(2 * math.pi) / 2, math.log(area)


def test_masses():
    expected = [sum(log_mass(*case)) for case in CASES]
    assert log_masses(*np.array(CASES).T) == pytest.approx(expected, rel=1e-12, abs=1e-12)


@pytest.mark.parametrize("case", CASES)
def test_quantiles(case):
    low, high, mean, sd = case
    levels = np.array([0.001, 0.3, 0.5, 0.999])
    peak, whole = log_mass(*case)
    for level, value in zip(levels, quantiles(levels, *case)):
        below = abs(low - mean) <= abs(high - mean)  # the part that holds the likeliest end
        own_peak, part = log_mass(*((low, value) if below else (value, high)), mean, sd)
        assert math.exp(own_peak - peak + part - whole) == pytest.approx(level if below else 1 - level, 1e-6)


def test_an_interval_without_width_or_beyond_doubles_has_no_mass_and_still_holds_its_quantiles():
    lows, highs = np.array([1, 1e200, -INF]), np.array([1, INF, -1e200])
    assert (log_masses(lows, highs, 0.0, 1.0) == -INF).all()
    assert quantiles(np.full(3, 0.5), lows, highs).tolist() == [1, 1e200, -1e200]
