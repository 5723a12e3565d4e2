from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from dslbn.ir import Floats, Ints
from dslbn.lower.linear import Regression
from dslbn_sampling._random import Stream

PADDING: int

class Step: ...

class Weigh(Step):
    def __init__(self, keys: Sequence[int], logs: Floats, into: int = -1) -> None: ...

class Regress(Step):
    def __init__(self, node: int, parents: Sequence[int], regression: Regression, observed: bool) -> None: ...

def run_steps(
    steps: tuple[Step, ...],
    states: NDArray[Any],
    values: Floats,
    log_weights: Floats,
    rows: Ints,
    count: int,
    stream: Stream,
) -> int: ...
def copy_rows(source: NDArray[Any], rows: Ints, target: NDArray[Any]) -> None: ...
