"""The sampled density, against PyMC's own, quadrature, and planted faults."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

import observerzoo as oz
from observerzoo.inference import sampling
from observerzoo.inference.bridging import bridge
from observerzoo.inference.hierarchy.density import Density
from observerzoo.inference.hierarchy.joining import Sites, _join
from observerzoo.inference.hierarchy.model import built_in
from observerzoo.inference.hierarchy.nuts import Sampler, flat, sample
from observerzoo.inference.settings import Settings
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.likelihood.surrogate import SubjectLikelihood
from observerzoo.models.layout import Layout
from observerzoo.parallel.workers import Serial


@oz.simulator(responses=["low", "high"], parameters=[oz.Parameter("shift", (-8, 8), 0)])
def folded(random, s, shift):
    """The sign of the shift barely matters, so that a posterior has two modes."""
    return random.normal(s, 1) > np.abs(shift) + shift / 3


STRICT = folded.variant(
    lapse=0.02, priors={"shift_mu": "Normal(0, 2)", "shift_subject_sd": "Gamma(4, 4)"}
)
SHORT = Settings(draws=750, target_accept=0.8)
GRID = np.linspace(-7, 7, 1401)


@pytest.fixture(scope="module")
def trials():
    design = pd.DataFrame(
        {"subject": np.repeat([1, 2], 120), "s": np.tile(np.linspace(-1, 5, 120), 2)}
    )
    return oz.simulate(STRICT, pd.DataFrame({"subject": [1, 2], "shift": [1.2, 1.8]}), design)


@pytest.fixture(scope="module")
def exact(trials):
    """Each trial's log-likelihood [grid, trial], and the log joint of both subjects' shifts."""
    sign, shift = 2 * trials.responses - 1, Layout.of(STRICT, trials).to_bounds(GRID[:, None])
    z = sign * (trials.table["s"].to_numpy() - np.abs(shift) - shift / 3)
    logs = np.log(0.01 + 0.98 * stats.norm.cdf(z))
    total, difference = GRID[:, None] + GRID, GRID[:, None] - GRID
    spreads = stats.gamma(4, scale=1 / 4).ppf((np.arange(40) + 0.5) / 40)
    prior = sum(
        2
        * stats.norm.pdf(total, 0, np.sqrt(16 + 2 * sd**2))
        * stats.norm.pdf(difference, 0, sd * 2**0.5)
        for sd in spreads
    )
    return logs, np.log(prior / 40 * 0.01**2) + logs[:, :120].sum(1)[:, None] + logs[:, 120:].sum(1)


@pytest.mark.long
def test_modes_evidence_and_loo_equal_quadrature_within_their_stated_errors(trials, exact):
    logs, joint = exact
    marginals = softmax(joint).sum(1), softmax(joint).sum(0)
    pairs = zip(marginals, np.split(logs, 2, axis=1), strict=True)
    elpd = -sum(np.log(weights @ np.exp(-own)).sum() for weights, own in pairs)
    fits = [oz.fit(trials, STRICT, seed=seed, progress=False) for seed in range(4)]
    assert all(fit.trusted for fit in fits)
    positive = np.mean([(fit.draws["shift"] > 0).mean(("chain", "draw")) for fit in fits], axis=0)
    expected = [weights[GRID > 0].sum() for weights in marginals]
    assert 0.2 < expected[0] < 0.8
    assert positive == pytest.approx(expected, abs=0.04)
    scores = [
        [
            (fit.record["log_evidence"] - logsumexp(joint)) / fit.record["log_evidence_se"],
            (fit.trace["loo"]["elpd"].sum() - elpd) / fit.record["elpd_loo_mcse"],
        ]
        for fit in fits
    ]
    assert max(fit.record[x] for fit in fits for x in ("log_evidence_se", "elpd_loo_mcse")) < 0.2
    assert (np.sqrt(np.mean(np.square(scores), axis=0)) < 2).all()


@pytest.fixture(scope="module")
def posterior(trials):
    hierarchy = built_in(Layout.of(STRICT, trials), trials)
    return sampling.sample_posterior(hierarchy, SHORT, 0, Serial(), "")[0].posterior


def test_the_gradient_matches_finite_differences(posterior):
    density = posterior.density
    for position in flat(posterior.run.positions)[::500]:
        steps = 0.003 * np.eye(len(position))
        rise = density(position + steps) - density(position - steps)
        assert density.with_gradient(position)[1] == pytest.approx(rise / 0.006, rel=0.03, abs=0.02)


def test_sites_that_misjudge_the_modes_change_nothing(posterior, exact):
    wrong = Mixture(np.array([0.9, 0.1]), np.array([[-2.9], [1.5]]), np.full((2, 1, 1), 0.1))
    subjects = [replace(subject, modes=wrong) for subject in posterior.subjects]
    density = Density.of(posterior.graph, posterior.hierarchy, subjects)
    run = sample(density, Sampler(4, 300, 1500, 0.9), None, 0, Serial(), "")
    assert (run.latent[..., 0, 0] > 0).mean() == pytest.approx(
        softmax(exact[1])[GRID > 0].sum(), abs=0.06
    )
    found = bridge(
        density, run.positions, run.statistics["lp"], density.blocks, np.random.default_rng(0)
    )
    assert found.value == pytest.approx(posterior.evidence(0).value, abs=0.15)


def test_joining_preserves_a_normal_integral_in_three_dimensions():
    """With a likelihood of 1, the weights of any sites integrate to 1 over z."""
    rng = np.random.default_rng(0)
    root = rng.standard_normal((3, 3))
    prior = Mixture.normal(rng.standard_normal(3), root @ root.T + np.eye(3))
    modes = Mixture(
        np.array([0.3, 0.7]),
        rng.standard_normal((2, 3)),
        np.array([0.7, 0.9])[:, None, None] * prior.covariances,
    )
    z = 1.6 * rng.standard_normal((40_000, 3))
    sites = [np.repeat(x, len(z), axis=1) for x in Sites.of([prior], [modes])]
    weights = _join(np.tile(prior.means, (len(z), 1)), prior.covariances[0], z, *sites)[1]
    ratios = np.exp(logsumexp(weights, axis=0) - stats.norm.logpdf(z, 0, 1.6).sum(1))
    assert ratios.mean() == pytest.approx(1, abs=0.02)


def spoilt(posterior):
    """With the first subject's surrogate learnt from the second's responses."""
    first, second = posterior.subjects
    likelihood = SubjectLikelihood(first.known.likelihood.cells, second.known.likelihood.surrogates)
    known = replace(first.known, likelihood=likelihood, key="spoilt")
    return replace(posterior, subjects=[replace(second, known=known), second])


def test_a_wrong_surrogate_is_caught_refined_and_sampled_again(posterior, exact):
    mended = sampling.sample_and_check(spoilt(posterior), SHORT, 0, Serial(), "")
    assert mended.diagnostics["refinements"] >= 1
    assert mended.diagnostics["surrogate_error"] <= 0.25
    assert mended.evidence(0).value == pytest.approx(logsumexp(exact[1]), abs=0.2)


def test_a_wrong_surrogate_that_is_not_refined_is_reported(posterior):
    left = sampling.sample_and_check(
        spoilt(posterior), replace(SHORT, refinements=0), 0, Serial(), ""
    )
    assert left.diagnostics["surrogate_error"] > 1
    assert left.pointwise[1].check.passes(0.25)
