"""An observer: a decision rule, a precision distribution, and what is fixed or free."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from observerzoo.data.needs import JointNeeds, Needs
from observerzoo.errors import InputError
from observerzoo.models import parameters as standard
from observerzoo.models.describe import describe
from observerzoo.models.noise import DISTRIBUTIONS
from observerzoo.models.parameters import Parameter
from observerzoo.models.priors import Prior
from observerzoo.models.rule import Rule
from observerzoo.models.rules.search import optimal
from observerzoo.models.settings import Setting, check_value, is_free, read_setting
from observerzoo.models.simulator import OWN_TASK, Joint, Simulator, require_function

type Description = Rule | Simulator | Joint


def check_number(parameter: Parameter, value: float) -> None:
    check_value(parameter, value)
    if parameter.integer and (value % 1 or value < 0):
        raise InputError(f"{parameter.name} is {value:g}, but must be a whole number.")


class _Completed(dict[str, Setting]):
    """Every parameter's setting. Those not `chosen` follow the defaults if these change."""

    def __init__(self, settings: Mapping[str, Setting], chosen: Iterable[str]) -> None:
        super().__init__(settings)
        self.chosen = tuple(chosen)


@dataclass(frozen=True)
class Observer:
    """A model of one person's responses. Derive one from another with `variant`.

    Parameters
    ----------
    name
        It also names the result's file.
    rule
        A decision rule, or what `simulator` or `joint` declared.
    precision
        The distribution behind a decision rule: "equal", "gamma", "lognormal", "weibull" or
        "loguniform". It is "none" for a simulator, which draws its own noise.
    settings
        For any parameter, a number, "shared", "condition", "true", or a pattern.
    priors
        Text such as "Normal(0, 1)", by the names that printing the observer shows.
    effects
        For any parameter, the columns that shift it: groups, covariates or a trial's numbers.
    as_published
        Whether its defaults, bounds and priors are those of its paper. For the dissertation's
        models, that is a lapse of 0.001 and no effect of set size.

    Examples
    --------
    >>> Observer("unbiased", precision="equal", settings={"prior_present": 0.5}).free
    ['mean_precision', 'set_size_power', 'lapse']
    """

    name: str
    rule: Description = optimal
    precision: str = "gamma"
    settings: Mapping[str, Setting] = field(default_factory=dict)
    priors: Mapping[str, str] = field(default_factory=dict)
    effects: Mapping[str, Sequence[str]] = field(default_factory=dict)
    as_published: bool = False
    _description: str = field(default="", init=False, compare=False)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.+-]{0,119}", self.name):
            raise InputError(
                f"The model name {self.name!r} also names a file: use letters, digits and _ . + -"
            )
        if not isinstance(self.rule, Rule | Simulator | Joint):
            raise InputError("A decision rule must be declared with @observerzoo.rule.")
        if not isinstance(self.rule, Rule):
            object.__setattr__(self, "precision", "none")
            published = self.as_published and bool(self.rule.published)
            object.__setattr__(self, "as_published", published)
        elif self.precision not in DISTRIBUTIONS:
            raise InputError(f"precision is {self.precision!r}; use {', '.join(DISTRIBUTIONS)}.")
        declared = self.parameters
        for name in (*self.settings, *self.effects):
            if name not in declared:
                raise InputError(f"{self.name} has no {name!r}. It has {', '.join(declared)}.")
        chosen = self.chosen
        settings = {
            name: read_setting(parameter, chosen.get(name, parameter.default))
            for name, parameter in declared.items()
        }
        effects = {k: (v,) if isinstance(v, str) else tuple(v) for k, v in self.effects.items()}
        for name, setting in settings.items():
            if not isinstance(setting, str):
                check_number(declared[name], setting)
        object.__setattr__(self, "settings", _Completed(settings, chosen))
        object.__setattr__(self, "effects", effects)
        object.__setattr__(self, "priors", dict(self.priors))
        self._check_freedom()

    def _check_freedom(self) -> None:
        for text in self.priors.values():
            Prior.parse(text)
        if fixed := [name for name in self.effects if name not in self.free]:
            raise InputError(f"{fixed[0]} is fixed in {self.name}, so nothing can shift it.")
        for name in self.free:
            if self.parameters[name].role == "given":
                raise InputError(
                    f"The likelihood of {self.name} is a step function of {name}, which can be "
                    "set but not fitted. Fit an observer with a free count_threshold instead."
                )
            if self.parameters[name].integer and name in self.effects:
                raise InputError(f"{name} is a whole number, with no group mean to shift.")

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        if not isinstance(self.rule, Rule):
            defaults = self.rule.published if self.as_published else {}
            return {
                p.name: replace(p, default=defaults[p.name]) if p.name in defaults else p
                for p in self.rule.parameters
            }
        scale = [] if self.precision == "equal" else [standard.PRECISION_SCALE]
        noise = [standard.MEAN_PRECISION, *scale, standard.SET_SIZE_POWER]
        declared = [*noise, *self.rule.parameters, standard.DECISION_NOISE, standard.LAPSE]
        if len({parameter.name for parameter in declared}) < len(declared):
            raise InputError(f"Rule {self.rule.name} reuses the name of a standard parameter.")
        published = standard.AS_PUBLISHED if self.as_published else {}
        return {p.name: published.get(p.name, p) for p in declared}

    @property
    def chosen(self) -> dict[str, Setting]:
        """The settings that are not merely defaults."""
        names = getattr(self.settings, "chosen", self.settings)
        return {name: self.settings[name] for name in names}

    @property
    def needs(self) -> Needs | JointNeeds | None:
        """The columns that it reads; None where its task says how a table is read."""
        if isinstance(self.rule, Rule) or self.rule.task != OWN_TASK:
            return None
        tasks = {}
        for label, simulator in self.rule.tasks.items():
            true = [str(p.truth) for p in simulator.parameters if self.settings[p.name] == "true"]
            numbers = tuple(dict.fromkeys([*simulator.needs.numbers, *true]))
            tasks[label] = replace(simulator.needs, numbers=numbers)
        return JointNeeds(self.rule.column, tasks) if isinstance(self.rule, Joint) else tasks[""]

    @property
    def design(self) -> dict[str, Any]:
        """How its named task's default experiment differs for it."""
        return dict(self.rule.design) if isinstance(self.rule, Rule) else {}

    @property
    def free(self) -> list[str]:
        return [name for name, setting in self.settings.items() if is_free(setting)]

    @property
    def is_plain_search(self) -> bool:
        """Whether it searches under independent noise, as the dissertation's 20 do."""
        return self.rule.task == "search" and "noise_correlation" not in self.settings

    def variant(
        self,
        name: str | None = None,
        *,
        rule: Description | None = None,
        precision: str | None = None,
        priors: Mapping[str, str] | None = None,
        effects: Mapping[str, Sequence[str]] | None = None,
        **settings: Any,
    ) -> Observer:
        """A changed copy.

        Parameters
        ----------
        name, rule, precision
            In place of its own.
        priors, effects, **settings
            Added to its own.

        Examples
        --------
        >>> import observerzoo as oz
        >>> oz.observer("VP9").variant("strict", lapse=0.001).settings["lapse"]
        0.001
        """
        kind = rule or self.rule, precision or self.precision
        bare = Observer(name or self.name, *kind, as_published=self.as_published)
        kept = {key: value for key, value in self.chosen.items() if key in bare.parameters}
        return replace(
            bare,
            settings=kept | settings,
            priors={**self.priors, **(priors or {})},
            effects={**self.effects, **(effects or {})},
        )

    def described(self, text: str) -> Observer:
        """An equal observer that prints as this text, which its variants do not inherit."""
        copy = replace(self)
        object.__setattr__(copy, "_description", text)
        return copy

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Run a simulator's own function, for instance on a real NumPy generator."""
        if not isinstance(self.rule, Simulator):
            raise TypeError(f"{self.name} is not one simulator, so it cannot be called.")
        return require_function(self.rule.name, self.rule.function)(*arguments, **keywords)

    def __hash__(self) -> int:
        return hash((self.name, self.rule.name, self.precision, *self.settings.items()))

    def __repr__(self) -> str:
        return self._description or describe(self)
