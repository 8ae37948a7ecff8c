"""Measure a subject's surrogate against direct simulation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import median_abs_deviation

from observerzoo.arrays import Array
from observerzoo.likelihood.direct import GROUP, Simulated, contrasts, groups

_ONE_IN_TWENTY = 1.645
MARGIN = 1.25
"""An error this many times the tolerance passes less often than one time in twenty."""


@dataclass(frozen=True, eq=False)
class Check:
    """`residuals` [point] are direct simulation less the surrogate, in nats.

    `noise` [sample, point] has independent parts of one sample of the residuals' Monte Carlo error.
    The points of each of `direct.groups` share much of that error, and should be independent draws.
    """

    residuals: Array
    noise: Array

    @classmethod
    def of(cls, surrogate: Array, replicates: Sequence[Sequence[Simulated]]) -> Check:
        """From the surrogate's values, and simulations [replicate][cell] at the same points."""
        parts = [part for cells in replicates for part in cells]
        direct = sum((part.total for part in parts), np.zeros(len(surrogate))) / len(replicates)
        noise = np.array([part.total_noise for part in parts]).reshape(-1, len(surrogate))
        return cls(direct - surrogate, noise / len(replicates))

    @property
    def _noise_variance(self) -> Array:
        return sum((contrasts(part) ** 2 for part in self.noise), np.zeros(len(self.residuals)))

    @property
    def variance(self) -> tuple[float, float]:
        """The variance of the surrogate's own error across the points, and its standard error."""
        return _mean(contrasts(self.residuals) ** 2 - self._noise_variance)

    @property
    def error(self) -> float:
        """The SD of the surrogate's own error, in nats."""
        return float(np.sqrt(np.maximum(self.variance[0], 0)))

    @property
    def typical_error(self) -> float:
        """The same, but for a few points that are far off."""
        spread = median_abs_deviation(contrasts(self.residuals), scale="normal")
        return float(np.sqrt(max(spread**2 - self._noise_variance.mean(), 0)))

    @property
    def stated_error(self) -> float:
        """`error`, or more if it was not measured well enough to rule out a much larger one."""
        return _stated(*self.variance)

    def passes(self, tolerance: float) -> bool:
        return self.stated_error <= tolerance

    def fails(self, tolerance: float) -> bool:
        """So far beyond the tolerance that more simulation would not change the verdict."""
        (variance, doubt), noise = self.variance, self._noise_variance.mean()
        pairs = len(self.residuals) * (1 - 1 / GROUP) / 2
        luck = np.sqrt(noise * (noise + 2 * max(variance, 0)) / pairs)
        return not _stated(variance - 2 * luck, np.sqrt(max(doubt**2 - luck**2, 0))) <= tolerance

    @property
    def correction(self) -> tuple[float, float]:
        """What direct simulation adds to a log evidence from the surrogate, and its error.

        That is log E[exp(error)] over the surrogate's posterior, which is mean + variance / 2.
        """
        (mean, error), (variance, doubt) = _mean(self.residuals), self.variance
        return mean + max(variance, 0) / 2, float(np.hypot(error, doubt / 2))


def _stated(variance: float, doubt: float) -> float:
    return float(np.sqrt(np.max([variance, (variance + _ONE_IN_TWENTY * doubt) / MARGIN**2, 0])))


def _mean(values: Array) -> tuple[float, float]:
    """And its standard error, from the spread of the groups."""
    sums = np.bincount(groups(len(values)), values - values.mean())
    return float(values.mean()), float(sums.std(ddof=1) * np.sqrt(len(sums)) / len(values))
