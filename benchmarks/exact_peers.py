"""The peers of the exact engine, given their tables through their own interfaces.

Each entry of `PEERS` makes, from a network, a function for each kind of query that the peer offers. Such a
function takes evidence by name and a list of nodes.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from common import table_of

from dslbn.ir import Network

Evidence: TypeAlias = Mapping[str, str]
Queries: TypeAlias = dict[str, Callable[[Evidence, Sequence[int]], Any]]


def agrum_network(network: Network) -> Any:
    """Node `i` has the id `i`, and its states are numbered."""
    import pyagrum

    pyagrum.setNumberOfThreads(1)
    net = pyagrum.BayesNet()
    for node, size in zip(network.nodes, network.sizes):
        net.add(pyagrum.RangeVariable(node.name, "", 0, size - 1))
    for position, node in enumerate(network.nodes):
        for parent in reversed(node.parents):  # its first axis is the fastest
            net.addArc(parent, position)
        net.cpt(position).fillWith(table_of(network, position).ravel().tolist())
    return net


def numbered(network: Network, evidence: Evidence) -> dict[int, int]:
    positions, nodes = network.positions, network.nodes
    return {
        positions[name]: nodes[positions[name]].domain.positions[state] for name, state in evidence.items()
    }


def _agrum(method: str, network: Network) -> Queries:
    import pyagrum

    net = agrum_network(network)
    engine = getattr(pyagrum, method)(net)
    engine.setNumberOfThreads(1)
    targets: list[int] = list(range(len(network.nodes)))

    def enter(evidence: Evidence, nodes: Sequence[int]) -> None:
        if targets != nodes:
            engine.eraseAllTargets()
            for node in nodes:
                engine.addTarget(node)
            targets[:] = nodes
        engine.setEvidence(numbered(network, evidence))

    def marginals(evidence: Evidence, nodes: Sequence[int]) -> Any:
        enter(evidence, nodes)
        engine.makeInference()
        return np.concatenate([engine.posterior(node).toarray() for node in nodes])

    def loglik(evidence: Evidence, nodes: Sequence[int]) -> float:
        enter(evidence, [0])
        return math.log(engine.evidenceProbability())

    def joint_mode(evidence: Evidence, nodes: Sequence[int]) -> list[int]:
        engine.eraseAllTargets()
        engine.addJointTarget(set(nodes))
        engine.setEvidence(numbered(network, evidence))
        best = engine.jointPosterior(set(nodes)).argmax()[0][0]
        return [best[network.nodes[node].name] for node in nodes]

    # No `mpe`: in 3.3.1 it stops with "Empty tensor" on most networks, even on its own reading of alarm.bif.
    return {"marginals": marginals, "loglik": loglik, "map": joint_mode}


def _bayesian(network: Network, tree: bool) -> Queries:
    import bayesian

    variables = [bayesian.Variable(i, node.name, network.sizes[i]) for i, node in enumerate(network.nodes)]
    factors = [
        bayesian.Potential([variables[n] for n in (*node.parents, i)], table_of(network, i).ravel().tolist())
        for i, node in enumerate(network.nodes)
    ]
    engine = (bayesian.JunctionTree if tree else bayesian.Inference)(factors)

    def keyed(evidence: Evidence) -> dict[Any, int]:
        return {variables[node]: state for node, state in numbered(network, evidence).items()}

    def marginals(evidence: Evidence, nodes: Sequence[int]) -> Any:
        findings = keyed(evidence)
        if tree:
            engine.set_evidence(findings)
        found = []
        for node in nodes:
            variable = variables[node]
            if network.nodes[node].name in evidence:
                found += [float(state == findings[variable]) for state in range(network.sizes[node])]
            else:
                table = (
                    engine.marginal([variable]) if tree else engine.conditional_given([variable], findings)
                )
                found += table.probabilities()
        return np.array(found)

    def joint_mode(evidence: Evidence, nodes: Sequence[int]) -> list[int]:
        query = [variables[node] for node in nodes]
        if tree:
            engine.set_evidence(keyed(evidence))
        best = engine.map_query(query) if tree else engine.map_query(query, keyed(evidence))
        return [best[variable] for variable in query]

    return {"marginals": marginals, "map": joint_mode}  # for `mpe` it would build the whole joint


def _toulbar(network: Network, incremental: bool) -> Queries:
    """It minimises the sum of -ln of the tables: on one problem, or on a new one that it may preprocess."""
    import pytoulbar2

    with np.errstate(divide="ignore"):
        costs = [(-np.log(table_of(network, i))).ravel().tolist() for i in range(len(network.nodes))]

    def build() -> Any:
        problem = pytoulbar2.CFN(resolution=7)
        for position, size in enumerate(network.sizes):
            problem.AddVariable(f"N{position}", range(size))
        for position, node in enumerate(network.nodes):
            problem.AddFunction([*node.parents, position], costs[position])
        return problem

    def afresh(evidence: Evidence, nodes: Sequence[int]) -> list[int]:
        problem, findings = build(), numbered(network, evidence)
        problem.MultipleAssign(list(findings), list(findings.values()))
        best = problem.Solve()[0]
        return [best[node] for node in nodes]

    if not incremental:
        return {"mpe": afresh}
    kept = build()
    kept.NoPreprocessing()  # it would eliminate nodes that a case observes
    kept.Option.elimDegree = -1
    bound, depth = kept.SolveFirst(), kept.Depth()

    def again(evidence: Evidence, nodes: Sequence[int]) -> list[int]:
        findings = numbered(network, evidence)
        kept.Store()
        kept.SetUB(bound)
        kept.MultipleAssign(list(findings), list(findings.values()))
        best = kept.SolveNext()[0]
        kept.Restore(depth)
        return [best[node] for node in nodes]

    return {"mpe": again}


#: With the tolerance of each one's answers: bayesian-cpp computes in single precision, and toulbar2
#: with seven decimals.
PEERS: dict[str, tuple[Callable[[Network], Queries], float]] = {
    "pyAgrum Shafer-Shenoy": (partial(_agrum, "ShaferShenoyInference"), 1e-9),
    "pyAgrum lazy": (partial(_agrum, "LazyPropagation"), 1e-9),
    "bayesian-cpp tree": (partial(_bayesian, tree=True), 2e-3),
    "bayesian-cpp elimination": (partial(_bayesian, tree=False), 2e-3),
    "toulbar2 incremental": (partial(_toulbar, incremental=True), 1e-4),
    "toulbar2": (partial(_toulbar, incremental=False), 1e-4),
}
