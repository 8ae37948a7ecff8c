"""A function on trials that take the same steps: by its record, or else by calling it."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from observerzoo.compiler.errors import FunctionError, Place, Unrecordable
from observerzoo.compiler.evaluation import evaluate, stabilised
from observerzoo.compiler.kernel.blocks import Indices, groups, shared_columns
from observerzoo.compiler.kernel.running import OPERATIONS, Kernel
from observerzoo.compiler.randomness import Source
from observerzoo.compiler.record import DRAWS, Array, Graph, Operand, Step
from observerzoo.compiler.recording.paths import Recorder, Split
from observerzoo.compiler.recording.standins import recordable, without_other_randomness
from observerzoo.compiler.recording.tracing import Traced, as_array
from observerzoo.compiler.sobol import MAX_DIMENSIONS, from_tail

MAX_GROUPS = 32
"""Into how many parts a function's choices may split the trials of one length."""


@dataclass(frozen=True, eq=False)
class Part:
    """Some trials (`rows`), whose `columns` have no padding. Without a graph, `function` is called.

    In `arguments`, each column and parameter has one leading axis, for the cases.
    """

    function: Callable[..., Any] | None
    rows: Indices
    columns: Mapping[str, Any]
    graph: Graph | None = None

    def take(self, chosen: Any, rows: Indices | None = None) -> Self:
        columns = {name: values[chosen] for name, values in self.columns.items()}
        return replace(self, rows=self.rows[chosen] if rows is None else rows, columns=columns)

    @cached_property
    def dimensions(self) -> int:
        """How many random numbers a case must be given."""
        return 1 + max(self.graph.details(*DRAWS), default=-1) if self.graph else MAX_DIMENSIONS

    @cached_property
    def uncompiled(self) -> list[str]:
        """Its steps that no kernel can take."""
        steps = self.graph.steps if self.graph else {}
        return [name for name, step in steps.items() if step.operation not in OPERATIONS]

    @cached_property
    def kernel(self) -> Kernel | None:
        if not self.graph or not self.dimensions or self.uncompiled:
            return None
        shared = shared_columns(self.graph, self.columns)
        return Kernel(self.graph, self.columns, shared, groups(self.columns, shared))

    def outputs(self, arguments: Mapping[str, Any], tails: Array, width: int) -> Array:
        """[case, output] for tails [case, dimension], padded with zeros. A failure gives NaN."""
        outputs = np.zeros((*tails.shape[:-1], width))
        if self.graph:
            for output, values in enumerate(evaluate(self.graph, arguments, tails)):
                outputs[..., output] = values
        else:
            for row, answer in zip(outputs, self.answers(arguments, tails), strict=True):
                values = np.full(width, np.nan) if isinstance(answer, Exception) else answer
                row[: len(values)] = values
        return outputs

    def answers(self, arguments: Mapping[str, Any], tails: Array) -> Iterator[Array | Exception]:
        """What the function itself returns or raises in each case."""
        assert self.function is not None
        function = without_other_randomness(self.function)
        for case, tail in enumerate(tails):
            random = Source(lambda kind, used, tail=tail: from_tail(kind, tail[used]))  # type: ignore[misc]
            given = {name: values[case].copy() for name, values in arguments.items()}
            try:
                with np.errstate(all="ignore"):
                    result = function(random=random, **given)
                yield np.array(_flattened(result, self.function), float)
            except FunctionError:
                raise
            except Exception as error:
                yield error


def by_length(function: Callable[..., Any], columns: Mapping[str, Any]) -> Iterator[Part]:
    """A part for each combination of the numbers of items."""
    lengths = {name: (~np.isnan(x)).sum(1) for name, x in columns.items() if x.ndim == 2}
    group = groups(dict(columns) | lengths, lengths)
    for rows in (np.flatnonzero(group == i) for i in range(group.max() + 1)):
        own = {name: values[rows] for name, values in columns.items()}
        items = {name: own[name][~np.isnan(own[name])].reshape(len(rows), -1) for name in lengths}
        yield Part(function, rows, own | items)


def recorded(
    part: Part, shapes: Mapping[str, tuple[int, ...]], room: int = MAX_GROUPS
) -> list[Part]:
    """The part with its graph; several, if its columns send the function different ways."""
    assert part.function is not None
    record = Recorder({name: x.astype(float) for name, x in part.columns.items()}, room)
    function = recordable(part.function, record)

    def argument(kind: str, name: str, shape: tuple[int, ...]) -> Traced:
        record.place = None
        steps = [record.add(Step(kind, (), (name, index))) for index in np.ndindex(shape)]
        return Traced(record, steps).reshape(shape)

    def numbers(distribution: str, used: range) -> Traced:
        return Traced(record, [record.add(Step(distribution, (), index)) for index in used])

    def run() -> list[Operand]:
        given = {name: argument("column", name, x.shape[1:]) for name, x in part.columns.items()}
        given |= {name: argument("parameter", name, shape) for name, shape in shapes.items()}
        return _flattened(function(random=Source(numbers), **given), function)

    try:
        with np.errstate(all="ignore"):
            results = record.explore(run)
    except Split as split:
        values, group = np.unique(split.args[0], return_inverse=True)
        pieces = [part.take(group == i) for i in range(len(values))]
        return [x for piece in pieces for x in recorded(piece, shapes, room // len(values))]
    if not results:
        raise Unrecordable("every path through it fails")
    graph = Graph.of(record, results)
    return [replace(part, graph=graph if graph.details(*DRAWS) else stabilised(graph))]


def _flattened(result: Any, function: Callable[..., Any]) -> list[Operand]:
    if isinstance(result, tuple | list) and result:
        return [value for part in result for value in _flattened(part, function)]
    array = as_array(result)
    if isinstance(array, Traced):
        return [x if isinstance(x, str) else float(x) for x in array.items.flat]
    if array.dtype.kind not in "biuf" or not array.size:
        problem = (
            f"it returns {result!r:.40}. End every path through it with `return` and a number."
        )
        raise FunctionError(problem, definition(function))
    return array.astype(float).ravel().tolist()


def definition(function: Any) -> Place | None:
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    return code and Place(code.co_filename, code.co_firstlineno)
