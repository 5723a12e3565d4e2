"""Results that give states: the most probable ones, and samples."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from dslbn import ir
from dslbn.results.base import Entry, Origin, Result, frame

if TYPE_CHECKING:
    import pandas as pd


class Mode(NamedTuple):
    assignment: dict[str, str]
    probability: float
    log_probability: float
    stderr: float | None


class Map(Result):
    """The jointly most probable states, with their probability given the evidence."""

    kind = "map"

    def __init__(self, origin: Origin, nodes: Sequence[int], answer: ir.Modes) -> None:
        self._origin = origin
        self._uncertainty = answer.uncertainty
        self._nodes = nodes
        self._answer = answer
        self.tied = answer.tied

    def _assignment(self, rank: int) -> dict[str, str]:
        nodes, found = self._origin.network.nodes, {}
        for position, state in zip(self._nodes, self._answer.states[rank].tolist()):
            node = nodes[position]
            found[node.name] = node.domain.states[state]
        return found

    @property
    def assignment(self) -> dict[str, str]:
        return self._assignment(0)

    value = assignment

    @property
    def log_probability(self) -> float:
        return min(float(self._answer.log_probabilities[0]), 0.0)

    @property
    def probability(self) -> float:
        return math.exp(self.log_probability)

    @property
    def stderr(self) -> float | None:
        return self.top[0].stderr

    @property
    def top(self) -> list[Mode]:
        """The best assignment and its runners-up."""
        logs = [min(log, 0.0) for log in self._answer.log_probabilities.tolist()]
        errors = self._uncertainty.probabilities.tolist() if self._uncertainty else []
        return [
            Mode(self._assignment(i), math.exp(log), log, errors[i] if errors else None)
            for i, log in enumerate(logs)
        ]

    def entries(self) -> Iterator[Entry]:
        for rank, mode in enumerate(self.top, 1):
            given = f"rank {rank}" if len(self._answer.states) > 1 else ""
            for name, state in mode.assignment.items():
                yield Entry("state", state, None, (name,), (), given)
            yield Entry("probability", mode.probability, mode.stderr, given=given)
            yield Entry("log_probability", mode.log_probability, given=given)
        if self.tied:
            yield Entry("tied", True)

    def fields(self) -> dict[str, Any]:
        best, *others = [{k: v for k, v in mode._asdict().items() if v is not None} for mode in self.top]
        return {"value": best.pop("assignment"), **best, "tied": self.tied} | (
            {"runners_up": others} if others else {}
        )

    def to_pandas(self) -> pd.DataFrame:
        rows = [(*mode.assignment.values(), *mode[1:]) for mode in self.top]
        return frame([*self._names(self._nodes), "probability", "log_probability", "stderr"], rows)


class Sample(Result):
    """Unweighted rows from the posterior. They are `exact` unless they were resampled."""

    kind = "sample"

    def __init__(self, origin: Origin, nodes: Sequence[int], answer: ir.Draws) -> None:
        self._origin = origin
        self._uncertainty = answer.uncertainty
        self._columns = [(origin.network.nodes[node], column) for node, column in zip(nodes, answer.columns)]

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(node.name for node, _ in self._columns)

    @property
    def columns(self) -> list[Any]:
        """For each node, an array of state numbers or values."""
        return [column for _, column in self._columns]

    @property
    def exact(self) -> bool:
        return not self.draws

    @property
    def stderr(self) -> float | None:
        """For resampled rows, the greatest standard error that the share of any event among them has."""
        return None if self.ess is None else math.sqrt(1 / self.ess + 1 / len(self)) / 2

    def __len__(self) -> int:
        return len(self._columns[0][1]) if self._columns else 0

    @property
    def value(self) -> pd.DataFrame:
        return self.to_pandas()

    def rows(self, most: int | None = None) -> Iterator[tuple[Any, ...]]:
        columns = []
        for node, column in self._columns:
            values, states = column[:most].tolist(), node.domain.states
            columns.append(
                [states[s] for s in values]
                if states
                else map(int, values)
                if node.domain.kind == "count"
                else values
            )
        return zip(*columns)

    def entries(self) -> Iterator[Entry]:
        names = self.nodes
        for number, row in enumerate(self.rows(), 1):
            for name, value in zip(names, row):
                yield Entry("draw", value, None, (name,), (), f"row {number}")

    def fields(self) -> dict[str, Any]:
        return {"nodes": self.nodes, "value": list(self.rows())}

    def to_pandas(self) -> pd.DataFrame:
        """Discrete nodes are categoricals, counts integers where they fit, and real nodes floats."""
        import pandas as pd

        columns: dict[str, Any] = {}
        for node, column in self._columns:
            domain = node.domain
            if domain.discrete:
                dtype = _categories(domain.states)
                columns[node.name] = pd.Categorical.from_codes(column, dtype=dtype, validate=False)
            else:
                whole = domain.kind == "count" and abs(column).max(initial=0) < 2.0**63
                columns[node.name] = column.astype("int64") if whole else column
        return pd.DataFrame(columns, copy=False)


@lru_cache(1024)
def _categories(states: tuple[str, ...]) -> pd.CategoricalDtype:
    """Making one takes as long as drawing 100,000 states."""
    import pandas as pd

    return pd.CategoricalDtype(list(states))
