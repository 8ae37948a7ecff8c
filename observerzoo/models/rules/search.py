"""Decision rules for detecting one target among correlated distractors.

Bhardwaj (2013), chapters 1 to 5; Bhardwaj, van den Berg, Ma and Josić (2016).
"""

from typing import Any

import numpy as np

from observerzoo.models.parameters import Parameter
from observerzoo.models.rule import rule


def local_log_ratios(x: Any, precision: Any, sigma_s: Any, rho: Any, mean: Any) -> Any:
    """log LR_j = log p(x | the target is item j) − log p(x | no target), shaped [item].

    Given the other measurements, a distractor at j is normal around μ + m_j with variance b + α_j:

        b = σ_s²(1 − ρ)      w_i = J_i / (1 + J_i b)      g_j = 1 + J_j (b + α_j)
        α_j = ρσ_s² / (1 + ρσ_s² Σ_{i≠j} w_i)             m_j = α_j Σ_{i≠j} w_i (x_i − μ)
        log LR_j = ½ log g_j − ½ J_j x_j² + ½ J_j (x_j − μ − m_j)² / g_j

    Nothing is inverted, so this holds at ρ = 0, ρ = 1, N = 1 and J → 0.
    """
    own, shared = sigma_s**2 * (1 - rho), sigma_s**2 * rho
    weight = precision / (1 + precision * own)
    variance = shared / (1 + shared * (weight.sum() - weight))
    gain = 1 + precision * (own + variance)
    evidence = weight * (x - mean)
    surprise = x - mean - variance * (evidence.sum() - evidence)
    half = precision / 2
    return np.log(gain) / 2 - half * x**2 + half / gain * surprise**2


@rule
def optimal(
    x: Any, precision: Any, assumed_sigma_s: Any, assumed_correlation: Any, distractor_mean: Any
) -> Any:
    """The log of the mean of the items' likelihood ratios."""
    local = local_log_ratios(x, precision, assumed_sigma_s, assumed_correlation, distractor_mean)
    # Past 80 every criterion is exceeded, and the exponential would overflow.
    return np.log(np.exp(np.clip(local, -80, 80)).mean())


@rule
def largest_ratio(
    x: Any, precision: Any, assumed_sigma_s: Any, assumed_correlation: Any, distractor_mean: Any
) -> Any:
    """The log of the largest of the items' likelihood ratios."""
    return local_log_ratios(
        x, precision, assumed_sigma_s, assumed_correlation, distractor_mean
    ).max()


@rule
def spread_belief(
    x: Any, precision: Any, assumed_sigma_s: Any, rho_values: Any, distractor_mean: Any
) -> Any:
    """The likelihood ratio for a belief spread evenly over the study's correlations."""
    present, absent = [], []
    for rho in rho_values:
        own, shared = assumed_sigma_s**2 * (1 - rho), assumed_sigma_s**2 * rho
        weight, centred = precision / (1 + precision * own), x - distractor_mean
        gain = 1 + shared * weight.sum()
        level = shared / gain * (weight * centred).sum()
        # log p(x | absent, ρ), less terms that do not depend on ρ, as a sum of squares.
        squares = (weight * (centred - level) ** 2).sum() + level * (weight * centred).sum() / gain
        density = -(squares + np.log(gain) + np.log(1 + precision * own).sum()) / 2
        local = local_log_ratios(x, precision, assumed_sigma_s, rho, distractor_mean)
        absent.append(density)
        present.append(density + local)
    total = np.logaddexp.reduce
    return total(np.concatenate(present)) - total(np.stack(absent)) - np.log(len(x))


THRESHOLD = Parameter(
    "threshold",
    description='the observer says "present" if any measurement is this close to the target',
    unit="deg",
    bounds=(0.003, 30),
    typical=0.4,
    role="criterion",
    sigma_power=1,
    mean_sd=1,
)


@rule(parameters=[THRESHOLD])
def threshold(x: Any) -> Any:
    """Whether any measurement lies within a threshold of the target."""
    return -np.abs(x).min()
