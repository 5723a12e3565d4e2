"""The logarithm of an expression, right also where its value is too small for a double."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from dslbn.ir.arrays import Floats
from dslbn.ir.expr import Expr, Inputs, Op, apply, evaluate

FAINT = 1e-300  # below this, a double may have lost digits or become 0

#: ln of an operation's result, from its arguments and their logarithms; NaN where that does not tell.
RULES: dict[str, Callable[[Any, Any], Any]] = {
    "exp": lambda values, logs: values[0],
    "logistic": lambda values, logs: -np.logaddexp(0.0, -values[0]),
    "add": lambda values, logs: reduce(np.logaddexp, logs),
    "mul": lambda values, logs: sum(logs),
    "div": lambda values, logs: logs[0] - logs[1],
    "pow": lambda values, logs: logs[0] * values[1],
    "sqrt": lambda values, logs: logs[0] / 2,
    "min": lambda values, logs: reduce(np.minimum, logs),
    "max": lambda values, logs: reduce(np.maximum, logs),
    "if": lambda values, logs: np.where(values[0], logs[1], logs[2]),
}


def evaluate_log(expr: Expr, inputs: Inputs) -> Floats:
    """ln of `evaluate(expr, inputs)`, and NaN where that is negative."""

    def both(part: Expr) -> tuple[Floats, Floats]:
        if not isinstance(part, Op) or part.name not in RULES:
            value = evaluate(part, inputs)
            return value, np.log(value)
        values, logs = zip(*map(both, part.args))
        value, log = apply(part.name, values), RULES[part.name](values, logs)
        return value, np.where(np.isnan(log), np.log(value), log)

    with np.errstate(all="ignore"):
        return np.asarray(both(expr)[1])
