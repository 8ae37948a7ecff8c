"""From the settings that a user gives to a number for everything, at each point of a grid."""

from collections.abc import Mapping
from itertools import product
from math import prod
from typing import Any

import numpy as np

from observerzoo.data.tasks import MAX_PHOTONS, MAX_SET_SIZE
from observerzoo.errors import InputError
from observerzoo.experiment.design import DISSERTATION_RHO
from observerzoo.experiment.task_designs import STIMULI
from observerzoo.models.layout import IDENTICAL, Layout
from observerzoo.models.observer import Observer, check_number
from observerzoo.models.parameter_table import typical_values

MAX_POINTS = 20_000

# Each fact of a design: its default, its least and its greatest value.
FACTS: dict[str, tuple[Any, float, float]] = {
    "set_size": (4, 1, MAX_SET_SIZE),
    "n_targets": (1, 1, MAX_SET_SIZE),
    "sigma_s": (15.0, 1e-6, 1e6),
    "rho": (DISSERTATION_RHO, 0, 1),
    "distractor_mean": (0.0, -1e6, 1e6),
    "low_mean": (STIMULI["low_mean"], 0, MAX_PHOTONS),
    "high_mean": (7.0, 0, MAX_PHOTONS),
    "intensity": (STIMULI["intensity"], 0, 1e12),
    "base_rate": (0.5, 1e-9, 1 - 1e-9),
    "sigma_x": (None, 1e-6, 1e6),
}
_OF_TASK = {
    "search": ("set_size", "n_targets", "sigma_s", "rho", "distractor_mean", "base_rate"),
    "mean_orientation": ("set_size", "sigma_s", "rho"),
    "photon_yes_no": ("low_mean", "high_mean", "base_rate"),
    "photon_two_alternative": ("low_mean", "high_mean", "base_rate"),
    "frequency_of_seeing": ("intensity",),
    "signal_detection": ("base_rate",),
}
_SAFEGUARDS = ("lapse", "decision_noise")


def read_grid(observer: Observer, settings: Mapping[str, Any]) -> dict[str, list[float]]:
    """The values of every setting that was given, then the design's defaults."""
    facts = _OF_TASK[observer.rule.task]
    known = [*facts, *observer.parameters, *["sigma_x"] * ("mean_precision" in observer.parameters)]
    if unknown := [name for name in settings if name not in known]:
        raise InputError(f"{observer.name} has no setting {unknown[0]!r}. Use {', '.join(known)}.")
    if {"sigma_x", "mean_precision"} <= settings.keys():
        raise InputError("sigma_x is 1 / √mean_precision. Give one of the two.")
    defaults = {name: FACTS[name][0] for name in facts} | observer.design
    given = dict(settings) | {k: v for k, v in defaults.items() if k not in settings}
    grid = checked_grid(observer, given)
    if "n_targets" in grid:
        most = max(grid["n_targets"])
        if most > min(grid["set_size"]):
            raise InputError(f"n_targets is {most:g}, which is more than set_size. Lower it.")
        if most > 1 and "n_targets" not in getattr(observer.rule, "arguments", ()):
            raise InputError(f"{observer.name} expects one target. Use targets_EP or targets_VP.")
    if "low_mean" in grid and max(grid["low_mean"]) > min(grid["high_mean"]):
        raise InputError("low_mean is above high_mean. Swap the two.")
    return grid


def checked_grid(observer: Observer, settings: Mapping[str, Any]) -> dict[str, list[float]]:
    """Each setting's distinct numbers, which must be possible and not too many."""
    grid = {name: _numbers(observer, name, values) for name, values in settings.items()}
    if (count := prod(map(len, grid.values()))) > MAX_POINTS:
        raise InputError(f"The grid has {count:,} points; the limit is {MAX_POINTS:,}. Use fewer.")
    return grid


def _numbers(observer: Observer, name: str, given: Any) -> list[float]:
    try:
        values = list(dict.fromkeys(np.asarray(given, float).ravel().tolist()))
    except TypeError, ValueError:
        values = []
    if not values:
        raise InputError(f"{name} is {given!r}. Give a number, or several.")
    if observer.needs and name not in observer.parameters:
        return values
    whole = name in ("set_size", "n_targets")
    for value in values:
        if name in observer.parameters:
            check_number(observer.parameters[name], value)
        elif not FACTS[name][1] <= value <= FACTS[name][2] or (whole and value % 1):
            span = "from {:g} to {:g}".format(*FACTS[name][1:])
            raise InputError(f"{name} is {value:g}, but must be a {'whole ' * whole}number {span}.")
    return list(map(int, values)) if whole else values


def grid_points(observer: Observer, grid: Mapping[str, list[float]]) -> list[dict[str, Any]]:
    """Every combination. What the grid leaves open is as the observer has it, or typical.

    The values of rho count as the conditions. One observer serves the whole grid, so its typical
    values are those for the middle value of sigma_s.
    """
    rhos = sorted(grid.get("rho", [0.0]))
    sigma_s = float(np.median(grid.get("sigma_s", 1.0)))
    layout = Layout(observer, {str(rho): rho > IDENTICAL for rho in rhos}, sigma_s)
    link_values, defaults = typical_values(layout), {}
    for rho in rhos:
        own = {name: layout.parameters[name].typical for name in layout.summed}
        own |= layout.values(link_values, str(rho))
        for name in own.keys() & _SAFEGUARDS:
            # These defaults serve likelihoods, and are no part of what an observer can achieve.
            if name in layout.free or own[name] == layout.parameters[name].default:
                own[name] = 0.0
        if "prior_present" in layout.free and layout.parameters["prior_present"].truth:
            del own["prior_present"]
        defaults[rho] = {name: float(value) for name, value in own.items()}
    points = []
    for values in product(*grid.values()):
        point: dict[str, Any] = dict(zip(grid, values, strict=True))
        if "sigma_x" in point:
            point["mean_precision"] = point["sigma_x"] ** -2.0
        point |= {k: v for k, v in defaults[point.get("rho", 0.0)].items() if k not in point}
        points.append(with_truths(observer, point, tuple(rhos)))
    return points


def with_truths(
    observer: Observer, point: Mapping[str, Any], rho_values: tuple[float, ...]
) -> dict[str, Any]:
    """A point with the parameters that it lacks at their true values, and what else rules read."""
    true = {p.name: point[p.truth] for p in observer.parameters.values() if p.truth}
    extra = {"n_targets": 1, "distractor_mean": 0.0, "rho_values": rho_values}
    return {**extra, **true, **point}
