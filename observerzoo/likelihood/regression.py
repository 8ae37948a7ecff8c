"""Smooth functions from noisy values at scattered points.

Each is linear in the points' features, plus multiquadrics √(1 + distance²) from chosen centres.
Evidence chooses each function's ridge penalty. The distance is learnt: it shrinks along the
directions in which the functions bend least (after Radhakrishnan et al. 2024).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, qr, solve_triangular
from scipy.spatial.distance import cdist

from observerzoo.arrays import Array, Integers, Singles
from observerzoo.compiler.compiled import allocating

_PENALTIES = 10.0 ** np.arange(-11, 2.1, 0.5)
_SPREADS = 1 / 3, 1 / 3, 1, 3, 9
"""The points' root mean square distance from their mean, in the unit of the multiquadrics.

Each pass tries the next, which can follow finer detail, until that is no better.
"""


@dataclass(frozen=True, eq=False)
class Ridge:
    """Weighted least squares of any targets on `radial` columns, penalised, and `linear` ones.

    `weights` are reciprocals of the targets' errors, up to a factor.
    """

    weights: Array  # [point]
    orthonormal: Array  # [point, linear]
    triangle: Array  # [linear, linear]
    overlap: Array  # [linear, radial]
    radial: Array  # [point, radial]: what the linear columns leave of them
    spectrum: Array  # [radial]
    directions: Array  # [radial, radial]

    @classmethod
    def on(cls, radial: Array, linear: Array, weights: Array) -> Ridge:
        linear, radial = linear * weights[:, None], radial * weights[:, None]
        # A slight penalty, as rows below the data, keeps linear columns apart that barely differ.
        slight = 1e-3 * np.diag(np.sqrt((linear**2).mean(0)) + 1e-12)
        orthonormal, triangle = qr(np.vstack([linear, slight]), mode="economic", check_finite=False)
        radial = np.pad(radial, [(0, len(slight)), (0, 0)])
        overlap = orthonormal.T @ radial
        radial = radial - orthonormal @ overlap
        spectrum, directions = eigh(radial.T @ radial, driver="evd", check_finite=False)
        return cls(weights, orthonormal, triangle, overlap, radial, spectrum.clip(0), directions)

    def fit(self, targets: Array) -> tuple[Array, Array]:
        """Coefficients [radial and then linear, target], and each target's −2 log evidence."""
        targets = np.pad(targets * self.weights[:, None], [(0, len(self.triangle)), (0, 0)])
        along = self.orthonormal.T @ targets
        targets = targets - self.orthonormal @ along
        projected = self.directions.T @ (self.radial.T @ targets)
        penalties = _PENALTIES[:, None] * (self.spectrum[-1:].sum() + 1e-300)
        squares = (targets**2).sum(0) + 1e-300
        left = squares - (1 / (self.spectrum + penalties)) @ projected**2
        losses = (len(self.weights) - len(along)) * np.log(left.clip(1e-12 * squares))
        losses += np.log1p(self.spectrum / penalties).sum(1, keepdims=True)
        radial = self.directions @ (projected / (self.spectrum + penalties[losses.argmin(0)]).T)
        linear = solve_triangular(self.triangle, along - self.overlap @ radial, check_finite=False)
        return np.vstack([radial, linear]), losses.min(0)


@dataclass(frozen=True, eq=False)
class Basis:
    """The columns of a regression: radial functions, then the features less `centre`, then 1."""

    centre: Array  # [feature]
    metric: Array  # [place, feature]: distances are between places, metric @ (features − centre)
    centres: Array  # [radial, place]
    columns: Array  # [point, column]
    ridge: Ridge

    @classmethod
    def learn(cls, features: Array, targets: Array, weights: Array, count: int) -> Basis:
        """Of a few with `count` centres, the basis that best explains targets [point, target]."""
        share = weights**2 / (weights**2).sum()
        centre = share @ features
        linear = np.column_stack([features - centre, np.ones(len(features))])
        metric, tried = _whitening(linear[:, :-1], share), list[tuple[float, Basis]]()
        for spread in _SPREADS:
            size = np.sqrt(share @ ((linear[:, :-1] @ metric.T) ** 2).sum(1) + 1e-300)
            metric = metric * spread / size
            places = linear[:, :-1] @ metric.T
            centres = places[_spread_out(places, share, min(count, len(places) // 2))]
            radial = np.sqrt(1 + cdist(places, centres, "sqeuclidean"))
            ridge = Ridge.on(radial, linear, weights)
            coefficients, losses = ridge.fit(targets)
            basis = cls(centre, metric, centres, np.hstack([radial, linear]), ridge)
            tried.append((float(losses @ targets.std(0)), basis))
            if spread > _SPREADS[0] and tried[-1][0] > min(loss for loss, _ in tried):
                break
            if spread == _SPREADS[0]:
                bending = _bending(places, centres, radial, coefficients[: len(centres)], share)
                metric = bending @ metric
        return min(tried, key=lambda pair: pair[0])[1]


def _whitening(centred: Array, share: Array) -> Array:
    """Only partly, as features of one input may be all but the same."""
    spread = np.sqrt(share @ centred**2) + 1e-9
    variances, directions = np.linalg.eigh((centred / spread).T * share @ (centred / spread))
    return (directions / (variances.clip(0) + 0.02) ** 0.375).T / spread


def _bending(
    places: Array, centres: Array, radial: Array, coefficients: Array, share: Array
) -> Array:
    """A map of places that keeps the directions along which the functions' slopes vary."""
    some = slice(None, None, 1 + len(places) // 128)
    places, inverse, share = places[some], 1 / radial[some], share[some] / share[some].sum()
    pulls = np.tensordot(inverse, centres[:, :, None] * coefficients[:, None], 1)
    slopes = places[:, :, None] * (inverse @ coefficients)[:, None] - pulls
    slopes = (slopes - np.tensordot(share, slopes, 1)) * np.sqrt(share)[:, None, None]
    variances, directions = np.linalg.eigh(np.tensordot(slopes, slopes, ([0, 2], [0, 2])))
    return (directions * (variances.clip(0) / (variances.max(initial=0) + 1e-300) + 1e-4) ** 0.25).T


@allocating
def _spread_out(places: Array, weights: Array, count: int) -> Integers:
    """That many of the points: each in turn the farthest, by weight, from those before it."""
    chosen, nearest = np.empty(count, np.int64), np.full(len(places), 1e30)
    for i in range(count):
        chosen[i] = np.argmax(nearest * weights)
        for point in range(len(places)):
            distance = 0.0
            for j in range(places.shape[1]):
                distance += (places[point, j] - places[chosen[i], j]) ** 2
            nearest[point] = min(nearest[point], distance)
    return chosen


def leading_directions(rows: Singles, count: int, rng: np.random.Generator) -> Singles:
    """Right singular vectors [column, count], by a randomised range finder (Halko et al. 2011)."""
    probe = rng.standard_normal((len(rows), count + 6), np.float32)
    basis = qr(rows.T @ probe, mode="economic", check_finite=False)[0]
    basis = qr(rows.T @ (rows @ basis), mode="economic", check_finite=False)[0]
    reduced = (rows @ basis).astype(float)
    return basis @ eigh(reduced.T @ reduced)[1][:, ::-1][:, :count].astype(np.float32)
