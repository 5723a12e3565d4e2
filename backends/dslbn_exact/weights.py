"""Tables and findings as the kernels take them: weights of at most about 1, of any range."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dslbn.ir import Factor, Flat, Floats, Network, Table
from dslbn_exact.factors import Factors

_UNIT = 512 * math.log(2)  # of a wide number's second exponent


class Weights(NamedTuple):
    """`values * 2 ** (512 * exponents)`, with an axis for each node. Most need no exponents."""

    nodes: Sequence[int]
    values: Floats
    exponents: Floats | None = None


def from_logarithms(nodes: Sequence[int], logs: Floats) -> tuple[Weights, float]:
    """The weights over the greatest of them, and its logarithm."""
    finite = logs > -np.inf
    greatest = float(logs.max()) if finite.any() else 0.0
    with np.errstate(over="ignore"):
        logs = np.where(finite, np.maximum(logs - greatest, -1e300), -np.inf)
    if logs.min(where=finite, initial=0) > -600:
        return Weights(nodes, np.array(np.exp(logs), order="C")), greatest
    return Weights(nodes, *_wide(logs)), greatest


def _wide(logs: Floats) -> tuple[Floats, Floats]:
    """The values and the exponents."""
    finite = logs > -np.inf
    logs = np.where(finite, logs, 0.0)
    exponents = np.round(logs / _UNIT)
    values = np.exp(np.clip(logs - exponents * _UNIT, -_UNIT, _UNIT)) * finite
    return np.array(values, order="C"), np.array(exponents, order="C")


def compile_factors(network: Network) -> tuple[Factors, float]:
    """The factors of a tabulated network, and ln of the constant that was taken out of them."""
    scopes: list[Sequence[int]] = []
    tables, exponents, anchors, log_scales = [], {}, [], []
    wide: dict[Table, tuple[Floats, Floats]] = {}
    for position, node in enumerate(network.nodes):
        if type(table := node.local) is Table:
            scopes.append((*node.parents, position))
            if table.logarithms is None:
                tables.append(np.ascontiguousarray(table.probabilities, np.float64))
            else:
                values, exponents[position] = wide.get(table) or wide.setdefault(
                    table, _wide(table.logarithms)
                )
                tables.append(values)
        else:
            assert isinstance(node.local, Flat)
            scopes.append((position,))
            tables.append(np.ones(len(node.domain.states)))
            anchors.append(position)
    scaled: dict[tuple[int, bool], tuple[Weights, float]] = {}
    for factor in network.factors:
        key = id(factor.weights), factor.logarithmic
        weights, log_scale = scaled.get(key) or scaled.setdefault(key, _scaled(factor))
        if weights.exponents is not None:
            exponents[len(tables)] = weights.exponents
        scopes.append(factor.nodes)
        tables.append(weights.values)
        anchors += factor.nodes
        log_scales.append(log_scale)
    return Factors(network.sizes, scopes, tables, exponents, anchors), math.fsum(log_scales)


def _scaled(factor: Factor) -> tuple[Weights, float]:
    if factor.logarithmic:
        return from_logarithms(factor.nodes, factor.weights)
    greatest = float(factor.weights.max()) or 1.0
    try:
        with np.errstate(under="raise"):
            return Weights(factor.nodes, np.array(factor.weights / greatest, order="C")), math.log(greatest)
    except FloatingPointError:
        with np.errstate(divide="ignore"):
            return from_logarithms(factor.nodes, np.log(factor.weights))
