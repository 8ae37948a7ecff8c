"""Run a rule on many displays at once, each with measurements of its own, in plain NumPy.

The compiled kernel gives one display many draws, which a likelihood needs. An average over displays
is more exact for the same work with one draw each, and this way nothing has to be compiled.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from observerzoo.errors import InputError
from observerzoo.likelihood.tracing import Traced
from observerzoo.models.records import is_built_in
from observerzoo.models.rule import Rule

_LOGIC = {"bitwise_and": np.logical_and, "bitwise_or": np.logical_or, "invert": np.logical_not}


class _Values:
    """One of a rule's numbers, for every display. NumPy would look inside a bare array."""

    __slots__ = ("array",)

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array


class _AtOnce:
    """Stands in for a `Record`, and does each step where that would write it down."""

    def __init__(self, kind: type) -> None:
        self.kind = kind

    def apply(self, operation: str, *operands: Any) -> Any:
        arrays = [x.array if isinstance(x, _Values) else float(x) for x in operands]
        step = _LOGIC.get(operation) or getattr(np, operation, None) or getattr(special, operation)
        result = step(*arrays)
        return _Values(result.astype(self.kind, copy=False)) if np.ndim(result) else float(result)


def decisions(rule: Rule, x: Any, precision: Any, known: Mapping[str, Any]) -> NDArray[Any]:
    """The rule's value [display], from `x` and `precision` as [item, display].

    `precision` may be one number for all. `known` has the rule's other arguments.
    """
    # Our own rules are written to stay within float32, which is twice as fast.
    record: Any = _AtOnce(np.float32 if is_built_in(rule) else np.float64)
    names, function = rule.arguments, rule.function
    assert function is not None

    def call(x: Any, precision: Any) -> Any:
        given = {**known, "x": x, "precision": precision}
        return function(**{name: given[name] for name in names})

    def items(rows: Any) -> Traced:
        return Traced(record, [_Values(np.asarray(row, record.kind)) for row in rows])

    with np.errstate(all="ignore"):
        try:
            equal = np.ndim(precision) == 0
            result = call(items(x), np.full(len(x), precision) if equal else items(precision))
            values = result.items.item().array
        except (TypeError, AttributeError, IndexError, ValueError):
            # The rule branches, or cannot be recorded, so it sees one display at a time.
            each = np.transpose(np.broadcast_arrays(x, precision), (2, 0, 1)).astype(float)
            values = np.array([call(*display) for display in each], float)
    if np.isnan(values).any():
        raise InputError(f"Rule {rule.name} gave NaN. Run check_rule on it.")
    return values
