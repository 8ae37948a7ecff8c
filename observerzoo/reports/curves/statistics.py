"""What a point of a curve says of its trials. The data and every simulated data set get the same.

Each statistic is a function of the means of a few terms, so that all points are found at once.
Responses are shaped [draw, trial], and coded as `Trials.responses`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from observerzoo.arrays import Array

type Rows = NDArray[np.intp]
type Values = Callable[[Array], ArrayLike]
"""From the responses on all trials to the numbers [draw, trial] that are summarised."""


def _taken(values: Values | None, responses: Array, rows: Rows) -> Array:
    return np.asarray(responses if values is None else values(responses))[:, rows].astype(float)


def wrapped(angles: ArrayLike, period: float) -> Array:
    """Within half a turn of 0."""
    return (np.asarray(angles) + period / 2) % period - period / 2


def _binomial(share: Array, count: Array) -> tuple[Array, Array]:
    # Wilson's half-width at one SD, which does not vanish at proportions of 0 and 1.
    return share, np.sqrt(count * (share * (1 - share)).clip(0) + 0.25) / (count + 1)


@dataclass(frozen=True, eq=False)
class Proportion:
    """Of the response `counted`, which may differ from trial to trial."""

    counted: ArrayLike = 1

    def terms(self, responses: Array, rows: Rows) -> list[Array]:
        return [responses[:, rows] == np.broadcast_to(self.counted, responses.shape[1])[rows]]

    def estimate(self, means: Array, count: Array) -> tuple[Array, Array]:
        """The value and its standard error, from `means` [term, draw, subject, point]."""
        return _binomial(means[0], count)


@dataclass(frozen=True, eq=False)
class Histogram:
    """The proportion in each bin. The outer bins also take what lies beyond them."""

    edges: Array
    values: Values | None = None

    @property
    def centres(self) -> Array:
        edges = np.asarray(self.edges, float)
        return ((edges[1:] + edges[:-1]) / 2).round(9)

    def terms(self, responses: Array, rows: Rows) -> list[Array]:
        bins = np.digitize(_taken(self.values, responses, rows), self.edges[1:-1])
        return [bins == place for place in range(len(self.edges) - 1)]

    def estimate(self, means: Array, count: Array) -> tuple[Array, Array]:
        return _binomial(np.moveaxis(means[..., 0], 0, -1), count)


@dataclass(frozen=True, eq=False)
class Moments:
    """With a `period`, the values are angles, and their mean and SD are the circular ones."""

    values: Values | None = None
    period: float | None = None

    def terms(self, responses: Array, rows: Rows) -> list[Array]:
        values = _taken(self.values, responses, rows)
        if self.period is None:
            return [values, values**2]
        turned = values * (2 * np.pi / self.period)
        return [np.cos(turned), np.sin(turned)]

    def mean_and_sd(self, means: Array) -> tuple[Array, Array]:
        if self.period is None:
            return means[0], np.sqrt((means[1] - means[0] ** 2).clip(0))
        radian, length = self.period / (2 * np.pi), np.hypot(*means).clip(1e-9, 1)
        return np.arctan2(means[1], means[0]) * radian, np.sqrt(-2 * np.log(length)) * radian


class Mean(Moments):
    def estimate(self, means: Array, count: Array) -> tuple[Array, Array]:
        mean, sd = self.mean_and_sd(means)
        return mean, sd / np.sqrt((count - 1).clip(1))


class Spread(Moments):
    """The standard deviation. Its error is that of a normal sample's."""

    def estimate(self, means: Array, count: Array) -> tuple[Array, Array]:
        freedom = (count - 1).clip(1)
        sd = self.mean_and_sd(means)[1] * np.sqrt(count / freedom)
        return sd, sd / np.sqrt(2 * freedom)


type Statistic = Proportion | Histogram | Mean | Spread
