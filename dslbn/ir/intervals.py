"""Sets of numbers as closed, ascending, disjoint intervals."""

from functools import reduce
from math import ceil, floor, inf, isinf, nextafter

from dslbn.ir.expr import Const, Expr, Op, Value
from dslbn.ir.requests import Intervals


class Open(float):
    """An end that is the double next to a threshold which the interval leaves out."""


def beyond(end: float, direction: float) -> float:
    """The first number past an end, as an end of what lies on that side."""
    following = nextafter(end, direction)
    return following if isinstance(end, Open) else Open(following)


def intersection(a: Intervals, b: Intervals) -> Intervals:
    overlaps = ((max(x[0], y[0]), min(x[1], y[1])) for x in a for y in b)
    return tuple(sorted((low, high) for low, high in overlaps if low <= high))


def intervals_of(condition: Expr, whole: bool) -> Intervals | None:
    """Where a condition holds that compares one node with constants; None for any other condition."""
    found = _solve(condition)
    if found is None or not whole:
        return found
    rounded = ((a if isinf(a) else float(ceil(a)), b if isinf(b) else float(floor(b))) for a, b in found)
    return tuple((low, high) for low, high in rounded if low <= high)


def _complement(intervals: Intervals) -> Intervals:
    starts = [-inf, *(beyond(high, inf) for _, high in intervals)]
    ends = [*(beyond(low, -inf) for low, _ in intervals), inf]
    return tuple((low, high) for low, high in zip(starts, ends) if low <= high and low < inf and high > -inf)


def _solve(condition: Expr) -> Intervals | None:
    match condition:
        case Op("eq", (Value(), Const(c)) | (Const(c), Value())):
            return ((c, c),)
        case Op("le" | "lt" as name, (Value(), Const(c))):
            return ((-inf, c if name == "le" else beyond(c, -inf)),)
        case Op("le" | "lt" as name, (Const(c), Value())):
            return ((c if name == "le" else beyond(c, inf), inf),)
        case Op("and" | "or" | "not" as name, args):
            parts = [part for part in map(_solve, args) if part is not None]
            if len(parts) < len(args):
                return None
            if name == "or":
                return _complement(reduce(intersection, map(_complement, parts)))
            return reduce(intersection, parts) if name == "and" else _complement(parts[0])
    return None
