"""Observers who count photons, after Kersten's lecture on the ideal observer.

A light's count is Poisson with mean `low_mean` or `high_mean`, of which the observer catches the
share `quantum_efficiency`. Frequency of seeing is that of Hecht, Shlaer and Pirenne (1942).
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chndtr, expit, gammainc, gammaln, logit, xlogy

from observerzoo.models.observer import Observer
from observerzoo.models.parameters import PRIOR_PRESENT, Parameter
from observerzoo.models.rule import exact_rule

EFFICIENCY = Parameter(
    "quantum_efficiency",
    description="the share of photons that are counted",
    bounds=(0, 1),
    typical=0.5,
    mean_sd=1.5,
    subject_sd=0.7,
    shift_sd=0.7,
    resolution=1e-4,
    spacing=0.25,
)
THRESHOLD = Parameter(
    "count_threshold",
    description='the least count that makes the answer "high" or "seen"',
    unit="photons",
    bounds=(0, 200),
    typical=3,
    role="whole",
    default="condition",
)
# Each threshold has a narrow peak of its own along efficiency, and the table holds their sum.
_RESOLVED = replace(EFFICIENCY, spacing=0.04)
_PRIOR = replace(
    PRIOR_PRESENT,
    description="the probability that the observer gives the brighter light before looking",
    truth="base_rate",
    mean_sd=1,
    subject_sd=0.3,
    resolution=3,
    spacing=0.05,
)
# The ideal rules' whole-number criterion jumps as these change, so they cannot be fitted.
_GIVEN_EFFICIENCY = replace(EFFICIENCY, role="given", default=1.0)
_GIVEN_PRIOR = replace(_PRIOR, role="given", default="true")


def at_least(threshold: Any, mean: Any) -> Any:
    """P(Poisson(mean) ≥ threshold)."""
    return np.where(threshold > 0, gammainc(np.clip(threshold, 1, 1e12), mean), 1.0)


def _log_ratio(low_mean: Any, high_mean: Any) -> Any:
    """log(high / low), kept finite for a light that is wholly dark."""
    return np.log(np.maximum(high_mean, 1e-300)) - np.log(np.maximum(low_mean, 1e-300))


def posterior_high(count: Any, low_mean: Any, high_mean: Any, prior: Any = 0.5) -> Any:
    """P(the light is the brighter one | count)."""
    return expit(count * _log_ratio(low_mean, high_mean) - (high_mean - low_mean) + logit(prior))


def map_criterion(low_mean: Any, high_mean: Any, prior: Any = 0.5) -> Any:
    """The count above which the brighter light is the likelier; NaN if nothing favours either."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return (high_mean - low_mean - logit(prior)) / _log_ratio(low_mean, high_mean)


@exact_rule("photon_yes_no", _RESOLVED, THRESHOLD)
def count_criterion(
    target_present: Any,
    low_mean: Any,
    high_mean: Any,
    quantum_efficiency: Any,
    count_threshold: Any,
) -> Any:
    """Says "high" when the count reaches a criterion of its own."""
    shown = np.where(target_present, high_mean, low_mean)
    return at_least(count_threshold, quantum_efficiency * shown)


@exact_rule("photon_yes_no", _GIVEN_EFFICIENCY, _GIVEN_PRIOR)
def most_probable(
    target_present: Any, low_mean: Any, high_mean: Any, quantum_efficiency: Any, prior_present: Any
) -> Any:
    """Names the light that is the more probable, given the count and a prior."""
    low, high = quantum_efficiency * low_mean, quantum_efficiency * high_mean
    criterion = map_criterion(low, high, prior_present)
    passes = at_least(np.floor(criterion) + 1, np.where(target_present, high, low))
    return np.where(np.isnan(criterion), 0.5, passes)


@exact_rule("photon_yes_no", EFFICIENCY, _PRIOR)
def probability_matching(
    target_present: Any, low_mean: Any, high_mean: Any, quantum_efficiency: Any, prior_present: Any
) -> Any:
    """Says "high" with the posterior probability that it is."""
    low, high = quantum_efficiency * low_mean, quantum_efficiency * high_mean
    mean = np.where(target_present, high, low)
    # Counts further than this from the mean have a probability under 1e-14 in all.
    reach = int(8 * np.sqrt(mean.max())) + 12
    first, total = np.maximum(np.floor(mean) - reach, 0), 0.0
    for count in (first + step for step in range(2 * reach)):
        probability = np.exp(xlogy(count, mean) - mean - gammaln(count + 1))
        total = total + probability * posterior_high(count, low, high, prior_present)
    return total


@exact_rule("photon_two_alternative", EFFICIENCY)
def larger_count(
    target_present: Any, low_mean: Any, high_mean: Any, quantum_efficiency: Any
) -> Any:
    """Picks the light with the larger count, and splits ties."""
    low, high = quantum_efficiency * low_mean, quantum_efficiency * high_mean
    # The difference of two counts is Skellam, whose tails are those of a non-central χ².
    lead = chndtr(2 * high, 2, 2 * low) - chndtr(2 * low, 2, 2 * high)
    return 0.5 + (target_present - 0.5) * lead


@exact_rule(
    "frequency_of_seeing",
    replace(_RESOLVED, typical=0.06),
    replace(THRESHOLD, bounds=(1, 100), typical=6),
)
def enough_photons(intensity: Any, quantum_efficiency: Any, count_threshold: Any) -> Any:
    """Sees a flash when its count reaches a threshold."""
    return at_least(count_threshold, quantum_efficiency * intensity)


OBSERVERS = [
    Observer("photon_map", most_probable, settings={"lapse": "shared"}),
    Observer("photon_ml", most_probable, settings={"lapse": "shared", "prior_present": 0.5}),
    Observer("photon_matching", probability_matching),
    Observer("photon_criterion", count_criterion),
    Observer("photon_2afc", larger_count),
    Observer("frequency_of_seeing", enough_photons),
]
