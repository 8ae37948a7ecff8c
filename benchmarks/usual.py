"""The field's usual method: a plain Monte Carlo likelihood for one subject under VP9.

Parameters are a vector: four log mean precisions, the log scale, two correlations, and log-odds.
"""

import time
from functools import cache

import numpy as np

import observerzoo as oz

DRAWS = 1000
EVALUATIONS = 900
"""What one PyBADS start takes on VP9. That many evaluations are one "usual fit"."""

TYPICAL = np.array([*np.log([0.11, 0.11, 0.11, 0.26, 0.74]), 0.4, 0.75, 0.02])


@cache
def subject():
    """3,600 trials of the dissertation's design."""
    return oz.simulate("VP9", subjects=1, seed=8)


def arrays():
    trials = subject()
    condition = trials.table["condition"].map(trials.conditions.index).to_numpy(int)
    return trials.stimuli, condition, trials.table["response"].to_numpy()


def says_present(xp, stimuli, precision, error, rho, criterion):
    """Decisions for arrays shaped [..., item]; `criterion` includes the decision noise."""
    x = stimuli + error / xp.sqrt(precision)
    own, shared = 225 * (1 - rho), 225 * rho
    weight = precision / (1 + precision * own)
    variance = shared / (1 + shared * (weight.sum(-1, keepdims=True) - weight))
    mean = variance * ((weight * x).sum(-1, keepdims=True) - weight * x)
    gain = 1 + precision * (own + variance)
    local = (xp.log(gain) - precision * (x**2 - (x - mean) ** 2 / gain)) / 2
    return xp.logaddexp.reduce(local, axis=-1) - np.log(x.shape[-1]) + criterion > 0


def numpy_decisions(theta, stimuli, condition, draws, rng):
    shape = (len(stimuli), draws, stimuli.shape[1])
    scale, by_trial = np.exp(theta[4]), (slice(None), None, None)
    precision = rng.gamma(np.exp(theta[condition])[by_trial] / scale, scale, shape).clip(1e-30)
    rho = theta[5 + (condition == 3)][by_trial]
    criterion = theta[7] + 0.001 * rng.standard_normal(shape[:2])
    return says_present(np, stimuli[:, None], precision, rng.standard_normal(shape), rho, criterion)


def _log_likelihood(xp, p, response):
    p = 0.0005 + 0.999 * p
    return xp.log(xp.where(response == 1, p, 1 - p)).sum()


def numpy_likelihood(seed=0):
    (stimuli, condition, response), rng = arrays(), np.random.default_rng(seed)
    blocks = np.array_split(np.arange(len(stimuli)), 72)  # Each fits in the CPU's cache.

    def likelihood(theta):
        p = [numpy_decisions(theta, stimuli[i], condition[i], DRAWS, rng).mean(1) for i in blocks]
        return float(_log_likelihood(np, np.concatenate(p), response))

    return likelihood


def jax_likelihood(seed=0):
    """The same under `jax.jit`. JAX's gamma sampler would take most of the time, so NumPy draws
    one pool of precisions for each condition, which JAX resamples."""
    import jax
    import jax.numpy as jnp

    (stimuli, condition, response), rng = arrays(), np.random.default_rng(seed)
    shape, pool = (len(stimuli), DRAWS, stimuli.shape[1]), 1 << 16

    @jax.jit
    def compiled(theta, precisions, key):
        first, second, third = jax.random.split(key, 3)
        chosen = jax.random.bits(first, shape, "uint16")
        precision = precisions[condition[:, None, None], chosen]
        rho = theta[5 + (condition == 3)][:, None, None]
        criterion = theta[7] + 0.001 * jax.random.normal(second, shape[:2])
        error = jax.random.normal(third, shape)
        said = says_present(jnp, stimuli[:, None], precision, error, rho, criterion)
        return _log_likelihood(jnp, said.mean(1), response)

    def likelihood(theta):
        scale = np.exp(theta[4])
        precisions = rng.gamma(np.exp(theta[:4, None]) / scale, scale, (4, pool)).clip(1e-20)
        return float(compiled(theta, precisions, jax.random.key(rng.integers(1 << 31))))

    return likelihood


def cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


@cache
def usual_fit_seconds():
    likelihood = numpy_likelihood()
    return EVALUATIONS * min(cpu_seconds(likelihood, TYPICAL) for _ in range(3))


def row(job, ours, peer=None, peer_seconds=None, note=""):
    """By default, the peer is one usual fit."""
    peer_seconds = peer_seconds or usual_fit_seconds()
    return {
        "job": job,
        "ours_seconds": ours,
        "peer": peer or "one usual fit",
        "peer_seconds": peer_seconds,
        "ratio": peer_seconds / ours,
        "note": note,
    }
