"""A population of one subject's latent values, which follows a density as it changes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from observerzoo.arrays import Array, Integers
from observerzoo.inference.subject.mixture import Mixture

type LogDensity = Callable[[Array], Array]
type Steps = Mapping[int, tuple[float, float]]
"""By value, the place and the width of a step in the likelihood."""

_JUMPS = 12
_SURVIVING = 0.3
"""Resampling keeps at least this effective share of the particles."""


def effective_share(log_weights: Array) -> float:
    return float(1 / (softmax(log_weights) ** 2).sum() / len(log_weights))


def bearable(log_weights: Array, share: float = _SURVIVING) -> float:
    """The largest factor of these weights, up to 1, that leaves this effective share."""
    if effective_share(log_weights) >= share:
        return 1.0
    return float(
        np.exp(
            brentq(lambda x: effective_share(np.exp(x) * log_weights) - share, -60, 0, xtol=0.02)
        )
    )


def resample(log_weights: Array, count: int, rng: np.random.Generator) -> Integers:
    """Systematic resampling, in random order."""
    places = (rng.permutation(count) + rng.random()) / count
    return np.searchsorted(np.cumsum(softmax(log_weights)), places).clip(max=len(log_weights) - 1)


@dataclass(frozen=True, eq=False)
class Population:
    """Draws [particle, value] from a density, and its logarithm at them."""

    latent: Array
    log_density: Array
    steps: Steps

    def follow(
        self, target: LogDensity, rng: np.random.Generator, moves: int, count: int | None = None
    ) -> Population:
        """Resample towards another density, as far as diversity allows, and move under it."""
        values = target(self.latent)
        change = values - self.log_density
        kept = resample(bearable(change) * change, count or len(values), rng)
        population = Population(self.latent[kept], values[kept], self.steps)
        for _ in range(moves):
            population = population.accept(target, *population._propose(rng), rng)
        return population

    def offered(self, peaks: Mixture, target: LogDensity, rng: np.random.Generator) -> Population:
        """After Metropolis jumps to peaks that tempering may have missed, if they have the mass."""
        population, proposal = self, Mixture.around(self.latent).defensive().joined(peaks, 0.8)
        for _ in range(_JUMPS):
            proposed = proposal.sample(len(self.latent), rng)
            log_ratio = proposal.log_density(population.latent) - proposal.log_density(proposed)
            population = population.accept(target, proposed, log_ratio, rng)
        return population

    def accept(
        self, target: LogDensity, proposed: Array, log_ratio: Array, rng: np.random.Generator
    ) -> Population:
        """One Metropolis step. `log_ratio` is of the densities of proposing back and forth."""
        values = target(proposed)
        taken = -rng.exponential(size=len(values)) < values - self.log_density + log_ratio
        latent = np.where(taken[:, None], proposed, self.latent)
        return Population(latent, np.where(taken, values, self.log_density), self.steps)

    def _propose(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Differential evolution (ter Braak 2006), at many scales and in random subspaces."""
        (count, size), latent = self.latent.shape, self.latent
        chosen = rng.random(latent.shape) < rng.choice([1.5 / size, 0.5, 1, 1], (count, 1))
        chosen[np.arange(count), rng.integers(size, size=count)] = True
        scale = 1.7 / np.sqrt(chosen.sum(1)) * np.exp(rng.uniform(-1.6, 0.3, count))
        # A whole difference carries a particle from one mode to another.
        scale[rng.random(count) < 0.1] = 1
        difference = latent[rng.permutation(count)] - latent[rng.permutation(count)]
        jitter = 1e-3 * latent.std(0) * rng.standard_normal(latent.shape)
        proposed, log_ratio = (
            latent + scale[:, None] * chosen * difference + jitter,
            np.zeros(count),
        )
        # Some particles instead rescale their distance from a step, to reach into it.
        turn = rng.integers(6 * len(self.steps) or 1, size=count)
        for i, (value, (place, _)) in enumerate(self.steps.items()):
            own = np.flatnonzero(turn == i)
            log_ratio[own], proposed[own] = 1.5 * rng.standard_normal(len(own)), latent[own]
            factor = rng.choice([-1, 1, 1], len(own)) * np.exp(log_ratio[own])
            proposed[own, value] = place + (latent[own, value] - place) * factor
        return proposed, log_ratio
