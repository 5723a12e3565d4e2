"""From a network and a request to the steps that fill a block of particles, parents first."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from dslbn.errors import Error
from dslbn.ir import Certain, Findings, Floats, Local, Network, Node, Request, Table
from dslbn.ir.tables import expand, log_table
from dslbn.lower.linear import regression
from dslbn_sampling._steps import Regress, Step, Weigh, run_steps
from dslbn_sampling._tables import Draw, Guide
from dslbn_sampling.doubts import UnseenCauses
from dslbn_sampling.findings import NO_FINDING, Finding, Rejection, by_node, rejection_step, tilted
from dslbn_sampling.formulas import Formula, overflow
from dslbn_sampling.outliers import Outliers
from dslbn_sampling.particles import Block, Layout

Steps: TypeAlias = tuple[Step | Formula | Rejection, ...]

_MOST_EXPANDED = 2**12  # entries; a wider rule or gate is evaluated particle by particle
_GUIDE_CELLS = 2**25  # in all the tables of a network


class Plan(NamedTuple):
    """`work` is about the nanoseconds that a particle takes, and `particle_bytes` its peak memory."""

    asked: Sequence[int]
    order: Sequence[int]
    stages: Sequence[_Native | Formula | Rejection]
    layout: Layout
    findings: Findings
    rejects: bool
    unseen: UnseenCauses
    outliers: Outliers
    work: int
    particle_bytes: int


class _Native(NamedTuple):
    """Steps that run in one call, without the GIL."""

    network: Network
    steps: list[Step]

    def __call__(self, block: Block) -> None:
        arrays = block.states, block.values, block.padded_log_weights, block.layout.rows
        node = run_steps(tuple(self.steps), *arrays, block.count, block.stream)
        if node >= 0:
            raise overflow(self.network.nodes[node])


class Planner:
    """Keeps the step of each node without a finding, and one guide for the nodes that share a table."""

    def __init__(self, network: Network, rejects: bool) -> None:
        self.network, self.rejects = network, rejects
        self._dtype = np.dtype(np.int8 if max(network.sizes, default=0) <= 127 else np.int32)
        shapes = {node.local: self._shape(node) for node in network.nodes}
        rows = sum(math.prod(shape[:-1]) for shape in shapes.values() if shape)
        self._bits = min(8, max(0, (_GUIDE_CELLS // self._dtype.itemsize // (rows + 1)).bit_length() - 1))
        self._tables: dict[tuple[Local | None, tuple[int, ...]], Floats | None] = {}
        self._guides: dict[int, Guide] = {}
        self._free: dict[int, Steps] = {}

    def plan(self, request: Request) -> Plan:
        found = by_node(request.findings)
        order = _ancestral_order(self.network, found, request.nodes)
        unseen = UnseenCauses(self.network, order, found, self._table)
        outliers = Outliers()
        steps: list[Step | Formula | Rejection] = []
        for node in order:
            own = self._given(node, found[node], outliers) if node in found else self._without_finding(node)
            if isinstance(own[0], Weigh):
                unseen.steps[node] = own[0]
            steps += own
        stages = self._stages(steps)
        layout = Layout(self.network, order, self._dtype)
        formulas = [stage for stage in stages if isinstance(stage, Formula)]
        work = 10 + len(steps) + 4 * layout.heights[1] + sum(map(_work, formulas))
        scratch = 64 + max(map(_scratch, formulas), default=0)
        size = layout.particle_bytes + scratch
        return Plan(
            request.nodes, order, stages, layout, request.findings, self.rejects, unseen, outliers, work, size
        )

    def _stages(self, steps: Sequence[Step | Formula | Rejection]) -> list[_Native | Formula | Rejection]:
        """Native steps that follow each other become one stage."""
        stages: list[_Native | Formula | Rejection] = []
        for step in steps:
            if not isinstance(step, Step):
                stages.append(step)
            elif stages and isinstance(stages[-1], _Native):
                stages[-1].steps.append(step)
            else:
                stages.append(_Native(self.network, [step]))
        return stages

    def _without_finding(self, position: int) -> Steps:
        if position not in self._free:
            self._free[position] = (self._draw(position),)
        return self._free[position]

    def _draw(self, position: int) -> Step | Formula:
        node = self.network.nodes[position]
        if (table := self._table(node)) is not None:
            if id(table) not in self._guides:
                self._guides[id(table)] = Guide(table, self._bits, self._dtype)
            return Draw(position, node.parents, self._guides[id(table)])
        # Arithmetic on counts keeps its written form: 3 / 10 is 0.3, and 3 * 0.1 is not.
        counted = isinstance(node.local, Certain) and all(
            self.network.nodes[parent].domain.kind != "real" for parent in node.parents
        )
        if not counted and (linear := regression(self.network, position)):
            return Regress(position, node.parents, linear, False)
        return Formula(position, node, NO_FINDING)

    def _given(self, position: int, finding: Finding, outliers: Outliers) -> Steps:
        node = self.network.nodes[position]
        if self.rejects:
            return (*self._without_finding(position), rejection_step(position, node, finding))
        if (table := self._table(node)) is not None:
            states = slice(None) if finding.point is None else int(finding.point)
            with np.errstate(divide="ignore"):
                if node.local is None or isinstance(node.local, Table):
                    logs = np.log(table[..., states])
                else:  # a formula's entries may be too small for a double
                    logs = log_table(node.local, table.shape)[..., states].copy()
                if finding.log_likelihoods is None:
                    return (Weigh(node.parents, logs),)
                weights, log_masses = tilted(logs, finding.log_likelihoods)
            guide = Guide(weights, self._bits, self._dtype)
            return Weigh(node.parents, log_masses), Draw(position, node.parents, guide)
        formula = Formula(position, node, finding)
        if (by_row := self._by_row(formula)) is not None:
            by_row -= (offset := outliers.take_offset(by_row))
            if finding.point is not None:
                return (Weigh(node.parents, by_row),)
            return Weigh(node.parents, by_row, added=True), formula._replace(offset=offset)
        if finding.point is not None and (linear := regression(self.network, position)) and linear.sds.all():
            return (Regress(position, node.parents, linear, True),)
        return (formula,)

    def _by_row(self, formula: Formula) -> Floats | None:
        """A finding's log-weight for each row, if the parents are few and discrete: one particle a row."""
        parents = formula.node.parents
        shape = [self.network.sizes[parent] for parent in parents]
        if len(shape) > 32 or not 0 < (count := math.prod(shape)) <= _MOST_EXPANDED:
            return None
        block = Block(Layout(self.network, [*parents, formula.position], self._dtype), count, None)
        block.start(0, 0, count)
        for parent, states in zip(parents, np.indices(shape)):
            block.column(parent)[:] = states.ravel()
        try:
            formula(block)
        except Error:
            return None
        return block.log_weights.reshape(shape).copy()

    def _shape(self, node: Node) -> tuple[int, ...] | None:
        if isinstance(node.local, Table):
            return node.local.probabilities.shape
        shape = (*(self.network.sizes[parent] for parent in node.parents), len(node.domain.states))
        return shape if len(shape) <= 32 and 0 < math.prod(shape) <= _MOST_EXPANDED else None

    def _table(self, node: Node) -> Floats | None:
        """The node's table, if it has one or a small one can be made."""
        if isinstance(node.local, Table):
            return node.local.probabilities
        if node.local is None or not (shape := self._shape(node)):
            return None
        key = node.local, shape
        if key not in self._tables:
            try:
                self._tables.setdefault(key, expand(node.local, shape))
            except Error:  # a fault only if some particle comes to that row
                self._tables[key] = None
        return self._tables[key]


