"""Steps for nodes that are neither a table nor a regression: their expressions are evaluated on arrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dslbn.errors import Error, Refusal
from dslbn.ir import Categorical, Certain, Family, Floats, Local, Node, NoisyMax, Rows, Value
from dslbn.ir.checks import check_arguments
from dslbn.ir.expr import evaluate, leaves
from dslbn.ir.local import OUTCOME_TOLERANCE
from dslbn.ir.logarithms import FAINT
from dslbn.ir.tables import log_probabilities, outcome_states, probabilities
from dslbn_sampling._chances import choose, include_cause
from dslbn_sampling.findings import NO_FINDING, Finding, tilted
from dslbn_sampling.particles import Block


def overflow(node: Node) -> Error:
    return Error(f"in `{node.name}`: a sampled value is too large to represent", node.span)


class _Inputs(dict[int, Any]):
    """The parents' values by slot for some particles, gathered when they are first read."""

    def __init__(self, block: Block, node: Node, where: Any) -> None:
        self.block, self.parents, self.where = block, node.parents, where
        self.count = block.count if isinstance(where, slice) else len(where)

    def __missing__(self, slot: int) -> Any:
        self[slot] = self.block.column(self.parents[slot])[self.where]
        return self[slot]


class Formula(NamedTuple):
    """Draw a node given its finding, and weigh by the finding's chance. Only live particles are looked at.

    `offset` is left out of the log-weights: see `Outliers`.
    """

    position: int
    node: Node
    finding: Finding
    offset: float = 0.0

    def __call__(self, block: Block) -> None:
        column, drawn = block.column(self.position), self.finding.point is None
        alive: Any = slice(None)
        if block.log_weights.min() == -np.inf:
            alive = np.flatnonzero(block.log_weights > -np.inf)
            column[:] = self.finding.point or 0
        try:
            with np.errstate(all="ignore"):
                for branch, inputs in self._branches(block, alive):
                    values, log_weights = self._draw(branch, inputs, block.generator)
                    if drawn:
                        column[inputs.where] = values
                    if self.finding is not NO_FINDING:
                        block.log_weights[inputs.where] += log_weights - self.offset
        except Error as error:
            hint = error.diagnostics[0].hint
            raise type(error)(f"in `{self.node.name}`: {error.message}", self.node.span, hint) from None
        if not self.node.domain.discrete and not np.isfinite(column).all():
            raise overflow(self.node)

    def _branches(self, block: Block, alive: Any) -> Iterator[tuple[Local | None, _Inputs]]:
        local, inputs = self.node.local, _Inputs(block, self.node, alive)
        if not inputs.count:
            return
        if not isinstance(local, Rows):
            yield local, inputs
            return
        chosen = np.broadcast_to(local.choice[tuple(inputs[slot] for slot in local.slots)], inputs.count)
        narrow = chosen.astype(np.min_scalar_type(len(local.branches)))  # for a radix sort
        particles = np.arange(block.count)[alive][np.argsort(narrow, kind="stable")]
        for branch, where in zip(local.branches, np.split(particles, np.cumsum(np.bincount(chosen))[:-1])):
            if where.size:
                yield branch, _Inputs(block, self.node, where)

    def _draw(self, local: Local | None, inputs: _Inputs, generator: Generator) -> tuple[Any, Any]:
        """Values and log-weights."""
        if isinstance(local, Certain):
            values = self._outcomes(local, evaluate(local.value, inputs))
            if self.finding.point is not None and self.node.domain.kind == "real":
                self._check_point(values, any(isinstance(leaf, Value) for leaf in leaves(local.value)))
            return values, self.finding.log_weights(values)
        if isinstance(local, Family):
            return self._draw_family(local, inputs, generator)
        assert isinstance(local, Categorical | NoisyMax)
        chances, log_mass = _chances(local, inputs, logarithmic=self.finding is not NO_FINDING), np.zeros(1)
        if self.finding.point is not None:
            return None, chances[:, int(self.finding.point)]
        if self.finding.log_likelihoods is not None:
            chances, log_mass = tilted(chances, self.finding.log_likelihoods)
        weights = np.broadcast_to(chances.T, (chances.shape[1], inputs.count))
        return choose(weights, generator.random(inputs.count)), log_mass

    def _outcomes(self, local: Certain, values: Floats) -> Any:
        if local.outcomes == (0, 1) and ((values == 0) | (values == 1)).all():  # a condition, the usual case
            return values.astype(np.intp)
        if self.node.domain.discrete:
            return outcome_states(values, local.outcomes)
        if not np.isfinite(values).all():
            raise Error("the result is undefined or infinite")
        if self.node.domain.kind == "real":
            return values
        whole = np.rint(values)
        wrong = abs(values - whole) > OUTCOME_TOLERANCE * np.maximum(abs(whole), 1)
        if wrong.any():
            raise Error(f"the result {values[wrong].flat[0]:.10g} is not a whole number")
        return whole

    def _check_point(self, certain_values: Any, varying: bool) -> None:
        """A certain value has no density, unless it is a constant that plainly is not the observed one."""
        if varying or np.isclose(certain_values, self.finding.point or 0, OUTCOME_TOLERANCE, 0).any():
            hint = "observe a narrow interval instead, such as `X in 1.49..1.51`, or give the node some noise"
            raise Refusal("a point value of a deterministic real node has no density to weigh by", hint=hint)

    def _draw_family(self, local: Family, inputs: _Inputs, generator: Generator) -> tuple[Any, Any]:
        from dslbn.lower.families import LAWS

        args = [np.atleast_1d(evaluate(arg, inputs)) for arg in local.args]
        check_arguments(local.name, args)
        law, logged = LAWS[local.name](*args), local.name == "lognormal"
        if self.finding is NO_FINDING:
            values = law.draw(generator, inputs.count)
            return np.exp(values) if logged else values, 0.0
        if law.counts and self.node.domain.kind == "real" and self.finding.point is not None:
            hint = "observe a narrow interval instead"
            if float(self.finding.point).is_integer():
                raise Refusal("a count's probability cannot be weighed against a density", hint=hint)
            return None, -np.inf
        if local.name not in ("normal", "lognormal") or args[1].all():
            return _draw_given(law, logged, self.finding, generator, inputs.count)
        values = np.array(np.broadcast_to(np.exp(args[0]) if logged else args[0], inputs.count))
        spread = np.broadcast_to(args[1] > 0, inputs.count)
        if self.finding.point is not None:
            self._check_point(values[~spread], any(isinstance(leaf, Value) for leaf in leaves(local.args[0])))
        log_weights = self.finding.log_weights(values)
        if count := int(spread.sum()):
            drawn = _draw_given(law[spread], logged, self.finding, generator, count)
            values[spread], log_weights[spread] = drawn
        return values, log_weights


