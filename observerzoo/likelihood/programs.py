"""From a simulator to a compiled program of a table's trials."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from traceback import walk_tb
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.compiler import FunctionError, Program, compile_function
from observerzoo.compiler.errors import Place
from observerzoo.data.cells import positions
from observerzoo.data.responses import Circle, Item, Labels, Responses
from observerzoo.data.trials import Trials
from observerzoo.models import outcomes
from observerzoo.models.layout import Layout
from observerzoo.models.parameters import Parameter
from observerzoo.models.records import is_built_in
from observerzoo.models.rule import Rule
from observerzoo.models.simulator import Simulator, definition, require_function
from observerzoo.models.slopes import Slope

type Array = NDArray[np.float64]
type Columns = dict[str, NDArray[Any]]

_EXAMPLES = 64


@dataclass(frozen=True, eq=False)
class Task:
    """One simulator of a layout, with `constants` for those columns that are compiled in.

    For labels and items its program gives every response's probability. For numbers and angles it
    gives the density of the column `response` or, without that column, `_features` of one draw.
    """

    layout: Layout
    label: str
    constants: Mapping[str, float]

    @cached_property
    def simulator(self) -> Simulator:
        return self.layout.simulators[self.label]

    @property
    def responses(self) -> Responses:
        return self.simulator.needs.responses

    @cached_property
    def truths(self) -> dict[str, str]:
        """The column of each parameter that takes each trial's true value."""
        true = [p for p in self.simulator.parameters if self.layout.settings[p.name] == "true"]
        return {p.name: str(p.truth) for p in true}

    @cached_property
    def slopes(self) -> tuple[Slope, ...]:
        return tuple(s for s in self.layout.slopes if s.target.name in self.simulator.arguments)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Those that the program takes. The lapse is not among them."""
        names = [*self.simulator.arguments, *(slope.name for slope in self.slopes)]
        declared = self.layout.parameters.items()
        return {name: p for name, p in declared if name in names and name not in self.truths}

    def columns(self, trials: Trials, rows: NDArray[np.intp]) -> Columns:
        """What the program reads of these trials, besides any response."""
        simulator, columns = self.simulator, {}
        read = [name for name in simulator.arguments if name not in self.layout.parameters]
        for name in (*read, *self.truths.values(), *simulator.needs.stems):
            kind = simulator.needs.kinds.get(name)
            if isinstance(kind, Labels) and outcomes.is_text(kind) and name in read:
                columns[name] = positions(trials.table[name].iloc[rows], kind.labels).astype(int)
            elif name != "random" and name not in self.constants:
                whole = not trials.is_stem(name) and trials.table[name].dtype.kind in "iub"
                columns[name] = trials.numbers(name)[rows].astype(int if whole else float)
        columns |= {f"{s.column}_centred": s.centred(trials)[rows] for s in self.slopes}
        return columns or {"_": np.zeros(len(rows))}

    def examples(self, count: int = _EXAMPLES) -> dict[str, Array]:
        """Values [point(, element)] all over the bounds of what is free, their ends included."""
        rng, layout, examples = np.random.default_rng(0), self.layout, {}
        for name, p in self.parameters.items():
            if name in layout.estimated:
                examples[name] = _spread(p, count, rng)
            else:
                fixed = layout.at(None, name).reshape(-1, *filter(None, [p.size]))
                examples[name] = fixed[np.arange(count) % len(fixed)]
        return examples

    def trial(self) -> Callable[..., Any]:
        """The simulator as a function of what the program takes."""
        simulator = self.simulator
        sources = {name: self.truths.get(name, name) for name in simulator.arguments}
        function = require_function(simulator.name, simulator.function)
        return partial(_outcome, function, sources, self.slopes, **self.constants)

    def compile(self, columns: Columns, verify: bool | None = None) -> Program:
        """By default only users' functions are verified; the zoo's are by its tests."""
        if verify is None:
            verify = not is_built_in(self.layout.observer.rule)
        if verify:
            self.require_responses(columns)
        function = partial(_outputs, self.trial(), self.responses)
        return compile_function(function, columns, self.examples(), {}, self.simulator.name, verify)

    def cases(self, columns: Columns, count: int = _EXAMPLES) -> Iterator[dict[str, Any]]:
        """Arguments for calling `trial` in plain Python, over the trials and the bounds."""
        examples, size = self.examples(count), len(next(iter(columns.values())))
        for point in range(count):
            row = {name: values[point * size // count] for name, values in columns.items()}
            given = {k: v[~np.isnan(v)] if v.ndim else v.item() for k, v in row.items()}
            given |= {name: values[point].copy() for name, values in examples.items()}
            yield given | {"random": np.random.default_rng(point)}

    def require_responses(self, columns: Columns) -> None:
        """Refuse a function that returns what is no response, naming the line that does."""
        rule, function = self.layout.observer.rule, self.trial()
        own = rule.function if isinstance(rule, Rule) else self.simulator.function
        for given in self.cases(columns):
            outcome, returned, place = _watched(function, given, own)
            if place is None:
                continue  # It raised. The compiler tells of that.
            if isinstance(rule, Rule):
                fault = outcomes.fault_of_variable(returned)
            else:
                fault = outcomes.fault(outcome, self.responses, _count(self.responses, given))
            if fault:
                raise FunctionError(fault, place, self.simulator.name)


def tasks_of(layout: Layout, trials: Trials) -> Iterator[tuple[Task, NDArray[np.intp]]]:
    """Each set of trials that one program serves, with its rows."""
    for label, (_, rows) in trials.parts.items():
        simulator = layout.simulators[label]
        absent = simulator.absent.items()
        constants = {k: v for k, v in absent if k in simulator.arguments and k not in trials.table}
        counts = [name for name in simulator.counts if name not in constants]
        values = np.column_stack([0 * rows, *(trials.numbers(name)[rows] for name in counts)])
        if (values % 1).any():
            raise FunctionError(
                f"{', '.join(counts)} must hold whole numbers.", None, simulator.name
            )
        for kind in np.unique(values, axis=0) if counts else values[:1]:
            own = constants | dict(zip(counts, map(int, kind[1:]), strict=True))
            yield Task(layout, label, own), rows[(values == kind).all(1)]


def without_effect(layout: Layout, name: str) -> str:
    """What to say of a free parameter that changes nothing."""
    rule = layout.observer.rule
    simulators = list(layout.simulators.values())
    owner = next((s for s in simulators if name in s.arguments), simulators[0])
    function = rule.function if isinstance(rule, Rule) else owner.function
    text = f"{name} has no effect on any response. Use it, fix it or remove it."
    return str(FunctionError(text, definition(function), owner.name))


def _outcome(
    function: Callable[..., Any],
    sources: Mapping[str, str],
    slopes: tuple[Slope, ...],
    /,
    **given: Any,
) -> Any:
    for slope in slopes:
        name, change = slope.target.name, given[slope.name] * given[f"{slope.column}_centred"]
        given[name] = slope.shifted(given[name], change)
    return function(**{name: given[source] for name, source in sources.items()})


def _outputs(trial: Callable[..., Any], kind: Responses, /, **given: Any) -> Any:
    outcome = trial(**given)
    if not outcomes.is_density(kind):
        return outcomes.probabilities(outcome, _count(kind, given))
    if "response" in given:
        return outcome.density(given["response"], kind)
    return _features(outcome.draw(given["random"], kind), kind)


def _features(response: Any, kind: Responses) -> list[Any]:
    """Two numbers that give the response back, and whose means give its centre and spread."""
    if isinstance(kind, Circle):
        angle = response * (2 * np.pi / kind.period)
        return [np.cos(angle), np.sin(angle)]
    return [response, response**2]


def _count(kind: Responses, given: Mapping[str, Any]) -> int:
    """How many responses a trial allows."""
    if isinstance(kind, Item):
        return len(given[kind.stem])
    return len(kind.labels) if isinstance(kind, Labels) else 0


def _spread(parameter: Parameter, count: int, rng: np.random.Generator) -> Array:
    """Even on the parameter's scale, with one value in twenty at each bound."""
    (low, high), shape = parameter.bounds, (count, *filter(None, [parameter.size]))
    share = rng.uniform(-0.055, 1.055, shape).clip(0, 1)
    if parameter.ordered:
        share = np.sort(share)
    if parameter.link == "log":
        low = low or parameter.typical / 1000
        values = low * (high / low) ** share
    else:
        values = low + share * (high - low)
    return values.round() if parameter.integer else values


def _watched(
    function: Callable[..., Any], given: Mapping[str, Any], inner: Any
) -> tuple[Any, Any, Place | None]:
    """What `function` returns, and what `inner` returned within it and at which line."""
    code: Any = getattr(inner, "__code__", None)
    seen, outcome = list[Any]([None, None]), None

    def watch(frame: FrameType, event: str, value: Any) -> None:
        if event == "return" and frame.f_code is code:
            seen[:] = value, Place(code.co_filename, frame.f_lineno)

    previous = sys.getprofile()
    sys.setprofile(watch)
    try:
        with np.errstate(all="ignore"):
            outcome = function(**given)
    except Exception as error:
        if code in [frame.f_code for frame, _ in walk_tb(error.__traceback__)]:
            return None, None, None
    finally:
        sys.setprofile(previous)
    return outcome, seen[0], seen[1]
