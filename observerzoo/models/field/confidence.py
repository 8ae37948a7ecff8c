"""Categorisation with confidence.

Which category is this orientation from, and how sure are you? The measurement x is normal around
the stimulus, and the response is 1 + the number of seven boundaries that a variable exceeds. In
task A the categories are Normal(∓`category_mean`, `category_sd`), and in task B Normal(0,
`narrow_sd`) and Normal(0, `wide_sd`). These are fixed at 4, 5, 3 and 12 degrees: set them to those
of your experiment. Each task has boundaries of its own.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from observerzoo.models.declaring import joint, simulator
from observerzoo.models.observer import Observer
from observerzoo.models.parameters import Parameter
from observerzoo.models.plots import Plot

type Array = NDArray[np.float64]
type Random = np.random.Generator

TITLE = "Categorisation with confidence"
CITATION = "Adler and Ma (2018), PLoS Computational Biology 14(11): e1006572"
COLUMNS = {
    "task": "`A` (the categories differ in their means) or `B` (in their SDs)",
    "s": "the stimulus, in degrees",
    "noise_level": "any label; each gets a sensory noise of its own",
    "response": "from 1 (sure of category 1) to 8 (sure of category 2)",
}

SENSORY_NOISE = Parameter(
    "sensory_noise",
    bounds=(0.2, 150),
    typical=7,
    description="SD of a measurement",
    unit="deg",
    by="noise_level",
    subject_sd=0.4,
    shift_sd=0.7,
    condition_sd=0.25,
)
_BOUNDARIES = partial(Parameter, bounds=(-200, 200), size=7, ordered=True)
_ON_EVIDENCE = partial(
    _BOUNDARIES,
    typical=0,
    description="the log likelihood ratios at which the response steps up",
    mean_sd=0.3,
    subject_sd=0.2,
    condition_sd=0.2,
)
_ON_MEASUREMENT = partial(_BOUNDARIES, unit="deg", mean_sd=3, subject_sd=2, condition_sd=2)
# In task B neither variable goes far below its middle boundary, so those lie closer together.
ON_EVIDENCE = {
    "A": _ON_EVIDENCE("boundaries_a", spacing=0.8),
    "B": _ON_EVIDENCE("boundaries_b", spacing=0.4),
}
ON_MEASUREMENT = {
    "A": _ON_MEASUREMENT(
        "boundaries_a",
        typical=0,
        spacing=4,
        description="the measurements at which the response steps up",
    ),
    "B": _ON_MEASUREMENT(
        "boundaries_b",
        typical=8,
        spacing=2.5,
        description="the sizes of the measurement at which the response steps up",
    ),
}
SLOPES = {
    task: Parameter(
        f"boundary_slopes_{task.lower()}",
        bounds=(-3, 3),
        typical=0,
        description="how far each boundary moves for a unit of sensory variance",
        unit="1/deg",
        size=7,
        mean_sd=0.12,
        subject_sd=0.03,
        condition_sd=0.05,
    )
    for task in "AB"
}
# Extrapolated to no noise, boundaries cross, so their order there would not identify them.
REFERENCE_NOISE = Parameter(
    "reference_noise",
    (0, 150),
    7,
    "the sensory noise at which the boundaries hold",
    "deg",
    default=7,
)
DECISION_NOISE = Parameter(
    "decision_noise", (0.005, 10), 0.3, "SD of the noise added to the decision variable"
)
CATEGORIES = {
    task: [Parameter(name, (0.1, 90), x, text, "deg", default=x) for name, x, text in own]
    for task, own in {
        "A": [
            ("category_mean", 4, "the distance of each category's mean from 0"),
            ("category_sd", 5, "the SD of both categories"),
        ],
        "B": [("narrow_sd", 3, "the SD of category 1"), ("wide_sd", 12, "the SD of category 2")],
    }.items()
}


def _ratings(below: Array) -> Array:
    """From the probability of falling below each of the increasing boundaries."""
    return np.diff(np.concatenate([[0.0], below, [1.0]]))


def _slope(noise: float, category_mean: float, category_sd: float) -> float:
    """In task A, the log likelihood ratio of category 2 is this times x."""
    return 2 * category_mean / (noise**2 + category_sd**2)


def _parabola(noise: float, narrow_sd: float, wide_sd: float) -> tuple[float, float]:
    """In task B, it is the first of these times x², plus the second."""
    narrow, wide = noise**2 + narrow_sd**2, noise**2 + wide_sd**2
    return (1 / narrow - 1 / wide) / 2, np.log(narrow / wide) / 2


def fixed_a(s: float, sensory_noise: float, boundaries_a: Array) -> Array:
    """Compares the measurement with fixed boundaries."""
    return _ratings(ndtr((boundaries_a - s) / sensory_noise))


def fixed_b(s: float, sensory_noise: float, boundaries_b: Array) -> Array:
    """Compares the size of the measurement with fixed boundaries."""
    edges = np.maximum(boundaries_b, 0)
    return _ratings(ndtr((edges - s) / sensory_noise) - ndtr((-edges - s) / sensory_noise))


def quadratic_a(
    s: float,
    sensory_noise: float,
    boundaries_a: Array,
    boundary_slopes_a: Array,
    reference_noise: float,
) -> Array:
    """As fixed_a, with boundaries that move in proportion to the sensory variance."""
    moved = boundaries_a + boundary_slopes_a * (sensory_noise**2 - reference_noise**2)
    return fixed_a(s, sensory_noise, np.sort(moved))


def quadratic_b(
    s: float,
    sensory_noise: float,
    boundaries_b: Array,
    boundary_slopes_b: Array,
    reference_noise: float,
) -> Array:
    """As fixed_b, with boundaries that move in proportion to the sensory variance."""
    moved = boundaries_b + boundary_slopes_b * (sensory_noise**2 - reference_noise**2)
    return fixed_b(s, sensory_noise, np.sort(moved))


def bayes_a(
    s: float, sensory_noise: float, boundaries_a: Array, category_mean: float, category_sd: float
) -> Array:
    """Compares the log likelihood ratio with fixed boundaries."""
    return fixed_a(
        s, sensory_noise, boundaries_a / _slope(sensory_noise, category_mean, category_sd)
    )


def bayes_b(
    s: float, sensory_noise: float, boundaries_b: Array, narrow_sd: float, wide_sd: float
) -> Array:
    """Compares the log likelihood ratio with fixed boundaries."""
    curvature, least = _parabola(sensory_noise, narrow_sd, wide_sd)
    return fixed_b(s, sensory_noise, np.sqrt(np.maximum((boundaries_b - least) / curvature, 0)))


def noisy_a(
    s: float,
    sensory_noise: float,
    boundaries_a: Array,
    decision_noise: float,
    category_mean: float,
    category_sd: float,
) -> Array:
    """Compares the log likelihood ratio, plus normal noise, with fixed boundaries."""
    slope = _slope(sensory_noise, category_mean, category_sd)
    spread = np.sqrt((slope * sensory_noise) ** 2 + decision_noise**2)
    return fixed_a(slope * s, spread, boundaries_a)


def noisy_b(
    random: Random,
    s: float,
    sensory_noise: float,
    boundaries_b: Array,
    decision_noise: float,
    narrow_sd: float,
    wide_sd: float,
) -> Array:
    """Compares the log likelihood ratio, plus normal noise, with fixed boundaries."""
    curvature, least = _parabola(sensory_noise, narrow_sd, wide_sd)
    ratio = curvature * random.normal(s, sensory_noise) ** 2 + least
    return fixed_a(ratio, decision_noise, boundaries_b)


def _stimulus(task: str, random: Random) -> dict[str, object]:
    mean, sd = {"A": [(-4, 5), (4, 5)], "B": [(0, 3), (0, 12)]}[task][random.integers(2)]
    return {"s": random.normal(mean, sd), "noise_level": random.integers(1, 7)}


def _plots(task: str) -> list[Plot]:
    def confidence(response: Array) -> Array:
        return np.abs(response - 3.5) + 0.5

    against = partial(Plot, x="s", lines="noise_level", x_label="stimulus (deg)")
    return [
        against(
            f"Task {task}: choice", y=lambda response: response > 3, y_label="proportion category 2"
        ),
        against(f"Task {task}: confidence", y=confidence, y_label="mean confidence (1 to 4)"),
        Plot(f"Task {task}: noise", "noise_level", confidence, y_label="mean confidence (1 to 4)"),
    ]


def _observer(
    name: str, description: str, **tasks: tuple[Callable[..., Array], list[Parameter]]
) -> Observer:
    simulators = {
        task: simulator(
            responses=range(1, 9),
            parameters=[SENSORY_NOISE, *parameters],
            design=partial(_stimulus, task),
            plots=_plots(task),
            citation=CITATION,
        )(function)
        for task, (function, parameters) in tasks.items()
    }
    return joint(f"confidence_{name}", simulators, description=description)


OBSERVERS = [
    _observer(
        "bayes",
        "Boundaries on the log likelihood ratio.",
        A=(bayes_a, [ON_EVIDENCE["A"], *CATEGORIES["A"]]),
        B=(bayes_b, [ON_EVIDENCE["B"], *CATEGORIES["B"]]),
    ),
    _observer(
        "bayes_noisy",
        "Boundaries on the log likelihood ratio, with decision noise.",
        A=(noisy_a, [ON_EVIDENCE["A"], DECISION_NOISE, *CATEGORIES["A"]]),
        B=(noisy_b, [ON_EVIDENCE["B"], DECISION_NOISE, *CATEGORIES["B"]]),
    ),
    _observer(
        "fixed",
        "Boundaries on the measurement, whatever its noise.",
        A=(fixed_a, [ON_MEASUREMENT["A"]]),
        B=(fixed_b, [ON_MEASUREMENT["B"]]),
    ),
    _observer(
        "quadratic",
        "Boundaries on the measurement, which move with its variance.",
        A=(quadratic_a, [ON_MEASUREMENT["A"], SLOPES["A"], REFERENCE_NOISE]),
        B=(quadratic_b, [ON_MEASUREMENT["B"], SLOPES["B"], REFERENCE_NOISE]),
    ),
]
EXAMPLE = OBSERVERS[1]
