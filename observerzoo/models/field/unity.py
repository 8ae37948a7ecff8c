"""Unity of seen and felt heading.

Did the visual and the vestibular cue show the same heading? Both measurements are normal. The data
tell only the sum of their variances, so the two noises trade off along a ridge, on which the priors
decide.
"""

import numpy as np
from scipy.special import ndtr

from observerzoo.models.declaring import simulator
from observerzoo.models.parameters import Parameter
from observerzoo.models.plots import Plot

TITLE = "Unity of seen and felt heading"
CITATION = "Acerbi, Dokka, Angelaki and Ma (2018), PLoS Computational Biology 14(7): e1006110"
COLUMNS = {
    "s_visual, s_vestibular": "headings in degrees",
    "visual_noise_level": "any label; each gets a visual noise of its own",
    "response": "1 for the same heading",
}

VISUAL_NOISE = Parameter(
    "visual_noise",
    bounds=(0.5, 80),
    typical=8,
    description="SD of a visual measurement",
    unit="deg",
    by="visual_noise_level",
    shift_sd=0.7,
)
VESTIBULAR_NOISE = Parameter(
    "vestibular_noise", (0.5, 80), 6, "SD of a vestibular measurement", "deg"
)
CRITERION = Parameter(
    "criterion", (0.25, 180), 15, "the largest measured disparity that counts as the same", "deg"
)


def _headings(random: np.random.Generator) -> dict[str, object]:
    mean, disparity = (
        5.0 * random.integers(-5, 6),
        random.choice([-40, -20, -10, -5, 0, 0, 5, 10, 20, 40]),
    )
    return {
        "s_visual": mean + disparity / 2,
        "s_vestibular": mean - disparity / 2,
        "visual_noise_level": random.integers(1, 4),
    }


@simulator(
    responses=[0, 1],
    parameters=[VISUAL_NOISE, VESTIBULAR_NOISE, CRITERION],
    design=_headings,
    plots=[
        Plot(
            "One heading?",
            lambda s_visual, s_vestibular: s_visual - s_vestibular,
            lines="visual_noise_level",
            x_label="visual − vestibular heading (deg)",
            y_label="proportion “same”",
        )
    ],
    citation=CITATION,
)
def unity_fixed(
    s_visual: float,
    s_vestibular: float,
    visual_noise: float,
    vestibular_noise: float,
    criterion: float,
) -> list[float]:
    """Says "same" when the two measurements lie within a fixed distance of each other."""
    sd, disparity = np.sqrt(visual_noise**2 + vestibular_noise**2), abs(s_visual - s_vestibular)
    same = ndtr((criterion - disparity) / sd) - ndtr((-criterion - disparity) / sd)
    return [1 - same, same]


OBSERVERS = [unity_fixed]
EXAMPLE = unity_fixed
