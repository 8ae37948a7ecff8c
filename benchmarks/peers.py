"""One subject under VP9, by PyBADS and PyVBMC, in CPU seconds.

PyBADS runs in full on PyIBS. Its runs on the two fixed-draw likelihoods are extrapolated from the
time of one evaluation. Each estimate is scored by direct simulation, to an error of 0.1 nats.
"""

import os
import tempfile
import time

import numpy as np
import usual
from pybads import BADS
from pyibs import IBS
from pyvbmc import VBMC
from scipy.special import expit, logit

import observerzoo as oz
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.likelihood import direct
from observerzoo.likelihood.cells import split
from observerzoo.models.hierarchy import single_subject_prior
from observerzoo.models.layout import Layout

HARD = np.array([[-8.4] * 4 + [-7, 0, 0, -2], [2.3] * 4 + [3.2, 1, 1, 2]])
PLAUSIBLE = np.array([[-4] * 4 + [-2.5, 0.1, 0.1, -0.2], [-1] * 4 + [0.5, 0.9, 0.9, 0.2]])


def inverse_binomial(repeats):
    """θ → an unbiased log-likelihood and its SD."""
    stimuli, condition, response = usual.arrays()

    def respond(theta, rows, rng):
        said = usual.numpy_decisions(theta, stimuli[rows], condition[rows], 1, rng)[:, 0]
        return np.where(rng.random(len(rows)) < 0.001, rng.integers(2, size=len(rows)), said)

    ibs = IBS(respond, response, vectorized=True)
    return lambda theta: ibs(theta, repeats, additional_output="std", return_positive=True)


def ours(method):
    options = {"method": method, "as_published": True, "progress": False}
    oz.fit(oz.simulate("VP9", subjects=1, trials=10), "VP9", **options)
    with tempfile.TemporaryDirectory() as os.environ["OBSERVERZOO_CACHE"]:
        start = time.process_time()
        result = oz.fit(usual.subject(), "VP9", **options)
        seconds = time.process_time() - start
    del os.environ["OBSERVERZOO_CACHE"]
    return result, seconds


def maximum_likelihood():
    fit, seconds = ours("mle")
    best = fit.table["log_likelihood"].item()
    job, compiled = "maximum likelihood, one subject", usual.jax_likelihood()
    once = min(usual.cpu_seconds(compiled, usual.TYPICAL) for _ in range(3))
    yield usual.row(job, seconds, "PyBADS, NumPy", note="extrapolated")
    yield usual.row(job, seconds, "PyBADS, jax.jit", once * usual.EVALUATIONS, "extrapolated")

    likelihood = inverse_binomial(repeats=20)

    def loss(theta):
        value, sd = likelihood(np.ravel(theta))
        return -value, sd

    options = {"uncertainty_handling": True, "specify_target_noise": True, "display": "off"}
    start = time.process_time()
    found = BADS(loss, PLAUSIBLE.mean(0), *HARD, *PLAUSIBLE, options=options).optimize()
    taken, link_values = time.process_time() - start, np.ravel(found["x"]).copy()
    link_values[5:7] = logit(link_values[5:7].clip(1e-7, 1 - 1e-7))
    cells = split(
        Layout.of(oz.observer("VP9", as_published=True), usual.subject()), usual.subject()
    )["1"]
    theirs = direct.log_likelihood(cells, link_values, 0.1, 0)[0]
    note = f"one start, {found['func_count']} evaluations; ours {best:.1f}, theirs {theirs:.1f}"
    yield usual.row(job, seconds, "PyBADS, PyIBS", taken, note)


def evidence():
    """PyVBMC gets our single-subject prior, and noise of about 3 nats, the most that it advises."""
    fit, seconds = ours("nuts")
    prior, likelihood = Mixture.normal(*single_subject_prior(fit.layout)), inverse_binomial(200)

    def log_joint(latent):
        theta = fit.layout.to_bounds(np.ravel(latent))
        theta[5:7] = expit(theta[5:7])
        value, sd = likelihood(theta)
        return value + prior.log_density(np.atleast_2d(latent))[0], sd

    mean, sd = prior.means, np.sqrt(prior.covariances[0].diagonal())
    bounds = mean - np.inf, mean + np.inf, mean - sd, mean + sd
    start = time.process_time()
    options = {"specify_target_noise": True, "display": "off"}
    _, result = VBMC(log_joint, mean, *bounds, options=options).optimize()
    own = fit.trace["subjects"]
    note = (
        f"evidence: ours {own['log_evidence'].item():.1f} ± {own['log_evidence_se'].item():.1f}, "
        f"their lower bound {result['elbo']:.1f} ± {result['elbo_sd']:.1f}"
    )
    job = "posterior and evidence, one subject"
    yield usual.row(job, seconds, "PyVBMC, PyIBS", time.process_time() - start, note)
