"""Run a rule on many displays at once, each with measurements of its own, in plain NumPy.

The compiled kernel gives one display many draws, which a likelihood needs. An average over displays
is more exact for the same work with one draw each, and this way nothing has to be compiled.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observerzoo.errors import InputError
from observerzoo.likelihood.record import LIMITS, Operand, Record
from observerzoo.likelihood.standins import recordable
from observerzoo.likelihood.tracing import Traced
from observerzoo.models.records import is_built_in
from observerzoo.models.rule import Rule

_CHUNK = 8192
"""Displays in one pass through the steps: few enough for their values to stay in cache."""
_PROBES = 32


def decisions(rule: Rule, x: Any, precision: Any, known: Mapping[str, Any]) -> NDArray[Any]:
    """The rule's value [display], from `x` and `precision` as [item, display].

    `precision` may be one number for all. `known` has the rule's other arguments.
    """
    record, names, function = Record(), rule.arguments, rule.function
    assert function is not None
    inputs: dict[str, Any] = {}

    def call(function: Any, x: Any, precision: Any) -> Any:
        given = {**known, "x": x, "precision": precision}
        return function(**{name: given[name] for name in names})

    def items(name: str, rows: Any) -> Any:
        if not np.ndim(rows):
            return np.full(len(x), rows)
        inputs.update({f"{name}{i}": row for i, row in enumerate(rows)})
        return Traced(record, [record.input(f"{name}{i}") for i in range(len(rows))])

    def run() -> Operand:
        result = call(recordable(function, record), items("x", x), items("precision", precision))
        return record.operand(result.items.item() if isinstance(result, Traced) else result)

    def one_by_one(count: int | None) -> NDArray[np.float64]:
        pairs = np.array([rows[:, :count] for rows in np.broadcast_arrays(x, precision)], float)
        return np.array([call(function, *display) for display in pairs.transpose(2, 0, 1)], float)

    values: NDArray[Any]
    with np.errstate(all="ignore"):
        if is_built_in(rule):
            values = _in_float32(record, run(), inputs)
        else:
            try:
                result = record.explore(run)
                values = np.hstack([record.evaluate(result, part) for part in _chunks(inputs)])
                same = np.allclose(values[:_PROBES], one_by_one(_PROBES), equal_nan=True)
            except Exception:  # A fault of the rule's own comes up again below.
                same = False
            if not same or len(values) != x.shape[1]:
                values = one_by_one(None)
    if np.isnan(values).any():
        raise InputError(f"Rule {rule.name} gave NaN. Run check_rule on it.")
    return values


def _chunks(inputs: Mapping[str, Any]) -> list[dict[str, Any]]:
    starts = range(0, len(inputs["x0"]), _CHUNK)
    return [{name: row[start : start + _CHUNK] for name, row in inputs.items()} for start in starts]


def _in_float32(record: Record, result: Operand, inputs: Mapping[str, Any]) -> NDArray[np.float32]:
    """`Record.evaluate` for our own rules, which keep within float32, reusing a few arrays."""
    needed = record.needed([result])
    last_use = {operand: name for name in needed for operand in record.steps[name][1]}
    arrays: dict[Operand, Any] = {}
    spare, plan, loads = list[Any](), [], []
    for name in needed:
        operation, operands = record.steps[name]
        spare += [arrays[o] for o in set(operands) if o in arrays and last_use[o] == name]
        arrays[name] = spare.pop() if spare and operands else np.ones(_CHUNK, np.float32)
        if operands:
            given = [arrays[o] if o in arrays else np.array(o, np.float32) for o in operands]
            step: Any = np.positive if operation in LIMITS else getattr(np, operation)
            plan.append((step, given, arrays[name]))
        else:
            loads.append((operation, arrays[name]))
    parts = []
    for part in _chunks(inputs):
        count = len(part["x0"])
        for source, array in loads:
            array[:count] = part[source]
        for step, given, out in plan:
            step(*given, out=out)
        parts.append(arrays[result][:count].copy())
    return np.concatenate(parts)
