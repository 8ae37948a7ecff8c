"""Distributions of precision over items and trials.

Each has mean J̄ (`mean_precision`) and variance J̄τ (τ is `precision_scale`), so J / J̄ depends only
on the ratio r = τ / J̄, its squared coefficient of variation. Each function returns the quantiles
of log(J / J̄) for ratios shaped [ratio, 1] and probabilities shaped [probability].
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]


def _gamma(ratio: Array, probability: Array) -> Array:
    from scipy.special import gammaincinv, gammaln

    # Far in the lower tail the quantile underflows, and its leading term is exact.
    tail = (np.log(probability) + gammaln(1 + 1 / ratio)) * ratio
    body = np.log(gammaincinv(1 / ratio, probability).clip(1e-300))
    return np.log(ratio) + np.where(tail < -50, tail, body)


def _lognormal(ratio: Array, probability: Array) -> Array:
    from scipy.special import ndtri

    variance = np.log1p(ratio)
    return np.sqrt(variance) * ndtri(probability) - variance / 2


def _weibull(ratio: Array, probability: Array) -> Array:
    from scipy.special import gammaln

    power = _solve(lambda k: gammaln(1 + 2 * k) - 2 * gammaln(1 + k), np.log1p(ratio))
    return power * np.log(-np.log1p(-probability)) - gammaln(1 + power)


def _loguniform(ratio: Array, probability: Array) -> Array:
    width = _solve(lambda w: np.log(w / 2 / np.tanh(w / 2)), np.log1p(ratio))
    return width * (probability - 1) + np.log(width / -np.expm1(-width))


def _solve(log_second_moment: Callable[[Array], Array], target: Array) -> Array:
    from scipy.optimize.elementwise import find_root

    root = find_root(lambda t, goal: log_second_moment(np.exp(t)) - goal, (-12, 25), args=(target,))
    return np.exp(root.x)


LOG_QUANTILES = {
    "gamma": _gamma,
    "lognormal": _lognormal,
    "weibull": _weibull,
    "loguniform": _loguniform,
}
DISTRIBUTIONS = ("equal", *LOG_QUANTILES)
