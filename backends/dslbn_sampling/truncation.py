"""Drawing a real or count node within intervals, and weighing it by their mass.

The mass is a difference of tails, on the side where they are small. Where even that has no digits left, far
out or in a very narrow interval, the draw comes from an exponential tangent to the density at the interval's
likelier end, and is weighed by the ratio of the two densities. That is unbiased, and they hardly differ.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import Generator

from dslbn.ir import Floats
from dslbn.ir.requests import Intervals
from dslbn.lower.families import Continuous, Law
from dslbn_sampling._chances import choose

_LEAST_MASS = 1e-100
_LEAST_SHARE = 1e-8  # of the tail that the mass was subtracted from
_WORTH_REJECTING = 0.1  # inverting a distribution function costs as much as dozens of plain draws
_REJECTION_ROUNDS = 12


def draw_within(law: Law, intervals: Intervals, generator: Generator, count: int) -> tuple[Floats, Floats]:
    """Values and log-weights. A particle for which the intervals have no mass gets 0 and -inf."""
    pieces = [_Piece(law, low, high, count) for low, high in intervals]
    log_masses = np.array([piece.log_mass for piece in pieces]).reshape(-1, count)
    log_weights = np.logaddexp.reduce(log_masses, axis=0, initial=-np.inf)
    chosen = choose(np.exp(log_masses - log_weights), generator.random(count)) if len(pieces) > 1 else 0
    values = np.zeros(count)
    for number, piece in enumerate(pieces):
        inside = (chosen == number) & (log_weights > -np.inf)
        plain, rough = np.flatnonzero(inside & ~piece.rough), np.flatnonzero(inside & piece.rough)
        piece.draw(plain, generator, values)
        if rough.size:
            tangent = _Tangent(law[rough], piece.low[rough], piece.high[rough])
            values[rough], corrections = tangent.draw(generator)
            log_weights[rough] += corrections
    return values, log_weights


class _Piece:
    """One interval, cut to each particle's support. Its mass is `near - far`, both upper or lower tails."""

    def __init__(self, law: Law, start: float, end: float, count: int) -> None:
        shape = (max(map(len, law.args)),)  # constant arguments need one mass only
        low = np.broadcast_to(np.maximum(start, law.support[0]), shape)
        high = np.broadcast_to(np.minimum(end, law.support[1]), shape)
        before = low - 1 if law.counts else low
        far, near = np.array(law.tail(before, False)), np.array(law.tail(high, False))
        upper = far > 0.5
        if upper.any():
            near[upper], far[upper] = law[upper].tail(before[upper], True), law[upper].tail(high[upper], True)
        rough = (before < high) & ~(near - far > np.maximum(_LEAST_MASS, _LEAST_SHARE * near))
        log_mass = np.where(before < high, np.log(near - far), -np.inf)
        if rough.any():
            log_mass[rough] = _Tangent(law[rough], low[rough], high[rough]).log_mass
        self.law = law
        self.low, self.high, self.near, self.far, self.upper, self.rough, self.log_mass = (
            np.broadcast_to(array, count) for array in (low, high, near, far, upper, rough, log_mass)
        )

    def draw(self, where: Any, generator: Generator, values: Floats) -> None:
        """Fill `values[where]`: by rejection where that is quick, and by inversion for those left."""
        likely = self.near[where] - self.far[where] > _WORTH_REJECTING
        trying = where[likely]
        for _ in range(_REJECTION_ROUNDS):
            if trying.size:
                values[trying] = drawn = self.law[trying].draw(generator, trying.size)
                trying = trying[(drawn < self.low[trying]) | (drawn > self.high[trying])]
        left = np.concatenate([where[~likely], trying])
        for upper in (False, True):
            side = left[self.upper[left] == upper]
            if side.size:
                shares = generator.random(side.size).clip(2.0**-53)
                tails = self.far[side] + shares * (self.near[side] - self.far[side])
                values[side] = _invert(self.law[side], tails, upper, self.low[side], self.high[side])


def _invert(law: Law, tails: Floats, upper: bool, low: Floats, high: Floats) -> Any:
    if isinstance(law, Continuous):
        return np.clip(law.invert(tails, upper), low, high)  # against rounding only
    start = np.maximum(low, law.args[0])  # a Poisson's mass ends a few sds past this
    high = np.minimum(high, np.ceil(start + 12 * np.sqrt(start) + 40))
    for _ in range(int((high - low).max()).bit_length()):
        middle = np.floor((low + high) / 2)
        reached = law.tail(middle, True) <= tails if upper else law.tail(middle, False) >= tails
        low, high = np.where(reached, low, middle + 1), np.where(reached, middle, high)
    return high


class _Tangent:
    """The density at the likelier end of an interval, falling off exponentially towards the other end."""

    def __init__(self, law: Law, low: Floats, high: Floats) -> None:
        self.law, self.low, self.high = law, low, high
        at_low, at_high = law.log_density(low), law.log_density(high)
        from_low = (at_low >= at_high) & np.isfinite(low)
        self.end, self.direction = np.where(from_low, low, high), np.where(from_low, 1, -1)
        self.peak = np.maximum(at_low, at_high)
        if isinstance(law, Continuous):
            width, rate = high - low, -self.direction * law.slope(self.end)
        else:
            width, rate = high - low + 1, self.peak - law.log_density(self.end + self.direction)
        self.rate = np.fmin(np.fmax(rate, 1e-9 / width), 700 if law.counts else np.inf)
        self.share = -np.expm1(-self.rate * width)
        unit = -np.expm1(-self.rate) if law.counts else self.rate
        self.log_mass = np.where(self.peak > -np.inf, self.peak + np.log(self.share) - np.log(unit), -np.inf)

    def draw(self, generator: Generator) -> tuple[Floats, Floats]:
        """Values, and ln of the density over the tangent at each."""
        distance = -np.log1p(-generator.random(len(self.end)) * self.share) / self.rate
        distance = np.floor(distance) if self.law.counts else distance
        values = np.clip(self.end + self.direction * distance, self.low, self.high)
        return values, self.law.log_density(values) - self.peak + self.rate * abs(values - self.end)
