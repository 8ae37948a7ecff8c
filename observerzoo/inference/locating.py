"""Find where one subject's posterior lies, and make the table exact there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from observerzoo.inference.annealing import Population
from observerzoo.inference.climbing import around, find_peaks
from observerzoo.inference.mixture import Mixture
from observerzoo.inference.nesting import embedded, nested
from observerzoo.likelihood import direct
from observerzoo.likelihood.cells import Cell
from observerzoo.likelihood.draws import generator
from observerzoo.likelihood.placement import FINE, SURVEY
from observerzoo.likelihood.table import Table
from observerzoo.models.hierarchy import single_subject_prior

type Array = NDArray[np.float64]

SURVEY_POWER = 0.3
"""At this power of the likelihood, a mode 20 nats below the best still holds particles."""

_MOST_PASSES = 8


@dataclass(frozen=True, eq=False)
class Located:
    """A subject's table, and `modes`, the posterior of the latent values under `prior`.

    `peaks` are local optima that were found by climbing, whether or not they have weight here.
    """

    table: Table
    prior: Mixture
    modes: Mixture
    peaks: Mixture | None = None


def explore(table: Table) -> Population:
    """Tempered particles under the single-subject prior, on a table surveyed wherever they go.

    A coarse table can hold false optima. Each pass that ends in one replaces that part of the
    table, and the search then starts afresh.
    """
    first = table.cells[0]
    prior = Mixture.normal(*single_subject_prior(first.layout))
    rng = generator("explore", first.subject, table.seed)
    for _ in range(_MOST_PASSES):
        population = Population(table, prior, rng)
        population.anneal(SURVEY_POWER / table.crowding)
        table = table.cover(population.link_values, SURVEY, 0.05).mend(
            population.link_values, SURVEY
        )
        if table is population.table:
            break
    return population


def inner_peaks(table: Table) -> Array:
    """The best optimum [peak, value] of each of the `nested` observers."""
    layout = table.cells[0].layout
    peaks = [np.empty((0, len(layout.free_values)))]
    for cells in nested(list(table.cells)):
        found = find_peaks(explore(Table.coarse(cells, table.seed)))[1]
        # The table's highest peak may be a false one.
        best = found[[direct.compare(cells, found, ("inner", table.seed)).argmax()]]
        peaks.append(embedded(best, cells[0].layout, layout))
    return np.concatenate(peaks)


def survey(cells: Sequence[Cell], seed: int, table: Table | None = None) -> Located:
    population = explore(table or Table.coarse(cells, seed))
    table, optima = find_peaks(population, population.prior, inner_peaks(population.table))
    peaks = around(table, optima, population.prior)
    population.use(table)
    return _settle(population, Mixture.fit(population.latent), peaks, SURVEY)


def focus(found: Located, prior: Mixture) -> Located:
    """Search again, independently, under a prior that the group has informed."""
    table = found.table
    population = Population(table, prior, generator("focus", table.cells[0].subject, table.seed))
    return _settle(population, found.modes, found.peaks or found.modes, FINE)


def _settle(population: Population, known: Mixture, peaks: Mixture, level: int) -> Located:
    population.anneal(1)
    for _ in range(_MOST_PASSES):
        population.jump(known.joined(peaks), 6)
        population.move(2)
        known = Mixture.fit(population.latent)
        table = population.table.cover(
            population.link_values, level, 0.008 if level == FINE else 0.02
        )
        table = table.mend(population.link_values, level)
        if table is population.table:
            break
        population.use(table)
    return Located(population.table, population.prior, known, peaks)
