"""Average the noise out of a patch's nodes, and simulate until what is left is small enough.

A log-likelihood is smooth and its Monte Carlo noise is not. So each node gets draws of its own, and
a Gaussian process over the simulated axes pools them. Its length scale and amplitude are those of
the highest marginal likelihood, so that it leaves a rough likelihood as it is.
"""

from collections.abc import Callable
from itertools import count

import numpy as np
from numpy.typing import NDArray

from observerzoo.likelihood.axes import Grid

type Array = NDArray[np.float64]

_LENGTHS = 2 ** np.arange(-0.5, 4, 0.5)
"""In nodes."""
_AMPLITUDES = np.exp(np.arange(-2, 22, 0.5))
"""Variances, in units of the least noise."""
_MOST_NODES = 600
_OUTLIER = 8
_MOST_MULTIPLES, _MOST_GROWTH = 32, 8


def smoothed(
    simulate: Callable[[int, int], Array], grid: Grid, tolerance: float, offset: float = 1.0
) -> Array:
    """Log-odds and a log-likelihood, whose noise at the grid's points has about that variance.

    `simulate(multiple, round)` estimates the two, as [2, the axes], with that multiple of the
    least draws and with new random numbers in each round. Past a limit on the draws, the rest is
    left to the table's check. Noise that all the points share counts only by the factor `offset`.
    """
    shape = (2, grid.shares.size, -1)
    first, second = (simulate(1, turn).reshape(shape) for turn in (0, 1))
    columns, weights = grid.columns(), grid.weights()
    # Where the lapse is 0, a response that no draw gave makes a whole column wild.
    scatter = np.abs(first - second)[1][:, columns].mean(0)
    columns = columns[scatter <= 2 * scatter.min()]
    usual, noise = _noise((first - second)[..., columns], grid.shares.ravel())
    near = np.argsort(-weights.sum(0), kind="stable")[:_MOST_NODES]
    places = np.column_stack(np.unravel_index(near, grid.shares.shape or (1,)))
    total, multiple = first + second, 2
    for rounds in count(2):
        values = total / multiple
        # The log of an unbiased estimate is too low by half its variance.
        values[1] += rounds / multiple * usual[1, :, None] / 2
        smoother = _smoother(places, values[1][near][:, columns], noise[1, near] / multiple)
        reach = weights.copy()
        reach[:, near] = weights[:, near] @ smoother
        felt = reach.var(0) + offset * reach.mean(0) ** 2
        excess = felt @ usual[1] / multiple / tolerance
        if excess <= 1.2 or multiple == _MOST_MULTIPLES:
            break
        more = int(np.ceil(multiple * min(excess - 1, _MOST_GROWTH)))
        more = min(more, _MOST_MULTIPLES - multiple)
        total, multiple = total + more * simulate(more, rounds).reshape(shape), multiple + more
    odds = _smoother(places, values[0][near][:, columns], noise[0, near] / multiple)
    values[:, near] = np.array([odds, smoother]) @ values[:, near]
    return values.reshape(2, *grid.shape)


def _noise(differences: Array, shares: Array) -> tuple[Array, Array]:
    """One round's usual variance [2, node], from two rounds' differences [2, node, column].

    Nodes with equal shares are pooled, and a share with few nodes leans on the others. Far from
    the posterior a node can be a thousand times noisier, so the second array has those apart.
    """
    scaled = (differences**2).mean(-1) / 2 * shares + 1e-12
    limit = _OUTLIER * np.median(scaled, axis=1, keepdims=True)
    alike, tame = shares[:, None] == np.unique(shares), scaled.clip(max=limit)
    pooled = (tame @ alike + 16 * tame.mean(1, keepdims=True)) / (alike.sum(0) + 16)
    usual = pooled @ alike.T / shares
    return usual, np.where(scaled > limit, scaled / shares, usual)


def _smoother(places: NDArray[np.intp], values: Array, noise: Array) -> Array:
    """The matrix that gives the posterior mean at `places`, fitted to values [place, column]."""
    level = 1 / noise / (1 / noise).sum()
    root, distances = np.sqrt(noise), ((places[:, None] - places) ** 2).sum(-1)
    white = (values - level @ values) / root[:, None]
    amplitudes, least = _AMPLITUDES[:, None] * noise.min(), np.inf
    for length in _LENGTHS[::-1]:
        spectrum, basis = np.linalg.eigh(np.exp(-distances / length**2 / 2) / np.outer(root, root))
        gains = 1 + amplitudes * spectrum.clip(0)
        losses = (np.log(gains) + ((basis.T @ white) ** 2).mean(1) / gains).sum(1)
        if losses.min() > least + 10:
            break
        if losses.min() < least:
            least, best = losses.min(), (basis, 1 - 1 / gains[losses.argmin()])
    basis, kept = best
    matrix = root[:, None] * (basis * kept) @ basis.T / root
    return matrix + np.outer(1 - matrix.sum(1), level)
