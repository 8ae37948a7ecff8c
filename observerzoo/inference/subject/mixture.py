"""Normal mixtures, which describe the modes of one subject's posterior."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from observerzoo.arrays import Array

MOST_COMPONENTS = 6


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: Array  # [component]
    means: Array  # [component, value]
    covariances: Array  # [component, value, value]

    @classmethod
    def normal(cls, mean: Array, covariance: Array) -> Mixture:
        return cls(np.ones(1), mean[None], covariance[None])

    @classmethod
    def around(cls, points: Array) -> Mixture:
        """One normal, with their mean and covariance."""
        return cls.normal(points.mean(0), np.cov(points.T) + 1e-10 * np.eye(points.shape[1]))

    @classmethod
    def fit(cls, points: Array, gain: float = 0.15) -> Mixture:
        """Add components while each raises the mean log density by `gain`, net of overfitting."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        centre, scale = points.mean(0), points.std(0) + 1e-9
        standard, size = (points - centre) / scale, points.shape[1]
        price = gain + (size + 1) * (size + 2) / len(points)
        best, best_score = None, -np.inf
        for count in range(1, MOST_COMPONENTS + 1):
            model = GaussianMixture(
                count, reg_covar=1e-5, tol=5e-3, init_params="k-means++", random_state=count
            )
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.fit(standard)
            score = model.lower_bound_ - price * count
            # A handful of points gives no covariance: lend it some of the whole cloud's.
            if score > best_score and model.weights_.min() * len(points) > 1:
                best, best_score = model, score
            elif best is not None and count > best.n_components + 1:
                break
        assert best is not None
        lent = (size / (size + best.weights_ * len(points)))[:, None, None]
        own = best.covariances_
        covariances = own + lent * np.eye(size) * np.average(own, 0, best.weights_)
        return cls(
            best.weights_, centre + scale * best.means_, covariances * np.outer(scale, scale)
        )

    @cached_property
    def _roots(self) -> Array:
        return np.linalg.cholesky(self.covariances)

    @cached_property
    def _whitening(self) -> Array:
        return np.linalg.inv(self._roots).swapaxes(1, 2)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        chosen = rng.choice(len(self.weights), count, p=self.weights)
        noise = rng.standard_normal((count, self.means.shape[1]))
        return self.means[chosen] + np.einsum("nij,nj->ni", self._roots[chosen], noise)

    def log_components(self, points: Array) -> Array:
        """Each component's weighted log density, as [component, point]."""
        white = (points - self.means[:, None]) @ self._whitening
        volume = np.log(np.diagonal(self._roots, axis1=1, axis2=2) * np.sqrt(2 * np.pi)).sum(1)
        return (np.log(self.weights) - volume)[:, None] - np.vecdot(white, white) / 2

    def log_density(self, points: Array) -> Array:
        parts = self.log_components(points)
        return (top := parts.max(0)) + np.log(np.exp(parts - top).sum(0))

    def marginal(self, rows: Array) -> Mixture:
        """Of rows @ points."""
        return Mixture(self.weights, self.means @ rows.T, rows @ self.covariances @ rows.T)

    def joined(self, other: Mixture, share: float = 0.5) -> Mixture:
        """Both, with this share of the weight on the other."""
        return Mixture(
            np.concatenate([(1 - share) * self.weights, share * other.weights]),
            np.concatenate([self.means, other.means]),
            np.concatenate([self.covariances, other.covariances]),
        )

    def defensive(self) -> Mixture:
        """A proposal: small components get more weight, and each has a wider twin."""
        weights = np.sqrt(self.weights) / np.sqrt(self.weights).sum()
        narrow = Mixture(weights, self.means, self.covariances)
        return narrow.joined(Mixture(weights, self.means, 2.5 * self.covariances))
