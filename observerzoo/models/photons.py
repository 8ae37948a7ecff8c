"""Observers who count photons, after Kersten's lecture on the ideal observer.

A light's count is Poisson with mean `low_mean` or `high_mean`, of which the observer catches the
share `quantum_efficiency`. Frequency of seeing is that of Hecht, Shlaer and Pirenne (1942).
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, gammainc, gammaln, logit

from observerzoo.models.declaring import closed_form
from observerzoo.models.observer import Observer
from observerzoo.models.parameters import PRIOR_PRESENT, Parameter

EFFICIENCY = Parameter(
    "quantum_efficiency",
    description="the share of photons that are counted",
    bounds=(0, 1),
    typical=0.5,
    mean_sd=1.5,
    subject_sd=0.7,
    shift_sd=0.7,
)
THRESHOLD = Parameter(
    "count_threshold",
    description='the least count that makes the answer "high" or "seen"',
    unit="photons",
    bounds=(0, 200),
    typical=3,
    integer=True,
    default="condition",
)
_PRIOR = replace(
    PRIOR_PRESENT,
    description="the probability that the observer gives the brighter light before looking",
    truth="base_rate",
    mean_sd=1,
    subject_sd=0.3,
    step=None,
)
# The ideal rules' whole-number criterion jumps as these change, so they cannot be fitted.
_GIVEN_EFFICIENCY = replace(EFFICIENCY, role="given", default=1.0)
_GIVEN_PRIOR = replace(_PRIOR, role="given", default="true")

_DARK = 1e-30
"""Added to a mean count, so that logarithms and gradients are finite without any light."""


def at_least(threshold: Any, mean: Any) -> Any:
    """P(Poisson(mean) ≥ threshold)."""
    return np.where(threshold > 0, gammainc(np.clip(threshold, 1, 1e12), mean + _DARK), 1.0)


def _either(p: Any) -> list[Any]:
    return [1 - p, p]


def _poisson(mean: Any) -> tuple[Any, Any]:
    """Counts that cover a Poisson distribution, and their weights in a sum over it.

    For a large mean they lie up to SD / 4 apart, which moves a smooth sum by under 1e-7.
    """
    mean = mean + _DARK
    stride = np.maximum(np.floor(np.sqrt(mean) / 4), 1)
    counts = np.maximum(np.floor(mean) - 60 * stride, 0) + stride * np.arange(128)
    return counts, stride * np.exp(counts * np.log(mean) - mean - gammaln(counts + 1))


def _log_ratio(low_mean: Any, high_mean: Any) -> Any:
    """log(high / low), kept finite for a light that is wholly dark."""
    return np.log(high_mean + _DARK) - np.log(low_mean + _DARK)


def posterior_high(count: Any, low_mean: Any, high_mean: Any, prior: Any = 0.5) -> Any:
    """P(the light is the brighter one | count)."""
    return expit(count * _log_ratio(low_mean, high_mean) - (high_mean - low_mean) + logit(prior))


def map_criterion(low_mean: Any, high_mean: Any, prior: Any = 0.5) -> Any:
    """The count above which the brighter light is the likelier; NaN if nothing favours either."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return (high_mean - low_mean - logit(prior)) / _log_ratio(low_mean, high_mean)


@closed_form("photon_yes_no", EFFICIENCY, THRESHOLD)
def count_criterion(
    target_present: Any,
    low_mean: Any,
    high_mean: Any,
    quantum_efficiency: Any,
    count_threshold: Any,
) -> Any:
    """Says "high" when the count reaches a criterion of its own."""
    shown = np.where(target_present, high_mean, low_mean)
    return _either(at_least(count_threshold, quantum_efficiency * shown))


@closed_form("photon_yes_no", _GIVEN_EFFICIENCY, _GIVEN_PRIOR)
def most_probable(
    target_present: Any, low_mean: Any, high_mean: Any, quantum_efficiency: Any, prior_present: Any
) -> Any:
    """Names the light that is the more probable, given the count and a prior."""
    low, high = quantum_efficiency * low_mean, quantum_efficiency * high_mean
    # Between equal lights only the prior decides.
    alike = high == low
    criterion = map_criterion(low, high + alike, prior_present)
    passes = at_least(np.floor(criterion) + 1, np.where(target_present, high, low))
    return _either(np.where(alike, (1 + np.sign(prior_present - 0.5)) / 2, passes))


@closed_form("photon_yes_no", EFFICIENCY, _PRIOR)
def probability_matching(
    target_present: Any, low_mean: Any, high_mean: Any, quantum_efficiency: Any, prior_present: Any
) -> Any:
    """Says "high" with the posterior probability that it is."""
    low, high = quantum_efficiency * low_mean, quantum_efficiency * high_mean
    mean = np.where(target_present, high, low)
    counts, chances = _poisson(mean)
    return _either((chances * posterior_high(counts, low, high, prior_present)).sum())


@closed_form("photon_two_alternative", EFFICIENCY)
def larger_count(
    target_present: Any, low_mean: Any, high_mean: Any, quantum_efficiency: Any
) -> Any:
    """Picks the light with the larger count, and splits ties."""
    low, high = quantum_efficiency * low_mean, quantum_efficiency * high_mean
    counts, chances = _poisson(low)
    lead = (chances * (at_least(counts + 1, high) + at_least(counts, high) - 1)).sum()
    return _either(0.5 + (target_present - 0.5) * lead)


@closed_form(
    "frequency_of_seeing",
    replace(EFFICIENCY, typical=0.06),
    replace(THRESHOLD, bounds=(1, 100), typical=6),
)
def enough_photons(intensity: Any, quantum_efficiency: Any, count_threshold: Any) -> Any:
    """Sees a flash when its count reaches a threshold."""
    return _either(at_least(count_threshold, quantum_efficiency * intensity))


OBSERVERS = [
    Observer("photon_map", most_probable, settings={"lapse": "shared"}),
    Observer("photon_ml", most_probable, settings={"lapse": "shared", "prior_present": 0.5}),
    Observer("photon_matching", probability_matching),
    Observer("photon_criterion", count_criterion),
    Observer("photon_2afc", larger_count),
    Observer("frequency_of_seeing", enough_photons),
]
