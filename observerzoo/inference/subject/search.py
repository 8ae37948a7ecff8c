"""Find every region in which one subject's likelihood is high."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from observerzoo.arrays import Array
from observerzoo.compiler.sobol import generator
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.exact_maximum import around_peaks
from observerzoo.inference.subject.knowledge import Knowledge, remembered, steps_of
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.inference.subject.population import LogDensity, Population
from observerzoo.inference.subject.refinement import WIDE, begin, refine
from observerzoo.likelihood.cache import Arrays
from observerzoo.likelihood.cells import Cell
from observerzoo.models.hierarchy import single_subject_prior
from observerzoo.models.layout import Layout

_POWER = 0.5
"""With `WIDE`, this leaves particles in a mode that is 20 nats below the best."""
_JUMPS = 16


def broad_prior(layout: Layout, factor: float) -> LogDensity:
    """The single-subject prior with `factor` times its variance, `with_steps`."""
    mean, covariance = single_subject_prior(layout)
    return with_steps(Mixture.normal(mean, factor * covariance), layout)


def with_steps(normal: Mixture, layout: Layout) -> LogDensity:
    """A prior to learn under, which has more weight at any step of the likelihood.

    A step is narrow, so that a peak within it, true or false, would otherwise be passed over.
    """
    steps, spread = steps_of(layout), np.sqrt(normal.covariances[0].diagonal())

    def log_density(latent: Array) -> Array:
        total = normal.log_density(latent)
        for i, (place, width) in steps.items():
            total += np.log1p(0.2 * spread[i] / np.hypot(latent[:, i] - place, width))
        return total

    return log_density


def search(cells: Sequence[Cell], settings: Settings, seed: int) -> Knowledge:
    """Raise the likelihood's power from 0, learning it wherever the population goes."""
    layout = cells[0].layout
    mean, covariance = single_subject_prior(layout)

    def learn() -> tuple[Knowledge, Arrays]:
        rng, log_prior = generator("search", cells[0].subject, seed), broad_prior(layout, 2)
        start = Mixture.normal(mean, 2 * covariance / WIDE)
        latent = start.sample(settings.particles, rng)
        population = Population(latent, start.log_density(latent), steps_of(layout))
        population = population.follow(lambda x: WIDE * log_prior(x), rng, 4)
        known = begin(layout, cells, population, settings, ("begin", seed))
        known = refine(known, log_prior, np.inf, np.inf, settings, ("search", seed), _POWER)
        if not known.simulated:
            peaks = around_peaks(cells, start, WIDE * _POWER, seed)
            target = known.target(log_prior, _POWER, WIDE)
            known = replace(known, wide=_offer(known.wide, peaks, target, rng))
        return known, {}

    own = [(cell.key, cell.weights, cell.offset, cell.guess) for cell in cells]
    scales = [(x.parameter.link, x.parameter.link_bounds) for x in layout.free_values]
    key = own, scales, steps_of(layout), mean, covariance, settings.of_loop, seed
    return remembered(cells, key, learn)[0]


def _offer(
    population: Population, peaks: Mixture, target: LogDensity, rng: np.random.Generator
) -> Population:
    """Metropolis jumps to peaks too narrow for tempering to have found, if they have the mass."""
    proposal = Mixture.fit(population.latent).defensive().joined(peaks)
    for _ in range(_JUMPS):
        proposed = proposal.sample(len(population.latent), rng)
        log_ratio = proposal.log_density(population.latent) - proposal.log_density(proposed)
        population = population.accept(target, proposed, log_ratio, rng)
    return population