def _draw_given(
    law: Any, logged: bool, finding: Finding, generator: Generator, count: int
) -> tuple[Any, Any]:
    """A real or count node under a finding. If `logged`, the law is that of its logarithm."""
    from dslbn_sampling.truncation import draw_within

    point, intervals = finding.point, finding.intervals or ()
    if point is None and not logged:
        return draw_within(law, intervals, generator, count)
    if point is None:
        logs = tuple((np.log(max(low, 0.0)), np.log(high)) for low, high in intervals if high > 0)
        values, log_weights = draw_within(law, logs, generator, count)
        return np.exp(values).clip(*((intervals[0][0], intervals[-1][1]) if logs else (0, 0))), log_weights
    if logged:
        return point, law.log_density(np.log(point)) - np.log(point) if point > 0 else -np.inf
    log_densities = law.log_density(np.float64(point))
    if not (log_densities < np.inf).all():
        raise Refusal(f"its density at {point:.10g} is infinite", hint="observe an interval instead")
    return point, log_densities


def _chances(local: Categorical | NoisyMax, inputs: _Inputs, logarithmic: bool) -> Any:
    """A row for each particle, or one for all. In memory the states come first, which numpy sums faster."""
    if isinstance(local, NoisyMax):
        grades = np.repeat(local.leak[:, None], inputs.count, axis=1)
        for slot, effect in zip(local.slots, local.effects):
            include_cause(grades, inputs[slot], np.ascontiguousarray(effect))
        chances = grades[np.argsort(local.grades)].T
    else:
        chances = np.atleast_2d(probabilities(local, len(local.entries), inputs))
    if logarithmic and (grades[0] if isinstance(local, NoisyMax) else chances).min() < FAINT:
        return np.atleast_2d(log_probabilities(local, chances.shape[1], inputs))
    return np.log(chances) if logarithmic else chances
