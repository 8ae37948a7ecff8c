"""A function as a list of operations on single numbers.

A record is straight-line code. So it vectorises over draws, and shows what each step depends on.
"""

import hashlib
import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial, partialmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from observerzoo.compiler.errors import Place, Unrecordable

type Array = NDArray[np.float64]
type Operand = str | float
"""The name of a step, or a constant."""

MAX_STEPS = 200_000
COMPARISONS = ("greater", "greater_equal", "less", "less_equal", "equal", "not_equal")
ARGUMENTS = ("column", "parameter")
DRAWS = ("normal", "uniform")
WHOLE = ("floor", "ceil", "rint", "trunc")


class Step(NamedTuple):
    """An operation is named as the ufunc of NumPy or SciPy, or is one of these:

    operation            operands        detail
    column, parameter    none            the argument's name, and the index into it
    normal, uniform      none            which of the trial's random numbers it is
    where                as np.where
    lookup               a position      a `Table`, and an offset to the position
    grid                 none            a `Table`, whose values a loop takes in turn
    reduce               a loop's term   the operation that joins the terms
    """

    operation: str
    operands: tuple[Operand, ...] = ()
    detail: Any = None


@dataclass(frozen=True)
class Table:
    """Constants that a step looks up. The large ones are built only when they are needed."""

    key: str
    values: Callable[[], NDArray[Any]] = field(compare=False, repr=False)

    @classmethod
    def of(cls, values: ArrayLike) -> Table:
        array = np.array(values, float)
        return cls(hashlib.sha256(array.tobytes()).hexdigest()[:24], partial(np.asarray, array))

    def at(self, position: Any, offset: int = 0) -> Any:
        """The values at whole-numbered positions. A position outside, or NaN, gives any value."""
        if hasattr(position, "as_step"):
            return position.as_step("lookup", (self, offset))
        return self.values().take(np.fmax(position, 0).astype(np.intp) + offset, mode="clip")


class Record:
    """Steps by name, each after its operands. A step that is taken twice is held once."""

    def __init__(self) -> None:
        self.steps: dict[str, Step] = {}
        self.places: dict[str, Place | None] = {}
        self.place: Place | None = None
        self._names: dict[Hashable, str] = {}
        self._spans: dict[Operand, tuple[float, float]] = {}

    def add(self, step: Step) -> Operand:
        name = self._names.get(step)
        if name is None:
            if len(self.steps) >= MAX_STEPS:
                raise Unrecordable(f"it takes over {MAX_STEPS:,} steps")
            name = self._names[step] = f"v{len(self.steps)}"
            self.steps[name], self.places[name] = step, self.place
        return name

    def apply(self, operation: str, *given: Any, detail: Any = None) -> Operand:
        """The result of an operation, which takes no new step if it is known already."""
        operands = tuple(x if isinstance(x, str) else float(x) for x in given)
        if not any(isinstance(operand, str) for operand in operands):
            with np.errstate(all="ignore"):
                return float(numpy_function(operation, detail)(*operands))
        simpler = self._simplified(operation, *operands)
        return self.add(Step(operation, operands, detail)) if simpler is None else simpler

    def made_by(self, operand: Operand) -> Step:
        return self.steps[operand] if isinstance(operand, str) else Step("constant")

    def needed(self, results: Iterable[Operand]) -> list[str]:
        """The steps that these depend on, in order."""
        needed = set(results)
        for name in reversed(self.steps):
            if name in needed:
                needed.update(self.steps[name].operands)
        return [name for name in self.steps if name in needed]

    def span(self, operand: Operand) -> tuple[float, float]:
        """Bounds on a value, unless it is NaN."""
        if not isinstance(operand, str):
            return (math.inf, -math.inf) if math.isnan(operand) else (operand, operand)
        for index in range(len(self._spans), int(operand[1:]) + 1):
            step = self.steps[f"v{index}"]
            low, high = _span(step, [self.span(x) for x in step.operands])
            self._spans[f"v{index}"] = (low, high) if low <= high else (-math.inf, math.inf)
        return self._spans[operand]

    def _simplified(self, operation: str, a: Any, b: Any = None, c: Any = None) -> Operand | None:
        match operation, b:
            case ("add" | "subtract", 0) | ("multiply" | "divide" | "power", 1):
                return a
            case "add" | "multiply" | "maximum" | "minimum", _ if not isinstance(a, str):
                return self.apply(operation, b, a)
            case "where", _ if b == c or not isinstance(a, str):
                return b if a else c
            case "power", 2:
                return self.apply("multiply", a, a)
            case "power", 0.5:
                return self.apply("sqrt", a)
            case _ if operation in WHOLE and self.made_by(a).operation in WHOLE:
                return a
        return None


