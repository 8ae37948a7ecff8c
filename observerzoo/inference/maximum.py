"""One subject's maximum likelihood: a global search, then local tables, then direct simulation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from observerzoo.inference.locating import explore
from observerzoo.inference.mixture import Mixture
from observerzoo.likelihood import direct
from observerzoo.likelihood.cells import Cell
from observerzoo.likelihood.draws import generator
from observerzoo.likelihood.patch import coordinates, extent
from observerzoo.likelihood.placement import FINE, SURVEY
from observerzoo.likelihood.table import Table

type Array = NDArray[np.float64]

ERROR = 0.2
"""The Monte Carlo error of a reported log-likelihood, in nats."""

_STARTS = 8
_CONTENDING = {SURVEY: 15.0, FINE: 4.0}
"""How many nats below the best an optimum on a rougher table may be, and get such a patch."""


@dataclass(frozen=True, eq=False)
class Maximum:
    """`linked`, `on_bound` and `used` are by slot; a slot with no trials is unused."""

    linked: Array
    on_bound: NDArray[np.bool_]
    used: NDArray[np.bool_]
    log_likelihood: float
    error: float
    p_present: list[Array]


def maximise(cells: Sequence[Cell], seed: int, table: Table | None = None) -> Maximum:
    rng = generator("maximum", cells[0].subject, seed)
    population = explore(table or Table.coarse(cells, seed))
    starts = [population.linked[rng.choice(len(population.latent), _STARTS)]]
    for power in (1, 4):
        modes = Mixture.fit(population.latent)
        member = modes.log_components(population.latent).argmax(0)
        fit = population.log_likelihood
        best = [np.where(member == k, fit, -np.inf).argmax() for k in np.unique(member)]
        starts.append(population.linked[best])
        population.anneal(power)
    starts.append(population.linked[np.argsort(population.log_likelihood)[-2:]])
    # The last mixture is the posterior's, whose spread sets the units of the local search.
    shape = np.average(modes.covariances, 0, modes.weights)
    table, optima = population.table, np.concatenate(starts)
    for level in (SURVEY, FINE):
        table, optima = _polish(table, optima, shape, level, rng)
    used = np.any([cell.mapping[0].any(0) for cell in cells], axis=0)
    linked, on_bound = _to_bounds(table, optima[0])
    value, error = direct.log_likelihood(cells, linked, ERROR, ("maximum", seed))
    p_present = [
        cell.likelihood.probabilities(cell.values(linked), 1024, ("curves", cell.name, seed))[0]
        for cell in cells
    ]
    return Maximum(linked, on_bound & used, used, value, error, p_present)


def _polish(
    table: Table, starts: Array, shape: Array, level: int, rng: np.random.Generator
) -> tuple[Table, Array]:
    """Climb, and add patches around every contender, until all lie inside one. Best first."""
    low, high = _bounds(table).T
    for _ in range(10):
        optima = np.array([_climb(table, start, np.sqrt(shape.diagonal())) for start in starts])
        values = table.log_likelihood(optima)[0]
        order = np.argsort(-values)
        kept: list[int] = []
        for i in order[values[order] > values.max() - _CONTENDING[level]]:
            halfway = table.log_likelihood((optima[i] + optima[kept]) / 2)[0]
            if (halfway < values[i] - 0.3).all() and len(kept) < 6 - level * 1.5:
                kept.append(i)
        starts = optima[kept]
        lacking = table.uncovered(starts, level).any(0)
        if not lacking.any():
            break
        for start in starts[lacking]:
            cloud = rng.multivariate_normal(
                start, shape * (0.5 / level) ** 2, 64, method="cholesky"
            )
            table = table.cover(np.vstack([start, cloud.clip(low, high)]), level, 0)
    return table, starts


def _bounds(table: Table) -> Array:
    return np.array([slot.parameter.link_bounds for slot in table.cells[0].layout.slots])


def _climb(table: Table, start: Array, scale: Array) -> Array:
    def objective(scaled: Array) -> tuple[float, Array]:
        values, gradients = table.log_likelihood(scaled[None] * scale)
        return -values[0], -gradients[0] * scale

    bounds = _bounds(table) / scale[:, None]
    options = {"ftol": 1e-8, "gtol": 1e-3, "maxfun": 400}
    result = minimize(objective, start / scale, jac=True, bounds=bounds, options=options)
    return result.x * scale


def _to_bounds(table: Table, linked: Array) -> tuple[Array, NDArray[np.bool_]]:
    """Move onto a bound any value that the data cannot tell from it and that lies next to it."""
    linked, on_bound = linked.copy(), np.zeros(len(linked), bool)
    best = table.log_likelihood(linked[None])[0][0]
    for slot, ends in enumerate(_bounds(table)):
        moved = linked.copy()
        moved[slot] = ends[np.abs(ends - linked[slot]).argmin()]
        both = np.array([linked, moved])
        near = all(
            (np.ptp(coordinates(cell, both), axis=0) <= 0.02 * np.ptp(extent(cell), axis=0)).all()
            for cell in table.cells
        )
        if near and table.log_likelihood(moved[None])[0][0] > best - 0.02:
            linked, on_bound[slot] = moved, True
    return linked, on_bound
