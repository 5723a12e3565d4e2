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
from dslbn_sampling.gates import Gate
from dslbn_sampling.particles import Block

# No Laplace distribution ends. At an end the weights would pile up evenly, and hide the mass past it.
_SPREADS = (4.0, 20.0)
_USUAL = math.log(0.75)
_MOST_OPEN = 0.75  # the boldness behind a gate
_AIMED = 0.8  # the share of the depths that follow an aim
_NEGLIGIBLE = math.log(1e-5)  # of the weight: less than one sample has by default
_SOUGHT, _FEW = 1 / 3, 20  # the share of a part, and the number, of the particles that it was aimed at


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

    def log_ratios(self, depths: Floats, boldness: Any) -> Any:
        """ln(q / p). Both are sums of Laplace densities."""
        far = abs(depths)
        q = (1 - boldness) * np.exp(-far)
        for share, centre, spread in self._mixture().T:
            if share:
                q += boldness * share / spread * np.exp((abs(depths - centre) if centre else far) / -spread)
        return np.log(q) + far


class Proposal(NamedTuple):
    """Half the particles are plain, so that no weight more than doubles. The others share the `parts`.

    In a `trial`, every particle is of the last part.
    """

    parts: tuple[Mapping[int, Aim], ...] = ()
    trial: bool = False

    def boldness(self, nodes: Sequence[int]) -> dict[int, list[float]]:
        switched = (node for node in nodes if any(node in part for part in self.parts))
        return {node: [part.get(node, Aim()).boldness for part in self.parts] for node in switched}

    def start(self, block: Block) -> None:
        """The first stage: choose each particle's part, and set the switches of the discrete nodes."""
        generator, count, parts = block.generator, block.count, len(self.parts)
        block.parts = np.full(count, parts - 1) if self.trial else generator.integers(0, 2 * parts, count)
        block.log_ratios[:], block.excuses = 0, self._excuses
        for node, boldness in block.layout.boldness.items():
            if node not in block.layout.depths:
                chances = (
                    boldness[-1] if self.trial else np.array([*boldness, *[0] * parts]).take(block.parts)
                )
                block.switch(node)[:] = generator.random(count) < chances

    def deepen(self, node: int, gate: Gate | None, block: Block) -> None:
        """The stage before a real node: set its switch, and draw its depths."""
        generator, count = block.generator, block.count
        depths, chance = np.subtract(*generator.standard_exponential((2, count))), generator.random(count)
        block.switch(node)[:], aims = 0, []
        for number, part in enumerate(self.parts):
            if aim := part.get(node):
                boldness: Any = aim.boldness
                if gate and gate.node in part:
                    bolder = min(boldness / (gate.chance + part[gate.node].boldness), _MOST_OPEN)
                    boldness = np.where(gate.open, max(bolder, boldness), boldness).take(
                        block.column(gate.node)
                    )
                own = np.flatnonzero((chance < boldness) & (block.parts == number))
                block.switch(node)[own], depths[own] = 1, aim.draw(own.size, generator)
                aims.append((number, aim, boldness))
        block.depths(node)[:] = depths
        for number, aim, boldness in aims:
            block.log_ratios[number] += aim.log_ratios(depths, boldness)

    def correct(self, block: Block) -> None:
        """The last stage."""
        block.log_weights[:] -= block.log_ratios[-1] if self.trial else mixed(block.log_ratios)

    def _excuses(self, block: Block, where: Any) -> bool:
        """Whether a fault is negligible given the findings so far, and is not what a part seeks."""
        if self.trial or not where.size:
            return True
        logs = np.fmax(block.log_weights - mixed(block.log_ratios), -np.inf)
        sought = where.size > max(_SOUGHT * block.count / (2 * len(self.parts)), _FEW)
        return not sought and log_sum(logs[where]) <= log_sum(logs) + _NEGLIGIBLE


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
