"""A subject's likelihood table: a coarse patch over all values, under finer ones where needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from dask.system import CPU_COUNT
from numpy.typing import NDArray

from observerzoo.likelihood.axes import Grid, form
from observerzoo.likelihood.cells import Cell, table_parameters
from observerzoo.likelihood.direct import effort, observed, simulate
from observerzoo.likelihood.lookup import FADE, Surface, evaluate, workspace
from observerzoo.likelihood.patch import Patch, coordinates, extent, rough_patches, smooth_patch
from observerzoo.likelihood.placement import (
    COARSE,
    FINE,
    SURVEY,
    clusters,
    coarse_draws,
    first_draws,
    grid_around,
    survey_draws,
    upright,
    whole_grid,
)

type Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Table:
    """Immutable; `patches` has, for each cell, the coarsest first.

    `tolerance` is the variance, in nats², that noise may add to the subject's fine patches.
    """

    cells: Sequence[Cell]
    seed: int
    patches: tuple[tuple[Patch, ...], ...]
    tolerance: float = 0.025

    @classmethod
    def coarse(cls, cells: Sequence[Cell], seed: int) -> "Table":
        patches = (tuple(coarse_patches(cell, cell.present[None], seed)) for cell in cells)
        return cls(cells, seed, tuple(patches))

    @property
    def trials(self) -> int:
        return sum(len(cell.rows) for cell in self.cells)

    @property
    def crowding(self) -> float:
        return self.cells[0].crowding

    def of_cell(self, index: int) -> "Table":
        return Table([self.cells[index]], self.seed, (self.patches[index],))

    def uncovered(self, link_values: Array, level: int) -> NDArray[np.bool_]:
        """Whether each point lies outside every patch of at least this level, as [cell, point]."""
        outside = np.ones((len(self.cells), len(link_values)), bool)
        for cell, patches, row in zip(self.cells, self.patches, outside, strict=True):
            points = coordinates(cell, link_values)
            for patch in patches:
                if patch.level >= level:
                    row &= ~_holds(cell, patch.grid, points)
        return outside

    def cover(self, link_values: Array, level: int, tolerance: float = 0.005) -> "Table":
        """A table with patches of this level around link-scale points, shaped [point, value].

        Where no more than `tolerance` of the points lack one in any cell, it is this very table.
        """
        table = self
        for index, outside in enumerate(self.uncovered(link_values, level)):
            if outside.mean() > tolerance:
                table = table.patched(index, link_values, level, outside, tolerance / 2)
        return table

    def mend(self, link_values: Array, level: int, probes: int = 8) -> "Table":
        """Simulate at a few of the points, and halve the spacing wherever the table is far out.

        A spline through a cliff has false peaks, and a search is drawn to just those.
        """
        table, points = self, link_values[:: -(-len(link_values) // probes)]
        for index, cell in enumerate(self.cells):
            draws = survey_draws(self.trials) * (1 if level == SURVEY else 4)
            p = observed(cell, simulate(cell, cell.values(points), draws, ("mend", self.seed)))
            error = np.abs(self.of_cell(index).log_likelihood(points)[0] - np.log(p).sum(1))
            noise = np.sqrt(((1 - p) / p).sum(1) / draws)
            wrong = error > 2.5 * noise + (1.5 if level == SURVEY else 0.3) * cell.crowding
            if wrong.any():
                table = table.patched(
                    index, link_values, level, np.ones(len(link_values), bool), zoom=0.5
                )
        return table

    def patched(
        self,
        index: int,
        link_values: Array,
        level: int,
        wanted: NDArray[np.bool_],
        least: float = 0,
        zoom: float = 1,
    ) -> "Table":
        """With a new patch in one cell, for each cluster that has over `least` of `wanted` points.

        Its spacing is `zoom` times that which the table needed there so far.
        """
        cell, own = self.cells[index], self.patches[index]
        points = coordinates(cell, link_values)
        for group in clusters(cell, points, level):
            if wanted[group].sum() > least * len(points):
                beneath = [p for p in own if _holds(cell, p.grid, points[group]).mean() > 0.3]
                needed = zoom * min(patch.grid.zoom for patch in beneath)
                grid, top = grid_around(cell, points[group], level, needed), beneath[-1]
                # At the limit of a patch's size, another would be no finer.
                if zoom < 1 and top.level >= level and _volume(grid) > _volume(top.grid) / 1.5:
                    continue
                typical = cell.values(link_values[group[:: -(-len(group) // 6)]])
                # A minor mode's errors weigh little.
                share = 2 ** np.ceil(np.log2(len(group) / len(points)) / 2)
                own += (self._patch(cell, level, grid, effort(cell, typical, self.seed), share),)
        if own == self.patches[index]:
            return self
        patches = list(self.patches)
        patches[index] = tuple(sorted(own, key=lambda patch: patch.level))
        return replace(self, patches=tuple(patches))

    def _patch(self, cell: Cell, level: int, grid: Grid, efforts: Array, share: float) -> Patch:
        if grid.points is None:
            draws = survey_draws(self.trials) * share * efforts
            return rough_patches(cell, cell.present[None], level, grid, draws, self.seed)[0]
        tolerance = self.tolerance * len(cell.rows) / self.trials / share / 2 ** (level - FINE)
        draws = first_draws(grid, level, self.trials) * efforts
        # An error common to the whole posterior does not change it, and the check measures that.
        offset = cell.crowding**-2 if share == 1 else 1.0
        return smooth_patch(cell, level, grid, draws, self.seed, tolerance, offset)

    @property
    def surface(self) -> Surface:
        return _surface(self)

    def log_likelihood(self, link_values: Array) -> tuple[Array, Array]:
        """Values [point] and gradients [point, value] at link-scale points [point, value]."""
        link_values = np.ascontiguousarray(link_values, float)
        values, gradients = np.empty(len(link_values)), np.empty_like(link_values)
        surface = self.surface
        evaluate(surface, workspace(surface), 0, link_values, values, gradients)
        return values, gradients


@lru_cache(8 + 2 * CPU_COUNT)
def _surface(table: Table) -> Surface:
    """A surface is a copy of its table, so only those in use are kept."""
    return pack([table])


def coarse_patches(cell: Cell, present: Array, seed: int) -> list[Patch]:
    """Over all values within the bounds, for each row of responses to the cell's stimuli."""
    return rough_patches(cell, present, COARSE, whole_grid(cell), coarse_draws(cell), seed)


