"""Parameters: their bounds, links and default priors, and those that every observer may use."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from observerzoo.errors import InputError

type Link = Literal["identity", "log", "logit"]
type Role = Literal["simulated", "criterion", "decision_noise", "lapse", "mapped", "whole", "given"]

SOFTNESS = 4.0
"""How sharply, per unit of the link scale, a value levels off at a bound."""


@dataclass(frozen=True)
class Parameter:
    """One quantity that an observer may have free.

    Users declare their own as `Parameter("weight", bounds=(0, 1), typical=0.5)`. Priors are normal
    on the link scale, which is logit for bounds within (0, 1) that include 0, log for positive
    bounds, and otherwise the value itself.

    bounds, typical: in natural units, times σ_s ** `sigma_power`. The prior centres on `typical`.
    mean_sd: the prior SD of the group mean. subject_sd: the prior mean of the SD between subjects.
    shift_sd: the prior SD of a condition's shift from the group mean; with None, each condition
        has a group mean and a residual SD of its own. condition_sd: the prior mean of that SD.
    default: its setting unless the observer gives another. truth: the column that "true" means.
    neutral: its value where a parameters table leaves it out.
    least_upper_bound: in natural units, however large σ_s is.
    role: "simulated" is an axis of the tables. "whole" is a whole number, which exact rules sum
        out, and "given" one that may be set but not fitted.
    anchor, resolution: tables resolve steps of `resolution` at the anchor, and wider ones further
        from it. Their first, coarse pass has nodes `spacing` apart (see `likelihood.axes`).
    """

    name: str
    bounds: tuple[float, float]
    typical: float
    description: str = ""
    unit: str = ""
    link: Link | None = None
    role: Role = "simulated"
    sigma_power: int = 0
    mean_sd: float | None = None
    subject_sd: float | None = None
    shift_sd: float | None = None
    condition_sd: float | None = None
    default: float | str = "shared"
    truth: str | None = None
    neutral: float | None = None
    least_upper_bound: float | None = None
    anchor: float = 0.0
    resolution: float | None = None
    spacing: float | None = None

    def __post_init__(self) -> None:
        low, high = self.bounds
        if not (self.name.isidentifier() and np.isfinite(self.bounds).all()):
            raise InputError(f"Parameter {self.name!r} needs a Python name and finite bounds.")
        if not low < self.typical < high:
            raise InputError(f"{self.name}: typical must lie inside the bounds, {low} to {high}.")
        link = self.link or ("log" if low > 0 else "logit" if low == 0 < high <= 1 else "identity")
        mean_sd = self.mean_sd or {"log": 1.0, "logit": 1.5, "identity": (high - low) / 4}[link]
        even_in_log = link == "log" and self.role == "simulated"
        resolution = (high - low) / 1e3 if self.role == "criterion" else high - low
        filled = {
            "bounds": (float(low), float(high)),
            "link": link,
            "mean_sd": mean_sd,
            "subject_sd": self.subject_sd or mean_sd / 2,
            "condition_sd": self.condition_sd or mean_sd / 4,
            "resolution": self.resolution or (low if even_in_log else resolution),
            "spacing": self.spacing or (0.5 if even_in_log else 0.11 + 0.09 * (link == "logit")),
        }
        for name, value in filled.items():
            object.__setattr__(self, name, value)

    def at(self, sigma_s: float) -> "Parameter":
        """This parameter in the units of a study whose typical distractor SD is `sigma_s`."""
        assert self.resolution is not None
        factor = sigma_s**self.sigma_power
        high = max(self.bounds[1] * factor, self.least_upper_bound or -np.inf)
        return replace(
            self,
            bounds=(self.bounds[0] * factor, high),
            typical=self.typical * factor,
            resolution=self.resolution * factor,
            sigma_power=0,
        )

    def to_link(self, value: Any) -> Any:
        with np.errstate(divide="ignore"):
            if self.link == "logit":
                return np.log(value) - np.log1p(-np.asarray(value))
            return np.log(value) if self.link == "log" else value

    def from_link(self, value: Any, math: Any = np) -> Any:
        """`math` is NumPy or any module with the same functions, such as `pytensor.tensor`."""
        if self.link == "logit":
            return 0.5 + 0.5 * math.tanh(value / 2)
        return math.exp(value) if self.link == "log" else value

    @property
    def acts_as_log_odds(self) -> bool:
        """A criterion that is a probability is added, and tabulated, as log-odds."""
        return self.role == "criterion" and self.link == "logit"

    def offset(self, value: Any) -> Any:
        """What a criterion of this value adds to the decision variable."""
        return self.to_link(value) if self.acts_as_log_odds else value

    @property
    def link_bounds(self) -> tuple[float, float]:
        """The bounds on the link scale; 0 and 1 stand at a distance that no data can tell apart."""
        low, high = self.to_link(np.array(self.bounds))
        return float(low if np.isfinite(low) else -16.0), float(high if np.isfinite(high) else 16.0)

    @property
    def support(self) -> tuple[Any, Any]:
        """A whole number's values k, and their log prior: ∝ 1/k, with 0 as likely as 1."""
        numbers = np.arange(self.bounds[0], self.bounds[1] + 1)
        weights = 1 / np.maximum(numbers, 1)
        return numbers, np.log(weights / weights.sum())

    @property
    def softness(self) -> float:
        low, high = self.link_bounds
        return max(SOFTNESS, 40 / (high - low))

    def to_bounds(self, latent: Any, math: Any = np) -> Any:
        """Level a link-scale value off at the bounds: x + softplus(low − x) − softplus(x − high).

        The latent value is unbounded, so its normal prior needs no renormalising.
        """
        (low, high), k = self.link_bounds, self.softness
        below, above = math.logaddexp(0, k * (low - latent)), math.logaddexp(0, k * (latent - high))
        return latent + (below - above) / k


