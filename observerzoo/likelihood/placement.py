"""Where a patch's nodes go, and how many draws each gets."""

import numpy as np
from numpy.typing import NDArray

from observerzoo.likelihood.axes import Axis, Grid, hats
from observerzoo.likelihood.cells import Cell, table_parameters
from observerzoo.likelihood.kernel import MOST_CRITERIA
from observerzoo.likelihood.patch import extent

type Array = NDArray[np.float64]

COARSE, SURVEY, FINE = 0, 1, 2
"""Levels of patches. Each level past FINE is a refinement."""

MARGIN = 0.2
"""How far a box reaches past the points that it is for, as a share of their range."""

_MOST_COEFFICIENTS = 1_000_000
_MOST_NODES = 6000
_MOST_SMOOTHED = 1200
"""Nodes on up to three axes. More could not all be pooled, and would only add noise."""
_LEAST_SHARE = 1 / 8
_LEAST_ZOOM = 1 / 32
# By the number of simulated axes: a multiplier of their spacing, another for smoothed patches,
# whose cost hardly depends on their nodes, and the coarse pass's draws.
_SPACING = (0.3, 0.3, 0.55, 1.0, 1.3)
_SMOOTHED_ZOOM = (1.0, 0.4, 0.6, 1.0, 1.0)
_COARSE_DRAWS = (512, 512, 256, 128, 128)


def coarse_draws(cell: Cell) -> int:
    return _COARSE_DRAWS[_simulated(cell).sum()]


def survey_draws(trials: int) -> int:
    """For a subject with this many trials.

    The noise has variance near trials / (5 · draws). With many trials the posterior is too narrow
    to feel most of it, so the draws stop growing.
    """
    return 512 if trials < 2500 else 1024


def first_draws(grid: Grid, level: int, trials: int) -> int:
    """For each of the two rounds from which a smoothed patch learns how many it needs."""
    doublings = level - FINE + max(int(np.log2(trials / 7200)), 0)
    return (2048 if grid.shares.sum() < 40 else 1024) << doublings


def whole_grid(cell: Cell, level: int = COARSE) -> Grid:
    """A grid over the stated bounds."""
    axes = _axes(cell, extent(cell), level)
    return Grid(axes, np.zeros(len(axes)), np.ones(_node_counts(axes)))


