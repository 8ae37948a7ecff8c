"""Quasi-random numbers, and the tables that turn them into errors and precisions.

One scrambled Sobol set serves everything. Each block of trials sees it under its own digital
shift, which keeps its evenness and makes the blocks' errors independent.
"""

import hashlib
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import make_interp_spline
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from observerzoo.models.precision import LOG_QUANTILES

POINTS = 1 << 16
PRECISION_LEVELS = 1 << 12
LOG_RATIOS = np.linspace(-12, 14, 1041)
"""Where quantiles are tabulated in log(τ / J̄). Below the first, precision is as good as equal."""


def generator(*key: Any) -> np.random.Generator:
    """A random stream that depends on the key alone, and so not on what else is running."""
    return np.random.default_rng(list(hashlib.sha256(repr(key).encode()).digest()))


@cache
def sobol_points(set_size: int) -> NDArray[np.uint16]:
    """Shaped [2 · set size + 2, POINTS]."""
    points = qmc.Sobol(2 * set_size + 2, rng=np.random.default_rng(0)).random(POINTS)
    return np.ascontiguousarray((points.T * POINTS).astype(np.uint16))


@cache
def normal_quantiles() -> NDArray[np.float32]:
    return ndtri((np.arange(POINTS) + 0.5) / POINTS).astype(np.float32)


def quantile_row(ratio: float) -> float:
    """The fractional row of `precision_quantiles` for this τ / J̄."""
    first, second = LOG_RATIOS[:2]
    row = (np.log(max(ratio, 1e-30)) - first) / (second - first)
    return min(max(row, 0.0), len(LOG_RATIOS) - 1.0)


@cache
def precision_quantiles(distribution: str) -> NDArray[np.float32]:
    """J / J̄, shaped [LOG_RATIOS, PRECISION_LEVELS]; no rows for equal precision."""
    if distribution == "equal":
        return np.empty((0, PRECISION_LEVELS), np.float32)
    levels = ndtri((np.arange(PRECISION_LEVELS) + 0.5) / PRECISION_LEVELS)
    knots = np.linspace(levels[0], levels[-1], 96)
    exact = LOG_QUANTILES[distribution](np.exp(LOG_RATIOS)[:, None], ndtr(knots))
    smooth = exact @ make_interp_spline(knots, np.eye(len(knots)))(levels).T
    # A precision of e⁻³⁵ J̄ carries no information, and keeps x² within float32.
    return np.exp(smooth.clip(-35, 20)).astype(np.float32)
