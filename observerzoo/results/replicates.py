"""Data sets that were simulated from a result, on the trials that it was fitted to."""

import numpy as np
from numpy.typing import NDArray

from observerzoo.results.fits import Result

_REPLICATES = 1000


def replicated_responses(result: Result) -> NDArray[np.number]:
    """Responses [draw, trial], coded as `Trials.responses`. A draw is the same for all subjects."""
    for group in ("posterior_predictive", "predictions"):
        if group in result.trace and "response" in result.trace[group]:
            return result.trace[group]["response"].to_numpy().reshape(-1, len(result.trials))
    return _of_format_1(result)


def _of_format_1(result: Result) -> NDArray[np.int8]:
    """That format has only two responses, and holds their probabilities in place of draws."""
    if "log_likelihood" in result.trace:
        given = np.exp(result.trace["log_likelihood"]["response"].to_numpy())
        p = np.where(result.trials.responses == 1, given, 1 - given).reshape(-1, given.shape[-1])
    else:
        p = result.trace["predictions"]["p_present"].to_numpy()[None]
    rng = np.random.default_rng(result.record["seed"])
    draws = (p[i % len(p)] for i in range(_REPLICATES))
    return np.array([rng.random(len(own), np.float32) < own for own in draws], np.int8)
