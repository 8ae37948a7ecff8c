"""The last step of a maximum-likelihood search, where the likelihood is a closed form.

The search has summed out any whole number, so it only says where to look. Each promising choice of
whole numbers then gets its own climb on the likelihood itself.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize

from observerzoo.arrays import Array, Mask
from observerzoo.likelihood.cells import Cell

type Whole = list[dict[str, float]]
"""For each cell, its free whole number by name, if it has one."""

_CHOICES = 16
_STEP = 1e-5
_NO_LOSS = 1e-4


def climb_exactly(cells: Sequence[Cell], starts: Array) -> tuple[Array, Mask, Whole, float]:
    """The best link-scale values, which of them lie on a bound, whole numbers, and the maximum."""
    choices = _best_whole(cells, starts)
    values = _log_likelihood(cells, starts, choices)
    labels = np.column_stack([np.zeros(len(starts)), *(v for c in choices for v in c.values())])
    order = np.argsort(-values)
    firsts = np.sort(np.unique(labels[order], axis=0, return_index=True)[1])[:_CHOICES]
    bounds = np.array(
        [free_value.parameter.link_bounds for free_value in cells[0].layout.free_values]
    )
    best = max((_ascend(cells, starts[i], bounds) for i in order[firsts]), key=lambda x: x[0])
    # Towards a bound the likelihood may rise too slowly for a climb to get there.
    on_bound = np.zeros(len(bounds), bool)
    for free_value, ends in enumerate(bounds.copy()):
        pinned = bounds.copy()
        pinned[free_value] = ends[np.abs(ends - best[1][free_value]).argmin()]
        if (found := _ascend(cells, best[1].clip(*pinned.T), pinned))[0] > best[0] - _NO_LOSS:
            best, bounds, on_bound[free_value] = found, pinned, True
    return best[1], on_bound, best[2], best[0]


def _best_whole(cells: Sequence[Cell], link_values: Array) -> list[dict[str, Any]]:
    """For each cell, the whole number with the highest likelihood at each of the points."""
    chosen = []
    for cell in cells:
        values = cell.values(link_values)
        best = {k: v for k, v in cell.completed(values, None).items() if k not in values}
        chosen.append({k: np.broadcast_to(v, len(link_values)) for k, v in best.items()})
    return chosen


def _log_likelihood(
    cells: Sequence[Cell], link_values: Array, whole: Sequence[dict[str, Any]]
) -> Array:
    total = np.zeros(len(link_values))
    for cell, own in zip(cells, whole, strict=True):
        assert cell.exact
        total += cell.exact.log_joint(cell.values(link_values) | own)[:, 0]
    return total


def _ascend(cells: Sequence[Cell], start: Array, bounds: Array) -> tuple[float, Array, Whole]:
    """Choose the whole numbers and climb in the rest, in turn, until the choice stays."""
    steps = _STEP * np.vstack([np.zeros(len(start)), np.eye(len(start)), -np.eye(len(start))])

    def objective(link_values: Array) -> tuple[float, Array]:
        values = -_log_likelihood(cells, link_values + steps, whole)
        above, below = np.split(values[1:], 2)
        return values[0], (above - below) / (2 * _STEP)

    whole: Whole = []
    for _ in range(20):
        chosen = [{k: float(v[0]) for k, v in c.items()} for c in _best_whole(cells, start[None])]
        if chosen == whole:
            break
        whole = chosen
        options = {"ftol": 1e-13, "gtol": 1e-6}
        start = minimize(objective, start, jac=True, bounds=bounds, options=options).x
    return -float(objective(start)[0]), start, whole
