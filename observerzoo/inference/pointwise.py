"""Simulate every trial at posterior draws. That checks the surrogate, and is what LOO weighs."""

from dataclasses import dataclass

import numpy as np

from observerzoo.arrays import Array, Singles
from observerzoo.inference.subject.knowledge import Knowledge
from observerzoo.likelihood.cache import Arrays, cached
from observerzoo.likelihood.check import Check
from observerzoo.likelihood.direct import Simulated

_MOST_REPLICATES = 4


@dataclass(frozen=True, eq=False)
class Pointwise:
    """One subject's trials, cell after cell.

    log_likelihood: [draw, trial]. noise: [trial], the variance that simulation gives it.
    total: [draw], the log-likelihood that the sampler saw.
    """

    log_likelihood: Singles
    noise: Array
    total: Array
    check: Check


def pointwise(known: Knowledge, link_values: Array, tolerance: float) -> Pointwise:
    """At link-scale values [draw, value]. Simulation goes on until the check has a verdict."""
    cells, found = known.likelihood.cells, {}
    if known.simulated:
        key = "pointwise", known.key, link_values, tolerance
        found = cached(key, lambda: _simulated(known, link_values, tolerance))
    logs, noise, turn = [], [], iter(range(len(cells)))
    for cell in cells:
        own = "" if cell.exact else next(turn)
        logs.append(cell.exact_pointwise(link_values) if cell.exact else found[f"logs{own}"])
        noise.append(np.zeros(len(cell.rows)) if cell.exact else found[f"noise{own}"])
    none = np.zeros(len(link_values))
    check = Check(found.get("residuals", none), found.get("noise", none[None]))
    total = known.likelihood(link_values) if found else none
    values = np.hstack(logs, dtype=np.float32)
    # ArviZ refuses a trial whose lowest values are all equal, so the lowest is rounded down.
    lowest = values.argmin(0), np.arange(values.shape[1])
    values[lowest] = np.nextafter(values[lowest] - np.float32(1e-12), np.float32(-np.inf))
    return Pointwise(values, np.hstack(noise), total, check)


def _simulated(known: Knowledge, link_values: Array, tolerance: float) -> Arrays:
    # The check's doubt grows with the noise at each draw, and falls with the root of their number.
    variance = min(8, len(link_values) / 50) * tolerance**2
    surrogate, replicates = known.likelihood.simulated_part(link_values), list[list[Simulated]]()
    for turn in range(_MOST_REPLICATES):
        replicates.append(known.simulate(link_values, variance, ("check", known.stream, turn)))
        check = Check.of(surrogate, replicates)
        if check.passes(tolerance) or check.fails(tolerance):
            break
    found = {"residuals": check.residuals, "noise": check.noise}
    for i, parts in enumerate(zip(*replicates, strict=True)):
        # Half precision is far within the Monte Carlo error, and halves the saved file.
        found[f"logs{i}"] = np.log(np.mean([x.with_lapse for x in parts], 0)).astype(np.float16)
        found[f"noise{i}"] = np.mean([(x.noise**2).mean(0) for x in parts], 0) / len(parts)
    return found
