"""Say what is wrong with a simulator or a decision rule, before any time is spent on fitting it."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import numpy as np

from observerzoo.compiler import FunctionError, Program, SlowFunctionWarning
from observerzoo.compiler.errors import place_of
from observerzoo.data.responses import Interval
from observerzoo.data.sources import Source
from observerzoo.data.trials import Trials
from observerzoo.errors import InputError
from observerzoo.experiment.design import make_design
from observerzoo.likelihood.programs import Columns, Task, tasks_of
from observerzoo.models.designs import Where, default_design, trials_for
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.outcomes import is_density
from observerzoo.models.parameter_table import typical_values
from observerzoo.models.rule import Rule
from observerzoo.models.rule import rule as declare
from observerzoo.models.simulator import definition
from observerzoo.models.zoo import observer

type Finding = tuple[bool, str]
"""Whether it is a problem or only a warning, and its text."""

_TRIALS, _POINTS = 64, 256
_MOST, _NEARLY_ALL = 0.9, 0.98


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
            trials = default_design(chosen, subjects=1, trials=_TRIALS)
        trials = trials_for(chosen, trials, where=where, require_response=False)
        layout = Layout.of(chosen, trials)
        layout.require_fit_to(trials)
    except InputError as error:
        return Check(chosen.name, [str(error)], [], {})
    acting: set[str] = set()
    for task, rows in tasks_of(layout, trials):
        rows = np.random.default_rng(0).permutation(rows)[:_TRIALS]
        columns = task.columns(trials, rows)
        try:
            findings += _edges(task, columns)
            if is_density(task.responses):
                columns["response"] = _responses(task, columns)
            program = _compiled(task, columns, findings)
            methods[task.label] = "exact" if program.has_expression else program.method
            acting |= set(_with_effect(task, program))
        except InputError as error:
            findings.append((True, str(error)))
            acting |= task.parameters.keys()
    for name in (x for x in layout.estimated if x not in (*acting, "lapse")):
        owner = next((s for s in layout.simulators.values() if name in s.arguments), chosen.rule)
        function = chosen.rule.function if isinstance(chosen.rule, Rule) else owner.function
        text = f"{name} has no effect on any response. Use it, fix it or remove it."
        findings.append((True, str(FunctionError(text, definition(function), owner.name))))
    problems, cautions = ([t for s, t in dict.fromkeys(findings) if s == x] for x in (True, False))
    return Check(chosen.name, problems, cautions, methods)


def _compiled(task: Task, columns: Columns, findings: list[Finding]) -> Program:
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
    few.mean(task.examples(_POINTS // (8 if program.obstacle else 1)), 128, "check")
    return program


def _outcomes(task: Task, columns: Columns) -> list[Any]:
    """What the function returns on each trial, at typical values."""
    trial = task.trial()
    return [trial(**given | _typical(task)) for given in task.cases(columns)]


def _typical(task: Task) -> dict[str, Any]:
    layout = task.layout
    values = {name: layout.at(typical_values(layout), name, (0, 0)) for name in task.parameters}
    return values | {x: layout.parameters[x].typical for x in layout.summed if x in values}


def _responses(task: Task, columns: Columns) -> Any:
    """Some that it would give, so that densities are tried where they are not 0."""
    rng, size = np.random.default_rng(0), len(next(iter(columns.values())))
    drawn = [outcome.draw(rng, task.responses) for outcome in _outcomes(task, columns)]
    return np.nan_to_num(drawn)[np.arange(size) * len(drawn) // size]


def _edges(task: Task, columns: Columns) -> Iterator[Finding]:
    """What plain Python makes of it: a response everywhere, and no exception."""
    task.require_responses(columns)
    trial = task.trial()
    for given in task.cases(columns, _POINTS):
        try:
            with np.errstate(all="ignore"):
                trial(**given)
        except InputError:
            raise
        except Exception as error:
            text = f"it raises {type(error).__name__}: {error}. One case is {_example(given)}."
            raise FunctionError(text, place_of(error), task.simulator.name) from None
    if isinstance(kind := task.responses, Interval):
        share = np.mean(np.isin(_responses(task, columns), [kind.low, kind.high]))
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
    examples, typical = task.examples(8), _typical(task)
    for name in task.parameters.keys() - program.unused:
        for others in (typical, *({k: x[i] for k, x in examples.items()} for i in range(8))):
            means = program.mean(others | {name: examples[name]}, 128, "effect", common=True)
            if np.ptp(means, axis=0).max() > 1e-5 * np.abs(means).max():
                yield name
                break


def check_rule(rule: Any, set_sizes: Iterable[int] = (1, 2, 4, 8), sigma_s: float = 15.0) -> Check:
    """Try a decision rule at several set sizes, all over its parameters' bounds.

    Parameters
    ----------
    rule
        A rule, a plain function, or an observer.
    set_sizes, sigma_s
        Of the displays. Its answers to them are also judged against its criterion.

    Examples
    --------
    >>> import observerzoo as oz
    >>> oz.check_rule(oz.observer("VP1"), set_sizes=[2])
    Rule optimal works at full speed.
    """
    sizes = list(set_sizes)
    if not (sizes and all(size in range(1, 33) for size in sizes) and sigma_s > 0):
        raise InputError("set_sizes must be whole numbers from 1 to 32, and sigma_s positive.")
    if isinstance(rule, Observer) and not isinstance(rule.rule, Rule):
        return check_simulator(rule)
    rule = rule.rule if isinstance(rule, Observer) else rule
    if not (isinstance(rule, Rule) or callable(rule)):
        raise TypeError("check_rule takes a rule, an observer or a function")
    try:
        rule = rule if isinstance(rule, Rule) else declare(rule)
        chosen = Observer("check", rule, settings={p.name: "shared" for p in rule.parameters})
    except InputError as error:
        return Check(f"Rule {getattr(rule, 'name', None) or rule.__name__}", [str(error)], [], {})
    found: dict[bool, dict[str, list[int]]] = {True: {}, False: {}}
    methods = {}
    for size in sizes:
        design = {"rho": [0, 0.5, 0.9, 1], "sigma_s": sigma_s, "task": rule.task}
        trials = make_design(1, _TRIALS // 4, set_size=size, **design)
        ((task, rows),) = tasks_of(Layout.of(chosen, trials), trials)
        columns, findings = task.columns(trials, rows), list[Finding]()
        try:
            findings += _edges(task, columns)
            methods[size] = _compiled(task, columns, findings).method
            findings += _variable(rule, task, columns)
        except InputError as error:
            findings.append((True, str(error)))
        for serious, text in findings:
            found[serious].setdefault(text, []).append(size)
    return Check(f"Rule {rule.name}", _by_size(found[True]), _by_size(found[False]), methods)


def _by_size(findings: dict[str, list[int]]) -> list[str]:
    """Each finding once: its first sentence names it, and the rest may give an example."""
    merged: dict[str, tuple[str, list[int]]] = {}
    for text, sizes in findings.items():
        start = text.partition(". ")[0].partition(", where")[0]
        merged.setdefault(start, (text, []))[1].extend(sizes)
    return [f"(N = {', '.join(map(str, sizes))}) {text}" for text, sizes in merged.values()]


def _values(rule: Rule, task: Task, columns: Columns, **fixed: Any) -> Any:
    """The rule's own results, behind the noise model."""
    results = []
    assert rule.function

    @wraps(function := rule.function)
    def noting(**given: Any) -> Any:
        results.append(function(**given))
        return results[-1]

    watched = task.layout.observer.variant(rule=replace(rule, function=noting))
    trial: Callable[..., Any] = replace(task, layout=replace(task.layout, observer=watched)).trial()
    with np.errstate(all="ignore"):
        for given in task.cases(columns, 2 * _POINTS):
            trial(**given | fixed)
    return np.array(results, float)