def _ancestral_order(network: Network, found: dict[int, Finding], asked: Sequence[int]) -> list[int]:
    """The nodes and their ancestors, depth first, so that a parent is still in cache for its child.

    Findings come early, conditions first, so that no formula sees a particle that they rule out.
    """
    nodes = network.nodes
    first = sorted(found, key=lambda node: (not isinstance(nodes[node].local, Certain), node))
    pending, seen, order = [*first, *asked][::-1], set(), []
    while pending:
        node = pending.pop()
        if node < 0:
            order.append(~node)
        elif node not in seen:
            seen.add(node)
            pending += [~node, *sorted(nodes[node].parents, key=found.__contains__)]
    return order


def _work(formula: Formula) -> int:
    node, intervals = formula.node, formula.finding.intervals or ()
    truncation = 0 if isinstance(node.local, Certain) else 400 * len(intervals)
    return 40 + 3 * len(node.parents) + 10 * _width(node) + truncation


def _scratch(formula: Formula) -> int:
    node, intervals = formula.node, formula.finding.intervals or ()
    return 8 * (8 + 2 * len(node.parents) + 5 * _width(node) + (24 + 10 * len(intervals) if intervals else 0))


def _width(node: Node) -> int:
    """How many chances are worked out for each particle."""
    return 0 if isinstance(node.local, Certain) else len(node.domain.states)
