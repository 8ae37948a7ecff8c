"""Run a graph in NumPy, in float64."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from observerzoo.compiler.errors import Place
from observerzoo.compiler.record import (
    ARGUMENTS,
    COMPARISONS,
    DRAWS,
    Array,
    Graph,
    Operand,
    Record,
    Scalar,
    Step,
    numpy_function,
)
from observerzoo.compiler.sobol import from_tail


def evaluate(
    graph: Graph, arguments: Mapping[str, Array], tails: Array | None = None, strict: bool = True
) -> list[Any]:
    """The results, for arguments and draws [..., dimension] whose leading axes broadcast.

    Where NumPy makes False of a comparison with NaN, a `strict` one stays NaN.
    """
    last_use = {x: name for name, step in graph.steps.items() for x in step.operands}
    values: dict[Operand, Any] = {}
    for name in _steps(graph, arguments, tails, strict, values):
        for operand in graph.steps[name].operands:
            if last_use[operand] == name and operand not in graph.results:
                values.pop(operand, None)
    return [values.get(result, result) for result in graph.results]


def _steps(
    graph: Graph,
    arguments: Mapping[str, Array],
    tails: Any,
    strict: bool,
    values: dict[Operand, Any],
) -> Iterator[str]:
    with np.errstate(all="ignore"):
        for name, step in graph.steps.items():
            if step.operation in ARGUMENTS:
                values[name] = argument(step, arguments)
            elif step.operation in DRAWS:
                values[name] = from_tail(step.operation, tails[..., step.detail])
            else:
                values[name] = compute(step, [values.get(x, x) for x in step.operands], strict)
            yield name


def argument(step: Step, arguments: Mapping[str, Any]) -> Any:
    name, index = step.detail
    value = arguments[name][..., *index] if index else arguments[name]
    return value.astype("float64")


def compute(step: Step, operands: list[Any], strict: bool = True) -> Array:
    value = np.asarray(numpy_function(step.operation, step.detail)(*operands), float)
    if strict and step.operation in (*COMPARISONS, "where"):
        for operand in operands[:1] if step.operation == "where" else operands:
            if (undefined := np.isnan(operand)).any():
                value = np.where(undefined, np.nan, value)
    return value


def first_undefined(
    graph: Graph, arguments: Mapping[str, Array], tails: Array
) -> tuple[Step, Place | None] | None:
    """The step at which a NaN among the results arose, for a trial and tails [draw, dimension]."""
    results = evaluate(graph, arguments, tails)
    failed = np.flatnonzero(np.broadcast_to(sum(map(np.isnan, results)), len(tails)))
    if not len(failed):
        return None
    values: dict[Operand, Any] = {}
    list(_steps(graph, arguments, tails[failed[0]], True, values))
    suspects, found = graph.results, None
    while name := next((x for x in suspects if isinstance(x, str) and np.isnan(values[x])), None):
        found = graph.steps[name], graph.places[name] or (found and found[1])
        suspects = graph.steps[name].operands
        if graph.steps[name].operation == "where":
            suspects = suspects[0], suspects[1 if values[suspects[0]] else 2]
    return found


def stabilised(graph: Graph) -> Graph:
    """The same, but with the digits of small probabilities kept: 1 − Φ(9) is Φ(−9), and not 0."""
    record = Record()

    def split(operand: Operand) -> tuple[Any, Any]:
        """A probability as 0 or 1, plus a signed remainder that is at most ½."""
        if not isinstance(operand, str):
            return operand, 0
        step = record.steps[operand]
        x = Scalar(record, step.operands[0])
        upper = x.apply("greater", 0)
        sign = upper.apply("where", -1, 1)
        return upper, sign * (sign * x).apply(step.operation)

    def rewrite(name: str, step: Step) -> Operand:
        record.place = graph.places[name]
        kinds = [record.made_by(x).operation for x in step.operands]
        match step.operation, kinds:
            case "subtract", ["ndtr" | "expit" | "constant", "ndtr" | "expit"]:
                (whole, rest), (other_whole, other_rest) = map(split, step.operands)
                return ((whole - other_whole) + (rest - other_rest)).operand
            case "log", ["ndtr" | "expit" as kind]:
                return record.apply(f"log_{kind}", *record.made_by(step.operands[0]).operands)
        return record.add(step)

    return graph.rewritten(record, rewrite)
