"""Say what is wrong with a simulator, before any time is spent on fitting it."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from observerzoo.compiler import FunctionError, Program, SlowFunctionWarning
from observerzoo.compiler.errors import place_of
from observerzoo.data.responses import Interval
from observerzoo.data.sources import Source
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.likelihood.programs import Columns, Task, tasks_of, without_effect
from observerzoo.models.designs import Where, default_design, trials_for
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.outcomes import is_density
from observerzoo.models.parameter_table import typical_values
from observerzoo.models.simulator import definition
from observerzoo.models.zoo import observer

type Finding = tuple[bool, str]
"""Whether it is a problem or only a warning, and its text."""

TRIALS, POINTS = 64, 256


@dataclass(frozen=True, repr=False)
class Check:
    """True if there are no `problems`, which would stop a fit or make it meaningless.

    `warnings` leave a fit right. `methods` tells how it runs, by set size or task: "exact",
    "float32", "float64", which is several times slower, or "python".
    """

    name: str
    problems: list[str]
    warnings: list[str]
    methods: dict[Any, str]

    def __bool__(self) -> bool:
        return not self.problems

    def __repr__(self) -> str:
        verdict = "has problems" if self.problems else "works"
        if self and set(self.methods.values()) <= {"float32", "exact"}:
            verdict += " at full speed"
        lines = [f"Problem: {text}" for text in self.problems]
        lines += [f"Warning: {text}" for text in self.warnings]
        return "\n  ".join([f"{self.name} {verdict}.", *lines])


def check_simulator(
    model: str | Observer, trials: Trials | Source | None = None, *, where: Where = None
) -> Check:
    """Try an observer on a table, all over its parameters' bounds.

    Parameters
    ----------
    model
        An observer or its name.
    trials, where
        The table, which needs no responses, and which of its rows; by default its own design.

    Examples
    --------
    >>> import observerzoo as oz
    >>> oz.check_simulator("signal_detection")
    signal_detection works at full speed.
    """
    chosen, findings, methods = observer(model), list[Finding](), {}
    try:
        if trials is None:
            trials = default_design(chosen, subjects=1, trials=TRIALS)
        trials = trials_for(chosen, trials, where=where, require_response=False)
        layout = Layout.of(chosen, trials)
        layout.require_fit_to(trials)
    except InputError as error:
        return Check(chosen.name, [str(error)], [], {})
    acting: set[str] = set()
    for task, rows in tasks_of(layout, trials):
        rows = np.random.default_rng(0).permutation(rows)[:TRIALS]
        columns = task.columns(trials, rows)
        try:
            findings += plain_findings(task, columns)
            if is_density(task.responses):
                columns["response"] = _responses(task, columns)
            program = checked_program(task, columns, findings)
            methods[task.label] = "exact" if program.has_expression else program.method
            acting |= set(_with_effect(task, program))
        except InputError as error:
            findings.append((True, str(error)))
            acting |= task.parameters.keys()
    idle = [name for name in layout.estimated if name not in (*acting, "lapse")]
    findings += [(True, without_effect(layout, name)) for name in idle]
    problems, cautions = ([t for s, t in dict.fromkeys(findings) if s == x] for x in (True, False))
    return Check(chosen.name, problems, cautions, methods)


def checked_program(task: Task, columns: Columns, findings: list[Finding]) -> Program:
    """The program, verified even if it is the zoo's, and run at every example."""
    with warnings.catch_warnings(action="ignore", category=SlowFunctionWarning):
        program = task.compile(columns, verify=True)
    if program.obstacle:
        text = f"It runs in Python, up to thousands of times slower, because {program.obstacle}."
        findings.append((False, text))
    elif program.method == "float64" and not program.has_expression:
        text = "It runs in float64, several times slower, as float32 would give other answers."
        findings.append((False, f"{text} Work with logarithms, and keep them finite."))
    few = program.take(np.arange(len(program))[:: 16 if program.obstacle else 1])
    few.mean(task.examples(POINTS // (8 if program.obstacle else 1)), 128, "check")
    return program


def _outcomes(task: Task, columns: Columns) -> list[Any]:
    """What the function returns on each trial, at typical values."""
    trial = task.trial()
    return [trial(**given | typical_arguments(task)) for given in task.cases(columns)]


def typical_arguments(task: Task) -> dict[str, Any]:
    layout = task.layout
    values = {name: layout.at(typical_values(layout), name, (0, 0)) for name in task.parameters}
    return values | {x: layout.parameters[x].typical for x in layout.summed if x in values}


def _responses(task: Task, columns: Columns) -> Any:
    """Some that it would give, so that densities are tried where they are not 0."""
    rng, size = np.random.default_rng(0), len(next(iter(columns.values())))
    drawn = [outcome.draw(rng, task.responses) for outcome in _outcomes(task, columns)]
    return np.nan_to_num(drawn)[np.arange(size) * len(drawn) // size]


def plain_findings(task: Task, columns: Columns) -> Iterator[Finding]:
    """What plain Python makes of it: a response everywhere, and no exception."""
    task.require_responses(columns)
    trial = task.trial()
    for given in task.cases(columns, POINTS):
        try:
            with np.errstate(all="ignore"):
                trial(**given)
        except InputError:
            raise
        except Exception as error:
            text = f"it raises {type(error).__name__}: {error}. One case is {_example(given)}."
            raise FunctionError(text, place_of(error), task.simulator.name) from None
    if isinstance(kind := task.responses, Interval):
        share = float(np.isin(_responses(task, columns), [kind.low, kind.high]).mean())
        if share > 0.05:
            text = f"at typical values, {share:.0%} of its responses lie outside the Interval."
            place = definition(task.simulator.function)
            yield share > 0.5, str(FunctionError(f"{text} Widen that.", place, task.simulator.name))


def _example(arguments: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        numbers = ", ".join(f"{number:.3g}" for number in np.ravel(value))
        return f"[{numbers}]" if np.ndim(value) else numbers

    return ", ".join(f"{k} = {shown(v)}" for k, v in arguments.items() if k not in ("random", "_"))


def _with_effect(task: Task, program: Program) -> Iterator[str]:
    """The parameters that change some probability, under the same random numbers."""
    examples, typical = task.examples(8), typical_arguments(task)
    for name in task.parameters.keys() - program.unused:
        for others in (typical, *({k: x[i] for k, x in examples.items()} for i in range(8))):
            means = program.mean(
                others | {name: examples[name]}, 128, "effect", len(examples[name])
            )
            if np.ptp(means, axis=0).max() > 1e-5 * np.abs(means).max():
                yield name
                break
