"""Find every region in which one subject's likelihood is high."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from observerzoo.compiler.sobol import generator
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.exact_maximum import around_peaks
from observerzoo.inference.subject.knowledge import Knowledge, remembered, steps_of
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.inference.subject.population import LogDensity, Population
from observerzoo.inference.subject.refinement import WIDE, batch_size, begin, refine, with_steps
from observerzoo.inference.subject.scouts import Scouts
from observerzoo.likelihood.cache import Arrays
from observerzoo.likelihood.cells import Cell
from observerzoo.likelihood.examples import DEPTH
from observerzoo.models.hierarchy import single_subject_prior
from observerzoo.models.layout import Layout

_POWER = 0.5
"""With `WIDE`, this leaves particles in a mode that is 20 nats below the best."""


def broad_prior(layout: Layout, factor: float) -> Mixture:
    """The single-subject prior with `factor` times its variance."""
    mean, covariance = single_subject_prior(layout)
    return Mixture.normal(mean, factor * covariance)


def search(cells: Sequence[Cell], settings: Settings, seed: int) -> Knowledge:
    """Raise the likelihood's power from 0, learning it wherever the population goes."""
    layout = cells[0].layout
    mean, covariance = single_subject_prior(layout)

    def learn() -> tuple[Knowledge, Arrays]:
        rng, prior = generator("search", cells[0].subject, seed), broad_prior(layout, 2)
        start, log_prior = broad_prior(layout, 2 / WIDE), with_steps(prior, layout)
        latent = start.sample(settings.particles, rng)
        population = Population(latent, start.log_density(latent), steps_of(layout))
        population = population.follow(lambda x: WIDE * log_prior(x), rng, 4)
        known = begin(cells, prior, population, settings, ("begin", seed))
        stream = "search", seed
        if known.simulated:
            scouts = Scouts.among(population.latent[: batch_size(cells, settings) // 2])
            known = refine(known, prior, np.inf, np.inf, settings, stream, _POWER, scouts)
            return replace(known, peaks=_high(known, log_prior)), {}
        known = replace(known, peaks=around_peaks(cells, start, WIDE * _POWER, seed))
        return refine(known, prior, np.inf, np.inf, settings, stream, _POWER), {}

    own = [(cell.key, cell.weights, cell.offset, cell.guess) for cell in cells]
    scales = [(x.parameter.link, x.parameter.link_bounds) for x in layout.free_values]
    key = own, scales, steps_of(layout), mean, covariance, settings.of_loop, seed
    return remembered(cells, key, learn)[0]


def _high(known: Knowledge, log_prior: LogDensity) -> Mixture:
    """Those of the peaks that another prior could make matter."""
    peaks = known.peaks
    heights = known.target(log_prior, _POWER)(peaks.means)
    kept = heights > heights.max() - DEPTH
    return Mixture(np.ones(kept.sum()) / kept.sum(), peaks.means[kept], peaks.covariances[kept])
