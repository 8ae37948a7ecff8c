"""Equal-variance signal detection."""

import warnings
from dataclasses import replace
from typing import Any

from scipy.special import ndtr, ndtri

from observerzoo.data.messages import listing
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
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
THRESHOLD = replace(
    CRITERION,
    name="threshold",
    description='where "yes" begins, from the mean of the noise',
    typical=0.5,
    default="shared",
)


def sensitivity(hits: Any, false_alarms: Any) -> Any:
    """d′ = z(hits) − z(false alarms)."""
    return ndtri(hits) - ndtri(false_alarms)


@closed_form("signal_detection", D_PRIME, CRITERION)
def equal_variance(target_present: Any, d_prime: Any, criterion: Any) -> Any:
    """Says "yes" when normal evidence around ±d′/2 exceeds the criterion."""
    evidence = d_prime * (target_present - 0.5) - criterion
    return [ndtr(-evidence), ndtr(evidence)]


@closed_form("signal_detection", D_PRIME, THRESHOLD)
def shared_noise(target_present: float, d_prime: float, threshold: float) -> list[float]:
    """Signals of several strengths among the same noise trials, so with one false-alarm rate."""
    evidence = d_prime * target_present - threshold
    return [ndtr(-evidence), ndtr(evidence)]


def with_measurable_d_prime(observer: Observer, trials: Trials) -> Observer:
    """The observer to fit, as a condition with only one kind of trial has no d′ of its own.

    Such conditions share a threshold, and so the false alarms of those that have no signal, whose
    d′ is 0. Any other model or design, and a d′ that the user has set, is left as it is.
    """
    if observer.rule not in (equal_variance, shared_noise) or "d_prime" in observer.chosen:
        return observer
    if trials.task.name != "signal_detection" or "criterion" in observer.chosen:
        return observer
    signal = trials.table.groupby("condition")["target_present"].mean()[trials.conditions]
    lone = signal.index[signal.isin([0, 1])]
    if lone.empty:
        return observer
    among = signal[lone] if observer.rule == equal_variance else signal
    if signal.eq(0).all() or among.eq(1).all():
        raise InputError(
            f"The trials of condition {listing(lone)} are all of one kind, so they give no d′. "
            "Leave them out with --where, or fit signal_strengths if the conditions have the same "
            "noise trials."
        )

    d_prime = ",".join(f"d{i}" if share else "0" for i, share in enumerate(signal))
    if observer.rule == shared_noise:
        return observer.variant(d_prime=d_prime)
    if "criterion" in observer.effects or any("criterion" in name for name in observer.priors):
        raise InputError(
            f"The trials of condition {listing(lone)} are all of one kind, so they have no "
            "criterion. Fit signal_strengths, which has a threshold instead."
        )
    warnings.warn(
        f"The trials of condition {listing(lone)} are all of one kind, so they share the false "
        f"alarms of {listing(signal.index[signal == 0])}. As in signal_strengths, a threshold "
        "takes the criterion's place.",
        stacklevel=2,
    )
    threshold = ",".join("t" if name in lone else f"t{i}" for i, name in enumerate(signal.index))
    return observer.variant(rule=shared_noise, threshold=threshold, d_prime=d_prime)


OBSERVERS = [
    Observer("signal_detection", equal_variance),
    Observer("signal_strengths", shared_noise),
]
