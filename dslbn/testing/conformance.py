"""The conformance kit: any backend against the oracles, on the kinds of network that it claims."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dslbn.errors import BackendFault, Error, ImpossibleEvidence, Refusal
from dslbn.ir import Cases, Findings, Options, Request
from dslbn.ir.answers import TIE_TOLERANCE
from dslbn.plugins.guard import Guard
from dslbn.plugins.protocol import Backend, Engine
from dslbn.plugins.registry import registry
from dslbn.testing.junction_trees import tree_faults
from dslbn.testing.problems import SUITES

SEEDS = 16
DRAWS = 5_000
SIGMAS = 6  # an estimate may be off by this many standard errors,
WORST_ERROR = 0.05  # of which none may be larger than 100 effective samples give


class Outcome(NamedTuple):
    """How one primitive fared on one suite. Only an optional one may refuse every problem."""

    suite: str
    primitive: str
    passed: int
    refused: int
    failure: str | None


class _Mismatch(Exception):
    """How an answer differs from the right one."""


def conformance_tests(backend: Backend | str) -> Callable[..., None]:
    """A parametrised pytest test for a backend or its name. Assign it to a name that starts with `test`."""
    import pytest

    tested = registry().named(backend) if isinstance(backend, str) else backend

    @pytest.mark.parametrize(("suite", "primitive"), list(checks(tested)))
    def test(suite: str, primitive: str) -> None:
        if failure := check(tested, suite, primitive).failure:
            pytest.fail(failure, pytrace=False)

    return test


def checks(backend: Backend) -> Iterator[tuple[str, str]]:
    """Each suite and primitive that applies to the backend."""
    for name, suite in SUITES.items():
        if suite.claim in backend.networks and (backend.exact or not suite.exact_only):
            for primitive in _FOR_DISCRETE if suite.claim in ("discrete", "factors") else _FOR_REAL:
                if backend.exact or primitive not in ("counts", "cliques"):
                    yield name, primitive


def check(backend: Backend, suite: str, primitive: str) -> Outcome:
    """Run the suite's problems until one fails."""
    tally: Counter[str] = Counter()
    failure = refusal = None
    for seed in range(SEEDS):
        try:
            tally[_attempt(backend, suite, primitive, seed)] += 1
        except (_Mismatch, Error) as error:
            reason = error.message if isinstance(error, Error) else str(error)
            if isinstance(error, BackendFault) or not isinstance(error, Refusal):
                failure = f"problem {seed}: {reason}"
                break
            tally["refused"] += 1
            refusal = f"it refused every problem: {reason}"
    passed = tally["answered"] + tally["impossible"]
    if not failure and not tally["answered"] and primitive not in _OPTIONAL:
        failure = refusal
    return Outcome(suite, primitive, passed, tally["refused"], failure)


def _attempt(backend: Backend, suite: str, primitive: str, seed: int) -> str:
    """Ask under the findings, then without them, then under them again: no request may leave a trace."""
    reference, findings, nodes = SUITES[suite].problem(seed)
    engine = Guard(backend, reference.network)
    request = Request(nodes, findings, Options(2**30, threads=1 + seed % 2, n=DRAWS, seed=seed, top=3))
    try:
        reference.possible(request)
    except ImpossibleEvidence:
        if primitive in _OPTIONAL:
            return "skipped"
        if not backend.exact and (suite, primitive) != ("tables", "possible"):
            return "skipped"  # a sampler spends its whole budget on each of these
        try:
            getattr(engine, primitive if primitive in _OF_ONE_REQUEST else "possible")(request)
        except ImpossibleEvidence:
            return "impossible"
        raise _Mismatch("it answered, though the findings are impossible") from None
    prior = request._replace(findings=Findings.none(len(findings.states)))
    for asked in (request, prior, request) if reference.network.discrete and seed % 4 == 0 else (request,):
        _COMPARISONS[primitive](engine, reference, asked)
    return "answered"


def _compare(engine: Guard, what: str, found: Any, right: Any, errors: Any = None) -> None:
    """Without `errors`, an exact backend must be right to 8 digits, and an estimator has the worst error."""
    found, right = np.asarray(found), np.asarray(right)
    if errors is None:
        errors = 0 if engine.exact else np.inf
    scale = np.maximum(1, abs(np.nan_to_num(right, neginf=0)))
    allowed = SIGMAS * np.minimum(errors, WORST_ERROR * scale) + 1e-11
    wrong = ~np.isclose(found, right, rtol=1e-8, atol=allowed, equal_nan=True)
    if wrong.any():
        raise _Mismatch(f"{what} is {found[wrong][0]:.10g}, but should be {right[wrong][0]:.10g}")


def _errors(answer: Any, field: str) -> Any:
    """The standard errors that an answer gives for one of its fields, if any."""
    errors = getattr(answer.uncertainty, field, None)
    return errors if errors is not None and np.size(errors) else None


def _compare_fields(engine: Guard, found: Any, right: Any, **called: str) -> None:
    """Some fields of two answers, each with what to call it."""
    for field, what in called.items():
        _compare(engine, what, getattr(found, field), getattr(right, field), _errors(found, field))


def _joint(engine: Guard, reference: Engine, request: Request) -> None:
    for asked in (request, request._replace(nodes=())):
        found, right = engine.joint(asked), reference.joint(asked)
        _compare_fields(engine, found, right, probabilities="a probability", log_evidence="the log-evidence")
        if right.means.size:
            _compare_fields(engine, found, right, means="a mean")
            _compare(engine, "a covariance", found.covariance, right.covariance, found.uncertainty and np.inf)


def _marginals(engine: Guard, reference: Engine, request: Request) -> None:
    if reference.network.discrete:
        request = request._replace(nodes=list(range(len(reference.network.nodes)))[::-1])
    found, right = engine.marginals(request), reference.marginals(request)
    _compare_fields(engine, found, right, probabilities="a probability", means="a mean", sds="an sd")


