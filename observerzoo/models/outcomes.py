"""What a simulator returns, and the probability that this gives each response.

These functions run on recorded values too, so they use only NumPy's functions and operators.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from observerzoo.compiler import as_array, log_i0
from observerzoo.data.responses import Circle, Interval, Labels, Responses

TOLERANCE = 1e-3
"""How far from 1 probabilities may sum."""


@dataclass(frozen=True, eq=False)
class Normal:
    """A response that is normal, as with motor noise. Arrays with `weights` make a mixture.

    Parameters
    ----------
    mean, sd
        In the unit of the responses.
    weights
        Each component's probability. They sum to 1.

    Examples
    --------
    >>> fused_or_apart = Normal([0.0, 8.0], 2.0, weights=[0.7, 0.3])
    """

    mean: ArrayLike
    sd: ArrayLike | Sequence[object]
    weights: ArrayLike | None = None

    def density(self, response: Any, kind: Any) -> Any:
        mean, sd, weights = components(self)
        return (weights / sd * np.exp(-0.5 * ((response - mean) / sd) ** 2)).sum() / np.sqrt(
            2 * np.pi
        )

    def draw(self, random: Any, kind: Any) -> Any:
        """One response. What would leave the interval lies at its end."""
        return np.clip(random.normal(*_chosen(self, random)), kind.low, kind.high)


@dataclass(frozen=True, eq=False)
class VonMises:
    """A response on a circle. Arrays with `weights` make a mixture.

    Parameters
    ----------
    mean
        In the unit of the responses.
    concentration
        κ, for which a full turn is 2π whatever that unit. At 0, every angle is as likely.
    weights
        Each component's probability. They sum to 1.

    Examples
    --------
    >>> target_or_swap = VonMises([0.0, 70.0], 12.0, weights=[0.9, 0.1])
    """

    mean: ArrayLike
    concentration: ArrayLike | Sequence[object]
    weights: ArrayLike | None = None

    def density(self, response: Any, kind: Any) -> Any:
        mean, kappa, weights = components(self)
        # κ (cos d − 1) = −2κ sin²(d / 2), which keeps its digits where κ is large.
        half = np.sin((response - mean) * (np.pi / kind.period))
        return (weights * np.exp((kappa - log_i0(kappa)) - 2 * kappa * half**2)).sum() / kind.period

    def draw(self, random: Any, kind: Any) -> Any:
        """One response, which is not yet wrapped."""
        mean, kappa = _chosen(self, random)
        return mean + random.vonmises(0.0, kappa) * (kind.period / (2 * np.pi))


def components(outcome: Normal | VonMises) -> list[Any]:
    """Means, spreads and weights, as arrays that broadcast."""
    spread = outcome.sd if isinstance(outcome, Normal) else outcome.concentration
    weights = 1.0 if outcome.weights is None else outcome.weights
    return [np.atleast_1d(as_array(part)) for part in (outcome.mean, spread, weights)]


def _chosen(outcome: Normal | VonMises, random: Any) -> tuple[Any, Any]:
    """The mean and spread of one component, drawn by its weight."""
    mean, spread, weights = components(outcome)
    if outcome.weights is None:
        return mean[0], spread[0]
    weights = weights * np.ones(max(len(mean), len(spread), len(weights)))
    place = (np.cumsum(weights)[:-1] < random.random()).sum()
    chosen = place == np.arange(len(weights))
    return (chosen * mean).sum(), (chosen * spread).sum()


def is_density(kind: Responses) -> bool:
    return isinstance(kind, Interval | Circle)


def is_text(kind: Responses | None) -> bool:
    return isinstance(kind, Labels) and any(isinstance(label, str) for label in kind.labels)


def probabilities(outcome: Any, count: int) -> Any:
    """Of each of `count` labels or items, from a position or from the probabilities themselves."""
    outcome = as_array(outcome)
    if np.shape(outcome) == (count,):
        return outcome
    return outcome == np.arange(count)


def fault(outcome: Any, kind: Responses, count: int) -> str | None:
    """What is wrong with a plain value that a simulator returned. NaN is for others to find."""
    if is_density(kind):
        return _fault_of_density(outcome, Normal if isinstance(kind, Interval) else VonMises)
    noun = "label" if isinstance(kind, Labels) else "item"
    wanted = f"Return a position from 0 to {count - 1}, or one probability for each {noun}"
    try:
        values = np.asarray(outcome)
    except ValueError:
        values = np.asarray(None)
    if values.dtype.kind not in "biuf":
        return f"it returns {outcome!r:.40}. {wanted}."
    if values.shape == (count,):
        return _fault_of_shares(values.astype(float), "probabilities")
    if values.shape not in ((), (1,)):
        return f"it returns an array of shape {values.shape}, for {count} {noun}s. {wanted}."
    if np.isnan(position := float(values.item())) or position in range(count):
        return None
    hint = ", such as [1 - p, p]" * (count == 2)
    return f"it returns {position:.4g}, which is outside the range of responses. {wanted}{hint}."


def fault_of_variable(value: Any) -> str | None:
    """What is wrong with a plain value that a decision rule returned."""
    array = np.asarray(value, None if np.isscalar(value) else getattr(value, "dtype", object))
    if array.dtype == bool and not array.ndim:
        found, remedy = "True or False", "Return how strongly it favours present: a - b for a > b"
    elif array.ndim:
        found, remedy = f"an array of shape {array.shape}", "Combine the items, as .max() does"
    elif array.dtype.kind not in "iuf":
        found, remedy = f"{value!r:.40}", "End every path through it with `return` and a number"
    else:
        return None
    return f"it returns {found}, not one number. {remedy}."


def _fault_of_density(outcome: Any, wanted: type[Normal] | type[VonMises]) -> str | None:
    spread = "sd" if wanted is Normal else "concentration"
    if not isinstance(outcome, wanted):
        return (
            f"it returns {outcome!r:.40}, but a density needs the last step in closed form. "
            f"Return oz.{wanted.__name__}(mean, {spread})."
        )
    parts = components(outcome)
    sizes = {len(part) for part in parts} - {1}
    if len(sizes) > 1 or any(part.ndim > 1 for part in parts):
        return f"its mean, {spread} and weights have the shapes {[part.shape for part in parts]}."
    if sizes and outcome.weights is None:
        return f"it returns arrays in oz.{wanted.__name__} without weights. A mixture needs them."
    if (parts[1] < 0).any() or (wanted is Normal and (parts[1] == 0).any()):
        return f"its {spread} is {parts[1].min():.4g}, but must be positive."
    return _fault_of_shares(np.broadcast_arrays(*parts)[2], "weights")


def _fault_of_shares(shares: Any, noun: str) -> str | None:
    if (shares < -TOLERANCE).any():
        return f"one of its {noun} is {shares.min():.4g}, which is negative."
    if abs(shares.sum() - 1) > TOLERANCE:
        return f"its {noun} sum to {shares.sum():.4g}, not 1."
    return None
