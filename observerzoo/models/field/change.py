"""Change detection.

Did one item change between two displays? With concentrations κ and κ′ and a measured difference δ,
an item's likelihood ratio is I₀(κ) I₀(κ′) / I₀(√(κ² + κ′² + 2κκ′ cos δ)). The observer reports a
change when the log of its mean over the stored items, plus logit(`prior_change`), is above 0.
The models differ in which items are stored, and how precisely.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from observerzoo.compiler import concentration, log_i0
from observerzoo.data.responses import Circle
from observerzoo.errors import InputError
from observerzoo.models.declaring import simulator
from observerzoo.models.field.precision import (
    CAPACITY,
    MEAN_PRECISION,
    PRECISION_SCALE,
    SET_SIZE_POWER,
    Array,
    Random,
    variable,
)
from observerzoo.models.observer import Observer
from observerzoo.models.parameters import LAPSE, Parameter
from observerzoo.models.plots import Plot

TITLE = "Change detection"
CITATION = "Keshvari, van den Berg and Ma (2013), PLoS Computational Biology 9(2): e1002927"
COLUMNS = {
    "first1 … firstN, second1 … secondN": "the items of both displays, in radians on the full "
    "circle; `--angles` gives another scale. At most one may differ. Without `first`, `second` "
    "holds the changes",
    "response": "1 for a change",
}

SLOT_PRECISION = replace(
    MEAN_PRECISION, name="slot_precision", typical=6, description="precision that one slot gives"
)
PRIOR_CHANGE = Parameter(
    "prior_change",
    bounds=(0.001, 0.999),
    typical=0.5,
    description="the probability that the observer gives a change before looking",
    link="logit",
    mean_sd=0.5,
    subject_sd=0.25,
)
MISS_RATE = Parameter("miss_rate", (0, 1), 0.1, "the probability of missing a stored item's change")
GUESS_RATE = Parameter("guess_rate", (0, 1), 0.3, "the probability of guessing “change” otherwise")


def _size_of_change(second: Array) -> float:
    """`second` is measured from the first display."""
    if (np.abs(second) > 1e-4).sum() > 1:
        raise InputError(
            "A trial changes several items, but this observer expects one at most. "
            "Check that first and second list the items in the same order."
        )
    return np.abs(second).max()


def _reports_change(
    random: Random, second: Array, kappa: Array, prior_change: float, stored: Array | None = None
) -> np.bool_:
    """`kappa` is [display, item]. Items are exchangeable, so the first stands for the changed."""
    stored = np.ones(len(second)) if stored is None else stored
    difference = np.subtract(*random.vonmises(0, kappa))
    cosine, change = np.cos(difference), _size_of_change(second)
    changed = cosine[0] * np.cos(change) - np.sin(difference[0]) * np.sin(change)
    cosine = np.concatenate([[changed], cosine[1:]])
    joint = np.sqrt(np.maximum((kappa**2).sum(0) + 2 * kappa[0] * kappa[1] * cosine, 0))
    # A ratio of e⁶⁰ decides alone, and still fits in float32.
    ratios = stored * np.exp(np.minimum(log_i0(kappa).sum(0) - log_i0(joint), 60))
    return ratios[0] > stored.sum() * (1 - prior_change) / prior_change - ratios[1:].sum()


def _slots(random: Random, set_size: int, capacity: float) -> Array:
    """Each item's number of slots, as even as can be. Which items get more is left to chance."""
    slots = np.floor(capacity + random.random())
    turn = np.arange(set_size) + random.integers(set_size)
    place = np.where(turn < set_size, turn, turn - set_size)
    return np.floor((slots - place - 0.5) / set_size) + 1


def _displays(random: Random) -> dict[str, object]:
    first = random.uniform(-np.pi, np.pi, random.choice([2, 4, 6, 8]))
    second = first.copy()
    if random.random() < 0.5:
        second[random.integers(len(first))] = random.uniform(-np.pi, np.pi)
    return {"first": first, "second": second}


def _set_size(second: Array) -> Array:
    return np.isfinite(second).sum(1)


def _change(second: Array) -> Array:
    return np.nanmax(np.abs(second), axis=1)


_YES = "proportion “change”"
PLOTS = (
    Plot(
        "Hits and false alarms",
        _set_size,
        lines=lambda second: np.where(_change(second) > 1e-4, "change", "no change"),
        x_label="set size",
        y_label=_YES,
    ),
    Plot(
        "Detection by size of change",
        _change,
        lines=lambda second: np.char.mod("set size %d", _set_size(second)),
        x_label="size of the change (rad)",
        y_label=_YES,
    ),
)


def _observer(*parameters: Parameter) -> Callable[[Callable[..., object]], Observer]:
    return simulator(
        responses=[0, 1],
        parameters=parameters,
        columns={"second": Circle(2 * np.pi, origin="first")},
        design=_displays,
        plots=PLOTS,
        citation=CITATION,
    )


# Misses and guesses can mimic any lapse, so a free one would be counted and explain nothing.
@_observer(CAPACITY, MISS_RATE, GUESS_RATE, replace(LAPSE, default=0.001))
def change_IP(second: Array, capacity: float, miss_rate: float, guess_rate: float) -> list[float]:
    """Infinite precision: stores `capacity` items without noise."""
    noticed = (_size_of_change(second) > 1e-4) * np.minimum(capacity / len(second), 1)
    change = noticed * (1 - miss_rate) + (1 - noticed) * guess_rate
    return [1 - change, change]


@_observer(CAPACITY, SLOT_PRECISION, PRIOR_CHANGE)
def change_SA(
    random: Random, second: Array, capacity: float, slot_precision: float, prior_change: float
) -> np.bool_:
    """Slots plus averaging: spreads its slots over the items as evenly as it can."""
    slots = _slots(random, len(second), capacity)
    kappa = concentration(slots * slot_precision) * np.ones((2, 1))
    return _reports_change(random, second, kappa, prior_change, np.minimum(slots, 1))


@_observer(CAPACITY, MEAN_PRECISION, PRIOR_CHANGE)
def change_SR(
    random: Random, second: Array, capacity: float, mean_precision: float, prior_change: float
) -> np.bool_:
    """Slots plus resources: shares its precision equally among at most `capacity` items."""
    stored = np.minimum(_slots(random, len(second), capacity), 1)
    kappa = concentration(mean_precision / stored.sum()) * np.ones((2, len(second)))
    return _reports_change(random, second, kappa, prior_change, stored)


@_observer(MEAN_PRECISION, SET_SIZE_POWER, PRIOR_CHANGE)
def change_EP(
    random: Random, second: Array, mean_precision: float, set_size_power: float, prior_change: float
) -> np.bool_:
    """Equal precision: stores every item, with a precision that is a power of set size."""
    kappa = concentration(mean_precision * len(second) ** set_size_power)
    return _reports_change(random, second, kappa * np.ones((2, len(second))), prior_change)


@_observer(MEAN_PRECISION, PRECISION_SCALE, SET_SIZE_POWER, PRIOR_CHANGE)
def change_VP(
    random: Random,
    second: Array,
    mean_precision: float,
    precision_scale: float,
    set_size_power: float,
    prior_change: float,
) -> np.bool_:
    """Variable precision: as change_EP, with precision drawn anew for each item and display."""
    mean = mean_precision * len(second) ** set_size_power
    kappa = concentration(variable(random, mean, precision_scale, (len(second), 2))).T
    return _reports_change(random, second, kappa, prior_change)


OBSERVERS = [change_IP, change_SA, change_SR, change_EP, change_VP]
EXAMPLE = change_VP
