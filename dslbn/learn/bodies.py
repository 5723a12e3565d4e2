"""Holding the rows against the nodes that have a body. It needs no inference, so it suits every family."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from dslbn.data.columns import Indices
from dslbn.errors import Error
from dslbn.ir import Certain, Const, Family, Local, Rows, Table
from dslbn.ir.checks import check_arguments
from dslbn.ir.expr import evaluate
from dslbn.ir.tables import by_branch, log_probabilities, log_table
from dslbn.learn.observations import Observations
from dslbn.lower.faults import Fault, raise_first_fault

_ROUNDING = 1e-9  # of a certain value, as a share of the largest number that goes into it

#: Whether a value can occur, given the arguments of a family other than the normal.
_SUPPORTS: dict[str, Any] = {
    "lognormal": lambda x, mu, sd: (x > 0) & ((sd > 0) | np.isclose(np.log(x), mu, 0, _ROUNDING)),
    "student_t": lambda x, df, mean, scale: np.isfinite(x),
    "beta": lambda x, a, b: (x >= 0) & (x <= 1),
    "gamma": lambda x, shape, rate: x >= 0,
    "exponential": lambda x, rate: x >= 0,
    "uniform": lambda x, low, high: (x >= low) & (x <= high),
    "poisson": lambda x, rate: (x == 0) | ((x > 0) & (rate > 0)),
    "binomial": lambda x, n, p: (x >= n * (p == 1)) & (x <= n * (p > 0)),
}


def check_body(data: Observations, position: int) -> None:
    """Refuse the first row that shows the node's whole family, and that its body rules out."""
    node, sizes = data.network.nodes[position], data.network.sizes
    local, members = node.local, [*node.parents, position]
    assert local is not None
    table = log_table(local, ()) > -np.inf if isinstance(local, Table) else None
    if table is not None and table.all():
        return
    rows = np.flatnonzero(data.complete(members))

    def check(some: Indices) -> None:
        cells = [(data.states if sizes[member] else data.values)[member, rows[some]] for member in members]
        if table is not None:
            possible = table[tuple(cells)]
        elif size := sizes[position]:
            logs = np.broadcast_to(log_probabilities(local, size, cells[:-1]), (len(some), size))
            possible = logs[np.arange(len(some)), cells[-1]] > -np.inf
        else:
            possible = _can_occur(local, dict(enumerate(cells)))
        if not possible.all():
            raise Error("")

    try:
        raise_first_fault(check, len(rows), lambda place: [rows[place]])
    except Fault as fault:
        raise data.ruled_out(fault.states[0], members, position, fault.error.message) from None


@np.errstate(all="ignore")
def _can_occur(local: Local, cells: Mapping[int, Any]) -> Any:
    """For a real or count node, in a column. `cells` has the parents by slot, and then the node itself."""
    if isinstance(local, Rows):
        return by_branch(local, cells, 1, _can_occur)
    own = cells[len(cells) - 1]
    if isinstance(local, Certain):
        local = Family("normal", (local.value, Const(0.0)))
    assert isinstance(local, Family)
    args = [evaluate(arg, cells) for arg in local.args]
    check_arguments(local.name, args)
    if local.name == "normal":
        scale = np.max([abs(column) for column in cells.values()], axis=0)
        return ((args[1] > 0) | (abs(own - args[0]) <= _ROUNDING * scale))[:, None]
    return _SUPPORTS[local.name](own, *args)[:, None]
