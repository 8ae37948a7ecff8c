"""Record what a NumPy function does to its inputs, as a list of scalar operations.

A rule is written for one display. Its record is straight-line code, which vectorises over draws,
shows which steps do not depend on the stimulus, and changes whenever the rule's behaviour does.
Anything that cannot be recorded, such as an `if` on a measurement, raises TypeError.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

type Operand = str | float
"""The name of a recorded value, or a constant."""

_SOURCE = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "negative": "-{0}",
    "absolute": "abs({0})",
    "maximum": "{1} if {0} < {1} else {0}",
    "minimum": "{1} if {0} > {1} else {0}",
    "greater": "f32({0} > {1})",
    "greater_equal": "f32({0} >= {1})",
    "less": "f32({0} < {1})",
    "less_equal": "f32({0} <= {1})",
    "equal": "f32({0} == {1})",
    "not_equal": "f32({0} != {1})",
    "bitwise_and": "{0} * {1}",
    "bitwise_or": "max({0}, {1})",
    "invert": "f32(1) - {0}",
    "where": "{1} if {0} != 0 else {2}",
    "exp": "exp({0})",
    "log": "log({0})",
    "power": "{0} ** {1}",
    **{name: f"np.{name}({{0}})" for name in ("sqrt", "sin", "cos", "tanh", "arctan", "sign")},
}
EXP_LIMIT = 87.0


class Record:
    """The steps so far. A value is `varying` if it depends on the stimulus."""

    def __init__(self) -> None:
        self.steps: dict[str, tuple[str, tuple[Operand, ...]]] = {}
        self.varying: set[str] = set()
        self._names: dict[tuple[str, tuple[Operand, ...]], str] = {}
        self._ranges: dict[Operand, tuple[float, float]] = {}

    def input(self, sources: list[str], varying: bool = False) -> "Traced":
        names = [self._step(source, ()) for source in sources]
        self.varying.update(names if varying else ())
        return Traced(self, np.array(names, object))

    def apply(self, operation: str, *operands: Any) -> Operand:
        operands = tuple(x if isinstance(x, str) else float(x) for x in operands)
        if not any(isinstance(operand, str) for operand in operands):
            return float(getattr(np, operation)(*operands))
        if (simpler := self._rewrite(operation, *operands)) is not None:
            return simpler
        if operation not in _SOURCE:
            raise TypeError(f"np.{operation} cannot be recorded")
        name = self._step(_SOURCE[operation], operands)
        if operation in ("maximum", "minimum") and isinstance(limit := operands[1], float):
            span = getattr(np, operation)(self._ranges.get(operands[0], (-np.inf, np.inf)), limit)
            self._ranges[name] = (span[0], span[1])
        return name

    def _step(self, source: str, operands: tuple[Operand, ...]) -> str:
        name = self._names.setdefault((source, operands), f"v{len(self._names)}")
        self.steps[name] = (source, operands)
        if self.varying.intersection(operands):
            self.varying.add(name)
        return name

    def _rewrite(self, operation: str, a: Any, b: Any = None, *_: Any) -> Operand | None:
        """Cheaper or more basic steps with the same result."""
        do = self.apply
        match operation, b:
            case ("add" | "subtract", 0) | ("multiply" | "divide" | "power", 1) | ("positive", _):
                return a
            case ("square", _) | ("power", 2):
                return do("multiply", a, a)
            case "power", 0.5:
                return do("sqrt", a)
            case "divide", _ if a in self.varying and b not in self.varying:
                return do("multiply", a, do("divide", 1, b))
            case "exp", _ if np.abs(self._ranges.get(a, np.inf)).max() > EXP_LIMIT:
                return do("exp", do("minimum", do("maximum", a, -EXP_LIMIT), EXP_LIMIT))
            case "log1p", _:
                return do("log", do("add", a, 1))
        return None


class Traced(NDArrayOperatorsMixin):
    """An array of recorded values, which NumPy treats as any other array."""

    def __init__(self, record: Record, items: Any) -> None:
        self.record, self.items = record, np.asarray(items, object)
        self.shape, self.size, self.ndim = self.items.shape, self.items.size, self.items.ndim

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> "Traced":
        return Traced(self.record, self.items[index])

    def __iter__(self) -> Iterator["Traced"]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        raise TypeError("it branches on a value (use np.where, np.minimum or np.maximum)")

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("it converts values to a plain array (use np.stack)")

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if getattr(np, name, None) not in _FUNCTIONS:
            raise AttributeError(f".{name} cannot be recorded")
        return lambda *args, **kwargs: getattr(np, name)(self, *args, **kwargs)

    def _in_place(self, other: Any) -> Any:
        """Makes Python compute `a += b` as `a = a + b`, which is what it means for a number."""
        if self.ndim:
            raise TypeError("it changes an array in place (write a = a + b)")
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _in_place

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc is np.logaddexp:
            both = inputs[0] if method == "reduce" else np.stack([x + 0 * self for x in inputs])
            axis = options.get("axis", 0)
            top = np.max(both, axis, keepdims=True)
            return np.max(both, axis) + np.log(np.sum(np.exp(both - top), axis))
        if "out" in options or ufunc.signature:
            raise TypeError(f"this use of np.{ufunc.__name__} cannot be recorded")
        return self._map(ufunc.__name__, ufunc.nin, method, *inputs, **options)

    def _map(self, operation: str, arity: int, method: str, *inputs: Any, **options: Any) -> Any:
        scalar = np.frompyfunc(lambda *each: self.record.apply(operation, *each), arity, 1)
        items = [np.asarray(_items(x), object) for x in inputs]
        return Traced(self.record, getattr(scalar, method)(*items, **options))

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        if function in _REARRANGING:
            first = args[0]
            items = [_items(x) for x in first] if isinstance(first, list | tuple) else first.items
            return Traced(self.record, function(items, *args[1:], **kwargs))
        if function is np.where:
            return self._map("where", 3, "__call__", *args)
        if function not in _FUNCTIONS:
            raise TypeError(f"np.{function.__name__} cannot be recorded")
        return _FUNCTIONS[function](*args, **kwargs)


def _items(value: Any) -> Any:
    return value.items if isinstance(value, Traced) else value


def _reduction(ufunc: Any) -> Callable[..., Any]:
    def over(a: Any, axis: int | None = None, keepdims: bool = False) -> Any:
        return ufunc.reduce(np.ravel(a) if axis is None else a, axis=axis or 0, keepdims=keepdims)

    return over


def _mean(a: Any, axis: int | None = None, keepdims: bool = False) -> Any:
    return np.sum(a, axis, keepdims=keepdims) / (a.size if axis is None else a.shape[axis])


def _variance(a: Any, ddof: int = 0) -> Any:
    return np.sum((a - np.mean(a)) ** 2) / (a.size - ddof)


def _sort(a: Any) -> Any:
    """Insertion by comparators, which takes no branch."""

    def insert(ordered: list[Any], item: Any) -> list[Any]:
        result = []
        for other in ordered:
            result.append(np.minimum(other, item))
            item = np.maximum(other, item)
        return [*result, item]

    if a.ndim != 1:
        raise TypeError("only a vector's sort can be recorded")
    return np.stack(reduce(insert, a, []))


_REARRANGING = (np.stack, np.concatenate, np.roll, np.flip, np.delete, np.take, np.ravel)
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.sum: _reduction(np.add),
    np.prod: _reduction(np.multiply),
    np.max: _reduction(np.maximum),
    np.min: _reduction(np.minimum),
    np.mean: _mean,
    np.var: _variance,
    np.std: lambda a, ddof=0: np.sqrt(_variance(a, ddof)),
    np.clip: lambda a, low, high: np.minimum(np.maximum(a, low), high),
}
