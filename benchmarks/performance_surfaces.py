"""A surface of proportion correct, against dense NumPy at equal Monte Carlo error.

    python benchmarks/performance_surfaces.py

The surface is 11 x 11 in distractor and noise correlation, for four items. Our error is the scatter
of independent replicates. NumPy is timed at a few of the points, on one thread, and its CPU time is
scaled to the number of trials that gives the same mean squared error over the whole surface.
"""

import time
from itertools import combinations

import numpy as np
from scipy.special import logsumexp
from threadpoolctl import threadpool_limits

from observerzoo import performance

SIZE, SIGMA_S, SIGMA_X = 4, 15.0, 4.0
GRID = {"rho": np.linspace(0, 1, 11), "noise_correlation": np.linspace(0, 0.99, 11)}
TRIALS = 50_000


def solved(x, root):
    """A dense solve for each sample, which is what a covariance that varies by trial needs."""
    return np.linalg.solve(root, x[..., None])[..., 0]


def inverted(x, root):
    """One inverse for all samples, which equal precision allows."""
    return x @ np.linalg.inv(root).T


def dense_correct(whiten, targets, rho, noise_correlation, rng):
    def covariance(sd, correlation):
        return sd**2 * ((1 - correlation) * np.eye(SIZE) + correlation)

    def log_density(places):
        kept = ~np.isin(np.arange(SIZE), places)
        root = np.linalg.cholesky(prior * np.outer(kept, kept) + noise)
        return -(whiten(x, root) ** 2).sum(-1) / 2 - np.log(root.diagonal()).sum()

    prior, noise = covariance(SIGMA_S, rho), covariance(SIGMA_X, noise_correlation)
    stimuli, present = rng.multivariate_normal(np.zeros(SIZE), prior, TRIALS), np.arange(TRIALS) % 2
    stimuli[present == 1, :targets] = 0
    x = stimuli + rng.multivariate_normal(np.zeros(SIZE), noise, TRIALS)
    densities = [log_density(places) for places in combinations(range(SIZE), targets)]
    ratio = logsumexp(densities, axis=0) - np.log(len(densities)) - log_density(())
    return np.mean((ratio > 0) == present)


@threadpool_limits.wrap(1)
def run() -> list[dict]:
    rows, rng = [], np.random.default_rng(0)
    for targets in (1, 3):
        settings = {"n_targets": targets, "sigma_s": SIGMA_S, "sigma_x": SIGMA_X, **GRID}
        start = time.process_time()
        table = performance("correlated_EP", **settings).table
        ours, variance = time.process_time() - start, (table["proportion_correct_se"] ** 2).mean()
        rates = table[["hits", "false_alarms"]].to_numpy()
        needed = float((rates * (1 - rates)).mean() / variance)
        for whiten, peer in ((solved, "a solve for each sample"), (inverted, "one inverse")):
            some, start = table.iloc[::15], time.process_time()
            for point in some.itertuples():
                correct = dense_correct(whiten, targets, point.rho, point.noise_correlation, rng)
                assert abs(correct - point.proportion_correct) < 0.01
            theirs = (time.process_time() - start) / (len(some) * TRIALS) * needed * len(table)
            rows.append(
                {
                    "job": f"performance surface, {targets} of {SIZE} items",
                    "ours_seconds": ours,
                    "peer": f"dense NumPy, {peer}",
                    "peer_seconds": theirs,
                    "ratio": theirs / ours,
                    "note": f"CPU time; error {variance**0.5:.5f}, for which NumPy needs "
                    f"{needed:,.0f} trials a point (scaled from {len(some)} x {TRIALS:,})",
                }
            )
    return rows


if __name__ == "__main__":
    print(*run(), sep="\n")
