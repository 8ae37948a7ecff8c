"""Starts for a search, from the simpler observers that lie inside a large one.

With three simulated axes and a free lapse or decision noise, the coarse table has to be so rough
that a search on it alone ends tens of nats below those observers.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.likelihood.cells import Cell, table_parameters
from observerzoo.models.layout import Layout

type Array = NDArray[np.float64]


def nested(cells: list[Cell]) -> list[list[Cell]]:
    """The same trials without free read-outs, and with equal precision; none for a small table."""
    layout = cells[0].layout
    axes = table_parameters(layout)
    plain: dict[str, Any] = {p.name: 0.001 for p in axes if p.role in ("lapse", "decision_noise")}
    if cells[0].exact or not plain or sum(p.role == "simulated" for p in axes) < 3:
        return []
    bare = replace(layout.observer, priors={}, effects={})
    changes: list[Any] = (
        [plain, {"precision_scale": 0.0}] if "precision_scale" in layout.free else [plain]
    )
    layouts = [
        replace(layout, observer=replace(bare, settings={**bare.settings, **c})) for c in changes
    ]
    return [[replace(cell, layout=inner) for cell in cells] for inner in layouts]


def embedded(link_values: Array, inner: Layout, outer: Layout) -> Array:
    """The inner observer's link-scale values [point, value], as the outer one's."""
    columns = []
    for free_value in outer.free_values:
        value = inner.values(link_values, free_value.conditions[0])[free_value.parameter.name]
        on_link = np.broadcast_to(free_value.parameter.to_link(value), len(link_values))
        columns.append(on_link.clip(*free_value.parameter.link_bounds))
    return np.column_stack(columns)
