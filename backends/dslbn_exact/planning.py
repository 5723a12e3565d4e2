"""How hard to search for an elimination order. Work is counted in about nanoseconds, and never timed."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dslbn.ir import Ints, Network
from dslbn_exact.factors import Factors
from dslbn_exact.greedy import Heuristic
from dslbn_exact.problem import Problem
from dslbn_exact.program import Program
from dslbn_exact.tree import Tree
from dslbn_exact.weights import Weights

HOPELESS = 2e11  # a tree's cost: some minutes
BRIEF = 3e7  # work for a search that has to be over at once

_SHARE = 0.15  # of a tree's cost, to spend on the search for a better one
_SMALL_SHARE = 0.02  # when the whole network's order has been tried, and the cost is modest
_EFFORTS = (BRIEF, BRIEF / 10, BRIEF / 100)  # for the whole network: no request pays many times its own cost
_LONGEST = 8e9  # the most work for any search
_SLICE = 5e7  # work between two looks at Ctrl-C


class Question(NamedTuple):
    """The arguments of a `Problem`."""

    states: Ints
    wanted: Sequence[int] = ()
    late: Sequence[int] = ()
    likelihoods: Weights | tuple[()] = ()
    probes: Sequence[Weights] = ()
    families: Sequence[int] = ()
    columns: Sequence[int] = ()
    watched: Sequence[int] = ()


class Planner:
    """Plans questions on one tabulated network. What it keeps depends on the network alone."""

    def __init__(self, network: Network, factors: Factors) -> None:
        self.network = network
        self.factors = factors
        self._orders: dict[float, list[int]] = {}

    def draft(self, question: Question, bound: float = math.inf) -> Tree:
        """A tree from one greedy pass. If that is costly, from the orders known for the whole network too."""
        tree = Tree(Problem(self.factors, *question))
        tree.attempt(Heuristic.WEIGHTED_FILL, bound=bound)
        if _SHARE * tree.cost > tree.work:
            effort = next((effort for effort in _EFFORTS if effort <= 4 * tree.cost), _EFFORTS[-1])
            tree.follow(self._whole_order(effort), bound)
        if _SHARE * tree.cost > 3 * tree.work:
            tree.follow(self._forward_order, bound)
        return tree

    def plan(self, question: Question, progress: Callable[[float], None] | None = None) -> Tree:
        return search(self.draft(question), progress=progress)

    @cached_property
    def standing(self) -> Program | None:
        """One program for every marginal under any findings, if running it is quicker than planning."""
        tree = Tree(Problem(self.factors, *self._everything))
        planning = planning_work(tree.problem)
        tree.attempt(Heuristic.WEIGHTED_FILL, bound=4 * planning)
        if tree.cost == math.inf:
            return None
        program = Program(search(tree, BRIEF / 10, runs=1000), True)
        return program if 2 * program.work < planning else None

    @property
    def _everything(self) -> Question:
        nodes = range(len(self.network.nodes))
        return Question(np.empty(0, np.int32), wanted=nodes, late=nodes)

    def _whole_order(self, effort: float) -> list[int]:
        """An order for the whole network, which stays good under any findings."""
        if effort not in self._orders:
            tree = Tree(Problem(self.factors, *self._everything))
            tree.attempt(Heuristic.WEIGHTED_FILL, bound=HOPELESS / 10)
            most = min(effort, 2e5 * tree.problem.count)
            self._orders[effort] = search(tree, most, runs=1000).order() if tree.cost < math.inf else []
        return self._orders[effort]

    @cached_property
    def _forward_order(self) -> list[int]:
        """Visit each node as soon as its parents are, and eliminate it once its children are.

        It keeps one slice of a time series in hand, or one link of each of the chains of noisy gates.
        """
        nodes, children = self.network.nodes, self.network.children
        unseen_parents = [len(node.parents) for node in nodes]
        unseen_family = [len(below) + 1 for below in children]
        ready = [position for position in reversed(range(len(nodes))) if not unseen_parents[position]]
        order = []
        while ready:
            position = ready.pop()
            for member in (*reversed(nodes[position].parents), position):
                unseen_family[member] -= 1
                if not unseen_family[member]:
                    order.append(member)
            for child in children[position]:
                unseen_parents[child] -= 1
                if not unseen_parents[child]:
                    ready.append(child)
        return order


def planning_work(problem: Problem) -> float:
    """What it takes to reduce, order and lay out a problem."""
    return 8000 + 1000 * problem.count + 3 * problem.entries


def search(
    tree: Tree, most: float = _LONGEST, runs: float = 1, progress: Callable[[float], None] | None = None
) -> Tree:
    """Improve a tree that will be run `runs` times, until the search costs more than it is likely to save."""

    def left() -> float:
        patience = 0 if tree.perfect else _LONGEST * min(1, 5 * HOPELESS / (tree.cost + 1))
        cap = min(most, max(10 * BRIEF, patience))
        at_stake = runs * tree.cost
        return min(cap, max(_SMALL_SHARE * at_stake, _SHARE * at_stake - BRIEF)) - tree.work

    one_pass = tree.work
    for heuristic in (Heuristic.FILL, Heuristic.SWEEP, Heuristic.MEAN_FILL, Heuristic.WEIGHT):
        if left() > 10 * one_pass or (tree.cost > HOPELESS and most > BRIEF):
            tree.attempt(heuristic, bound=1e6 * HOPELESS)
    while tree.cost < math.inf and (work := left()) > 0:
        tree.improve(min(work, _SLICE))
        if progress:
            progress(0.0)
    return tree
