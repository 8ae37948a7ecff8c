"""Split a study into cells: one subject's trials that share the same parameter values."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.likelihood.axes import Grid
from observerzoo.likelihood.exact import Exact
from observerzoo.likelihood.program import Program, build_program
from observerzoo.likelihood.simulator import Displays, Simulator
from observerzoo.models.layout import Layout
from observerzoo.models.parameters import Parameter
from observerzoo.models.rule import FACTS
from observerzoo.models.settings import Place

type Array = NDArray[np.float64]

_ROLES = ("simulated", "decision_noise", "lapse", "criterion")
MAX_RHO_VALUES = 12
ORDINARY_TRIALS = 4000


class Likelihood(Protocol):
    """All that inference needs of a cell's trials. `Simulator` documents the arguments."""

    @property
    def key(self) -> Any: ...

    def probabilities(
        self, values: Mapping[str, Any], draws: Any, stream: Any, block: int = ...
    ) -> Array: ...

    def tabulate(
        self,
        grid: Grid,
        fixed: Mapping[str, Any],
        present: Array,
        draws: Any,
        stream: Any,
    ) -> tuple[Array, Array]: ...


@dataclass(frozen=True, eq=False)
class Cell:
    """`rows` index the trials table. `set_size` is 1 unless precision depends on it.

    `crowding` is the subject's trials over ORDINARY_TRIALS, and at least 1. The errors of rough
    tables grow by that factor, so a search counts nats in units of it.
    """

    layout: Layout
    subject: str
    condition: str
    set_size: int
    rows: NDArray[np.intp]
    present: Array
    likelihood: Likelihood
    crowding: float = 1.0

    @property
    def name(self) -> tuple[str, str, int]:
        return self.subject, self.condition, self.set_size

    def effective(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The values that act in this cell, from the subject's values in its condition."""
        values = dict(values)
        if (power := values.pop("set_size_power", None)) is not None:
            values["mean_precision"] = values["mean_precision"] * float(self.set_size) ** power
        return values

    def values(self, link_values: Array) -> dict[str, Any]:
        return self.effective(self.layout.values(link_values, self.condition))

    @property
    def exact(self) -> Exact | None:
        """The likelihood, if it is a closed form."""
        return self.likelihood if isinstance(self.likelihood, Exact) else None

    def completed(
        self, values: Mapping[str, Any], rng: np.random.Generator | None, informed: bool = True
    ) -> dict[str, Any]:
        """With any summed-out whole number put back, for values that are shaped [point].

        It is drawn from its distribution given the cell's responses, or from its prior if not
        `informed`. Without `rng`, it is the one with the highest likelihood.
        """
        if not (self.exact and (whole := self.exact.whole)) or whole.name in values:
            return dict(values)
        numbers, prior = whole.support
        weights = self.exact.log_joint(values) if informed else prior[None]
        weights = weights + (-prior if rng is None else rng.gumbel(size=weights.shape))
        return {**values, whole.name: numbers[weights.argmax(1)]}

    @cached_property
    def mapping(self) -> tuple[Array, Array]:
        """Link-scale values along the table's axes are weights[axis, value] @ linked + offset."""
        layout, parameters = self.layout, table_parameters(self.layout)
        weights, offset = (
            np.zeros((len(parameters), len(layout.free_values))),
            np.zeros(len(parameters)),
        )
        for axis, parameter in enumerate(parameters):
            parts = {parameter.name: 1.0}
            if parameter.name == "mean_precision" and self.set_size > 1:
                parts["set_size_power"] = np.log(self.set_size)
            for name, weight in parts.items():
                if (free_value := layout.index.get((name, Place(self.condition)))) is not None:
                    weights[axis, free_value] = weight
                else:
                    fixed = layout.entries[name][Place(self.condition)]
                    offset[axis] += weight * layout.parameters[name].to_link(fixed)
        return weights, np.where(weights.any(1), offset, 0.0)


def table_parameters(layout: Layout) -> list[Parameter]:
    """The parameters that are an axis in any cell's table, in the order of the axes."""
    names = [*layout.free, *(["mean_precision"] if "set_size_power" in layout.free else [])]
    varied = [p for p in layout.parameters.values() if p.name in names and p.role != "mapped"]
    return sorted(varied, key=lambda parameter: _ROLES.index(parameter.role))


def split(layout: Layout, trials: Trials) -> dict[str, list[Cell]]:
    """Each subject's cells. Trials get an order of their own, so the file's has no effect."""
    layout.require_fit_to(trials)
    if layout.slopes:
        raise InputError(f"{layout.slopes[0].column} must have one value for each subject.")
    table, present = trials.table, _responses(trials)
    by_size = layout.settings.get("set_size_power", 0) != 0
    keys = table[["subject", "condition"]].assign(size=trials.set_size if by_size else 1)
    likelihood = (_ClosedForms if layout.observer.rule.exact else _Simulators)(layout, trials)
    cells: dict[str, list[Cell]] = {subject: [] for subject in trials.subjects}
    counts = table["subject"].value_counts() * (not layout.observer.rule.exact)
    for (subject, condition, size), rows in sorted(keys.groupby(list(keys)).indices.items()):
        traits = [present[rows], *likelihood.traits[rows].astype(np.float32).T]
        rows = rows[np.lexsort(traits)]
        own = rows, present[rows], likelihood(rows), max(counts[subject] / ORDINARY_TRIALS, 1.0)
        cells[subject].append(Cell(layout, subject, condition, int(size), *own))
    return cells


def _responses(trials: Trials) -> Array:
    table = trials.table
    return table["response"].to_numpy(float) if "response" in table else np.zeros(len(table))


class _ClosedForms:
    """Makes the exact likelihood of any rows of one condition."""

    def __init__(self, layout: Layout, trials: Trials) -> None:
        self.layout, self.conditions = layout, trials.table["condition"]
        true = [p for p in layout.parameters.values() if layout.observer.settings[p.name] == "true"]
        self.columns = {name: name for name in trials.task.stimulus}
        self.columns |= {p.name: str(p.truth) for p in true}
        self.traits = trials.table[list(self.columns.values())].to_numpy(float)
        self.present = _responses(trials)

    def __call__(self, rows: NDArray[np.intp]) -> Exact:
        layout, condition = self.layout, self.conditions.iloc[rows[0]]
        levels, level = np.unique(self.traits[rows], axis=0, return_inverse=True)
        whole = [
            name
            for name in layout.summed
            if isinstance(layout.entries[name][Place(condition)], str)
        ]
        columns = dict(zip(self.columns, levels.T.copy(), strict=True))
        summed = map(layout.parameters.get, whole)
        return Exact(layout.observer.rule, columns, level, self.present[rows], *summed)


class _Simulators:
    """Makes the simulator of any rows, recording the rule once for each kind of display."""

    def __init__(self, layout: Layout, trials: Trials) -> None:
        self.layout, self.trials = layout, trials
        table = trials.table.reindex(columns=[*FACTS, "n_targets"])
        self.facts = table.fillna({"distractor_mean": 0, "n_targets": 1})
        self.kinds = np.column_stack([trials.set_size, self.facts["n_targets"]]).astype(int)
        self.traits = np.column_stack([self.facts, trials.stimuli])
        self.program = cache(self._program)

    def _program(self, set_size: int, n_targets: int) -> Program:
        observer = self.layout.observer
        if n_targets > 1 and "n_targets" not in observer.rule.arguments:
            raise InputError(
                f"The data have {n_targets} targets, but the rule of {observer.name} expects one. "
                "Use a model whose rule takes n_targets."
            )
        static: dict[str, Any] = {"n_targets": n_targets}
        if "rho_values" in observer.rule.arguments:
            static["rho_values"] = self.layout.rho_values
            if len(static["rho_values"]) > MAX_RHO_VALUES:
                raise InputError(f"{observer.name} allows at most {MAX_RHO_VALUES} values of rho.")
        if not self.facts["distractor_mean"].any():
            static["distractor_mean"] = 0.0
        true = [p for p in observer.parameters.values() if observer.settings[p.name] == "true"]
        aliases = {p.name: str(p.truth) for p in true}
        return build_program(
            observer.rule, set_size, observer.precision == "equal", static, aliases
        )

    def __call__(self, rows: NDArray[np.intp]) -> Simulator:
        displays = []
        for kind in np.unique(self.kinds[rows], axis=0):
            own = np.flatnonzero((self.kinds[rows] == kind).all(1))
            program = self.program(*map(int, kind))
            stimuli = np.ascontiguousarray(self.trials.stimuli[rows[own], : kind[0]], np.float32)
            facts = self.facts.iloc[rows[own]].reindex(columns=program.constants)
            displays.append(Displays(program, own, stimuli, np.ascontiguousarray(facts, "f4")))
        observer = self.layout.observer
        criterion = self.layout.parameters[observer.rule.criterion.name]
        return Simulator(observer.rule.name, observer.precision, criterion, tuple(displays))
