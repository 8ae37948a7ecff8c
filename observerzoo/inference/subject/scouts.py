"""Chains that climb on their own, to find modes that a population would pass over.

While the likelihood's power is low, a narrow mode holds too little mass to keep any particle,
however high it is. Scouts are never resampled, and feel a higher power. The population may then
jump to them.
"""

from dataclasses import dataclass

import numpy as np

from observerzoo.arrays import Array
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.inference.subject.population import LogDensity

_STEPS_PER_VALUE = 25
_ACCEPTANCE = 0.234
_STRIDE = 2.38
"""A random walk with that acceptance steps this many SDs, over the root of the dimension."""


@dataclass(frozen=True, eq=False)
class Scouts:
    """Their places [scout, value], and roots [scout, value, value] of their steps' covariances."""

    places: Array
    roots: Array

    @classmethod
    def among(cls, points: Array) -> Scouts:
        return cls(points, np.tile(np.diag(points.std(0) / 10), (len(points), 1, 1)))

    def moved(self, target: LogDensity, rng: np.random.Generator) -> Scouts:
        """By robust adaptive Metropolis (Vihola 2012), in which each learns its own steps."""
        places, roots, values = self.places, self.roots, target(self.places)
        for _ in range(_STEPS_PER_VALUE * places.shape[1]):
            noise = rng.standard_normal(places.shape)
            steps = np.matvec(roots, noise)
            there = target(places + steps)
            chance = np.exp(np.minimum(there - values, 0))
            taken = rng.random(len(values)) < chance
            places, values = places + steps * taken[:, None], np.where(taken, there, values)
            stretch = (np.sqrt(1 + chance - _ACCEPTANCE) - 1) / (noise**2).sum(1)
            roots = roots + (stretch[:, None] * steps)[:, :, None] * noise[:, None]
        return Scouts(places, roots)

    @property
    def surroundings(self) -> Mixture:
        count, size = self.places.shape
        covariances = self.roots @ self.roots.swapaxes(1, 2) * size / _STRIDE**2
        return Mixture(
            np.ones(count) / (count or 1), self.places, covariances + 1e-10 * np.eye(size)
        )
