"""Search among uniform distractors.

Is the target among these orientations, and which item is it? An item's evidence is
d = κ cos x − log I₀(κ), for its measurement x from the target, whose precision varies from item to
item. The optimal observer reports a target when log mean exp d + logit(`prior_present`) > 0, and
picks the item with the largest d. The noisy one passes the same values through a softmax.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, logsumexp, softmax

from observerzoo.compiler import concentration, log_i0
from observerzoo.data.responses import Circle, Item
from observerzoo.models.declaring import joint, simulator
from observerzoo.models.field import precision
from observerzoo.models.field.precision import PRECISION_SCALE, Array, Random
from observerzoo.models.observer import Observer
from observerzoo.models.parameters import PRIOR_PRESENT, Parameter
from observerzoo.models.plots import Plot

TITLE = "Search among uniform distractors"
CITATION = (
    "Mihali and Ma (2020), The psychophysics of visual search with heterogeneous distractors, "
    "bioRxiv"
)
COLUMNS = {
    "task": "`detection` or `localisation`",
    "s1 … sN": "the items, in radians from the target on the full circle. With a `target` column "
    "they are measured from it; `--angles` gives another scale",
    "set_size": "counted if it is absent",
    "response": "in detection, 1 for present; in localisation, the item's number from 1",
}

MEAN_PRECISION = replace(
    precision.MEAN_PRECISION,
    typical=6,
    description="mean precision of a measurement",
    by="set_size",
    condition_sd=0.35,
)
PRIOR = replace(PRIOR_PRESENT, role=None, step=None, mean_sd=0.5, subject_sd=0.25)
DETECTION_TEMPERATURE, LOCALISATION_TEMPERATURE = (
    Parameter(
        f"{task}_inverse_temperature",
        bounds=(0.01, 300),
        typical=2.5,
        description=f"multiplies the evidence before the softmax of {task}",
        subject_sd=0.7,
    )
    for task in ("detection", "localisation")
)


def evidence(random: Random, s: Array, mean_precision: float, precision_scale: float) -> Array:
    """Each item's log likelihood ratio of being the target."""
    kappa = concentration(precision.variable(random, mean_precision, precision_scale, len(s)))
    noise = random.vonmises(0, kappa)
    # cos(s + noise), expanded so that trials share all that does not depend on s.
    return kappa * np.cos(noise) * np.cos(s) - kappa * np.sin(noise) * np.sin(s) - log_i0(kappa)


def detect(
    random: Random, s: Array, mean_precision: float, precision_scale: float, prior_present: float
) -> np.bool_:
    """Reports a target when that is the more probable."""
    # Ratios less 1, which keep their digits where no item is seen well.
    excess = np.expm1(evidence(random, s, mean_precision, precision_scale))
    return excess.sum() > len(s) * (1 - 2 * prior_present) / prior_present


def localise(random: Random, s: Array, mean_precision: float, precision_scale: float) -> np.intp:
    """Picks the item that is most probably the target."""
    return np.argmax(evidence(random, s, mean_precision, precision_scale))


def detect_noisily(
    random: Random,
    s: Array,
    mean_precision: float,
    precision_scale: float,
    prior_present: float,
    detection_inverse_temperature: float,
) -> list[float]:
    """Reports a target with a probability that is logistic in its log posterior odds."""
    local = evidence(random, s, mean_precision, precision_scale)
    odds = logsumexp(local) + (logit(prior_present) - np.log(len(s)))
    present = expit(detection_inverse_temperature * odds)
    return [1 - present, present]


def localise_noisily(
    random: Random,
    s: Array,
    mean_precision: float,
    precision_scale: float,
    localisation_inverse_temperature: float,
) -> Array:
    """Picks an item by a softmax of the evidence."""
    local = evidence(random, s, mean_precision, precision_scale)
    return softmax(localisation_inverse_temperature * local)


def _display(random: Random, base_rate: float = 1.0) -> dict[str, object]:
    s = random.uniform(-np.pi, np.pi, random.choice([2, 3, 4, 6]))
    if random.random() < base_rate:
        s[random.integers(len(s))] = 0
    return {"set_size": len(s), "s": s}


def _is_target(s: Array) -> NDArray[np.bool_]:
    """Within the rounding of a file, [trial, item]."""
    return np.abs(s) < 1e-4


def _nearest_distractor(s: Array) -> Array:
    return np.fmin.reduce(np.where(_is_target(s), np.nan, np.abs(s)), axis=1)


def _presence(s: Array) -> Array:
    return np.where(_is_target(s).any(1), "target present", "target absent")


def _correct(response: Array, s: Array) -> Array:
    return response == _is_target(s).argmax(1)


_NEAREST, _YES = "nearest distractor (rad)", "proportion “present”"
DETECTION_PLOTS = (
    Plot("Detection by set size", "set_size", lines=_presence, y_label=_YES),
    Plot(
        "Detection by similarity",
        _nearest_distractor,
        lines=_presence,
        x_label=_NEAREST,
        y_label=_YES,
    ),
)
LOCALISATION_PLOTS = (
    Plot("Localisation by set size", "set_size", _correct, y_label="proportion correct"),
    Plot(
        "Localisation by similarity",
        _nearest_distractor,
        _correct,
        "set_size",
        x_label=_NEAREST,
        y_label="proportion correct",
    ),
)


def _observer(noisy: bool) -> Observer:
    noise, columns = [MEAN_PRECISION, PRECISION_SCALE], {"s": Circle(2 * np.pi, origin="target")}
    detection = simulator(
        responses=[0, 1],
        parameters=[*noise, PRIOR, *[DETECTION_TEMPERATURE] * noisy],
        columns=columns,
        design=lambda random: _display(random, base_rate=0.5),
        plots=DETECTION_PLOTS,
        citation=CITATION,
    )(detect_noisily if noisy else detect)
    localisation = simulator(
        responses=Item("s"),
        parameters=[*noise, *[LOCALISATION_TEMPERATURE] * noisy],
        columns=columns,
        design=_display,
        plots=LOCALISATION_PLOTS,
        citation=CITATION,
    )(localise_noisily if noisy else localise)
    return joint(
        "circular_search" + "_noisy" * noisy,
        {"detection": detection, "localisation": localisation},
        description=f"Variable precision, and {'noisy' if noisy else 'optimal'} decisions.",
    )


OBSERVERS = [_observer(noisy=False), _observer(noisy=True)]
EXAMPLE = OBSERVERS[0]