def _volume(grid: Grid) -> float:
    return float(np.prod([axis.step for axis in grid.used]))


def _holds(cell: Cell, grid: Grid, points: Array) -> NDArray[np.bool_]:
    """Whether each point is where the grid has its full weight."""
    low, high, fades_low, fades_high, shear = _box(cell, grid).T
    position, fade = upright(points, shear), FADE * (high - low)
    return ~((position < low + fade) * fades_low + (position > high - fade) * fades_high).any(1)


def _box(cell: Cell, grid: Grid) -> Array:
    """A row of `Surface.boxes`. A patch fades out at every end that is not a stated bound."""
    ends = np.array([(axis.low, axis.high) if axis else (0.0, 0.0) for axis in grid.axes])
    fades = np.abs(ends - extent(cell).T) > 1e-9
    return np.column_stack([ends, fades, grid.shear])


def pack(tables: Sequence[Table]) -> Surface:
    """Subjects' tables as the flat arrays that compiled code reads."""
    cells = [cell for table in tables for cell in table.cells]
    stacks = [stack for table in tables for stack in table.patches]
    patches = [(cell, patch) for cell, stack in zip(cells, stacks, strict=True) for patch in stack]
    starts = np.cumsum([0, *(patch.coefficients.size for _, patch in patches)])
    counts = [[axis.count if axis else 1 for axis in patch.grid.axes] for _, patch in patches]
    free_values = [free_value.parameter for free_value in cells[0].layout.free_values]
    return Surface(
        coefficients=np.concatenate([patch.coefficients.ravel() for _, patch in patches]),
        boxes=np.array([_box(cell, patch.grid) for cell, patch in patches]),
        counts=np.column_stack([counts, starts[:-1]]),
        patches=np.cumsum([0, *map(len, stacks)]),
        cells=np.cumsum([0, *(len(table.cells) for table in tables)]),
        responses=np.array([(len(cell.present), cell.present.sum()) for cell in cells]),
        mapping=np.array([np.column_stack(cell.mapping) for cell in cells]),
        axes=np.array([form(parameter) for parameter in table_parameters(cells[0].layout)], float),
        bounds=np.array([(*p.link_bounds, p.softness) for p in free_values]),
    )
