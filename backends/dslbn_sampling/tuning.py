"""The cross-entropy method: moving a proposal towards the heaviest of the particles that it drew."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from dslbn.ir import Floats
from dslbn_sampling.proposals import Aim, log_sum

MOST_BOLD = 0.9
_ELITE = 20  # the particles that aims are tuned to; half as many effective ones make a lead firm
_MOST_ROUNDS, _MOST_STALLS = 30, 2
_PACE = 0.8  # of the way to the elite, in one round
_THINNING = 4  # the power that the share of the elite with a switch on is raised to
_SPREADS, _DEEPEST = (1.5, 20.0), 200.0  # of an aim; past a depth of 400, inverse distribution functions fail


class Lead(NamedTuple):
    """ln of a mass; and if that is firm, aims that find it."""

    mass: float = -math.inf
    aims: Mapping[int, Aim] | None = None


def follow(
    send: Callable[[Mapping[int, Aim]], Report | None],
    aims: Mapping[int, Aim],
    thinning: bool,
    faintest: float,
) -> Lead:
    """Tune the aims until they measure the mass that `send` reports on, or until that stops growing.

    Where many switches start on, most are idle. `thinning` keeps only those that nearly all of the elite
    have on, for as long as that helps.
    """
    mass, stalls, fallback = -math.inf, 0, None
    for _ in range(_MOST_ROUNDS):
        found, before = send(aims), mass
        mass = log_sum(found.logs) if found else -math.inf
        if fallback and mass < before + 1:
            aims, mass, thinning, fallback = fallback, before, False, None
            continue
        if not found:
            return Lead(before)
        tuned, shares = found.tune(aims), np.exp(found.logs - mass)
        if np.sum(shares**2) <= 2 / _ELITE:
            return Lead(mass, tuned)
        aims, fallback = (found.tune(aims, _THINNING), tuned) if thinning else (tuned, None)
        stalls += mass < before + 1
        if stalls > _MOST_STALLS or mass < faintest:
            break
    return Lead(mass)


class Report(NamedTuple):
    """The particles that count, with ln of their shares of the mass."""

    logs: Floats
    log_ratios: Floats
    switches: Any
    depths: dict[int, Floats]

    def tune(self, before: Mapping[int, Aim], power: int = 1) -> dict[int, Aim]:
        """Aims that draw more like the heaviest. None weighs more than the last of the elite."""
        elite = np.sort(self.logs)[-_ELITE:][0]
        kept = np.flatnonzero(self.logs > elite - 5)
        weights = np.exp(np.minimum(self.logs[kept] - elite, 0))
        aims, least = {}, min(1 / len(before), 0.25)
        for (node, aim), on in zip(before.items(), self.switches[:, kept] * (weights / weights.sum())):
            share = float(on.sum())
            boldness = min(max(_PACE * share**power + (1 - _PACE) * aim.boldness, least), MOST_BOLD)
            aims[node] = aim._replace(boldness=boldness)
            if share and node in self.depths:
                depths = self.depths[node][kept]
                depth = float(np.sum(on * depths)) / share
                spread = np.clip(1.5 * np.sum(on * abs(depths - depth)) / share, *_SPREADS)
                aims[node] = Aim(boldness, min(max(depth, -_DEEPEST), _DEEPEST), spread)
        return aims
