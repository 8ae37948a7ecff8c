"""Record a function down every path that its `if`s and indices can take."""

from collections.abc import Callable, Mapping

import numpy as np

from observerzoo.compiler.errors import FunctionError, Unrecordable, current_place
from observerzoo.compiler.evaluation import evaluate
from observerzoo.compiler.record import DRAWS, Array, Graph, Operand, Record

MAX_PATHS = 256


class Split(BaseException):
    """The function asked for a value that the columns decide. It is given for each trial."""


class _Branch(BaseException):
    """The function asked whether a value is true. No `except Exception` of its own hides this."""


class Recorder(Record):
    """A record of some trials, which may be split into at most `room` groups with a record each.

    A choice that the columns decide splits the trials. Any other is followed both ways.
    """

    def __init__(self, columns: Mapping[str, Array], room: int) -> None:
        super().__init__()
        self.columns, self.room = columns, room
        self._assumed: dict[str, bool] = {}
        self._decided: dict[str, float | None] = {}
        self._paths = 1

    def truth(self, value: Operand) -> bool:
        """The answer to an `if`, on the path that `explore` is following."""
        if not isinstance(value, str):
            return bool(value)
        if (known := self.known(self.apply("not_equal", value, 0))) is not None:
            return bool(known)
        if value not in self._assumed:
            self._paths += 1
            if self._paths > MAX_PATHS:
                raise Unrecordable(
                    f"it takes over {MAX_PATHS} paths through `if`, `while` or masks; "
                    "use np.where, np.minimum or np.maximum"
                )
            self.place = current_place()
            raise _Branch(value)
        return self._assumed[value]

    def whole_number(self, value: Operand) -> int:
        """An index or a count, on the path that `explore` is following."""
        if (known := self.known(value)) is not None:
            return int(known)
        low, high = self.span(value)
        if high - low >= MAX_PATHS:
            raise Unrecordable("it counts, or indexes a list, by a value with no known limits")
        numbers = range(int(np.floor(low)), int(high))
        return next((k for k in numbers if self.truth(self.apply("less", value, k + 1))), int(high))

    def known(self, value: Operand) -> float | None:
        """The value, if the columns decide it."""
        if not isinstance(value, str):
            return value
        if value not in self._decided:
            self._decided[value] = None
            graph = Graph.of(self, [value])
            if not graph.details("parameter", *DRAWS):
                (values,) = evaluate(graph, self.columns)
                first, *others = np.unique(values)
                if 0 < len(others) < self.room:
                    raise Split(values)
                if not others and not np.isnan(first):
                    self._decided[value] = float(first)
        return self._decided[value]

    def explore(self, run: Callable[[], list[Operand]], **assumed: bool) -> list[Operand]:
        """The results of `run`, chosen among its paths. One that fails has none, and gives NaN."""
        self._assumed = assumed
        try:
            return run()
        except _Branch as branch:
            (condition,), place = branch.args, self.place
        except (ValueError, LookupError, ArithmeticError, AssertionError) as error:
            if not assumed or isinstance(error, FunctionError):
                raise
            return []
        yes, no = (self.explore(run, **assumed, **{condition: side}) for side in (True, False))
        yes, no = yes or [np.nan] * len(no), no or [np.nan] * len(yes)
        if len(yes) != len(no):
            raise Unrecordable("its paths return different numbers of values")
        self.place = place
        return [self.apply("where", condition, *sides) for sides in zip(yes, no, strict=True)]
