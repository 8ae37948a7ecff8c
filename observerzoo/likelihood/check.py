"""Measure a subject's surrogate against direct simulation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import median_abs_deviation

from observerzoo.arrays import Array
from observerzoo.likelihood.direct import Simulated

_ONE_IN_TWENTY = 1.645
_MARGIN = 1.25
"""An error this many times the tolerance passes less often than one time in twenty."""


@dataclass(frozen=True, eq=False)
class Check:
    """`residuals` [point] are direct simulation less the surrogate, in nats.

    `noise` [sample, point] has independent parts of one sample of the residuals' Monte Carlo error.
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
    def variance(self) -> tuple[float, float]:
        """The variance of the surrogate's own error across the points, and its standard error."""
        count = len(self.residuals)
        terms = (self.residuals - self.residuals.mean()) ** 2 * count / (count - 1)
        terms -= (self.noise**2).sum(0)
        return float(terms.mean()), float(terms.std() / np.sqrt(count))

    @property
    def error(self) -> float:
        """The SD of the surrogate's own error, in nats."""
        return float(np.sqrt(np.maximum(self.variance[0], 0)))

    @property
    def typical_error(self) -> float:
        """The same, but for a few points that are far off."""
        spread = median_abs_deviation(self.residuals, scale="normal")
        return float(np.sqrt(max(spread**2 - (self.noise**2).sum(0).mean(), 0)))

    @property
    def stated_error(self) -> float:
        """`error`, or more if it was not measured well enough to rule out a much larger one."""
        variance, doubt = self.variance
        upper = (variance + _ONE_IN_TWENTY * doubt) / _MARGIN**2
        return float(np.sqrt(np.max([variance, upper, 0])))

    def passes(self, tolerance: float) -> bool:
        return self.stated_error <= tolerance

    def fails(self, tolerance: float) -> bool:
        """So far beyond the tolerance that more simulation would not change the verdict."""
        variance, doubt = self.variance
        return not variance - doubt <= tolerance**2

    @property
    def correction(self) -> tuple[float, float]:
        """What direct simulation adds to a log evidence from the surrogate, and its error.

        That is log E[exp(error)] over the surrogate's posterior, which is mean + variance / 2.
        """
        variance, doubt = self.variance
        error = np.hypot(self.residuals.std() / np.sqrt(len(self.residuals)), doubt / 2)
        return float(self.residuals.mean() + max(variance, 0) / 2), float(error)
