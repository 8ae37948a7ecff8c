"""Run NUTS on a density, and judge whether the chains have converged."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
import nutpie
from arviz_stats.base import array_stats
from nutpie.compiled_pyfunc import from_pyfunc

from observerzoo.arrays import Array
from observerzoo.compiler.sobol import generator
from observerzoo.inference.hierarchy.density import Density
from observerzoo.inference.subject.mixture import Mixture
from observerzoo.models.parameters import level_off
from observerzoo.parallel.workers import Workers
from observerzoo.results.limits import chains_converged

_DEEPEST_TREE = 6
"""Ample in these coordinates, and a chain that is caught in a false peak soon ends."""
_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "step_size": "step_size",
    "n_steps": "n_steps",
    "depth": "tree_depth",
    "mean_tree_accept": "acceptance_rate",
    "logp": "lp",
}


@dataclass(frozen=True)
class Sampler:
    """The settings of one run of NUTS."""

    chains: int
    tune: int
    draws: int
    target_accept: float


@dataclass(frozen=True, eq=False)
class Run:
    """Every array starts with [chain, draw], but `covariance`, which is the mean over them.

    `values` and `log_priors` are by the name of the model's free variable.
    """

    positions: Array
    latent: Array  # [..., subject, value]
    link_values: Array  # [..., subject, value]
    mean: Array  # [..., subject, value]
    covariance: Array  # [value, value]
    values: dict[str, Array]
    log_priors: dict[str, Array]
    statistics: dict[str, Array]

    def followed_by(self, other: Run) -> Run:
        """With more draws of the same density at the end of each chain."""
        return _joined([self, other], 1)

    def diagnostics(self) -> dict[str, Any]:
        """The worst over every variable of the model and every subject's values."""
        parts = [x.reshape(*x.shape[:2], -1) for x in (*self.values.values(), self.latent)]
        values = np.moveaxis(np.concatenate(parts, -1), -1, 0)
        # A variable may hold constants, such as the zeros of a Cholesky factor.
        values = values[values.std((1, 2)) > 1e-12 * np.abs(values).max((1, 2))]
        r_hat = float(array_stats.rhat(values).max())
        bulk = float(array_stats.ess(values, method="bulk").min())
        tail = float(array_stats.ess(values, method="tail", prob=(0.05, 0.95)).min())
        divergences = int(self.statistics["diverging"].sum())
        found = {"r_hat": r_hat, "ess_bulk": bulk, "ess_tail": tail, "divergences": divergences}
        return found | {"converged": chains_converged(found)}

    def predictive(self, least: Array) -> list[Mixture]:
        """For each subject, a normal prior that holds wherever the group may well be.

        For the tails, the group's spread counts more, and the doubt in its mean more still.
        `least` adds to each value's variance.
        """
        within = 2.5 * self.covariance + np.diag(least)
        return [
            Mixture.normal(means.mean(0), within + 4 * np.atleast_2d(np.cov(means.T)))
            for means in flat(self.mean).swapaxes(0, 1)
        ]


def flat(draws: Array) -> Array:
    return draws.reshape(-1, *draws.shape[2:])


def sample(
    density: Density,
    sampler: Sampler,
    earlier: Run | None,
    stream: Hashable,
    workers: Workers,
    label: str,
) -> Run:
    """Chains start from draws of an `earlier` run, or else around the model's initial point."""
    rng, start = generator("starts", stream), density.graph.start
    if earlier is None:
        centres, jitter = [start] * sampler.chains, 1.0
    else:
        centres, jitter = list(rng.choice(flat(earlier.positions), sampler.chains)), 0.0
    streams = [(stream, chain) for chain in range(sampler.chains)]
    centres = [centre[: len(start)] for centre in centres]
    jobs = repeat(density), repeat(sampler), centres, repeat(jitter), streams
    return _joined(workers.map(label, _chain, *jobs), 0)


def _joined(runs: Sequence[Run], axis: int) -> Run:
    def join(parts: Sequence[Any]) -> Any:
        if isinstance(parts[0], dict):
            return {name: join([part[name] for part in parts]) for name in parts[0]}
        return np.concatenate(parts, axis)

    covariance = np.mean([run.covariance for run in runs], axis=0)
    return Run(**join([vars(run) for run in runs]) | {"covariance": covariance})


def _chain(
    density: Density, sampler: Sampler, centre: Array, jitter: float, stream: Hashable
) -> Run:
    rng, size = generator("nuts", stream), sum(density.blocks)

    def initial_point(seed: int) -> Array:
        point = np.random.default_rng(seed).uniform(-1, 1, size)
        point[: len(centre)] = centre + jitter * point[: len(centre)]
        return point

    # This compiles, where an error is still an ordinary exception.
    density.with_gradient(initial_point(0))
    model = from_pyfunc(
        size,
        lambda: density.with_gradient,
        lambda *_: lambda position: {"position": position},
        [np.dtype(float)],
        [(size,)],
        ["position"],
        make_initial_point_fn=initial_point,
    )
    trace = nutpie.sample(
        model,
        chains=1,
        cores=1,
        tune=sampler.tune,
        draws=sampler.draws,
        target_accept=sampler.target_accept,
        adaptation="low_rank",
        # The coordinates are nearly white, so only strong correlations are worth their noise.
        mass_matrix_eigval_cutoff=3,
        mass_matrix_gamma=1,
        maxdepth=_DEEPEST_TREE,
        # A step over a cliff of the likelihood is only rejected. It is no sign of bias.
        max_energy_error=1000 + density.deepest,
        seed=int(rng.integers(1 << 62)),
        save_warmup=False,
        progress_bar=False,
    )
    positions = np.array(trace["posterior"]["position"].to_numpy()[0])
    if len(positions) < sampler.draws:
        # nutpie answers Ctrl-C with a short trace that looks whole.
        raise KeyboardInterrupt
    statistics = {new: trace["sample_stats"][old].to_numpy() for old, new in _STATISTICS.items()}
    return _expanded(density, positions, statistics, rng)


def _expanded(
    density: Density, positions: Array, statistics: dict[str, Array], rng: np.random.Generator
) -> Run:
    """The model's variables at each position. A subject's site is drawn by its term."""
    latent, means, values, log_priors, covariance = [], [], [], [], np.zeros(())
    for position in positions:
        point = density.at(position)
        sites = (point.log_terms + rng.gumbel(size=point.log_terms.shape)).argmax(0)
        latent.append(point.latent[sites, np.arange(len(sites))])
        means.append(point.mean)
        values.append(point.values)
        log_priors.append(point.log_priors)
        covariance = covariance + point.covariance / len(positions)

    def named(draws: Sequence[Sequence[Array]]) -> dict[str, Array]:
        return {
            name: np.array([[x[i] for x in draws]]) for i, name in enumerate(density.graph.names)
        }

    low, high, softness = density.bounds
    link_values = level_off(np.array(latent), low, high, softness)
    arrays = positions[None], np.array([latent]), link_values[None], np.array([means])
    return Run(*arrays, covariance, named(values), named(log_priors), statistics)
