"""The hierarchical posterior, compiled, in coordinates where it is close to a standard normal.

Each group-level value is the prior's quantile of a standard normal, and those normals are an
affine map of the group's coordinates that undoes their correlations. Each subject's likelihood is
approximated by a sum of Gaussian sites, exp(c_k + b_kᵀθ − ½θᵀH_kθ), one or more for each mode.
Given the group's mean M and precision P, site k implies a normal posterior with precision
L_k L_kᵀ = P + H_k and mean m_k, and the subject's coordinates z stand for all the points

    θ_k = m_k + L_k⁻ᵀ z

at once. The subject's factor of the density is

    Σ_k Normal(θ_k; M, P⁻¹) · likelihood(θ_k) · r_k(θ_k) / |L_k|

where r_k is site k's share of all sites. The shares sum to 1, so drawing k in proportion to its
term gives θ exactly the posterior, and the integral is the evidence, however poor the sites are
(Warp-U: Wang, Jones and Meng 2022). Good sites remove both the funnels and the gaps between modes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from observerzoo.compiler.compiled import inline, jit
from observerzoo.likelihood.lookup import Surface, Workspace, subject_log_likelihood, to_bounds

QUANTILE_LIMIT = 8.0
_LOG_ROOT_TAU = math.log(2 * math.pi) / 2


class Density(NamedTuple):
    """Everything that one chain reads, and its scratch."""

    quantiles: Any  # [group value, even knots of the standard normal, (value, slope)]
    frame: Any  # [group value, a weight for each group coordinate and then an offset]
    locations: Any  # [location, subject, value]
    scales: Any  # [scale, value, value]
    sites: Any  # [subject + 1]: offsets into the next three
    curvature: Any  # [site, value, value]
    linear: Any  # [site, value]
    constant: Any  # [site]
    surface: Surface
    work: Workspace
    group: Any  # [(value, its slope, the gradient by it, its normal), group value]
    matrices: Any  # [the names below, value, value]
    vectors: Any  # [the names below, value]
    terms: Any  # [site]: the log of each term, after a call
    points: Any  # [site, value]: each θ_k, after a call
    shares: Any  # [site]
    by_site: Any  # [site, a row for each value (by P) and then rows by z and by M, value]


_PRECISION, _ROOT, _INVERSE, _PRODUCT, _BY_PRECISION = range(5)
_MEAN, _PULL, _CENTRE, _LINKED, _SLOPE, _GRADIENT, _BACK, _SPARE = range(8)
MATRICES, VECTORS = 5, 8


@inline
def _inverse_root(root: Any, inverse: Any) -> float:
    """Overwrite `root` with its Cholesky factor L, put L⁻¹ in `inverse`, and return log |L|."""
    size, volume = len(root), 0.0
    for i in range(size):
        for j in range(i + 1):
            total = root[i, j]
            for k in range(j):
                total -= root[i, k] * root[j, k]
            root[i, j] = total * inverse[j, j] if j < i else np.sqrt(total)
        inverse[i, i] = 1 / root[i, i]
        volume += math.log(root[i, i])
        for j in range(i):
            total = 0.0
            for k in range(j, i):
                total -= root[i, k] * inverse[k, j]
            inverse[i, j], inverse[j, i] = total * inverse[i, i], 0.0
    return volume


@inline
def _times(matrix: Any, vector: Any, out: Any) -> None:
    for i in range(len(out)):
        total = 0.0
        for j in range(len(out)):
            total += matrix[i, j] * vector[j]
        out[i] = total


@inline
def _product(first: Any, second: Any, out: Any) -> None:
    for i in range(len(out)):
        _times(second.T, first[i], out[i])


@inline
def _log_share(d: Density, first: int, last: int, site: int, gradient: Any) -> float:
    """log r_k at θ_k; its gradient is added."""
    point, spare, top = d.points[site], d.vectors[_SPARE], -np.inf
    for other in range(first, last):
        _times(d.curvature[other], point, spare)
        value = d.constant[other]
        for i in range(len(point)):
            value += point[i] * (d.linear[other, i] - spare[i] / 2)
        d.shares[other], top = value, max(top, value)
    total = 0.0
    for other in range(first, last):
        total += math.exp(d.shares[other] - top)
    for other in range(first, last):
        weight = (other == site) - math.exp(d.shares[other] - top) / total
        if abs(weight) > 1e-14:
            _times(d.curvature[other], point, spare)
            for i in range(len(point)):
                gradient[i] += weight * (d.linear[other, i] - spare[i])
    return d.shares[site] - top - math.log(total)


@jit
def _term(d: Density, subject: int, site: int, z: Any) -> float:
    """The log of one term, less ½ log |P|. Its gradients go to `by_site`."""
    size, m, v = len(z), d.matrices, d.vectors
    precision, root, inverse = m[_PRECISION], m[_ROOT], m[_INVERSE]
    mean, centre, gradient, back, spare = v[_MEAN], v[_CENTRE], v[_GRADIENT], v[_BACK], v[_SPARE]
    point, by_z, by_mean = d.points[site], d.by_site[site, size], d.by_site[site, size + 1]
    for i in range(size):
        back[i] = v[_PULL, i] + d.linear[site, i]
        for j in range(i + 1):
            root[i, j] = precision[i, j] + d.curvature[site, i, j]
    value = -_inverse_root(root, inverse)
    _times(inverse, back, spare)
    _times(inverse.T, spare, centre)
    _times(inverse.T, z, point)
    for i in range(size):
        point[i] += centre[i]
        v[_LINKED, i], v[_SLOPE, i] = to_bounds(d.surface.bounds, i, point[i])
        spare[i] = point[i] - mean[i]
    value += subject_log_likelihood(d.surface, d.work, subject, v[_LINKED], gradient)
    _times(precision, spare, by_mean)
    for i in range(size):
        value -= spare[i] * by_mean[i] / 2
        gradient[i] = gradient[i] * v[_SLOPE, i] - by_mean[i]
    if d.sites[subject + 1] - d.sites[subject] > 1:
        value += _log_share(d, d.sites[subject], d.sites[subject + 1], site, gradient)

    # Back through θ_k = m_k + L⁻ᵀz. By P + H, that is −L⁻ᵀ (Φ(z by_zᵀ) + ½I) L⁻¹, where Φ keeps
    # the lower triangle and halves the diagonal.
    _times(inverse, gradient, by_z)
    _times(inverse.T, by_z, back)
    _times(precision, back, spare)
    product = m[_PRODUCT]
    for j in range(size):
        by_mean[j] += spare[j]
        above = 0.0
        for i in range(j, size):
            product[i, j] = z[i] * above + (z[i] * by_z[i] + 1) * inverse[i, j] / 2
            above += by_z[i] * inverse[i, j]
    for i in range(size):
        for j in range(size):
            total = (
                back[i] * (mean[j] - centre[j]) - (point[i] - mean[i]) * (point[j] - mean[j]) / 2
            )
            for k in range(max(i, j), size):
                total -= inverse[k, i] * product[k, j]
            d.by_site[site, i, j] = total
    return value


@inline
def _group_values(d: Density, position: Any) -> None:
    """Cubic Hermite interpolation of each prior's quantile function."""
    knots = d.quantiles.shape[1]
    step = 2 * QUANTILE_LIMIT / (knots - 1)
    for h in range(len(d.quantiles)):
        normal = d.frame[h, -1]
        for i in range(h + 1):
            normal += d.frame[h, i] * position[i]
        d.group[3, h], place = normal, (normal + QUANTILE_LIMIT) / step
        knot = int(min(place, knots - 2.0)) if place > 0 else 0
        t = min(max(place - knot, 0.0), 1.0)
        start, rise = d.quantiles[h, knot, 0], d.quantiles[h, knot + 1, 0] - d.quantiles[h, knot, 0]
        first, second = step * d.quantiles[h, knot, 1], step * d.quantiles[h, knot + 1, 1]
        square, cube = 3 * rise - 2 * first - second, first + second - 2 * rise
        d.group[0, h] = start + t * (first + t * (square + t * cube))
        d.group[1, h] = (first + t * (2 * square + 3 * t * cube)) / step * (t == place - knot)
        d.group[2, h] = 0


