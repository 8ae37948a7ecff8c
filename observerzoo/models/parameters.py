"""Parameters: their bounds, links and default priors, and those that every observer may use."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from observerzoo.errors import InputError

type Link = Literal["identity", "log", "logit"]
type Role = Literal["criterion", "given"]

MAX_SIZE = 64
SOFTNESS = 4.0
"""How sharply, per unit of the link scale, a value levels off at a bound."""


@dataclass(frozen=True)
class Parameter:
    """One quantity that an observer may have free.

    Parameters
    ----------
    name
        The name of the function's argument.
    bounds, typical
        In natural units. The prior centres on `typical`.
    description, unit
        For tables and figures.
    link
        The scale on which priors are normal. By default it is "logit" for bounds within (0, 1)
        that include 0, "log" for positive bounds, and otherwise "identity".
    by
        A column. Each of its values gets a free value of its own.
    size, ordered
        Makes the parameter an array of that length, and an increasing one.
    spacing
        The typical distance between neighbours in an ordered array, on the link scale. By default
        they spread over the bounds.
    integer
        Makes it a whole number k with a prior ∝ 1/k, which an exact likelihood sums out.
    default
        Its setting unless the observer gives another, such as a number or "condition".
    mean_sd, subject_sd
        On the link scale: the prior SD of the group's mean, and the prior mean of the SD between
        subjects.
    shift_sd, condition_sd
        Where a subject has several values: the prior SD of each one's shift from a common mean
        (with None, each has a mean of its own), and the prior mean of the residual SD.
    truth
        The column that the setting "true" takes the value from.
    neutral
        Its value where a parameters table leaves it out.
    step
        Where on the link scale the likelihood has a cliff, and how wide that is.
    role
        "criterion" is added to a decision rule's result. "given" may be set but not fitted.
    sigma_power, least_upper_bound
        In search, `bounds` and `typical` are multiplied by σ_s to this power, but the upper bound
        is at least the second.
    link_unit
        The natural value of 1 on the identity link.

    Examples
    --------
    >>> sigma = Parameter("sigma", bounds=(0.2, 40), typical=4, by="contrast")
    >>> boundaries = Parameter("boundaries", (-20, 20), 0, size=7, ordered=True)
    """

    name: str
    bounds: tuple[float, float]
    typical: float
    description: str = ""
    unit: str = ""
    link: Link | None = None
    role: Role | None = None
    sigma_power: int = 0
    mean_sd: float | None = None
    subject_sd: float | None = None
    shift_sd: float | None = None
    condition_sd: float | None = None
    default: float | str = "shared"
    truth: str | None = None
    neutral: float | None = None
    least_upper_bound: float | None = None
    by: str | None = None
    size: int | None = None
    ordered: bool = False
    integer: bool = False
    step: tuple[float, float] | None = None
    link_unit: float = 1.0
    spacing: float | None = None

    def __post_init__(self) -> None:
        self._check_shape()
        low, high = self.bounds
        if not (self.name.isidentifier() and np.isfinite(self.bounds).all()):
            raise InputError(f"Parameter {self.name!r} needs a Python name and finite bounds.")
        if not low < self.typical < high:
            raise InputError(f"{self.name}: typical must lie inside the bounds, {low} to {high}.")
        link = self.link or ("log" if low > 0 else "logit" if low == 0 < high <= 1 else "identity")
        if (link != "identity" and low < 0) or (link == "logit" and high > 1):
            raise InputError(f"{self.name}: the {link} link cannot span {low} to {high}.")
        mean_sd = self.mean_sd or {"log": 1.0, "logit": 1.5, "identity": (high - low) / 4}[link]
        filled = {
            "bounds": (float(low), float(high)),
            "link": link,
            "by": None if self.by == "condition" else self.by,
            "default": self.by if self.by and self.default == "shared" else self.default,
            "step": self.step and tuple(self.step),
            "mean_sd": mean_sd,
            "subject_sd": self.subject_sd or mean_sd / 2,
            "condition_sd": self.condition_sd or mean_sd / 4,
        }
        for name, value in filled.items():
            object.__setattr__(self, name, value)

    def _check_shape(self) -> None:
        if np.shape(self.bounds) != (2,) or np.ndim(self.typical):
            raise InputError(f"{self.name} needs bounds=(low, high), and one typical number.")
        if self.size not in (None, *range(1, MAX_SIZE + 1)) or (self.ordered and not self.size):
            raise InputError(f"{self.name} needs a whole size from 1 to {MAX_SIZE}.")
        if self.integer and (self.size or self.bounds[0] < 0):
            raise InputError(f"{self.name} is an integer, so it is one number and not negative.")
        if self.by is not None and (not isinstance(self.by, str) or "/" in self.by):
            raise InputError(f"{self.name}: by is the name of one column, without a slash.")
        if self.by in (self.name, "subject", "response", "trial", "chain", "draw"):
            raise InputError(
                f"{self.name} cannot vary by a column named {self.by}, as results use that name. "
                "(Every subject has values of their own anyway.)"
            )

    def at(self, sigma_s: float) -> Parameter:
        """This parameter in the units of a study whose typical distractor SD is `sigma_s`."""
        factor = sigma_s**self.sigma_power
        high = max(self.bounds[1] * factor, self.least_upper_bound or -np.inf)
        return replace(
            self,
            bounds=(self.bounds[0] * factor, high),
            typical=self.typical * factor,
            sigma_power=0,
        )

    def to_link(self, value: Any, math: Any = np) -> Any:
        with np.errstate(divide="ignore"):
            if self.link == "logit":
                return math.log(value) - math.log1p(-value)
            return math.log(value) if self.link == "log" else value / self.link_unit

    def from_link(self, value: Any, math: Any = np) -> Any:
        """`math` is NumPy or any module with the same functions, such as `pytensor.tensor`."""
        if self.link == "logit":
            return 0.5 + 0.5 * math.tanh(value / 2)
        return math.exp(value) if self.link == "log" else value * self.link_unit

    @cached_property
    def gap(self) -> Parameter:
        """What is free in an ordered array besides its middle element.

        Each other element takes this share of the room between its inner neighbour and the bound
        beyond it, on the link scale. So any values give an increasing array within the bounds.
        """
        low, high = self.link_bounds
        share = 2 * self.spacing / (high - low) if self.spacing else 1 / ((self.size or 1) + 1)
        spread: dict[str, Any] = {"subject_sd": 0.5, "condition_sd": 0.5}
        spread["mean_sd"] = 0.75 if self.spacing else None
        return Parameter(self.name, (0, 1), share, link="logit", **spread)

    @property
    def middle(self) -> int:
        return (self.size or 1) // 2

    def from_free(self, free: Any, math: Any = np) -> Any:
        """Natural values from link-scale free values; for an array, both are [..., element]."""
        if not self.ordered:
            return self.from_link(free, math)
        (low, high), k = self.link_bounds, self.middle
        # The log of the share of the room that is left: log(1 − expit(free)).
        left, middle = -math.logaddexp(0, free), free[..., k : k + 1]
        parts = [middle]
        if k:
            inwards = math.cumsum(left[..., k - 1 :: -1], axis=-1)[..., ::-1]
            parts.insert(0, low + (middle - low) * math.exp(inwards))
        if k + 1 != self.size:
            outwards = math.cumsum(left[..., k + 1 :], axis=-1)
            parts.append(high - (high - middle) * math.exp(outwards))
        return self.from_link(math.concatenate(parts, axis=-1), math)

    def to_free(self, natural: Any, math: Any = np) -> Any:
        """The inverse of `from_free`."""
        x, (low, high), k = self.to_link(natural, math), self.link_bounds, self.middle
        if not self.ordered:
            return x
        steps = x[..., 1:] - x[..., :-1]
        with np.errstate(divide="ignore"):
            below = math.log(steps[..., :k] / math.maximum(x[..., :k] - low, 1e-12))
            above = math.log(steps[..., k:] / math.maximum(high - x[..., k + 1 :], 1e-12))
        return math.concatenate([below, x[..., k : k + 1], above], axis=-1)

    @property
    def acts_as_log_odds(self) -> bool:
        """A criterion that is a probability is added as log-odds."""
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
        """A link-scale value within the bounds, from a latent one."""
        return level_off(latent, *self.link_bounds, self.softness, math)


def level_off(latent: Any, low: Any, high: Any, softness: Any, math: Any = np) -> Any:
    """x + softplus(low − x) − softplus(x − high), which keeps within the bounds.

    The latent value is unbounded, so its normal prior needs no renormalising.
    """
    below = math.logaddexp(0, softness * (low - latent))
    return latent + (below - math.logaddexp(0, softness * (latent - high))) / softness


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
)
SET_SIZE_POWER = Parameter(
    "set_size_power",
    description="mean precision is multiplied by set size to this power",
    bounds=(-3, 1.5),
    typical=-0.5,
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
)
NOISE_CORRELATION = Parameter(
    "noise_correlation",
    description="correlation between the errors of any two measurements",
    bounds=(0, 1),
    typical=0.3,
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
    step=(0.0, 0.001),
)
DECISION_NOISE = Parameter(
    "decision_noise",
    description="SD of the noise added to the decision variable",
    bounds=(0, 10),
    typical=0.1,
    link="log",
    mean_sd=1.5,
    subject_sd=0.7,
    default=0.001,
)
LAPSE = Parameter(
    "lapse",
    description="the probability of guessing",
    bounds=(0, 1),
    typical=0.03,
    mean_sd=1.5,
    # Wide enough that one who guesses has a high lapse, and not a precision far from the group's.
    subject_sd=2.0,
    condition_sd=0.375,
    neutral=0.001,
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

EXACT_LAPSE = replace(LAPSE, default=0.0, neutral=None)
"""A closed form has no zeros by chance, so it needs no lapse to keep its likelihood finite."""

BELIEFS = {p.name: p for p in (ASSUMED_CORRELATION, ASSUMED_SIGMA_S, NOISE_CORRELATION)}
"""Parameters that a rule gets simply by naming them as arguments."""
