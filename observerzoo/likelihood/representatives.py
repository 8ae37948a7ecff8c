"""A few weighted trials whose log-likelihoods sum to those of all, which is empirical cubature."""

import numpy as np
from scipy.linalg import qr, solve

from observerzoo.arrays import Array, Integers, Singles

_PER_COMPONENT = 12


def representatives(
    logs: Singles, components: Array, share: Array, tolerance: float, rng: np.random.Generator
) -> tuple[Integers, Array, Array]:
    """Trials, their counts, and a tilt, for log-likelihoods [point, trial].

    Σ logs ≈ logs[:, trials] @ counts + components @ tilt[:-1] + tilt[-1], within `tolerance` as a
    root mean square over the points' `share`. Trials are drawn by how far they are from linear in
    the components. Their counts stay near an unbiased sample's, which hold beyond the points.
    """
    (points, trials), root = logs.shape, np.sqrt(share)[:, None]
    size, linear = _PER_COMPONENT * components.shape[1], np.c_[components, np.ones(points)] * root
    if 2 * size < min(trials, points):
        span = qr(linear, mode="economic", check_finite=False)[0].astype(np.float32)
        bent = logs * root.astype(np.float32)
        bent -= span @ (span.T @ bent)
        total, sizes = bent.sum(1, dtype=float), np.linalg.norm(bent, axis=0) + 1e-12
        priority = sizes / rng.random(trials)
    while 2 * size < min(trials, points):
        # Priority sampling (Duffield, Lund and Thorup 2007).
        order = np.argsort(-priority)
        chosen = np.sort(order[:size])
        counts = np.maximum(priority[order[size]] / sizes[chosen], 1)
        columns = bent[:, chosen] * counts
        gram = columns.T @ columns
        gram += (tolerance**2 / size + 1e-12 * gram.trace()) * np.eye(size)
        change = solve(gram, columns.T @ (total - columns.sum(1)), assume_a="pos")
        if np.linalg.norm(columns @ (1 + change) - total) < tolerance:
            counts *= 1 + change
            rest = logs.sum(1, dtype=float) - logs[:, chosen] @ counts
            return chosen, counts, np.linalg.lstsq(linear, rest * root[:, 0])[0]
        size *= 2
    return np.arange(trials), np.ones(trials), np.zeros(linear.shape[1])
