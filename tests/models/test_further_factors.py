"""The other rules, the precision distributions and the distractors' mean, against definitions."""

import numpy as np
import pandas as pd
import pytest
from dense import log_density
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, stats
from scipy.special import gamma, logsumexp, ndtr

import observerzoo as oz
from observerzoo.compiler.randomness import Source
from observerzoo.models.noise import RELATIVE_PRECISIONS
from observerzoo.models.rules import search

ITEMS = st.lists(st.tuples(st.floats(-60, 60), st.floats(1e-3, 5)), min_size=1, max_size=6)
SIGMA, RHO, MEAN = st.floats(2, 40), st.floats(0, 1), st.floats(-20, 20)


def densities(x, precision, sigma_s, rho, mean):
    """log p(x | the target is item j), for each j, and log p(x | no target)."""
    size = x.shape[-1]
    distractors, noise = sigma_s**2 * (rho + (1 - rho) * np.eye(size)), np.diag(1 / precision)
    masks = [*(1 - np.eye(size)), np.ones(size)]
    *present, absent = (
        log_density(x - mean * m, distractors * np.outer(m, m) + noise) for m in masks
    )
    return np.array(present), absent


@given(ITEMS, SIGMA, RHO, MEAN)
def test_mean_and_largest_ratio_equal_dense_algebra(items, sigma_s, rho, mean):
    display = (*np.array(items).T, sigma_s, rho, mean)
    present, absent = densities(*display)
    assert search.largest_ratio.function(*display) == pytest.approx(max(present) - absent, abs=1e-5)
    expected = np.clip(logsumexp(present, b=1 / len(items)) - absent, -60, 60)
    assert np.clip(search.optimal.function(*display), -60, 60) == pytest.approx(expected, abs=1e-5)


@given(ITEMS, SIGMA, st.lists(RHO, min_size=1, max_size=4), MEAN)
def test_spread_belief_averages_each_likelihood(items, sigma_s, rho_values, mean):
    x, precision = np.array(items).T
    each = [densities(x, precision, sigma_s, rho, mean) for rho in rho_values]
    present, absent = zip(*each, strict=True)
    expected = logsumexp(present) - np.log(len(x)) - logsumexp(absent)
    found = search.spread_belief.function(x, precision, sigma_s, rho_values, mean)
    assert found == pytest.approx(expected, abs=1e-5)


def predicted(model, stimuli, columns=None, **values):
    table = pd.DataFrame(stimuli).rename(columns=lambda item: f"s{item + 1}")
    trials = oz.read_trials(
        table.assign(**columns or {}), sigma_s=15, rho=0.5, require_response=False, trust=True
    )
    return oz.predict(trials, model, pd.DataFrame([values | {"lapse": 0, "decision_noise": 0}]))


def p_within(stimulus, precision, threshold):
    root = np.sqrt(precision)
    return ndtr((threshold - stimulus) * root) - ndtr((-threshold - stimulus) * root)


@given(st.tuples(*[st.floats(-20, 20)] * 3), st.floats(0.01, 3), st.floats(0.1, 12))
@settings(max_examples=20)
def test_threshold_rule_has_a_closed_form(stimulus, precision, threshold):
    model = oz.Observer("threshold", search.threshold, "equal")
    (found,) = predicted(model, [stimulus], mean_precision=precision, threshold=threshold)
    expected = 1 - np.prod(1 - p_within(np.array(stimulus), precision, threshold))
    assert found == pytest.approx(expected, abs=0.004)


@given(st.sampled_from(list(RELATIVE_PRECISIONS)), st.floats(0.01, 20))
def test_precision_has_the_stated_mean_and_variance(name, ratio):
    z = np.linspace(-6.4, 6.4, 1001)
    random = Source(lambda kind, used: z[used] if kind == "normal" else ndtr(z[used]))
    relative = RELATIVE_PRECISIONS[name](random, ratio, len(z))
    mean, square = (integrate.simpson(relative**k * stats.norm.pdf(z), x=z) for k in (1, 2))
    assert (mean, square - 1) == pytest.approx((1, ratio), rel=3e-3)


def plain_draws(name, mean, scale, size, rng):
    """From NumPy's generators, with the shape that gives E[J²] / E[J]² = 1 + τ / J̄."""
    moment = 1 + scale / mean
    if name == "weibull":
        k = optimize.brentq(lambda k: gamma(1 + 2 / k) / gamma(1 + 1 / k) ** 2 - moment, 0.1, 50)
        draws = rng.weibull(k, size)
    elif name == "loguniform":
        top = optimize.brentq(lambda b: np.log(b) * (b + 1) / (2 * (b - 1)) - moment, 1.01, 1e12)
        draws = np.exp(rng.uniform(0, np.log(top), size))
    elif name == "lognormal":
        draws = rng.lognormal(0, np.sqrt(np.log(moment)), size)
    else:
        draws = rng.gamma(mean / scale, scale, size)
    return mean * draws / draws.mean()


@pytest.mark.parametrize("name", RELATIVE_PRECISIONS)
def test_each_distribution_matches_a_plain_simulation(name):
    stimuli = np.array([[0, 9, 30], [4, -8, 12], [15, 20, -25]], float)
    model = oz.Observer("threshold", search.threshold, name)
    found = predicted(model, stimuli, mean_precision=0.2, precision_scale=0.6, threshold=3)
    precision = plain_draws(name, 0.2, 0.6, (200_000, 1, 1), np.random.default_rng(0))
    expected = 1 - np.prod(1 - p_within(stimuli, precision, 3).mean(0), axis=1)
    np.testing.assert_allclose(found, expected, atol=0.005)


@pytest.mark.parametrize(("rule", "pool"), [("optimal", np.mean), ("largest_ratio", np.max)])
def test_a_distractor_mean_and_an_assumed_sd_reach_the_compiled_rule(rule, pool):
    stimuli, rng = (
        np.array([[0, 14, 20], [5, 9, 16], [-6, 2, -12]], float),
        np.random.default_rng(0),
    )
    (model,) = oz.factorial("EP1", rule=rule, assumed_sigma_s="shared")
    values = {"mean_precision": 0.1, "prior_present": 0.5, "assumed_sigma_s": 8}
    found = predicted(model, stimuli, {"distractor_mean": 12}, **values)
    x = stimuli + rng.standard_normal((40_000, 3, 3)) / np.sqrt(0.1)
    present, absent = densities(x, np.full(3, 0.1), 8, 0.5, 12)
    np.testing.assert_allclose(found, (pool(np.exp(present - absent), 0) > 1).mean(0), atol=0.01)
