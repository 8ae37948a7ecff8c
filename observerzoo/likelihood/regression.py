"""Smooth functions from noisy values at scattered points.

Each is linear in the points' features, plus multiquadrics √(1 + distance²) from chosen centres.
Evidence chooses each function's ridge penalty. The distance is learnt: it shrinks along the
directions in which the functions bend least (after Radhakrishnan et al. 2024).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, eigh, qr, solve_triangular
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.spatial.distance import cdist

from observerzoo.arrays import Array, Integers, Singles
from observerzoo.compiler.compiled import allocating

_PENALTIES = 10.0 ** np.arange(-11, 2.1, 0.5)
_SPREADS = 1 / 3, 1 / 3, 1, 3, 9
"""The points' root mean square distance from their mean, in the unit of the multiquadrics.

Each pass tries the next, which can follow finer detail, until that is no better.
"""


@dataclass(frozen=True, eq=False)
class Errors:
    """Of values at the points. `weights` are reciprocals of the SDs that are each point's own.

    `whiten` @ values has independent errors of one size.
    """

    weights: Array  # [point]
    whiten: csr_array  # [point, point]

    @classmethod
    def of(cls, own: Array, shared: Array, group: Integers) -> Errors:
        """From the variances of each point's own error, and of one that its group has in common."""
        weights, precision = own**-0.5, np.bincount(group, 1 / own)[group]
        removed = 1 - (1 + np.bincount(group, shared / own)[group]) ** -0.5
        means = csr_array((weights * np.sqrt(removed / precision), (group, np.arange(len(own)))))
        return cls(
            weights, csr_array((eye_array(len(own)) - means.T @ means) @ diags_array(weights))
        )

    @property
    def share(self) -> Array:
        return self.weights**2 / (self.weights**2).sum()


@dataclass(frozen=True, eq=False)
class Ridge:
    """Generalised least squares of targets on `radial` columns, penalised, and `linear` ones."""

    errors: Errors
    orthonormal: Array  # [point, linear]
    triangle: Array  # [linear, linear]
    overlap: Array  # [linear, radial]
    radial: Array  # [point, radial]: what the linear columns leave of them
    spectrum: Array  # [radial]
    directions: Array  # [radial, radial]

    @classmethod
    def on(cls, radial: Array, linear: Array, errors: Errors) -> Ridge:
        linear, radial = errors.whiten @ linear, errors.whiten @ radial
        # A slight penalty, as rows below the data, keeps linear columns apart that barely differ.
        slight = 1e-3 * np.diag(np.sqrt((linear**2).mean(0)) + 1e-12)
        orthonormal, triangle = qr(np.vstack([linear, slight]), mode="economic", check_finite=False)
        radial = np.pad(radial, [(0, len(slight)), (0, 0)])
        overlap = orthonormal.T @ radial
        radial -= orthonormal @ overlap
        spectrum, directions = eigh(radial.T @ radial, driver="evd", check_finite=False)
        return cls(errors, orthonormal, triangle, overlap, radial, spectrum.clip(0), directions)

    def fit(self, targets: Array) -> tuple[Array, Array]:
        """Coefficients [radial and then linear, target], and each target's −2 log evidence."""
        freedom = len(targets) - len(self.triangle)
        targets = np.pad(self.errors.whiten @ targets, [(0, len(self.triangle)), (0, 0)])
        along = self.orthonormal.T @ targets
        targets = targets - self.orthonormal @ along
        projected = self.directions.T @ (self.radial.T @ targets)
        penalties = _PENALTIES[:, None] * (self.spectrum[-1:].sum() + 1e-300)
        squares = (targets**2).sum(0) + 1e-300
        left = squares - (1 / (self.spectrum + penalties)) @ projected**2
        losses = freedom * np.log(left.clip(1e-12 * squares))
        losses += np.log1p(self.spectrum / penalties).sum(1, keepdims=True)
        radial = self.directions @ (projected / (self.spectrum + penalties[losses.argmin(0)]).T)
        linear = solve_triangular(self.triangle, along - self.overlap @ radial, check_finite=False)
        return np.vstack([radial, linear]), losses.min(0)

    def span(self) -> Array:
        """Nearly orthonormal columns [point, column] for all that it can fit, once whitened."""
        scale = np.sqrt(self.spectrum + 1e-9 * self.spectrum[-1] + 1e-300)
        columns = np.hstack([self.orthonormal, self.radial @ (self.directions / scale)])
        return columns[: len(self.errors.weights)]


@dataclass(frozen=True, eq=False)
class Regression:
    """Of targets [point, target] on radial functions, then the features less `centre`, then 1."""

    features: Array  # [point, feature]
    targets: Array
    metric: Array  # [place, feature]: distances are between places, metric @ (features − centre)
    centres: Array  # [radial, place]
    columns: Array  # [point, column]
    ridge: Ridge
    coefficients: Array  # [column, target]
    loss: float

    @property
    def centre(self) -> Array:
        return self.ridge.errors.share @ self.features

    @property
    def fitted(self) -> Array:
        return self.columns @ self.coefficients

    @classmethod
    def of(
        cls, features: Array, targets: Array, errors: Errors, metric: Array, count: int
    ) -> Regression:
        """With this metric, and `count` centres if the points are enough."""
        linear = np.column_stack([features - errors.share @ features, np.ones(len(features))])
        places = linear[:, :-1] @ metric.T
        centres = places[_spread_out(places, errors.share, min(count, len(places) // 2))]
        radial = np.sqrt(1 + cdist(places, centres, "sqeuclidean"))
        ridge = Ridge.on(radial, linear, errors)
        coefficients, losses = ridge.fit(targets)
        columns, loss = np.hstack([radial, linear]), float(losses @ targets.std(0))
        return cls(features, targets, metric, centres, columns, ridge, coefficients, loss)

    @classmethod
    def learn(cls, features: Array, targets: Array, errors: Errors, count: int) -> Regression:
        """With the best of a few metrics."""
        share = errors.share
        centred = features - share @ features
        metric, tried = whitening(centred, share), list[Regression]()
        for spread in _SPREADS:
            metric = metric * spread / _size(centred @ metric.T, share)
            tried.append(last := cls.of(features, targets, errors, metric, count))
            if spread > _SPREADS[0] and last.loss > min(x.loss for x in tried):
                break
            if spread == _SPREADS[0]:
                own = len(last.centres)
                radial = last.centres, last.columns[:, :own], last.coefficients[:own]
                metric = _bending(centred @ metric.T, *radial, share) @ metric
        return min(tried, key=lambda x: x.loss)

    def with_feature(self, feature: Array, count: int) -> Regression:
        """One more, from −1 to 1, whose ends are as far apart as typical points."""
        errors = self.ridge.errors
        size = _size((self.features - self.centre) @ self.metric.T, errors.share)
        features, metric = np.c_[self.features, feature], block_diag(self.metric, size / 2)
        return Regression.of(features, self.targets, errors, metric, count)


def _size(places: Array, share: Array) -> float:
    return float(np.sqrt(share @ (places**2).sum(1) + 1e-300))


def whitening(centred: Array, share: Array) -> Array:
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
