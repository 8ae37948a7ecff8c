"""How a display is measured, and how a decision rule's value becomes a response.

Precision has mean J̄ (`mean_precision`) and variance J̄τ (τ is `precision_scale`), so J / J̄ depends
only on the ratio r = τ / J̄, its squared coefficient of variation.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import gammaln

from observerzoo.data.needs import Needs
from observerzoo.data.responses import Labels
from observerzoo.models.parameters import Parameter
from observerzoo.models.rule import MEASUREMENTS, Rule
from observerzoo.models.simulator import Simulator, require_function

_LEAST_RATIO = 6e-6
"""Below this, precision is as good as equal."""
_LEAST_LOG = -35.0
"""A precision of e⁻³⁵ J̄ carries no information, and keeps x² within float32."""

# The shapes that give a ratio have no closed form, so the ratios of these shapes are interpolated.
_POWERS = np.geomspace(1e-3, 25, 2000)
_WEIBULL = np.log(np.expm1(gammaln(1 + 2 * _POWERS) - 2 * gammaln(1 + _POWERS)))
_WIDTHS = np.geomspace(5e-3, 1e10, 2000)
_LOGUNIFORM = np.log(_WIDTHS / 2 / np.tanh(_WIDTHS / 2) - 1)


def _gamma(random: Any, ratio: Any, size: int) -> Any:
    return np.maximum(random.gamma(1 / ratio, ratio, size), np.exp(_LEAST_LOG))


def _lognormal(random: Any, ratio: Any, size: int) -> Any:
    variance = np.log1p(ratio)
    return _from_log(np.sqrt(variance) * random.standard_normal(size) - variance / 2)


def _weibull(random: Any, ratio: Any, size: int) -> Any:
    power = np.interp(np.log(ratio), _WEIBULL, _POWERS)
    log_mean = np.interp(np.log(ratio), _WEIBULL, gammaln(1 + _POWERS))
    return _from_log(power * np.log(random.exponential(1.0, size)) - log_mean)


def _loguniform(random: Any, ratio: Any, size: int) -> Any:
    width = np.exp(np.interp(np.log(ratio), _LOGUNIFORM, np.log(_WIDTHS)))
    return _from_log(width * (random.random(size) - 1) + np.log(width / -np.expm1(-width)))


def _from_log(value: Any) -> Any:
    return np.exp(np.clip(value, _LEAST_LOG, 20))


RELATIVE_PRECISIONS: dict[str, Callable[[Any, Any, int], Any]] = {
    "gamma": _gamma,
    "lognormal": _lognormal,
    "weibull": _weibull,
    "loguniform": _loguniform,
}
"""Each draws `size` values of J / J̄ for a ratio."""
DISTRIBUTIONS = ("equal", *RELATIVE_PRECISIONS)


def measure(vary: Any, random: Any, s: Any, given: Mapping[str, Any]) -> tuple[Any, Any]:
    """The measurements of the items `s`, and their precisions.

    `vary` is one of RELATIVE_PRECISIONS, or None. `given` has the parameters' values.
    """
    size = len(s)
    mean = given["mean_precision"] * float(size) ** given["set_size_power"]
    error = random.standard_normal(size)
    if vary is None:
        precision = mean * np.ones(size)
    else:
        ratio = np.maximum(given["precision_scale"] / mean, _LEAST_RATIO)
        precision = mean * vary(random, ratio, size)
    if "noise_correlation" in given:
        share = given["noise_correlation"]
        error = np.sqrt(1 - share) * error + np.sqrt(share) * random.standard_normal()
    return s + error / np.sqrt(precision), precision


def _says_present(
    function: Callable[..., Any],
    arguments: tuple[str, ...],
    criterion: Parameter,
    vary: Any,
    /,
    random: Any,
    s: Any,
    **given: Any,
) -> Any:
    given["x"], given["precision"] = measure(vary, random, s, given)
    variable = function(**{name: given[name] for name in arguments})
    noise = given["decision_noise"] * random.standard_normal()
    return variable > -(criterion.offset(given[criterion.name]) + noise)


def as_simulator(
    rule: Rule, distribution: str, parameters: tuple[Parameter, ...], rho_values: tuple[float, ...]
) -> Simulator:
    """A decision rule behind the noise model. `parameters` are all of the observer's."""
    function, vary = (
        require_function(rule.name, rule.function),
        RELATIVE_PRECISIONS.get(distribution),
    )
    names = [parameter.name for parameter in parameters if parameter.name != "lapse"]
    facts = [x for x in rule.arguments if x not in (*MEASUREMENTS, *names, "rho_values")]
    trial = partial(_says_present, function, rule.arguments, rule.criterion, vary)
    return Simulator(
        rule.name,
        partial(trial, rho_values=rho_values) if "rho_values" in rule.arguments else trial,
        parameters,
        ("random", "s", *facts, *names),
        Needs(Labels((0, 1)), ("s", *facts)),
        task=rule.task,
        counts=("n_targets",) * ("n_targets" in facts),
        absent={"distractor_mean": 0.0, "n_targets": 1},
    )
