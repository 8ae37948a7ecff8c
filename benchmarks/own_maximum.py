"""One subject's maximum likelihood under a user's observer, beside PyBADS on PyIBS.

The observer has seven parameters, all of which act on each of 2,000 trials. Times are CPU seconds
with the code compiled. Every estimate is scored afresh by direct simulation.
"""

import os
import tempfile
import time

import numpy as np
import pandas as pd
import usual
from pybads import BADS
from pyibs import IBS
from scipy.special import i0e, i1e

import observerzoo as oz

TRIALS, SIZES = 2000, (2, 4, 6)
PEER_SECONDS = 270
"""PyBADS gets as many evaluations as take about this long."""

# Hard bounds, PyBADS's plausible ones, and the true value. The first three are searched as logs.
RANGES = {
    "mean_precision": (0.5, 300, 5, 100, 40),
    "scale": (0.5, 300, 3, 60, 12),
    "decision_noise": (0.05, 5, 0.1, 1.5, 0.5),
    "power": (-2, 1, -1.2, 0, -0.7),
    "offset": (-0.5, 0.5, -0.15, 0.15, 0.06),
    "criterion": (-3, 3, -0.7, 0.7, 0.2),
    "lapse": (0.001, 0.5, 0.01, 0.15, 0.04),
}
_KAPPAS = np.geomspace(1e-3, 1e5, 400)
_PRECISIONS = _KAPPAS * i1e(_KAPPAS) / i0e(_KAPPAS)


def display(random):
    s = random.uniform(-np.pi, np.pi, random.choice(SIZES))
    s[0] *= random.integers(2)
    return {"s": random.permutation(s)}


@oz.simulator(
    responses=[0, 1],
    parameters=[oz.Parameter(name, x[:2], (x[2] + x[3]) / 2) for name, x in RANGES.items()],
    design=display,
)
def search(random, s, mean_precision, scale, decision_noise, power, offset, criterion):
    mean = mean_precision * len(s) ** power
    kappa = oz.concentration(random.gamma(mean / scale, scale, len(s)))
    evidence = kappa * np.cos(random.vonmises(s, kappa) - offset) - oz.log_i0(kappa)
    return np.log(np.exp(evidence).mean()) + random.normal(0, decision_noise) > criterion


def natural(point):
    return np.r_[np.exp(point[:3]), point[3:]]


def in_numpy(point, stimuli, rng):
    """The same for many trials at once, as PyIBS wants it."""
    mean_precision, scale, decision_noise, power, offset, criterion, lapse = natural(point)
    sizes, variable = np.isfinite(stimuli).sum(1), np.empty(len(stimuli))
    for size in SIZES:
        s = stimuli[sizes == size, :size]
        precision = rng.gamma(mean_precision * size**power / scale, scale, s.shape)
        kappa = np.interp(precision, _PRECISIONS, _KAPPAS)
        ratios = np.exp(kappa * (np.cos(rng.vonmises(s, kappa) - offset) - 1)) / i0e(kappa)
        variable[sizes == size] = np.log(ratios.mean(1) + 1e-300)
    said = variable + rng.normal(0, decision_noise, len(stimuli)) > criterion
    return np.where(rng.random(len(said)) < lapse, rng.integers(2, size=len(said)), said)


def score(trials, values):
    return oz.log_likelihood(trials, search, values, seed=1, draws=1 << 15).sum()


def ours(trials):
    options = {"method": "mle", "cores": 1, "progress": False}
    oz.fit(oz.simulate(search, subjects=1, trials=12), search, **options)
    with tempfile.TemporaryDirectory() as os.environ["OBSERVERZOO_CACHE"]:
        start = time.process_time()
        fit = oz.fit(trials, search, **options)
        seconds = time.process_time() - start
    del os.environ["OBSERVERZOO_CACHE"]
    return seconds, score(trials, fit.parameters)


def theirs(trials, noise):
    """One start, with as many repeats of IBS as give this SD at the true values."""
    ranges = np.array(list(RANGES.values()), float).T
    ranges[:, :3] = np.log(ranges[:, :3])
    options = {"vectorized": True, "neg_logl_threshold": TRIALS * np.log(2), "random_seed": 0}
    ibs = IBS(in_numpy, trials.responses.astype(int), trials.numbers("s"), **options)
    repeats = round(20 * (ibs(ranges[4], 20, additional_output="std")[1] / noise) ** 2)
    allowed = int(PEER_SECONDS / usual.cpu_seconds(ibs, ranges[4], repeats))

    def loss(point):
        return ibs(np.ravel(point), repeats, additional_output="std")

    options = {"uncertainty_handling": True, "specify_target_noise": True, "display": "off"}
    options |= {"max_fun_evals": allowed, "random_seed": 0}
    start = time.process_time()
    found = BADS(loss, ranges[2:4].mean(0), *ranges[:4], options=options).optimize()
    seconds, count = time.process_time() - start, found["func_count"]
    values = pd.DataFrame([natural(np.ravel(found["x"]))], columns=list(RANGES))
    note = f"{repeats} repeats, {count} evaluations" + ", cut short" * (count >= allowed)
    return seconds, score(trials, values), note


def run():
    """PyIBS advises an SD of 1 for PyBADS. One of 5 is the quick and rough way."""
    truth = pd.DataFrame([{name: x[4] for name, x in RANGES.items()}])
    trials = oz.simulate(search, truth, subjects=1, trials=TRIALS)
    seconds, best = ours(trials)
    for noise in (5, 1):
        taken, found, note = theirs(trials, noise)
        note += f"; ours {best:.1f}, theirs {found:.1f}, the truth {score(trials, truth):.1f}"
        peer = f"PyBADS, PyIBS with an SD of {noise}"
        yield usual.row("maximum likelihood, 7 parameters", seconds, peer, taken, note)
