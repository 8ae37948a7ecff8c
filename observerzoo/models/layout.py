"""An observer applied to a study: which free value serves which trials."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.data.messages import option
from observerzoo.data.tasks import OWN, TASKS
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.models.noise import as_simulator
from observerzoo.models.parameters import Parameter, level_off
from observerzoo.models.rule import Rule
from observerzoo.models.settings import Place, Setting, resolve
from observerzoo.models.simulator import Simulator
from observerzoo.models.slopes import Slope, varies_within_subjects

if TYPE_CHECKING:
    from observerzoo.models.observer import Observer

IDENTICAL = 0.9995
"""Above this, a correlation is 1 however it was rounded."""
MAX_LEVELS = 100
MAX_RHO_VALUES = 12


@dataclass(frozen=True)
class FreeValue:
    """One of a subject's free values, and the places that it serves.

    Values of one `block` share their priors. That is the parameter's name, except for the gaps of
    an ordered array, whose `parameter` has the gap's link and bounds.
    """

    parameter: Parameter
    places: tuple[Place, ...]
    block: str = ""

    @property
    def conditions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(place.condition for place in self.places))


@dataclass(frozen=True, eq=False)
class Layout:
    """What an observer's parameters depend on in a study.

    identical: for each condition in order, whether it has ρ_s = 1.
    levels: the values of each column that parameters vary `by`.
    tasks: those of a joint model that occur; None stands for all.
    """

    observer: Observer
    identical: dict[str, bool]
    sigma_s: float = 1.0
    rho_values: tuple[float, ...] = ()
    set_size_varies: bool = False
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    tasks: tuple[str, ...] | None = None
    slopes: tuple[Slope, ...] = ()

    @classmethod
    def of(cls, observer: Observer, trials: Trials) -> Layout:
        if observer.needs is None:
            layout = cls._of_named_task(observer, trials)
        else:
            identical = dict.fromkeys(trials.conditions, False)
            layout = cls(observer, identical, tasks=tuple(trials.parts))
        declared = layout.parameters
        levels = {p.by: _levels(p, trials) for p in declared.values() if p.by}
        slopes = [
            Slope.of(declared[name], column, trials)
            for name in declared
            for column in observer.effects.get(name, ())
            if varies_within_subjects(trials, column)
        ]
        return replace(layout, levels=levels, slopes=tuple(slopes))

    @classmethod
    def _of_named_task(cls, observer: Observer, trials: Trials) -> Layout:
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

    def require_fit_to(self, trials: Trials) -> None:
        """Refuse trials of another task, and settings that have no meaning in this design."""
        observer, found = self.observer, trials.task
        if (wanted := TASKS.get(observer.rule.task, OWN)) != found:
            hint = f"If they are {wanted.title}, pass {option('task', wanted.name)}; otherwise"
            raise InputError(
                f"{observer.name} is a model of {wanted.title}, but the data were read as "
                f"{found.title}. {hint} choose a model for them from `observerzoo models`."
            )
        if isinstance(rule := observer.rule, Rule) and rule.function:
            most = trials.table["n_targets"].max() if "n_targets" in trials.table else 1
            if most > 1 and "n_targets" not in rule.arguments:
                raise InputError(
                    f"The data have {most:g} targets, but the rule of {observer.name} expects one. "
                    "Use a model whose rule takes n_targets."
                )
            if "rho_values" in rule.arguments and len(self.rho_values) > MAX_RHO_VALUES:
                raise InputError(f"{observer.name} allows at most {MAX_RHO_VALUES} values of rho.")
        if fixed := [name for name in observer.effects if name not in self.free]:
            raise InputError(f"{fixed[0]} is not free in this design, so nothing can shift it.")
        for name in self.summed:
            labels = [entry for entry in self.entries[name].values() if isinstance(entry, str)]
            if len(set(labels)) < len(labels):
                raise InputError(
                    f"{name} is a whole number, which conditions cannot share. "
                    'Set it to "condition" or to a number, or merge the conditions.'
                )

    # What is fixed and what is free.

    @property
    def conditions(self) -> list[str]:
        return list(self.identical)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Those of the tasks that occur, in this study's units, and then the slopes."""
        parameters = {name: p.at(self.sigma_s) for name, p in self.observer.parameters.items()}
        if not isinstance(self.observer.rule, Rule):
            used = {p.name for simulator in self.simulators.values() for p in simulator.parameters}
            parameters = {name: p for name, p in parameters.items() if name in used}
        elif "decision_noise" in self.observer.free and "prior_present" in parameters:
            # Such noise smooths the step at even odds.
            parameters["prior_present"] = replace(parameters["prior_present"], step=(0.0, 0.02))
        return parameters | {slope.name: slope.parameter for slope in self.slopes}

    @property
    def simulators(self) -> dict[str, Simulator]:
        """Those of the tasks that occur, under "" if the observer has only one."""
        observer, rule = self.observer, self.observer.rule
        if isinstance(rule, Rule):
            parameters = tuple(observer.parameters.values())
            return {"": as_simulator(rule, observer.precision, parameters, self.rho_values)}
        return {task: rule.tasks[task] for task in self.tasks or rule.tasks}

    @cached_property
    def settings(self) -> dict[str, Setting]:
        """The observer's, with "auto" decided."""
        auto = "shared" if self.set_size_varies else 0.0
        given = {name: self.observer.settings.get(name, "shared") for name in self.parameters}
        return {name: auto if x == "auto" else x for name, x in given.items()}

    @cached_property
    def effects(self) -> dict[str, tuple[str, ...]]:
        """By parameter, the columns with one value for each subject that shift its group mean."""
        within = {slope.column for slope in self.slopes}
        effects = self.observer.effects.items()
        return {name: tuple(c for c in columns if c not in within) for name, columns in effects}

    @cached_property
    def entries(self) -> dict[str, dict[Place, Setting]]:
        """By parameter and place: a number, "true", or the label of a free value."""
        return {
            name: resolve(p, self.settings[name], self.identical, self.levels_of(name))
            for name, p in self.parameters.items()
        }

    @cached_property
    def free_values(self) -> list[FreeValue]:
        free_values = []
        for name, p in self.parameters.items():
            served: dict[str, list[Place]] = {}
            for place, entry in self.entries[name].items():
                if isinstance(entry, str) and entry != "true" and name not in self.summed:
                    served.setdefault(entry, []).append(place)
            for places in map(tuple, served.values()):
                is_gap = p.ordered and places[0].element != p.middle
                own, block = (p.gap, f"{name}_gap") if is_gap else (p, name)
                free_values.append(FreeValue(own, places, block))
        return free_values

    @cached_property
    def index(self) -> dict[tuple[str, Place], int]:
        """The position among the free values of each free (parameter, place)."""
        return {
            (free_value.parameter.name, place): position
            for position, free_value in enumerate(self.free_values)
            for place in free_value.places
        }

    @cached_property
    def free(self) -> list[str]:
        return list(dict.fromkeys(free_value.parameter.name for free_value in self.free_values))

    @cached_property
    def summed(self) -> list[str]:
        """Free whole numbers. They have no value, as each cell's likelihood sums them out."""
        whole = [name for name, p in self.parameters.items() if p.integer]
        return [name for name in whole if name in self.observer.free]

    @property
    def estimated(self) -> list[str]:
        """Every parameter that a result has values of."""
        return [*self.free, *self.summed]

    def pattern(self, name: str) -> tuple[Any, ...]:
        """Equal for two settings of a parameter that tie and fix the same places."""
        entries = list(self.entries[name].values())
        return tuple(
            ("free", entries.index(x)) if isinstance(x, str) and x != "true" else x for x in entries
        )

    @cached_property
    def structure(self) -> tuple[Any, ...]:
        """Equal for two observers that this design cannot tell apart."""
        observer, patterns = self.observer, [(name, self.pattern(name)) for name in self.entries]
        hierarchy = frozenset(observer.priors.items()), frozenset(observer.effects.items())
        return (observer.rule, observer.precision, hierarchy, tuple(self.conditions), *patterns)

    # The dimensions of results.

    def levels_of(self, name: str) -> tuple[str, ...]:
        """The values of a parameter's `by` column; one empty label if it has none."""
        by = self.parameters[name].by
        return self.levels[by] if by else ("",)

    def axes(self, name: str) -> dict[str, list[Any]]:
        """The labels along a parameter's conditions, levels and, in an array, elements."""
        p = self.parameters[name]
        axes: dict[str, list[Any]] = {"condition": self.conditions}
        axes[p.by or ""] = list(self.levels_of(name))
        return axes | ({f"{name}_element": list(range(1, p.size + 1))} if p.size else {})

    def dims(self, name: str) -> tuple[str, ...]:
        """The dimensions that a parameter has in a result, besides the subject."""
        return self._dims[name]

    @cached_property
    def _dims(self) -> dict[str, tuple[str, ...]]:
        dims = {}
        for name, entries in self.entries.items():
            axes = self.axes(name)
            grid = np.array(list(map(str, entries.values()))).reshape([*map(len, axes.values())])
            dims[name] = tuple(
                dim for i, dim in enumerate(axes) if i == 2 or (grid != grid.take([0], i)).any()
            )
        return dims

    @cached_property
    def coords(self) -> dict[str, list[Any]]:
        """The labels of the conditions, and of every other dimension of what is estimated."""
        own = {dim: self.axes(name)[dim] for name in self.estimated for dim in self.dims(name)}
        return {"condition": self.conditions} | own

    def varies(self, name: str) -> bool:
        """Whether a parameter differs between conditions."""
        return "condition" in self.dims(name)

    def where(self, free_value: FreeValue) -> dict[str, Any]:
        """The labels that select a free value from its parameter's variable in a result."""
        return {dim: labels[0] for dim, labels in self._served(free_value).items()}

    def served(self, free_value: FreeValue) -> str:
        """The conditions, levels or element of a free value; nothing if it is the only one."""
        return "; ".join(", ".join(map(str, x)) for x in self._served(free_value).values())

    def _served(self, free_value: FreeValue) -> dict[str, list[Any]]:
        name = free_value.parameter.name
        places = [(condition, level, i + 1) for condition, level, i in free_value.places]
        served = zip(self.axes(name), zip(*places, strict=True), strict=False)
        return {dim: list(dict.fromkeys(x)) for dim, x in served if dim in self.dims(name)}

    def label(self, free_value: FreeValue) -> str:
        """Such as "assumed_correlation[0, 0.333]"."""
        name, served = free_value.parameter.name, self.served(free_value)
        return f"{name}[{served}]" if served else name

    # From link-scale values [..., value] to natural ones. `math` is NumPy or pytensor.tensor.

    def to_bounds(self, latent: NDArray[np.float64]) -> NDArray[np.float64]:
        """Link-scale values within the bounds, from latent values; both [..., value]."""
        low, high, softness = self.bounds
        return level_off(latent, low, high, softness)

    @cached_property
    def bounds(self) -> NDArray[np.float64]:
        """On the link scale, as [(low, high, softness), value]."""
        own = [free_value.parameter for free_value in self.free_values]
        return np.array([(*p.link_bounds, p.softness) for p in own]).reshape(-1, 3).T

    def at(self, link_values: Any, name: str, where: Any = ..., math: Any = np) -> Any:
        """A parameter as [..., condition, level(, element)], with those axes indexed by `where`.

        What is fixed everywhere lacks the leading axes. It is NaN if it is "true" or summed out.
        """
        positions, fixed = (grid[where] for grid in self._grids[name])
        if (positions < 0).all():
            return fixed
        natural = self.parameters[name].from_free(link_values[..., positions], math)
        return math.where(positions < 0, fixed, natural) if (positions < 0).any() else natural

    def locate(self, name: str, labels: Mapping[str, str]) -> tuple[int, int]:
        """A parameter's condition and level, as positions, on trials with these columns."""
        level = labels[by] if (by := self.parameters[name].by) else ""
        return self.conditions.index(labels["condition"]), self.levels_of(name).index(level)

    @cached_property
    def _grids(self) -> dict[str, tuple[NDArray[np.intp], NDArray[np.float64]]]:
        """For each place, the position of its free value or −1, and its fixed value or NaN."""
        grids = {}
        for name, entries in self.entries.items():
            shape = [len(labels) for labels in self.axes(name).values()]
            positions = [self.index.get((name, place), -1) for place in entries]
            fixed = [np.nan if isinstance(entry, str) else entry for entry in entries.values()]
            grids[name] = np.reshape(positions, shape), np.reshape(fixed, shape)
        return grids

    def values(self, link_values: Any, condition: str, math: Any = np) -> dict[str, Any]:
        """Natural values in one condition, of an observer whose parameters vary by nothing else.

        Parameters that take each trial's true value are left out, and so are those summed out.
        """
        place, where = Place(condition), (self.conditions.index(condition), 0)
        return {
            name: self.at(link_values, name, where, math)
            for name, entries in self.entries.items()
            if (name, place) in self.index or not isinstance(entries[place], str)
        }

    def natural(self, link_values: Any, name: str, math: Any = np) -> Any:
        """One free parameter, shaped [..., *dims]."""
        where = tuple(slice(None) if dim in self.dims(name) else 0 for dim in self.axes(name))
        return self.at(link_values, name, where, math)

    def variables(self, link_values: Any, math: Any = np) -> dict[str, tuple[tuple[str, ...], Any]]:
        """Every free parameter's `dims` and `natural` values."""
        return {n: (self.dims(n), self.natural(link_values, n, math)) for n in self.free}

    def from_link(self, link_values: Any, math: Any = np) -> Any:
        """The natural value at each free value's place, as [..., value]."""
        return self._convert(Parameter.from_free, link_values, math)

    def to_link(self, natural: Any, math: Any = np) -> Any:
        """The inverse of `from_link`."""
        return self._convert(Parameter.to_free, natural, math)

    def _convert(self, convert: Any, values: Any, math: Any) -> Any:
        names, parts = np.array([v.parameter.name for v in self.free_values]), []
        for name in self.free:
            p, own = self.parameters[name], np.flatnonzero(names == name)
            for run in own.reshape(-1, p.size or 1) if p.ordered else [own]:
                parts.append(convert(p, values[..., run[0] : run[-1] + 1], math))
        return math.concatenate(parts, axis=-1)


def _levels(parameter: Parameter, trials: Trials) -> tuple[str, ...]:
    assert parameter.by
    if parameter.by not in trials.table:
        raise InputError(f"{parameter.name} varies by {parameter.by}, which the data lack.")
    if len(levels := trials.levels(parameter.by)) > MAX_LEVELS:
        raise InputError(
            f"{parameter.name} varies by {parameter.by}, which has {len(levels):,} values; the "
            f"limit is {MAX_LEVELS}. For a slope, use --effect {parameter.name}={parameter.by}."
        )
    return tuple(levels)
