"""A graph that draws nothing, as a PyTensor expression."""

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.compiler.evaluation import argument, compute
from observerzoo.compiler.forms import OUTPUT, forms, of_parameters
from observerzoo.compiler.kernel.blocks import Indices
from observerzoo.compiler.loops import rolled
from observerzoo.compiler.record import ARGUMENTS, Array, Graph, Operand, Step

_HUGE = 1e100
"""Stands for an infinite constant, such as a last boundary, whose gradient would be 0 × ∞."""

_SAME = (
    *("add", "maximum", "minimum", "floor", "ceil", "trunc", "isnan", "exp", "expm1", "log1p"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
    *("erf", "erfc", "erfcx", "erfinv", "erfcinv", "expit", "owens_t", "iv", "ive"),
    *("gamma", "gammaln", "psi", "gammainc", "gammaincc", "betainc", "betaln"),
)
_RENAMED = {name: name for name in _SAME} | {
    **{"subtract": "sub", "multiply": "mul", "divide": "true_div", "power": "pow"},
    **{"negative": "neg", "absolute": "abs", "rint": "round_half_to_even", "where": "switch"},
    **{"greater": "gt", "greater_equal": "ge", "less": "lt", "less_equal": "le"},
    **{"equal": "eq", "not_equal": "neq"},
}
_JOINS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}


def _flat_at_zero(pt: Any, function: Callable[[Any], Any], value: float, x: Any) -> Any:
    """With the gradient 0 at x = 0, and not 0 × ∞: that is where a clip has put it."""
    return pt.switch(pt.eq(x, 0), value, function(pt.switch(pt.eq(x, 0), 1, x)))


def _log_ndtr(pt: Any, x: Any) -> Any:
    """Each side is given only values at which its gradient is finite."""
    below, above = (pt.switch(x < 0, *sides) / np.sqrt(2) for sides in ((-x, 0), (0, x)))
    return pt.switch(x < 0, pt.log(pt.erfcx(below) / 2) - below**2, pt.log1p(-pt.erfc(above) / 2))


def _log_add_exp(pt: Any, a: Any, b: Any) -> Any:
    top = pt.switch(a > b, a, b)
    return top + pt.log1p(pt.exp(pt.switch(a > b, b, a) - top))


_FORMULAS: dict[str, Callable[..., Any]] = {
    "sqrt": lambda pt, x: _flat_at_zero(pt, pt.sqrt, 0, x),
    "log": lambda pt, x: _flat_at_zero(pt, pt.log, -_HUGE, x),
    "copysign": lambda pt, a, b: pt.switch(b < 0, -abs(a), abs(a)),
    "ndtr": lambda pt, x: pt.erfc(x / -np.sqrt(2)) / 2,
    "ndtri": lambda pt, p: -np.sqrt(2) * pt.erfcinv(2 * p),
    "log_ndtr": _log_ndtr,
    "logaddexp": _log_add_exp,
    "log_expit": lambda pt, x: -pt.softplus(-x),
    "i0e": lambda pt, x: pt.ive(0, x),
    "i1e": lambda pt, x: pt.ive(1, x),
}


def is_expressible(graph: Graph) -> bool:
    """Steps that depend on no parameter are taken by NumPy, so they may be anything."""
    symbolic: set[Operand] = set()
    for name, step in graph.steps.items():
        if step.operation == "parameter" or symbolic.intersection(step.operands):
            if step.operation not in (*_RENAMED, *_FORMULAS, "parameter", "lookup"):
                return False
            symbolic.add(name)
    return True


