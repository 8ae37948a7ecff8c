"""Bridge sampling against evidences that are known exactly."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit, logit

from observerzoo.inference.bridging import bridge, log_ratio_of_constants


def bridged(log_density, draws, blocks, rng):
    at_draws = log_density(draws.reshape(-1, draws.shape[2])).reshape(draws.shape[:2])
    return bridge(log_density, draws, at_draws, blocks, rng)


def chains(rng, shape, correlation):
    """Standard normal draws [chain, draw, ...] that are autocorrelated, as a sampler's are."""
    noise = rng.standard_normal((shape[0], shape[1] + 200, *shape[2:]))
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise, axis=1)[:, 200:]


def assert_calibrated(estimates, exact):
    values, errors = np.array(estimates).T
    assert 0.7 < np.sqrt(np.mean(((values - exact) / errors) ** 2)) < 1.4
    assert abs(values.mean() - exact) < 4 * errors.mean() / len(values) ** 0.5


def test_two_successes_in_ten_have_evidence_one_eleventh():
    def log_density(points):
        rate = expit(points[:, 0])
        return stats.binom.logpmf(2, 10, rate) + np.log(rate * (1 - rate))

    rng = np.random.default_rng(0)
    found = [bridged(log_density, logit(rng.beta(3, 9, (4, 1000, 1))), [1], rng) for _ in range(40)]
    assert max(one.error for one in found) < 0.005
    assert_calibrated([(one.value, one.error) for one in found], np.log(1 / 11))


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_a_normal_hierarchy_in_108_dimensions(correlation):
    subjects, size, between, within = 11, 9, 1.0, 0.3
    rng = np.random.default_rng(1)
    covariance = 1 + (between**2 + within**2) * np.eye(subjects)
    marginal = stats.multivariate_normal(cov=covariance)
    data = marginal.rvs(size, random_state=rng).T

    def log_density(points):
        mean, own = points[:, None, :size], points[:, size:].reshape(-1, subjects, size)
        terms = ((own - mean) / between) ** 2 + ((data - own) / within) ** 2
        constant = size * (
            (subjects + 0.5) * np.log(2 * np.pi) + subjects * np.log(between * within)
        )
        return -(terms.sum((1, 2)) + (mean**2).sum((1, 2))) / 2 - constant

    prior = np.ones((subjects + 1, subjects + 1)) + np.diag([0] + [between**2] * subjects)
    gain = prior[:, 1:] @ np.linalg.inv(covariance)
    root = np.linalg.cholesky(prior - gain @ prior[1:])
    estimates = []
    for _ in range(25):
        draws = gain @ data + root @ chains(rng, (4, 1000, subjects + 1, size), correlation)
        one = bridged(log_density, draws.reshape(4, 1000, -1), [size] * (subjects + 1), rng)
        estimates.append((one.value, one.error))
    assert max(error for _, error in estimates) < 0.1
    assert_calibrated(estimates, marginal.logpdf(data.T).sum())


def test_a_bridge_between_two_samplers_of_unequal_length():
    def log_ratio(x):
        return 7 + stats.norm.logpdf(x, 3, 0.5) - stats.norm.logpdf(x)

    rng = np.random.default_rng(2)
    estimates = [
        log_ratio_of_constants(
            log_ratio(3 + 0.5 * chains(rng, (4, 500), 0.5)), log_ratio(chains(rng, (4, 2000), 0.8))
        )
        for _ in range(60)
    ]
    assert_calibrated(estimates, 7)
