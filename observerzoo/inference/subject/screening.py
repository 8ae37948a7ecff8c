"""Where to look for false peaks, which a regression can raise between its examples."""

import numpy as np

from observerzoo.arrays import Array
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.inference.subject.population import LogDensity

_SCATTERED, _CLIMBERS, _STEPS = 6000, 200, 40
_WITHIN = 10
"""Nats below the posterior's bulk, past which a peak holds no sampler."""


def rivals(target: LogDensity, draws: Array, count: int, rng: np.random.Generator) -> Array:
    """At most `count` points that are high, but far from the posterior's `draws`.

    A sampler climbs, and so finds peaks that are too narrow for any importance sample. So do these.
    """
    bulk = Mixture.fit(draws)
    points = Mixture(bulk.weights, bulk.means, 9 * bulk.covariances).sample(_SCATTERED, rng)
    values = target(points)
    best = np.argsort(bulk.log_density(points) / 2 - values)[:_CLIMBERS]
    points, values = points[best], values[best]
    for _ in range(_STEPS):
        steps = rng.choice(draws, len(points)) - rng.choice(draws, len(points))
        steps *= rng.choice([0.1, 0.3], (len(points), 1)) * (rng.random(points.shape) < 0.5)
        there = target(points + steps)
        points += steps * (there > values)[:, None]
        values = np.maximum(there, values)
    order = np.argsort(bulk.log_density(points) - values)
    return points[order[values[order] > np.median(target(draws)) - _WITHIN][:count]]
