"""Drawing a real or count node within intervals, and weighing it by their mass.

The mass is a difference of tails, on the side where they are small. Where even that has no digits left, far
out or in a very narrow interval, the draw comes from an exponential tangent to the density at the interval's
likelier end, and is weighed by the ratio of the two densities. That is unbiased, and they hardly differ.
A normal needs no tangent, since the core has its mass and quantiles anywhere.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import Generator

from dslbn.ir import Floats
from dslbn.ir.requests import Intervals
from dslbn.lower import truncated_normal
from dslbn.lower.families import Continuous, Counts, Law, Normal
from dslbn_sampling._chances import choose

_LEAST_MASS = 1e-100
_LEAST_SHARE = 1e-8  # of the tail that the mass was subtracted from
_WORTH_REJECTING = 0.1  # inverting a distribution function costs as much as dozens of plain draws
_REJECTION_ROUNDS = 12


def draw_within(
    law: Law, intervals: Intervals, generator: Generator, count: int, depths: Floats | None
) -> tuple[Floats, Floats]:
    """Values, at any `depths` in their interval, and log-weights. Without any mass they are 0 and -inf."""
    pieces = [_Piece(law, low, high, count) for low, high in intervals]
    log_masses = np.array([piece.log_mass for piece in pieces]).reshape(-1, count)
    log_weights = np.logaddexp.reduce(log_masses, axis=0, initial=-np.inf)
    chosen = choose(np.exp(log_masses - log_weights), generator.random(count)) if len(pieces) > 1 else 0
    values = np.zeros(count)
    for number, piece in enumerate(pieces):
        inside = (chosen == number) & (log_weights > -np.inf)
        plain, rough = np.flatnonzero(inside & ~piece.rough), np.flatnonzero(inside & piece.rough)
        if depths is None:
            piece.draw(plain, generator, values)
        else:
            piece.place(plain, depths[plain], values)
        if rough.size:
            far = _rough(law[rough], piece.low[rough], piece.high[rough])
            values[rough], corrections = far.draw(generator)
            log_weights[rough] += corrections
    return values, log_weights


def at_depths(law: Continuous, depths: Floats) -> Floats:
    """What `draw_within` gives where there is no interval, at a fraction of its cost."""
    values, tails = np.empty(len(depths)), np.exp(-abs(depths)) / 2
    for upper in (False, True):
        at = np.flatnonzero((depths > 0) == upper)
        values[at] = law[at].invert(tails[at], upper)
    return values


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
            log_mass[rough] = _rough(law[rough], low[rough], high[rough]).log_mass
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
        self.place(left, generator.laplace(size=left.size), values)

    def place(self, where: Any, depths: Floats, values: Floats) -> None:
        """Fill `values[where]` by inversion, on the side on which the whole distribution's tail is small."""
        near, far, upper = self.near[where], self.far[where], self.upper[where]
        beyond = np.exp(-abs(depths)) / 2 * (near - far)
        whole = np.where((depths > 0) == upper, far + beyond, near - beyond)
        if (turned := (depths > 0) & (whole > 0.5)).any():
            whole[turned] = self.law[where[turned]].tail(self.high[where[turned]], True) + beyond[turned]
        for side in (False, True):
            if (own := (upper | turned) == side).any():
                at = where[own]
                values[at] = _invert(self.law[at], whole[own], side, self.low[at], self.high[at])


def _invert(law: Law, tails: Floats, upper: bool, low: Floats, high: Floats) -> Any:
    if isinstance(law, Continuous):
        return np.clip(law.invert(tails, upper), low, high)  # against rounding only
    assert isinstance(law, Counts)
    depth = -np.log(np.maximum(np.minimum(tails, 1 - tails + 1e-16), 1e-300))
    reach = np.sqrt(2 * law.mean * depth) + depth  # Bernstein's bound
    low, high = np.clip([np.floor(law.mean - reach), np.ceil(law.mean + reach)], low, high)
    for _ in range(int((high - low).max()).bit_length()):
        at = np.flatnonzero(low < high)
        middle = low[at] + np.floor((high[at] - low[at]) / 2)
        found = law[at].tail(middle, upper)
        reached = found <= tails[at] if upper else found >= tails[at]
        low[at], high[at] = np.where(reached, low[at], middle + 1), np.where(reached, middle, high[at])
    return high


def _rough(law: Law, low: Floats, high: Floats) -> _Tangent | _TruncatedNormal:
    return (_TruncatedNormal if isinstance(law, Normal) else _Tangent)(law, low, high)


class _TruncatedNormal:
    def __init__(self, law: Law, low: Floats, high: Floats) -> None:
        self.args = low, high, law.args[0], law.args[1]
        self.log_mass = truncated_normal.log_masses(*self.args)

    def draw(self, generator: Generator) -> tuple[Floats, float]:
        levels = generator.random(len(self.log_mass)).clip(2.0**-53)
        return truncated_normal.quantiles(levels, *self.args), 0.0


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
