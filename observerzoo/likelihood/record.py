"""A rule as a list of scalar operations.

A rule is written for one display. Its record is straight-line code, which vectorises over draws
and shows which steps do not depend on the stimulus. What cannot be recorded raises TypeError.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from scipy import special

type Operand = str | float
"""The name of a recorded value, or a constant."""

EXP_LIMIT = 87.0
"""The range of the float32 exponential. Float64 code skips the steps that keep within it."""

MAX_BRANCHES = 32
LIMITS = ("above_underflow", "below_overflow")


class _Branch(BaseException):
    """The rule asked whether a value is true. No `except Exception` of its own can hide this."""


class Record:
    """Steps are named as NumPy's functions are. A `varying` one depends on the stimulus.

    An input is a step without operands, whose operation is the source text that reads it.
    """

    def __init__(self) -> None:
        self.steps: dict[str, tuple[str, tuple[Operand, ...]]] = {}
        self.varying: set[str] = set()
        self._names: dict[tuple[str, tuple[Operand, ...]], str] = {}
        self._ranges: dict[Operand, tuple[float, float]] = {}
        self._assumed: dict[str, bool] = {}
        self._branches = 0

    def input(self, source: str, varying: bool = False) -> str:
        name = self._step(source, ())
        if varying:
            self.varying.add(name)
        return name

    @staticmethod
    def operand(value: Any) -> Operand:
        return value if isinstance(value, str) else float(value)

    def apply(self, operation: str, *operands: Any) -> Operand:
        operands = tuple(map(self.operand, operands))
        if not any(isinstance(operand, str) for operand in operands):
            return float(_function(operation)(*operands))
        if (simpler := self._rewrite(operation, *operands)) is not None:
            return simpler
        name = self._step(operation, operands)
        if operation in ("maximum", "minimum") and isinstance(limit := operands[1], float):
            span = _function(operation)(self._ranges.get(operands[0], (-np.inf, np.inf)), limit)
            self._ranges[name] = (span[0], span[1])
        return name

    def truth(self, value: Operand) -> bool:
        """The answer to an `if`, on the path that `explore` is following."""
        if not isinstance(value, str):
            return bool(value)
        if value not in self._assumed:
            raise _Branch(value)
        return self._assumed[value]

    def explore(self, run: Callable[[], Operand], **assumed: bool) -> Operand:
        """Run a rule down both sides of every `if`, and choose between the results."""
        self._assumed = assumed
        try:
            return run()
        except _Branch as branch:
            (condition,) = branch.args
        self._branches += 1
        if self._branches > MAX_BRANCHES:
            raise TypeError(
                f"it takes over {MAX_BRANCHES} paths through `if` or `while`; "
                "use np.where, np.minimum or np.maximum"
            )
        sides = [self.explore(run, **assumed, **{condition: side}) for side in (True, False)]
        return self.apply("where", condition, *sides)

    def needed(self, results: Iterable[Operand]) -> list[str]:
        """The steps that these depend on, in order."""
        needed = set(results)
        for name in reversed(self.steps):
            if name in needed:
                needed.update(self.steps[name][1])
        return [name for name in self.steps if name in needed]

    def evaluate(self, result: Operand, inputs: Mapping[str, Any]) -> Any:
        """By NumPy in float64, given arrays for the inputs by their source text."""
        values: dict[Operand, Any] = {}
        for name in self.needed([result]):
            operation, operands = self.steps[name]
            given = [values.get(operand, operand) for operand in operands]
            value = _function(operation)(*given) if operands else inputs[operation]
            values[name] = np.asarray(value, float)
        return values.get(result, result)

    def _step(self, operation: str, operands: tuple[Operand, ...]) -> str:
        name = self._names.setdefault((operation, operands), f"v{len(self._names)}")
        self.steps[name] = (operation, operands)
        if self.varying.intersection(operands):
            self.varying.add(name)
        return name

    def _rewrite(self, operation: str, a: Any, b: Any = None, c: Any = None) -> Operand | None:
        """Cheaper or more basic steps with the same result."""
        do = self.apply
        match operation, b:
            case ("add" | "subtract", 0) | ("multiply" | "divide" | "power", 1):
                return a
            case "positive" | "conjugate", _:
                return a
            case "where", _ if b == c or not isinstance(a, str):
                return b if a else c
            case "maximum" | "minimum", _ if not isinstance(a, str):
                return do(operation, b, a)
            case ("square", _) | ("power", 2):
                return do("multiply", a, a)
            case "power", 3 | 4:
                return do("multiply", do("power", a, 2), do("power", a, b - 2))
            case "power", 0.5:
                return do("sqrt", a)
            case "power", -0.5 | -1 | -2:
                return do("divide", 1, do("power", a, -b))
            case "divide", _ if a in self.varying and b not in self.varying:
                return do("multiply", a, do("divide", 1, b))
            case "exp", _ if np.abs(self._ranges.get(a, np.inf)).max() > EXP_LIMIT:
                for limit in LIMITS:
                    a = self._step(limit, (a,))
                return self._step("exp", (a,))
        return None


def _function(operation: str) -> Callable[..., Any]:
    if operation in LIMITS:
        return np.positive
    operation = operation.replace("bitwise", "logical").replace("invert", "logical_not")
    return getattr(np, operation, None) or getattr(special, operation)
