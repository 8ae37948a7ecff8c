"""The coordinates in which tables are even.

A proportion v has log((v + a) / (1 − v + b)), which spreads out both of its ends. Anything else
has asinh((v − anchor) / resolution), which is even in v near the anchor and in log v beyond.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.models.parameters import Parameter

type Array = NDArray[np.float64]

LINEAR, EXPONENTIAL, PROPORTION = range(3)
_FAR_END = 0.15


@dataclass(frozen=True)
class Axis:
    """`count` even nodes from `low` to `high`, in the parameter's coordinate."""

    parameter: Parameter
    low: float
    high: float
    count: int

    @property
    def step(self) -> float:
        return (self.high - self.low) / (self.count - 1)

    def values(self, shift: Any = 0.0) -> Array:
        """The parameter at the nodes, moved by `shift` along the axis, in natural units."""
        nodes = np.linspace(self.low, self.high, self.count) + shift
        kind, a, b = form(self.parameter)
        if kind == PROPORTION:
            return ((1 + a + b) / (1 + np.exp(-nodes)) - a).clip(0, 1)
        value = a + b * np.sinh(nodes)
        if kind == EXPONENTIAL:
            return value.clip(b * 1e-6)
        return self.parameter.from_link(value)


def form(parameter: Parameter) -> tuple[int, float, float]:
    """How a link-scale value becomes v, and the two constants of its coordinate."""
    assert parameter.resolution
    near = parameter.resolution
    if parameter.link == "logit" and not parameter.acts_as_log_odds:
        far = max(near, _FAR_END)
        return (PROPORTION, far, near) if parameter.anchor else (PROPORTION, near, far)
    return EXPONENTIAL if parameter.link == "log" else LINEAR, float(parameter.anchor), near


def coordinate(parameter: Parameter, link_values: Array) -> Array:
    kind, a, b = form(parameter)
    value = link_values if kind == LINEAR else parameter.from_link(link_values)
    return (
        np.log((value + a) / (1 - value + b)) if kind == PROPORTION else np.arcsinh((value - a) / b)
    )


def hats(points: Array, counts: Any, width: float) -> Array:
    """Weights [point, node] that fall to 0 at `width` nodes from a point, on the leading axes."""
    along = [
        (1 - np.abs(column[:, None] - np.arange(count)) / width).clip(0)
        for column, count in zip(points.T, counts, strict=False)
    ]
    start = np.ones((len(points), 1))
    return reduce(lambda a, b: (a[..., None] * b[:, None]).reshape(len(a), -1), along, start)


@dataclass(frozen=True, eq=False)
class Grid:
    """A box of nodes. `axes` has None where the value is fixed.

    Posteriors run along ridges, so the box leans: its first axis, mean precision, measures
    coordinate[0] − shear @ coordinate. `shares` is each simulated node's share of the full number
    of draws, which is less where little of the posterior depends on it. `zoom` is the spacing over
    the usual one. A grid with `points` [point, used axis], measured in nodes, is to be smoothed
    and exact at those, so its nodes do not share their draws.
    """

    axes: tuple[Axis | None, ...]
    shear: Array
    shares: Array
    zoom: float = 1.0
    points: Array | None = None

    @property
    def used(self) -> list[Axis]:
        return [axis for axis in self.axes if axis]

    @property
    def shape(self) -> list[int]:
        return [axis.count for axis in self.used]

    def weights(self) -> Array:
        """Each simulated node's part in each of the points, as [point, node]."""
        assert self.points is not None
        return hats(self.points, self.shares.shape, 1.0)

    def columns(self) -> NDArray[np.intp]:
        """For a few of the points, the nearest node along all the other axes, as a flat index."""
        assert self.points is not None
        shape = self.shape[self.shares.ndim :]
        nearest = self.points[:16, self.shares.ndim :].round().astype(int)
        return np.atleast_1d(np.ravel_multi_index(nearest.T, shape, "clip") if shape else 0)

    def nodes(self, axes: list[Axis]) -> dict[str, Array]:
        """Natural values at all combinations of these, the leading axes, in C order."""
        leaning = [
            shear * np.linspace(axis.low, axis.high, axis.count)
            for axis, shear in zip(self.axes, self.shear, strict=True)
            if axis in axes
        ]
        values = list(np.meshgrid(*(axis.values() for axis in axes), indexing="ij"))
        if self.shear.any():
            values[0] = axes[0].values(np.sum(np.meshgrid(*leaning, indexing="ij"), axis=0).T).T
        return {a.parameter.name: v.ravel() for a, v in zip(axes, values, strict=True)}