def grid_around(cell: Cell, points: Array, level: int, zoom: float = 1.0) -> Grid:
    """A grid that holds these table coordinates, [point, axis], with a margin."""
    zoom = max(zoom, _LEAST_ZOOM)
    axes, shear = _leaning_axes(cell, points, level, zoom)
    sample = upright(points, shear)[:: -(-len(points) // 512)]
    pairs = [(axis, column) for axis, column in zip(axes, sample.T, strict=True) if axis]
    places = np.reshape(
        [(column - axis.low) / axis.step for axis, column in pairs], (-1, len(sample))
    )
    places, counts = places.T, _node_counts(axes)
    # A node's noise reaches a point through its interpolation weight, which is about a hat.
    need = np.sqrt((hats(places, counts, 1.5) ** 2).sum(0)).reshape(counts)
    shares = 2 ** np.round(np.log2(np.maximum(need / need.max(), _LEAST_SHARE)))
    few = places[:: -(-len(places) // 64)] if _smoothed(cell, level) else None
    return Grid(axes, shear, shares, zoom, few)


def upright(points: Array, shear: Array) -> Array:
    """Table coordinates as a leaning grid measures them."""
    return np.column_stack([points[:, 0] - points @ shear, points[:, 1:]])


def clusters(cell: Cell, points: Array, level: int) -> list[NDArray[np.intp]]:
    """Split points at gaps for as long as separate boxes take fewer simulations than one."""

    def cost(group: NDArray[np.intp]) -> float:
        return float(np.prod(_node_counts(_leaning_axes(cell, points[group], level)[0])))

    def divide(group: NDArray[np.intp]) -> list[NDArray[np.intp]]:
        options = []
        for column in points[group].T if len(group) > 1 else ():
            order = np.argsort(column)
            gaps = np.diff(column[order])
            if gaps.max() > np.ptp(column) / 8:
                options.append(np.split(group[order], [gaps.argmax() + 1]))
        best = min(options, key=lambda halves: sum(map(cost, halves)), default=None)
        if best is None or sum(map(cost, best)) >= cost(group):
            return [group]
        return [part for half in best for part in divide(np.sort(half))]

    return divide(np.arange(len(points)))


def _smoothed(cell: Cell, level: int) -> bool:
    return level >= FINE and not cell.exact


def _simulated(cell: Cell) -> NDArray[np.bool_]:
    roles = np.array([parameter.role for parameter in table_parameters(cell.layout)])
    return (roles == "simulated") & cell.mapping[0].any(1)


def _node_counts(axes: tuple[Axis | None, ...]) -> list[int]:
    return [axis.count for axis in axes if axis and axis.parameter.role == "simulated"]


def _leaning_axes(
    cell: Cell, points: Array, level: int, zoom: float = 1.0
) -> tuple[tuple[Axis | None, ...], Array]:
    parameters, others = table_parameters(cell.layout), _simulated(cell)
    spacing = np.array([parameter.spacing for parameter in parameters], float)
    shear, limits = np.zeros(len(parameters)), extent(cell)
    if others[0] and parameters[0].name == "mean_precision" and others[1:].any():
        others[0] = False
        covariance = np.cov(points.T, ddof=0) + np.diag(0.03 * spacing) ** 2
        slopes = np.linalg.solve(covariance[others][:, others], covariance[others, 0])
        shear[others] = slopes.clip(-1.5, 1.5).round(2)
        if shear.any():
            limits[:, 0] = -np.inf, np.inf
    points = upright(points, shear)
    low, high = points.min(0), points.max(0)
    # A patch fades out within its margin, and a sudden fade would be a wall in a wide posterior.
    least = 0.15 * np.clip(900 / len(cell.rows), 1, 16) ** 0.5 * spacing
    if level == SURVEY:
        # The more axes there are, the sooner a climb leaves a small box.
        least *= 2 ** max(len(parameters) - 4, 0)
    margin = np.maximum(MARGIN * (high - low), least)
    return _axes(cell, np.array([low - margin, high + margin]).clip(*limits), level, zoom), shear


def _axes(cell: Cell, box: Array, level: int, zoom: float = 1.0) -> tuple[Axis | None, ...]:
    """A cubic's error grows as trials × spacing⁴, which sets the spacing."""
    parameters, used = table_parameters(cell.layout), cell.mapping[0].any(1)
    simulated = _simulated(cell)
    spacing = np.array([parameter.spacing for parameter in parameters], float)
    spacing[simulated] *= _SPACING[simulated.sum()]
    criterion = np.array([parameter.role == "criterion" for parameter in parameters])
    zooms = np.full(len(parameters), zoom)
    if _smoothed(cell, level):
        zooms[simulated | criterion] *= _SMOOTHED_ZOOM[simulated.sum()]
    if level > COARSE:
        trials = len(cell.rows) / (cell.crowding if level == SURVEY else 1)
        spacing *= zooms * 0.75 ** min(level, FINE) * (900 / max(trials, 100)) ** 0.25
    least = np.round(2 + 2 / zooms**0.7).astype(int).clip(max=10 if simulated.sum() > 2 else None)
    most = np.where(criterion, MOST_CRITERIA, _MOST_COEFFICIENTS)
    most_coefficients, most_nodes = _size_limits(cell, level)
    while True:
        counts = (np.ceil((box[1] - box[0]) / spacing).astype(int) + 1).clip(least, most)
        size = np.prod((counts + 2.0)[used])
        fits = size <= most_coefficients and np.prod(counts[simulated]) <= most_nodes
        if fits or (counts == least).all():
            break
        spacing *= 1.05
    return tuple(
        Axis(parameter, float(low), float(high), int(count)) if free else None
        for parameter, low, high, count, free in zip(parameters, *box, counts, used, strict=True)
    )


def _size_limits(cell: Cell, level: int) -> tuple[int, int]:
    """The most coefficients and simulated nodes of a patch. Each refinement is allowed more."""
    growth = max(level - 1, 1)
    nodes = _MOST_NODES * growth
    if _smoothed(cell, level) and _simulated(cell).sum() < 4:
        # With few trials, a node is cheap and exact enough unpooled, so a refinement may have more.
        few = max(900 / len(cell.rows), 1) if level > FINE else 1
        nodes = min(nodes, int(_MOST_SMOOTHED * few))
    return _MOST_COEFFICIENTS * growth, nodes
