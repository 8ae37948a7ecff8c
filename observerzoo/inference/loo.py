"""Pointwise log-likelihoods by direct simulation, and PSIS-LOO over trials.

A table gives only a cell's total, so each trial is simulated at a few hundred posterior draws, all
with the same few random numbers. The table's check has simulated a few more draws precisely,
which measures the noise that is left and so removes its effect on LOO.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, logit, logsumexp

from observerzoo.inference.checking import POINTS, Check
from observerzoo.inference.psis import psis
from observerzoo.likelihood.direct import effort, observed, simulate
from observerzoo.likelihood.draws import generator
from observerzoo.likelihood.table import Table

type Array = NDArray[np.float64]

LOO_DRAWS = 384
"""Posterior draws with pointwise log-likelihoods."""

_SIMULATIONS = 256


@dataclass(frozen=True, eq=False)
class Pointwise:
    """For each of a subject's cells. `error` is the Monte Carlo error of the subject's elpd."""

    log_likelihood: list[NDArray[np.float32]]  # [draw, trial]
    elpd: list[Array]
    pareto_k: list[Array]
    error: float


def pointwise(table: Table, link_values: Array, check: Check) -> Pointwise:
    """At LOO_DRAWS link-scale points, shaped [draw, value]."""
    if table.cells[0].exact:
        return _exactly(table, link_values)
    total, points = check.table.sum(0), np.vstack([link_values, check.points])
    # Draws from the table's posterior, not the true one, shift the mean log-likelihood by this.
    tilt = np.cov(total, check.residuals)[0, 1] + max(check.variance[0], 0)
    variance = check.correction[1] ** 2 + total.var() * check.residuals.var() / POINTS
    result = Pointwise([], [], [], 0.0)
    for cell, precise in zip(table.cells, check.probabilities, strict=True):
        more = effort(cell, cell.values(link_values[:: LOO_DRAWS // 8]), table.seed)
        rough = observed(
            cell, simulate(cell, cell.values(points), _SIMULATIONS * more, ("loo", table.seed))
        )
        # Counts of few draws tie, and no Pareto tail can be fitted to ties: spread them by a step.
        step = np.minimum(0.7 / (_SIMULATIONS * more * rough * (1 - rough)), 0.05 + 0.25 * rough**8)
        odds = logit(rough) + step * generator("ties", cell.name).standard_normal(rough.shape)
        odds, rough, exact = odds[:LOO_DRAWS], expit(odds[LOO_DRAWS:]), precise.mean(0)
        gap = np.log(rough / exact)
        variance += gap.sum(1).var() / POINTS
        own_noise = (precise.var(0, ddof=1) / exact**2).mean(0) / len(precise)
        # Noise between draws passes for posterior spread, and lowers elpd by its variance.
        gain = gap.var(0, ddof=1) - own_noise + tilt / table.trials
        mean = exact.mean(0)
        odds += logit(mean) - logit(rough.mean(0)) + (gain / (1 - mean)).clip(-0.3, 0.3)
        # Bits far below the Monte Carlo error are dropped, which halves the saved file.
        values = (log_expit(odds).astype(np.float32).view(np.int32) + 128 & -256).view(np.float32)
        elpd, pareto_k = psis(values)
        result.log_likelihood.append(values)
        result.elpd.append(elpd)
        result.pareto_k.append(pareto_k)
    return Pointwise(result.log_likelihood, result.elpd, result.pareto_k, float(variance**0.5))


def _exactly(table: Table, link_values: Array) -> Pointwise:
    """Trials with the same stimulus and response share their values, and so one smoothing."""
    result = Pointwise([], [], [], 0.0)
    for cell in table.cells:
        assert cell.exact
        outcomes, place = np.unique(cell.exact.outcome, return_inverse=True)
        values = cell.exact.left_out(cell.values(link_values))[:, outcomes]
        values = np.broadcast_to(values, (len(link_values), len(outcomes)))
        # Where the largest weights are equal, they have no tail to fit, and need no smoothing.
        elpd, pareto_k = np.log(len(values)) - logsumexp(-values, 0), np.zeros(len(outcomes))
        tails = np.sort(values, axis=0)[: len(values) // 10]
        if (varies := np.ptp(tails, axis=0) > 1e-9).any():
            elpd[varies], pareto_k[varies] = psis(values[:, varies])
        result.log_likelihood.append(values.astype(np.float32)[:, place])
        result.elpd.append(elpd[place])
        result.pareto_k.append(pareto_k[place])
    return result
