"""Say what is wrong with a decision rule, before any time is spent on fitting it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from observerzoo.errors import InputError
from observerzoo.likelihood.probes import Form, Probes, describe_failure
from observerzoo.likelihood.program import EXAMPLE_STRUCTURE, slowness, verified
from observerzoo.models.observer import Observer
from observerzoo.models.rule import Rule
from observerzoo.models.rule import rule as declare

_MOST, _NEARLY_ALL = 0.9, 0.98


@dataclass(frozen=True, repr=False)
class RuleCheck:
    """True if there are no `problems`, which would stop a fit or make it meaningless.

    `warnings` leave a fit right. `methods` tells how the rule runs at each set size: float32,
    which is the fastest, float64, numba or Python.
    """

    name: str
    problems: list[str]
    warnings: list[str]
    methods: dict[int, str]

    def __bool__(self) -> bool:
        return not self.problems

    def __repr__(self) -> str:
        verdict = "has problems" if self.problems else "works"
        if self and set(self.methods.values()) == {"float32"}:
            verdict += " at full speed"
        lines = [f"Problem: {text}" for text in self.problems]
        lines += [f"Warning: {text}" for text in self.warnings]
        return "\n  ".join([f"Rule {self.name} {verdict}.", *lines])


def check_rule(
    rule: Any, set_sizes: Iterable[int] = (1, 2, 4, 8), sigma_s: float = 15.0
) -> RuleCheck:
    """Try a rule, or an observer's, at these set sizes and all over its parameters' bounds.

    `sigma_s` is the distractors' SD at which its answers are judged against the criterion.
    """
    sizes = list(set_sizes)
    if not (sizes and all(size in range(1, 65) for size in sizes) and sigma_s > 0):
        raise InputError("set_sizes must be whole numbers from 1 to 64, and sigma_s positive.")
    rule = rule.rule if isinstance(rule, Observer) else rule
    try:
        if not isinstance(rule, Rule):
            if not callable(rule):
                raise TypeError("check_rule takes a rule, an observer or a function")
            rule = declare(rule)
        Observer("check", rule, settings={p.name: p.typical for p in rule.parameters})
    except InputError as error:
        return RuleCheck(getattr(rule, "name", None) or rule.__name__, [str(error)], [], {})
    if rule.exact:
        return RuleCheck(rule.name, [], ["It is a closed form, so nothing was tried."], {})
    found: dict[bool, dict[str, list[int]]] = {True: {}, False: {}}
    methods = {}
    for size in sizes:
        form = Form(rule, size, static=EXAMPLE_STRUCTURE)
        try:
            program = verified(probes := Probes(form))
            findings = [*_undefined(probes), *_out_of_reach(Probes(form, sigma_s, typical=True))]
            methods[size] = program.method
            if program.obstacle:
                findings.append((False, f"It {slowness(program)}"))
        except InputError as error:
            findings = [(True, str(error))]
        for serious, text in findings:
            found[serious].setdefault(text, []).append(size)
    return RuleCheck(rule.name, _by_size(found[True]), _by_size(found[False]), methods)


def _by_size(findings: dict[str, list[int]]) -> list[str]:
    """Each finding once: its first sentence names it, and the rest may give an example."""
    merged: dict[str, tuple[str, list[int]]] = {}
    for text, sizes in findings.items():
        merged.setdefault(text.partition(". ")[0], (text, []))[1].extend(sizes)
    return [f"(N = {', '.join(map(str, sizes))}) {text}" for text, sizes in merged.values()]


def _undefined(probes: Probes) -> Iterator[tuple[bool, str]]:
    answers, displays = probes.answers.ravel(), list(probes.displays())
    remedy = "Guard against that, or narrow the bounds."
    if probes.failures:
        example = _example(probes.failures[0][1])
        yield True, f"It raises {describe_failure(probes)}. One case is {example}. {remedy}"
    elif np.isnan(answers).any():
        example = _example(displays[np.isnan(answers).argmax()])
        yield True, f"It gives NaN within its parameters' bounds. One case is {example}. {remedy}"
    if np.isinf(answers).any():
        example = _example(displays[np.isinf(answers).argmax()])
        yield False, f"It gives infinity, which counts as certainty. One case is {example}."


def _example(arguments: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        numbers = ", ".join(f"{number:.3g}" for number in np.ravel(value))
        return f"[{numbers}]" if np.ndim(value) else numbers

    return ", ".join(f"{name} = {shown(value)}" for name, value in arguments.items())


def _out_of_reach(probes: Probes) -> Iterator[tuple[bool, str]]:
    """Judge the decision variable, at typical values, against its criterion."""
    answers, (low, high) = probes.answers[np.isfinite(probes.answers)], probes.reach[:, 0]
    if not answers.size:
        return
    criterion = probes.form.rule.criterion
    typical = criterion.offset(probes.values[criterion.name][0])
    first, last = np.quantile(answers, [0.05, 0.95])
    advice = (
        f"Most of its values lie from {first:.3g} to {last:.3g}, and {criterion.name} can offset "
        f'{low:.3g} to {high:.3g}. Shift or scale it, or declare a parameter with role="criterion".'
    )
    if np.ptp(answers) == 0:
        # At one set size alone this may be meant, as with the spread of a single item.
        yield probes.form.set_size > 1, "It gives the same answer for every display."
    elif max(np.mean(answers < low), np.mean(answers > high)) > _MOST:
        yield True, f"Its decision variable is outside the criterion's reach. {advice}"
    elif np.mean((answers < low) | (answers > high)) > _MOST:
        yield False, f"The criterion can change few of its decisions. {advice}"
    elif abs(2 * np.mean(answers + typical > 0) - 1) > _NEARLY_ALL:
        yield False, f"At the typical {criterion.name} it nearly always answers alike. {advice}"
