"""Soft findings as the kernels take them."""

from collections.abc import Mapping

import numpy as np

from dslbn.ir import Floats
from dslbn_exact.weights import Weights, from_logarithms


def from_likelihoods(log_likelihoods: Mapping[int, Floats]) -> tuple[Weights, float]:
    """Each node's weights over the greatest of them, end to end, and ln of the product of the greatest."""
    rows = list(log_likelihoods.values())
    logs, sizes = np.concatenate(rows), np.fromiter(map(len, rows), np.intp, len(rows))
    greatest = np.maximum.reduceat(logs, sizes.cumsum() - sizes)
    greatest[greatest == -np.inf] = 0
    with np.errstate(over="ignore"):
        logs = np.where(logs > -np.inf, np.maximum(logs - greatest.repeat(sizes), -1e300), -np.inf)
    return from_logarithms(list(log_likelihoods), logs)[0], sum(greatest.tolist())
