"""The parts and the rewrites of a network that backends are offered for a request."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeAlias

from dslbn.ir import Cases, Findings, Network, Primitive, Request
from dslbn.plugins.parts import Part, Rewritten
from dslbn.plugins.protocol import Backend, Engine
from dslbn.plugins.registry import ANY_EXACT, registry

if TYPE_CHECKING:
    from dslbn.lower.known import Simpler

#: A part for each backend, and whether those parts leave out findings that must still be checked.
Round: TypeAlias = tuple[list[tuple[Backend, Part]], bool]

_PARTS_KEPT = 16


class Offers:
    """Keeps the parts that were used last, and so their engines."""

    def __init__(self, network: Network, posteriors_only: bool) -> None:
        self.network = network
        self.whole = Part(network)
        self._posteriors_only = posteriors_only
        self._part = lru_cache(_PARTS_KEPT)(partial(_part, network))
        self._last_known: tuple[Findings, list[int], tuple[Simpler, Offers] | None] | None = None

    def asks_real(self, request: Request, args: tuple[Any, ...]) -> bool:
        findings, sizes = request.findings, self.network.sizes
        if findings.values is not None or findings.intervals:
            return True
        return not all(sizes[node] for node in request.nodes) or any(not sizes[n] for n in columns(args))

    def in_turn(
        self, tier: list[Backend], primitive: Primitive, request: Request, args: tuple[Any, ...]
    ) -> Iterator[Round]:
        yield from self._pruned(tier, primitive, request, args)
        yield from self._rewritten(tier, primitive, request, args)

    def _rewritten(
        self, tier: list[Backend], primitive: Primitive, request: Request, args: tuple[Any, ...]
    ) -> Iterator[Round]:
        """For exact methods, the network with its known real values put in; for others, without factors."""
        network = self.network
        if not tier or primitive in ("cliques", "batch", "counts"):
            return
        if tier[0].exact:
            found = None if network.discrete else self._with_known(request)
        else:
            from dslbn.lower.factors import directed

            simpler = directed(network, request.findings) if network.undirected else None
            found = simpler and (simpler, Offers(simpler.network, self._posteriors_only))
        if found:
            simpler, inner = found
            request = request._replace(findings=simpler.findings)
            for offers, drops_findings in inner._pruned(tier, primitive, request, args):
                yield [(b, Rewritten(part, simpler, b.exact)) for b, part in offers], drops_findings

    def _with_known(self, request: Request) -> tuple[Simpler, Offers] | None:
        from dslbn.graph.pruning import ancestors
        from dslbn.lower.known import with_known

        findings, last = request.findings, self._last_known
        needed = ancestors(self.network, [*request.nodes, *findings.nodes()])
        if last is None or last[0] is not findings or last[1] != needed:
            simpler = with_known(self.network, findings, needed)
            found = simpler and (simpler, Offers(simpler.network, self._posteriors_only))
            last = self._last_known = findings, needed, found
        return last[2]

    def _pruned(
        self, tier: list[Backend], primitive: Primitive, request: Request, args: tuple[Any, ...]
    ) -> Iterator[Round]:
        """The part that each backend would work on: the ancestors first, then what the posterior needs."""
        from dslbn.graph.pruning import ancestors, requisite

        network, findings, real = self.network, request.findings, self.asks_real(request, args)
        if len(tier) > 1:
            tier = [b for b in tier if suits(b, real=False) or not network.discrete] or tier
        if primitive == "cliques" or len(request.nodes) == len(network.nodes):
            yield [(backend, self.whole) for backend in tier], False
            return

        @lru_cache(1)
        def ancestral() -> tuple[int, ...]:
            return tuple(ancestors(network, [*request.nodes, *findings.nodes(), *columns(args)]))

        def part_for(backend: Backend) -> Part:
            whole_suits = backend.prunes and (real or network.discrete or len(tier) == 1)
            if whole_suits and isinstance(self.whole.engine(backend), Engine):
                return self.whole
            return self.whole if len(ancestral()) == len(network.nodes) else self._part(ancestral())

        yield [offer for backend in tier for offer in self._takers(tier, backend, part_for(backend))], False
        if self._posteriors_only and request.nodes and primitive not in ("batch", "counts"):
            needed = tuple(requisite(network, list(request.nodes), findings))
            if len(needed) < len(ancestral()) and set(request.nodes) <= set(needed):
                yield [offer for b in tier for offer in self._takers(tier, b, self._part(needed))], True

    def _takers(self, tier: list[Backend], backend: Backend, part: Part) -> list[tuple[Backend, Part]]:
        """A Gaussian method leaves discrete nodes to the other exact ones, also if they are all it needs."""
        only_discrete = part.network.discrete and not self.network.discrete
        if only_discrete and len(tier) == 1 and backend.exact and not suits(backend, real=False):
            return [(b, part) for b in registry().tiers(ANY_EXACT)[0] if suits(b, real=False)]
        return [(backend, part)]


def suits(backend: Backend, real: bool) -> bool:
    kinds = backend.networks
    return "general" in kinds or ("gaussian" if real else "discrete") in kinds


def columns(args: tuple[Any, ...]) -> Sequence[int]:
    return args[0].nodes if args and isinstance(args[0], Cases) else ()


def _part(network: Network, kept: tuple[int, ...]) -> Part:
    from dslbn.graph.pruning import subnetwork

    return Part(*subnetwork(network, list(kept)))
