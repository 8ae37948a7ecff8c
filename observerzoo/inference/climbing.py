"""Find the peaks of one subject's likelihood or posterior, including those too narrow to sample."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from observerzoo.inference.annealing import Population
from observerzoo.inference.mixture import Mixture
from observerzoo.likelihood.draws import generator
from observerzoo.likelihood.placement import SURVEY
from observerzoo.likelihood.table import Table
from observerzoo.models.hierarchy import single_subject_prior

type Array = NDArray[np.float64]

_STARTS = 8
_PROFILES, _SCAN = 256, 64
# How many nats below the best a peak may lie and still get a patch, and how many may.
_MARGIN, _MOST_CONTENDERS = 15.0, 5
_MOST_PASSES = 10
_TRIFLE = 0.3


def find_peaks(
    population: Population, prior: Mixture | None = None, known: Any = ()
) -> tuple[Table, Array]:
    """The highest distinct optima [peak, value], best first, on a table surveyed around them.

    `known` are good points that the coarse table may misjudge.
    """
    table, rng, link_values = population.table, population.rng, population.link_values
    best = np.argsort(population.log_likelihood)[-2:]
    starts = [
        link_values[best],
        link_values[rng.choice(len(link_values), _STARTS - 2)],
        _profile(population),
    ]
    for point in known:
        if prior:
            # Near a bound of 0 the likelihood is flat on the link scale, and the prior is not.
            reach = 3.5 * np.sqrt(prior.covariances[0].diagonal())
            point = point.clip(prior.means[0] - reach, prior.means[0] + reach)
        table = table.cover(point[None], SURVEY, 0).mend(point[None], SURVEY)
        starts.append(point[None])
    return _polish(table, climb(table, np.concatenate(starts), prior), prior)


def _profile(population: Population) -> Array:
    """Starts from a profile: given the shared values, each cell's own can be scanned alone."""
    table, rng = population.table, population.rng
    layout, involved = table.cells[0].layout, table.surface.mapping[:, :, :-1].any(1)
    private = involved & (involved.sum(0) == 1) if len(involved) > 1 else ~involved
    count = _PROFILES if private.any() else _PROFILES * 16
    wide = layout.to_bounds(population.prior.sample(count * _SCAN // 16, rng))
    points = wide[:count].copy()
    points[: _PROFILES // 2] = population.link_values[
        rng.choice(len(population.latent), _PROFILES // 2)
    ]
    for index in np.flatnonzero(private.any(1)).tolist():
        trial = np.where(
            private[index], wide[rng.choice(len(wide), (count, _SCAN))], points[:, None]
        )
        trial[:, 0] = points
        values = table.of_cell(index).log_likelihood(trial.reshape(-1, points.shape[1]))[0]
        points = trial[np.arange(count), values.reshape(count, _SCAN).argmax(1)]
    # The best of each half, as those from the prior start lower but may end higher.
    halves = np.split(points, [_PROFILES // 2])
    return np.concatenate([x[np.argsort(table.log_likelihood(x)[0])[-_STARTS:]] for x in halves])


def _polish(table: Table, optima: Array, prior: Mixture | None) -> tuple[Table, Array]:
    """Patch and mend the table around every contender, and climb, until it holds still."""
    first, objective = table.cells[0], _Objective(prior)
    broad = Mixture.normal(*single_subject_prior(first.layout))
    rng = generator("polish", first.subject, table.seed, SURVEY)
    margin, trifle = _MARGIN * table.crowding, _TRIFLE * table.crowding
    for _ in range(_MOST_PASSES):
        # A peak that loses now is kept for later, since those above it may prove false.
        optima = objective.distinct(table, optima)
        values = objective(table, optima)[0]
        count, before = min(_MOST_CONTENDERS, int((values > values[0] - margin).sum())), table
        contenders = around(table, optima[:count], broad)
        for peak, covariance in zip(contenders.means, contenders.covariances, strict=True):
            cloud = scatter(table, peak, covariance * table.crowding / 6, rng)
            if table.uncovered(peak[None], SURVEY).any():
                table = table.cover(cloud, SURVEY, 0)
            else:
                table = table.mend(cloud, SURVEY, probes=1)
        higher = climb(table, optima[:count], prior)
        # Leaving the patches for a trifle would be to chase their noise along a flat ridge.
        gain = objective(table, higher)[0] - objective(table, optima[:count])[0]
        moves = ~table.uncovered(higher, SURVEY).any(0) | (gain > trifle)
        optima[:count][moves] = higher[moves]
        if table is before and (gain < trifle).all():
            break
    return table, objective.distinct(table, optima)[:count]


def climb(table: Table, starts: Array, prior: Mixture | None = None) -> Array:
    """The local optimum above each start, within the bounds."""
    objective, covariance = _Objective(prior), single_subject_prior(table.cells[0].layout)[1]
    scale = np.sqrt(covariance.diagonal() / (1 + table.trials / 100))

    def loss(scaled: Array) -> tuple[float, Array]:
        values, gradients = objective(table, scaled[None] * scale)
        return -values[0], -gradients[0] * scale

    bounds = table.surface.bounds[:, :2] / scale[:, None]
    options = {"ftol": 1e-7, "gtol": 1e-3, "maxfun": 300}
    ends = [minimize(loss, x, jac=True, bounds=bounds, options=options).x for x in starts / scale]
    return np.array(ends) * scale


def around(table: Table, peaks: Array, prior: Mixture) -> Mixture:
    """Equally weighted normals with each peak's curvature, and no wider than the prior."""
    root = np.linalg.cholesky(prior.covariances[0])
    step = 0.3 / np.sqrt(1 + table.trials / 100) / 4
    covariances = []
    for peak in peaks:
        below, above = (table.log_likelihood(peak + side * step * root.T)[1] for side in (-1, 1))
        curvature = (below - above) @ root / (2 * step)
        values, directions = np.linalg.eigh((curvature + curvature.T) / 2)
        axes = root @ directions
        covariances.append(axes / (1 + np.abs(values)) @ axes.T)
    return Mixture(np.full(len(peaks), 1 / len(peaks)), peaks, np.array(covariances))


def scatter(table: Table, peak: Array, covariance: Array, rng: np.random.Generator) -> Array:
    """The peak, and then points around it that stay within the bounds."""
    points = Mixture.normal(peak, covariance).sample(64, rng)
    return np.vstack([peak, points.clip(*table.surface.bounds[:, :2].T)])


class _Objective:
    """The log-likelihood, plus a normal prior's log density if there is one."""

    def __init__(self, prior: Mixture | None) -> None:
        self._prior = prior and (prior.means[0], np.linalg.inv(prior.covariances[0]))

    def __call__(self, table: Table, points: Array) -> tuple[Array, Array]:
        values, gradients = table.log_likelihood(points)
        if not self._prior:
            return values, gradients
        mean, precision = self._prior
        pull = (points - mean) @ precision
        return values - ((points - mean) * pull).sum(1) / 2, gradients - pull

    def distinct(self, table: Table, optima: Array) -> Array:
        """Best first, without those that no valley parts from a better one."""
        values = self(table, optima)[0]
        kept: list[int] = []
        for i in np.argsort(-values):
            halfway = self(table, (optima[i] + optima[kept]) / 2)[0]
            if (halfway < values[i] - 0.2 * table.crowding).all():
                kept.append(i)
        return optima[kept]
