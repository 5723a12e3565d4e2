"""Choosing the backend for a request: the cheapest exact one, else an estimator."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

from dslbn.errors import BackendFault, Error, Refusal
from dslbn.ir import Network, Primitive, Request
from dslbn.plugins.offers import Offers, columns, suits
from dslbn.plugins.parts import Part
from dslbn.plugins.protocol import Backend, Engine
from dslbn.plugins.registry import ANY_EXACT, registry

#: The answer, who gave it, and why no exact method did.
Routed: TypeAlias = tuple[Any, Backend, str | None]


class Router:
    """Routes the requests on one network."""

    def __init__(self, network: Network, *, posteriors_only: bool = True) -> None:
        """With `posteriors_only`, a joint over some nodes may come without the right `log_evidence`."""
        self.network = network
        self._registry = registry()
        self._offers = Offers(network, posteriors_only)
        self._sole: dict[str | None, tuple[object, Backend | None, Engine | None]] = {}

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
        if (
            backend
            and primitive != "sample"
            and (self.network.discrete or self._offers.asks_real(request, args))
        ):
            try:
                return getattr(engine, primitive)(request, *args), backend, None
            except Refusal as refusal:
                refusals[backend, self._offers.whole] = refusal
        return self._search(primitive, request, using, args, refusals)

    def _find_sole(self, using: str | None) -> tuple[object, Backend | None, Engine | None]:
        """The engine to call at once: that of the only backend for networks of this kind, if it prunes."""
        backends = self._registry.backends
        tier = [b for b in self._registry.tiers(using)[0] if suits(b, real=not self.network.discrete)]
        if (
            len(tier) == 1
            and tier[0].prunes
            and isinstance(engine := self._offers.whole.engine(tier[0]), Engine)
        ):
            return backends, tier[0], engine
        return backends, None, None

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
        for tier in tiers:
            for offers, drops_findings in self._offers.in_turn(tier, primitive, request, args):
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
        if not self.network.discrete and not columns(args):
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

    def _why_not_exact(self, refusals: dict[tuple[Backend, Part], Refusal]) -> str | None:
        """The reason of the exact backend that came closest: one that takes networks of this kind."""
        exact = [(b, part, refusal) for (b, part), refusal in refusals.items() if b.exact]
        apt = [refusal for b, part, refusal in exact if suits(b, real=not part.network.discrete)]
        return (apt or [exact[-1][2]])[-1].message if exact else None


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
