"""Run NUTS on a compiled posterior, and judge whether the chains have converged."""

import types
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import repeat
from math import isfinite
from typing import Any

import numba
import numpy as np
import nutpie
from arviz_stats.base import array_stats
from numpy.typing import NDArray
from nutpie.compile_pymc import CompiledPyMCModel

from observerzoo.compiler.compiled import jit, own_folder, stash, unstash
from observerzoo.inference import walnuts
from observerzoo.inference.density import Density, log_density
from observerzoo.inference.posterior import Posterior
from observerzoo.likelihood.draws import generator
from observerzoo.parallel.workers import Workers
from observerzoo.results.limits import MAX_R_HAT, MIN_ESS

type Array = NDArray[np.float64]

_STATISTICS = ("diverging", "energy", "step_size", "n_steps", "depth", "mean_tree_accept", "logp")
_KIND: Any = None


@dataclass(frozen=True)
class Effort:
    """A `careful` run is by `walnuts`, and any other by nutpie, which is faster."""

    chains: int = 4
    tune: int = 300
    draws: int = 1000
    target_accept: float = 0.9
    careful: bool = False


@dataclass(frozen=True, eq=False)
class Run:
    """Every array starts with [chain, draw]."""

    positions: Array
    log_density: Array
    group: Array
    latent: Array
    statistics: dict[str, Array]

    def flat(self, name: str) -> Array:
        values = getattr(self, name)
        return values.reshape(-1, *values.shape[2:])

    def diagnostics(self) -> dict[str, Any]:
        """The worst over every group-level value and every subject's."""
        values = np.concatenate([self.group, self.latent.reshape(*self.group.shape[:2], -1)], -1)
        values = np.moveaxis(values, -1, 0)
        r_hat = float(array_stats.rhat(values).max())
        bulk = float(array_stats.ess(values, method="bulk").min())
        divergences = int(self.statistics["diverging"].sum())
        tail = float(array_stats.ess(values, method="tail", prob=(0.05, 0.95)).min())
        mixed = r_hat <= MAX_R_HAT and min(bulk, tail) >= MIN_ESS
        return {
            "r_hat": r_hat,
            "ess_bulk": bulk,
            "ess_tail": tail,
            "divergences": divergences,
            "mixed": mixed,
            "converged": mixed and divergences == 0,
        }


def sample(posterior: Posterior, effort: Effort, stream: Any, workers: Workers, label: str) -> Run:
    posterior.compiled()  # Or else each chain's thread would pack its own copy of the tables.
    streams = [(stream, chain) for chain in range(effort.chains)]
    return _join(workers.map(label, _chain, repeat(posterior), repeat(effort), streams))


def _join(chains: Sequence[tuple[Any, ...]]) -> Run:
    *arrays, statistics = zip(*chains, strict=True)
    joined = {name: np.array([chain[name] for chain in statistics]) for name in _STATISTICS}
    positions, log_densities, group, latent = map(np.array, arrays)
    return Run(positions, log_densities, group, latent, joined)


def _chain(posterior: Posterior, effort: Effort, stream: Any) -> tuple[Any, ...]:
    rng, compiled, size = generator("nuts", stream), posterior.compiled(), sum(posterior.blocks)
    spread = np.where(np.arange(size) < posterior.blocks[0], 1.0, 2.0)
    if effort.careful:
        start = spread * rng.uniform(-1, 1, size)
        positions, statistics = walnuts.chain(compiled, start, effort.tune, effort.draws, rng)
    else:
        positions, statistics = _nutpie(compiled, spread, effort, int(rng.integers(1 << 62)))
    return positions, *posterior.evaluate(positions, rng), statistics


def _nutpie(compiled: Density, spread: Array, effort: Effort, seed: int) -> tuple[Array, Any]:
    pointers, size = np.zeros(4096, np.uint8), len(spread)
    _stash(pointers, compiled)
    model = CompiledPyMCModel(
        compiled_logp_func=_callback(numba.typeof(compiled)),
        compiled_expand_func=_copy,
        initial_point_func=lambda seed: spread * np.random.default_rng(seed).uniform(-1, 1, size),
        user_data=pointers,
        n_expanded=size,
        shape_info=(["position"], None, [(size,)]),
        _n_dim=size,
        _shapes={"position": (size,)},
        _coords={},
        dims={},
        shared_data={},
        shared_var_keys={},
        logp_func=None,
        expand_func=None,
    )
    trace = nutpie.sample(
        model,
        chains=1,
        cores=1,
        tune=effort.tune,
        draws=effort.draws,
        target_accept=effort.target_accept,
        seed=seed,
        save_warmup=False,
        progress_bar=False,
    )
    positions = trace["posterior"]["position"].to_numpy()[0]
    if len(positions) < effort.draws:
        # nutpie answers Ctrl-C with a short trace that looks whole.
        raise KeyboardInterrupt
    return positions, {name: trace["sample_stats"][name].to_numpy()[0] for name in _STATISTICS}


@jit
def _stash(pointers: Any, compiled: Any) -> None:
    stash(pointers, compiled)


@jit
def _log_density(pointers: Any, kind: Any, position: Any, gradient: Any) -> float:
    return log_density(unstash(pointers, kind), position, gradient)


def _entry(size: Any, position: Any, gradient: Any, value: Any, pointers: Any) -> int:
    """nutpie's C interface, in which 4 means a divergence."""
    slopes = numba.carray(gradient, (np.int64(size),))
    value[0] = _log_density(pointers, _KIND, numba.carray(position, slopes.shape), slopes)
    total = value[0]
    for slope in slopes:
        total += slope
    return 0 if isfinite(total) else 4


def _expand(size: Any, expanded: Any, position: Any, out: Any, pointers: Any) -> int:
    for i in range(size):
        out[i] = position[i]
    return 0


_SIZE, _VECTOR, _DATA = numba.uint64, numba.types.CPointer(numba.float64), numba.types.voidptr
with own_folder():
    _copy = numba.cfunc(numba.int64(_SIZE, _SIZE, _VECTOR, _VECTOR, _DATA), cache=True)(_expand)


@cache
def _callback(kind: Any) -> Any:
    """`_entry`, compiled for the numba type of a `Density`, which only an instance can tell."""
    entry = types.FunctionType(_entry.__code__, globals() | {"_KIND": kind})
    with own_folder():
        signature = numba.int64(_SIZE, _VECTOR, _VECTOR, _VECTOR, _DATA)
        return numba.cfunc(signature, cache=True)(entry)