def _possible(engine: Guard, reference: Engine, request: Request) -> None:
    engine.possible(request._replace(nodes=()))


def _joints(engine: Guard, reference: Engine, request: Request) -> None:
    scopes = [request.nodes[::-1], request.nodes[:1]]
    for found, right in zip(engine.joints(request, scopes), reference.joints(request, scopes)):
        _compare(engine, "a probability", found, right)


def _map(engine: Guard, reference: Engine, request: Request) -> None:
    everything = request._replace(nodes=range(len(reference.network.nodes)))
    for asked in (request, everything):
        found, right = engine.map(asked), reference.map(asked)
        chances = reference.joint(asked).probabilities[tuple(found.states.T)]
        errors = _errors(found, "probabilities")
        _compare(engine, "an assignment's probability", np.exp(found.log_probabilities), chances, errors)
        _compare(engine, "the highest probability", chances[0], np.exp(right.log_probabilities[0]))
        if len(np.unique(found.states, axis=0)) < len(found.states):
            raise _Mismatch("an assignment is listed twice")
        if found.uncertainty is None:
            best = np.exp(right.log_probabilities)
            _compare(engine, "a runner-up's probability", np.append(chances, [0] * 3)[: len(best)], best)
            gap = -np.diff(right.log_probabilities[:2]).sum()
            if found.tied != right.tied and not TIE_TOLERANCE / 100 < gap < TIE_TOLERANCE * 100:
                raise _Mismatch(f"`tied` is {found.tied}")


def _sample(engine: Guard, reference: Engine, request: Request) -> None:
    draws, right = engine.sample(request), reference.joint(request)
    effective = 1 / (1 / DRAWS + (1 / draws.uncertainty.effective if draws.uncertainty else 0))
    sizes = [reference.network.sizes[node] for node in request.nodes]
    if any(sizes):
        counts = np.zeros_like(right.probabilities)
        np.add.at(counts, tuple(column for column, size in zip(draws.columns, sizes) if size), 1)
        if counts[right.probabilities == 0].any():
            raise _Mismatch("an impossible row was drawn")
        errors = np.sqrt(right.probabilities / effective) + 1 / effective
        _compare(engine, "a frequency", counts / DRAWS, right.probabilities, errors)
    if not all(sizes):
        means = [column.mean() for column, size in zip(draws.columns, sizes) if not size]
        errors = np.sqrt(abs(right.covariance.diagonal()) / effective)
        _compare(engine, "the rows' mean", means, right.means, errors)


def _quantile(engine: Guard, reference: Engine, request: Request) -> None:
    request = request._replace(findings=request.findings._replace(intervals={}))  # as the oracle needs
    real = [node for node in request.nodes if not reference.network.sizes[node]]
    for node, level in zip(real * 2, (0.07, 0.83)):
        found, right = (e.quantile(request._replace(nodes=[node]), level) for e in (engine, reference))
        _compare(engine, f"the {level} quantile", [found.value], [right.value], _errors(found, "means"))


def _cliques(engine: Guard, reference: Engine, request: Request) -> None:
    nodes = range(len(reference.network.nodes))
    prior = Request(nodes, Findings.none(len(nodes)), request.options)
    cliques = engine.cliques(prior).cliques
    possible = [int((reference.joint(prior._replace(nodes=[n])).probabilities > 0).sum()) for n in nodes]
    if fault := next(tree_faults(reference.network, cliques, possible), None):
        raise _Mismatch(fault)


def _cases(reference: Engine, request: Request) -> Cases:
    """Five cases, with blanks, on up to three nodes that have no finding."""
    sizes, rng = reference.network.sizes, np.random.default_rng(request.options.seed)
    nodes = [node for node in range(len(sizes)) if node not in request.findings.nodes()][:3]
    states = [rng.integers(-1, sizes[node], 5) for node in nodes]
    return Cases(nodes, np.array(states, dtype=np.int32).reshape(len(nodes), 5))


def _batch(engine: Guard, reference: Engine, request: Request) -> None:
    cases = _cases(reference, request)
    if not engine.exact:
        likely = reference.batch(request, cases).log_evidence > np.log(0.01)
        cases = cases._replace(states=np.ascontiguousarray(cases.states[:, likely]))
    found, right = engine.batch(request, cases), reference.batch(request, cases)
    reached = ~np.isnan(found.log_evidence)
    _compare(engine, "a case's log-evidence", found.log_evidence[reached], right.log_evidence[reached])
    _compare(engine, "a case's probability", found.probabilities[:, reached], right.probabilities[:, reached])


def _counts(engine: Guard, reference: Engine, request: Request) -> None:
    arguments = request, _cases(reference, request), np.arange(1.0, 6.0)
    found, right = engine.counts(*arguments), reference.counts(*arguments)
    _compare(engine, "a case's log-evidence", found.log_evidence, right.log_evidence)
    for table, right_table in zip(found.tables, right.tables):
        _compare(engine, "an expected count", table, right_table)


_COMPARISONS = {
    "joint": _joint,
    "marginals": _marginals,
    "possible": _possible,
    "sample": _sample,
    "joints": _joints,
    "map": _map,
    "batch": _batch,
    "counts": _counts,
    "quantile": _quantile,
    "cliques": _cliques,
}
_FOR_DISCRETE = tuple(primitive for primitive in _COMPARISONS if primitive != "quantile")
_FOR_REAL = ("joint", "marginals", "possible", "sample", "quantile")
_OPTIONAL = ("quantile", "cliques")  # the protocol derives neither from `joint`
_OF_ONE_REQUEST = ("joint", "marginals", "sample", "map")
