"""What a query asks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from dslbn.compile.evidence import findings, refuse_points, shown
from dslbn.compile.expressions import (
    as_condition,
    as_node,
    constant,
    expand,
    flatten,
    nodes,
    number,
    resolve,
    value,
)
from dslbn.compile.functions import NUMBER_QUERIES, OTHER_QUERIES
from dslbn.compile.loader import beside_file
from dslbn.compile.scope import Scope
from dslbn.compile.terms import expr_of, is_condition, operate
from dslbn.compile.values import NodeRef, Term, Word, describe, is_collection
from dslbn.errors import Error, did_you_mean
from dslbn.ir import Expr, Network, Value
from dslbn.ir.expr import renumber, slots
from dslbn.ir.queries import SCALAR_KINDS, Arithmetic, Finding, Question
from dslbn.syntax import tree

_BARE = ("marginals", "mpe", "sample", "loglik", "logz", "moral", "cliques", "cpdag")
_POINT = "a single value of a real node is no event"


def question(expr: tree.Expr, scope: Scope, read_graph: Callable[[Path], Network]) -> Question | Arithmetic:
    try:
        if isinstance(expr, tree.Name) and expr.name in _BARE:
            expr = tree.Call(expr.name, (), (), expr.span)
        if isinstance(expr, tree.Name | tree.Index):
            found = resolve(value(expr, scope), scope)
            if isinstance(found, NodeRef):
                return Question("table", (found.position,))
            if isinstance(found, Word):
                hint = did_you_mean(found.text, [*_BARE, *scope.space.positions])
                raise Error(f"there is no query or node `{found.text}`", hint=hint)
        if isinstance(expr, tree.Call) and expr.name == "equivalent":
            return _equivalent(expr, scope, read_graph)
        if isinstance(expr, tree.Call) and expr.name in (*NUMBER_QUERIES, *OTHER_QUERIES):
            return _called(expr, scope)
        return _arithmetic(expr, scope)
    except Error as error:
        raise error.at(expr.span) from None


def _arithmetic(expr: tree.Expr, scope: Scope) -> Arithmetic:
    parts: list[Question] = []
    places: dict[str, int] = {}

    def ask(call: tree.Call | tree.Name, inner: Scope) -> Term:
        call = call if isinstance(call, tree.Call) else tree.Call(call.name, (), (), call.span)
        part = _called(call, inner._replace(ask=None))
        if part.kind not in SCALAR_KINDS:
            hint = "ask for an event, as in `P(Rain = true)`"
            raise Error("the answer to this is a table, and arithmetic needs a number", hint=hint)
        same = repr(part._replace(label="", findings=tuple(f._replace(span=None) for f in part.findings)))
        if places.setdefault(same, len(parts)) == len(parts):  # one estimate serves each mention
            parts.append(part)
        return Term(Value(-1 - places[same]), "real")  # negative, to tell it from a node

    found = number(expr, scope._replace(ask=ask))
    if any(slot >= 0 for slot in slots(expr_of(found))):
        hint = f"write `{'P' if is_condition(found) else 'mean'}(...)` around it"
        raise Error("a node can stand in a query only inside `P`, `mean` or their like", hint=hint)
    slot_of = {-1 - place: place for place in range(len(parts))}
    return Arithmetic(renumber(expr_of(found), slot_of), tuple(parts), is_condition(found))


def _called(call: tree.Call, scope: Scope) -> Question:
    name, items = call.name, call.items
    if name in ("independent", "blanket", "moral", "cliques", "cpdag"):
        return _graph(call, scope)
    given, found = _given(call, scope)
    if name == "P":
        return _probability(call, scope)._replace(given=given, findings=found)
    if name in ("mean", "sd", "quantile"):
        if len(items) != 1 + (name == "quantile"):
            raise Error(
                f"write `{name}(X, 0.95)`" if name == "quantile" else f"`{name}` takes one expression"
            )
        level = constant(items[1], scope) if name == "quantile" else 0.5
        if not 0 < level < 1:
            raise Error(
                f"a quantile's level lies strictly between 0 and 1, but this is {level:g}", items[1].span
            )
        return Question(
            name,
            findings=found,
            expr=expr_of(number(items[0], scope)),
            label=shown(items[0], scope),
            level=level,
        )
    if name in ("loglik", "logz", "mpe"):
        if items and not (name == "mpe" and all(isinstance(item, tree.Wildcard) for item in items)):
            raise Error(f"`{name}` takes only evidence, after a bar", items[0].span, f"write `{name}(| ...)`")
        return Question("map", (), True, findings=found) if name == "mpe" else Question(name, findings=found)
    free = any(isinstance(item, tree.Wildcard) for item in items) or (name == "map" and not items)
    asked = nodes([item for item in items if not isinstance(item, tree.Wildcard)], scope)
    if items and not asked and not free:
        raise Error("this names no node")
    return Question(name, _positions(asked) if items or free else None, free, findings=found)


def _positions(found: Sequence[NodeRef]) -> tuple[int, ...]:
    return tuple([node.position for node in found])


def _sorted_items(
    items: Sequence[tree.Expr], scope: Scope
) -> tuple[list[NodeRef], list[tuple[tree.Expr, Scope]]]:
    """The bare nodes among some items, and the other items."""
    bare: dict[int, NodeRef] = {}
    others = []
    for item, inner in expand(items, scope):
        named = isinstance(item, tree.Name | tree.Index | tree.SetOf | tree.ListOf)
        found = value(item, inner) if named else None
        if not (isinstance(found, Word) or is_collection(found)):
            others.append((item, inner))
            continue
        for node in (as_node(one, inner) for one in flatten(found, inner)):
            if bare.setdefault(node.position, node) is not node:
                raise Error(f"`{node.name}` is listed twice", item.span)
    return list(bare.values()), others


def _given(call: tree.Call, scope: Scope) -> tuple[tuple[int, ...], tuple[Finding, ...]]:
    """What follows the bar: the conditioning nodes of a table, and evidence."""
    if call.name != "P":
        return (), tuple(findings(call.given, scope))
    bare, others = _sorted_items(call.given, scope)
    for node in bare:
        if not node.domain.discrete:
            hint = f"give it a value or an interval, as in `{node.name} = 0`"
            raise Error(f"`{node.name}` has no states to make rows of", hint=hint)
    return _positions(bare), tuple(found for item, inner in others for found in findings([item], inner))


def _probability(call: tree.Call, scope: Scope) -> Question:
    free = any(isinstance(item, tree.Wildcard) for item in call.items)
    bare, others = _sorted_items([item for item in call.items if not isinstance(item, tree.Wildcard)], scope)
    if (bare or free) and others:
        hint = "ask for a table, `P(A, B)`, or an event, `P(A = a, B = true)`; evidence goes after a `|`"
        raise Error("this mixes nodes and conditions", others[0][0].span, hint)
    if bare or free:
        return Question("table", _positions(bare), free)
    conditions = []
    for item, inner in others:
        try:
            conditions.append(as_condition(value(item, inner), inner))
            refuse_points(expr_of(conditions[-1]), scope, _POINT)
        except Error as error:
            raise error.at(item.span) from None
    if not scope.tally.named and not any(isinstance(one, Term) for one in conditions):
        raise Error("this names no node")
    event: Expr = expr_of(operate("and", conditions))
    kind = "table" if _sorted_items(call.given, scope)[0] else "probability"
    return Question(kind, expr=event, label=", ".join(shown(item, scope) for item in call.items))


def _graph(call: tree.Call, scope: Scope) -> Question:
    name, items = call.name, call.items
    wanted = {"independent": 2, "blanket": 1}.get(name, 0)
    if len(items) != wanted or (call.given and name != "independent"):
        form = {"independent": "independent({A, B}, C | D, E)", "blanket": "blanket(A)"}.get(name, name)
        raise Error(f"`{name}` has the wrong arguments", hint=f"write `{form}`")
    given, others = _sorted_items(call.given, scope)
    if others:
        raise Error("`independent` is given nodes, not findings", others[0][0].span, "leave the state out")
    sets = [_positions(nodes([item], scope)) for item in items]
    if not all(sets) or (name == "blanket" and len(sets[0]) > 1):
        raise Error(f"`{name}` needs {'one node' if name == 'blanket' else 'a node on each side'}")
    if name == "independent":
        nodes([*items, *call.given], scope)  # refuses a node that stands in two of the sets
        return Question(name, sets[0], given=_positions(given), others=sets[1])
    return Question(name, sets[0] if sets else ())


def _equivalent(call: tree.Call, scope: Scope, read_graph: Callable[[Path], Network]) -> Question:
    path = value(call.items[0], scope) if len(call.items) == 1 and not call.given else None
    if not isinstance(path, str):
        found = f", but found {describe(path)}" if path is not None else ""
        raise Error(f"`equivalent` takes a path in double quotes{found}")
    return Question("equivalent", graph=read_graph(beside_file(path, call.span)))
