"""Say what is wrong with a decision rule, on displays of several sizes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np

from observerzoo.errors import InputError
from observerzoo.experiment.design import make_design
from observerzoo.likelihood.checker import (
    POINTS,
    TRIALS,
    Check,
    Finding,
    check_simulator,
    checked_program,
    plain_findings,
    typical_arguments,
)
from observerzoo.likelihood.programs import Columns, Task, tasks_of
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Observer
from observerzoo.models.rule import Rule
from observerzoo.models.rule import rule as declare

_MOST, _NEARLY_ALL = 0.9, 0.98


def check_rule(
    rule: Rule | Observer | Callable[..., float],
    set_sizes: Iterable[int] = (1, 2, 4, 8),
    sigma_s: float = 15.0,
) -> Check:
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
    if isinstance(rule, Observer):
        if not isinstance(rule.rule, Rule):
            return check_simulator(rule)
        rule = rule.rule
    if not (isinstance(rule, Rule) or callable(rule)):
        raise TypeError("check_rule takes a rule, an observer or a function")
    name = rule.name if isinstance(rule, Rule) else rule.__name__
    try:
        rule = rule if isinstance(rule, Rule) else declare(rule)
        chosen = Observer("check", rule, settings={p.name: "shared" for p in rule.parameters})
    except InputError as error:
        return Check(f"Rule {name}", [str(error)], [], {})
    found: dict[bool, dict[str, list[int]]] = {True: {}, False: {}}
    methods = {}
    for size in sizes:
        trials = make_design(
            1, TRIALS // 4, rho=[0, 0.5, 0.9, 1], sigma_s=sigma_s, set_size=size, task=rule.task
        )
        ((task, rows),) = tasks_of(Layout.of(chosen, trials), trials)
        columns, findings = task.columns(trials, rows), list[Finding]()
        try:
            findings += plain_findings(task, columns)
            methods[size] = checked_program(task, columns, findings).method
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
        for given in task.cases(columns, 2 * POINTS):
            trial(**given | fixed)
    return np.array(results, float)


def _variable(rule: Rule, task: Task, columns: Columns) -> Iterator[Finding]:
    """Judge the decision variable, at typical values, against its criterion."""
    if np.isinf(_values(rule, task, columns)).any():
        yield False, "It gives infinity within its parameters' bounds, which counts as certainty."
    criterion, typical = task.parameters[rule.criterion.name], typical_arguments(task)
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