def express(
    graph: Graph,
    columns: Mapping[str, Array],
    parameters: Mapping[str, Any],
    owners: Indices,
    outputs: Indices,
) -> list[tuple[Indices, Any]]:
    """One output of each case, as pairs of some cases and their values [..., case].

    `columns`, `owners` and `outputs` go by case. A parameter is [..., owner(, element)].
    """
    graph = rolled(graph)
    given, found = _values(of_parameters(graph), parameters), []
    for form in forms(graph):
        if not len(cases := np.flatnonzero(np.isin(outputs, form.outputs))):
            continue
        kinds = np.searchsorted(form.outputs, outputs[cases])
        arguments = {name: values[cases] for name, values in columns.items()} | {OUTPUT: kinds}
        for slot, names in enumerate(zip(*form.slots, strict=True)):
            distinct, which = np.unique(names, return_inverse=True)
            values = [given[name] for name in distinct]
            arguments[f"_{slot}"] = _gathered(values, owners[cases], which[kinds])
        (result,) = form.graph.results
        found.append((cases, _tensor(_values(form.graph.steps, arguments).get(result, result))))
    return found


def _gathered(values: list[Any], owners: Indices, which: Indices) -> Any:
    """For each case, its owner's entry in one of the values, which are [..., owner or 1]."""
    import pytensor.tensor as pt

    math: ModuleType
    index: Callable[[Indices], Any]
    if any(isinstance(value, pt.TensorVariable) for value in values):
        math, index, values = pt, as_data, [pt.atleast_1d(_tensor(value)) for value in values]
    else:
        math, index, values = np, np.asarray, list(map(np.atleast_1d, values))
    if all(getattr(value, "type", value).shape[-1] == 1 for value in values):
        if len(values) == 1:
            return values[0]
        owners = 0 * owners
    if len(values) == 1:
        return values[0][..., index(owners)]
    table = math.stack(math.broadcast_arrays(*values), axis=-1)
    leading = (table.shape[axis] for axis in range(table.ndim - 2))
    return table.reshape((*leading, -1))[..., index(owners * len(values) + which)]


def _tensor(value: Any) -> Any:
    import pytensor.tensor as pt

    if isinstance(value, pt.TensorVariable):
        return value
    return as_data(np.clip(value, -_HUGE, _HUGE, dtype=float))


def as_data(array: NDArray[Any]) -> Any:
    """An array as an input of the graph, so that the compiled graph serves other trials too."""
    import pytensor
    import pytensor.tensor as pt

    shape = [1 if length == 1 else None for length in np.shape(array)]
    return (
        pytensor.shared(array, shape=shape)
        if None in shape
        else pt.constant(array, dtype=array.dtype)
    )


def _values(steps: Mapping[str, Step], arguments: Mapping[str, Any]) -> dict[Operand, Any]:
    """Of every step: in NumPy until a tensor enters. A grid is a last axis."""
    import pytensor.tensor as pt

    values: dict[Operand, Any] = {}
    on_grid: set[Operand] = set()
    for name, step in steps.items():
        operands = [values.get(x, x) for x in step.operands]
        if step.operation == "grid" or on_grid.intersection(step.operands):
            on_grid.add(name)
            operands = [
                value[..., None] if x in values and x not in on_grid else value
                for x, value in zip(step.operands, operands, strict=True)
            ]
        if step.operation in ARGUMENTS:
            value = argument(step, arguments)
        elif step.operation == "grid":
            value = step.detail.values()
        elif step.operation == "reduce":
            on_grid.remove(name)
            value = getattr(operands[0], _JOINS[step.detail])(axis=-1)
        elif not any(isinstance(x, pt.TensorVariable) for x in operands):
            with np.errstate(all="ignore"):
                value = compute(step, operands)
        elif step.operation == "lookup":
            table, offset = step.detail
            place = pt.clip(operands[0].astype("int64") + offset, 0, len(table.values()) - 1)
            value = _tensor(table.values())[place]
        elif step.operation in _FORMULAS:
            value = _FORMULAS[step.operation](pt, *map(_tensor, operands))
        else:
            value = getattr(pt, _RENAMED[step.operation])(*map(_tensor, operands)).astype("float64")
        values[name] = value
    return values
