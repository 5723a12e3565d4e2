"""What the sampler draws for: an estimate takes in one block after another."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from dslbn.ir import Floats, Options, Request, Uncertainty
from dslbn.resources import require_memory
from dslbn_sampling.particles import Block, Weights
from dslbn_sampling.plan import Plan

FEWEST_EFFECTIVE = 100

S = TypeVar("S")
A = TypeVar("A")


def check_memory(needed: float, options: Options) -> None:
    require_memory("the samples need", needed, options.memory)


def uncertainty_of(weights: Weights, **errors: Any) -> Uncertainty:
    return Uncertainty(weights.draws, weights.effective, **errors)


class Moments(NamedTuple):
    """For some real nodes, the `errors` of the means and, if they are wanted, of the variances."""

    nodes: Sequence[int]
    means: Floats
    errors: Floats

    def log_moves(self, block: Block) -> Any:
        """ln of the most standard errors by which each particle would move one, if it had all the weight."""
        moves = np.full(block.count, -np.inf)
        for node, mean, errors in zip(self.nodes, self.means, np.log(self.errors.T)):
            distances = np.log(abs(block.column(node) - mean))
            for power, error in enumerate(errors, 1):
                np.fmax(moves, power * distances - error, out=moves)
        return moves

    def most_moved(self, block: Block, at: Any) -> Any:
        """For some particles, the node that each is furthest out in."""
        distances = abs(np.array([block.column(node)[at] for node in self.nodes]).T - self.means)
        return np.take(self.nodes, (distances / self.errors[0]).argmax(axis=1))


class Estimate(ABC, Generic[S, A]):
    """Turns summaries of blocks, of type S, into an answer of type A."""

    subject = "the estimate"
    #: The effective samples to draw for, and the number below which the answer is refused.
    wanted = fewest = FEWEST_EFFECTIVE
    #: How far past the budget to go for the `wanted`, once enough are found to tell how far that is.
    most_draws: float = 0
    #: The work for each particle, and the bytes of one summary.
    work = memory = 0

    def __init__(self, request: Request, plan: Plan) -> None:
        self.request, self.plan = request, plan

    @abstractmethod
    def summarise(self, block: Block) -> S:
        """Called from any thread, on a block with some positive weight."""

    @abstractmethod
    def add(self, before: Weights, weights: Weights, summary: S) -> None:
        """Take in the next block's summary."""

    @abstractmethod
    def answer(self, weights: Weights) -> tuple[A, float]:
        """The answer so far, and its largest standard error."""

    def behind(self, weights: Weights) -> float:
        """The effective samples that the answer rests on."""
        return weights.effective

    def is_flat(self, weights: Weights) -> bool:
        """Whether every sample gave one value, so that a rare one of any size may be missing."""
        return False

    def heavy(self, weights: Weights) -> dict[int, float]:
        """The Pareto index of each node whose tail looks too heavy for its standard errors to hold."""
        return {}

    def moments(self, weights: Weights) -> Moments | None:
        """The averages in the answer, which a rare value of any size can move."""
        return None

    def felt(self, values: Floats) -> Floats:
        """As much of the values of the nodes asked about as the last answer depends on."""
        return values


class Reached(Estimate[None, None]):
    """One sample of positive weight shows that the evidence is possible."""

    wanted = fewest = 1

    def summarise(self, block: Block) -> None: ...

    def add(self, before: Weights, weights: Weights, summary: None) -> None: ...

    def answer(self, weights: Weights) -> tuple[None, float]:
        return None, 0.0
