"""Log-likelihoods by direct simulation, with no table, and their Monte Carlo errors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.likelihood.cache import cached
from observerzoo.likelihood.cells import Cell

type Array = NDArray[np.float64]

_REPLICATES = 16


def observed(cell: Cell, p_present: Array) -> Array:
    """The probability of each response that was given."""
    return np.where(cell.present == 1, p_present, 1 - p_present)


def simulate(cell: Cell, values: Mapping[str, Any], draws: Any, stream: Any) -> Array:
    """P(say present) as [point, trial], through the cache."""

    def compute() -> dict[str, Any]:
        p = cell.likelihood.probabilities(values, draws, (cell.name, stream))
        return {"odds": np.log(p / (1 - p)).astype(np.float32)}

    key = (cell.likelihood.key, dict(values), draws, cell.name, stream)
    return 1 / (1 + np.exp(-cached(key, compute)["odds"].astype(float)))


def effort(cell: Cell, values: Mapping[str, Any], seed: Any) -> Array:
    """A multiplier of each trial's draws, for use near these values.

    A response of probability p adds (1 − p) / (p · draws) to the log-likelihood's variance, so
    draws are best spent in proportion to √((1 − p) / p), and a little more steeply because Sobol
    points do not help with rare events.
    """
    p = observed(cell, cell.likelihood.probabilities(values, 512, ("effort", cell.name, seed)))
    return 2 ** np.round(0.6 * np.log2(np.mean((1 - p) / p, axis=0))).clip(-1, 6)


def unbiased_log(p: Array) -> Array:
    """log of the mean over replicates (the first axis), less the bias that their noise gives it."""
    mean = p.mean(0)
    return np.log(mean) + p.var(0, ddof=1) / len(p) / (2 * mean**2)


def compare(cells: Sequence[Cell], link_values: Array, stream: Any, draws: int = 8192) -> Array:
    """A subject's log-likelihood at nearby points, whose shared draws steady the differences."""
    total = np.zeros(len(link_values))
    for cell in cells:
        values = cell.values(link_values)
        p = simulate(cell, values, draws * effort(cell, values, stream), stream)
        total += np.log(observed(cell, p)).sum(1)
    return total


def log_likelihood(
    cells: Sequence[Cell], link_values: Array, error: float, stream: Any
) -> tuple[float, float]:
    """A subject's log-likelihood at one point, and its standard error, which is below `error`."""
    values = [cell.values(link_values) for cell in cells]
    efforts = [effort(cell, own, stream) for cell, own in zip(cells, values, strict=True)]
    # A first guess at the draws needed; the replicates' scatter says whether it was enough.
    draws = 256 * int(np.ceil(sum(map(len, efforts)) / (4 * error**2 * _REPLICATES * 256)))
    replicates: list[Array] = []
    while True:
        for _ in range(_REPLICATES):
            parts = [
                observed(cell, cell.likelihood.probabilities(own, draws * share, key)[0])
                for cell, own, share in zip(cells, values, efforts, strict=True)
                for key in [(cell.name, stream, len(replicates))]
            ]
            replicates.append(np.concatenate(parts))
        p = np.array(replicates)
        standard_error = (p / p.mean(0)).sum(1).std(ddof=1) / np.sqrt(len(p))
        if standard_error <= error:
            return float(unbiased_log(p).sum()), float(standard_error)
