"""Drawing some nodes with their rare outcomes made common, and the weights that make up for it.

Each such node has a switch. When that is on, a discrete node takes any of its possible states alike, and
any other a value far out in a tail. With q the mixture of the two ways and p the node's own distribution, a
block sums ln(q / p) in `log_ratios`, and takes it off the log-weights in the end.

A value's depth is -ln(2 · the share of its distribution that lies beyond it), negated below the median. So
under p the depth has a standard Laplace distribution, whatever the family and its arguments.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dslbn.ir import Floats
from dslbn_sampling.particles import Block

# No Laplace distribution ends. At an end the weights would pile up evenly, and hide the mass past it.
_SPREADS = (4.0, 20.0)
_AIMED = 0.8  # the share of the depths that follow an aim
_FAR_RARER = math.log(1000)


class Aim(NamedTuple):
    """The chance that a node's switch is on; and, once there is a `spread`, where most of its depths lie."""

    boldness: float
    depth: float = 0.0
    spread: float = 0.0

    def depths(self, on: Any, generator: Generator) -> tuple[Floats, Floats]:
        """Depths from a mixture of Laplace distributions, and their log-ratios."""
        aimed = _AIMED * (self.spread > 0)
        shares = np.array([(1 - aimed) / 2, (1 - aimed) / 2, aimed])
        centres, spreads = np.array([0, 0, self.depth]), np.array([*_SPREADS, self.spread or 1])
        kinds = np.searchsorted(np.cumsum(shares)[:-1], generator.random(len(on)))
        plain = generator.laplace(size=len(on))
        depths = np.where(on, centres[kinds] + spreads[kinds] * plain, plain)
        parts = zip(shares, centres, spreads)
        density = sum(
            share / spread * np.exp(-abs(depths - centre) / spread) for share, centre, spread in parts
        )
        return depths, log_ratios(np.log(density) + abs(depths), self.boldness)


class Proposal(NamedTuple):
    """One that is to give an answer has a `rarity`: the typical log-ratio of the particles that it seeks.

    Half its particles then have every switch off, so that no weight more than doubles.
    """

    aims: Mapping[int, Aim]
    rarity: float | None = None

    def start(self, block: Block) -> None:
        """The first stage: set the switches, and draw the depths."""
        generator = block.generator
        bold = generator.random(block.count) < (1 if self.rarity is None else 0.5)
        block.log_ratios[:] = 0
        for node, aim in self.aims.items():
            block.switch(node)[:] = on = (generator.random(block.count) < aim.boldness) & bold
            if not block.layout.sizes[node]:
                block.depths(node)[:], ratios = aim.depths(on, generator)
                block.log_ratios[:] += ratios

    def correct(self, block: Block) -> None:
        """The last stage. The particles that met a fault were dropped, which is harmless only far out."""
        ratios = block.log_ratios
        if self.rarity is not None:
            ratios[:] = np.logaddexp(ratios, 0) - math.log(2)
            for error, where in block.faults:
                if ratios[where].min() < self.rarity + _FAR_RARER:
                    raise error
        block.log_weights[:] -= ratios


def log_sum(logs: Floats) -> float:
    top = float(logs.max(initial=-np.inf))
    return top + math.log(np.exp(logs - top).sum()) if math.isfinite(top) else top


def log_ratios(log_gains: Any, boldness: float) -> Any:
    """ln(q / p), from ln of what turning the switch on multiplies an outcome's chance by."""
    return np.logaddexp(math.log1p(-boldness), math.log(boldness) + log_gains)


def flattened(log_chances: Floats) -> tuple[Floats, Floats]:
    """Equal chances for the possible states of each row, and their log-gains."""
    possible = log_chances > -np.inf
    count = possible.sum(axis=-1, keepdims=True)
    return possible / count, np.where(possible, -np.log(count) - log_chances, 0)
