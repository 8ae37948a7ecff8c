"""One trial of an observer, as a function of its columns, its parameters and random numbers."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from observerzoo.compiler.errors import Place
from observerzoo.data.needs import Needs
from observerzoo.errors import InputError
from observerzoo.models.parameters import Parameter
from observerzoo.models.plots import Plot

type Design = Mapping[str, Sequence[Any]] | Callable[[np.random.Generator], Mapping[str, Any]]

OWN_TASK = "own"
"""The task of a simulator whose table is read by its needs."""


@dataclass(frozen=True)
class Simulator:
    """What `oz.simulator` declares, and what every other observer is turned into.

    function: takes `arguments` by name. It is None for a user's that was read from a saved result.
    parameters: the last is the lapse, which the function does not see.
    counts: columns of whole numbers that shape the calculation, so it is compiled for each value.
    absent: what stands for a column that a table lacks.
    published: the settings that differ in its paper.
    """

    name: str
    function: Callable[..., Any] | None = field(compare=False)
    parameters: tuple[Parameter, ...]
    arguments: tuple[str, ...]
    needs: Needs
    description: str = ""
    citation: str = ""
    task: str = OWN_TASK
    counts: tuple[str, ...] = ()
    absent: Mapping[str, float] = field(default_factory=dict, compare=False)
    published: Mapping[str, Any] = field(default_factory=dict, compare=False)
    design: Design | None = field(default=None, compare=False)
    correct: Callable[..., float] | None = field(default=None, compare=False)
    plots: tuple[Plot, ...] = field(default=(), compare=False)

    @property
    def exact(self) -> bool:
        """Whether it draws no random numbers."""
        return "random" not in self.arguments

    @property
    def tasks(self) -> dict[str, Simulator]:
        return {"": self}


@dataclass(frozen=True)
class Joint:
    """Simulators that share parameters. A trial's is that of its value of `column`."""

    name: str
    column: str
    tasks: Mapping[str, Simulator] = field(hash=False)
    description: str = ""
    citation: str = ""

    task = OWN_TASK

    def __post_init__(self) -> None:
        first: dict[str, tuple[str, Parameter]] = {}
        for simulator in self.tasks.values():
            for p in simulator.parameters:
                owner, known = first.setdefault(p.name, (simulator.name, p))
                if known != p:
                    raise InputError(
                        f"{owner} and {simulator.name} declare {p.name} differently. Give both the "
                        "same Parameter to share it, or two names to keep it apart."
                    )

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        declared = {p.name: p for simulator in self.tasks.values() for p in simulator.parameters}
        return tuple(sorted(declared.values(), key=lambda p: p.name == "lapse"))

    @property
    def function(self) -> tuple[Callable[..., Any] | None, ...] | None:
        functions = tuple(simulator.function for simulator in self.tasks.values())
        return None if None in functions else functions

    @property
    def exact(self) -> bool:
        return all(simulator.exact for simulator in self.tasks.values())

    @property
    def published(self) -> dict[str, Any]:
        return {k: v for simulator in self.tasks.values() for k, v in simulator.published.items()}


def require_function(name: str, function: Callable[..., Any] | None) -> Callable[..., Any]:
    if function is None:
        raise InputError(
            f"A saved result holds only the name of the rule {name!r}. "
            "Pass the rule again, as load(path, rule=...) or with --script."
        )
    return function


def summary(function: Callable[..., Any]) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0]


def definition(function: Callable[..., Any] | None) -> Place | None:
    """The line of a function's `def`."""
    if (code := getattr(function, "__code__", None)) is None:
        return None
    try:
        source, line = inspect.getsourcelines(code)
        line += next(i for i, text in enumerate(source) if text.lstrip().startswith("def "))
    except OSError, StopIteration:
        line = code.co_firstlineno
    return Place(code.co_filename, line)
