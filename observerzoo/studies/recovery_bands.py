"""Simultaneous bands for the ECDF of uniform ranks (Säilynoja, Bürkner and Vehtari 2022).

The band's probability is computed exactly. ArviZ simulates it, which cannot resolve the levels
that a correction for dozens of quantities asks for.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

type Counts = NDArray[np.int64]

RANK_DRAWS = 99
"""Posterior draws that a true value is ranked among, so ranks run from 0 to 99."""

CONFIDENCE = 0.99


def rank_counts(ranks: ArrayLike, draws: int = RANK_DRAWS) -> Counts:
    """How many ranks are at most 0, 1, … `draws`."""
    return np.bincount(np.asarray(ranks), minlength=draws + 1).cumsum()


def probability_inside(low: Counts, high: Counts) -> float:
    """The chance that the `rank_counts` of uniform ranks stay within these limits, ends included.

    The numbers at each rank are independent Poisson counts, given that they sum to all studies.
    """
    studies = int(high[-1])
    counts = np.arange(studies + 1)
    step = np.trim_zeros(stats.poisson.pmf(counts, studies / len(low)), "b")
    mass = (counts == 0).astype(float)
    for least, most in zip(low, high, strict=True):
        mass = np.convolve(mass, step)[: studies + 1] * ((least <= counts) & (counts <= most))
    return float(mass[-1] / stats.poisson.pmf(studies, studies))


def band(studies: int, error: float, draws: int = RANK_DRAWS) -> tuple[Counts, Counts]:
    """The narrowest equal-tailed limits that uniform ranks cross with a chance under `error`."""
    shares = np.arange(1, draws + 2) / (draws + 1)

    def limits(pointwise: float) -> tuple[Counts, Counts]:
        low, high = stats.binom.interval(1 - pointwise, studies, shares)
        return low.astype(np.int64), high.astype(np.int64)

    safe, unsafe = error / len(shares), 1.0
    for _ in range(20):
        middle = np.sqrt(safe * unsafe)
        holds = probability_inside(*limits(middle)) >= 1 - error
        safe, unsafe = (middle, unsafe) if holds else (safe, middle)
    return limits(safe)