@inline
def _add_subject(d: Density, subject: int, z: Any, by_z: Any) -> float:
    size, mean, by_precision = len(z), d.vectors[_MEAN], d.matrices[_BY_PRECISION]
    for i in range(size):
        mean[i] = by_z[i] = 0
        for h in range(len(d.locations)):
            mean[i] += d.group[0, h] * d.locations[h, subject, i]
    _times(d.matrices[_PRECISION], mean, d.vectors[_PULL])
    top, total = -np.inf, 0.0
    for site in range(d.sites[subject], d.sites[subject + 1]):
        d.terms[site] = _term(d, subject, site, z)
        top = max(top, d.terms[site])
    for site in range(d.sites[subject], d.sites[subject + 1]):
        total += math.exp(d.terms[site] - top)
    for site in range(d.sites[subject], d.sites[subject + 1]):
        weight, gradients = math.exp(d.terms[site] - top) / total, d.by_site[site]
        for i in range(size):
            by_z[i] += weight * gradients[size, i]
            for j in range(size):
                by_precision[i, j] += weight * gradients[i, j]
            for h in range(len(d.locations)):
                d.group[2, h] += weight * gradients[size + 1, i] * d.locations[h, subject, i]
    return top + math.log(total)


@jit
def log_density(d: Density, position: Any, gradient: Any) -> float:
    """The normalised prior times the likelihood. `position` is the group's values, then each z."""
    count, first_scale, size = len(d.quantiles), len(d.locations), d.vectors.shape[1]
    subjects, m = len(d.sites) - 1, d.matrices
    _group_values(d, position)
    for i in range(size):
        for j in range(size):
            total = 0.0
            for h in range(len(d.scales)):
                total += d.group[0, first_scale + h] ** 2 * d.scales[h, i, j]
            m[_ROOT, i, j] = total
            m[_BY_PRECISION, i, j] = subjects * total / 2
    value = -subjects * _inverse_root(m[_ROOT], m[_INVERSE]) - len(position) * _LOG_ROOT_TAU
    _product(m[_INVERSE].T, m[_INVERSE], m[_PRECISION])
    for subject in range(subjects):
        start = count + subject * size
        value += _add_subject(
            d, subject, position[start : start + size], gradient[start : start + size]
        )
    _product(m[_PRECISION], m[_BY_PRECISION], m[_PRODUCT])
    _product(m[_PRODUCT], m[_PRECISION], m[_ROOT])
    for h in range(count):
        for i in range(size if h >= first_scale else 0):
            for j in range(size):
                d.group[2, h] -= (
                    2 * d.group[0, h] * d.scales[h - first_scale, i, j] * m[_ROOT, i, j]
                )
        gradient[h] = 0
        for i in range(h + 1):
            gradient[i] += (d.group[2, h] * d.group[1, h] - d.group[3, h]) * d.frame[h, i]
        value += math.log(d.frame[h, h]) - d.group[3, h] ** 2 / 2
    return value


@jit
def evaluate(d: Density, positions: Any, gumbel: Any, gradient: Any, results: Any) -> None:
    """At each position: the log density, the group's values, and a draw of each subject's θ.

    `gumbel` is [position, site] noise, whose largest sum with a log term picks that term.
    """
    values, group, latent = results
    for n in range(len(positions)):
        values[n] = log_density(d, positions[n], gradient)
        for h in range(group.shape[1]):
            group[n, h] = d.group[0, h]
        for subject in range(latent.shape[1]):
            best = d.sites[subject]
            for site in range(best, d.sites[subject + 1]):
                if d.terms[site] + gumbel[n, site] > d.terms[best] + gumbel[n, best]:
                    best = site
            for i in range(latent.shape[2]):
                latent[n, subject, i] = d.points[best, i]
