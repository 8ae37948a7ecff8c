"""Inner products under a covariance that is diagonal apart from the observer's shared error.

With precisions J and noise correlation ρ_x, measurement errors have covariance
diag((1 − ρ_x) / J) + u uᵀ, where u = √(ρ_x / J). Woodbury's formula for its inverse subtracts
numbers that grow without bound as ρ_x → 1, which float32 cannot bear. Least-squares residuals
give the same values as sums of small terms.
"""

from typing import Any

import numpy as np

type Residual = tuple[Any, Any]

_LEAST = 1e-10
"""The least variance of an item's own, relative to the noise's and to the stimuli's. It makes
ρ_x = 1 a limit: differences under 1e-5 of an SD, some tens of float32 steps, count as none."""


class Noise:
    """The covariance C = diag(`added`) + the errors' own, for arrays shaped [item]."""

    def __init__(self, precision: Any, correlation: Any, added: Any, sigma_s: Any) -> None:
        own = np.maximum(1 - correlation, _LEAST) / precision
        self.variance = own + (added + _LEAST * sigma_s**2)
        self.weight, self.shared = 1 / self.variance, np.sqrt(correlation / precision)
        self.gain = 1 + (self.weight * self.shared**2).sum()

    def log_determinant(self) -> Any:
        return np.log(self.variance).sum() + np.log(self.gain)

    def residual(self, y: Any) -> Residual:
        """What is left of y once the likeliest shared error is taken out, and that error."""
        error = (self.weight * self.shared / self.gain * y).sum()
        return y - self.shared * error, error

    def product(self, first: Residual, second: Residual) -> Any:
        """yᵀ C⁻¹ z, from the residuals of y and z."""
        return (self.weight * first[0] * second[0]).sum() + first[1] * second[1]
