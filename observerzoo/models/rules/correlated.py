"""Detecting n targets among N items, when the errors of the measurements are correlated too.

Bhardwaj (2013), chapters 6 and 7.
"""

from dataclasses import replace
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from observerzoo.errors import InputError
from observerzoo.models.observer import Observer
from observerzoo.models.rule import rule
from observerzoo.models.rules.low_rank import Noise

MAX_TERMS = 256
"""Items times sets of places. Each is a few lines of compiled code."""


def log_density(
    x: Any, precision: Any, sigma_s: Any, rho: Any, mean: Any, noise_correlation: Any, places: Any
) -> Any:
    """log p(x | the targets are at `places`), less a constant.

    With m = 1 at distractors and 0 at targets, x is normal around μm with covariance C + v vᵀ,
    where C = Σ_x + σ_s²(1 − ρ) diag(m) and v = σ_s √ρ m. For y = x − μm,

        g = 1 + vᵀC⁻¹v      k = vᵀC⁻¹y / g
        −2 log p = (y − kv)ᵀ C⁻¹ (y − kv) + k² + log g + log det C
    """
    distractor = np.array([float(item not in places) for item in range(len(x))])
    noise = Noise(precision, noise_correlation, sigma_s**2 * (1 - rho) * distractor, sigma_s)
    v, y = (
        noise.residual(sigma_s * np.sqrt(rho) * distractor),
        noise.residual(x - mean * distractor),
    )
    gain = 1 + noise.product(v, v)
    level = noise.product(v, y) / gain
    rest = y[0] - level * v[0], y[1] - level * v[1]
    return (noise.product(rest, rest) + level**2 + (np.log(gain) + noise.log_determinant())) * -0.5


@rule
def correlated_noise(
    x: Any,
    precision: Any,
    assumed_sigma_s: Any,
    assumed_correlation: Any,
    noise_correlation: Any,
    distractor_mean: Any,
    n_targets: int,
) -> Any:
    """The log of the mean likelihood ratio over all sets of places for the targets."""
    if (count := comb(len(x), n_targets)) * len(x) > MAX_TERMS:
        raise InputError(
            f"{n_targets} of {len(x)} items can be targets in {count:,} ways, and ways times items "
            f"is limited to {MAX_TERMS}. Use smaller displays: up to 16 items with one target, 8 "
            "with two, or 7 with three."
        )
    display = x, precision, assumed_sigma_s, assumed_correlation, distractor_mean, noise_correlation
    absent = log_density(*display, ())
    sets = combinations(range(len(x)), n_targets)
    local = np.stack([log_density(*display, places) for places in sets]) - absent
    return np.log(np.exp(np.clip(local, -80, 80)).mean())


several_targets = replace(correlated_noise, name="several_targets", design={"n_targets": 2})

OBSERVERS = [
    Observer(f"{stem}_{family}", chosen, precision, {"noise_correlation": setting})
    for stem, chosen, setting in (
        ("correlated", correlated_noise, "shared"),
        ("targets", several_targets, 0.0),
    )
    for family, precision in (("EP", "equal"), ("VP", "gamma"))
]
