"""Judging whether the mean orientation of a display is positive. Bhardwaj (2013), section 7.4."""

from dataclasses import replace
from typing import Any

import numpy as np

from observerzoo.models.observer import Observer
from observerzoo.models.parameters import NOISE_CORRELATION, Parameter
from observerzoo.models.rule import rule
from observerzoo.models.rules.low_rank import Noise

BIAS = Parameter(
    "bias",
    description='towards "positive": the probit of the probability given to it before looking',
    bounds=(-4, 4),
    typical=0.0,
    role="criterion",
    mean_sd=0.5,
    subject_sd=0.25,
)
# With equal precision and one set size, data cannot tell this from precision, so it starts fixed.
_FIXED_CORRELATION = replace(NOISE_CORRELATION, default=0.0)


@rule(parameters=[BIAS, _FIXED_CORRELATION], task="mean_orientation")
def posterior_mean(x: Any, precision: Any, sigma_s: Any, rho: Any, noise_correlation: Any) -> Any:
    """The posterior mean of the display's mean orientation, in posterior SDs."""
    # With a = σ_s²ρ, b = σ_s²(1 − ρ), C = Σ_x + bI and q = 1ᵀC⁻¹1, the prior variance is
    # c = a + b/N, the posterior mean c 1ᵀC⁻¹x / (1 + aq), and its variance c (1 − bq/N) / (1 + aq).
    own, shared, size = sigma_s**2 * (1 - rho), sigma_s**2 * rho, len(x)
    noise = Noise(precision, noise_correlation, own, sigma_s)
    ones = noise.residual(np.ones(size))
    total = noise.product(ones, ones)
    left = np.maximum(1 - own * total / size, 1e-6)
    scale = np.sqrt((shared + own / size) / ((1 + shared * total) * left))
    return scale * noise.product(ones, noise.residual(x))


OBSERVERS = [
    Observer("mean_EP", posterior_mean, "equal"),
    Observer("mean_VP", posterior_mean, "gamma"),
]
