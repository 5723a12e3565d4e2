"""A normal within an interval: its mass, moments and quantiles, however narrow or far out the interval is.

An interval without width, or over 1e150 sds out, has mass 0.
"""

import numpy as np

from libc.math cimport INFINITY, M_PI, M_SQRT1_2, erfc, exp, log, sqrt

cdef double PEAK = 1 / sqrt(2 * M_PI)
cdef double STRAIGHT = 1e-5  # sds; over less than this, the log-density is a straight line within 1e-10
cdef double[::1] points, point_weights
points, point_weights = np.polynomial.legendre.leggauss(32)


def log_masses(lows, highs, means, sds):
    """ln of the chance that each normal lies in its interval. The arguments broadcast to one axis."""
    cdef const double[:] low, high, width
    low, high, width = _standardised(lows, highs, means, sds)
    result = np.empty(low.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t i
    cdef double near, far
    with nogil:
        for i in range(low.shape[0]):
            near, far = max(low[i], -high[i]), max(high[i], -low[i])
            if near < 30 and width[i] > 0.01:  # the mass alone bears more cancellation than the variance
                out[i] = log(between(near, far))
            else:
                out[i] = upper(near, far, width[i])[0]
    return result


def quantiles(levels, lows, highs, means=0.0, sds=1.0):
    """The quantiles of normals within their intervals, at levels strictly between 0 and 1, on one axis."""
    from scipy.special import log_ndtr, ndtri_exp

    levels, lows, highs, means, sds = np.broadcast_arrays(levels, lows, highs, means, sds)
    low, high, width = _standardised(lows, highs, means, sds)
    with np.errstate(all="ignore"):
        sign = np.where(low + high > 0, -1.0, 1.0)  # so that the small tails are the lower ones
        logs = np.logaddexp(np.log1p(-levels) + log_ndtr(sign * low), np.log(levels) + log_ndtr(sign * high))
        z = ndtri_exp(np.minimum(logs, -1e-17))
        at = np.flatnonzero(z < -30)
        z[at] += (log_ndtr(z[at]) - logs[at]) / z[at]  # a Newton step: out here `ndtri_exp` has 12 digits
        found = means + sds * sign * z

        # Where the mass lies within a sliver, the digits are in the distance from the likelier end.
        near = np.maximum(low, -high)
        at = np.flatnonzero((width < STRAIGHT) | (near > 1 / STRAIGHT))
        if at.size:
            rising, rate = sign[at] > 0, np.maximum(near[at], 1e-12 / width[at])
            shares = np.where(rising, np.minimum(1 - levels[at], 1 - 2.0**-53), levels[at])
            distances = -np.log1p(shares * np.expm1(-rate * width[at])) / rate
            found[at] = np.where(rising, highs[at], lows[at]) - sign[at] * sds[at] * distances
    return np.fmin(np.fmax(found, lows), highs)


def standard_moments(const double[::1] lows, const double[::1] highs, const double[::1] widths):
    """ln of the mass, the mean and the variance of a standard normal on each interval.

    The widths are given apart, since a narrow interval's ends are rounded.
    """
    result = np.empty((3, lows.shape[0]))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t i
    with nogil:
        for i in range(lows.shape[0]):
            if lows[i] + highs[i] < 0:
                out[0, i], out[1, i], out[2, i] = upper(-highs[i], -lows[i], widths[i])
                out[1, i] *= -1
            else:
                out[0, i], out[1, i], out[2, i] = upper(lows[i], highs[i], widths[i])
    return result


def _standardised(lows, highs, means, sds):
    """The ends and the width, in sds."""
    with np.errstate(all="ignore"):
        gaps = np.subtract(lows, means), np.subtract(highs, means), np.subtract(highs, lows)
        return np.broadcast_arrays(*(np.atleast_1d(gap / sds) for gap in gaps))


cdef inline double between(double low, double high) noexcept nogil:
    return 0.5 * (erfc(low * M_SQRT1_2) - erfc(high * M_SQRT1_2))


cdef (double, double, double) upper(double low, double high, double width) noexcept nogil:
    """The moments on an interval whose middle is not below 0."""
    cdef double mass = 0, mean = 0, square = 0, t, weight, at_low, at_high
    cdef Py_ssize_t i
    if not (width > 0 and low < 1e150):
        return -INFINITY, 0.0, 0.0
    if low < 4 and width > 0.25:
        low, high = max(low, -40.0), min(high, 40.0)
        mass = between(low, high)
        at_low, at_high = PEAK * exp(-0.5 * low * low) / mass, PEAK * exp(-0.5 * high * high) / mass
        mean = at_low - at_high
        return log(mass), mean, 1 + low * at_low - high * at_high - mean * mean
    # Narrow or far out: Gauss-Legendre on exp(-low t - t² / 2), as far as it is above exp(-40).
    width = min(width, 80 / (low + sqrt(low * low + 80)))
    for i in range(points.shape[0]):
        t = 0.5 * (points[i] + 1)
        weight = point_weights[i] * exp(-t * width * (low + 0.5 * t * width))
        mass, mean, square = mass + weight, mean + weight * t, square + weight * t * t
    mean, square = mean / mass, square / mass
    mass = log(0.5 * PEAK * mass * width) - 0.5 * low * low
    return mass, low + width * mean, width * width * (square - mean * mean)
