"""Choosing the backend for a request: the cheapest exact one, else an estimator."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

from dslbn.errors import BackendFault, Error, Refusal
from dslbn.ir import Cases, Findings, Network, Primitive, Request
from dslbn.plugins.parts import Part, Rewritten
from dslbn.plugins.protocol import Backend, Engine
from dslbn.plugins.registry import ANY_EXACT, registry

if TYPE_CHECKING:
    from dslbn.lower.known import Simpler

#: The answer, who gave it, and why no exact method did.
Routed: TypeAlias = tuple[Any, Backend, str | None]

_PARTS_KEPT = 16


class Router:
    """Routes the requests on one network, and keeps the engines of the parts used last."""

    def __init__(self, network: Network, *, posteriors_only: bool = True) -> None:
        """With `posteriors_only`, a joint over some nodes may come without the right `log_evidence`."""
        self.network = network
        self._posteriors_only = posteriors_only
        self._registry = registry()
        self._whole = Part(network)
        self._part = lru_cache(_PARTS_KEPT)(partial(_part, network))
        self._sole: dict[str | None, tuple[object, Backend | None, Engine | None]] = {}
        self._last_known: tuple[Findings, list[int], tuple[Simpler, Router] | None] | None = None

    def ask(self, primitive: Primitive, request: Request, using: str | None, *args: Any) -> Routed:
        """Answer with the method `using`, or refuse with each backend's reason."""
        try:
            sole = self._sole.get(using)
        except TypeError:
            raise Error('`using` is the name of one method, such as "jt"') from None
        if sole is None or sole[0] is not self._registry.backends:
            sole = self._sole[using] = self._find_sole(using)
        _, backend, engine = sole
        refusals: dict[tuple[Backend, Part], Refusal] = {}
        if backend and primitive != "sample" and (self.network.discrete or self._asks_real(request, args)):
            try:
                return getattr(engine, primitive)(request, *args), backend, None
            except Refusal as refusal:
                refusals[backend, self._whole] = refusal
        return self._search(primitive, request, using, args, refusals)

    def _find_sole(self, using: str | None) -> tuple[object, Backend | None, Engine | None]:
        """The engine to call at once: that of the only backend for networks of this kind, if it prunes."""
        backends = self._registry.backends
        tier = [b for b in self._registry.tiers(using)[0] if _suits(b, real=not self.network.discrete)]
        if len(tier) == 1 and tier[0].prunes and isinstance(engine := self._whole.engine(tier[0]), Engine):
            return backends, tier[0], engine
        return backends, None, None

    def _asks_real(self, request: Request, args: tuple[Any, ...]) -> bool:
        findings, sizes = request.findings, self.network.sizes
        if findings.values is not None or findings.intervals:
            return True
        return not all(sizes[node] for node in request.nodes) or any(not sizes[n] for n in _columns(args))

    def _search(
        self,
        primitive: Primitive,
        request: Request,
        using: str | None,
        args: tuple[Any, ...],
        refusals: dict[tuple[Backend, Part], Refusal],
    ) -> Routed:
        tiers = self._registry.tiers(using)
        if primitive == "sample" and not self.network.undirected and not request.findings.nodes():
            tiers.reverse()  # forward sampling is exact, and needs no tree
        real = self._asks_real(request, args)
        for tier in tiers:
            plain = self._offers(tier, primitive, request, args, real)
            for offers, drops_findings in chain(
                plain, self._rewritten_offers(tier, primitive, request, args)
            ):
                for backend, part, engine in _cheapest_first(offers, primitive, request, refusals):
                    try:
                        answer = part.call(engine, primitive, request, args)
                    except Refusal as refusal:
                        refusals[backend, part] = refusal
                        continue
                    for (faulty, _), fault in refusals.items():
                        if isinstance(fault, BackendFault):
                            self._registry.report(f"{faulty.name} is passed over: {fault.message}")
                    if drops_findings:
                        self.ask("possible", request._replace(nodes=()), None)
                    method = backend if backend in tier else tier[0]
                    return answer, method, None if backend.exact else self._why_not_exact(refusals)
        if using not in (None, ANY_EXACT) and not tiers[0][0].exact and primitive != "possible":
            with suppress(Refusal):  # the sampler may have failed on evidence that is provably impossible
                self.ask("possible", request._replace(nodes=()), ANY_EXACT)
        if not self.network.discrete and not _columns(args):
            self._check_discrete_findings(request)
            if using in (None, ANY_EXACT) and (found := self._apart(primitive, request, using)):
                return found
        reasons = {backend.name: refusal for (backend, _), refusal in refusals.items()}
        if len(reasons) == 1:
            ((name, only),) = reasons.items()
            raise Refusal(f"{name} cannot answer this: {only.message}", hint=only.diagnostics[0].hint)
        lines = "".join(f"\n    {name}: {refusal.message}" for name, refusal in reasons.items())
        hints = [hint for refusal in reasons.values() if (hint := refusal.diagnostics[0].hint)]
        kind = "exact method" if using else "method"
        raise Refusal(f"no {kind} can answer this{lines}", hint="; ".join(hints) or None)

    def _check_discrete_findings(self, request: Request) -> None:
        """These may be provably impossible, where no method can tell of all the findings."""
        from dslbn.graph.pruning import discrete_above, keeping

        findings = keeping(request.findings, discrete_above(self.network, request.findings))
        if 0 < len(findings.nodes()) < len(request.findings.nodes()) or (findings.nodes() and request.nodes):
            with suppress(Refusal):
                self.ask("possible", Request((), findings, request.options), ANY_EXACT)

    def _apart(self, primitive: Primitive, request: Request, using: str | None) -> Routed | None:
        from dslbn.plugins.apart import halves, joined

        if not (requests := halves(self.network, primitive, request)):
            return None
        first = self.ask(primitive, requests[0], using)[0]
        second, backend, reason = self.ask(primitive, requests[1], using)
        return joined(self.network, request.nodes, requests, first, second), backend, reason

    def _rewritten_offers(
        self, tier: list[Backend], primitive: Primitive, request: Request, args: tuple[Any, ...]
    ) -> Iterator[tuple[list[tuple[Backend, Part]], bool]]:
        """For exact methods, the network with its known real values put in; for others, without factors."""
        network = self.network
        if not tier or primitive in ("cliques", "batch", "counts"):
            return
        if tier[0].exact:
            found = None if network.discrete else self._with_known(request)
        else:
            from dslbn.lower.factors import directed

            simpler = directed(network, request.findings) if network.undirected else None
            found = simpler and (simpler, Router(simpler.network, posteriors_only=self._posteriors_only))
        if found:
            simpler, inner = found
            request = request._replace(findings=simpler.findings)
            real = inner._asks_real(request, args)
            for offers, drops_findings in inner._offers(tier, primitive, request, args, real):
                yield [(b, Rewritten(part, simpler, b.exact)) for b, part in offers], drops_findings

    def _with_known(self, request: Request) -> tuple[Simpler, Router] | None:
        from dslbn.graph.pruning import ancestors
        from dslbn.lower.known import with_known

        findings, last = request.findings, self._last_known
        needed = ancestors(self.network, [*request.nodes, *findings.nodes()])
        if last is None or last[0] is not findings or last[1] != needed:
            simpler = with_known(self.network, findings, needed)
            found = simpler and (simpler, Router(simpler.network, posteriors_only=self._posteriors_only))
            last = self._last_known = findings, needed, found
        return last[2]

    def _offers(
        self, tier: list[Backend], primitive: Primitive, request: Request, args: tuple[Any, ...], real: bool
    ) -> Iterator[tuple[list[tuple[Backend, Part]], bool]]:
        """The part that each backend would work on: the ancestors first, then what the posterior needs."""
        from dslbn.graph.pruning import ancestors, requisite

        network, findings = self.network, request.findings
        if len(tier) > 1:
            tier = [b for b in tier if _suits(b, real=False) or not network.discrete] or tier
        if primitive == "cliques" or len(request.nodes) == len(network.nodes):
            yield [(backend, self._whole) for backend in tier], False
            return

        @lru_cache(1)
        def ancestral() -> tuple[int, ...]:
            return tuple(ancestors(network, [*request.nodes, *findings.nodes(), *_columns(args)]))

        def part_for(backend: Backend) -> Part:
            whole_suits = backend.prunes and (real or network.discrete or len(tier) == 1)
            if whole_suits and isinstance(self._whole.engine(backend), Engine):
                return self._whole
            return self._whole if len(ancestral()) == len(network.nodes) else self._part(ancestral())

        yield [offer for backend in tier for offer in self._takers(tier, backend, part_for(backend))], False
        if self._posteriors_only and request.nodes and primitive not in ("batch", "counts"):
            needed = tuple(requisite(network, list(request.nodes), findings))
            if len(needed) < len(ancestral()) and set(request.nodes) <= set(needed):
                yield [offer for b in tier for offer in self._takers(tier, b, self._part(needed))], True

    def _takers(self, tier: list[Backend], backend: Backend, part: Part) -> list[tuple[Backend, Part]]:
        """A Gaussian method leaves discrete nodes to the other exact ones, also if they are all it needs."""
        only_discrete = part.network.discrete and not self.network.discrete
        if only_discrete and len(tier) == 1 and backend.exact and not _suits(backend, real=False):
            return [(b, part) for b in self._registry.tiers(ANY_EXACT)[0] if _suits(b, real=False)]
        return [(backend, part)]

    def _why_not_exact(self, refusals: dict[tuple[Backend, Part], Refusal]) -> str | None:
        """The reason of the exact backend that came closest: one that takes networks of this kind."""
        exact = [(b, part, refusal) for (b, part), refusal in refusals.items() if b.exact]
        apt = [refusal for b, part, refusal in exact if _suits(b, real=not part.network.discrete)]
        return (apt or [exact[-1][2]])[-1].message if exact else None


