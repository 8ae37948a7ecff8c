"""Coordinates that join a subject's modes, and in which the posterior is near a standard normal.

Each subject's likelihood is approximated by a sum of Gaussian sites, exp(c_k + b_kᵀθ − ½θᵀH_kθ),
one or more for each mode. Given the group's mean M and precision P, site k implies a normal
posterior with precision L_k L_kᵀ = P + H_k and mean m_k, and the subject's coordinates z stand for
all the points

    θ_k = m_k + L_k⁻ᵀ z

at once. The subject's factor of the density is

    Σ_k likelihood(θ_k) · weight_k,    weight_k = Normal(θ_k; M, P⁻¹) · r_k(θ_k) / |L_k|

where r_k is site k's share of all sites. The shares sum to 1, so drawing k in proportion to its
term gives θ exactly the posterior, and the integral is the evidence, however poor the sites are
(Warp-U: Wang, Jones and Meng 2022). Good sites remove both the funnels and the gaps between modes.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply

from observerzoo.arrays import Array
from observerzoo.compiler.compiled import allocating, jit
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.likelihood.op import CompiledOp

ABSENT = -1e30
"""The constant and the log weight of a site that only fills up a subject's column."""
_LEAST_CURVATURE = 0.05
_STEEPEST = 12.0
"""The largest slope of a likelihood along any z that the sampler is told of.

A cliff would otherwise fling it away. NUTS is exact with any field in place of the gradient, as it
weighs points by the density itself; and the group's own slopes are left as they are.
"""


class Sites(NamedTuple):
    curvature: Array  # [site, subject, value, value]
    linear: Array  # [site, subject, value]
    constant: Array  # [site, subject]

    @classmethod
    def of(cls, priors: Sequence[Mixture], modes: Sequence[Mixture]) -> Sites:
        """For each subject, those that turn a normal prior into the modes of its posterior."""
        shape, size = (max(len(own.weights) for own in modes), len(modes)), modes[0].means.shape[1]
        sites = cls(
            np.zeros((*shape, size, size)), np.zeros((*shape, size)), np.full(shape, ABSENT)
        )
        for subject, pair in enumerate(zip(priors, modes, strict=True)):
            for array, own in zip(sites, _between(*pair), strict=True):
                array[: len(own), subject] = own
        return sites


def _between(prior: Mixture, modes: Mixture) -> tuple[Array, Array, Array]:
    whiten = np.linalg.inv(np.linalg.cholesky(prior.covariances[0]))
    variances, directions = np.linalg.eigh(whiten @ modes.covariances @ whiten.T)
    gains = np.maximum(1 / variances - 1, _LEAST_CURVATURE)
    axes = whiten.T @ directions
    curvature, precision = axes * gains[:, None] @ axes.swapaxes(1, 2), whiten.T @ whiten
    pull = np.einsum("kij,kj->ki", curvature + precision, modes.means)
    constant = np.log(modes.weights) + (np.log1p(gains) - pull * modes.means).sum(1) / 2
    return curvature, pull - precision @ prior.means[0], constant


@jit
def _inverse_root(first: Array, second: Array, root: Array, inverse: Array) -> float:
    """With L Lᵀ the sum of two matrices, put L in `root` and L⁻¹ in `inverse`; return log |L|."""
    volume = 0.0
    for i in range(len(root)):
        for j in range(i + 1):
            total = first[i, j] + second[i, j]
            for k in range(j):
                total -= root[i, k] * root[j, k]
            root[i, j] = total * inverse[j, j] if j < i else np.sqrt(total)
        inverse[i, i] = 1 / root[i, i]
        volume += math.log(root[i, i])
        for j in range(i):
            total = 0.0
            for k in range(j, i):
                total -= root[i, k] * inverse[k, j]
            inverse[i, j] = total * inverse[i, i]
    return volume


@jit
def _times(matrix: Array, vector: Array, out: Array) -> None:
    for i in range(len(out)):
        total = 0.0
        for j in range(len(out)):
            total += matrix[i, j] * vector[j]
        out[i] = total


@jit
def _times_transposed(matrix: Array, vector: Array, out: Array) -> None:
    for j in range(len(out)):
        out[j] = 0
    for i in range(len(out)):
        for j in range(len(out)):
            out[j] += matrix[i, j] * vector[i]


@allocating
def _log_share(sites: Any, site: int, subject: int, point: Array, gradient: Array) -> float:
    """log r_k at θ_k. Its gradient is added."""
    curvature, linear, constant = sites
    logs, bent, top = np.empty(len(constant)), np.empty((len(constant), len(point))), ABSENT
    for other in range(len(logs)):
        _times(curvature[other, subject], point, bent[other])
        logs[other] = constant[other, subject]
        for i in range(len(point)):
            logs[other] += point[i] * (linear[other, subject, i] - bent[other, i] / 2)
        top = max(top, logs[other])
    total = 0.0
    for other in range(len(logs)):
        total += math.exp(logs[other] - top)
    for other in range(len(logs)):
        weight = (other == site) - math.exp(logs[other] - top) / total
        for i in range(len(point)):
            gradient[i] += weight * (linear[other, subject, i] - bent[other, i])
    return logs[site] - top - math.log(total)


