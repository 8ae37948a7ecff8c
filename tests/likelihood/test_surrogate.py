"""Direct simulation, the surrogate and its check, against closed forms and planted faults."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import observerzoo as oz
from observerzoo.inference.pointwise import pointwise, shuffled
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.inference.subject.posterior import alone, focus, importance_sample
from observerzoo.likelihood import direct
from observerzoo.likelihood.cells import split
from observerzoo.likelihood.cliffs import across, find_cliff
from observerzoo.likelihood.evaluation import evaluate
from observerzoo.likelihood.regression import Errors, Regression
from observerzoo.likelihood.representatives import representatives
from observerzoo.likelihood.surrogate import SubjectLikelihood, pack
from observerzoo.models.layout import Layout

PARAMETERS = [oz.Parameter("sigma", (0.1, 30), 3), oz.Parameter("bias", (-10, 10), 0)]


@oz.simulator(responses=["left", "right"], parameters=PARAMETERS)
def side(random, s, sigma, bias):
    return random.normal(s, sigma) > bias


@oz.simulator(responses=oz.Interval(-60, 60), parameters=PARAMETERS)
def estimate(random, s, sigma, bias):
    return oz.Normal(random.normal(s, sigma) + bias, 2)


def closed_form(observer, trials, natural):
    sigma, bias, lapse = natural.T[..., None]
    s, said = trials.table["s"].to_numpy(), trials.responses
    if observer is side:
        p, guess = stats.norm.cdf((2 * said - 1) * (s - bias) / sigma), 1 / 2
    else:
        p, guess = stats.norm.pdf(said, s + bias, np.hypot(sigma, 2)), 1 / 120
    return np.log(lapse * guess + (1 - lapse) * p).sum(1)


def learnt(observer):
    design = pd.DataFrame({"subject": 1, "s": np.random.default_rng(0).uniform(-9, 9, 300)})
    trials = oz.simulate(observer, pd.DataFrame([{"sigma": 3, "bias": 1, "lapse": 0.05}]), design)
    subject, evidence = alone(split(Layout.of(observer, trials), trials)["1"], Settings(), 0)
    known = focus(subject.known, subject.prior, 0.25, Settings()).known
    latent = importance_sample(known, subject.prior, np.random.default_rng(0))[0]
    return trials, known, known.layout.to_bounds(latent), subject.prior, evidence


@pytest.fixture(scope="module")
def binary():
    return learnt(side)


@pytest.mark.parametrize("observer", [side, estimate], ids=["labels", "a density"])
def test_surrogate_gradient_and_evidence_agree_with_the_closed_form(observer):
    trials, known, points, prior, evidence = learnt(observer)
    layout = known.layout
    exact = closed_form(observer, trials, layout.from_link(points))
    assert (known.likelihood(points) - exact).std() < 0.25 < exact.std() / 3

    packed = pack([known.likelihood.surrogates])
    slopes = evaluate(points[:20, None].copy(), np.ones((20, 1), bool), *packed, True)[1][:, 0]
    for step, slope in zip(0.003 * np.eye(3), slopes.T, strict=True):
        rise = known.likelihood(points[:20] + step) - known.likelihood(points[:20] - step)
        assert slope == pytest.approx(rise / 0.006, rel=0.02, abs=0.05)

    proposal = Mixture.normal(points.mean(0), 3 * np.cov(points.T))
    latent = proposal.sample(20_000, np.random.default_rng(1))
    logs = closed_form(observer, trials, layout.from_link(layout.to_bounds(latent)))
    logs += prior.log_density(latent) - proposal.log_density(latent)
    assert evidence.trusted and evidence.estimate.error < 0.15
    expected = np.logaddexp.reduce(logs) - np.log(len(logs))
    assert evidence.estimate.value == pytest.approx(
        expected, abs=3 * evidence.estimate.error + 0.03
    )


class Faulty(SubjectLikelihood):
    """The closed form with an error of our choosing."""

    def simulated_part(self, link_values):
        return self.exact + self.fault


def verdicts(binary, fault, count=20):
    trials, known, points, *_ = binary
    rng, passed = np.random.default_rng(0), []
    for _ in range(count):
        chosen, likelihood = rng.choice(points, 400), Faulty(known.likelihood.cells, ())
        exact = closed_form(side, trials, known.layout.from_link(chosen[shuffled(400)]))
        vars(likelihood).update(exact=exact, fault=fault(rng))
        wrong = replace(known, likelihood=likelihood, key=str(likelihood.fault))
        passed.append(pointwise(wrong, chosen, 0.25).check.passes(0.25))
    return sum(passed)


def test_the_check_has_its_stated_power(binary):
    assert verdicts(binary, lambda rng: 0.4 * rng.standard_normal(400)) <= 1
    assert verdicts(binary, lambda rng: 3.0 * (rng.random(400) < 0.05)) <= 1
    assert verdicts(binary, lambda rng: 5 + 0.1 * rng.standard_normal(400)) >= 19
    assert verdicts(binary, lambda rng: np.full(400, np.nan), 1) == 0


def test_a_surrogate_grows_to_wherever_a_prior_takes_the_posterior(binary):
    trials, known, points, *_ = binary
    far = points.mean(0) + [8, -8, 0] * points.std(0)
    prior = Mixture.normal(far, np.diag(points.var(0)) / 25)
    moved = focus(known, prior, 0.25, Settings()).known
    latent = importance_sample(moved, prior, np.random.default_rng(0))[0]
    there = known.layout.to_bounds(latent)
    exact = closed_form(side, trials, known.layout.from_link(there))
    assert there.mean(0)[:2] == pytest.approx(far[:2], abs=points.std(0)[1])
    assert (moved.likelihood(there) - exact).std() < 0.25


def test_direct_simulation_states_its_error_honestly(binary):
    trials, known, points, *_ = binary
    found = [direct.log_likelihood(known.simulated, points[0], 0.1, i) for i in range(30)]
    values, errors = np.array(found).T
    (exact,) = closed_form(side, trials, known.layout.from_link(points[:1]))
    assert errors.max() <= 0.1
    assert np.sqrt(np.mean((values - exact) ** 2) / np.mean(errors**2)) == pytest.approx(1, abs=0.4)


def test_a_rare_response_gets_the_draws_to_show():
    """One response has a probability of 0.001, and the lapse is far smaller."""
    table = pd.DataFrame({"subject": 1, "s": [-3.09, *np.linspace(3, 9, 999)], "response": "right"})
    trials = oz.read_trials(table, needs=side.needs, trust=True)
    layout = Layout.of(side, trials)
    (cell,), natural = split(layout, trials)["1"], np.tile([1, 0, 1e-6], (200, 1))
    draws, exact, errors = direct.first_draws(cell), closed_form(side, trials, natural[:1]), []
    for turn in range(3):
        simulated = direct.simulate(cell, layout.to_link(natural), draws, turn, 1)
        errors.append(np.abs(simulated.total - exact).mean())
        draws = np.maximum(direct.LEAST_DRAWS, simulated.fewest_draws)
    assert errors[0] > 3 and max(errors[1:]) < 0.8


@given(st.lists(st.floats(0, 50), min_size=1, max_size=30), st.floats(0.01, 10))
def test_draws_are_allocated_to_meet_the_variance(difficulties, variance):
    (draws,) = direct.allocate([np.array(difficulties)], variance)
    assert (np.diff(draws[np.argsort(difficulties)]) >= 0).all()
    if draws.max() < direct.MOST_DRAWS:
        assert (difficulties / draws).sum() <= 2**0.5 * variance * 1.001


def independent(count):
    return Errors.of(np.ones(count), np.zeros(count), np.arange(count))


@given(st.lists(st.integers(0, 3), min_size=1, max_size=12), st.integers(0, 99))
def test_errors_are_whitened_as_by_dense_algebra(group, seed):
    group, rng = np.array(group), np.random.default_rng(seed)
    own, shared = rng.uniform(0.1, 3, len(group)), rng.uniform(0, 5, 4)[group]
    covariance = np.diag(own) + (group[:, None] == group) * shared
    whiten = Errors.of(own, shared, group).whiten.toarray()
    assert whiten @ covariance @ whiten.T == pytest.approx(np.eye(len(group)), abs=1e-9)


def test_a_slanting_cliff_is_found_and_then_followed():
    rng = np.random.default_rng(0)
    x, plane = rng.standard_normal((1000, 3)), np.array([2, -1, 2]) / 3
    truth = np.sin(x) + (x @ plane > 0.5)[:, None] * (1 + x / 4)
    plain = Regression.learn(x, truth, independent(1000), 100)
    harm = ((plain.fitted - truth) ** 2).sum(1)
    cliff = find_cliff(x, plain, harm, rng)
    assert np.abs(cliff / np.linalg.norm(cliff[:3])) == pytest.approx([*abs(plane), 0.5], abs=0.03)
    stepped = plain.with_feature(across(cliff, x), 100)
    assert ((stepped.fitted - truth) ** 2).sum() < harm.sum() / 5


def test_a_few_weighted_trials_give_the_sum_of_all_at_new_points():
    rng = np.random.default_rng(0)
    components, loadings = rng.standard_normal((800, 3)), rng.normal(0, 0.05, (3, 5000))
    logs = stats.norm.logcdf(rng.standard_normal(5000) + components @ loadings).astype(np.float32)
    chosen, counts, tilt = representatives(
        logs[:400], components[:400], np.ones(400) / 400, 0.02, rng
    )
    total = logs[:, chosen] @ counts + components @ tilt[:3] + tilt[3]
    assert len(chosen) < 200
    assert (total - logs.sum(1, dtype=float))[400:].std() < 0.05 < logs.sum(1).std() / 100


def test_regression_finds_the_one_direction_of_twelve_that_bends():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((900, 12))
    truth = np.tanh(x[:, :1] + x[:, 1:2]) + x.sum(1, keepdims=True) / 4
    noisy = truth + 0.1 * rng.standard_normal(truth.shape)
    fitted = Regression.learn(x, noisy, independent(900), 200).fitted
    assert (fitted - truth).std() < 0.1 < (truth - x @ np.linalg.lstsq(x, truth)[0]).std() / 2