def _suits(backend: Backend, real: bool) -> bool:
    kinds = backend.networks
    return "general" in kinds or ("gaussian" if real else "discrete") in kinds


def _columns(args: tuple[Any, ...]) -> Sequence[int]:
    return args[0].nodes if args and isinstance(args[0], Cases) else ()


def _part(network: Network, kept: tuple[int, ...]) -> Part:
    from dslbn.graph.pruning import subnetwork

    return Part(*subnetwork(network, list(kept)))


def _cheapest_first(
    offers: list[tuple[Backend, Part]],
    primitive: Primitive,
    request: Request,
    refusals: dict[tuple[Backend, Part], Refusal],
) -> list[tuple[Backend, Part, Engine]]:
    """The offers that have an engine, by cost. The others are added to `refusals`."""
    able = []
    for backend, part in offers:
        engine = refusals.get((backend, part)) or part.engine(backend)
        if isinstance(engine, Refusal):
            refusals[backend, part] = engine
        else:
            able.append((backend, part, engine))
    if len(able) < 2:
        return able
    costs = {}
    for backend, part, engine in able:
        try:
            costs[backend, part, engine] = engine.assess(primitive, part.inward(request))
        except Refusal as refusal:
            refusals[backend, part] = refusal
    return sorted(costs, key=costs.__getitem__)


class _ExactEngine(Engine):
    """Hands each primitive to the cheapest exact backend."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.router = Router(network, posteriors_only=False)

    @staticmethod
    def _routed(primitive: Primitive) -> Callable[..., Any]:
        return lambda self, request, *args: self.router.ask(primitive, request, ANY_EXACT, *args)[0]

    joint = _routed("joint")
    joints = _routed("joints")
    possible = _routed("possible")
    marginals = _routed("marginals")
    map = _routed("map")
    quantile = _routed("quantile")
    sample = _routed("sample")
    batch = _routed("batch")
    counts = _routed("counts")
    cliques = _routed("cliques")


def exact_engine(network: Network) -> Engine:
    """An engine for a network of a backend's own making, such as the discrete part of a mixed one."""
    return _ExactEngine(network)
