"""Whether the terms of an average have so heavy a tail that its standard error means nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from dslbn.errors import Refusal
from dslbn.ir import Floats, Node, Options
from dslbn_sampling.particles import Block, Weights

_KEPT = 400  # of the largest terms
_ENOUGH_TERMS = 30  # effective ones in the variance, for the tail not to matter
_HEAVIEST = 0.7  # a Pareto index; at 1 the mean ends, and from here the error hardly falls with more samples
_APART = 3  # a gap between the logarithms of two terms that shows those above it to be of another kind
_MIDDLE_OF = 31


def too_heavy(node: Node, options: Options) -> Refusal:
    what = "mean" if options.means_only else "sd"
    message = f"`{node.name}` has too heavy a tail for samples to show its {what}, which may not exist"
    return Refusal(message, hint="ask for a quantile, or for a probability")


class LargestTerms:
    """For each of some real nodes, the logarithms of the largest w |x - median| ^ `power`."""

    def __init__(self, nodes: Sequence[int], power: int) -> None:
        self.nodes, self.power = nodes, power
        self._logs = [np.empty(0) for _ in nodes]

    def summarise(self, block: Block) -> list[Floats]:
        if not self.nodes:
            return []
        weights = block.weights[: block.count]
        points = (np.arange(_MIDDLE_OF) + 0.5) * (block.sums.total / _MIDDLE_OF)
        typical, roots = np.searchsorted(np.cumsum(weights)[:-1], points), weights ** (1 / self.power)
        summary = []
        for column in map(block.column, self.nodes):
            terms = _largest(roots * abs(column - np.sort(column[typical])[_MIDDLE_OF // 2]))
            summary.append(self.power * np.log(terms[terms > 0]) + block.sums.shift)
        return summary

    def add(self, summary: list[Floats]) -> None:
        self._logs = [_largest(np.concatenate(pair)) for pair in zip(self._logs, summary)]

    def heavy(self, weights: Weights) -> int | None:
        """The first node whose variance rests on a few terms, from a tail that is too heavy."""
        count = min(max(int(math.sqrt(weights.effective)), 10), _KEPT - 1)
        for node, logs in zip(self.nodes, self._logs):
            if not len(logs):
                continue
            logs = np.sort(logs)[::-1]
            squares = np.exp(2 * (logs - logs[0]))
            if squares.sum() ** 2 < _ENOUGH_TERMS * (squares**2).sum():
                index = logs[:count].mean() - logs[count] if len(logs) > count else math.inf  # Hill's
                if index > _HEAVIEST or -np.diff(logs[:_ENOUGH_TERMS]).min() > _APART:
                    return node
        return None


def _largest(terms: Floats) -> Floats:
    return np.partition(terms, -_KEPT)[-_KEPT:] if len(terms) > _KEPT else terms
