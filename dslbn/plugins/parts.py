"""Asking a request of just the part of a network that it needs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from dslbn.errors import Error, FarFinding, ImpossibleEvidence, Refusal
from dslbn.ir import Cases, Joint, Network, Primitive, Request
from dslbn.plugins.protocol import Backend, Engine
from dslbn.plugins.registry import registry

if TYPE_CHECKING:
    from dslbn.lower.known import Simpler


class Part:
    """A network with its engines. `positions` has each node's place in the whole, if it is a part."""

    def __init__(self, network: Network, positions: Sequence[int] | None = None) -> None:
        self.network = network
        self.positions = positions
        self._places = {old: new for new, old in enumerate(positions or ())}
        self._engines: dict[Backend, Engine | Refusal] = {}

    def engine(self, backend: Backend) -> Engine | Refusal:
        """The backend's engine, or why it has none."""
        if backend not in self._engines:
            try:
                self._engines[backend] = _compile(backend, self._checked_for(backend))
            except Refusal as refusal:
                self._engines[backend] = refusal.with_traceback(None)
        return self._engines[backend]

    def _checked_for(self, backend: Backend) -> Network:
        network, kinds = self.network, backend.networks
        if not network.discrete and "gaussian" not in kinds and "general" not in kinds:
            node = network.nodes[network.sizes.index(0)]
            raise Refusal(f"it takes only discrete nodes, and `{node.name}` is {node.domain.kind}-valued")
        if network.undirected and network.discrete and "factors" not in kinds:
            raise Refusal("it does not treat the factors of a Markov network")
        return network

    def inward(self, request: Request) -> Request:
        """The request with this part's node numbers, and only the findings that lie in it."""
        if self.positions is None:
            return request
        from dslbn.graph.pruning import restrict

        findings = restrict(request.findings, list(self.positions))
        return Request(self._inside(request.nodes), findings, request.options)

    def call(self, engine: Engine, primitive: Primitive, request: Request, args: tuple[Any, ...]) -> Any:
        """Run a primitive. What goes in and what comes out has the node numbers of the whole."""
        if self.positions is not None and args:
            if isinstance(args[0], Cases):
                args = (args[0]._replace(nodes=self._inside(args[0].nodes)), *args[1:])
            elif primitive == "joints":
                args = ([self._inside(scope) for scope in args[0]],)
        answer = getattr(engine, primitive)(self.inward(request), *args)
        if self.positions is not None and isinstance(answer, Joint) and answer.mixture:
            nodes = tuple(self.positions[node] for node in answer.mixture.nodes)
            return answer._replace(mixture=answer.mixture._replace(nodes=nodes))
        return answer

    def _inside(self, nodes: Sequence[int]) -> list[int]:
        return [self._places[node] for node in nodes]


class Rewritten(Part):
    """A part of a network that was made simpler for exact methods, or else for samplers."""

    def __init__(self, part: Part, simpler: Simpler, exact: bool) -> None:
        vars(self).update(vars(part))
        self._simpler, self._exact = simpler, exact

    def engine(self, backend: Backend) -> Engine | Refusal:
        try:
            with self._tentatively():
                return super().engine(backend)
        except Refusal as refusal:
            return refusal

    def inward(self, request: Request) -> Request:
        return super().inward(request._replace(findings=self._simpler.findings))

    def call(self, engine: Engine, primitive: Primitive, request: Request, args: tuple[Any, ...]) -> Any:
        with self._tentatively():
            answer = super().call(engine, primitive, request, args)
        if isinstance(answer, Joint):
            return answer._replace(log_evidence=answer.log_evidence + self._simpler.log_scale)
        return answer

    @contextmanager
    def _tentatively(self) -> Iterator[None]:
        """A known value may put a body out of range just in rows that it rules out: a sampler can tell."""
        try:
            yield
        except (Refusal, ImpossibleEvidence, FarFinding):
            raise
        except Error as error:
            raise Refusal.of(error.diagnostics) if self._exact else error from None


def _compile(backend: Backend, network: Network) -> Engine:
    if backend in registry().built_in:
        return backend.compile(network)
    from dslbn.plugins.guard import Guard

    return Guard(backend, network)