@allocating
def _join(
    mean: Array, covariance: Array, z: Array, curvature: Array, linear: Array, constant: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """θ and log weights; and for the gradient, each L⁻¹, each slope of log r, and P."""
    size, z, mean = len(covariance), z.copy(), mean.copy()
    points, weights = np.empty(linear.shape), np.full(constant.shape, ABSENT)
    inverses, slopes = np.zeros(curvature.shape), np.zeros(linear.shape)
    precision, root, inverse = (
        np.zeros((size, size)),
        np.zeros((size, size)),
        np.zeros((size, size)),
    )
    first, second, sites = np.empty(size), np.empty(size), (curvature, linear, constant)
    base = -_inverse_root(covariance.copy(), precision, root, inverse)
    for i in range(size):
        for k in range(i, size):
            for j in range(size):
                precision[i, j] += inverse[k, i] * inverse[k, j]
    for site in range(len(constant)):
        for subject in range(len(mean)):
            point, inverse = points[site, subject], inverses[site, subject]
            for i in range(size):
                point[i] = mean[subject, i]
            if constant[site, subject] == ABSENT:
                continue
            weight = base - _inverse_root(precision, curvature[site, subject], root, inverse)
            # θ − M = L⁻ᵀ (L⁻¹ (b − H M) + z), which keeps its digits however large P is.
            _times(curvature[site, subject], point, first)
            for i in range(size):
                first[i] = linear[site, subject, i] - first[i]
            _times(inverse, first, second)
            for i in range(size):
                second[i] += z[subject, i]
            _times_transposed(inverse, second, first)
            _times(precision, first, second)
            for i in range(size):
                point[i] += first[i]
                weight -= (first[i] * second[i] + math.log(2 * math.pi)) / 2
            weight += _log_share(sites, site, subject, point, slopes[site, subject])
            weights[site, subject] = weight
    return points, weights, inverses, slopes, precision


@allocating
def _pull_back(
    mean: Array,
    covariance: Array,
    z: Array,
    curvature: Array,
    points: Array,
    inverses: Array,
    slopes: Array,
    precision: Array,
    by_points: Array,
    by_weights: Array,
) -> tuple[Array, Array, Array]:
    """Gradients by the mean, the covariance and z.

    With g the gradient by θ − M, y = L⁻¹g and w that by the log weight, the gradient by P + H is
    −L⁻ᵀy (m − M)ᵀ − L⁻ᵀ (Φ(z yᵀ) + w I / 2) L⁻¹.
    Φ keeps the lower triangle and halves the diagonal.
    """
    size, z = len(covariance), z.copy()
    by_mean, by_z = np.zeros(z.shape), np.zeros(z.shape)
    by_precision, product = np.zeros((size, size)), np.zeros((size, size))
    gap, g, y = np.empty(size), np.empty(size), np.empty(size)
    back, spread = np.empty(size), np.empty(size)
    for site in range(len(points)):
        for subject in range(len(z)):
            inverse, w, own = inverses[site, subject], by_weights[site, subject], z[subject]
            if abs(w) < 1e-12:
                continue
            for i in range(size):
                gap[i] = points[site, subject, i] - mean[subject, i]
            _times(inverse, by_points[site, subject], y)
            slope = _STEEPEST * abs(w)
            for i in range(size):
                slope = max(slope, abs(y[i]))
            _times(precision, gap, g)
            for i in range(size):
                direct = by_points[site, subject, i] * (_STEEPEST * abs(w) / slope)
                direct += w * slopes[site, subject, i]
                by_mean[subject, i] += direct
                g[i] = direct - w * g[i]
            _times(inverse, g, y)
            _times_transposed(inverse, y, back)
            _times_transposed(inverse, own, spread)
            _times(curvature[site, subject], back, g)
            for j in range(size):
                by_mean[subject, j] -= g[j]
                by_z[subject, j] += y[j]
                above = 0.0
                for i in range(j, size):
                    product[i, j] = own[i] * above + (own[i] * y[i] + w) * inverse[i, j] / 2
                    above += y[i] * inverse[i, j]
            for i in range(size):
                for j in range(size):
                    total = w * (covariance[i, j] - gap[i] * gap[j]) / 2
                    for k in range(max(i, j), size):
                        total -= inverse[k, i] * product[k, j]
                    by_precision[i, j] += total - back[i] * (gap[j] - spread[j])
    by_covariance = np.empty((size, size))
    for i in range(size):
        _times_transposed(by_precision, precision[i], g)
        for j in range(size):
            g[j] = -g[j]
        _times(precision, g, by_covariance[i])
    return by_mean, by_covariance, by_z


class _PullBack(CompiledOp):
    compute, ranks = _pull_back, (2, 2, 2)


class Join(CompiledOp):
    """From M [subject, value], P⁻¹, z and the `Sites` to θ [site, subject, value] and log weights.

    The other outputs serve the gradient.
    """

    compute, ranks = _join, (3, 2, 4, 3, 2)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[i < 3, i < 3, False, False, False] for i in range(len(node.inputs))]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        gradients: Any = _PullBack()(*inputs[:4], outputs[0], *outputs[2:], *cotangents[:2])
        return [*gradients, *(disconnected_type() for _ in inputs[3:])]
