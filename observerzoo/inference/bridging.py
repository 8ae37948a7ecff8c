"""Ratios of normalising constants by the optimal bridge, each with its standard error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from observerzoo.arrays import Array
from observerzoo.inference.subject.mixture import Mixture


@dataclass(frozen=True)
class Estimate:
    """A value in nats, and its standard error."""

    value: float
    error: float

    def __add__(self, other: Estimate) -> Estimate:
        """The sum of independent estimates."""
        return Estimate(self.value + other.value, float(np.hypot(self.error, other.error)))

    def __neg__(self) -> Estimate:
        return Estimate(-self.value, self.error)


def log_ratio_of_constants(inside: Array, outside: Array) -> tuple[float, float]:
    """log(∫p / ∫q) and its error, from log(p / q) at draws of p (`inside`) and of q (`outside`).

    Both are shaped [chain, draw]. Meng and Wong (1996); the error is that of Frühwirth-Schnatter
    (2004).
    """
    from arviz_stats.base import array_stats

    outside = np.nan_to_num(outside, nan=-np.inf)
    log_odds = np.log(inside.size / outside.size)
    root = brentq(
        lambda z: expit(outside - z).sum() - expit(z - inside).sum(),
        inside.min() - 1e4,
        max(inside.max(), outside.max()) + 50,
    )
    variance = sum(
        terms.var() / terms.mean() ** 2 / array_stats.ess(terms / terms.max(), method="mean")
        for terms in (expit(outside - root), expit(root - inside))
    )
    return float(root + log_odds), float(np.sqrt(variance))


def bridge(
    log_density: Callable[[Array], Array],
    draws: Array,
    at_draws: Array,
    blocks: Sequence[int],
    rng: np.random.Generator,
) -> Estimate:
    """log ∫ density, from its draws [chain, draw, coordinate] and its logarithm at them.

    The first half of each chain fits the proposal, which is normal and independent between `blocks`
    of coordinates.
    """
    fitting, held = (half.reshape(-1, draws.shape[2]) for half in np.array_split(draws, 2, axis=1))
    edges = np.cumsum(blocks)[:-1]
    normals = [_normal(part) for part in np.split(fitting, edges, axis=1)]

    def log_proposal(points: Array) -> Array:
        parts = zip(normals, np.split(points, edges, axis=1), strict=True)
        return np.sum([normal.log_density(part) for normal, part in parts], axis=0)

    inside = np.array_split(at_draws, 2, axis=1)[1] - log_proposal(held).reshape(len(draws), -1)
    proposed = np.hstack([normal.sample(len(held), rng) for normal in normals])
    outside = log_density(proposed) - log_proposal(proposed)
    return Estimate(*log_ratio_of_constants(inside, outside[None]))


def _normal(points: Array) -> Mixture:
    """With correlations shrunk as far as there are few points for their number."""
    covariance, shrinkage = np.atleast_2d(np.cov(points.T)), points.shape[1] / sum(points.shape)
    diagonal = np.diag(covariance.diagonal())
    return Mixture.normal(points.mean(0), covariance + shrinkage * (diagonal - covariance))
