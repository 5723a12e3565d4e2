"""Drawing some nodes with their rare outcomes made common, and the weights that make up for it.

Each such node has a switch. When that is on, a discrete node takes any of its unusual states alike, and
any other a value far out in a tail. With q the mixture of the two ways and p the node's own distribution, a
block sums ln(q / p) in `log_ratios`, and takes it off the log-weights in the end.

A value's depth is -ln(2 · the share of its distribution that lies beyond it), negated below the median. So
under p the depth has a standard Laplace distribution, whatever the family and its arguments.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dslbn.ir import Floats
from dslbn_sampling.particles import Block

# No Laplace distribution ends. At an end the weights would pile up evenly, and hide the mass past it.
_SPREADS = (4.0, 20.0)
_USUAL = math.log(0.75)
_AIMED = 0.8  # the share of the depths that follow an aim
_FAR_RARER = math.log(1000)


class Aim(NamedTuple):
    """The chance that a node's switch is on; and, once there is a `spread`, where most of its depths lie."""

    boldness: float = 0.0
    depth: float = 0.0
    spread: float = 0.0

    def _mixture(self) -> Floats:
        """The shares, centres and spreads of the Laplace distributions that the depths come from."""
        aimed = _AIMED * (self.spread > 0)
        shares = (1 - aimed) / 2, (1 - aimed) / 2, aimed
        return np.array([shares, (0, 0, self.depth), (*_SPREADS, self.spread or 1)])

    def draw(self, count: int, generator: Generator) -> Any:
        shares, centres, spreads = self._mixture()
        kinds = np.searchsorted(np.cumsum(shares)[:-1], generator.random(count))
        return generator.laplace(centres[kinds], spreads[kinds])

    def log_gains(self, depths: Floats) -> Any:
        parts = (
            share / spread * np.exp(-abs(depths - centre) / spread)
            for share, centre, spread in self._mixture().T
        )
        return np.log(sum(parts)) + abs(depths)


class Proposal(NamedTuple):
    """Half the particles are plain, so that no weight more than doubles. The others share the `parts`.

    `rarity` is the typical log-ratio of the particles that it seeks. Without one it is a trial, in which
    every particle is of the last part.
    """

    parts: tuple[Mapping[int, Aim], ...] = ()
    rarity: float | None = None

    def boldness(self, nodes: Sequence[int]) -> dict[int, list[float]]:
        switched = (node for node in nodes if any(node in part for part in self.parts))
        return {node: [part.get(node, Aim()).boldness for part in self.parts] for node in switched}

    def start(self, block: Block) -> None:
        """The first stage: set the switches, and draw the depths."""
        generator, count, parts = block.generator, block.count, len(self.parts)
        chosen = np.full(count, parts - 1) if self.rarity is None else generator.integers(0, 2 * parts, count)
        block.log_ratios[:] = 0
        for node, boldness in block.layout.boldness.items():
            chances = boldness[-1] if self.rarity is None else np.array([*boldness, *[0] * parts])[chosen]
            block.switch(node)[:] = on = generator.random(count) < chances
            if node in block.layout.depths:
                aims = [(number, part[node]) for number, part in enumerate(self.parts) if node in part]
                block.depths(node)[:] = depths = generator.laplace(size=count)
                for number, aim in aims:
                    own = np.flatnonzero(on & (chosen == number))
                    block.depths(node)[own] = depths[own] = aim.draw(own.size, generator)
                for number, aim in aims:
                    block.log_ratios[number] += log_ratios(aim.log_gains(depths), aim.boldness)

    def correct(self, block: Block) -> None:
        """The last stage. The particles that met a fault were dropped, which is harmless only far out."""
        if self.rarity is None:
            block.log_weights[:] -= block.log_ratios[-1]
            return
        ratios = mixed(block.log_ratios)
        for error, where in block.faults:
            if ratios[where].min() < self.rarity + _FAR_RARER:
                raise error
        block.log_weights[:] -= ratios


def mixed(ratios: Floats) -> Any:
    """The log-ratios of a whole proposal, from a row of them for each part. With no part it is plain."""
    if not len(ratios):
        return 0.0
    return np.logaddexp(np.logaddexp.reduce(ratios) - math.log(len(ratios)), 0) - math.log(2)


def log_sum(logs: Floats) -> float:
    top = float(logs.max(initial=-np.inf))
    return top + math.log(np.exp(logs - top).sum()) if math.isfinite(top) else top


def log_ratios(log_gains: Any, boldness: float) -> Any:
    """ln(q / p), from ln of what turning the switch on multiplies an outcome's chance by."""
    return np.logaddexp(math.log1p(-boldness), (math.log(boldness) if boldness else -math.inf) + log_gains)


def flattened(log_chances: Floats) -> tuple[Floats, Floats]:
    """Equal chances for the possible states of each row but a usual one, and their log-gains."""
    possible = log_chances > -np.inf
    chosen = possible & ((log_chances < _USUAL) | (possible.sum(axis=-1, keepdims=True) == 1))
    count = chosen.sum(axis=-1, keepdims=True)
    return chosen / count, np.where(chosen, -np.log(count) - log_chances, -np.inf)
