"""Drawing in rounds until an estimate is good enough, or must be refused."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dslbn.errors import Refusal
from dslbn.ir import Floats, Request
from dslbn.lower.rounding import rounding
from dslbn_sampling.edges import Probe, check_rounding
from dslbn_sampling.estimates import FEWEST_EFFECTIVE, A, Estimate, Reached
from dslbn_sampling.particles import Weights
from dslbn_sampling.plan import Plan, Planner
from dslbn_sampling.scouts import Scouts
from dslbn_sampling.source import Source
from dslbn_sampling.tails import HEAVIEST_WITH_MOMENTS, has_all_moments, instead_of_moments, too_heavy

DEFAULT_DRAWS = 100_000
PILOT_DRAWS = 10_000  # the first round when a precision is asked for
#: Work, in the units of `Plan.work`, that may go into finding enough effective samples, and into anything.
BUDGET = 3 * 10**9
MOST_WORK = 3 * 10**12

_LEAST_BUDGET = 1000  # samples
_BLURRED = 0.01  # log-weights with more rounding than this cannot be compared
_MOST_MISSED = math.log(2)  # a weaker lead is what the largest of many terms often is


class Sampler:
    """The particles of one request: plain ones, unless scouts find that those miss a rare cause."""

    def __init__(self, planner: Planner, request: Request) -> None:
        self.planner, self.request, self.options = planner, request, request.options
        self.source, self.weights = Source(planner.plan(request), self.options), Weights()
        self._scouts = Scouts(planner, request, self.source.plan)

    @property
    def log_evidence(self) -> float:
        return self.weights.log_mean + self.source.plan.outliers.offset

    @np.errstate(over="ignore", invalid="ignore")  # moments that overflow are refused at the end
    def estimate(self, make: Callable[[Request, Plan], Estimate[Any, A]], first: int | None = None) -> A:
        """Draw `first` samples, or else `n`, and on until they can be trusted and have any precision."""
        options, estimate = self.options, make(self.request, self.source.plan)
        work, network = self.source.plan.work + estimate.work, self.planner.network
        budget = max(BUDGET // work, _LEAST_BUDGET)
        target = first or options.n or min(PILOT_DRAWS if options.precision else DEFAULT_DRAWS, budget)
        _check_work(target, work, "n")
        while True:
            self._draw_into(estimate, target - self.weights.draws)
            heavy, proposal = estimate.heavy(self.weights), self._scouts.proposal
            suspects = [
                node
                for node, index in heavy.items()
                if index > HEAVIEST_WITH_MOMENTS or not has_all_moments(network, node)
            ]
            # Any other tail is only slow to show its moments: it gets one keen search, then more samples.
            missed = self._missed(estimate, bool(suspects if proposal.parts else heavy))
            if self._scouts.proposal is not proposal:
                self._start_afresh()
                return self.estimate(make, first)
            more = self._for_enough(estimate, budget) or self._for_doubts(estimate, suspects, missed, budget)
            if heavy and not more and not proposal.parts and self.weights.draws < budget // 10:
                more = budget // 10
            if more:
                _check_work(more, work, "n")
                target = math.ceil(min(more, 10 * target))
                continue
            if len(self.request.nodes):  # the log-evidence alone keeps its digits
                self.source.plan.outliers.check(self.weights.shift)
            answer, error = estimate.answer(self.weights)
            if not options.precision or error <= options.precision:
                if not isinstance(estimate, Reached):
                    self.check_rounding(self.weights.draws, estimate.felt)
                return answer
            # The error of an event that nothing hit falls as 1/n, and any other as 1/√n.
            growth = min(error / options.precision, 1e30) ** (1 if error == self.weights.least_error else 2)
            _check_work(target * growth, work, "precision")
            target = math.ceil(target * min(1.05 * growth, 30))

    def check_rounding(self, draws: int, felt: Callable[[Floats], Floats] = np.asarray) -> None:
        """Refuse an answer that depends on how draws at an end of their range were rounded."""
        source = self.source

        def probe(count: int, nudge: int) -> Probe:
            block = source.filled(0, min(count, source.block_size), nudge=nudge)
            values = felt(np.array([block.column(node) for node in self.request.nodes], float))
            return Probe(block.log_weights, values, block.generator.random())

        if source.rounded:
            check_rounding(probe, draws, self.planner.network.nodes[min(source.rounded)].name)

    def _draw_into(self, estimate: Estimate[Any, Any], draws: int) -> None:
        blocks = self.source.new_blocks(draws)
        for weights, summary in self.source.summaries(blocks, estimate.summarise, draws, estimate.memory):
            if weights.total:
                estimate.add(self.weights, weights, summary)
            self.weights = self.weights.merged(weights)

    def _missed(self, estimate: Estimate[Any, Any], heavy: bool) -> float:
        if self.weights.total and (isinstance(estimate, Reached) or rounding(self.weights.shift) > _BLURRED):
            return -math.inf
        return self._scouts.missed(self.weights, estimate.moments(self.weights), heavy)

    def _start_afresh(self) -> None:
        """With the scouts' proposal. The samples so far were picked for what they lack, so none is kept."""
        scouts, held = self._scouts, self.source.held
        scouts.runs += 1
        self.source = Source(self.planner.plan(self.request, scouts.proposal), self.options, scouts.runs)
        self.source.held, self.weights = held, Weights()

    def _for_enough(self, estimate: Estimate[Any, Any], budget: int) -> float:
        """How many samples it takes to have enough effective ones, if that is more."""
        draws = self.weights.draws
        behind = estimate.behind(self.weights) if self.weights.total else 0
        most = budget if behind < FEWEST_EFFECTIVE else max(budget, estimate.most_draws)
        if behind < estimate.wanted and draws < most:
            return min(1.2 * draws * estimate.wanted / behind if behind else most, most)
        if not self.weights.total:
            raise self._refusal(f"the evidence was not reached in {draws:,} samples")
        if behind < estimate.fewest:
            message = f"{draws:,} samples left {math.floor(behind)} effective ones behind {estimate.subject}"
            raise self._refusal(f"{message}, and at least {estimate.fewest:,} are needed")
        return 0

    def _for_doubts(
        self, estimate: Estimate[Any, Any], heavy: list[int], missed: float, budget: int
    ) -> float:
        """How many samples to go on to while the standard errors are in doubt."""
        drawn, found = f"{self.weights.draws:,} samples", bool(self.request.findings.nodes())
        network, moved = self.planner.network, self._scouts.moved
        if heavy:
            most = budget if has_all_moments(network, heavy[0]) else budget // 10
            refusal = too_heavy(network, heavy[0], self.request)
        elif missed > _MOST_MISSED:
            most, refusal = budget, self._refusal(f"{drawn} missed a rare cause that would change the answer")
            if moved is not None and not self.planner.rejects:
                message = f"{refusal.message} for `{network.nodes[moved].name}`"
                refusal = Refusal(message, hint=instead_of_moments(network, moved, self.request))
        elif estimate.is_flat(self.weights):
            hint = "if a rare event decides it, ask about that event apart"
            most, refusal = budget, Refusal(f"all {drawn} gave one value, so its error is unknown", hint=hint)
            if found:  # findings may well leave just one value
                return most // 10 * (self.weights.draws < most // 10)
        else:
            return 0
        if self.weights.draws < most:
            return most
        raise refusal

    def _refusal(self, message: str) -> Refusal:
        hint = "a larger `n` draws more; an exact method, if one applies, needs no samples"
        if self.planner.rejects:
            hint = "use `lw`, which weighs samples instead of rejecting them"
        return Refusal(message, hint=hint)


def _check_work(draws: float, work: int, option: str) -> None:
    if draws > (most := MOST_WORK / work):
        raise Refusal(f"this `{option}` takes {draws:.2g} samples, and the limit here is {most:.2g}")
