"""The precision of a measurement on a circle, as several families have it.

Precision is Fisher information, in 1/radian² on the full circle: orientations are doubled.
"""

import numpy as np
from numpy.typing import NDArray

from observerzoo.models.parameters import Parameter

type Array = NDArray[np.float64]
type Random = np.random.Generator

MEAN_PRECISION = Parameter(
    "mean_precision",
    bounds=(0.01, 1000),
    typical=20,
    description="mean precision of a measurement, where there is one item",
    unit="1/rad²",
    mean_sd=1.2,
    subject_sd=0.5,
    shift_sd=0.7,
)
PRECISION_SCALE = Parameter(
    "precision_scale",
    bounds=(0.01, 1000),
    typical=10,
    description="variance of precision over its mean",
    unit="1/rad²",
    mean_sd=1.5,
    subject_sd=0.7,
    shift_sd=0.7,
)
SET_SIZE_POWER = Parameter(
    "set_size_power",
    bounds=(-4, 1.5),
    typical=-1,
    description="mean precision is multiplied by set size to this power",
    mean_sd=0.7,
    subject_sd=0.3,
)
CAPACITY = Parameter(
    "capacity",
    bounds=(1, 30),
    typical=3,
    description="items or slots in memory; between whole numbers, a mixture of both",
    mean_sd=0.6,
    subject_sd=0.3,
)


def variable(random: Random, mean: float, scale: float, size: int | tuple[int, ...]) -> Array:
    """Precisions from the gamma distribution with this mean and scale."""
    return random.gamma(mean / scale, scale, size)
