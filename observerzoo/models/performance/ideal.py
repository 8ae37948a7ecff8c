"""The ideal observer that a fitted one is measured against."""

from collections.abc import Mapping

from observerzoo.errors import InputError
from observerzoo.models import photons
from observerzoo.models.observer import Observer
from observerzoo.models.rules import correlated

_NOISE = ("mean_precision", "precision_scale", "set_size_power", "noise_correlation")


def ideal_observer(observer: Observer) -> Observer:
    """The yardstick for this observer; its parameters are those of `ideal_point`."""
    match observer.rule.task:
        case "photon_yes_no":
            return Observer("ideal", photons.most_probable)
        case "photon_two_alternative":
            return Observer("ideal", photons.larger_count)
        case "search" if {"n_targets", "noise_correlation"} & set(
            getattr(observer.rule, "arguments", ())
        ):
            return Observer("ideal", correlated.correlated_noise, observer.precision)
        case "search":
            return Observer("ideal", precision=observer.precision)
    raise InputError(
        f"{observer.name} has no ideal observer to be measured against. Efficiency is defined "
        "for search and for photon counting."
    )


def ideal_point(values: Mapping[str, float]) -> dict[str, float]:
    """It keeps the measurement noise of these values, and nothing else."""
    best = {"quantum_efficiency": 1.0, "prior_present": 0.5, "lapse": 0.0, "decision_noise": 0.0}
    return best | {"noise_correlation": 0.0} | {k: values[k] for k in _NOISE if k in values}
