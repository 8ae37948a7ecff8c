"""A decision rule: one function from a display's measurements to a decision variable."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np

from observerzoo.data.tasks import TASKS
from observerzoo.errors import InputError
from observerzoo.models.parameters import BELIEFS, PRIOR_PRESENT, Parameter
from observerzoo.models.simulator import require_function, summary

MEASUREMENTS = ("x", "precision")
FACTS = ("sigma_s", "rho", "distractor_mean")
STRUCTURE = ("n_targets", "rho_values")
_PROBE_SIZES = [3] * 32 + [1, 2, 4, 5, 6, 8, 12, 16] * 4


@dataclass(frozen=True)
class Rule:
    """The observer says "present" when `function(...)` + criterion + decision noise > 0.

    `function` is None for a user's rule that was read from a saved result. `design`
    changes the default experiment.
    """

    name: str
    function: Callable[..., Any] | None = field(compare=False)
    parameters: tuple[Parameter, ...]
    description: str = ""
    task: str = "search"
    design: Mapping[str, Any] = field(default_factory=dict, compare=False)

    exact = False
    citation = ""

    @property
    def arguments(self) -> tuple[str, ...]:
        return tuple(inspect.signature(require_function(self.name, self.function)).parameters)

    @property
    def criterion(self) -> Parameter:
        return next(parameter for parameter in self.parameters if parameter.role == "criterion")

    def answers(self) -> list[float]:
        """Its values on fixed probes, by which a saved result knows it in any later release.

        A rule may be for one set size only, so a probe that it fails on gives NaN.
        """
        arguments, answers = self.arguments, []
        assert self.function is not None
        for probe, size in enumerate(_PROBE_SIZES, start=1):
            wave = np.sin(probe * np.arange(1.0, 2 * size + 2) ** 1.5)
            given: dict[str, Any] = {
                p.name: p.at(15).typical * (1 + wave[-1] / 100) * np.ones(p.size or ())
                for p in self.parameters
            }
            given |= {"x": 20 * wave[:size], "precision": 0.1 * np.exp(3 * wave[size:-1])}
            given |= {"sigma_s": 15.0, "distractor_mean": 1.0, "n_targets": 1, "rho_values": (0, 1)}
            given["rho"] = 0.5
            try:
                with np.errstate(all="ignore"):
                    answer = float(self.function(**{name: given[name] for name in arguments}))
            except Exception:
                answer = np.nan
            answers.append(answer)
        return answers


@overload
def rule(function: Callable[..., Any]) -> Rule: ...
@overload
def rule(
    *, parameters: Sequence[Parameter] = (), task: str = "search"
) -> Callable[[Callable[..., Any]], Rule]: ...
def rule(
    function: Callable[..., Any] | None = None,
    *,
    parameters: Sequence[Parameter] = (),
    task: str = "search",
) -> Rule | Callable[[Callable[..., Any]], Rule]:
    """Declare a decision rule, as `@rule` or `@rule(parameters=[Parameter(...)])`.

    The function sees one display, and names whichever of these it needs as its arguments:

    - `x`, `precision`: the measurements (deg) and their precisions (1/deg²), shaped [item];
    - `sigma_s`, `rho`, `distractor_mean`, `n_targets`: how the trial was generated;
    - `rho_values`: the distinct values of `rho` in the study;
    - `assumed_correlation`, `assumed_sigma_s`, `noise_correlation`, or a parameter of its own.

    It returns one number. To that is added logit(`prior_present`), or else the parameter declared
    with `role="criterion"`, which is not an argument.

    Parameters
    ----------
    parameters
        Those of its own.
    task
        "search" or "mean_orientation". For any other, use `simulator`.

    Examples
    --------
    >>> import numpy as np, observerzoo as oz
    >>> @oz.rule
    ... def nearest(x):
    ...     return 2 - np.abs(x).min()
    >>> oz.observer("EP1").variant("EP-nearest", rule=nearest).rule.name
    'nearest'
    """
    displays = [name for name, known in TASKS.items() if known.has_displays]
    if task not in displays:
        raise InputError(
            f"A rule's task is {' or '.join(displays)}, not {task!r}. "
            "For any other, write an observer with @simulator."
        )

    def declare(function: Callable[..., Any]) -> Rule:
        name, arguments = function.__name__, inspect.signature(function).parameters
        own = {parameter.name: parameter for parameter in parameters}
        known = [*MEASUREMENTS, *FACTS, *STRUCTURE, *BELIEFS, *own]
        if unknown := [argument for argument in arguments if argument not in known]:
            raise InputError(
                f"Rule {name} takes {unknown[0]!r}, which is none of {', '.join(known)}. "
                "Declare it with @rule(parameters=[Parameter(...)])."
            )
        if shaped := [p.name for p in own.values() if p.by or p.integer]:
            raise InputError(f"For a parameter such as {shaped[0]}, use @observerzoo.simulator.")
        criteria = [p for p in own.values() if p.role == "criterion"] or [PRIOR_PRESENT]
        if len(criteria) > 1 or criteria[0].name in arguments:
            raise InputError(f"Rule {name} may have one criterion, which is not an argument.")
        if unused := [p for p in own.values() if p.name not in arguments and p not in criteria]:
            raise InputError(f"Rule {name} declares {unused[0].name!r} but has no such argument.")
        available = BELIEFS | own
        used = [available[argument] for argument in arguments if argument in available]
        return Rule(name, function, (*used, *criteria), summary(function), task)

    return declare if function is None else declare(function)
