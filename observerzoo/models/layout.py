"""An observer applied to a study: which free value serves which condition."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.data.messages import option
from observerzoo.data.tasks import TASKS
from observerzoo.errors import InputError
from observerzoo.models.observer import Observer
from observerzoo.models.parameters import Parameter
from observerzoo.models.settings import Setting, resolve

if TYPE_CHECKING:
    from observerzoo.data.trials import Trials


IDENTICAL = 0.9995
"""Above this, a correlation is 1 however it was rounded."""


@dataclass(frozen=True)
class FreeValue:
    """One of a subject's free values, and the conditions that it serves."""

    parameter: Parameter
    conditions: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Layout:
    """`identical` tells, for each condition in order, whether it has ρ_s = 1."""

    observer: Observer
    identical: dict[str, bool]
    sigma_s: float
    rho_values: tuple[float, ...] = ()
    set_size_varies: bool = False

    @classmethod
    def of(cls, observer: Observer, trials: "Trials") -> "Layout":
        table = trials.table
        lowest = table.groupby("condition")["rho"].min() if "rho" in table else {}
        identical = {name: bool(lowest.get(name, 0) > IDENTICAL) for name in trials.conditions}
        typical = np.exp(np.log(table["sigma_s"]).mean()) if "sigma_s" in table else 1.0
        sizes = table[["subject", "condition"]].assign(size=trials.set_size).drop_duplicates()
        return cls(
            observer,
            identical,
            float(f"{typical:.6g}"),
            tuple(np.unique(table.get("rho", [])).tolist()),
            bool(sizes.duplicated(["subject", "condition"]).any()),
        )

    @property
    def conditions(self) -> list[str]:
        return list(self.identical)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """The observer's parameters, in this study's units."""
        parameters = {name: p.at(self.sigma_s) for name, p in self.observer.parameters.items()}
        if "decision_noise" in self.observer.free and "prior_present" in parameters:
            # Such noise smooths the step at even odds, for which tables otherwise spend most nodes.
            parameters["prior_present"] = replace(parameters["prior_present"], resolution=0.02)
        return parameters

    @cached_property
    def settings(self) -> dict[str, Setting]:
        """The observer's, with "auto" decided."""
        auto = "shared" if self.set_size_varies else 0.0
        return {name: auto if x == "auto" else x for name, x in self.observer.settings.items()}

    @cached_property
    def entries(self) -> dict[str, dict[str, Setting]]:
        """By parameter and condition: a number, "true", or the label of a free value."""
        return {
            name: dict(zip(self.identical, resolve(name, setting, self.identical), strict=True))
            for name, setting in self.settings.items()
        }

    @cached_property
    def summed(self) -> list[str]:
        """Free whole numbers. They have no value, as each cell's likelihood sums them out."""
        return [name for name in self.observer.free if self.parameters[name].role == "whole"]

    @property
    def estimated(self) -> list[str]:
        """Every parameter that a result has values of."""
        return [*self.free, *self.summed]

    def require_fit_to(self, trials: "Trials") -> None:
        """Refuse trials of another task, and a whole number that cells would have to share."""
        observer, found = self.observer, trials.task
        if (wanted := TASKS.get(observer.rule.task, TASKS["search"])) != found:
            hint = f"If they are {wanted.title}, pass {option('task', wanted.name)}; otherwise"
            raise InputError(
                f"{observer.name} is a model of {wanted.title}, but the data were read as "
                f"{found.title}. {hint} choose a model for them from `observerzoo models`."
            )
        if fixed := [name for name in observer.effects if name not in self.free]:
            raise InputError(f"{fixed[0]} is not free in this design, so nothing can shift it.")
        for name in self.summed:
            labels = [entry for entry in self.entries[name].values() if isinstance(entry, str)]
            if len(set(labels)) < len(labels):
                raise InputError(
                    f"{name} is a whole number, which conditions cannot share. "
                    'Set it to "condition" or to a number, or merge the conditions.'
                )

    @cached_property
    def free_values(self) -> list[FreeValue]:
        free_values = []
        for name, entries in self.entries.items():
            if name in self.summed:
                continue
            labels = [entry for entry in entries.values() if isinstance(entry, str)]
            for label in dict.fromkeys(label for label in labels if label != "true"):
                served = tuple(condition for condition in entries if entries[condition] == label)
                free_values.append(FreeValue(self.parameters[name], served))
        return free_values

    @cached_property
    def index(self) -> dict[tuple[str, str], int]:
        """The value of each free (parameter, condition)."""
        return {
            (free_value.parameter.name, condition): position
            for position, free_value in enumerate(self.free_values)
            for condition in free_value.conditions
        }

    @cached_property
    def free(self) -> list[str]:
        return list(dict.fromkeys(free_value.parameter.name for free_value in self.free_values))

    @cached_property
    def structure(self) -> tuple[Any, ...]:
        """Equal for two observers that this design cannot tell apart."""
        entries = [
            (name, condition, self.index.get((name, condition), str(entry)))
            for name, row in self.entries.items()
            for condition, entry in row.items()
        ]
        observer = self.observer
        hierarchy = frozenset(observer.priors.items()), frozenset(observer.effects.items())
        return (observer.rule, observer.precision, hierarchy, *entries)

    def label(self, free_value: FreeValue) -> str:
        """Such as "assumed_correlation[0, 0.333]"."""
        name = free_value.parameter.name
        return f"{name}[{', '.join(free_value.conditions)}]" if self.varies(name) else name

    def varies(self, name: str) -> bool:
        return len(set(self.entries[name].values())) > 1

    def to_bounds(self, latent: NDArray[np.float64]) -> NDArray[np.float64]:
        """Link-scale values within the bounds, from latent values; both [..., value]."""
        columns = [
            free_value.parameter.to_bounds(latent[..., i])
            for i, free_value in enumerate(self.free_values)
        ]
        return np.stack(columns, axis=-1)

    def values(self, link_values: Any, condition: str, math: Any = np) -> dict[str, Any]:
        """Natural values in one condition, from link-scale values shaped [..., value].

        Parameters that take each trial's true value are left out, and so are those in `summed`.
        """
        values = {}
        for name, entries in self.entries.items():
            if (free_value := self.index.get((name, condition))) is not None:
                values[name] = self.parameters[name].from_link(link_values[..., free_value], math)
            elif not isinstance(entries[condition], str):
                values[name] = entries[condition]
        return values

    def natural(self, link_values: Any, name: str, math: Any = np) -> Any:
        """One free parameter, shaped [...] or, where it varies by condition, [..., condition]."""
        columns = [
            self.values(link_values, condition, math)[name] + math.zeros_like(link_values[..., 0])
            for condition in self.conditions
        ]
        return math.stack(columns, axis=-1) if self.varies(name) else columns[0]
