"""One subject's maximum likelihood, where the likelihood is a closed form.

A response that a model cannot give is left to the lapse, and then nothing slopes towards giving it.
So such likelihoods have plateaus and many peaks. Gauss-Newton climbs start from draws of the prior,
then from between such draws and the highest peaks so far (basin hopping), and from wherever the
likelihood rises again as one value leaves a peak.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from observerzoo.arrays import Array, Mask
from observerzoo.compiler.sobol import generator
from observerzoo.inference.subject.mixture import MOST_COMPONENTS, Mixture
from observerzoo.likelihood.cells import Cell
from observerzoo.models.hierarchy import single_subject_prior

type Whole = list[dict[str, float]]
"""For each cell, its free whole number by name, if it has one."""

_CLIMBS = 24
"""In a round."""
_PATIENCE = 8
"""The search ends after a round without gain for each peak that it knows, or after this many."""
_DISTINCT = 0.5
"""Peaks count as two if their heights are this many nats apart."""
_SCAN = np.geomspace(0.01, 2.5, 20)
"""How far one value is moved from a peak, in SDs of the prior."""
_NO_LOSS = 1e-4
_STEP = 1e-6
_DAMPINGS = np.array([0.1, 1, 10, 100])
_CHUNK = 1 << 22


def exact_maximum(cells: Sequence[Cell], seed: int) -> tuple[Array, Mask, Whole, float]:
    """The best link-scale values, which of them lie on a bound, whole numbers, and the maximum."""
    low, high, _ = cells[0].layout.bounds
    scale = np.sqrt(single_subject_prior(cells[0].layout)[1].diagonal())
    best, height = _climb(cells, scale, find_peaks(cells, seed)[0][:1], low, high, _NO_LOSS**2)
    # Towards a bound the likelihood may rise too slowly for a climb to get there.
    on_bound, each = np.zeros(len(low), bool), np.eye(len(low), dtype=bool)
    trying = np.flatnonzero(np.any([cell.weights.any(0) for cell in cells], axis=0))
    while len(trying):
        nearer, pinned = np.where(best < (low + high) / 2, low, high), each[trying] | on_bound
        bounds = np.where(pinned, nearer, low), np.where(pinned, nearer, high)
        points, heights = _climb(cells, scale, best.clip(*bounds), *bounds, _NO_LOSS**2, height[0])
        order = np.argsort(-heights)
        if not len(order := order[heights[order] > height - _NO_LOSS]):
            break
        best, height, on_bound = points[order[:1]], heights[order[:1]], pinned[order[0]]
        trying = trying[order[1:]]
    whole = [{name: float(x[0]) for name, x in _whole(cell, best).items()} for cell in cells]
    return best[0], on_bound, whole, float(height[0])


def find_peaks(cells: Sequence[Cell], seed: int) -> tuple[Array, Array]:
    """Distinct local maxima, highest first: link-scale values [peak, value], and their heights."""
    layout, rng = cells[0].layout, generator("peaks", cells[0].subject, seed)
    (low, high, _), (mean, covariance) = layout.bounds, single_subject_prior(layout)
    scale = np.sqrt(covariance.diagonal())

    def draw(count: int) -> Array:
        deviations = rng.standard_normal((count, len(mean))) @ np.linalg.cholesky(covariance).T
        return layout.to_bounds(mean + rng.uniform(0.5, 2, (count, 1)) * deviations)

    starts = draw(16 * _CLIMBS)
    starts = starts[np.argsort(-_heights(cells, starts))[:_CLIMBS]]
    peaks, heights, scanned = starts[:0], np.zeros(0), np.zeros(0)
    fruitless = 0
    while True:
        before = heights.max(initial=-np.inf)
        points, reached = _climb(cells, scale, starts, low, high, 100 * _NO_LOSS, before)
        peaks, heights = np.vstack([peaks, points]), np.r_[heights, reached]
        order = np.argsort(-heights)
        kept = order[np.unique((heights.max() - heights[order]) // _DISTINCT, True)[1]]
        peaks, heights = peaks[kept], heights[kept]
        fruitless = 0 if heights[0] > before + _DISTINCT else fruitless + 1
        if fruitless >= min(len(peaks), _PATIENCE):
            return peaks, heights
        fresh = (np.abs(heights[:, None] - scanned) > _DISTINCT).all(1).argmax()
        scanned = np.r_[scanned, heights[fresh]]
        rises = _rises(cells, scale, peaks[fresh])[: _CLIMBS // 3]
        # A hop draws some values afresh, or takes all of them a part of the way to a draw.
        count = _CLIMBS - len(rises)
        origins = peaks[(rng.geometric(0.5, count) - 1) % len(peaks)]
        share = rng.uniform(0.1, 0.5, (count, 1))
        share = np.where(rng.random(share.shape) < 0.3, rng.random(origins.shape) < share, share)
        starts = np.vstack([rises, origins + share * (draw(count) - origins)])


def around_peaks(cells: Sequence[Cell], prior: Mixture, power: float, seed: int) -> Mixture:
    """Laplace's approximation at each high peak, to a normal prior × likelihood ** `power`."""
    peaks, heights = (x[:MOST_COMPONENTS] for x in find_peaks(cells, seed))
    (mean,), (covariance,) = prior.means, prior.covariances
    scale = np.sqrt(covariance.diagonal())
    precisions = power * _slopes(cells, peaks, scale)[1] / np.outer(scale, scale)
    covariances = np.linalg.inv(precisions + np.linalg.inv(covariance))
    means = mean + np.matvec(covariances @ precisions, peaks - mean)
    weights = softmax(power * heights) + 1 / len(peaks)
    return Mixture(weights / weights.sum(), means, covariances)


