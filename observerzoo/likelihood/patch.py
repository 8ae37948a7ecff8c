"""A patch: one cell's log-likelihood over a box of parameter values, as a cubic B-spline.

The log-likelihood falls off a cliff wherever the observer would nearly always give one answer,
and a spline through a cliff overshoots into false optima. So a patch holds two smooth things: the
log-odds u of answering "present" over all the cell's trials, and the remainder after subtracting
the binomial log-likelihood of that one rate, k·u − n·log(1 + eᵘ), which holds the cliff.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.likelihood.axes import Grid, coordinate
from observerzoo.likelihood.cache import cached
from observerzoo.likelihood.cells import Cell, table_parameters
from observerzoo.likelihood.smoothing import smoothed
from observerzoo.parallel.bulky import Bulky

type Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Patch(Bulky):
    """Level 0 spans the stated bounds. `coefficients` is [each axis …, (u, remainder)]."""

    level: int
    grid: Grid
    coefficients: NDArray[np.float32]

    @property
    def nbytes(self) -> int:
        return self.coefficients.nbytes


def extent(cell: Cell) -> Array:
    """The stated bounds along each axis, as [low or high, axis]; both 0 for a fixed value."""
    bounds = np.array([free_value.parameter.link_bounds for free_value in cell.layout.free_values])
    return coordinates(cell, bounds.T)


def coordinates(cell: Cell, link_values: Array) -> Array:
    """Table coordinates [point, axis] of a subject's link-scale values [point, value]."""
    weights, offset = cell.mapping
    along = link_values @ weights.T + offset
    columns = [coordinate(p, along[:, i]) for i, p in enumerate(table_parameters(cell.layout))]
    return np.column_stack(columns) * weights.any(1)


def rough_patches(
    cell: Cell, present: Array, level: int, grid: Grid, draws: Any, seed: int
) -> list[Patch]:
    """A patch for each row of responses to the cell's stimuli, from one pass of the simulator."""
    stream = ("table", cell.name, seed)

    def compute() -> dict[str, Any]:
        odds, remainder = _tabulate(cell, present, grid, draws, stream, floor=level < 2)
        return {"odds": _spline(odds[None])[0], "remainder": _spline(remainder)}

    arrays = cached((*_key(cell, grid), present, level, draws, stream), compute)
    return [
        Patch(level, grid, np.stack([arrays["odds"], remainder], axis=-1))
        for remainder in arrays["remainder"]
    ]


def smooth_patch(
    cell: Cell, level: int, grid: Grid, draws: Any, seed: int, tolerance: float, offset: float
) -> Patch:
    """With as many multiples of `draws` as bring the variance of its noise to `tolerance`."""
    stream = ("table", cell.name, seed, level)

    def simulate(multiple: int, turn: int) -> Array:
        odds, remainder = _tabulate(
            cell, cell.present[None], grid, multiple * draws, (stream, turn)
        )
        return np.array([odds, remainder[0]])

    def compute() -> dict[str, Any]:
        values = smoothed(simulate, grid, tolerance, offset)
        return {"both": np.stack(list(_spline(values)), axis=-1)}

    key = (*_key(cell, grid), cell.present, draws, stream, tolerance, offset)
    return Patch(level, grid, cached(key, compute)["both"])


def _fixed(cell: Cell, grid: Grid) -> dict[str, Any]:
    values, varied = (
        cell.values(np.zeros(len(cell.layout.free_values))),
        [a.parameter for a in grid.used],
    )
    return {k: v for k, v in values.items() if k not in [parameter.name for parameter in varied]}


def _key(cell: Cell, grid: Grid) -> tuple[Any, ...]:
    nodes = [(axis.parameter.name, axis.values()) for axis in grid.used]
    return cell.likelihood.key, nodes, grid.shear, grid.shares, grid.points, _fixed(cell, grid)


def _tabulate(
    cell: Cell, present: Array, grid: Grid, draws: Any, stream: Any, floor: bool = False
) -> tuple[Array, Array]:
    """At the nodes, u and each data set's remainder."""
    rate, log_likelihood = cell.likelihood.tabulate(
        grid, _fixed(cell, grid), present, draws, stream
    )
    rate = rate.clip(1e-9, 1 - 1e-9)
    odds, said = np.log(rate / (1 - rate)), present.sum(1).reshape(-1, *[1] * len(grid.used))
    binomial = said * odds + present.shape[1] * np.log1p(-rate)
    remainder = log_likelihood - binomial
    if floor:
        # Where the fit is hopeless anyway, a deep remainder would only make the spline ring.
        best = log_likelihood.reshape(len(present), -1).max(1).reshape(said.shape)
        hopeless = best - max(0.3 * present.shape[1], 40)
        remainder = np.maximum(remainder, np.minimum(hopeless - binomial, 0))
    return odds, remainder


def _spline(values: Array) -> NDArray[np.float32]:
    """Coefficients that interpolate along every axis but the first."""
    for _ in range(values.ndim - 1):
        values = np.tensordot(values, _interpolator(values.shape[1]), axes=(1, 1))
    return values.astype(np.float32)


@cache
def _interpolator(count: int) -> Array:
    """From values at even nodes to uniform B-spline coefficients, with not-a-knot ends."""
    system = np.zeros((count + 2, count + 2))
    for node in range(count):
        system[node, node : node + 3] = np.array([1, 4, 1]) / 6
    system[count, :5] = system[count + 1, -5:] = 1, -4, 6, -4, 1
    return np.linalg.inv(system)[:, :count]
