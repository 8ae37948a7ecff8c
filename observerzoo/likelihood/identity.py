"""How a saved result knows the function that it was fitted with, without holding any code."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from observerzoo.compiler import fingerprint
from observerzoo.data.trials import Trials
from observerzoo.likelihood.cells import distinct
from observerzoo.likelihood.programs import tasks_of
from observerzoo.models import outcomes
from observerzoo.models.layout import Layout
from observerzoo.models.observer import Description
from observerzoo.models.records import from_record, is_built_in
from observerzoo.models.rule import Rule


def answers(layout: Layout, trials: Trials) -> list[float]:
    """A number for each of some fixed probes, which stays the same from release to release."""
    if isinstance(rule := layout.observer.rule, Rule):
        return rule.answers()
    found = []
    for task, rows in tasks_of(layout, trials):
        columns, trial = task.columns(trials, rows), task.trial()
        first = distinct(columns)[0]
        for given in task.cases({name: values[first] for name, values in columns.items()}):
            found.append(np.nan)
            with suppress(Exception), np.errstate(all="ignore"):
                outcome = trial(**given)
                if outcomes.is_density(task.responses):
                    outcome = np.concatenate(outcomes.components(outcome))
                found[-1] = float(np.ravel(outcome) @ np.sqrt(1 + np.arange(np.size(outcome))))
    return found


def rule_hash(rule: Description, given: list[float]) -> str:
    """A hash that an edit to the function, a helper or a constant changes.

    Its answers, `given`, reveal what its code cannot, such as the contents of a file. They are
    rounded, as processors differ in the last digits.
    """
    functions: Any = rule.function if isinstance(rule.function, tuple) else [rule.function]
    code = [fingerprint(function) for function in functions]
    rounded = [f"{round(value, 6) + 0:.4g}" for value in given]
    return hashlib.sha256(repr((code, rounded)).encode()).hexdigest()[:24]


def was_fitted(rule: Description, record: Mapping[str, Any], trials: Trials) -> bool:
    """Whether this is the function of the result with that record."""
    saved = record["observer"]["rule"]
    if saved["built_in"] and is_built_in(rule):
        return rule.name == saved["name"]
    labels = {label for label, _ in saved.get("tasks", [("", None)] * ("needs" in saved))}
    if labels != set(getattr(rule, "tasks", ())):
        return False
    found = answers(Layout.of(from_record(record["observer"], rule), trials), trials)
    expected = record["rule_answers"]
    return np.allclose(found[: len(expected)], expected, equal_nan=True)
