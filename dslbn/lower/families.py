"""The distributions of real and count nodes, with arguments that may differ from particle to particle."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import scipy  # its submodules load on first use, which drawing alone never makes
from numpy.random import Generator

from dslbn.errors import OutOfRange
from dslbn.ir import Floats

_LARGEST_COUNT = 2.0**53
_HUGE_RATE = 1e10  # NumPy's Poisson draws lose digits from about 1e13 on


class Law(ABC):
    """Each argument is an array with one entry, or with one for each particle."""

    counts: ClassVar[bool] = False

    def __init__(self, *args: Floats) -> None:
        self.args = args

    def __getitem__(self, where: Any) -> Self:
        return type(self)(*(arg if len(arg) == 1 else arg[where] for arg in self.args))

    @property
    def support(self) -> tuple[Any, Any]:
        return 0.0, math.inf

    def log_density(self, x: Any) -> Any:
        """Of a count, ln of its probability."""
        low, high = self.support
        inside = (low <= x) & (x <= high) & np.isfinite(x) & (not self.counts or x == np.floor(x))
        return np.where(inside, self._log_density(x, *self.args), -np.inf)

    def tail(self, x: Any, upper: bool) -> Any:
        """P(X > x) if `upper`, else P(X ≤ x)."""
        low, high = self.support
        under, over = x < low, x >= high
        outside = (over != upper) * 1.0
        return outside if np.all(under | over) else np.where(under | over, outside, self._tail(x, upper))

    @abstractmethod
    def draw(self, generator: Generator, count: int) -> Any: ...

    @abstractmethod
    def _log_density(self, x: Any, /, *args: Any, **_: Any) -> Any: ...

    @abstractmethod
    def _tail(self, x: Any, upper: bool) -> Any: ...


class Continuous(Law):
    @abstractmethod
    def invert(self, tail: Floats, upper: bool) -> Any:
        """The value that has this `tail`."""

    def slope(self, x: Floats) -> Any:
        """For a tangent to the log-density, its derivative. A uniform has none, and a normal needs none."""
        return 0.0


class Counts(Law):
    counts = True

    @property
    @abstractmethod
    def mean(self) -> Any:
        """It is no less than the variance."""

    def check_size(self) -> None:
        if (sizes := self.args[0]).max() > _LARGEST_COUNT:
            raise OutOfRange(f"counts near {sizes.max():.3g} are too large to draw", sizes > _LARGEST_COUNT)


class Normal(Continuous):
    support = (-math.inf, math.inf)

    def draw(self, generator: Generator, count: int) -> Any:
        return self.args[0] + self.args[1] * generator.standard_normal(count)

    def _log_density(self, x: Any, mean: Floats, sd: Floats) -> Any:
        return -(((x - mean) / sd) ** 2) / 2 - np.log(sd) - math.log(2 * math.pi) / 2

    def _tail(self, x: Any, upper: bool) -> Any:
        mean, sd = self.args
        return scipy.special.ndtr((mean - x if upper else x - mean) / sd)

    def invert(self, tail: Floats, upper: bool) -> Any:
        mean, sd = self.args
        return mean + (-sd if upper else sd) * scipy.special.ndtri(tail)


class StudentT(Continuous):
    support = (-math.inf, math.inf)

    def draw(self, generator: Generator, count: int) -> Any:
        df, mean, scale = self.args
        return mean + scale * generator.standard_t(df, count)

    def _log_density(self, x: Any, df: Floats, mean: Floats, scale: Floats) -> Any:
        constant = scipy.special.betaln(df / 2, 0.5) + np.log(df) / 2 + np.log(scale)
        return -(df + 1) / 2 * np.log1p(((x - mean) / scale) ** 2 / df) - constant

    def _tail(self, x: Any, upper: bool) -> Any:
        df, mean, scale = self.args
        return scipy.special.stdtr(df, (mean - x if upper else x - mean) / scale)

    def invert(self, tail: Floats, upper: bool) -> Any:
        df, mean, scale = self.args
        # Far out, where SciPy's inverse levels off, the tail is a power.
        ratio = np.exp(-(np.log(tail * df) + scipy.special.betaln(df / 2, 0.5)) / df)
        z = np.where(ratio > 1e8, -ratio * np.sqrt(df), scipy.special.stdtrit(df, tail))
        return mean + (-scale if upper else scale) * z

    def slope(self, x: Floats) -> Any:
        df, mean, scale = self.args
        z = (x - mean) / scale
        return -(df + 1) * z / (df + z * z) / scale


class Beta(Continuous):
    support = (0.0, 1.0)

    def draw(self, generator: Generator, count: int) -> Any:
        return generator.beta(self.args[0], self.args[1], count)

    def _log_density(self, x: Any, a: Floats, b: Floats) -> Any:
        special = scipy.special
        return special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)

    def _tail(self, x: Any, upper: bool) -> Any:
        return (scipy.special.betaincc if upper else scipy.special.betainc)(self.args[0], self.args[1], x)

    def invert(self, tail: Floats, upper: bool) -> Any:
        a, b = self.args
        return (scipy.special.betainccinv if upper else scipy.special.betaincinv)(a, b, tail)

    def slope(self, x: Floats) -> Any:
        a, b = self.args
        return np.where(a == 1, 0, (a - 1) / x) - np.where(b == 1, 0, (b - 1) / (1 - x))


class Gamma(Continuous):
    def draw(self, generator: Generator, count: int) -> Any:
        return generator.standard_gamma(self.args[0], count) / self.args[1]

    def _log_density(self, x: Any, shape: Floats, rate: Floats) -> Any:
        special = scipy.special
        return special.xlogy(shape - 1, x) + shape * np.log(rate) - rate * x - special.gammaln(shape)

    def _tail(self, x: Any, upper: bool) -> Any:
        return (scipy.special.gammaincc if upper else scipy.special.gammainc)(self.args[0], self.args[1] * x)

    def invert(self, tail: Floats, upper: bool) -> Any:
        shape, rate = self.args
        return (scipy.special.gammainccinv if upper else scipy.special.gammaincinv)(shape, tail) / rate

    def slope(self, x: Floats) -> Any:
        shape, rate = self.args
        return np.where(shape == 1, 0, (shape - 1) / x) - rate


class Exponential(Continuous):
    def draw(self, generator: Generator, count: int) -> Any:
        return generator.standard_exponential(count) / self.args[0]

    def _log_density(self, x: Any, rate: Floats) -> Any:
        return np.log(rate) - rate * x

    def _tail(self, x: Any, upper: bool) -> Any:
        return np.exp(-self.args[0] * x) if upper else -np.expm1(-self.args[0] * x)

    def invert(self, tail: Floats, upper: bool) -> Any:
        return -(np.log(tail) if upper else np.log1p(-tail)) / self.args[0]

    def slope(self, x: Floats) -> Any:
        return -self.args[0]


class Uniform(Continuous):
    @property
    def support(self) -> tuple[Any, Any]:
        return self.args[0], self.args[1]

    def draw(self, generator: Generator, count: int) -> Any:
        return self.invert(generator.random(count), False)

    def _log_density(self, x: Any, low: Floats, high: Floats) -> Any:
        return -np.log(high - low)

    def _tail(self, x: Any, upper: bool) -> Any:
        low, high = self.args
        return (high - x if upper else x - low) / (high - low)

    def invert(self, tail: Floats, upper: bool) -> Any:
        low, high = self.args
        return high - tail * (high - low) if upper else low + tail * (high - low)


class Poisson(Counts):
    @property
    def mean(self) -> Any:
        return self.args[0]

    def draw(self, generator: Generator, count: int) -> Any:
        (rate,) = self.args
        values = generator.poisson(np.minimum(rate, _HUGE_RATE), count).astype(float)
        if rate.max() <= _HUGE_RATE:
            return values
        z = generator.standard_normal(count)  # Cornish and Fisher's expansion is off by about 1 / rate
        return np.where(rate > _HUGE_RATE, np.rint(rate + (np.sqrt(rate) * z + (z * z - 1) / 6)), values)

    def _log_density(self, x: Any, rate: Floats) -> Any:
        return _log_poisson(x, rate)

    def _tail(self, x: Any, upper: bool) -> Any:
        return (scipy.special.gammainc if upper else scipy.special.gammaincc)(x + 1, self.args[0])


class Binomial(Counts):
    @property
    def support(self) -> tuple[Any, Any]:
        return 0.0, self.args[0]

    @property
    def mean(self) -> Any:
        return self.args[0] * self.args[1]

    def draw(self, generator: Generator, count: int) -> Any:
        n, p = self.args
        return generator.binomial(n.astype(np.int64), p, count).astype(float)

    def _log_density(self, x: Any, n: Floats, p: Floats) -> Any:
        """Two Poisson counts, given their sum."""
        return _log_poisson(x, n * p) + _log_poisson(n - x, n * (1 - p)) - _log_peak(n)

    def _tail(self, x: Any, upper: bool) -> Any:
        n, p = self.args
        return (scipy.special.betainc if upper else scipy.special.betaincc)(x + 1, n - x, p)


@np.errstate(all="ignore")
def _log_poisson(x: Any, rate: Floats) -> Any:
    """Loader's saddle-point form, in which no huge terms cancel: the peak, less half the deviance."""
    excess = (rate - x) / x
    log_ratio = np.where(abs(excess) < 0.5, np.log1p(excess), np.log(rate) - np.log(x))
    return np.where(x > 0, _log_peak(np.asarray(x)) - (rate - x - x * log_ratio), -rate)


@np.errstate(all="ignore")
def _log_peak(x: Floats) -> Any:
    """ln of the chance of x at the rate x. From 100 on, Stirling's series has every digit."""
    series = -np.log(2 * math.pi * x) / 2 - (1 - (1 - 2 / (7 * x * x)) / (30 * x * x)) / (12 * x)
    return np.where(x < 100, scipy.special.xlogy(x, x) - x - scipy.special.gammaln(x + 1), series)


#: A lognormal node is drawn and weighed as its logarithm.
LAWS: dict[str, type[Law]] = {
    "normal": Normal,
    "lognormal": Normal,
    "student_t": StudentT,
    "beta": Beta,
    "gamma": Gamma,
    "exponential": Exponential,
    "uniform": Uniform,
    "poisson": Poisson,
    "binomial": Binomial,
}


def log_density(family: str, args: Sequence[Floats], x: Any) -> Floats:
    law = LAWS[family](*args)
    if family == "lognormal":
        return np.where(x > 0, law.log_density(np.log(x)) - np.log(x), -np.inf)
    return np.asarray(law.log_density(x))
