"""Smoothing of noisy nodes, on made-up functions with known noise; and of importance weights."""

from dataclasses import replace

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from observerzoo.inference.psis import psis
from observerzoo.likelihood.axes import Axis, Grid
from observerzoo.likelihood.smoothing import smoothed
from observerzoo.models.parameters import MEAN_PRECISION

X, Y = np.mgrid[-1:1:12j, -1:1:12j]
SHARES = np.where(X**2 + Y**2 < 0.4, 1, 0.25)
POINTS = np.random.default_rng(0).uniform(3, 8, (64, 2))
GRID = Grid((Axis(MEAN_PRECISION, 0, 1, 12),) * 2, np.zeros(2), SHARES, points=POINTS)


def estimate(truth, tolerance, seed, grid=GRID, offset=1):
    """The error at the points, and the draws spent, when one round has a variance of 0.5."""
    rng, spent = np.random.default_rng(seed), []

    def simulate(multiple, turn):
        spent.append(multiple)
        variance = 0.5 / multiple / SHARES
        return np.array([X, truth - variance / 2 + rng.normal(0, variance**0.5)])

    odds, found = smoothed(simulate, grid, tolerance, offset)
    assert odds == pytest.approx(X, abs=1e-3)
    return grid.weights() @ (found - truth).ravel(), sum(spent)


@pytest.mark.parametrize("tolerance", [0.02, 0.004])
def test_a_smooth_function_reaches_the_tolerance_without_bias_and_with_few_draws(tolerance):
    truth = -20 * (X - Y / 2) ** 2 - 5 * np.exp(Y)
    errors, spent = zip(*(estimate(truth, tolerance, seed) for seed in range(20)), strict=True)
    assert np.mean(np.square(errors)) == pytest.approx(tolerance, rel=0.5)
    assert abs(np.mean(errors)) < 0.04
    assert np.mean(spent) < 0.5 / tolerance / 5


def test_a_narrow_posterior_needs_fewer_draws_where_a_common_error_does_not_count():
    truth, narrow = -20 * (X - Y / 2) ** 2, replace(GRID, points=5.5 + (POINTS - 5.5) / 4)
    errors, spent = zip(*(estimate(truth, 0.002, s, narrow, 0) for s in range(20)), strict=True)
    assert np.var(errors, axis=1).mean() < 0.003
    assert np.mean(spent) < estimate(truth, 0.002, 0, narrow)[1] / 3


def test_a_rough_function_is_not_flattened():
    truth = np.random.default_rng(1).normal(0, 2, X.shape)
    assert np.mean(estimate(truth, 0.01, 0)[0] ** 2) < 0.025


@given(st.integers(226, 600), st.floats(0.01, 3), st.integers(0, 1000))
def test_psis_equals_that_of_arviz(draws, spread, seed):
    values = -np.random.default_rng(seed).gamma([0.5, 1, 4], spread, (draws, 3))
    log_weights, expected = array_stats.psislw(values.T, axis=-1)
    elpd, pareto_k = psis(values)
    assert pareto_k == pytest.approx(expected, abs=1e-8)
    assert elpd == pytest.approx(logsumexp(log_weights + values.T, axis=1), abs=1e-8)
