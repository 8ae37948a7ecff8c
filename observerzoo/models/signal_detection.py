"""Equal-variance signal detection."""

from typing import Any

from scipy.special import ndtr, ndtri

from observerzoo.models.declaring import closed_form
from observerzoo.models.observer import Observer
from observerzoo.models.parameters import Parameter

D_PRIME = Parameter(
    "d_prime",
    description="the distance from noise to signal",
    unit="SD",
    bounds=(-5, 10),
    typical=1.0,
    mean_sd=1.5,
    subject_sd=0.5,
    shift_sd=0.7,
    condition_sd=0.25,
    default="condition",
)
CRITERION = Parameter(
    "criterion",
    description='where "yes" begins, from halfway between noise and signal',
    unit="SD",
    bounds=(-5, 5),
    typical=0.0,
    mean_sd=1,
    subject_sd=0.3,
    shift_sd=0.5,
    condition_sd=0.15,
    default="condition",
)


def sensitivity(hits: Any, false_alarms: Any) -> Any:
    """d′ = z(hits) − z(false alarms)."""
    return ndtri(hits) - ndtri(false_alarms)


@closed_form("signal_detection", D_PRIME, CRITERION)
def equal_variance(target_present: Any, d_prime: Any, criterion: Any) -> Any:
    """Says "yes" when normal evidence around ±d′/2 exceeds the criterion."""
    evidence = d_prime * (target_present - 0.5) - criterion
    return [ndtr(-evidence), ndtr(evidence)]


OBSERVERS = [Observer("signal_detection", equal_variance)]
