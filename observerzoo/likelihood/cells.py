"""Split a study into cells: one subject's trials that share the same parameter values."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from observerzoo.compiler import FunctionError, Program
from observerzoo.data.responses import Circle, Interval, Item
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.likelihood.exact import ClosedForm
from observerzoo.likelihood.programs import Columns, Task, tasks_of, without_effect
from observerzoo.models.layout import Layout
from observerzoo.models.outcomes import TOLERANCE, is_density
from observerzoo.models.parameters import Parameter
from observerzoo.models.records import is_built_in
from observerzoo.models.settings import Place
from observerzoo.models.simulator import definition

type Array = NDArray[np.float64]
type Indices = NDArray[np.intp]

MAX_INPUTS = 20


@dataclass(frozen=True, eq=False)
class Cell:
    """`rows` index the trials table, and `responses` are theirs, coded as `Trials.responses`.

    labels: the trials' subject, condition, and value of each column that a parameter varies by.
    columns, program: of the distinct displays. `display` is each trial's place among them.
    """

    task: Task
    labels: Mapping[str, str]
    rows: Indices
    responses: Array
    display: Indices
    columns: Columns
    program: Program

    @property
    def layout(self) -> Layout:
        return self.task.layout

    @property
    def subject(self) -> str:
        return self.labels["subject"]

    @property
    def condition(self) -> str:
        return self.labels["condition"]

    @property
    def name(self) -> tuple[Hashable, ...]:
        return *self.labels.values(), self.task.label, *self.task.constants.values()

    @property
    def is_density(self) -> bool:
        return is_density(self.task.responses)

    @cached_property
    def guess(self) -> Array:
        """The probability or density of each response that was given, under a lapse."""
        kind = self.task.responses
        if isinstance(kind, Item):
            return 1 / np.isfinite(self.columns[kind.stem]).sum(1)[self.display]
        if isinstance(kind, Interval):
            return np.full(len(self.rows), 1 / (kind.high - kind.low))
        size = kind.period if isinstance(kind, Circle) else len(kind.labels)
        return np.full(len(self.rows), 1 / size)

    @property
    def output(self) -> Indices:
        """Which of the program's outputs is each response's probability or density."""
        return np.zeros(len(self.rows), int) if self.is_density else self.responses.astype(int)

    # The values that act in it.

    @cached_property
    def places(self) -> dict[str, tuple[int, int]]:
        """The condition and level, as positions, of the program's parameters and the lapse."""
        return {x: self.layout.locate(x, self.labels) for x in (*self.task.parameters, "lapse")}

    def _entries(self, name: str) -> list[Place]:
        p = self.layout.parameters[name]
        level = self.labels[p.by] if p.by else ""
        return [Place(self.condition, level, element) for element in range(p.size or 1)]

    def _free(self, name: str) -> list[int]:
        index = self.layout.index
        return [index[name, place] for place in self._entries(name) if (name, place) in index]

    @cached_property
    def summed(self) -> Parameter | None:
        """The whole number that is free here, if any."""
        layout, names = self.layout, [x for x in self.layout.summed if x in self.places]
        free = [x for x in names if isinstance(layout.entries[x][self._entries(x)[0]], str)]
        if len(free) > 1 or (free and not self.program.has_expression):
            raise InputError(
                f"{free[0]} is a whole number. One such can be fitted, by a function that draws "
                "nothing. Fix it, or make it real and choose between its neighbours at random."
            )
        return layout.parameters[free[0]] if free else None

    def values(self, link_values: Array) -> dict[str, Array]:
        """Natural values, from a subject's link-scale values [..., value]; `summed` is left out."""
        return {
            name: self.layout.at(link_values, name, place)
            for name, place in self.places.items()
            if not (self.summed and name == self.summed.name)
        }

    def completed(
        self, values: Mapping[str, Any], rng: np.random.Generator | None, informed: bool = True
    ) -> dict[str, Any]:
        """With any summed-out whole number put back, for values that are shaped [point].

        It is drawn from its distribution given the cell's responses, or from its prior if not
        `informed`. Without `rng`, it is the one with the highest likelihood.
        """
        if not self.summed or self.summed.name in values:
            return dict(values)
        assert self.exact
        numbers, prior = self.summed.support
        points = max(np.size(values[x]) // (p.size or 1) for x, p in self._given(values))
        weights = self.exact.log_joint(values) if informed else np.tile(prior, (points, 1))
        weights = weights + (-prior if rng is None else rng.gumbel(size=weights.shape))
        return {**values, self.summed.name: numbers[weights.argmax(1)]}

    def _given(self, values: Mapping[str, Any]) -> list[tuple[str, Parameter]]:
        return [(name, self.layout.parameters[name]) for name in values]

    # A simulated likelihood.

    @cached_property
    def _positions(self) -> list[int]:
        """Of the inputs, among the subject's free values."""
        positions = sorted({i for name in self.task.parameters for i in self._free(name)})
        if len(positions) > MAX_INPUTS and not self.exact:
            raise InputError(
                f"{len(positions)} free values of {self.layout.observer.name} act on one trial, "
                f"and a simulated likelihood allows {MAX_INPUTS}. Fix some of them."
            )
        return positions

    @cached_property
    def inputs(self) -> tuple[Parameter, ...]:
        """The scalars that vary in this cell, but for the lapse."""
        return tuple(self.layout.free_values[i].parameter for i in self._positions)

    @cached_property
    def weights(self) -> Array:
        """The link-scale inputs, and then the lapse, are weights @ link_values + offset."""
        each = np.eye(len(self.layout.free_values))
        return np.vstack([each[self._positions], each[self._free("lapse")].sum(0)])

    @cached_property
    def offset(self) -> Array:
        offset = np.zeros(len(self.weights))
        if not self._free("lapse"):
            lapse = self.values(np.zeros(len(self.layout.free_values)))["lapse"]
            offset[-1] = self.layout.parameters["lapse"].to_link(lapse)
        return offset

    @property
    def key(self) -> tuple[Any, ...]:
        """All that `simulate` depends on."""
        # The values at two distinct points tell what is fixed, and how inputs become values.
        points = np.outer([0.3, -0.7], 1 + np.arange(len(self.inputs))) @ self.weights[:-1]
        values = [x for name, x in self.values(points / 8).items() if name != "lapse"]
        return self.program.key, self.name, self.display, self.responses, *map(np.array, values)

    def simulate(self, inputs: Array, draws: Any, stream: Hashable, common: int = 1) -> Array:
        """The probability or density of each response given, before the lapse, as [point, trial].

        `inputs` are [point, input], on the link scale.
        """
        values = self.values(inputs @ self.weights[:-1])
        means = self.means(values, self._by_display(draws), stream, common, len(inputs))
        given = self.display * self.program.n_outputs + self.output
        return means.reshape(len(means), -1).take(given, axis=1)

    def _by_display(self, draws: Any) -> Indices:
        """Equal trials are simulated once, and so err together; their display gets more draws.

        The errors of the labels of one display partly cancel, and those of one density do not.
        """
        most = np.zeros(len(self.program), int)
        np.maximum.at(most, self.display, draws)
        repeats = np.bincount(self.display) ** (1 if self.is_density else 0.5)
        return most << np.log2(repeats).round().astype(int)

    def means(
        self,
        values: Mapping[str, Any],
        draws: Any,
        stream: Hashable,
        common: int = 1,
        points: int = 1,
    ) -> Array:
        """The program's mean outputs at natural values, as [point, display, output]."""
        given = {}
        for name, shape in self.program.shapes.items():
            own = np.reshape(values[name], (-1, *shape))
            given[name] = np.broadcast_to(own, (max(points, len(own)), *shape))
        draws = 1 if self.program.draws_nothing else draws
        means = self.program.mean(given, draws, (self.name, stream), common)
        self.require_probabilities(means)
        return np.broadcast_to(means, (max(points, len(means)), *means.shape[1:]))

    def require_probabilities(self, outputs: Array) -> None:
        """A fault that is too rare for the probes shows here."""
        if self.is_density:
            return
        # A product is ten times faster than a sum over so short an axis.
        totals = outputs.reshape(-1, outputs.shape[-1]) @ np.ones(outputs.shape[-1])
        if totals.min() < 1 - TOLERANCE or totals.max() > 1 + TOLERANCE:
            simulator = self.task.simulator
            raise FunctionError(
                "it sometimes returns a position outside the range of responses, or "
                "probabilities that do not sum to 1.",
                definition(simulator.function),
                simulator.name,
            )

    # An exact likelihood.

    @cached_property
    def exact(self) -> ClosedForm | None:
        """The likelihood, if the function draws nothing and PyTensor can express it."""
        return ClosedForm(self) if self.program.has_expression else None

    def exact_total(self, link_values: Array) -> Array:
        """The log-likelihood, with the lapse, at link-scale values [point, value]."""
        assert self.exact
        joint = np.logaddexp.reduce(self.exact.log_joint(self.values(link_values)), axis=1)
        return np.broadcast_to(joint, len(link_values))

    def exact_pointwise(self, link_values: Array) -> Array:
        """log p(a response | the others) as [point, trial], which is what LOO weighs."""
        assert self.exact
        values = self.exact.left_out(self.values(link_values))
        return np.broadcast_to(values, (len(link_values), len(self.rows)))


def split(layout: Layout, trials: Trials, responding: bool = False) -> dict[str, list[Cell]]:
    """Each subject's cells. Trials get an order of their own, so the file's has no effect.

    Cells for `responding` ignore the table's responses, and serve to predict and to make others.
    """
    layout.require_fit_to(trials)
    cells: dict[str, list[Cell]] = {subject: [] for subject in trials.subjects}
    responses = np.zeros(len(trials)) if responding else np.nan_to_num(trials.responses)
    acting = {"lapse"}
    for task, rows in tasks_of(layout, trials):
        columns = task.columns(trials, rows)
        if is_density(task.responses) and not responding:
            columns["response"] = responses[rows]
        first, display = distinct(columns)
        columns = {name: values[first] for name, values in columns.items()}
        program = task.compile(columns)
        acting |= task.parameters.keys() - program.unused
        varying = [layout.parameters[name].by for name in (*task.parameters, "lapse")]
        names = list(dict.fromkeys(["subject", "condition", *filter(None, varying)]))
        keys = pd.DataFrame({name: trials.labels(name)[rows] for name in names})
        groups: Any = keys.groupby(names).indices
        for key, members in sorted(groups.items()):
            members = members[np.lexsort([responses[rows[members]], display[members]])]
            shown, own = np.unique(display[members], return_inverse=True)
            labels, given = dict(zip(names, map(str, key), strict=True)), rows[members]
            part = {name: values[shown] for name, values in columns.items()}
            cell = Cell(task, labels, given, responses[given], own, part, program.take(shown))
            cells[cell.subject].append(cell)
    for name in layout.summed:
        _require_one_cell_each(name, [cell for own in cells.values() for cell in own])
    if not (responding or is_built_in(layout.observer.rule)):
        for name in (name for name in layout.estimated if name not in acting):
            warnings.warn(without_effect(layout, name), stacklevel=2)
    return cells


def distinct(columns: Columns) -> tuple[Indices, Indices]:
    """A trial of each distinct display, in an order of their own, and each trial's display."""
    table = np.nan_to_num(np.column_stack(list(columns.values())), nan=np.inf)
    # In float32 first, so that rounding in a file leaves the order alone.
    order = np.lexsort([*table.T, *table.astype(np.float32).T])
    is_new = np.r_[True, (table[order[1:]] != table[order[:-1]]).any(1)]
    return order[is_new], (np.cumsum(is_new) - 1)[np.argsort(order)]


def _require_one_cell_each(name: str, cells: list[Cell]) -> None:
    own = [(c.subject, c.places[name]) for c in cells if c.summed and c.summed.name == name]
    if len(set(own)) < len(own):
        raise InputError(
            f"{name} is a whole number, which trials that differ in their task or in other "
            "parameters cannot share. Fix it, or let it vary by the same column."
        )
