"""The search for rare causes: particles that no sample was like, and that would move the answer.

A fault of chance 1e-7 behind an alarm that is false once in 1e7 has a posterior of a half. Samples without
the fault have equal weights, and look like a sure sign that there is none. Scouts are a few thousand
particles from a `Proposal`, which is tuned to whatever they find by the cross-entropy method.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dslbn.graph.pruning import with_ancestors
from dslbn.ir import Floats, Request
from dslbn_sampling.estimates import FEWEST_EFFECTIVE, Moments
from dslbn_sampling.particles import Block, Weights
from dslbn_sampling.plan import Plan, Planner
from dslbn_sampling.proposals import Aim, Proposal, log_sum
from dslbn_sampling.source import Source

#: For each particle, ln of how far a unit of weight on it would move the answer. A move of 1 counts.
Leverage: TypeAlias = Callable[[Block], Any]

_HEAVIER = math.log(3)  # than the heaviest sample, for a weight to count
_SWITCHES_ON = (1.5, 8, math.inf)  # in one scout: for single causes, for a few together, and for many
_MOST_BOLD = 0.9
_SCOUTS, _SCOUTS_A_NODE, _MOST_SCOUTS = 2**11, 32, 2**15
_ELITE = 20  # the scouts that a proposal is tuned to; half as many effective ones make a lead firm
_MOST_ROUNDS, _MOST_STALLS = 30, 2
_PACE = 0.8  # of the way to the elite, in one round
_THINNING = 4  # the power that the share of the elite with a switch on is raised to
_SPREADS, _DEEPEST = (1.5, 20.0), 200.0  # of an aim; past a depth of 400, inverse distribution functions fail
_SCARCE = 1e-3  # effective samples for each one drawn
_FAINT = math.log(0.01)  # a lead that is not worth following into the tails of real nodes


class Lead(NamedTuple):
    """ln of how far the particles that count would move the answer; and a proposal that finds them."""

    missed: float = -math.inf
    proposal: Proposal | None = None


class Scouts:
    """Each search has random numbers of its own, so the samples do not depend on it."""

    def __init__(self, planner: Planner, request: Request, plan: Plan) -> None:
        self.planner, self.plan = planner, plan
        self.request = request._replace(options=request.options._replace(progress=None))
        self._runs = 0

    def search(self, weights: Weights, moments: Moments | None) -> Lead:
        """The strongest lead: for the weights, and for any `moments`."""
        strongest = Lead()
        for lead in self._leads(weights, moments):
            if lead.proposal and lead.missed > 0:
                suspects = self._above_findings() + (self._above(moments.nodes) if moments else [])
                aims = dict.fromkeys(suspects, Aim(_least_bold(len(suspects)))) | dict(lead.proposal.aims)
                return Lead(lead.missed, lead.proposal._replace(aims=aims))
            strongest = max(strongest, Lead(lead.missed), key=lambda lead: lead.missed)
        return strongest

    def _leads(self, weights: Weights, moments: Moments | None) -> Iterator[Lead]:
        unit = weights.shift + _HEAVIER if weights.total else -1e300
        if weights.effective < min(FEWEST_EFFECTIVE, _SCARCE * weights.draws):
            unit -= 2 * _HEAVIER  # the few samples that count may have met a rare cause
        if not self.plan.rejects and self.plan.log_bound > unit:
            yield from self._climb(self._above_findings(), (), lambda _: unit, weights.draws)
        if moments:
            total, suspects = weights.shift + math.log(weights.total), self._above(moments.nodes)

            def unit_of(block: Block) -> Any:
                return total - moments.log_moves(block)

            discrete = [node for node in suspects if self.plan.layout.sizes[node]]
            yield from self._climb(discrete, moments.nodes, unit_of, weights.draws)
            if len(discrete) < len(suspects):  # some far value always counts, so only a fair lead is followed
                yield self._follow(suspects, _SWITCHES_ON[0], moments.nodes, unit_of, weights.draws, _FAINT)

    def _above_findings(self) -> list[int]:
        found = self.plan.findings.nodes()
        nodes = with_ancestors(self.planner.network, found)
        # A Gaussian posterior has one mode, towards which the weights rise for all to see.
        gaussian = self.plan.nonlinear.isdisjoint(nodes) and not self.plan.layout.split(list(nodes))[0]
        return [] if gaussian else self._drawn(nodes)

    def _above(self, averaged: Sequence[int]) -> list[int]:
        """Of a regression with discrete keys, only the keys can have a rare outcome that matters."""
        network = self.planner.network
        keys = {node for node in with_ancestors(network, averaged) if network.sizes[node]}
        return self._drawn(keys | with_ancestors(network, self.plan.nonlinear.intersection(averaged)))

    def _drawn(self, nodes: set[int]) -> list[int]:
        fixed = self.plan.findings.fixed() & (not self.plan.rejects)
        return [node for node in sorted(nodes) if not fixed[node] and self.planner.nodes.is_random(node)]

    def _climb(self, nodes: list[int], asked: Sequence[int], unit_of: Leverage, draws: int) -> Iterator[Lead]:
        for switches in sorted({min(switches, len(nodes)) for switches in _SWITCHES_ON} - {0}):
            yield self._follow(nodes, switches, asked, unit_of, draws)

    def _follow(
        self,
        nodes: list[int],
        switches: float,
        asked: Sequence[int],
        unit_of: Leverage,
        draws: int,
        faintest: float = -math.inf,
    ) -> Lead:
        """Tune a proposal until it measures what was missed, or until that stops growing.

        Where many switches start on, most are idle. So while it helps, only those that nearly all of the
        elite have on are kept.
        """
        proposal = Proposal(dict.fromkeys(nodes, Aim(min(switches / len(nodes), _MOST_BOLD))))
        count = min(max(int(_SCOUTS_A_NODE * len(nodes) / switches), _SCOUTS), _MOST_SCOUTS)
        missed, stalls, thinning, fallback = -math.inf, 0, switches > _SWITCHES_ON[0], None
        for _ in range(_MOST_ROUNDS):
            found, before = self._send(proposal, asked, unit_of, count), missed
            missed = log_sum(found.logs) + math.log(draws / count) if found else -math.inf
            if fallback and missed < before + 1:
                proposal, missed, thinning, fallback = fallback, before, False, None
                continue
            if not found:
                return Lead(before)
            tuned, shares = found.tune(proposal), np.exp(found.logs - log_sum(found.logs))
            if np.sum(shares**2) <= 2 / _ELITE:
                return Lead(missed, tuned._replace(rarity=np.sum(shares * found.log_ratios)))
            proposal, fallback = (found.tune(proposal, _THINNING), tuned) if thinning else (tuned, None)
            stalls += missed < before + 1
            if stalls > _MOST_STALLS or missed < faintest:
                break
        return Lead(missed)

    def _send(
        self, proposal: Proposal, asked: Sequence[int], unit_of: Leverage, count: int
    ) -> _Report | None:
        self._runs += 1
        plan = self.planner.plan(self.request._replace(nodes=asked), proposal)
        source, layout = Source(plan, self.request.options, self._runs), plan.layout
        on, depths = (layout.rows[list(rows.values())] for rows in (layout.switches, layout.depths))

        def report(block: Block) -> list[Any]:
            logs = block.log_weights - unit_of(block)
            at = np.flatnonzero(logs + block.log_ratios > 0)
            return [
                logs[at],
                block.log_ratios[at],
                block.states[np.ix_(on, at)],
                block.values[np.ix_(depths, at)],
            ]

        with np.errstate(all="ignore"):
            parts = [part for _, part in source.summaries(source.new_blocks(count), report, count) if part]
        if not any(part[0].size for part in parts):
            return None
        logs, ratios, switches, rows = map(np.hstack, zip(*parts))
        return _Report(logs, ratios, switches, dict(zip(layout.depths, rows)))


class _Report(NamedTuple):
    """The scouts that count. `logs` are their log-weights, in units."""

    logs: Floats
    log_ratios: Floats
    switches: Any
    depths: dict[int, Floats]

    def tune(self, proposal: Proposal, power: int = 1) -> Proposal:
        """A proposal that draws more like the heaviest. None weighs more than the last of the elite."""
        elite = np.sort(self.logs)[-_ELITE:][0]
        kept = np.flatnonzero(self.logs > elite - 5)
        weights = np.exp(np.minimum(self.logs[kept] - elite, 0))
        aims, least = {}, _least_bold(len(proposal.aims))
        for (node, aim), on in zip(proposal.aims.items(), self.switches[:, kept] * (weights / weights.sum())):
            share = float(on.sum())
            boldness = min(max(_PACE * share**power + (1 - _PACE) * aim.boldness, least), _MOST_BOLD)
            aims[node] = aim._replace(boldness=boldness)
            if share and node in self.depths:
                depths = self.depths[node][kept]
                depth = float(np.sum(on * depths)) / share
                spread = np.clip(1.5 * np.sum(on * abs(depths - depth)) / share, *_SPREADS)
                aims[node] = Aim(boldness, min(max(depth, -_DEEPEST), _DEEPEST), spread)
        return Proposal(aims)


def _least_bold(nodes: int) -> float:
    return min(1 / nodes, 0.25)
