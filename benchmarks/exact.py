"""Exact queries through the public interface, beside the fastest peer, on one core.

Every call has new evidence on other nodes, and the first call is not counted. Each peer runs in a
process of its own. One whose answers are not ours is named on standard error. `--networks` is a
folder of BIF files, or else of `.bn` files.
"""

import math
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import common
import numpy as np
from exact_peers import PEERS, Evidence

import dslbn
from dslbn.ir import Network

NETWORKS = "child alarm hailfinder hepar2 andes pathfinder pigs water barley diabetes link".split()  # noqa: SIM905
NETWORKS += ["munin1", "munin2", "munin3", "munin4", "munin"]

#: How many of the unobserved nodes each query asks about. None is every node.
QUERIES = {"marginals": None, "target": 1, "loglik": 0, "mpe": 10**9, "map": 3}

Case: TypeAlias = tuple[Evidence, list[int], list[str]]


class Row(NamedTuple):
    cases: int
    ours: float
    peer: str
    theirs: float
    differing: list[str]


def make_cases(network: Network, regime: str, query: str, count: int) -> list[Case]:
    everything = list(range(len(network.nodes)))
    among, share = (common.leaves(network), 0.5) if regime == "leaves" else (everything, 0.2)
    generator = np.random.default_rng(2)
    cases = []
    for evidence in common.random_cases(network, among, share, count):
        hidden = [node for node in everything if network.nodes[node].name not in evidence]
        asked = QUERIES[query]
        nodes = everything if asked is None else sorted(generator.permutation(hidden)[:asked].tolist())
        cases.append((evidence, nodes, [network.nodes[node].name for node in nodes]))
    return cases


def our_call(model: dslbn.Model, query: str) -> Callable[[Case], Any]:
    calls: dict[str, Callable[[Case], Any]] = {
        "marginals": lambda case: model.marginals(evidence=case[0], using="exact").to_numpy(),
        "target": lambda case: model.marginals(evidence=case[0], nodes=case[2], using="exact").to_numpy(),
        "loglik": lambda case: model.loglik(evidence=case[0], using="exact").value,
        "mpe": lambda case: model.map(evidence=case[0], using="exact").assignment,
        "map": lambda case: model.map(evidence=case[0], nodes=case[2], using="exact").assignment,
    }
    return calls[query]


def difference(model: dslbn.Model, query: str, case: Case, ours: Any, theirs: Any) -> float:
    """How far two answers are apart. Assignments may tie, so they are compared by their probability."""
    if query not in ("mpe", "map"):
        return float(np.max(np.abs(np.subtract(ours, theirs))))
    named = {name: model[name].states[state] for name, state in zip(case[2], theirs)}
    return abs(model.loglik({**case[0], **ours}).value - model.loglik({**case[0], **named}).value)


def time_peer(
    name: str, network: Network, query: str, cases: Sequence[Case], seconds: float
) -> tuple[float, list[Any]] | None:
    """A peer's seconds for a case and its answers, or None if it gives none in time."""

    def run() -> tuple[float, list[Any]] | None:
        call = PEERS[name][0](network).get("marginals" if query == "target" else query)
        return call and common.time_per_case(lambda case: call(case[0], case[1]), cases)

    return common.isolated(run, seconds)


def compare(model: dslbn.Model, query: str, cases: Sequence[Case], arguments: Namespace) -> Row:
    """The peers race on two cases. The winner and dslbn then run as many as fill the winner's time."""
    network, allowed = model.network, 3 * arguments.patience
    trials = {}
    for name in (name for name in PEERS if name.startswith("toulbar2") == (query == "mpe")):
        wall, trial = common.timed(partial(time_peer, name, network, query, cases[:3], allowed))
        if trial:
            trials[name], allowed = trial, min(allowed, 1.1 * wall + 0.05)
    peer = min(trials, key=lambda name: trials[name][0], default="")
    found = trials.get(peer)
    cases = cases[: 1 + max(2, int(arguments.fill / found[0]) if found else 5)]
    if found and len(cases) > 3:
        found = time_peer(peer, network, query, cases, arguments.patience * len(cases))
    ours, answers = common.time_per_case(our_call(model, query), cases)
    differing = [
        name
        for name, (_, theirs) in (trials | {peer: found} if found else trials).items()
        if not all(
            difference(model, query, *row) <= PEERS[name][1] for row in zip(cases[1:], answers, theirs)
        )
    ]
    return Row(len(answers), ours, peer, found[0] if found else math.inf, differing)


def main() -> None:
    parser = common.parser(__doc__, NETWORKS)
    parser.add_argument("--queries", nargs="+", choices=QUERIES, default=["marginals"])
    parser.add_argument("--regimes", nargs="+", choices=["leaves", "fifth"], default=["leaves", "fifth"])
    parser.add_argument("--patience", type=float, default=20, help="seconds that a peer may take for a case")
    parser.add_argument("--fill", type=float, default=0.5, help="seconds of the peer's to fill with cases")
    arguments = parser.parse_args()
    common.use_one_core()
    files = common.network_files(arguments) or common.network_files(arguments, "*.bn")
    models = {name: dslbn.load(path) for name, path in files.items()}
    for query in arguments.queries:
        common.print_header(query, "observed", "cases", "dslbn", "fastest peer", "its time", "ratio")
        ratios = []
        for (name, model), regime in product(models.items(), arguments.regimes):
            cases = make_cases(model.network, regime, query, 501 if len(model) < 100 else 41)
            count, ours, peer, theirs, differing = compare(model, query, cases, arguments)
            if differing:
                print(f"{name}: other answers from {', '.join(differing)}", file=sys.stderr)
            ratios.append(theirs / ours)
            times = common.format_seconds(ours), peer, common.format_seconds(theirs)
            common.print_row(name, regime, str(count), *times, common.format_ratio(ratios[-1]))
        common.print_summary(ratios)


if __name__ == "__main__":
    main()
