"""A block of particles: one row of states or values for each node, and a weight for each particle."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import SFC64, Generator, SeedSequence
from numpy.typing import NDArray

from dslbn.errors import Error
from dslbn.ir import Findings, Floats, Ints, Network
from dslbn_sampling._random import Stream
from dslbn_sampling._steps import PADDING
from dslbn_sampling._sums import exponentiate


class Weights(NamedTuple):
    """The sum and the sum of squares of the weights of some particles, each divided by the largest."""

    draws: int = 0
    shift: float = -math.inf  # ln of the largest
    total: float = 0.0
    squares: float = 0.0

    @property
    def effective(self) -> float:
        """Kish's effective sample size."""
        return min(self.total * (self.total / self.squares), self.draws) if self.total else 0.0

    @property
    def least_error(self) -> float:
        """The share of the weight that one more particle might have: that of the heaviest."""
        return 1 / self.total

    @property
    def log_mean(self) -> float:
        return self.shift + math.log(self.total / self.draws)

    def factor(self, shift: float) -> float:
        """What these weights must be multiplied by to have a higher shift."""
        return math.exp(self.shift - shift) if self.total else 0.0

    def merged(self, other: Weights) -> Weights:
        shift = max(self.shift, other.shift)
        a, b = self.factor(shift), other.factor(shift)
        squares = a * a * self.squares + b * b * other.squares
        return Weights(self.draws + other.draws, shift, a * self.total + b * other.total, squares)


class Layout:
    """Where a block keeps each of some nodes: discrete ones in `states`, the others in `values`.

    Under a `Proposal`, some nodes have a `boldness` in each of its parts. The last rows then hold their
    switches and depths, and each part's log-ratios. These have numbers past those of the network's nodes.
    """

    def __init__(
        self,
        network: Network,
        nodes: Sequence[int],
        dtype: np.dtype[Any],
        boldness: Mapping[int, Sequence[float]] | None = None,
    ) -> None:
        self.sizes, self.dtype, self.boldness = network.sizes, dtype, boldness or {}
        numbers = itertools.count(len(self.sizes))
        self.switches = dict(zip(self.boldness, numbers))
        self.depths = dict(zip(self.split(list(self.boldness))[1], numbers))
        self.ratios = [next(numbers) for _ in next(iter(self.boldness.values()), ())]
        self.rows = np.zeros(next(numbers) + 1, np.int32)
        discrete, real = self.split(nodes)
        discrete, real = [*discrete, *self.switches.values()], [*real, *self.depths.values(), *self.ratios]
        self.rows[discrete], self.rows[real] = np.arange(len(discrete)), np.arange(len(real))
        self.heights = len(discrete), len(real)
        self.particle_bytes = len(discrete) * dtype.itemsize + len(real) * 8

    def split(self, nodes: Sequence[int]) -> tuple[list[int], list[int]]:
        """The discrete nodes, and the others."""
        sizes = self.sizes
        return [node for node in nodes if sizes[node]], [node for node in nodes if not sizes[node]]


class Block:
    """Scratch memory for up to `capacity` particles, used again and again by one thread at a time."""

    number: int
    count: int
    stream: Stream
    sums: Weights
    #: A node with draws that were held inside its range, and how far to move such draws: see `edges`.
    rounded: int | None
    nudge: int
    #: From an `Echo`: each draw less the finding, and its log-density.
    echoes: tuple[Floats, Floats]
    #: Under a proposal, each particle's part; and whether the particles that met a fault may be dropped.
    parts: Any
    excuses: Callable[[Block, NDArray[Any]], bool] | None

    def __init__(self, layout: Layout, capacity: int, clamped: Findings | None) -> None:
        # Rows an odd number of cache lines apart do not compete for the same cache sets.
        width = (-(-capacity // PADDING) | 1) * PADDING
        self.layout = layout
        self.states = np.zeros((layout.heights[0] or 1, width), layout.dtype)
        self.values = np.zeros((layout.heights[1] or 1, width))
        self.padded_log_weights, self._weights = np.empty((2, width))
        if clamped is not None:
            discrete, real = layout.split(np.flatnonzero(clamped.fixed()).tolist())
            self.states[layout.rows[discrete]] = clamped.states[discrete, None]
            if clamped.values is not None:
                self.values[layout.rows[real]] = clamped.values[real, None]
        self._blank = self.states[:, :1].copy(), self.values[:, :1].copy()

    def start(self, key: int, number: int, count: int, nudge: int = 0) -> None:
        """Begin a block: what is drawn depends on these numbers alone."""
        self.rounded, self.nudge, self.excuses = None, nudge, None
        self._key, self.number, self.count, self.stream = key, number, count, Stream(key, number)
        self._generator: Generator | None = None
        self._padded = -(-count // PADDING) * PADDING
        self.padded_log_weights[:count] = 0
        self.padded_log_weights[count : self._padded] = -np.inf
        # No trace of the block that was here before, but the findings stay for a longer one after it.
        self.states[:, count : self._padded], self.values[:, count : self._padded] = self._blank

    @property
    def generator(self) -> Generator:
        if self._generator is None:
            self._generator = Generator(SFC64(SeedSequence(self._key, spawn_key=[self.number])))
        return self._generator

    @property
    def log_weights(self) -> Floats:
        return self.padded_log_weights[: self.count]

    @property
    def weights(self) -> Floats:
        """Set by `weigh`, and padded with zeros."""
        return self._weights[: self._padded]

    @property
    def log_ratios(self) -> Floats:
        return self.values[-len(self.layout.ratios) :, : self.count]

    def switch(self, node: int) -> NDArray[Any]:
        return self.states[self.layout.rows[self.layout.switches[node]], : self.count]

    def depths(self, node: int) -> Floats:
        return self.values[self.layout.rows[self.layout.depths[node]], : self.count]

    def fail(self, error: Error, where: NDArray[Any]) -> None:
        """Some particles met a fault. That is an error, unless a proposal excuses it."""
        if not (self.excuses and self.excuses(self, where)):
            raise error from None
        self.log_weights[where] = -np.inf

    def column(self, node: int) -> NDArray[Any]:
        layout = self.layout
        return (self.states if layout.sizes[node] else self.values)[layout.rows[node], : self.count]

    def alive(self) -> Ints:
        """The particles whose weight, set by `weigh`, is not 0."""
        return np.flatnonzero(self.weights > 0).astype(np.int32)

    def weigh(self) -> Weights:
        """Turn the log-weights into weights, the largest of which is 1."""
        shift, logs = float(self.log_weights.max()), self.padded_log_weights[: self._padded]
        if shift == -math.inf:
            sums = 0.0, 0.0
        elif shift == self.log_weights.min():
            self._weights[: self.count], self._weights[self.count : self._padded] = 1, 0
            sums = float(self.count), float(self.count)
        else:
            sums = exponentiate(logs, shift, self._weights)
        self.sums = Weights(self.count, shift, *sums)
        return self.sums
