"""One subject's maximum likelihood: a global search, then local tables, then direct simulation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from observerzoo.inference.annealing import Population
from observerzoo.inference.climbing import around, climb, find_peaks, scatter
from observerzoo.inference.exact_maximum import Whole, climb_exactly
from observerzoo.inference.locating import explore, inner_peaks
from observerzoo.likelihood import direct
from observerzoo.likelihood.cells import Cell
from observerzoo.likelihood.patch import coordinates, extent
from observerzoo.likelihood.placement import FINE
from observerzoo.likelihood.table import Table

type Array = NDArray[np.float64]

ERROR = 0.2
"""The Monte Carlo error of a reported log-likelihood, in nats."""

_MOST_STEPS = 8
_PARTS = np.array([0, 0.3, 0.6, 1])[:, None]
_TRIFLE = 0.25


@dataclass(frozen=True, eq=False)
class Maximum:
    """`linked`, `on_bound` and `used` are by value; a value with no trials is unused.

    `p_present` and `whole` are by cell.
    """

    link_values: Array
    on_bound: NDArray[np.bool_]
    used: NDArray[np.bool_]
    log_likelihood: float
    error: float
    p_present: list[Array]
    whole: Whole


def maximise(cells: Sequence[Cell], seed: int, table: Table | None = None) -> Maximum:
    coarse = table or Table.coarse(cells, seed)
    population = explore(coarse)
    if cells[0].exact:
        link_values, on_bound, whole, value = climb_exactly(cells, population.link_values)
        error = 0.0
    else:
        (link_values, on_bound), whole = _summit(coarse, population), [{} for _ in cells]
        value, error = direct.log_likelihood(cells, link_values, ERROR, ("maximum", seed))
    used = np.any([cell.mapping[0].any(0) for cell in cells], axis=0)
    p_present = [
        cell.likelihood.probabilities(cell.values(link_values) | own, 1024, stream)[0]
        for cell, own in zip(cells, whole, strict=True)
        for stream in [("curves", cell.name, seed)]
    ]
    return Maximum(link_values, on_bound & used, used, value, error, p_present, whole)


def _summit(coarse: Table, population: Population) -> tuple[Array, NDArray[np.bool_]]:
    """The best of the peaks, judged by direct simulation, as rough tables err by several nats."""

    def score(link_values: Array, error: float) -> float:
        return direct.log_likelihood(table.cells, link_values, error, ("judge", table.seed))[0]

    known = inner_peaks(coarse)
    table, peaks = find_peaks(population, known=known)
    # The coarse table errs differently, so it may see further along a ridge.
    rough = climb(coarse, population.link_values[::64])
    rough = rough[np.argsort(coarse.log_likelihood(rough)[0])[[-1, -4]]]
    starts = np.vstack([peaks[:3], rough, known])
    scores = np.array([score(start, 0.5) for start in starts])
    # The table only has to find the place: the value there is simulated directly.
    table, found = replace(table, tolerance=0.05), list[tuple[Array, NDArray[np.bool_]]]()
    for i in np.argsort(-scores)[:2]:
        close = scores[i] > scores.max() - 2 * table.crowding
        if not found or (close and table.uncovered(starts[[i]], FINE).any()):
            table, best = _ascend(table, starts[i], population)
            found.append(_to_bounds(table, best))
    return max(found, key=lambda peak: score(peak[0], ERROR)) if len(found) > 1 else found[0]


def _ascend(table: Table, point: Array, population: Population) -> tuple[Table, Array]:
    """Patch and climb in turn, going only as far towards each peak as direct simulation bears out.

    Along a flat ridge, the highest point of a patch is often just its noisiest corner.
    """
    rng, misled = population.rng, 0
    for step in range(_MOST_STEPS):
        spread = around(table, point[None], population.prior).covariances[0] / 3
        cloud = scatter(table, point, spread, rng)
        tolerance = 0 if table.uncovered(point[None], FINE).any() else 0.15
        table = table.cover(cloud, FINE, tolerance).mend(cloud, FINE, probes=1)
        path = point + _PARTS * (climb(table, point[None]) - point)
        if np.ptp(table.log_likelihood(path[[0, -1]])[0]) < _TRIFLE:
            return table, point if table.uncovered(path[-1:], FINE).any() else path[-1]
        values = direct.compare(table.cells, path, ("ascend", table.seed, step))
        point, misled = path[values.argmax()], misled + int(values.argmax() < len(path) - 1)
        if misled > 1:
            break
    return table, point


def _to_bounds(table: Table, link_values: Array) -> tuple[Array, NDArray[np.bool_]]:
    """Move onto a bound any value that the data cannot tell from it and that lies next to it."""
    link_values, on_bound = link_values.copy(), np.zeros(len(link_values), bool)
    best = table.log_likelihood(link_values[None])[0][0]
    for free_value, ends in enumerate(table.surface.bounds[:, :2]):
        moved = link_values.copy()
        moved[free_value] = ends[np.abs(ends - link_values[free_value]).argmin()]
        both = np.array([link_values, moved])
        near = all(
            (np.ptp(coordinates(cell, both), axis=0) <= 0.02 * np.ptp(extent(cell), axis=0)).all()
            for cell in table.cells
        )
        if near and table.log_likelihood(moved[None])[0][0] > best - 0.02:
            link_values, on_bound[free_value] = moved, True
    return link_values, on_bound
