"""What a cell's surrogate learns from, and how much each example counts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from observerzoo.arrays import Array, Integers, Mask
from observerzoo.likelihood.cells import Cell
from observerzoo.likelihood.direct import Simulated, groups, inputs_of
from observerzoo.likelihood.regression import Errors

DEPTH = 25
"""Nats below a typical point, past which a likelihood only has to be known to be low."""


@dataclass(frozen=True, eq=False)
class Examples:
    """One batch of points, simulated in one cell. All but the first two fields are by point."""

    link_values: Array  # [point, value]
    angles: NDArray[np.float16]  # [point, trial]
    total: Array
    expected: Array  # by the surrogate of the time
    variance: Array  # of `total`, but for what is
    shared: Array  # with the others of its
    group: Integers

    @classmethod
    def of(cls, cell: Cell, link_values: Array, simulated: Simulated, expected: Array) -> Examples:
        share = (simulated.probability / np.float32(ceiling_of(cell))).clip(0, 1)
        angles, apart = np.arcsin(np.sqrt(share)).astype(np.float16), simulated.contrast_variance
        own = (simulated.noise**2).sum(1, dtype=float) + 1e-9
        relative = np.maximum(own, np.median(own)) / own.mean()
        shared = max(np.mean(simulated.total_noise**2) - apart, 0)
        variances = relative * apart, relative * shared
        return cls(link_values, angles, simulated.total, expected, *variances, groups(len(own)))

    def __getitem__(self, points: Integers | Mask | slice) -> Examples:
        return Examples(*(field[points] for field in vars(self).values()))


def ceiling_of(cell: Cell) -> float:
    """Far above any density, so that its angle is as good as its square root."""
    return 1e4 * float(cell.guess.max()) if cell.is_density else 1.0


def typical(heights: Sequence[Array]) -> float:
    """Of heights [batch][point], that where the posterior lies. The last may be of far tails."""
    return max(float(np.median(batch)) for batch in heights[-2:])


def weighed(
    cell: Cell, batches: Sequence[Examples], log_prior: Callable[[Array], Array], power: float
) -> tuple[Examples, Errors]:
    """The examples that are worth learning from, and the errors to allow at them."""

    def log_posterior(some: Examples) -> Array:
        return power * some.total + log_prior(inputs_of(cell, some.link_values)[0])

    every = Examples(
        *(np.concatenate([vars(x)[f.name] for x in batches]) for f in fields(Examples))
    )
    group = np.concatenate([len(batches) * batch.group + i for i, batch in enumerate(batches)])
    # An error matters in proportion to the power, and less at points far below the best.
    # A false peak matters however low it really is, or it would come back.
    height = log_posterior(every) + (power * (every.expected - every.total) - DEPTH / 3).clip(0)
    drop = (typical([*map(log_posterior, batches)]) - height - 2).clip(0)
    own, kept = every.variance + (0.1**2 + (0.02 * drop**2) ** 2) / power**2, drop < 60
    return every[kept], Errors.of(own[kept], every.shared[kept], group[kept])