def _rises(cells: Sequence[Cell], scale: Array, peak: Array) -> Array:
    """Where the likelihood has another maximum as one value leaves this peak, highest first."""
    moves = np.diag(scale)[:, None] * np.r_[-_SCAN[::-1], 0, _SCAN][:, None]
    points = (peak + moves).clip(*cells[0].layout.bounds[:2])
    heights = _heights(cells, _rows(points)).reshape(points.shape[:2])
    beside = np.pad(heights, [(0, 0), (1, 1)], "edge")
    lower, higher = np.sort([beside[:, :-2], beside[:, 2:]], axis=0)
    found = (heights >= higher) & (heights > lower + _NO_LOSS) & (points != peak).any(2)
    return points[found][np.argsort(-heights[found])]


def _climb(
    cells: Sequence[Cell],
    scale: Array,
    starts: Array,
    low: Array,
    high: Array,
    tolerance: float,
    to_beat: float = -np.inf,
) -> tuple[Array, Array]:
    """Levenberg-Marquardt from every start at once, within bounds that may differ between them.

    The curvature is the sum of the outer products of the trials' scores (Berndt, Hall, Hall and
    Hausman 1974), so a step changes no likely response's probability by much. Damping is in units
    of `scale`. A climb ends when it gains too little to catch up, or less than `tolerance`.
    """
    points, low, high = (np.array(x) for x in np.broadcast_arrays(starts, low, high))
    heights, damping = _heights(cells, points), np.full(len(points), 30.0)
    going = np.arange(len(points))
    for _ in range(200):
        here, least, most = points[going], low[going], high[going]
        gradient, curvature = _slopes(cells, here, scale)
        free = np.where(gradient > 0, here < most, here > least)
        tried = damping[going, None] * _DAMPINGS
        matrices = (curvature * free[:, None] * free[..., None])[:, None]
        matrices = matrices + tried[..., None, None] * np.eye(len(scale))
        steps = np.linalg.pinv(matrices, hermitian=True) @ (gradient * free)[:, None, :, None]
        ends = (here[:, None] + scale * steps[..., 0]).clip(least[:, None], most[:, None])
        reached = _heights(cells, _rows(ends)).reshape(tried.shape)
        choice = np.arange(len(going)), reached.argmax(1)
        gain = reached[choice] - heights[going]
        rose = gain > 0
        points[going[rose]], heights[going[rose]] = ends[choice][rose], reached[choice][rose]
        damping[going] = np.where(rose, tried[choice], 100 * tried[:, -1])
        behind = max(to_beat, heights.max()) - heights[going]
        # A small gain says little if the damping is what held the step back.
        promising = (20 * gain > behind) & ((gain > tolerance) | (choice[1] == 0))
        if not len(going := going[np.where(rose, promising, damping[going] < 1e8)]):
            break
    return points, heights


def _slopes(cells: Sequence[Cell], points: Array, scale: Array) -> tuple[Array, Array]:
    """The gradient [point, value] and curvature [point, value, value], in units of `scale`."""
    gradient, curvature = np.zeros(points.shape), np.zeros((*points.shape, len(scale)))
    inwards = np.where(points < cells[0].layout.bounds[:2].mean(0), _STEP, -_STEP)
    for cell in cells:
        assert cell.exact
        own, counts = np.flatnonzero(cell.weights.any(0)), cell.exact.counts
        moves = np.vstack([np.zeros(len(scale)), np.diag(scale)[own]])
        size = max(_CHUNK // (len(moves) * len(counts)), 1)
        for some in (slice(start, start + size) for start in range(0, len(points), size)):
            moved = points[some, None] + inwards[some, None] * moves
            whole = {k: x.repeat(len(moves)) for k, x in _whole(cell, points[some]).items()}
            logs = cell.exact.by_outcome(cell.values(_rows(moved)) | whole)
            logs = np.broadcast_to(logs, (len(moved) * len(moves), len(counts)))
            logs = logs.reshape(len(moved), len(moves), -1)
            scores = (logs[:, 1:] - logs[:, :1]) / inwards[some, own, None]
            gradient[some, own] += scores @ counts
            curvature[some, own[:, None], own] += (scores * counts) @ scores.mT
    return gradient, curvature


def _heights(cells: Sequence[Cell], points: Array) -> Array:
    """The log-likelihood at each point, with the whole numbers that are best there."""
    total = np.zeros(len(points))
    for cell in cells:
        assert cell.exact
        log_prior = cell.summed.support[1] if cell.summed else 0
        total += (cell.exact.log_joint(cell.values(points)) - log_prior).max(1)
    return total


def _whole(cell: Cell, points: Array) -> dict[str, Array]:
    """The cell's free whole number, if it has one, that is best at each point."""
    values = cell.values(points)
    best = {name: x for name, x in cell.completed(values, None).items() if name not in values}
    return {name: np.broadcast_to(x, len(points)) for name, x in best.items()}


def _rows(points: Array) -> Array:
    """[a, b, value] as [point, value], even if no value is free."""
    return points.reshape(points.shape[0] * points.shape[1], points.shape[2])
