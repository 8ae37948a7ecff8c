"""The rules of the other tasks, against dense Gaussians and SciPy's distributions."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from dense import log_density
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp

import observerzoo as oz
from observerzoo.models import photons
from observerzoo.models.rules.correlated import correlated_noise
from observerzoo.models.rules.mean_orientation import posterior_mean

correlations = st.sampled_from([0, 0.3, 0.9, 0.999])
displays = (st.integers(1, 5), correlations | st.just(1), correlations, st.integers(0, 999))


def display(size, rho, noise_correlation, seed):
    rng = np.random.default_rng(seed)
    precision = rng.gamma(1, 0.1, size) + 1e-3
    prior = 225 * (rho + (1 - rho) * np.eye(size))
    noise = noise_correlation + (1 - noise_correlation) * np.eye(size)
    noise = noise / np.sqrt(np.outer(precision, precision))
    return rng.multivariate_normal(np.zeros(size), prior + noise), precision, prior, noise


@given(*displays, st.integers(1, 5), st.sampled_from([0, 6]))
def test_target_sets_match_dense_gaussians(size, rho, correlation, seed, targets, mean):
    x, precision, prior, noise = display(size, rho, correlation, seed)
    masks = [~np.isin(range(size), at) for at in combinations(range(size), min(targets, size))]
    each = [log_density(x - mean * m, prior * np.outer(m, m) + noise) for m in masks]
    local = np.clip(each - log_density(x - mean, prior + noise), -80, 80)
    found = correlated_noise.function(x, precision, 15, rho, correlation, mean, min(targets, size))
    assert found == pytest.approx(logsumexp(local) - np.log(len(masks)), rel=1e-3, abs=1e-3)


@given(*displays)
def test_posterior_mean_matches_dense_gaussians(size, rho, correlation, seed):
    x, precision, prior, noise = display(size, rho, correlation, seed)
    gain = np.linalg.solve(prior + noise, prior.mean(1))
    expected = gain @ x / np.sqrt(prior.mean() - gain @ prior.mean(1))
    found = posterior_mean.function(x, precision, 15, rho, correlation)
    assert found == pytest.approx(expected, rel=2e-3, abs=1e-4)


@pytest.mark.parametrize(
    ("model", "values", "design", "expected"),
    [
        ("correlated_EP", {"noise_correlation": 0.9}, {"rho": 1}, 0.903),
        ("correlated_EP", {"noise_correlation": 1}, {"rho": 1}, 1),
        ("correlated_EP", {"noise_correlation": 0.9}, {"rho": 0.5, "n_targets": 2}, 0.816),
        ("correlated_EP", {"noise_correlation": 1}, {"rho": 0.5, "n_targets": 2}, 1),
    ],
)
def test_compiled_rules_reach_the_ideal_and_its_limits(model, values, design, expected):
    trials = oz.make_design(subjects=1, trials=6000, **design)
    table = pd.DataFrame([{"mean_precision": 1 / 16, "prior_present": 0.5} | values])
    p = oz.predict(trials, model, table, draws=128)
    correct = np.where(trials.table["target_present"], p, 1 - p).mean()
    assert correct == pytest.approx(expected, abs=0.0015 if expected == 1 else 0.01)


@given(st.floats(0, 300), st.floats(0.01, 40), st.floats(0.05, 0.95))
def test_photon_rules_match_sums_over_counts(low, step, prior):
    high, counts, both = low + step, np.arange(600), np.array([0, 1])
    chances = stats.poisson.pmf(counts, [[low], [high]])
    joint = chances * [[1 - prior], [prior]]
    posterior = joint[1] / joint.sum(0).clip(1e-300)

    def says_high(simulator, *values):
        return [simulator.function(shown, low, high, *values)[1] for shown in both]

    best = says_high(photons.most_probable, 1, prior)
    assert prior * best[1] + (1 - prior) * (1 - best[0]) == pytest.approx(joint.max(0).sum())
    matching = says_high(photons.probability_matching, 1, prior)
    assert matching == pytest.approx(chances @ posterior, abs=1e-7)
    wins = chances[1] @ (chances[0].cumsum() - chances[0] / 2)
    assert says_high(photons.larger_count, 1) == pytest.approx([1 - wins, wins])


def test_too_many_sets_of_targets_are_refused():
    with pytest.raises(oz.InputError, match="601,080,390 ways"):
        oz.simulate("targets_EP", subjects=1, trials=4, set_size=32, n_targets=16)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("photon_map", {"quantum_efficiency": "shared"}, "step function"),
        ("frequency_of_seeing", {"count_threshold": 2.5}, "whole number"),
        ("signal_detection", {"mean_precision": 1}, "has no 'mean_precision'"),
    ],
)
def test_meaningless_settings_are_refused(model, settings, message):
    with pytest.raises(oz.InputError, match=message):
        oz.observer(model).variant(**settings)
