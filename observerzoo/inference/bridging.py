"""The optimal bridge between two densities, given draws from both."""

import numpy as np
from arviz_stats.base import array_stats
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit

type Array = NDArray[np.float64]


def log_ratio_of_constants(inside: Array, outside: Array) -> tuple[float, float]:
    """log(∫p / ∫q) and its error, from log(p / q) at draws of p (`inside`) and of q (`outside`).

    Both are shaped [chain, draw]. Meng and Wong (1996); the error is that of Frühwirth-Schnatter
    (2004).
    """
    outside = np.nan_to_num(outside, nan=-np.inf)
    log_odds = np.log(inside.size / outside.size)
    root = brentq(
        lambda z: expit(outside - z).sum() - expit(z - inside).sum(),
        inside.min() - 1e4,
        max(inside.max(), outside.max()) + 50,
    )
    variance = sum(
        terms.var() / terms.mean() ** 2 / array_stats.ess(terms / terms.max(), method="mean")
        for terms in (expit(outside - root), expit(root - inside))
    )
    return float(root + log_odds), float(np.sqrt(variance))