MEAN_PRECISION = Parameter(
    "mean_precision",
    description="mean precision of a measurement",
    unit="1/deg²",
    bounds=(0.05, 2250),
    least_upper_bound=100,  # An SD of 0.1°, which no one reaches.
    typical=20,
    sigma_power=-2,
    mean_sd=1.5,
    subject_sd=0.7,
    shift_sd=0.7,
    condition_sd=0.35,
    resolution=0.005,
    spacing=0.75,
)
PRECISION_SCALE = Parameter(
    "precision_scale",
    description="variance of precision over its mean",
    unit="1/deg²",
    bounds=(0, 5625),
    least_upper_bound=250,
    typical=80,
    link="log",
    sigma_power=-2,
    mean_sd=1.5,
    subject_sd=0.7,
    shift_sd=0.7,
    resolution=0.5,
    spacing=1.0,
)
SET_SIZE_POWER = Parameter(
    "set_size_power",
    description="mean precision is multiplied by set size to this power",
    bounds=(-3, 1.5),
    typical=-0.5,
    role="mapped",
    mean_sd=0.7,
    subject_sd=0.3,
    default="auto",
    neutral=0.0,
)
ASSUMED_CORRELATION = Parameter(
    "assumed_correlation",
    description="the correlation that the observer believes distractors to have",
    bounds=(0, 1),
    typical=0.5,
    mean_sd=2,
    subject_sd=1,
    condition_sd=2,
    default="true",
    truth="rho",
    anchor=1,
    resolution=0.003,
    spacing=1.0,
)
ASSUMED_SIGMA_S = Parameter(
    "assumed_sigma_s",
    description="the SD that the observer believes distractors to have",
    unit="deg",
    bounds=(0.1, 10),
    typical=1,
    sigma_power=1,
    mean_sd=0.7,
    default="true",
    truth="sigma_s",
    resolution=0.01,
    spacing=0.8,
)
NOISE_CORRELATION = Parameter(
    "noise_correlation",
    description="correlation between the errors of any two measurements",
    bounds=(0, 1),
    typical=0.3,
    anchor=1,
    resolution=0.003,
    spacing=1.0,
)
PRIOR_PRESENT = Parameter(
    "prior_present",
    description="the probability that the observer gives a target before looking",
    bounds=(0.001, 0.999),
    typical=0.5,
    link="logit",
    role="criterion",
    mean_sd=0.25,
    subject_sd=0.1,
    resolution=0.0015,
    spacing=0.25,
)
DECISION_NOISE = Parameter(
    "decision_noise",
    description="SD of the noise added to the decision variable",
    bounds=(0, 10),
    typical=0.1,
    link="log",
    role="decision_noise",
    mean_sd=1.5,
    subject_sd=0.7,
    default=0.001,
    resolution=0.03,
    spacing=1.0,
)
LAPSE = Parameter(
    "lapse",
    description="the probability of guessing",
    bounds=(0, 1),
    typical=0.03,
    role="lapse",
    mean_sd=1.5,
    # Wide enough that one who guesses has a high lapse, and not a precision far from the group's.
    subject_sd=2.0,
    condition_sd=0.375,
    neutral=0.001,
    resolution=0.008,
    spacing=1.2,
)

AS_PUBLISHED = {
    parameter.name: parameter
    for parameter in (
        replace(MEAN_PRECISION, least_upper_bound=None),
        replace(PRECISION_SCALE, least_upper_bound=None),
        replace(SET_SIZE_POWER, default=0.0),
        replace(LAPSE, default=0.001, subject_sd=0.7),
    )
}
"""What differs in the dissertation's own models."""

EXACT_LAPSE = replace(LAPSE, default=0.0, neutral=None, resolution=1e-4, spacing=0.25)
"""A closed form has no zeros by chance, so it needs no lapse to keep its likelihood finite."""

BELIEFS = {p.name: p for p in (ASSUMED_CORRELATION, ASSUMED_SIGMA_S, NOISE_CORRELATION)}
"""Parameters that a rule gets simply by naming them as arguments."""
