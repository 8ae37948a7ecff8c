"""What each step depends on, and algebra that moves work to where it is done less often."""

from collections.abc import Collection

from observerzoo.compiler.record import COMPARISONS, DRAWS, Graph, Operand, Record, Step

DRAW, TRIAL = 2, 1
"""Flags: a value differs between draws, and between the trials of a block."""

_EXP_RANGE = 87
_MIRRORED = {"less": "greater", "less_equal": "greater_equal"}


def variation(step: Step, known: dict[Operand, int], shared: Collection[str]) -> int:
    """The flags of a step, given its operands' and the columns that a block's trials share."""
    if step.operation in (*DRAWS, "tail"):
        return DRAW
    if step.operation == "column":
        return 0 if step.detail[0] in shared else TRIAL
    flags = 0
    for operand in step.operands:
        flags |= known.get(operand, 0)
    return flags


class _Hoisting(Record):
    def __init__(self, shared: Collection[str]) -> None:
        super().__init__()
        self.shared, self.flags = shared, dict[Operand, int]()

    def add(self, step: Step) -> Operand:
        cheaper = self._cheaper(step)
        if cheaper is not None:
            return cheaper
        name = super().add(step)
        self.flags[name] = variation(step, self.flags, self.shared)
        return name

    def _rarer(self, a: Operand, b: Operand) -> bool:
        """Whether a varies in fewer ways than b."""
        first, second = self.flags.get(a, 0), self.flags.get(b, 0)
        return first != second and first | second == second

    def _cheaper(self, step: Step) -> Operand | None:
        do = self.apply
        match step.operation, step.operands:
            case "divide", (a, b) if self._rarer(b, a):
                return do("multiply", a, do("divide", 1, b))
            case "exp", (a,) if max(map(abs, self.span(a))) <= _EXP_RANGE:
                return self.add(Step("bounded_exp", (a,)))
            case "equal", (a, 0 | 1 as b) if self.made_by(a).operation in COMPARISONS:
                return a if b else do("subtract", 1, a)
            case operation, (a, b) if operation in _MIRRORED:
                return do(_MIRRORED[operation], b, a)
            case operation, (a, b) if operation in COMPARISONS and "greater" in operation:
                if self._rarer(b, a) and (sides := self._isolated(a, b)):
                    return do(operation, *sides)
                if self._rarer(a, b) and (sides := self._isolated(b, a)):
                    return do(operation, *sides[::-1])
        return None

    def _isolated(self, value: Operand, limit: Operand) -> tuple[Operand, Operand] | None:
        """Both sides of a comparison, with the last step of `value` undone on the limit."""
        step = self.made_by(value)
        match step.operation, step.operands:
            case "add", (a, b) if self._rarer(a, value) != self._rarer(b, value):
                a, b = (b, a) if self._rarer(a, value) else (a, b)
                moved = a, self.apply("subtract", limit, b)
            case "subtract", (a, b) if self._rarer(b, value):
                moved = a, self.apply("add", limit, b)
            case "log", (a,) if self.span(a)[0] >= 0:
                moved = a, self.apply("exp", limit)
            case _:
                return None
        return moved if self._rarer(moved[1], moved[0]) else None


def hoisted(graph: Graph, shared: Collection[str]) -> Graph:
    """The same values, with fewer steps for each trial and draw."""
    record = _Hoisting(shared)
    return graph.rewritten(record, lambda _, step: record.add(step))
