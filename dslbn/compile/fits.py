"""The `fit` statements of a file and of the scenarios entered."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from dslbn.compile.data import data_source
from dslbn.compile.declarations import Declarations, Declared
from dslbn.compile.queries import setting
from dslbn.compile.scope import Namespace, Scope
from dslbn.errors import Diagnostic, Error, Span
from dslbn.ir import Domain, Network, Options
from dslbn.ir.queries import Setting
from dslbn.learn.settings import Report, Settings, settings_of
from dslbn.resources import default_memory, default_threads
from dslbn.syntax import tree

if TYPE_CHECKING:
    from dslbn.data.sheets import Sheet

_UNCONVERGED = "EM did not converge in {:,} iterations: the option `iterations` allows more"


class FitRequest(NamedTuple):
    """What a caller puts in the place of a file's own tables and options of `fit`."""

    tables: Sequence[object]
    settings: Sequence[Setting]
    options: Options


class _Layer(NamedTuple):
    """The fits of the file, or of one scenario. Their tables are pooled."""

    sheets: list[Sheet]
    settings: Settings
    span: Span | None


class Fits:
    """`outer` is the fitted model around a scenario that replaces no let, and so reads the same tables."""

    def __init__(
        self,
        declarations: Declarations,
        request: FitRequest | None,
        warned: list[Diagnostic],
        outer: Network | None = None,
    ) -> None:
        self._declarations, self._request, self._warnings = declarations, request, warned
        self._outer = outer
        self._tables = request.tables if request else ()
        self.any = bool(self._tables) or any(declarations.fits)

    @cached_property
    def _layers(self) -> list[_Layer]:
        return [self._layer(fits) for fits in self._declarations.fits if fits or self._tables]

    def _layer(self, fits: Sequence[tuple[tree.Fit, Scope]]) -> _Layer:
        from dslbn.data.reading import open_sheet

        names = self._declarations.names
        sheets, options = [open_sheet(table, names) for table in self._tables], dict[str, Setting]()
        for statement, scope in fits:
            try:
                sheets += [] if self._tables else [open_sheet(data_source(statement.data, scope), names)]
            except Error as error:
                raise error.at(statement.span) from None
            for option in (setting(option, scope) for option in statement.options):
                if options.setdefault(option.name, option).value != option.value:
                    hint = "the tables of all the `fit`s here are pooled, so they share their options"
                    raise Error(f"`{option.name}` is given two values", option.span, hint)
        settings = settings_of([*options.values(), *(self._request.settings if self._request else ())])
        return _Layer(sheets, settings, fits[0][0].span if fits and not self._tables else None)

    @cached_property
    def column_type(self) -> Callable[[int, str], Domain]:
        """The type of a node that has neither a type nor a body, given its position and its name."""
        from dslbn.data.types import ColumnTypes

        untyped = [
            position
            for position, node in enumerate(self._declarations.nodes)
            if isinstance(node, Declared) and node.statement.type is None and node.statement.body is None
        ]
        return ColumnTypes([sheet for layer in self._layers for sheet in layer.sheets], untyped).domain

    def apply(self, network: Network) -> tuple[Network, Report | None]:
        from dslbn.learn.fitting import fit, to_estimate, with_locals

        layers, request, report = self._layers, self._request, None
        if not network.without_body and not request:
            if self._declarations.fits[-1]:
                self._warn("every node has a body, so there is nothing to fit", layers[-1])
            return network, None
        options = request.options if request else Options(default_memory(), default_threads())
        for layer, nodes in zip(layers, _shares(network, set(to_estimate(network)), layers)):
            inherited = not (request or (layer is layers[-1] and self._declarations.fits[-1]))
            if inherited and (outer := self._outer) and all(_is_as_in(outer, network, n) for n in nodes):
                network = with_locals(network, {node: outer.nodes[node].local for node in nodes})
                continue
            try:
                if nodes or request:
                    network, report = fit(network, nodes, layer.sheets, layer.settings, options, inherited)
            except Error as error:
                raise error.at(layer.span) from None
            if report and not report.converged:
                self._warn(_UNCONVERGED.format(report.iterations), layer)
        return network, report

    def _warn(self, message: str, layer: _Layer) -> None:
        if (warning := Diagnostic(message, layer.span, None, "warning")) not in self._warnings:
            self._warnings.append(warning)


def _is_as_in(outer: Network, network: Network, position: int) -> bool:
    """Whether a scenario leaves a node's declaration, and the types in its family, as they were."""
    node = network.nodes[position]
    if position >= len(outer.nodes) or outer.nodes[position].span != node.span:
        return False
    return all(outer.nodes[n].domain == network.nodes[n].domain for n in (position, *node.parents))


def _shares(network: Network, open_: set[int], layers: Sequence[_Layer]) -> list[set[int]]:
    """What each layer estimates. A scenario takes over what its tables show, and hidden nodes above."""
    from dslbn.graph.pruning import with_ancestors

    shown = [{node for sheet in layer.sheets for node in sheet.columns} for layer in layers]
    hidden, waiting, shares = open_.difference(*shown), set(open_), []
    for seen in shown:
        above = with_ancestors(network, seen)
        shares.append((open_ & seen) | ((hidden | waiting) & above))
        waiting -= shares[-1]
    shares[-1] |= waiting
    return [set() if share <= set().union(*shares[n + 1 :]) else share for n, share in enumerate(shares)]


def refit(
    network: Network,
    names: Namespace,
    nodes: Sequence[int] | None,
    data: object,
    settings: Mapping[str, Any],
    options: Options,
) -> tuple[Network, Namespace]:
    """Fit a model that is compiled already. A type that some body has relied on stays as it is."""
    from dslbn.data.reading import open_sheet
    from dslbn.data.types import ColumnTypes
    from dslbn.learn.fitting import fit, to_estimate

    checked, listed = settings_of(Setting(*item) for item in settings.items()), list(network.nodes)
    if nodes is None:
        earlier = names.fit_report
        nodes = list(map(network.position, earlier.estimated)) if earlier else to_estimate(network)
    open_ = {*nodes, *(position for position, node in enumerate(listed) if node.local is None)}
    sheet = open_sheet(data, list(network.positions))
    untyped = sorted(node for node in names.untyped if open_.issuperset(network.children[node]))
    types = ColumnTypes([sheet], untyped)
    for node in untyped:
        listed[node] = listed[node]._replace(domain=types.domain(node, listed[node].name))
    names = copy.copy(names)
    names.untyped, names.domains = set(), [node.domain for node in listed]
    network, names.fit_report = fit(replace(network, nodes=tuple(listed)), open_, [sheet], checked, options)
    if not names.fit_report.converged:
        warnings.warn(_UNCONVERGED.format(names.fit_report.iterations), stacklevel=3)
    return network, names