def _variable(rule: Rule, task: Task, columns: Columns) -> Iterator[Finding]:
    """Judge the decision variable, at typical values, against its criterion."""
    if np.isinf(_values(rule, task, columns)).any():
        yield False, "It gives infinity within its parameters' bounds, which counts as certainty."
    criterion, typical = task.parameters[rule.criterion.name], _typical(task)
    answers = _values(rule, task, columns, **typical)
    if not (answers := answers[np.isfinite(answers)]).size:
        return
    bounds = criterion.link_bounds if criterion.acts_as_log_odds else criterion.bounds
    low, high = -bounds[1], -bounds[0]
    first, last = np.quantile(answers, [0.05, 0.95])
    advice = (
        f"Most of its values lie from {first:.3g} to {last:.3g}, and {criterion.name} can offset "
        f'{low:.3g} to {high:.3g}. Shift or scale it, or declare a parameter with role="criterion".'
    )
    if np.ptp(answers) == 0:
        # At one set size alone this may be meant, as with the spread of a single item.
        yield columns["s"].shape[1] > 1, "It gives the same answer for every display."
    elif max(np.mean(answers < low), np.mean(answers > high)) > _MOST:
        yield True, f"Its decision variable is outside the criterion's reach. {advice}"
    elif np.mean((answers < low) | (answers > high)) > _MOST:
        yield False, f"The criterion can change few of its decisions. {advice}"
    elif abs(2 * np.mean(answers + criterion.offset(criterion.typical) > 0) - 1) > _NEARLY_ALL:
        yield False, f"At the typical {criterion.name} it nearly always answers alike. {advice}"
