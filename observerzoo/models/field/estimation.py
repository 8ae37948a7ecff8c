"""Continuous report.

What was the colour or orientation of the probed item? The error is von Mises. The models differ in
how its precision falls with set size, in whether that varies from trial to trial, and in whether
another item is sometimes reported. Densities are per radian.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from observerzoo.compiler import concentration
from observerzoo.data.responses import Circle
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
from observerzoo.models.outcomes import VonMises
from observerzoo.models.parameters import Parameter
from observerzoo.models.plots import Plot

TITLE = "Continuous report"
CITATION = "van den Berg, Awh and Ma (2014), Psychological Review 121: 124-149"
COLUMNS = {
    "response, target": "in radians on the full circle; `--angles` gives another scale. "
    "An `error` column may stand for both",
    "nontarget1 …": "the other items, for `estimation_VP_swap`. "
    "`nontarget_error1` …, the response less each, may stand for them",
    "set_size": "counted from the non-targets if it is absent",
}

FROM_TARGET = Circle(2 * np.pi, origin="target")
SWAP_RATE = Parameter(
    "swap_rate",
    bounds=(0, 0.5),
    typical=0.03,
    description="the probability of reporting each non-target, up to 1 / set size",
    mean_sd=1.2,
    subject_sd=0.5,
)
PLOTS = (
    Plot("Errors", lines="set_size", statistic="histogram", x_label="error (rad)"),
    Plot("Spread of errors", "set_size", statistic="sd", y_label="circular SD of error (rad)"),
)


def _display(random: Random) -> dict[str, object]:
    target, *others = random.uniform(-np.pi, np.pi, random.choice([1, 2, 4, 6]))
    return {"set_size": 1 + len(others), "target": target, "nontarget": np.array(others)}


def _observer(*parameters: Parameter) -> Callable[[Callable[..., object]], Observer]:
    return simulator(
        responses=FROM_TARGET,
        parameters=parameters,
        columns={"nontarget": FROM_TARGET} if SWAP_RATE in parameters else None,
        design=_display,
        plots=PLOTS,
        citation=CITATION,
    )


@_observer(
    replace(MEAN_PRECISION, typical=10, description="precision of a stored item"),
    replace(CAPACITY, bounds=(0.1, 30)),
)
def estimation_slots(set_size: int, mean_precision: float, capacity: float) -> VonMises:
    """Stores `capacity` items with one precision, and guesses the others."""
    stored = np.minimum(capacity / set_size, 1)
    return VonMises(0.0, [concentration(mean_precision), 0.0], [stored, 1 - stored])


@_observer(MEAN_PRECISION, SET_SIZE_POWER)
def estimation_EP(set_size: int, mean_precision: float, set_size_power: float) -> VonMises:
    """Equal precision: stores every item, with a precision that is a power of set size."""
    return VonMises(0.0, concentration(mean_precision * set_size**set_size_power))


@_observer(MEAN_PRECISION, PRECISION_SCALE, SET_SIZE_POWER)
def estimation_VP(
    random: Random,
    set_size: int,
    mean_precision: float,
    precision_scale: float,
    set_size_power: float,
) -> VonMises:
    """Variable precision: as estimation_EP, with precision drawn anew on each trial."""
    mean = mean_precision * set_size**set_size_power
    return VonMises(0.0, concentration(variable(random, mean, precision_scale, 1)))


@_observer(MEAN_PRECISION, PRECISION_SCALE, SET_SIZE_POWER, SWAP_RATE)
def estimation_VP_swap(
    random: Random,
    set_size: int,
    nontarget: Array,
    mean_precision: float,
    precision_scale: float,
    set_size_power: float,
    swap_rate: float,
) -> VonMises:
    """As estimation_VP, but sometimes reports another item in the target's place."""
    mean = mean_precision * set_size**set_size_power
    kappa = concentration(variable(random, mean, precision_scale, 1))
    swaps = [np.minimum(swap_rate, 1 / (len(nontarget) + 1))] * len(nontarget)
    return VonMises([0.0, *nontarget], kappa, [1 - sum(swaps), *swaps])


OBSERVERS = [estimation_slots, estimation_EP, estimation_VP, estimation_VP_swap]
EXAMPLE = estimation_VP
