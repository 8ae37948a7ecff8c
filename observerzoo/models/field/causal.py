"""Audiovisual causal inference.

Where was the flash or the sound, and did they come from one source? The observer multiplies its
auditory measurement by `auditory_gain`, and weighs one source against two. Its prior over locations
is Normal(0, `location_sd`); the `_laplace` models mix that with a Laplace distribution. Priors are
not cut off at the edge of the screen. One set of parameters serves all five tasks, of which a
table may hold any.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import erfcx, expit, logit

from observerzoo.data.responses import Interval
from observerzoo.models.declaring import joint, simulator
from observerzoo.models.observer import Observer
from observerzoo.models.outcomes import Normal
from observerzoo.models.parameters import Parameter
from observerzoo.models.plots import Plot

type Array = NDArray[np.float64]
type Random = np.random.Generator

TITLE = "Audiovisual causal inference"
CITATION = "Liu, Holland, Ma and Acerbi (2026), PLoS Computational Biology 22(5): e1014251"
COLUMNS = {
    "task": "`UV` or `UA` (one cue; locate it), `BV` or `BA` (both; locate the visual or the "
    "auditory one) or `BC` (both; one source?)",
    "s_visual, s_auditory": "locations in degrees, empty where the cue is absent",
    "visual_noise_level": "any label; each gets a visual noise of its own",
    "response": "a location from −45 to 45, or in `BC` 1 for one source",
}

LOCATION = Interval(-45, 45, margin=5)
VISUAL_NOISE = Parameter(
    "visual_noise",
    bounds=(0.1, 50),
    typical=3,
    description="SD of a visual measurement",
    unit="deg",
    by="visual_noise_level",
    subject_sd=0.3,
    shift_sd=0.7,
    condition_sd=0.2,
)
AUDITORY_NOISE = Parameter(
    "auditory_noise", (0.1, 50), 6, "SD of an auditory measurement", "deg", subject_sd=0.3
)
VISUAL_FACTOR, AUDITORY_FACTOR = (
    Parameter(
        f"{sense}_noise_factor",
        bounds=(0.2, 5),
        typical=1,
        description=f"multiplies the {sense} noise where both cues are shown",
        mean_sd=0.5,
    )
    for sense in ("visual", "auditory")
)
AUDITORY_GAIN = Parameter(
    "auditory_gain", (0.2, 5), 1, "multiplies an auditory measurement", mean_sd=0.5
)
PRIOR_SAME = Parameter(
    "prior_same", (0, 1), 0.5, "the probability that the observer gives one source before looking"
)
MOTOR_NOISE = Parameter("motor_noise", (0.25, 20), 1, "SD of a report around the estimate", "deg")
LOCATION_SD = Parameter(
    "location_sd", (0.1, 100), 10, "SD of the observer's normal prior over locations", "deg"
)
LAPLACE = (
    Parameter("laplace_weight", (0, 1), 0.5, "the share of the Laplace distribution in the prior"),
    Parameter("laplace_scale", (0.1, 100), 5, "its mean distance from 0", "deg", subject_sd=0.8),
)


@dataclass(frozen=True)
class LocationPrior:
    """(1 − weight) Normal(0, sd) + weight Laplace(0, scale), or without those the normal alone."""

    sd: float
    weight: float | None = None
    scale: float | None = None

    def update(self, x: float, variance: float) -> tuple[float, float]:
        """The log density of a measurement with this variance, and the posterior mean."""
        total = variance + self.sd**2
        evidence, mean = _log_normal(x, total), x * (self.sd**2 / total)
        if self.weight is None or self.scale is None:
            return evidence, mean
        peaked, peaked_mean = _laplace_update(x, variance, self.scale)
        # The floor keeps the weights 0 and 1 from giving ∞ − ∞.
        evidence += np.log(np.maximum(1 - self.weight, 1e-30))
        peaked += np.log(np.maximum(self.weight, 1e-30))
        share = expit(peaked - evidence)
        return np.logaddexp(evidence, peaked), mean + share * (peaked_mean - mean)


def _log_normal(x: float, variance: float) -> float:
    return x * x * (-0.5 / variance) - np.log(2 * np.pi * variance) / 2


def _laplace_update(x: float, variance: float, scale: float) -> tuple[float, float]:
    """As `update`. `near` and `far` are the posterior's mass on x's side of 0 and on the other.

    Both are divided by exp(`exponent`), so that neither underflows.
    """
    size, pull, width = abs(x), variance / scale, np.sqrt(2 * variance)
    inner = (pull - size) / width
    exponent = np.where(inner < 0, (pull / 2 - size) / scale, -((size / width) ** 2))
    half = np.exp(-(np.minimum(inner, 0) ** 2)) / 2
    tail, far = half * erfcx(abs(inner)), half * erfcx((pull + size) / width)
    near = np.where(inner < 0, 1 - tail, tail)
    mean = np.sign(x) * (size + pull * (far - near) / (far + near))
    return exponent + np.log((near + far) / (2 * scale)), mean


def visual(s_visual: float, visual_noise: float, location_sd: float, motor_noise: float) -> Normal:
    """Reports the posterior mean, which under a normal prior is normal itself."""
    return auditory(s_visual, visual_noise, 1.0, location_sd, motor_noise)


def auditory(
    s_auditory: float,
    auditory_noise: float,
    auditory_gain: float,
    location_sd: float,
    motor_noise: float,
) -> Normal:
    """Reports the posterior mean times its gain."""
    slope = auditory_gain * location_sd**2 / (location_sd**2 + auditory_noise**2)
    return Normal(slope * s_auditory, np.sqrt((slope * auditory_noise) ** 2 + motor_noise**2))


def visual_laplace(
    random: Random,
    s_visual: float,
    visual_noise: float,
    location_sd: float,
    laplace_weight: float,
    laplace_scale: float,
    motor_noise: float,
) -> Normal:
    """Reports the posterior mean."""
    prior = location_sd, laplace_weight, laplace_scale
    return auditory_laplace(random, s_visual, visual_noise, 1.0, *prior, motor_noise)


def auditory_laplace(
    random: Random,
    s_auditory: float,
    auditory_noise: float,
    auditory_gain: float,
    location_sd: float,
    laplace_weight: float,
    laplace_scale: float,
    motor_noise: float,
) -> Normal:
    """Reports the posterior mean times its gain."""
    prior = LocationPrior(location_sd, laplace_weight, laplace_scale)
    _, mean = prior.update(random.normal(s_auditory, auditory_noise), auditory_noise**2)
    return Normal(auditory_gain * mean, motor_noise)


def _both_cues(strategy: str, task: str) -> Callable[..., object]:
    def both_cues(
        random: Random,
        s_visual: float,
        s_auditory: float,
        visual_noise: float,
        auditory_noise: float,
        visual_noise_factor: float,
        auditory_noise_factor: float,
        auditory_gain: float,
        prior_same: float,
        location_sd: float,
        laplace_weight: float | None = None,
        laplace_scale: float | None = None,
        motor_noise: float = 0.0,
    ) -> object:
        """Weighs one source against two."""
        seen_sd, heard_sd = (
            visual_noise * visual_noise_factor,
            auditory_noise * auditory_noise_factor,
        )
        seen = random.normal(s_visual, seen_sd)
        heard = random.normal(auditory_gain * s_auditory, auditory_gain * heard_sd)
        prior, total = (
            LocationPrior(location_sd, laplace_weight, laplace_scale),
            seen_sd**2 + heard_sd**2,
        )
        reliance = heard_sd**2 / total
        of_one, fused = prior.update(heard + reliance * (seen - heard), reliance * seen_sd**2)
        of_seen, seen_alone = prior.update(seen, seen_sd**2)
        of_heard, heard_alone = prior.update(heard, heard_sd**2)
        odds = _log_normal(seen - heard, total) + of_one - of_seen - of_heard + logit(prior_same)
        same = expit(odds)
        if task == "BC":
            return [1 - same, same] if strategy == "matching" else odds > 0
        apart = seen_alone if task == "BV" else heard_alone
        if strategy == "matching":
            return Normal([fused, apart], motor_noise, [same, 1 - same])
        weight = same if strategy == "averaging" else odds > 0
        return Normal(apart + weight * (fused - apart), motor_noise)

    return both_cues


def _stimuli(task: str, random: Random) -> dict[str, object]:
    heard = 5.0 * random.integers(-3, 4)
    seen = heard if task != "UV" and random.random() < 0.5 else random.uniform(-20, 20)
    flash = {"s_visual": seen, "visual_noise_level": random.integers(1, 4)}
    return (flash if task != "UA" else {}) | ({"s_auditory": heard} if task != "UV" else {})


def _disparity(s_visual: Array, s_auditory: Array) -> Array:
    return s_auditory - s_visual


def _visual_bias(response: Array, s_visual: Array) -> Array:
    return response - s_visual


def _auditory_bias(response: Array, s_auditory: Array) -> Array:
    return response - s_auditory


_BY_NOISE = partial(Plot, lines="visual_noise_level", y_label="mean bias (deg)")
_BY_DISPARITY = partial(_BY_NOISE, x=_disparity, x_label="auditory − visual location (deg)")
PLOTS = {
    "UV": _BY_NOISE("Flash alone", "s_visual", _visual_bias, x_label="location (deg)"),
    "UA": _BY_NOISE(
        "Sound alone", "s_auditory", _auditory_bias, lines=None, x_label="location (deg)"
    ),
    "BV": _BY_DISPARITY("Flash, with a sound", y=_visual_bias),
    "BA": _BY_DISPARITY("Sound, with a flash", y=_auditory_bias),
    "BC": _BY_DISPARITY("One source?", y_label="proportion “same”"),
}
STRATEGIES = {
    "averaging": "Weights the fused and the separate estimate by their probabilities",
    "matching": "Fuses the cues with the probability that they have one source",
    "selection": "Fuses the cues when one source is the more probable",
}


def _observer(strategy: str, laplace: bool) -> Observer:
    prior = [replace(LOCATION_SD, subject_sd=0.8), *LAPLACE] if laplace else [LOCATION_SD]
    sound = [AUDITORY_NOISE, AUDITORY_GAIN]
    both = [VISUAL_NOISE, *sound, VISUAL_FACTOR, AUDITORY_FACTOR, PRIOR_SAME]
    functions: dict[str, tuple[Callable[..., object], list[Parameter]]] = {
        "UV": (visual_laplace if laplace else visual, [VISUAL_NOISE]),
        "UA": (auditory_laplace if laplace else auditory, sound),
        **{task: (_both_cues(strategy, task), both) for task in ("BV", "BA", "BC")},
    }
    tasks = {
        task: simulator(
            responses=[0, 1] if task == "BC" else LOCATION,
            parameters=[*own, *prior, *[MOTOR_NOISE] * (task != "BC")],
            design=partial(_stimuli, task),
            plots=[PLOTS[task]],
            citation=CITATION,
        )(function)
        for task, (function, own) in functions.items()
    }
    description = STRATEGIES[strategy] + ", under a peaked prior" * laplace + "."
    return joint(f"causal_{strategy}" + "_laplace" * laplace, tasks, description=description)


OBSERVERS = [_observer(strategy, laplace) for laplace in (False, True) for strategy in STRATEGIES]
EXAMPLE = OBSERVERS[0]
