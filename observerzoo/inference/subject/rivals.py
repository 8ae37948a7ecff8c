"""Peaks that are high, but far from a posterior's draws, and too narrow for those to show.

A sampler climbs, and so finds them, and is then caught. A regression can raise false ones between
its examples, which simulation takes down again. True ones need a place among the modes.
"""

import numpy as np

from observerzoo.arrays import Array
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.inference.subject.population import LogDensity
from observerzoo.inference.subject.scouts import Scouts

_SCATTERED, _NEAR, _FAR = 6000, 96, 32
_WITHIN = 10
"""Nats below the posterior's bulk, past which a peak holds no sampler."""
_STRAY = 4
"""Nats by which modes must underrate a point for a sampler to linger there."""
_MOST_ADDED, _LEAST_MASS = 2, -14


def find_rivals(
    target: LogDensity, draws: Array, peaks: Mixture, rng: np.random.Generator
) -> Scouts:
    """Scouts from around the `draws` and from known `peaks`. The most surprising come first."""
    bulk = Mixture.fit(draws)
    points = Mixture(bulk.weights, bulk.means, 9 * bulk.covariances).sample(_SCATTERED, rng)
    near = points[np.argsort(bulk.log_density(points) / 2 - target(points))[:_NEAR]]
    scouts = Scouts.among(np.vstack([near, peaks.sample(_FAR, rng)])).moved(target, rng)
    values = target(scouts.places)
    order = np.argsort(bulk.log_density(scouts.places) - values)
    kept = order[values[order] > np.median(target(draws)) - _WITHIN]
    return Scouts(scouts.places[kept], scouts.roots[kept])


def with_rivals(modes: Mixture, rivals: Scouts, target: LogDensity, draws: Array) -> Mixture:
    """With components for those that the modes underrate most, and by more than `_WITHIN`."""
    around, level = rivals.surroundings, np.median(target(draws) - modes.log_density(draws))
    heights = target(around.means) - level
    log_masses = heights + np.linalg.slogdet(2 * np.pi * around.covariances)[1] / 2
    for _ in range(_MOST_ADDED if len(heights) else 0):
        excess = (heights - modes.log_density(around.means)) * (log_masses > _LEAST_MASS)
        if excess[worst := excess.argmax()] < _WITHIN:
            break
        own = Mixture.normal(around.means[worst], 4 * around.covariances[worst])
        modes = modes.joined(own, np.exp(min(log_masses[worst], -2)))
    return modes


def with_strays(
    modes: Mixture, visited: Array, target: LogDensity, rng: np.random.Generator
) -> Mixture:
    """With components for where a sampler has `visited`, but the modes give `_STRAY` too little."""
    usual, excess = (target(x) - modes.log_density(x) for x in (modes.sample(512, rng), visited))
    strays = np.unique(visited[excess > np.median(usual) + _STRAY], axis=0)
    if len(strays) < max(2 * visited.shape[1], len(visited) / 100):
        return modes
    own = Mixture.fit(strays, _STRAY / 2)
    wider = Mixture(own.weights, own.means, 2 * own.covariances)
    return modes.joined(wider, min(len(strays) / len(visited), 0.5))
