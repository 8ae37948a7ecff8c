"""Simulate every trial at posterior draws. That checks the surrogate, and is what LOO weighs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from observerzoo.arrays import Array, Integers, Singles
from observerzoo.compiler.sobol import generator
from observerzoo.inference.subject.knowledge import Knowledge
from observerzoo.likelihood.cache import Arrays, cached
from observerzoo.likelihood.check import MARGIN, Check
from observerzoo.likelihood.direct import Simulated

_MOST_REPLICATES = 4
_GROSS = 4
"""This many times the tolerance shows with few draws."""


@dataclass(frozen=True, eq=False)
class Pointwise:
    """One subject's trials, cell after cell.

    log_likelihood: [draw, trial]. noise: [trial], the variance that simulation gives it.
    total: the log-likelihood that the sampler saw, at the points of `check`.
    error: of the surrogate, as stated. It is NaN if it has not been measured.
    """

    log_likelihood: Singles
    noise: Array
    total: Array
    check: Check
    error: float


def shuffled(count: int) -> Integers:
    """The draws in a check's order, which keeps a chain's neighbours out of one group."""
    return generator("groups").permutation(count)


def checked(
    known: Knowledge, link_values: Array, tolerance: float, proven: float, is_wanted: bool
) -> Pointwise:
    """With no more simulation than its verdict needs or, if it `is_wanted`, than LOO does.

    `proven` is NaN, or an error within the tolerance that this surrogate had on a like posterior.
    Few draws can miss a rare response, so only a full check overturns that.
    """
    if not is_wanted or proven <= tolerance:
        precision = tolerance if is_wanted else _GROSS * tolerance
        glance = pointwise(known, link_values, precision, 1)
        if not glance.check.fails(MARGIN * precision):
            return replace(glance, error=proven)
    return pointwise(known, link_values, tolerance)


def pointwise(
    known: Knowledge, link_values: Array, tolerance: float, replicates: int = _MOST_REPLICATES
) -> Pointwise:
    """At link-scale values [draw, value]. Simulation goes on until the check has a verdict."""
    order = shuffled(len(link_values))
    cells, found = known.likelihood.cells, {}
    if known.simulated:
        key = "pointwise", known.key, link_values, tolerance, replicates
        found = cached(key, lambda: _simulated(known, link_values, order, tolerance, replicates))
    logs, noise, turn = [], [], iter(range(len(cells)))
    for cell in cells:
        own = "" if cell.exact else next(turn)
        logs.append(cell.exact_pointwise(link_values) if cell.exact else found[f"logs{own}"])
        noise.append(np.zeros(len(cell.rows)) if cell.exact else found[f"noise{own}"])
    none = np.zeros(len(link_values))
    check = Check(found.get("residuals", none), found.get("noise", none[None]))
    total = known.likelihood(link_values[order]) if found else none
    values = np.hstack(logs, dtype=np.float32)
    # ArviZ refuses a trial whose lowest values are all equal, so the lowest is rounded down.
    lowest = values.argmin(0), np.arange(values.shape[1])
    values[lowest] = np.nextafter(values[lowest] - np.float32(1e-12), np.float32(-np.inf))
    return Pointwise(values, np.hstack(noise), total, check, check.stated_error)


def _simulated(
    known: Knowledge, link_values: Array, order: Integers, tolerance: float, most: int
) -> Arrays:
    # The check's doubt grows with the noise at each draw, and falls with the root of their number.
    # LOO has the whole of that noise, and not only what is left within groups.
    variance = min(8, len(order) / 50, 20 * known.steadiness) * tolerance**2
    replicates, points = list[Sequence[Simulated]](), link_values[order]
    surrogate = known.likelihood.simulated_part(points)
    for turn in range(most):
        replicates.append(known.simulate(points, variance, ("check", known.stream, turn)).parts)
        check = Check.of(surrogate, replicates)
        if check.passes(tolerance) or check.fails(tolerance):
            break
    found = {"residuals": check.residuals, "noise": check.noise}
    for i, parts in enumerate(zip(*replicates, strict=True)):
        # Half precision is far within the Monte Carlo error, and halves the saved file.
        logs = np.log(np.mean([x.with_lapse for x in parts], 0)[np.argsort(order)])
        found[f"logs{i}"] = logs.astype(np.float16)
        found[f"noise{i}"] = np.mean([x.trial_variance for x in parts], 0) / len(parts)
    return found
