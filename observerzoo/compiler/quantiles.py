"""Quantiles of the gamma, von Mises and Poisson distributions, as functions of a normal draw.

Each is interpolated from a table over the log of its parameter and the normal draw z. The tables
are scaled to reach a limit as the parameter grows, so their last rows serve beyond their range.
These functions take arrays and recorded values alike.
"""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from observerzoo.compiler.record import Array, Table
from observerzoo.files import cache_folder, replacing

_LOGS = np.linspace(-14, 14, 1121)
_NORMALS = np.linspace(-6.5, 6.5, 417)
"""Wider than any draw, whose tail is at least 2⁻³³."""
LEAST_LOG_GAMMA = -35
"""A gamma draw is at least e⁻³⁵ of its mean, so that its reciprocal stays within float32."""


def gamma_quantile(shape: Any, z: Any) -> Any:
    """For a scale of 1."""
    spread = 1 / np.sqrt(np.maximum(shape, np.exp(_LOGS[0])))
    relative = _interpolate(_gamma_table, shape, z) * spread
    return shape * np.exp(np.clip(relative, LEAST_LOG_GAMMA, -LEAST_LOG_GAMMA))


def von_mises_quantile(kappa: Any, z: Any) -> Any:
    """For a mean of 0."""
    return _interpolate(_von_mises_table, kappa, z) / np.sqrt(1 + kappa)


def poisson_quantile(mean: Any, z: Any) -> Any:
    count = np.floor(mean + _interpolate(_poisson_table, mean, z) * np.sqrt(1 + mean))
    return np.maximum(count, 0) * (mean > np.exp(_LOGS[0]))


def _interpolate(build: Callable[[], Array], parameter: Any, z: Any) -> Any:
    table = Table(build.__name__, partial(_stored, build))
    with np.errstate(divide="ignore"):
        row, down = _cell(np.clip(np.log(parameter), _LOGS[0], _LOGS[-1] - 1e-3), _LOGS)
    column, across = _cell(z, _NORMALS)
    corner = row * (2 * len(_NORMALS)) + 2 * column
    left, left_rise, right, right_rise = (table.at(corner, offset) for offset in range(4))
    left, right = left + down * left_rise, right + down * right_rise
    return left + across * (right - left)


def _cell(value: Any, nodes: Array) -> tuple[Any, Any]:
    density = (len(nodes) - 1) / (nodes[-1] - nodes[0])
    position = value * density - nodes[0] * density
    return np.floor(position), position - np.floor(position)


@cache
def _stored(build: Callable[[], Array]) -> NDArray[np.float32]:
    """Each value is followed by its rise to the next row, so a cell's four numbers lie together."""
    version = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:16]
    path = cache_folder("NUMBA_CACHE_DIR") / "kernels" / f"{version}{build.__name__}.npy"
    if not path.exists():
        with replacing(path) as scratch, scratch.open("wb") as file, np.errstate(all="ignore"):
            values = build()
            pairs = np.stack([values[:-1], np.diff(values, axis=0)], axis=-1)
            np.save(file, pairs.astype(np.float32).ravel())
    return np.load(path)


def _gamma_table() -> Array:
    """√a log(x / a), for the shape a."""
    shape, lower = np.exp(_LOGS)[:, None], _NORMALS < 0
    below = special.gammaincinv(shape, special.ndtr(_NORMALS[lower]))
    above = special.gammainccinv(shape, special.ndtr(-_NORMALS[~lower]))
    # Where the quantile is tiny it may underflow, and its leading term is exact.
    leading = (special.log_ndtr(_NORMALS) + special.gammaln(1 + shape)) / shape
    log_quantile = np.where(leading < -30, leading, np.log(np.hstack([below, above])))
    return np.sqrt(shape) * (log_quantile - np.log(shape))


def _von_mises_table() -> Array:
    """θ √(1 + κ), by integrating the density inwards from the far side."""
    rows = []
    for kappa in np.exp(_LOGS):
        angle = np.linspace(min(np.pi, 10 / np.sqrt(kappa)), 0, 4097)
        density = np.exp(kappa * (np.cos(angle) - 1))
        tail = np.r_[0, np.cumsum(density[1:] + density[:-1])]
        size = np.interp(special.ndtr(-abs(_NORMALS)), tail / tail[-1] / 2, angle)
        rows.append(np.sign(_NORMALS) * size * np.sqrt(1 + kappa))
    return np.array(rows)


def _poisson_table() -> Array:
    """(x − λ) / √(1 + λ), where x is continuous and P(count < x) = Γ(x, λ) / Γ(x) at whole x."""
    rows = []
    for mean in np.exp(_LOGS):
        reach = 7 * np.sqrt(mean)
        x = np.geomspace(max(mean - reach, 0.1), mean + reach + 20, 600)
        z = -special.ndtri(special.gammainc(x, mean).clip(1e-300, 1 - 1e-15))
        rows.append((np.interp(_NORMALS, z, x) - mean) / np.sqrt(1 + mean))
    return np.array(rows)
