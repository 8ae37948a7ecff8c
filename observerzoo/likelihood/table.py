"""A subject's likelihood table: a coarse patch over all values, under finer ones where needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.likelihood.axes import Grid, form
from observerzoo.likelihood.cells import Cell, table_parameters
from observerzoo.likelihood.direct import effort
from observerzoo.likelihood.lookup import FADE, Surface, evaluate, workspace
from observerzoo.likelihood.patch import Patch, coordinates, extent, make_patches
from observerzoo.likelihood.placement import (
    COARSE,
    clusters,
    draws_at,
    grid_around,
    upright,
    whole_grid,
)

type Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Table:
    """Immutable; `patches` has, for each cell, the coarsest first."""

    cells: Sequence[Cell]
    seed: int
    patches: tuple[tuple[Patch, ...], ...]

    @classmethod
    def coarse(cls, cells: Sequence[Cell], seed: int) -> "Table":
        patches = [
            make_patches(c, c.present[None], COARSE, whole_grid(c), draws_at(c, COARSE, 0), seed)
            for c in cells
        ]
        return cls(cells, seed, tuple(map(tuple, patches)))

    @property
    def trials(self) -> int:
        return sum(len(cell.rows) for cell in self.cells)

    def uncovered(self, linked: Array, level: Any) -> NDArray[np.bool_]:
        """Whether each point lies outside every patch of at least this level, as [cell, point]."""
        outside = np.ones((len(self.cells), len(linked)), bool)
        levels = np.broadcast_to(level, len(self.cells))
        for cell, patches, row, least in zip(
            self.cells, self.patches, outside, levels, strict=True
        ):
            points = coordinates(cell, linked)
            for patch in patches:
                if patch.level >= least:
                    low, high, fades_low, fades_high, shear = _box(cell, patch.grid).T
                    position, fade = upright(points, shear), FADE * (high - low)
                    below = (position < low + fade) * fades_low
                    row &= (below + (position > high - fade) * fades_high).any(1)
        return outside

    def cover(self, linked: Array, level: Any, tolerance: float = 0.005) -> "Table":
        """A table with patches of this level around link-scale points, shaped [point, slot].

        `level` is one for all cells or one for each. Where no more than `tolerance` of the points
        lack a patch in any cell, the result is this very table.
        """
        levels = np.broadcast_to(level, len(self.cells)).tolist()
        lacking = self.uncovered(linked, levels)
        patches = []
        for cell, own, outside, level in zip(
            self.cells, self.patches, lacking, levels, strict=True
        ):
            points = coordinates(cell, linked)
            for group in clusters(cell, points, level) if outside.mean() > tolerance else ():
                if outside[group].sum() > tolerance * len(linked) / 2:
                    typical = cell.values(linked[group[:: -(-len(group) // 6)]])
                    # A minor mode's errors weigh little.
                    share = 2 ** np.ceil(np.log2(len(group) / len(points)) / 2)
                    draws = (
                        draws_at(cell, level, self.trials)
                        * share
                        * effort(cell, typical, self.seed)
                    )
                    grid = grid_around(cell, points[group], level)
                    own += (*make_patches(cell, cell.present[None], level, grid, draws, self.seed),)
            patches.append(tuple(sorted(own, key=lambda patch: patch.level)))
        return self if tuple(patches) == self.patches else replace(self, patches=tuple(patches))

    @cached_property
    def surface(self) -> Surface:
        return pack([self])

    def log_likelihood(self, linked: Array) -> tuple[Array, Array]:
        """Values [point] and gradients [point, slot] at link-scale points [point, slot]."""
        linked = np.ascontiguousarray(linked, float)
        values, gradients = np.empty(len(linked)), np.empty_like(linked)
        evaluate(self.surface, workspace(self.surface), 0, linked, values, gradients)
        return values, gradients

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "surface"}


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
    slots = [slot.parameter for slot in cells[0].layout.slots]
    return Surface(
        coefficients=np.concatenate([patch.coefficients.ravel() for _, patch in patches]),
        boxes=np.array([_box(cell, patch.grid) for cell, patch in patches]),
        counts=np.column_stack([counts, starts[:-1]]),
        patches=np.cumsum([0, *map(len, stacks)]),
        cells=np.cumsum([0, *(len(table.cells) for table in tables)]),
        responses=np.array([(len(cell.present), cell.present.sum()) for cell in cells]),
        mapping=np.array([np.column_stack(cell.mapping) for cell in cells]),
        axes=np.array([form(parameter) for parameter in table_parameters(cells[0].layout)], float),
        bounds=np.array([(*p.link_bounds, p.softness) for p in slots]),
    )
