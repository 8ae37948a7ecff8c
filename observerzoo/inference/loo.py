"""PSIS-LOO over trials, corrected for simulation's noise and for the surrogate's error."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats

from observerzoo.arrays import Array
from observerzoo.inference.pointwise import Pointwise
from observerzoo.inference.psis import psis
from observerzoo.likelihood.direct import contrasts
from observerzoo.parallel.workers import Workers


@dataclass(frozen=True, eq=False)
class Loo:
    """`elpd` and `pareto_k` are [subject][trial]; `error` is the Monte Carlo error of their sum."""

    elpd: Sequence[Array]
    pareto_k: Sequence[Array]
    error: float


def loo(
    subjects: Sequence[Pointwise], chains: int, efficiency: float, workers: Workers, label: str
) -> Loo:
    found = workers.map(label, _subject, subjects, repeat(efficiency))
    elpd, pareto_k, influences, variances = zip(*found, strict=True)
    influence = np.sum(influences, axis=0).reshape(chains, -1)
    effective = min(float(array_stats.ess(influence, method="mean")), influence.size)
    return Loo(elpd, pareto_k, float(np.sqrt(influence.var() / effective + sum(variances))))


def _subject(own: Pointwise, efficiency: float) -> tuple[Array, Array, Array, float]:
    """Each trial's elpd and k; each draw's influence on their sum; and what else it varies by."""
    elpd, pareto_k = psis(own.log_likelihood, efficiency)
    influence = np.exp(elpd.astype(np.float32) - own.log_likelihood).sum(1, dtype=float)
    # Draws from the surrogate's posterior, not the true one, shift the log-likelihood by this tilt.
    residuals, total = contrasts(own.check.residuals), contrasts(own.total)
    variance, doubt = own.check.variance
    tilt = np.mean(total * residuals) + max(variance, 0)
    # Noise between draws passes for posterior spread, and lowers elpd by its variance.
    elpd += own.noise + tilt / len(elpd)
    # The influences miss the noise that a group's draws share, which the check's mean has.
    unseen = total.var() * residuals.var() / len(total) + doubt**2 + own.check.correction[1] ** 2
    return elpd, pareto_k, influence, unseen


def relative_efficiency(posterior: xr.Dataset) -> float:
    """As ArviZ takes it: the mean over all values of their effective share of the draws."""
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    values = np.dstack([x.to_numpy().reshape(*shape, -1) for x in posterior.data_vars.values()])
    return float(array_stats.ess(np.moveaxis(values, -1, 0), method="mean").mean() / np.prod(shape))
