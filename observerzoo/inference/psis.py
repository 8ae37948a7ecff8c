"""Pareto-smoothed importance sampling (Vehtari et al. 2024), for all trials at once.

The results are ArviZ's. It smooths one trial at a time, which took longer than sampling.
"""

import numpy as np
from scipy.special import boxcox, softmax

from observerzoo.arrays import Array, Singles

_TRIALS_AT_ONCE = 128


def psis(log_likelihood: Singles, efficiency: float = 1.0) -> tuple[Array, Array]:
    """Each trial's elpd and Pareto k, from values [draw, trial] and their relative efficiency.

    k is NaN where the largest weights tie, which leaves no tail to fit and needs no smoothing.
    """
    count, trials = log_likelihood.shape
    size = int(3 * (count / efficiency) ** 0.5 if count * efficiency > 225 else count / 5)
    chunks = np.split(log_likelihood.T, range(_TRIALS_AT_ONCE, trials, _TRIALS_AT_ONCE))
    with np.errstate(all="ignore"):
        parts = [_left_out(np.sort(chunk).astype(float), size) for chunk in chunks]
    elpd, pareto_k = np.concatenate(parts, axis=1)
    return elpd, pareto_k


def _left_out(values: Array, size: int) -> tuple[Array, Array]:
    """From log-likelihoods [trial, draw] in rising order, so that the largest weights lead."""
    raw = np.exp(values[:, :1] - values)
    cutoff = raw[:, size, None]
    shape, scale = _generalised_pareto(raw[:, size - 1 :: -1] - cutoff)
    tail = cutoff - scale * boxcox((np.arange(size) + 0.5) / size, -shape)
    weights = raw.copy()
    weights[:, :size] = np.where(np.isfinite(tail), tail.clip(max=1), raw[:, :size])
    return values[:, 0] + np.log((weights / raw).sum(1) / weights.sum(1)), shape[:, 0]


def _generalised_pareto(excess: Array) -> tuple[Array, Array]:
    """Shapes and scales [trial, 1] for rows in rising order (Zhang and Stephens 2009)."""
    size = excess.shape[1]
    count, quartile = 30 + int(size**0.5), excess[:, int(size / 4 - 0.5), None]
    rates = (np.sqrt(count / (np.arange(count) + 0.5)) - 1) / (3 * quartile) - 1 / excess[:, -1:]
    shapes = np.log1p(rates[..., None] * excess[:, None]).mean(2)
    posterior = softmax(size * (np.log(rates / shapes) - shapes), axis=1)
    rate = (posterior * rates).sum(1, keepdims=True)
    shape = np.log1p(rate * excess).mean(1, keepdims=True)
    # A prior worth ten draws pulls the shape towards 0.5.
    steadied = np.where(quartile > excess[:, :1], (size * shape + 5) / (size + 10), np.nan)
    return steadied, shape / rate
