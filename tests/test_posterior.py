"""The compiled posterior and the PyMC model, against each other and against quadrature."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit, logsumexp, softmax

import observerzoo as oz
from observerzoo.inference.density import log_density
from observerzoo.inference.evidence import table_evidence
from observerzoo.inference.locating import Located
from observerzoo.inference.mixture import Mixture
from observerzoo.inference.nuts import Effort, sample
from observerzoo.inference.posterior import Posterior
from observerzoo.inference.pymc_model import build_model
from observerzoo.inference.sampling import sample_posterior
from observerzoo.likelihood import direct
from observerzoo.likelihood.cells import split
from observerzoo.likelihood.placement import whole_grid
from observerzoo.likelihood.table import Table
from observerzoo.models.hierarchy import group_terms
from observerzoo.models.layout import Layout
from observerzoo.parallel.workers import Serial


@pytest.fixture(scope="module")
def trials():
    return oz.simulate("EP4", subjects=2, trials=60, rho=[0, 1], seed=3)


@pytest.fixture(scope="module")
def sampled(trials):
    observer = oz.observer("EP9", as_published=True).variant(
        priors={"prior_present_subject_sd": "HalfNormal(0.2)"}
    )
    return sample_posterior(Layout.of(observer, trials), trials, 0, Serial())


def with_components(posterior, offsets):
    """The same posterior, described by other sites."""
    subjects = []
    for s in posterior.subjects:
        means = s.modes.means[0] + np.outer(offsets, np.sqrt(s.modes.covariances[0].diagonal()))
        weights = np.full(len(offsets), 1 / len(offsets))
        modes = Mixture(weights, means, np.array([s.modes.covariances[0]] * len(offsets)))
        subjects.append(replace(s, modes=modes))
    return replace(posterior, subjects=subjects)


def test_gradient_matches_finite_differences(sampled):
    compiled = with_components(sampled.posterior, [-0.5, 0.1, 0.6]).compiled()
    for position in sampled.run.flat("positions")[::1000]:
        gradient, spare = np.empty((2, len(position)))
        log_density(compiled, position, gradient)
        rises = [
            log_density(compiled, position + step, spare)
            - log_density(compiled, position - step, spare)
            for step in 1e-6 * np.eye(len(position))
        ]
        assert gradient == pytest.approx(np.array(rises) / 2e-6, rel=1e-4, abs=1e-4)


def test_pymc_model_is_the_posterior_that_fit_samples(sampled, trials):
    model = build_model(sampled.posterior, trials)
    options = {"model": model, "random_seed": 0}
    trace = pm.sample(1500, tune=500, chains=2, target_accept=0.95, progressbar=False, **options)
    assert trace["posterior"]["mean_precision"].dims == ("chain", "draw", "subject", "condition")
    layout = sampled.posterior.subjects[0].table.cells[0].layout
    link_values = layout.to_bounds(sampled.run.flat("latent"))
    for name in layout.free:
        ours, theirs = layout.natural(link_values, name), trace["posterior"][name].to_numpy()
        theirs = theirs.reshape(-1, *ours.shape[1:])
        below = (theirs < np.median(ours, axis=0)).mean(0)
        assert below == pytest.approx(np.full(below.shape, 0.5), abs=0.1)
        spreads = [stats.iqr(draws, axis=0) for draws in (ours, theirs)]
        assert spreads[0] == pytest.approx(spreads[1], rel=0.25)

    few = trace.isel(draw=slice(10))
    again = pm.sample_posterior_predictive(few, progressbar=False, **options)
    responses = again["posterior_predictive"]["response"].to_numpy().reshape(20, -1)
    assert np.corrcoef(responses.mean(0), trials.table["response"])[0, 1] > 0.3
    prior = pm.sample_prior_predictive(200, **options)
    assert prior["prior_predictive"]["response"].shape == (1, 200, len(trials))
    assert prior["prior"]["prior_present_subject_sd"].mean() == pytest.approx(0.16, abs=0.03)


@pytest.fixture(scope="module")
def alone(trials):
    """One subject with one free value, whose prior is Normal(-3, 1) and so allows quadrature."""
    priors = {
        "mean_precision_mu": "Normal(-3, 0.6)",
        "mean_precision_subject_sd": "Uniform(0.799, 0.801)",
    }
    observer = oz.observer("EP1", as_published=True).variant(prior_present=0.5, priors=priors)
    one = oz.read_trials(trials.table.query("subject == '1'"))
    return Layout.of(observer, one), one


def test_evidence_and_posterior_equal_quadrature_of_direct_simulation(alone):
    layout, one = alone
    cells, grid = split(layout, one)["1"], np.linspace(-7, 1, 161)
    log_joint = stats.norm.logpdf(grid, -3, 1)
    for cell in cells:
        p = cell.likelihood.probabilities(cell.values(layout.to_bounds(grid[:, None])), 16384, 0)
        log_joint += np.log(direct.observed(cell, p)).sum(1)
    evidence, weights = logsumexp(log_joint) + np.log(0.05), softmax(log_joint)
    fit = oz.fit(one, layout.observer, progress=False)
    assert fit.record["log_evidence"] == pytest.approx(evidence, abs=0.15)
    assert fit.trace["subjects"]["log_evidence"].item() == pytest.approx(evidence, abs=0.25)
    draws = np.log(fit.trace["posterior"]["mean_precision"])
    assert draws.mean() == pytest.approx(weights @ grid, abs=0.04)


def made_up(alone, log_likelihood, nodes, modes):
    """A posterior on a table of this function of log precision; and on a grid, its log density."""
    layout, one = alone
    cell = split(layout, one)["1"][0]
    grid = whole_grid(cell)
    (axis,) = grid.used
    fine = replace(grid, axes=(replace(axis, count=nodes),))
    step = fine.used[0].step
    padded = replace(axis, low=axis.low - step, high=axis.high + step, count=nodes + 2)
    values = log_likelihood(np.log(padded.values()))
    patch = replace(
        Table.coarse([cell], 0).patches[0][0],
        grid=fine,
        coefficients=np.float32(np.column_stack([0 * values, values])),
    )
    table, x = Table([cell], 0, ((patch,),)), np.linspace(-8, 2, 20001)
    log_joint = table.log_likelihood(layout.to_bounds(x[:, None]))[0] + stats.norm.logpdf(x, -3, 1)
    located = Located(table, Mixture.normal(np.array([-3.0]), np.eye(1)), modes)
    return Posterior(group_terms(layout, one), [located]), x, log_joint + np.log(0.0005)


@pytest.mark.parametrize("careful", [False, True])
def test_far_apart_modes_get_their_right_weights(alone, careful):
    """Two narrow peaks, and sites that misjudge their weights."""

    def peaks(x):
        return np.logaddexp(-(((x + 5) / 0.1) ** 2) / 2 + 1, -(((x + 2.5) / 0.2) ** 2) / 2)

    modes = Mixture(np.array([0.6, 0.4]), np.array([[-5.0], [-2.5]]), np.full((2, 1, 1), 0.03))
    posterior, x, log_joint = made_up(alone, peaks, 600, modes)
    run = sample(posterior, Effort(careful=careful), 0, Serial(), "")
    assert run.diagnostics()["r_hat"] < 1.01
    assert (run.latent < -4).mean() == pytest.approx(softmax(log_joint)[x < -4].sum(), abs=0.025)
    assert table_evidence(posterior, run, 0).value == pytest.approx(logsumexp(log_joint), abs=0.05)


def test_a_wall_and_a_spike_that_make_nutpie_diverge_are_sampled_rightly(alone):
    def rugged(x):
        return 3 * np.exp(-(((x + 2.5) / 0.02) ** 2) / 2) - 3000 * expit(-(x + 3.5) / 0.005)

    modes = Mixture.normal(np.array([-2.6]), np.full((1, 1), 0.4))
    posterior, x, log_joint = made_up(alone, rugged, 8000, modes)
    assert sample(posterior, Effort(chains=2), 0, Serial(), "").diagnostics()["divergences"] > 0
    run = sample(posterior, Effort(draws=4000, careful=True), 0, Serial(), "")
    assert run.diagnostics()["converged"]
    edges = np.array([-3.4, -3.2, -2.54, -2.46, -2, -1])
    expected = np.interp(edges, x, softmax(log_joint).cumsum())
    assert (run.latent.reshape(-1, 1) < edges).mean(0) == pytest.approx(expected, abs=0.025)