def numpy_function(operation: str, detail: Any = None) -> Callable[..., Any]:
    if operation == "lookup":
        return partial(detail[0].at, offset=detail[1])
    return getattr(np, operation, None) or getattr(special, operation)


def _span(step: Step, spans: list[tuple[float, float]]) -> tuple[float, float]:
    match step.operation, spans:
        case operation, _ if operation in (*COMPARISONS, "isnan", "uniform", "ndtr", "expit"):
            return 0, 1
        case "where", [_, (a, b), (c, d)]:
            return min(a, c), max(b, d)
        case "add", [(a, b), (c, d)]:
            return a + c, b + d
        case "subtract", [(a, b), (c, d)]:
            return a - d, b - c
        case "negative", [(a, b)]:
            return -b, -a
        case "multiply", [(a, b), (c, d)]:
            corners = [x * y if x and y else 0 for x in (a, b) for y in (c, d)]
            return 0 if len(set(step.operands)) == 1 else min(corners), max(corners)
        case "divide", [(a, b), (c, d)] if a >= 0 and c >= 0:
            return 0, b / c if c else math.inf
        case "maximum", [(a, b), (c, d)]:
            return max(a, c), max(b, d)
        case "minimum", [(a, b), (c, d)]:
            return min(a, c), min(b, d)
        case "exp" | "bounded_exp" | "sqrt" | "absolute", _:
            return 0, math.inf
        case "reduce", [(a, _)] if a >= 0:
            return 0, math.inf
        case operation, [(a, b)] if operation in WHOLE:
            return float(np.floor(a)), float(np.ceil(b))
    return -math.inf, math.inf


class Scalar:
    """One operand, with arithmetic. NumPy takes it for an element, and not for an array."""

    def __init__(self, record: Record, operand: Operand) -> None:
        self.record, self.operand = record, operand

    def apply(self, operation: str, *others: Any, reflected: bool = False, **detail: Any) -> Any:
        if any(isinstance(other, np.ndarray) for other in others):
            return NotImplemented
        operands = [getattr(x, "operand", x) for x in (self, *others)][:: -1 if reflected else 1]
        return Scalar(self.record, self.record.apply(operation, *operands, **detail))

    __add__ = __radd__ = partialmethod(apply, "add")
    __mul__ = __rmul__ = partialmethod(apply, "multiply")
    __sub__ = partialmethod(apply, "subtract")
    __rsub__ = partialmethod(apply, "subtract", reflected=True)
    __truediv__ = partialmethod(apply, "divide")
    __rtruediv__ = partialmethod(apply, "divide", reflected=True)
    __neg__ = partialmethod(apply, "negative")
    __abs__ = partialmethod(apply, "absolute")

    def conjugate(self) -> Scalar:
        return self

    def __bool__(self, *_: Any) -> bool:
        raise Unrecordable("a comparison inside NumPy cannot be recorded")

    __eq__ = __ne__ = __bool__


@dataclass(frozen=True, eq=False)
class Graph:
    """The steps of a record that its results need. Equal functions give equal graphs."""

    steps: dict[str, Step]
    results: tuple[Operand, ...]
    places: dict[str, Place | None]

    @classmethod
    def of(cls, record: Record, results: Iterable[Operand]) -> Graph:
        results = tuple(results)
        names = record.needed(results)
        steps = {name: record.steps[name] for name in names}
        return cls(steps, results, {name: record.places[name] for name in names})

    @cached_property
    def key(self) -> str:
        """A hash of the steps, whatever their names."""
        number: dict[Operand, str] = {name: f"#{i}" for i, name in enumerate(self.steps)}
        steps = [*self.steps.values(), Step("results", self.results)]
        rows = [(x.operation, [number.get(y, y) for y in x.operands], x.detail) for x in steps]
        return hashlib.sha256(repr(rows).encode()).hexdigest()

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self.key == other.key

    def details(self, *operations: str) -> list[Any]:
        """Those of the steps with these operations, each once."""
        found = (step.detail for step in self.steps.values() if step.operation in operations)
        return list(dict.fromkeys(found))

    def rewritten(self, record: Record, rewrite: Callable[[str, Step], Operand]) -> Graph:
        """A graph in `record`, to which `rewrite` adds each step once its operands are there."""
        moved: dict[Operand, Operand] = {}
        for name, step in self.steps.items():
            operands = tuple(moved.get(x, x) for x in step.operands)
            moved[name] = rewrite(name, step._replace(operands=operands))
        return Graph.of(record, (moved.get(x, x) for x in self.results))
