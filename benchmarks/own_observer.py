"""Observers as a user writes them with `oz.simulator`, beside what they would otherwise use."""

import numpy as np
import pandas as pd
import usual
from scipy import special

import observerzoo as oz
from observerzoo.likelihood.cells import split
from observerzoo.models.layout import Layout

TRIALS, DRAWS = 1000, 1024


@oz.simulator(
    responses=[0, 1],
    parameters=[
        oz.Parameter("mean_precision", (0.5, 300), 20),
        oz.Parameter("scale", (0.5, 300), 20),
        oz.Parameter("criterion", (-3, 3), 0),
    ],
)
def von_mises_search(random, s, mean_precision, scale, criterion):
    kappa = oz.concentration(random.gamma(mean_precision / scale, scale, len(s)))
    x = random.vonmises(s, kappa)
    evidence = kappa * np.cos(x) - oz.log_i0(kappa)
    return np.log(np.exp(evidence).mean()) > criterion


def jax_search(stimuli):
    """The same under `jax.jit`: a key and the three parameters → each trial's P(say present).

    JAX has no von Mises sampler. This one is Best and Fisher's, with six tries. The second function
    gives every trial the same draws, which is faster, but lets their errors add up.
    """
    import jax
    import jax.numpy as jnp
    from jax.scipy.special import i0e

    kappas = np.geomspace(1e-2, 1e4, 500)
    precisions = kappas * special.i1e(kappas) / special.i0e(kappas)
    shape, s = (len(stimuli), DRAWS, stimuli.shape[1]), stimuli[:, None]

    def von_mises(key, kappa):
        r = (1 + jnp.sqrt(1 + 4 * kappa**2)) / (2 * kappa)
        cosine = jnp.ones_like(kappa)
        *tries, last = jax.random.split(key, 7)
        for first, second in map(jax.random.split, tries):
            z = jnp.cos(np.pi * jax.random.uniform(first, kappa.shape))
            f = (1 + r * z) / (r + z)
            c = kappa * (r - f)
            accepted = c * jnp.exp(1 - c) > jax.random.uniform(second, kappa.shape)
            cosine = jnp.where(accepted, f, cosine)
        return jax.random.rademacher(last, kappa.shape) * jnp.arccos(cosine.clip(-1, 1))

    def draw(key, shape, mean_precision, scale):
        first, second = jax.random.split(key)
        precision = scale * jax.random.gamma(first, mean_precision / scale, shape)
        kappa = jnp.interp(precision, precisions, kappas)
        return kappa, von_mises(second, kappa), jnp.log(i0e(kappa)) + kappa

    def decide(kappa, error, log_i0, criterion):
        evidence = kappa * jnp.cos(s + error) - log_i0
        return (jnp.log(jnp.exp(evidence).mean(-1)) > criterion).mean(1)

    def as_written(key, mean_precision, scale, criterion):
        return decide(*draw(key, shape, mean_precision, scale), criterion)

    def shared(key, mean_precision, scale, criterion):
        return decide(*draw(key, shape[1:], mean_precision, scale), criterion)

    return {"jax.jit": jax.jit(as_written), "jax.jit, one set of draws": jax.jit(shared)}


def decisions():
    """Von Mises search among four items, with variable precision."""
    import jax

    stimuli = np.random.default_rng(0).uniform(-np.pi, np.pi, (TRIALS, 4))
    stimuli[::2, 0] = 0
    table = pd.DataFrame(stimuli, columns=["s1", "s2", "s3", "s4"]).assign(subject=1, response=1)
    trials = oz.read_trials(table, needs=von_mises_search.needs)
    ((cell,),) = split(Layout.of(von_mises_search, trials), trials).values()
    inputs = np.array([[np.log(20), np.log(20), 0]])
    p = cell.simulate(inputs, 64 * DRAWS, "exact")[0, np.argsort(cell.rows)]
    ours = min(usual.cpu_seconds(cell.simulate, inputs, DRAWS, seed) for seed in range(10))
    for peer, compiled in jax_search(stimuli).items():

        def run(seed, compiled=compiled):
            return np.asarray(compiled(jax.random.key(seed), 20.0, 20.0, 0.0))

        gap = np.sqrt(np.mean((run(0) - p) ** 2))
        theirs = min(usual.cpu_seconds(run, seed) for seed in range(3))
        each = [f"{1e9 * seconds / TRIALS / DRAWS:.1f}" for seconds in (ours, theirs)]
        note = f"{' against '.join(each)} ns a decision; probabilities differ by {gap:.3f} (RMS)"
        yield usual.row("von Mises search", ours, peer, theirs, note)
